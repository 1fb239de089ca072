"""The weights that minimize each row's Kullback–Leibler divergence from fixed topics.

The problem is convex. A few multiplicative updates come near, and Newton's method finishes: each
step solves a small nonnegative quadratic on the topics that are in use or want to be. A row's
answer depends on that row alone.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from topictree.blocks import Block, kernel
from topictree.blocks.compiled import subkernel
from topictree.blocks.simd import load, maximum, padded_zeros, splat, store, total, where_above
from topictree.models.flat.missing import gaps, known

_LANES = 8
_FIRST_UPDATES = 6
_MOST_STEPS = 100
_MOST_SWEEPS = 200
_SWEPT = 1e-4  # sweeps end when one gains this share of what the first did
_SETTLED = 1e-7  # a step that promises less, relative to the row's sum, is the last
_KEPT = 0.1  # no step shrinks a fitted value below this share, where the quadratic model fails


class _Scratch(NamedTuple):
    """One row's problem. Cells are its positive entries, padded to whole vectors."""

    topics: np.ndarray  # (k, cells)
    cells: np.ndarray  # (5, cells): see the row names below
    vectors: np.ndarray  # (5, k): likewise
    hessian: np.ndarray
    free: np.ndarray


_X, _FITTED, _RATIO, _CHANGE, _SCALED = range(5)
_WEIGHT, _COST, _GRADIENT, _STEP, _SLOPE = range(5)


def divergence_weights(block: Block, components: np.ndarray, l1: float, l2: float) -> np.ndarray:
    """The block's optimal weights, in float64."""
    return weights_and_divergence(block, components, l1, l2)[0]


def weights_and_divergence(
    block: Block, components: np.ndarray, l1: float = 0.0, l2: float = 0.0
) -> tuple[np.ndarray, float]:
    """The block's optimal weights (float64) and its divergence, over the observed cells.

    A term that no topic has is left out, since no weights could explain it.
    """
    X, found, k = sparse.csr_array(known(block)), gaps(block), len(components)
    columns = np.ascontiguousarray(components.T, np.float64)
    seen = costs = np.einsum("ij->j", columns)[None]
    if found is not None:
        seen = found.observed @ columns
        costs = np.maximum(seen, found.least_coverage * costs)
    width = max(1, int(np.diff(X.indptr).max()))
    shapes = [(k, width), (5, width), (5, k), (k, k)]
    scratch = _Scratch._make(
        [*(padded_zeros(*shape, np.float64) for shape in shapes), np.zeros(k, np.uint32)]
    )
    weights, values = np.zeros((X.shape[0], k)), X.data * (columns.max(axis=1) > 0)[X.indices]
    divergence = _solve_rows(
        X.indptr, X.indices, values.astype(np.float64), columns, costs, l1, l2, weights, scratch
    )
    return weights, divergence + float((weights * seen).sum())


@kernel
def _solve_rows(
    indptr: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    columns: np.ndarray,
    costs: np.ndarray,
    l1: float,
    l2: float,
    weights: np.ndarray,
    work: _Scratch,
) -> float:
    """Fill `weights`, and give Σ x log(x / y) − x."""
    topics, cells, vectors = work.topics, work.cells, work.vectors
    k, divergence = len(topics), 0.0
    for row in range(len(weights)):
        count, mass = 0, 0.0
        for entry in range(indptr[row], indptr[row + 1]):
            if values[entry] > 0:
                term = columns[indices[entry]]
                for j in range(k):
                    topics[j, count] = term[j]
                cells[_X, count] = values[entry]
                count, mass = count + 1, mass + values[entry]
        if count == 0:
            continue
        width = (count + _LANES - 1) // _LANES * _LANES
        for cell in range(count, width):
            cells[_X, cell] = 0
            for j in range(k):
                topics[j, cell] = 0
        cost = costs[min(row, len(costs) - 1)]
        for j in range(k):
            vectors[_COST, j] = cost[j] + l1
            vectors[_WEIGHT, j] = mass / (k * (cost[j] + l1)) if cost[j] > 0 else 0
        _minimize(work, width, l2, mass)
        for j in range(k):
            weights[row, j] = vectors[_WEIGHT, j]
        for cell in range(count):
            divergence += cells[_X, cell] * (np.log(cells[_X, cell] / cells[_FITTED, cell]) - 1)
    return divergence


