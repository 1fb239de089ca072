"""The scales of columns whose answers are words, or codes with words."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from topictree.data.survey.entry import Level, Scale
from topictree.data.survey.tally import Tally, answer_key, code_and_words, number_in, number_text
from topictree.data.survey.words import ranked, says_nothing


@dataclass
class Rungs:
    """The answers seen in one column, by their rank in a family of scales."""

    family: str
    spellings: dict[float, list[str]]
    n_answers: int


def worded_rungs(tally: Tally) -> Rungs | None:
    """The order of a column's words, if it is known. A rare slip of the keys is passed over."""
    counts: Counter[str] = Counter()
    spelling: dict[str, str] = {}
    for cell, key, count in zip(
        tally.distinct.cells, tally.distinct.keys, tally.counts, strict=True
    ):
        if not _is_code_for_nothing(key):
            counts[key] += int(count)
            spelling[key] = min(spelling.get(key, cell), cell, key=lambda s: (s.isupper(), s))
    silent = {key for key in counts if says_nothing(key)}
    rare = {key for key, count in counts.items() if count <= max(1, 0.005 * counts.total())}
    slips = {key for key in rare if not ranked([key])}
    if sum(counts[key] for key in slips) > 0.05 * counts.total():
        slips = set()
    for left_out in (silent, silent | slips):
        if found := ranked(counts.keys() - left_out):
            family, ranks = found
            # On an agree-disagree scale with no other middle, "Not sure" is the middle.
            for key in sorted(silent & {"not sure", "unsure"}):
                if family == "disagree/agree" and 0 not in ranks.values():
                    ranks = ranks | {key: 0}
            rungs = Rungs(family, {}, counts.total())
            for key in sorted(ranks):
                rungs.spellings.setdefault(ranks[key], []).append(spelling[key])
            return rungs
    return None


def pooled_scales(columns: list[Rungs]) -> list[Scale]:
    """Each column's scale, with the levels that only its fellow questions happened to draw."""
    sets = Counter((rungs.family, frozenset(rungs.spellings)) for rungs in columns)
    example = {(rungs.family, frozenset(rungs.spellings)): rungs for rungs in columns}
    scales = []
    for rungs in columns:
        own = frozenset(rungs.spellings)
        wider = [key for key in sets if key[0] == rungs.family and key[1] > own]
        spellings = rungs.spellings
        if wider:
            widest = max(wider, key=lambda key: (len(key[1]), sets[key]))
            same_ends = (min(own), max(own)) == (min(widest[1]), max(widest[1]))
            if not (same_ends and rungs.n_answers >= 50 and sets[rungs.family, own] > 1):
                spellings = example[widest].spellings | spellings
        scales.append(Scale.of_levels([tuple(spellings[rank]) for rank in sorted(spellings)]))
    return scales


def codes_in_cells(tally: Tally) -> dict[str, str]:
    """The codes and their words, if every answer in words carries one, as "3 - Moderate" does."""
    labels: dict[str, str] = {}
    for cell in tally.distinct.worded.values():
        if says_nothing(key := answer_key(cell)):
            continue
        parts = code_and_words(key)
        if parts is None or answer_key(labels.get(parts[0], parts[1])) != parts[1]:
            return {}
        start = cell.lower().find(parts[1])
        labels[parts[0]] = cell[start : start + len(parts[1])] if start >= 0 else parts[1]
    # "12 Oak Street" and "18 to 24" also begin with a number.
    small = all(abs(float(c)) <= 11 or says_nothing(answer_key(w)) for c, w in labels.items())
    repeated = tally.counts.sum() >= 2 * len(labels) or ranked([*map(answer_key, labels.values())])
    return labels if small and repeated else {}


def labelled_scale(labels: dict[str, str], numbers: list[float]) -> tuple[Scale, bool]:
    """The scale of labelled codes and of the unlabelled `numbers`, and whether its words are known.

    The order is that of the codes, unless the words plainly run the other way (Yes = 1, No = 2).
    """
    by_value = {number_in(code): code for code in labels}
    codes = list(labels)
    if not any(np.isnan(value) for value in by_value):
        values = {*by_value, *numbers}
        low, high = min(values), max(values)
        if all(value.is_integer() for value in values) and high - low <= 10 and len(values) > 2:
            values |= set(map(float, range(int(low), int(high))))  # only the ends may have words
        codes = [by_value.get(value, number_text(value)) for value in sorted(values)]
    words = [answer_key(labels[code]) for code in codes if code in labels]
    found = ranked(words)
    if found and np.all(np.diff([found[1][word] for word in words]) < 0):
        codes.reverse()
    taken = Counter(words + codes)
    levels: list[Level] = [
        (code, labels[code]) if code in labels and taken[answer_key(labels[code])] == 1 else (code,)
        for code in codes
    ]
    return Scale.of_levels(levels), found is not None


def _is_code_for_nothing(key: str) -> bool:
    return abs(number_in(key)) >= 66 or number_in(key) < 0
