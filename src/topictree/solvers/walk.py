"""The Python side of the compiled loop: options, sample sizes, callbacks and the history."""

from collections.abc import Callable, Sequence
from math import inf
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np

from topictree.errors import InputError, nonnegative, one_of, warn, whole_number
from topictree.solvers import projections as loop
from topictree.solvers.rows import guarded
from topictree.solvers.sampling import ring_length
from topictree.solvers.system import System, checked_norm, real_vector
from topictree.solvers.theory import best_size, checked_sizes

SampleSize: TypeAlias = int | str | Sequence[int] | np.ndarray | Callable[[int], int]

RULES = {
    "residual": loop.RESIDUAL,
    "distance": loop.DISTANCE,
    "cyclic": loop.CYCLIC,
    "greedy": loop.GREEDY,
    "block": loop.BLOCK,
}
HISTORY = np.dtype(
    [("row", "i8"), ("sample_size", "i8"), ("residual_norm", "f8"), ("operations", "f8")]
)
LARGEST_BLOCK = 4_000

_FIRST_SIZE = 2
_BLOCK_SIZE = 8
_RECENT = 128  # rows from which the dynamic range is estimated
_RETUNE_WORK = 600_000  # keeps the cost of that estimate to a few percent
_STEPS_PER_CALL = 1_024  # where each step needs a log entry or a call for its sample size
_EMPTY = np.empty((0, 0))


def check_limits(rtol: float, atol: float, maxiter: int | None, relaxation: float) -> None:
    nonnegative(rtol, "rtol")
    nonnegative(atol, "atol")
    if maxiter is not None:
        whole_number(maxiter, "maxiter", 0)
    if not (isinstance(relaxation, Real) and 0 < float(relaxation) <= 2):
        raise InputError(f"relaxation is {relaxation!r}. Give a number above 0 and at most 2.")


def starting_point(x0: Any, n: int) -> np.ndarray:
    if x0 is None:
        return np.zeros(n)
    x0 = real_vector(x0, "x0", n, "column")
    checked_norm(x0, "x0")
    return x0


def warn_unconverged(message: str) -> None:
    from sklearn.exceptions import ConvergenceWarning  # scikit-learn is slow to import

    warn(message, ConvergenceWarning)


def _seed(random_state: Any) -> int:
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**63, dtype=np.int64))
    if isinstance(random_state, Integral) and 0 <= int(random_state) < 2**63:
        return int(random_state)  # the loop hashes it, and a Generator is slow to make
    try:
        return int(np.random.default_rng(random_state).integers(2**63))
    except (TypeError, ValueError) as error:
        raise InputError(
            f"random_state is {random_state!r}. Give a whole number from 0 up, or a Generator."
        ) from error


