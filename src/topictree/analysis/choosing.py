"""The numbers of topics, from the spectrum of the data."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from topictree.analysis.spectrum import (
    FOLDS,
    column_operators,
    spectrum,
    standardized,
    word_operators,
)
from topictree.blocks.checks import check_entries
from topictree.models.subspace import Operator

MOST_CHOSEN = 100
_WIDTHS = 32, 80, 144  # directions sought at once; the last quarter of them are inexact
_LOOK_AHEAD = 4
_REPRODUCED = 0.5  # the part of a direction's strength that held-out documents must confirm
_CLIFF = 3.0
_CLEAR_GAP = 1.4
_MOST_CHILDREN = 8  # on average, before a level is put in between
_ENOUGH_FOR_ONE_FOLD = 1_000


@dataclass(frozen=True)
class LevelChoice:
    """The sizes that `levels="auto"` chose, and why."""

    levels: list[int]
    fitted: np.ndarray  # the eigenvalues, largest first
    strength: np.ndarray  # of the same directions in held-out rows
    noise: np.ndarray  # the strength that a direction needs in order to count

    @property
    def curve(self) -> pd.DataFrame:
        """A row for each number of topics: topics, fitted, strength, noise, chosen."""
        topics = np.arange(1, len(self.strength) + 1)
        columns = {"fitted": self.fitted, "strength": self.strength, "noise": self.noise}
        return pd.DataFrame({"topics": topics, **columns, "chosen": np.isin(topics, self.levels)})


def choose_levels(
    matrix: Any, active: np.ndarray, rng: np.random.Generator, fewest: int = 1
) -> LevelChoice:
    """As many topics as there are directions that held-out rows confirm, and parents at gaps."""
    words, n_rows = sparse.issparse(matrix), matrix.shape[0]
    check_entries(matrix, nan=not words)
    folds, size = _folds(matrix, active, rng)
    fitted = strength = noise = np.zeros(0)
    finest = 1
    for width in _WIDTHS if folds else ():
        fitted, strength = np.mean([spectrum(f, size, min(width, size), rng) for f in folds], 0)
        complete = width >= size
        exact = size if complete else 3 * np.count_nonzero(fitted >= 0) // 4
        fitted, strength = np.maximum(fitted[:exact], 0), strength[:exact]
        if words:  # a small corpus confirms little, so its first few directions need half as much
            noise = _REPRODUCED * fitted * np.where(np.arange(exact) + 1 < np.cbrt(n_rows), 0.5, 1)
        else:  # a question alone has a variance of 1, with a standard error of √(2/n)
            noise = np.full(exact, 1 + np.sqrt(2 / n_rows))
        finest = max(_confirmed(strength, noise), _last_cliff(fitted, strength))
        if complete or finest + _LOOK_AHEAD <= exact:
            break
    finest = max(min(finest, MOST_CHOSEN), fewest, 1)
    return LevelChoice([*_parents(fitted, finest), finest], fitted, strength, noise)


def _folds(
    matrix: Any, active: np.ndarray, rng: np.random.Generator
) -> tuple[list[tuple[Operator, Operator]], int]:
    """A pair of operators for each way of holding rows out, and the operators' size."""
    fold = rng.permutation(matrix.shape[0]) % FOLDS
    if len(fold) < FOLDS:
        return [], 0
    if sparse.issparse(matrix):
        count = 1 if len(fold) >= _ENOUGH_FOR_ONE_FOLD else FOLDS
        return [word_operators(matrix, active, fold == i) for i in range(count)], len(active)
    scores = standardized(matrix)
    count = FOLDS if scores.size else 0
    return [column_operators(scores, fold == i) for i in range(count)], scores.shape[1]


def _confirmed(strength: np.ndarray, noise: np.ndarray) -> int:
    """The count that best separates directions above their noise from those below it."""
    excess = np.where(noise > 0, strength / np.maximum(noise, 1e-30) - 1, -1)
    return int(np.cumsum(np.append(0, np.clip(excess, -1, 1))).argmax())


def _last_cliff(fitted: np.ndarray, strength: np.ndarray) -> int:
    """Weak topics count too, if the directions after them are far weaker still."""
    for count in range(len(strength) - _LOOK_AHEAD, 1, -1):
        after = abs(strength[count : count + _LOOK_AHEAD]).max()
        real = strength[count - 1] > max(_REPRODUCED / 2 * fitted[count - 1], 1e-6 * fitted[0])
        if real and strength[:count].min() > _CLIFF * after:
            return count
    return 0


def _parents(fitted: np.ndarray, finest: int) -> list[int]:
    """Siblings share a direction that is stronger than their own, so a level ends at a gap."""
    sizes = np.arange(2, min(finest // 2 + 1, int(np.count_nonzero(fitted))))
    gaps = fitted[sizes - 1] / fitted[sizes]
    chosen: list[int] = []
    for size, gap in sorted(zip(sizes.tolist(), gaps, strict=True), key=lambda pair: -pair[1]):
        if gap >= _CLEAR_GAP and all(max(size, o) >= 2 * min(size, o) for o in chosen):
            chosen.append(size)
    chosen = sorted(chosen[:2])
    if finest > _MOST_CHILDREN * chosen[-1] if chosen else finest >= 6:
        middle = np.sqrt(finest * max(chosen, default=1.3))
        near = abs(np.log(sizes / middle)) < 0.3
        chosen.append(int(sizes[near][gaps[near].argmax()]) if near.any() else round(middle))
    return chosen
