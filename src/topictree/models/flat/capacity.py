"""How many topics a factorization has really found."""

from collections.abc import Sequence

import numpy as np

from topictree.blocks import Block, Blocks
from topictree.blocks.products import times
from topictree.models.base import warn_of_few_topics
from topictree.models.flat.missing import has_gaps
from topictree.models.scaling import unit_rows

_CLOSE_FIT = 0.1  # a worse fit can't have used up the rank of the data
_EMPTY = 1e-7  # a topic's part of the model, relative to the largest
_REPEATED = 1e-6  # one minus the cosine of two topics
_ROUNDING = 1e-13  # a squared singular value, relative to the largest


def warn_of_spare_topics(
    blocks: Blocks,
    levels: Sequence[np.ndarray],
    weights: Sequence[np.ndarray],
    relative_error: float,
    rng: np.random.Generator,
) -> None:
    """For the first level, from the finest up, whose topics are not all needed.

    Only the lengths of the columns of `weights` matter.
    """
    close = relative_error < _CLOSE_FIT
    most = rank_up_to(blocks, len(levels[0]), rng) if close else min(blocks.shape)
    for topics, used in zip(levels, weights, strict=True):
        if (carried := min(most, distinct_topics(topics, used))) < len(topics):
            advice = (
                "The others are empty, repeats or mixtures: ask for fewer, or lower any penalty."
            )
            return warn_of_few_topics(carried, len(topics), advice)
    return None


def distinct_topics(components: np.ndarray, weights: np.ndarray) -> int:
    """The number of topics that are in use and do not repeat an earlier one."""
    topics = components.astype(np.float64)
    sizes = np.einsum("ij,ij->j", weights, weights) * np.einsum("ij,ij->i", topics, topics)
    used = unit_rows(topics[sizes > _EMPTY**2 * sizes.max()])
    return int((np.tril(used @ used.T, -1) < 1 - _REPEATED).all(axis=1).sum())


def rank_up_to(blocks: Blocks, limit: int, rng: np.random.Generator) -> int:
    """The smaller of `limit` and the rank of the data, or its shorter side if cells are missing."""
    limit = min(limit, *blocks.shape)
    if has_gaps(blocks):
        return limit
    # Dividing by each column's size keeps a column of large numbers from hiding the others.
    sizes = np.sqrt(blocks.sum(_column_squares))
    sketch = rng.standard_normal((blocks.shape[1], limit + 8))
    sketch /= np.where(sizes > 0, sizes, np.inf)[:, None]
    values = np.linalg.eigvalsh(blocks.sum(_sketched_gram, sketch))
    return min(limit, int((values > _ROUNDING * values[-1]).sum()))


def _column_squares(block: Block) -> np.ndarray:
    return (block.X * block.X).sum(axis=0, dtype=np.float64)


def _sketched_gram(block: Block, sketch: np.ndarray) -> np.ndarray:
    product = times(block.X.astype(np.float64, copy=False), sketch)
    return product.T @ product
