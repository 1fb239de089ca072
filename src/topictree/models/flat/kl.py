"""X ≈ WH under the generalized Kullback–Leibler divergence Σ x log(x / y) − x + y, with Y = WH.

Lee and Seung's multiplicative updates, extrapolated in the logarithm so that entries stay positive.
An iteration is one pass over the data, and needs Y only where X is not zero.
"""

import numpy as np

from topictree.blocks import Block, Blocks, Matrix, kernel
from topictree.blocks.products import stored_entries, times, transposed_times
from topictree.blocks.simd import lanes, load, maximum, store, where_above
from topictree.models.flat.descent import NO_PENALTIES, Descent, Factorization, Penalties
from topictree.models.flat.hals import rough_topics
from topictree.models.flat.kl_rows import weights_and_divergence
from topictree.models.flat.missing import gaps, known
from topictree.models.flat.starts import column_means, svd_start
from topictree.models.flat.sweeps import Factor
from topictree.models.scaling import as_shares, unit_rows

_FLOOR = 1e-9  # relative to a typical entry. From 0 no update returns, and subnormals are slow.
_WELL_FILLED = 0.1
_ROUGH_ITERATIONS = 10
_MOST_GROWTH = 4  # bounds the extrapolation of an entry that has just leapt from the floor


def factorize(
    blocks: Blocks,
    start: np.ndarray,
    *,
    max_iter: int = 500,
    tol: float = 1e-4,
    penalties: Penalties = NO_PENALTIES,
) -> Factorization:
    """Minimize the divergence from H = `start` (k × terms). The weights left are optimal.

    Topics come back with sum 1, unless penalties fix their scale.
    """
    (k, n_terms), dtype = start.shape, blocks.dtype
    means = column_means(blocks)
    topics, floor = Factor(n_terms, k, dtype), _FLOOR * (float(start.mean()) or 1)
    topics.current[:, :k] = topics.ahead[:, :k] = np.maximum(start.T, floor)
    sizes = topics.current.sum(axis=0)[:k]
    weight_floor = _FLOOR * float(means.sum() / sizes.sum() or 1)
    mass = blocks.sum(_begin, sizes, weight_floor)
    descent, best = Descent(mass**0.5, max_iter, tol), topics.current.copy()
    l1, l2 = penalties[2:]
    while not descent.finished:
        columns = topics.current if descent.restart else topics.ahead
        pace = descent.momentum, descent.restart
        sums = _column_sums(columns)
        gains, costs, loss = blocks.sum(
            _improve_weights, columns, sums, (*penalties[:2], weight_floor, *pace)
        )
        if descent.record(2 * (loss - mass + _penalty(columns, l1, l2))):
            np.copyto(best, columns)
        _update(gains, costs, l1, l2, floor, *pace, topics.current, topics.ahead)
    components = np.ascontiguousarray(best[:, :k].T * (means > 0))
    if not any(penalties):
        components = as_shares(components)
    return descent.result(components, 2 * blocks.sum(_finish, components, *penalties[:2]))


def default_start(blocks: Blocks, k: int, rng: np.random.Generator) -> np.ndarray:
    """The SVD start. On well-filled data, a few cheap squared-error iterations improve on it."""
    start = svd_start(blocks, k, rng)
    if blocks.sum(_count_positive) > _WELL_FILLED * blocks.shape[0] * blocks.shape[1]:
        start = unit_rows(rough_topics(blocks, start, _ROUGH_ITERATIONS))
    return with_background(blocks, start, rng, 0.5)


def with_background(
    blocks: Blocks, start: np.ndarray, rng: np.random.Generator, share: float = 0.05
) -> np.ndarray:
    """The start with some of every term mixed in, unevenly so that equal topics can part."""
    sizes = start.sum(axis=1, keepdims=True)
    background = as_shares(column_means(blocks) * (0.5 + rng.random(start.shape)))
    return start + share * background * np.where(sizes > 0, sizes, sizes.max() or 1)


def _column_sums(factor: np.ndarray) -> np.ndarray:
    return np.einsum("ij->j", factor, dtype=np.float64).astype(factor.dtype)[None]


def _penalty(factor: np.ndarray, l1: float, l2: float) -> float:
    return l1 * float(factor.sum()) + l2 / 2 * float(np.vdot(factor, factor)) if l1 or l2 else 0.0


