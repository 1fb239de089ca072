"""Projected descent in the metric of alternating least squares, with momentum.

A step of length 1 minimizes, over H ≥ 0, the quadratic that the loss would be if the weights stood
still. That needs no learning rate and doesn't depend on the scale of the data.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from topictree.blocks import thread_map
from topictree.solvers.pivoting import solve_normal

Point: TypeAlias = list[np.ndarray]

_PATIENCE = 3
_DAMPING = 1e-9  # keeps a topic that no row uses where it is
_CLOSE = 1e-2  # a relative error below this is not asked for more digits
_FIRST_LENGTH = 0.8  # factors that step together overshoot, since each mends the same error
_SHORTEST = 1e-3
_ROUNDING = 1e-13
_TASK_COLUMNS = 3_072


class Evaluation(NamedTuple):
    """What one pass over the data says about a point."""

    point: Point  # as it was evaluated, which may be rescaled
    loss: float  # relative to ‖X‖²
    errors: np.ndarray  # the relative errors that must settle before the descent stops
    step: Callable[[float], Point]  # the next point, given the length of the step


class Course(NamedTuple):
    best: Evaluation
    losses: list[float]  # the lowest so far, after each pass
    converged: bool


def descend(
    evaluate: Callable[[Point], Evaluation], start: Point, max_iter: int, tol: float
) -> Course:
    """Make at most `max_iter` passes, until three steps together move no error by `tol` of it."""
    best = evaluate(start)
    losses, history = [best.loss], [best.errors]
    length, streak, previous = _FIRST_LENGTH, 0, best.point
    while len(losses) < max_iter:
        stepped, momentum = best.step(length), streak / (streak + 2)
        pairs = zip(stepped, previous, strict=True)
        trial = evaluate([np.maximum(new + momentum * (new - old), 0) for new, old in pairs])
        level = abs(trial.loss - best.loss) <= _ROUNDING
        if trial.loss < best.loss and not level:
            best, previous, streak, length = trial, stepped, streak + 1, min(1.0, 1.05 * length)
            history.append(best.errors)
        else:
            streak, length = streak // 2, length * (0.6 if streak else 0.3)
        losses.append(best.loss)
        moved = abs(history[-1 - _PATIENCE] - best.errors) if len(history) > _PATIENCE else np.inf
        if level or length < _SHORTEST or np.all(moved <= tol * np.maximum(best.errors, _CLOSE)):
            return Course(best, losses, True)
    return Course(best, losses, False)


def step_columns(
    factor: np.ndarray, gradient: np.ndarray, moment: np.ndarray, seen: np.ndarray | None = None
) -> np.ndarray:
    """factor + Δ ≥ 0 that minimizes ⟨gradient, Δ⟩ + ½ tr(Δᵀ moment Δ).

    `seen` is the share of the moment's diagonal that each column has, where cells are missing.
    """
    moment = _damped(moment)
    stepped = np.empty(factor.shape)
    scales = np.broadcast_to(
        1.0 if seen is None else np.sqrt(np.maximum(seen, _DAMPING)), factor.shape
    )

    def solve(part: slice) -> None:
        scale = scales[:, part]
        start = factor[:, part] * scale
        rhs = moment @ start - gradient[:, part] / scale
        stepped[:, part] = solve_normal(moment, rhs.T, start.T).T / scale

    n_columns = factor.shape[1]
    n_tasks = 1 << (n_columns // _TASK_COLUMNS).bit_length()
    width = -(-n_columns // n_tasks)  # equal tasks end together
    list(thread_map(solve, (slice(first, first + width) for first in range(0, n_columns, width))))
    return stepped


def step_rows(
    factor: np.ndarray, gradient: np.ndarray, moment: np.ndarray, gram: np.ndarray
) -> np.ndarray:
    """The same for ½ tr(Δᵀ moment Δ gram), by minimizing over each row in turn, once."""
    moment, gram = _damped(moment), _damped(gram)
    result, pull = factor.copy(), np.zeros(factor.shape)
    for row, old in enumerate(factor):
        slope = (gradient[row] + moment[row] @ pull) / moment[row, row]
        result[row] = solve_normal(gram, (old @ gram - slope)[None], old[None])[0]
        pull[row] = (result[row] - old) @ gram
    return result


def _damped(moment: np.ndarray) -> np.ndarray:
    diagonal = np.diag(moment)
    return moment + np.diag(np.where(diagonal > 0, _DAMPING * diagonal, diagonal.max() or 1))
