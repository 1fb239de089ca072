"""Topics from which a factorization starts. None depends on the scale of the data."""

import numpy as np

from topictree.blocks import Block, Blocks, Matrix
from topictree.blocks.products import normal_times, times
from topictree.blocks.simd import padded
from topictree.models.flat.missing import gaps, has_gaps, known
from topictree.models.scaling import unit_rows
from topictree.models.subspace import orthonormal

_MOST_POWER_STEPS = 12
_SETTLED = 1e-2
_SPARE_DIRECTIONS = 8
_NOISE = 1e-14  # an eigenvalue of a Gram matrix that rounding alone could supply


def svd_start(blocks: Blocks, k: int, rng: np.random.Generator) -> np.ndarray:
    """Boutsidis and Gallopoulos's NNDSVD: the heavier sign of each singular pair, k × terms.

    Topics have length 1, or 0 beyond the rank of the data. A missing cell counts as its column's
    mean here, and only here.
    """
    n_terms, dtype = blocks.shape[1], blocks.dtype
    means = column_means(blocks) if has_gaps(blocks) else None
    span = _leading_span(blocks, k, means, rng)
    if span.size == 0:
        return np.zeros((k, n_terms), dtype)
    _, rotation = np.linalg.eigh(blocks.sum(_project, padded(span, dtype), span.shape[1], means))
    rotation = rotation[:, ::-1][:, :k].astype(dtype)
    left_plus, left_minus = blocks.sum(_signed_squares, rotation)
    right = rotation.T @ span.T
    plus = np.maximum(right, 0)
    right_plus = np.einsum("ij,ij->i", plus, plus)
    flipped = left_minus * (1 - right_plus) > left_plus * right_plus
    plus[flipped] -= right[flipped]
    topics = np.zeros((k, n_terms), dtype)
    topics[: len(plus)] = unit_rows(plus)
    return topics


def random_start(blocks: Blocks, k: int, rng: np.random.Generator) -> np.ndarray:
    """Random topics of length 1, in which a term weighs on average as it does in the data."""
    return unit_rows(rng.exponential(size=(k, blocks.shape[1])) * column_means(blocks))


def balanced(blocks: Blocks, topics: np.ndarray) -> np.ndarray:
    """The topics, each about as long as its weights will be, as penalties on both prefer."""
    topics = unit_rows(topics)
    return topics * blocks.sum(_squared_projections, topics.T)[:, None] ** 0.25


def column_means(blocks: Blocks) -> np.ndarray:
    """The mean of each column's observed cells, or 0 if it has none."""
    sums, counts = blocks.sum(_column_sums)
    return sums / np.maximum(counts, 1)


def _leading_span(
    blocks: Blocks, k: int, means: np.ndarray | None, rng: np.random.Generator
) -> np.ndarray:
    """Orthonormal columns that span the leading right singular vectors, by subspace iteration.

    Text has a flat spectrum, and a rough span leads to a worse local minimum. So the iteration runs
    until the k-th value settles, on XᵀX less half of the smallest value, which widens the gaps.
    """
    width = min((k + _SPARE_DIRECTIONS + 15) // 16 * 16, *blocks.shape)  # whole vectors are free
    span = rng.random((blocks.shape[1], width), np.float32) - 0.5
    shift, previous = 0.0, np.inf
    for step in range(_MOST_POWER_STEPS):
        image = blocks.sum(_power_step, padded(span, blocks.dtype), means)[:, : span.shape[1]]
        if shift:
            image -= shift * span
        exact, values = orthonormal(image.astype(np.float64, copy=False), _NOISE)
        span = exact.astype(image.dtype, copy=False)
        if span.size == 0:
            break
        if step > 0:  # the random span was not orthonormal, so its values mean nothing
            kth = values[-k:][0] + shift
            if abs(kth - previous) < _SETTLED * kth:
                break
            shift, previous = max(shift, float(values[0] + shift) / 2), kth
    return span


def _squared_projections(block: Block, columns: np.ndarray) -> np.ndarray:
    projected = times(known(block), columns)
    return np.einsum("ij,ij->j", projected, projected, dtype=np.float64)


def _column_sums(block: Block) -> tuple[np.ndarray, np.ndarray]:
    found, (n_rows, n_terms) = gaps(block), block.X.shape
    counts = np.full(n_terms, n_rows) - (0 if found is None else found.missing.sum(axis=0))
    return known(block).sum(axis=0, dtype=np.float64), counts


def _filled(block: Block, means: np.ndarray | None) -> Matrix:
    found = gaps(block)
    if found is None or means is None:
        return block.X
    return found.zeroed + found.missing * means.astype(block.X.dtype)


def _power_step(block: Block, span: np.ndarray, means: np.ndarray | None) -> np.ndarray:
    return normal_times(_filled(block, means), span)


def _project(block: Block, span: np.ndarray, width: int, means: np.ndarray | None) -> np.ndarray:
    block.state["projected"] = projected = times(_filled(block, means), span)[:, :width]
    return (projected.T @ projected).astype(np.float64)


def _signed_squares(block: Block, rotation: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The squared lengths of the positive and the negative part of each left singular vector."""
    left = block.state.pop("projected") @ rotation
    plus = np.maximum(left, 0)
    left -= plus
    return np.einsum("ij,ij->j", plus, plus), np.einsum("ij,ij->j", left, left)