def _count_positive(block: Block) -> int:
    return int(np.count_nonzero(_values(block.X) > 0))


def _begin(block: Block, sizes: np.ndarray, floor: float) -> float:
    """Share each row's mass equally among the topics."""
    masses, k = known(block).sum(axis=1, dtype=np.float64), len(sizes)
    block.state["factor"] = weights = Factor(len(masses), k, block.X.dtype)
    weights.current[:, :k] = weights.ahead[:, :k] = np.outer(masses, 1 / (k * sizes)) + floor
    return float(masses.sum())


def _improve_weights(
    block: Block,
    columns: np.ndarray,
    sums: np.ndarray,
    settings: tuple[float, float, float, float, bool],
) -> tuple[np.ndarray, np.ndarray, float]:
    """Update W. Give both parts of the gradient in H, and Σ x log(x / y) + y plus W's penalty."""
    X, found, weights = known(block), gaps(block), block.state["factor"]
    l1, l2, *_, restart = settings
    gains = times(_ratios(X, weights.current if restart else weights.ahead, columns), columns)
    costs = sums
    if found is not None:
        seen = found.observed @ columns
        costs = np.maximum(seen, found.least_coverage * sums, dtype=seen.dtype)
    _update(gains, costs, *settings, weights.current, weights.ahead)

    W = weights.ahead
    ratios = _ratios(X, W, columns)
    gains = transposed_times(ratios, W)
    if found is None:
        costs = _column_sums(W)
        fitted = np.vdot(costs.astype(np.float64), sums)
    else:
        floored = W * (costs > seen)  # these weights pay for every term, seen or not
        costs = found.observed.T @ (W - floored) + found.least_coverage.T.astype(W.dtype) @ floored
        fitted = np.vdot(costs.astype(np.float64), columns)
    logs = _values(ratios)
    logs += np.finfo(logs.dtype).tiny
    loss = _dot(_values(X), np.log(logs, out=logs)) + float(fitted) + _penalty(W, l1, l2)
    if isinstance(X, np.ndarray):  # blocks with and without gaps must return one shape
        costs = costs + np.zeros_like(gains)
    return gains, costs, loss


def _finish(block: Block, components: np.ndarray, l1: float, l2: float) -> float:
    del block.state["factor"]
    block.state["weights"], divergence = weights_and_divergence(block, components, l1, l2)
    return divergence


def _values(X: Matrix) -> np.ndarray:
    return X.ravel() if isinstance(X, np.ndarray) else X.data


def _ratios(X: Matrix, W: np.ndarray, columns: np.ndarray) -> Matrix:
    """X / WH, stored as X is."""
    if isinstance(X, np.ndarray):
        fitted = W @ columns.T
        return np.divide(X, fitted, out=fitted)
    ratios = stored_entries(X, W, columns)
    np.divide(X.data, ratios.data, out=ratios.data)
    return ratios


@kernel
def _dot(left: np.ndarray, right: np.ndarray) -> float:
    result = 0.0
    for i in range(len(left)):
        result += left[i] * right[i]
    return result


@kernel
def _update(
    gains: np.ndarray,
    costs: np.ndarray,
    l1: float,
    l2: float,
    floor: float,
    momentum: float,
    restart: bool,
    current: np.ndarray,
    ahead: np.ndarray,
) -> None:
    """Multiply by gains / costs, and set `ahead` to about new·(new / old)^momentum.

    `costs` has one row, or one for each row of the factor. Padding stays 0.
    """
    start = current if restart else ahead
    for row in range(len(current)):
        for k in range(0, current.shape[1], lanes(current)):
            old, x = load(current, (row, k)), load(start, (row, k))
            # With l2 the bound's minimizer is the root of a quadratic, and this is Newton's step.
            cost = load(costs, (min(row, len(costs) - 1), k)) + l1 + 2 * l2 * x
            new = where_above(cost, 0, x * (load(gains, (row, k)) + l2 * x) / cost, 0)
            new = maximum(new, floor)
            step = momentum * (new - old)
            growth = (new + old + step) / maximum(new + old - step, (new + old) / _MOST_GROWTH)
            store(current, (row, k), where_above(old, 0, new, 0))
            store(ahead, (row, k), where_above(old, 0, maximum(new * growth, floor), 0))
