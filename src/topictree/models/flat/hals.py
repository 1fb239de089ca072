"""X ≈ WH under squared error, by HALS with Ang and Gillis's extrapolation.

An iteration is one pass over the data. Each block improves its rows of W and returns XᵀW and WᵀW,
which give both the next H and the error. Missing cells are filled with the model's own values
before each half-step. That bounds the loss from above and touches it at the current point, so the
fit stops where the loss over the observed cells alone is stationary, with W damped by `Gaps.ridge`.
"""

from functools import partial

import numpy as np

from topictree.blocks import Block, Blocks, thread_map
from topictree.blocks.products import times, transposed_times
from topictree.models.flat.descent import NO_PENALTIES, Descent, Factorization, Penalties
from topictree.models.flat.least_squares import Basis, row_weights, squared_error, squared_norm
from topictree.models.flat.missing import Gaps, gaps
from topictree.models.flat.sweeps import Factor, Plan
from topictree.models.scaling import unit_rows

_SWEEPS = 3
_FIRST_SWEEPS = 8  # W starts from nothing
_SPLIT_ENTRIES = 100_000  # entries of H that are worth a task
_REVIVALS = 10
_ROUNDING = 1e-10  # a squared residual this small, relative to its row, is no basis for a topic
_DEPENDENT = 1e-8


def factorize(
    blocks: Blocks,
    start: np.ndarray,
    *,
    max_iter: int = 500,
    tol: float = 1e-4,
    penalties: Penalties = NO_PENALTIES,
) -> Factorization:
    """Minimize ½‖X − WH‖² from H = `start` (k × terms). The weights left behind are exact.

    Topics come back with length 1, unless penalties fix their scale.
    """
    components, descent = _descend(blocks, start, max_iter, tol, penalties)
    if not any(penalties):
        components = unit_rows(components)
    basis = Basis.of(components, blocks.dtype)
    return descent.result(components, blocks.sum(_finish, basis, _is_unique(basis), *penalties[:2]))


def rough_topics(blocks: Blocks, start: np.ndarray, n_iter: int) -> np.ndarray:
    """The topics after a few iterations, without the cost of exact weights."""
    components, _ = _descend(blocks, start, n_iter, 0.0, NO_PENALTIES)
    blocks.map(_release)
    return components


