"""The scale and the missing codes of columns of numbers."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

_LONGEST_SCALE = 10  # steps, as in 0 to 10
_HIGH_CODES = frozenset(
    {55, 66, 77, 88, 95, 96, 97, 98, 99, 555, 666, 777, 888, 995, 996, 997, 998, 999}
    | {6666, 7777, 8888, 9997, 9998, 9999, 77777, 88888, 99998, 99999, 999999}
)
_DIGIT_CODES = frozenset({7, 8, 9})
_NO_ACCIDENT = 8  # so many answers at a scale's end show that the gap after it is real


@dataclass
class Numbers:
    """A column's distinct numbers in rising order, with those that are no answers set aside."""

    values: np.ndarray
    counts: np.ndarray
    codes: list[float]

    @classmethod
    def of(cls, numbers: np.ndarray, counts: np.ndarray) -> "Numbers":
        values, places = np.unique(numbers, return_inverse=True)
        column = cls(values, np.bincount(places, counts), [])
        column._set_aside(column._far_codes())
        return column

    @property
    def ends(self) -> tuple[float, float]:
        return float(self.values[0]), float(self.values[-1])

    @property
    def whole(self) -> bool:
        return bool((self.values == self.values.round()).all())

    @property
    def is_rating(self) -> bool:
        """Whether these are the few steps of a rating scale, and not an amount."""
        low, high = self.ends
        if len(self.values) > 2 * _LONGEST_SCALE + 1:
            return False
        if self.whole and low >= -5 and high <= 11 and high - low <= _LONGEST_SCALE:
            return True
        steps = np.diff(self.values)
        even = len(steps) > 1 and np.ptp(steps) < 1e-6 * steps[0]
        return bool(even and -5 <= low <= 1 and (len(steps) <= _LONGEST_SCALE or high <= 10))

    @property
    def run(self) -> int:
        """How many of the lowest values follow one another without a gap."""
        (gaps,) = (self.values[1:] - self.values[:-1] != 1).nonzero()
        return int(gaps[0]) + 1 if len(gaps) else len(self.values)

    def _far_codes(self) -> np.ndarray:
        """Codes such as -99 and 999, which need no other column to give them away."""
        values = self.values
        if not len(values) or (values[0] >= 0 and values[-1] < min(_HIGH_CODES)):
            return np.zeros(len(values), dtype=bool)
        coded = np.isin(np.abs(values), list(_HIGH_CODES))
        plain = values[~coded]
        if len(plain):
            coded &= np.abs(values) > 1.5 * np.abs(plain).max()
            coded |= np.isin(-values, list(_HIGH_CODES)) & (plain[0] >= 0)
        rest = values[~coded]
        negative = rest[rest < 0]
        if 0 < len(negative) < len(rest) and len(negative) <= 4 and negative[0] >= -9:
            # -2 to 2 is a scale; -1 or -9 beside 0 to 4 is not part of one.
            two_sided = -negative[0] == rest[-1] or (
                len(negative) == -negative[0] > 1 and 0 in rest and rest[-1] <= 1 - negative[0]
            )
            if not two_sided and rest[-1] > 0 and (negative == negative.round()).all():
                coded |= values < 0
        return coded

    def _set_aside(self, which: np.ndarray, *, as_codes: bool = True) -> None:
        self.codes += self.values[which].tolist() * as_codes
        self.values, self.counts = self.values[~which], self.counts[~which]


def settle(columns: list[Numbers]) -> list[tuple[float, float]]:
    """The ends of each column's scale, judged beside the other columns.

    On the way, 7, 8 and 9 beyond a gap become missing codes, and slips such as 44 are left out.
    """
    runs = Counter((c.values[0], c.values[c.run - 1]) for c in columns)
    for column in columns:
        _trim(column, runs)
    shared = Counter(column.ends for column in columns if column.is_rating).most_common()
    return [_widened(column, shared) for column in columns]


def _trim(column: Numbers, runs: Counter[tuple[float, float]]) -> None:
    n = column.run
    if n == len(column.values) or n < 2 or column.values[0] > 2:
        return
    low, top = column.values[0], column.values[n - 1]
    beyond = np.arange(len(column.values)) >= n
    alike = runs[low, top]
    longer = sum(count for (_, end), count in runs.items() if end >= column.values[n])
    if _DIGIT_CODES.issuperset(column.values[n:].tolist()):
        if alike > longer or column.counts[n - 1] >= _NO_ACCIDENT:
            column._set_aside(beyond)
    elif alike >= 3 and len(column.values) - n <= 3:
        rare = column.counts[n:].sum() <= max(1, 0.01 * column.counts.sum())
        if rare and column.counts[n - 1] >= _NO_ACCIDENT:
            column._set_aside(beyond, as_codes=False)


def _widened(column: Numbers, shared: list[tuple[tuple[float, float], int]]) -> tuple[float, float]:
    """The commonest scale that holds the column, if its answers thin out before that one ends."""
    low, high = column.ends
    if not column.is_rating:
        return low, high
    thin = column.counts <= max(3, 0.03 * column.counts.sum())
    few = column.counts.sum() < 30
    for (other_low, other_high), count in shared:
        holds = other_low <= low and high <= other_high and count > 1
        below = other_low == low or thin[0] or few or low > 1
        above = other_high == high or ((thin[-1] or few) and other_high - high <= 3)
        if holds and below and above and (high - low > 1 or count > dict(shared)[low, high] == 1):
            return other_low, other_high
    return low, high