class Walk:
    """The iterates of one row-action method on one system."""

    def __init__(
        self,
        system: System,
        x0: np.ndarray,
        *,
        sample_size: SampleSize,
        selection: str,
        relaxation: float,
        maxiter: int | None,
        callback: Callable[[np.ndarray], object] | None,
        history: bool,
        random_state: Any,
        bounds: np.ndarray | None = None,
    ) -> None:
        m, n = system.shape
        automatic = isinstance(sample_size, str) and sample_size == "auto"
        if selection == "auto":
            selection = "distance" if automatic else "residual"
        one_of(selection, "selection", ["auto", *RULES])
        if selection in ("cyclic", "greedy") and not automatic:
            raise InputError(f"selection={selection!r} draws no sample. Leave sample_size out.")
        if callback is not None and not callable(callback):
            raise InputError("callback is not a function. Give one that takes the iterate.")

        self._tuned = automatic and selection in ("residual", "distance")
        self._retune_at = 0.0
        self._size_of_step = sample_size if callable(sample_size) else None
        if automatic:
            fixed = {"cyclic": 1, "greedy": m, "block": min(n, _BLOCK_SIZE)}
            self._sizes = np.array([min(m, fixed.get(selection, _FIRST_SIZE))], np.int64)
        else:
            self._sizes = checked_sizes(1 if callable(sample_size) else sample_size, m)
        self._first_step = 0  # the step that `_sizes` starts with
        self._sizes_until = 0 if callable(sample_size) else inf

        self.system, self.callback = system, callback
        self.maxiter = inf if maxiter is None else maxiter
        self.x = guarded(x0)
        self.tally = np.zeros(loop.TALLIES)
        self.tally[loop.ESTIMATE] = inf
        self._log: list[np.ndarray] | None = [np.empty((0, 4))] if history else None
        self._method = loop.Method(
            rule=RULES[selection],
            relaxation=float(relaxation),
            one_sided=bounds is not None,
            seed=_seed(random_state),
            batch=max(64, min(2 * n, m)),
            sample_cost=system.sample_cost,
            update_cost=system.update_cost,
        )
        self._memory = loop.Memory(
            x=self.x,
            tally=self.tally,
            ring=np.empty(0, np.uint64),
            seen=_EMPTY,
            taken=np.zeros(m, np.bool_),
            zeros=np.zeros(n + 1),
            bounds=bounds if bounds is not None and np.isfinite(bounds).any() else _EMPTY,
            factor=_EMPTY,
        )
        self._make_room(_RECENT if self._tuned else int(self._sizes.max()))

    @property
    def steps(self) -> int:
        return int(self.tally[loop.STEPS])

    @property
    def work(self) -> float:
        """In the units of the cost model."""
        return float(self.tally[loop.WORK])

    @property
    def sample_size(self) -> int:
        """That of the last step."""
        return int(
            self._sizes[min(max(self.steps - 1 - self._first_step, 0), len(self._sizes) - 1)]
        )

    @property
    def operations(self) -> float:
        """Multiply-adds of the row actions, counting each row at the mean length."""
        rows = self.tally[loop.ROWS_READ] + self.tally[loop.ROWS_ADDED]
        return float(rows * self.system.entries / self.system.shape[0])

    def run(self, until_work: float, target: float) -> bool:
        """Step until `until_work` or `maxiter`, or return True when the samples reach `target`."""
        if self._tuned and self.work >= self._retune_at and self.tally[loop.ROWS_READ] >= _RECENT:
            self._retune()
        while self.work < until_work and (done := self.steps) < self.maxiter:
            if self._size_of_step is not None and done >= self._sizes_until:
                self._schedule(self._size_of_step, done)
            most = 1 if self.callback else 2**62 if self._log is None else _STEPS_PER_CALL
            n_steps = int(min(most, self.maxiter - done, self._sizes_until - done))
            log = _EMPTY if self._log is None else np.empty((n_steps, 4))
            outcome = loop.advance(
                self.system.rows,
                self.system.b,
                self._method,
                self._memory,
                self._sizes[min(done - self._first_step, len(self._sizes) - 1) :],
                n_steps,
                until_work,
                target,
                log,
            )
            if outcome == loop.NOT_FINITE:
                self.system.refuse()
            if self._log is not None:
                self._log.append(log[: self.steps - done].copy())
            if self.callback and self.steps > done:
                self.callback(self.x[:-1].copy())
            if outcome == loop.LOOKS_SOLVED:
                return True
        return False

    def history(self) -> np.ndarray | None:
        if self._log is None:
            return None
        log = np.concatenate(self._log)
        log[:, 3] *= self.system.entries / self.system.shape[0]
        return np.rec.fromarrays(list(log.T), dtype=HISTORY).view(HISTORY, np.ndarray)

    def _schedule(self, size_of_step: Callable[[int], int], first: int) -> None:
        """Ask for the coming sample sizes. A schedule that outgrows the rows means all of them."""
        m = self.system.shape[0]
        self._first_step, self._sizes_until = first, min(first + _STEPS_PER_CALL, self.maxiter)
        sizes = [min(size_of_step(step), m) for step in range(first, int(self._sizes_until))]
        self._sizes = checked_sizes(sizes, m)
        self._make_room(int(self._sizes.max()))

    def _retune(self) -> None:
        """Take the best sample size for the dynamic range of the rows read last."""
        read = int(self.tally[loop.ROWS_READ])
        squares = _recent_scores(self._memory.seen, read, self._method.rule == loop.DISTANCE)
        squares.sort()
        size = best_size(squares[::-1].copy(), self.system.sample_cost, self.system.update_cost)
        # Where no recent row had a residual, the few that do call for a large sample.
        self._sizes[0] = min(size if squares[-1] > 0 else _RECENT, self.system.shape[0])
        self._retune_at = self.work + _RETUNE_WORK

    def _make_room(self, size: int) -> None:
        length = ring_length(2 * size + 2 * loop.LOOKAHEAD)
        if length > len(self._memory.ring):
            ring, seen = np.zeros(length, np.uint64), np.zeros((2, length))
            self._memory = self._memory._replace(ring=ring, seen=seen)
        if self._method.rule == loop.BLOCK and size >= len(self._memory.factor):
            if size > LARGEST_BLOCK:
                raise InputError(f"A block has at most {LARGEST_BLOCK:,} rows. Lower sample_size.")
            self._memory = self._memory._replace(factor=np.zeros((size + 1, size + 1)))


def _recent_scores(seen: np.ndarray, read: int, distances: bool) -> np.ndarray:
    residuals, norms = seen.take(np.arange(read - _RECENT, read) % seen.shape[1], axis=1)
    return np.divide(residuals**2, norms if distances else 1, np.zeros(_RECENT), where=norms > 0)