def _descend(
    blocks: Blocks, start: np.ndarray, max_iter: int, tol: float, penalties: Penalties
) -> tuple[np.ndarray, Descent]:
    k, n_terms = start.shape
    topics = Factor(n_terms, k, blocks.dtype)
    topics.current[:, :k] = topics.ahead[:, :k] = start.T
    best, norm = topics.current.copy(), blocks.sum(_begin, k)
    width = -(-n_terms // (2 if best.size > _SPLIT_ENTRIES else 1))
    parts = [slice(first, first + width) for first in range(0, n_terms, width)]
    descent, revivals = Descent(norm**0.5, max_iter, tol), 0
    while not descent.finished:
        columns = topics.current if descent.restart else topics.ahead
        gram = columns.T @ columns
        if descent.errors and revivals < _REVIVALS and not gram.diagonal()[:k].all():
            revivals += 1
            dead = np.flatnonzero(gram.diagonal()[:k] == 0)
            fresh = _unexplained(blocks, columns, len(dead)) * (gram.diagonal().max() ** 0.5 or 1)
            topics.current[:, dead] = topics.ahead[:, dead] = fresh.T
            gram = columns.T @ columns
        pace = descent.momentum, descent.restart
        plan = Plan(*penalties[:2], _SWEEPS if descent.errors else _FIRST_SWEEPS, *pace)
        rhs, gram, rest = blocks.sum(_improve_weights, columns, gram, plan)
        improve = partial(topics.improve, gram, rhs, Plan(*penalties[2:], _SWEEPS, *pace))
        if descent.record(norm + rest + sum(thread_map(improve, parts))):
            np.copyto(best, topics.current)
    return np.ascontiguousarray(best[:, :k].T), descent


def _unexplained(blocks: Blocks, columns: np.ndarray, count: int) -> np.ndarray:
    """New topics for dead ones: what is left of the worst-fitted rows. Zeros if nothing is left."""
    chosen = np.zeros((count, len(columns)))
    candidates = np.concatenate(blocks.map(_worst_rows, columns, count))
    worst = np.argsort(-np.einsum("ij,ij->i", candidates, candidates), kind="stable")[:count]
    chosen[: len(worst)] = unit_rows(candidates[worst])
    return chosen


def _is_unique(basis: Basis) -> bool:
    """Whether a complete row has one minimizer, so that a warm start can't change the answer."""
    lengths = np.sqrt(basis.gram.diagonal())
    if not lengths.all():
        return False
    return bool(np.linalg.eigvalsh(basis.gram / np.outer(lengths, lengths))[0] > _DEPENDENT)


def _begin(block: Block, k: int) -> float:
    block.state["factor"] = Factor(block.X.shape[0], k, block.X.dtype)
    if (found := gaps(block)) is not None:
        block.state["imputed"] = found.zeroed.copy()
    return squared_norm(block)


def _improve_weights(
    block: Block, columns: np.ndarray, gram: np.ndarray, plan: Plan
) -> tuple[np.ndarray, np.ndarray, float]:
    """XᵀW and WᵀW for the new W, and the part of twice the loss that doesn't depend on H."""
    weights, found = block.state["factor"], gaps(block)
    X, rest = block.X if found is None else block.state["imputed"], 0.0
    if found is None:
        weights.improve(gram, times(X, columns), plan)
    else:
        rest += _improve_with_gaps(X, found, weights, columns, gram, plan)
    W = weights.ahead
    gram = W.T @ W
    if plan.l1 or plan.l2:
        rest += 2 * plan.l1 * float(W.sum()) + plan.l2 * float(gram.trace())
    return transposed_times(X, W), gram, rest


def _improve_with_gaps(
    X: np.ndarray, found: Gaps, weights: Factor, columns: np.ndarray, gram: np.ndarray, plan: Plan
) -> float:
    """Improve W, with X imputed before and after. Gives what imputing and the ridge add to `rest`.

    Rows share one Gram matrix, so each row's ridge enters by its tangent. That is stable, since a
    ridge is at most a fifth of the diagonal and only a few sweeps follow it.
    """
    start, whole = weights.current if plan.restart else weights.ahead, gram.diagonal()
    found.impute(X, start, columns)
    ridge = found.ridge(whole, whole - times(found.cells, columns * columns))
    weights.improve(gram, times(X, columns) - ridge * start, plan)
    W = weights.ahead
    return found.impute(X, W, columns) + float(np.vdot(ridge * W, W))


def _worst_rows(block: Block, columns: np.ndarray, count: int) -> np.ndarray:
    """The positive part of the residual of the block's worst-fitted rows."""
    X, W = block.state.get("imputed", block.X), block.state["factor"].current
    norms = (X * X).sum(axis=1)
    errors = norms - np.einsum("ij,ij->i", W, 2 * times(X, columns) - W @ (columns.T @ columns))
    worst = np.argsort(-errors, kind="stable")[:count]
    rows = X[worst] if isinstance(X, np.ndarray) else X[worst].toarray()
    left = np.maximum(rows - W[worst] @ columns.T, 0)
    return left[np.einsum("ij,ij->i", left, left) > _ROUNDING * norms[worst]]


def _finish(block: Block, basis: Basis, unique: bool, l1: float, l2: float) -> float:
    start = block.state["factor"].current[:, : len(basis.gram)]
    _release(block)
    weights = row_weights(block, basis, start if unique and gaps(block) is None else None, l1, l2)
    block.state["weights"] = weights
    return squared_error(block, weights, basis)


def _release(block: Block) -> None:
    del block.state["factor"]
    block.state.pop("imputed", None)