@subkernel
def _minimize(work: _Scratch, width: int, l2: float, mass: float) -> None:
    topics, cells, vectors, free = work.topics, work.cells, work.vectors, work.free
    w, cost, gradient = vectors[_WEIGHT], vectors[_COST], vectors[_GRADIENT]
    step, settled = vectors[_STEP], False
    for iteration in range(_FIRST_UPDATES + _MOST_STEPS):
        _combine(topics, w, cells, _FITTED, width)
        if settled:
            return
        for cell in range(0, width, _LANES):
            x = load(cells, (_X, cell))
            store(cells, (_RATIO, cell), where_above(x, 0, x / load(cells, (_FITTED, cell)), 0))
        size = 0
        for j in range(len(topics)):
            gain = _dot(topics, j, cells, _RATIO, width)
            if iteration < _FIRST_UPDATES:
                w[j] *= (gain + l2 * w[j]) / (cost[j] + 2 * l2 * w[j]) if w[j] > 0 else 0
                continue
            gradient[j] = cost[j] + l2 * w[j] - gain
            free[size] = j
            size += (w[j] > 0) | (gradient[j] < 0)
        if iteration < _FIRST_UPDATES:
            continue
        promise = _newton_step(work, size, width, l2)
        _combine(topics, step, cells, _CHANGE, width)
        shrinkage = splat(cells, 0)
        for cell in range(0, width, _LANES):
            share = (0 - load(cells, (_CHANGE, cell))) / load(cells, (_FITTED, cell))
            shrinkage = maximum(where_above(load(cells, (_X, cell)), 0, share, 0), shrinkage)
        store(cells, (_SCALED, 0), shrinkage)
        length = 1.0
        for lane in range(_LANES):
            length = min(length, (1 - _KEPT) / max(cells[_SCALED, lane], _KEPT))
        for j in range(len(topics)):
            w[j] = max(w[j] + length * step[j], 0)
        settled = promise <= _SETTLED * mass


@subkernel
def _newton_step(work: _Scratch, size: int, width: int, l2: float) -> float:
    """Minimize the quadratic model over the free topics by sweeps, and give −gradient·step."""
    topics, cells, vectors = work.topics, work.cells, work.vectors
    hessian, free = work.hessian, work.free
    w, gradient, step, slope = vectors[_WEIGHT], vectors[_GRADIENT], vectors[_STEP], vectors[_SLOPE]
    for cell in range(0, width, _LANES):
        ratio = load(cells, (_RATIO, cell))
        store(
            cells, (_CHANGE, cell), where_above(ratio, 0, ratio / load(cells, (_FITTED, cell)), 0)
        )
    for a in range(size):
        for b in range(0, a + 1, 4):
            # Four entries at a time share their loads. Past the diagonal they repeat it.
            b1, b2, b3 = min(b + 1, a), min(b + 2, a), min(b + 3, a)
            j, j0, j1, j2, j3 = free[a], free[b], free[b1], free[b2], free[b3]
            s0 = s1 = s2 = s3 = splat(cells, 0)
            for cell in range(0, width, _LANES):
                scaled = load(cells, (_CHANGE, cell)) * load(topics, (j, cell))
                s0 += scaled * load(topics, (j0, cell))
                s1 += scaled * load(topics, (j1, cell))
                s2 += scaled * load(topics, (j2, cell))
                s3 += scaled * load(topics, (j3, cell))
            hessian[a, b] = hessian[b, a] = total(s0)
            hessian[a, b1] = hessian[b1, a] = total(s1)
            hessian[a, b2] = hessian[b2, a] = total(s2)
            hessian[a, b3] = hessian[b3, a] = total(s3)
        hessian[a, a] += l2
        slope[a] = gradient[free[a]]
    for j in range(len(topics)):
        step[j] = 0
    first = 0.0
    for sweep in range(_MOST_SWEEPS):
        progress = 0.0
        for a in range(size):
            j = free[a]
            move = -(w[j] + step[j])
            if hessian[a, a] > 0:
                move = max(move, -slope[a] / hessian[a, a])
            if move != 0:
                step[j] = max(step[j] + move, -w[j])
                progress -= move * slope[a]
                for b in range(0, size, _LANES):
                    store(
                        vectors,
                        (_SLOPE, b),
                        load(vectors, (_SLOPE, b)) + move * load(hessian, (a, b)),
                    )
        first = progress if sweep == 0 else first
        if progress <= _SWEPT * first:
            break
    promise = 0.0
    for a in range(size):
        promise -= gradient[free[a]] * step[free[a]]
    return promise


@subkernel
def _combine(topics: np.ndarray, w: np.ndarray, cells: np.ndarray, into: int, width: int) -> None:
    for cell in range(0, width, _LANES):
        store(cells, (into, cell), splat(cells, 0))
    for j in range(len(topics)):
        weight = w[j]
        if weight != 0:
            for cell in range(0, width, _LANES):
                store(
                    cells,
                    (into, cell),
                    load(cells, (into, cell)) + weight * load(topics, (j, cell)),
                )


@subkernel
def _dot(topics: np.ndarray, j: int, cells: np.ndarray, row: int, width: int) -> float:
    even = odd = splat(cells, 0)
    for cell in range(0, width, _LANES):
        even, odd = odd, even + load(topics, (j, cell)) * load(cells, (row, cell))
    return total(even + odd)
