"""What the fits under both losses share: penalties, extrapolation, stopping and the result."""

from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

_PATIENCE = 10
_TIE = 1e-6
_CLOSE = 1e-3  # a fit this close, relative to the size of the data, is not asked for more digits


class Penalties(NamedTuple):
    """Adds l1·ΣW + ½ l2·‖W‖² to the loss, and the same for H."""

    l1_weights: float = 0.0
    l2_weights: float = 0.0
    l1_topics: float = 0.0
    l2_topics: float = 0.0


NO_PENALTIES = Penalties()


@dataclass(frozen=True)
class Factorization:
    """The outcome of a fit. Each block keeps its rows of W as `block.state["weights"]`."""

    components: np.ndarray  # k × terms, in the dtype of the data
    error: float  # √(2 × loss) without penalties, which for squared error is ‖X − WH‖
    relative_error: float  # `error` over the size of the data
    errors: list[float]  # the lowest `error` so far, but with penalties, after each iteration
    converged: bool

    @property
    def n_iter(self) -> int:
        return len(self.errors)


class Descent:
    """The course of one fit: its best point, when it stops, and how far it extrapolates.

    The last follows Ang and Gillis: go further while the loss falls, and else cut back and restart.
    """

    def __init__(self, size: float, max_iter: int, tol: float) -> None:
        self._size, self._max_iter, self._tol = size, max_iter, tol
        self._momentum, self._ceiling = 0.5, 1.0
        self._recent = deque([np.inf], maxlen=1 + _PATIENCE)
        self.errors: list[float] = []
        self.restart = False

    @property
    def momentum(self) -> float:
        return self._momentum if self.errors and not self.restart else 0.0

    @property
    def converged(self) -> bool:
        """Whether the error fell by less than `tol` of itself in the last iterations."""
        if len(self.errors) <= _PATIENCE:
            return False
        fall = max(self.errors[-1 - _PATIENCE], self._recent[-1]) - self.errors[-1]
        # Damped weights can come to rest a little above the lowest error seen.
        fall = min(fall, max(self._recent) - min(self._recent))
        return self._tol > 0 and fall <= self._tol * max(self.errors[-1], _CLOSE * self._size)

    @property
    def finished(self) -> bool:
        return self.converged or len(self.errors) >= self._max_iter

    def record(self, twice_loss: float) -> bool:
        """Note an iteration's loss, and say whether it is the lowest so far."""
        error = max(float(twice_loss), 0.0) ** 0.5
        # A rise this small is a tie, so that rounding doesn't choose among the last iterates.
        eased = error * (1 - min(self._tol / 100, _TIE))
        self.restart = eased > self._recent[-1]
        self._recent.append(error)
        if self.restart:
            self._momentum, self._ceiling = self._momentum / 1.5, self._momentum
        else:
            self._momentum = min(self._ceiling, 1.05 * self._momentum)
            self._ceiling = min(1.0, 1.01 * self._ceiling)
        best = self.errors[-1] if self.errors else np.inf
        self.errors.append(min(error, best))
        return eased <= best

    def result(self, components: np.ndarray, twice_loss: float) -> Factorization:
        error = max(float(twice_loss), 0.0) ** 0.5
        return Factorization(
            components, error, error / (self._size or 1), self.errors, self.converged
        )
