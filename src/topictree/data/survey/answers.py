"""The cells of a table as positions on the codebook's scales."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property

import numpy as np

from topictree.data.survey.choices import chosen_in, pieces
from topictree.data.survey.entry import Entry, Scale
from topictree.data.survey.names import stem_of
from topictree.data.survey.tally import Distinct, Tally, answer_key, code_and_words, number_in
from topictree.data.survey.words import TICKS, says_nothing

_TICK = Scale("tick")


@dataclass
class Answers:
    """The answers to one entry: `values[question, rows[person]]`, NaN where there is none."""

    entry: Entry
    values: np.ndarray  # questions × distinct cells; only a select-all has several questions
    counts: np.ndarray  # of each distinct cell that is not empty
    rows: np.ndarray
    missing: dict[str, int] = field(default_factory=dict)
    unknown: dict[str, int] = field(default_factory=dict)

    @property
    def n_unknown(self) -> int:
        return sum(self.unknown.values())

    @cached_property
    def given(self) -> tuple[np.ndarray, np.ndarray]:
        """The answers that people gave, in rising order, and how many gave each."""
        values = self.values[0, : len(self.counts)]
        order = values.argsort()[: np.count_nonzero(values == values)]  # NaN is sorted last
        return values[order], self.counts[order]


def read_answers(items: list[Entry], tallies: Mapping[str, Tally], n_rows: int) -> list[Answers]:
    """The answers to each item. One without a tally is missing for everyone."""
    ticked: dict[str, np.ndarray] = {}
    for entry in items:
        if entry.scale == _TICK and (tally := tallies.get(entry.column)):
            stem = stem_of(entry.column)
            ticked[stem] = ticked.get(stem, False) | (tally.rows < len(tally.counts))
    answers, positions = [], cache(_positions)
    for entry in items:
        assert entry.scale is not None
        if (tally := tallies.get(entry.column)) is None:
            values = np.full((len(entry.questions()), 1), np.nan)
            answers.append(Answers(entry, values, np.zeros(0, int), np.zeros(n_rows, np.int32)))
        elif entry.scale == _TICK:
            answers.append(_ticks(entry, tally, ticked[stem_of(entry.column)]))
        else:
            limits = _limits(entry, entry.scale)
            values, *odd = positions(tally.distinct, entry.scale, limits, tuple(entry.missing))
            missing, unknown = (_counted(cells, tally) for cells in odd)
            answers.append(Answers(entry, values, tally.counts, tally.rows, missing, unknown))
    return answers


def _counted(cells: dict[int, str], tally: Tally) -> dict[str, int]:
    counts: dict[str, int] = {}
    for place, cell in cells.items():
        counts[cell] = counts.get(cell, 0) + int(tally.counts[place])
    return counts


def _positions(
    distinct: Distinct, scale: Scale, limits: tuple[float, float], codes: tuple[str, ...]
) -> tuple[np.ndarray, dict[int, str], dict[int, str]]:
    """The `values` of `Answers`, and the missing and the unknown cells by their places."""
    n_questions = len(scale.levels) if scale.kind == "choices" else 1
    values = np.full((n_questions, len(distinct.array) + 1), np.nan)
    missing, unknown = {}, {}
    missing_keys = set(map(answer_key, codes))
    low, high = limits
    valid = np.zeros(len(distinct.array), dtype=bool)
    if scale.kind in ("range", "amount"):
        numbers = distinct.numbers
        valid = (low <= numbers) & (numbers <= high)
        for key in missing_keys:
            valid &= numbers != number_in(key)
        values[0, :-1][valid] = numbers[valid]
    positions = {answer_key(s): at for at, level in enumerate(scale.levels) for s in level}
    choices = {pieces(s): at for at, level in enumerate(scale.levels) for s in level}
    for place, cell in distinct.at(np.flatnonzero(~valid)).items():
        key = answer_key(cell)
        spellings = (key, *(code_and_words(key) or ()))
        found = [positions[spelling] for spelling in spellings if spelling in positions]
        if missing_keys.intersection(spellings) or (not found and says_nothing(spellings[-1])):
            if key:
                missing[place] = cell
            continue
        if scale.kind == "choices":
            chosen, other = chosen_in(cell, choices)
            if chosen or not other:
                values[:, place] = 0
                values[chosen, place] = 1
        elif scale.kind == "levels":
            other = not found
            values[0, place] = found[-1] if found else np.nan  # words outlast a change of codes
        else:
            number = number_in(spellings[1]) if len(spellings) > 1 else np.nan
            other = not low <= number <= high
            values[0, place] = np.nan if other else number
        if other:
            unknown[place] = cell
    return values, missing, unknown


def _limits(entry: Entry, scale: Scale) -> tuple[float, float]:
    if scale.kind == "range":
        rounding = 1e-9 * max(abs(scale.low), abs(scale.high))  # of ends that were saved as text
        return scale.low - rounding, scale.high + rounding
    # An amount may pass the range that was fitted, but a new code such as -999 is no amount.
    if scale.kind == "amount" and not np.isnan(reach := 5 * abs(entry.unit)):
        return entry.zero - reach, entry.zero + reach
    return -np.inf, np.inf


def _ticks(entry: Entry, tally: Tally, any_ticked: np.ndarray) -> Answers:
    """A blank box means no if the person ticked another in its list, or if the list is of x's."""
    missing = {answer_key(answer) for answer in entry.missing}
    marks = [
        np.nan if key in missing else float(key not in ("", "0", "no"))
        for key in tally.distinct.keys
    ]
    rows = tally.rows
    if not TICKS.issuperset(tally.distinct.keys):
        rows = np.where(any_ticked, rows, len(marks) + 1)
    values = np.array([[*marks, 0.0, np.nan]])
    return Answers(entry, values, np.bincount(rows, minlength=values.size), rows)
