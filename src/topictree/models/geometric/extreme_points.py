"""The columns of a nonnegative matrix as points, and the linear-programming test for corners.

If X = WH and each topic has a column of its own, then the columns, scaled to sum to 1, lie in the
convex hull of those anchors (Arora, Ge, Kannan and Moitra 2012).
"""

import heapq
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy.optimize import linprog

from topictree.blocks import Block, Blocks
from topictree.blocks.products import normal_times
from topictree.models.subspace import subspace_iteration

_POWER_STEPS = 4
_SPARE_DIRECTIONS = 10
_NEGLIGIBLE = 1e-11  # a squared singular value, relative to the largest
_INSIDE = 1e-7  # HiGHS's own tolerance


class Columns(NamedTuple):
    """The columns that are not zero."""

    indices: np.ndarray
    sums: np.ndarray
    points: np.ndarray  # each column over its sum, in the leading left singular vectors
    noise: np.ndarray  # each point's standard error in any direction


def column_points(blocks: Blocks, rank: int, rng: np.random.Generator) -> Columns:
    """The columns in at most `rank` dimensions. What that leaves out of one measures its noise."""
    sums, squares = blocks.sum(_column_sizes)
    used = np.flatnonzero(sums)
    sums, squares = sums[used], squares[used]
    if len(used) == 0:
        return Columns(used, sums, np.zeros((0, 0)), sums)
    # Small columns are the noisiest, so they get a full say only if the rank is short without it.
    for scale in squares**-0.25, squares**-0.5:
        points = _coordinates(blocks, used, scale[:, None], rank, rng)
        if points.shape[1] == rank:
            break
    left_out = np.maximum(squares - np.einsum("ij,ij->i", points, points), 0)
    noise = np.sqrt(left_out / max(blocks.shape[0] - rank, 1))
    return Columns(used, sums, points / sums[:, None], noise / sums)


def extreme_points(columns: Columns, count: int) -> np.ndarray:
    """At most `count` points that no others combine to make. Of repeats, the largest column stays.

    Noise makes many points extreme. Those nearest the hull of the rest are then dropped in turn.
    """
    unit = abs(columns.points).max()
    points = columns.points / unit
    allowance = 2 * columns.noise / unit * points.shape[1]
    kept = np.ones(len(points), bool)

    def distance(point: int) -> float:
        others = kept & (np.arange(len(points)) != point)
        return distance_from_cone(points[point], points[others])

    queue = []
    for point in np.argsort(columns.sums, kind="stable"):
        if (far := distance(point)) > _INSIDE:
            queue.append((far - allowance[point], point))
        else:
            kept[point] = False
    heapq.heapify(queue)
    while len(queue) > count:
        # Distances only grow as points are dropped, so the queue holds lower bounds.
        _, point = heapq.heappop(queue)
        if (far := distance(point) - allowance[point]) <= queue[0][0]:
            kept[point] = False
        else:
            heapq.heappush(queue, (far, point))
    return np.flatnonzero(kept)


def distance_from_cone(point: np.ndarray, others: np.ndarray) -> float:
    """The least ℓ1 distance from the point to a nonnegative combination of the others.

    By duality, it is the most by which a direction in the unit box separates the point from them.
    """
    options = {"presolve": False}
    return -linprog(-point, others, np.zeros(len(others)), bounds=(-1, 1), options=options).fun


def _coordinates(
    blocks: Blocks, used: np.ndarray, scale: np.ndarray, rank: int, rng: np.random.Generator
) -> np.ndarray:
    """XᵀU, for the leading left singular vectors U of X with its columns scaled."""
    right = np.zeros((blocks.shape[1], min(rank + _SPARE_DIRECTIONS, len(used))))

    def gram(span: np.ndarray) -> np.ndarray:
        right[used] = scale * span
        return scale * blocks.sum(_normal_times, right)[used]

    steps = subspace_iteration(gram, rng.standard_normal((len(used), right.shape[1])))
    last = next(islice(steps, _POWER_STEPS - 1, None))
    return last.image @ last.leading(rank, _NEGLIGIBLE) / scale


def _column_sizes(block: Block) -> tuple[np.ndarray, np.ndarray]:
    X = block.X.astype(np.float64, copy=False)
    return X.sum(axis=0), (X * X).sum(axis=0)


def _normal_times(block: Block, right: np.ndarray) -> np.ndarray:
    return normal_times(block.X.astype(np.float64, copy=False), right)
