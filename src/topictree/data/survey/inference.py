"""A role and a scale for every column, from its name, its cells and the columns beside it."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from dateutil import parser as dates

from topictree.data.readers.source import Declared, Source
from topictree.data.survey import levels, numeric
from topictree.data.survey.choices import find_choices, is_no_choice
from topictree.data.survey.entry import Entry, Scale
from topictree.data.survey.names import GROUP_ANSWERS, meaning_of, stem_of
from topictree.data.survey.tally import Tally, answer_key, number_in, number_text, tallies_of
from topictree.data.survey.words import TICKS, ranked, says_nothing

UNORDERED = "answers in no known order"
CONTACT = "contact detail"
_MOST_GROUPS = 50
_SAMPLE_CELLS = 2_000
_LONGEST_ANSWER = 600  # bytes, on average
_OWN_WORDS = ("free text", "answers in the respondents' own words")
_BY_NAME = {
    "id": ("id", "named as an ID"),
    "contact": ("ignored", CONTACT),
    "system": ("ignored", "system column"),
    "date": ("date", "named as a date"),
    "group": ("group", "describes the respondent"),
    "age": ("ignored", "age"),
    "total": ("ignored", "a total of other columns"),
    "measure": ("ignored", "a measurement or score"),
}


@dataclass
class _Waiting:
    """Columns whose reading depends on the others."""

    numbers: list[tuple[Entry, numeric.Numbers]] = field(default_factory=list)
    words: list[tuple[Entry, levels.Rungs]] = field(default_factory=list)
    unknown_labels: list[Entry] = field(default_factory=list)
    single_answer: list[Entry] = field(default_factory=list)


def infer(source: Source, roles: Mapping[str, str]) -> tuple[list[Entry], dict[str, Tally]]:
    """An entry and a tally for every column. `roles` are those that the user has given."""
    declared = dict(source.declared)
    for name, role in roles.items():
        declared[name] = replace(declared.get(name, Declared()), role=role, reason="as asked")
    tallies = tallies_of(dict(zip(source.cells.column_names, source.cells.columns, strict=True)))
    return _entries(replace(source, declared=declared), tallies), tallies


def _entries(source: Source, tallies: Mapping[str, Tally]) -> list[Entry]:
    """An entry for each tallied column, without direction or coding."""
    waiting = _Waiting()
    stems = Counter(stem_of(name) for name in tallies)
    entries, meanings = [], {}
    for name, tally in tallies.items():
        declared = source.declared.get(name, Declared())
        entry = Entry(name, declared.role or "item", declared.label, reason=declared.reason)
        entries.append(entry)
        if declared.role:
            continue
        meanings[name] = _meaning(name, declared.label, stems[stem_of(name)])
        if meanings[name] in ("id", "contact", "system", "age", "total"):
            _leave_out(entry, *_BY_NAME[meanings[name]])
        else:
            _read_column(entry, tally, declared, waiting)
    _settle_numbers(waiting.numbers, meanings)
    scales = levels.pooled_scales([rungs for _, rungs in waiting.words])
    for (entry, _), scale in zip(waiting.words, scales, strict=True):
        entry.scale = scale
    _settle_doubts(entries, waiting, meanings, stems)
    return entries


def scale_for(tally: Tally, declared: Declared) -> Entry:
    """The reading of one column that the user has called an item. Its scale may be None."""
    entry, waiting = Entry("", "item"), _Waiting()
    _read_column(entry, tally, declared, waiting)
    for _, numbers in waiting.numbers:
        (ends,) = numeric.settle([numbers])
        entry.scale = Scale("range", (), *ends) if numbers.is_rating else Scale("amount")
        entry.missing += map(number_text, numbers.codes)
    for _, rungs in waiting.words:
        (entry.scale,) = levels.pooled_scales([rungs])
    return entry


def _meaning(name: str, label: str, n_with_stem: int) -> str:
    stem = stem_of(name)
    if not stem or n_with_stem < 3:
        return meaning_of(name) or meaning_of(label)
    # state_1, state_2, ... are a battery, and so are a grid's rows "Work", "School", "Income".
    meaning, in_grid = meaning_of(label), len(stem) > 1 and len(label.split()) < 3
    return "" if in_grid and meaning == "group" else meaning


def _leave_out(entry: Entry, role: str, reason: str) -> None:
    entry.role, entry.reason, entry.scale, entry.missing = role, reason, None, []


def _read_column(entry: Entry, tally: Tally, declared: Declared, waiting: _Waiting) -> None:
    if tally.is_time:
        return _leave_out(entry, "date", "holds dates")
    distinct = tally.distinct
    if distinct.array.get_total_buffer_size() > _LONGEST_ANSWER * (len(tally.counts) + 1):
        return _leave_out(entry, *_OWN_WORDS)
    sample = tally.sample(_SAMPLE_CELLS) if len(tally.counts) > 2 * _SAMPLE_CELLS else tally
    choices = find_choices(sample)
    if sample is not tally and choices:
        choices = find_choices(tally)
    elif sample is not tally and 2 * len(sample.distinct.worded) > len(sample.counts):
        return _read_other_words(entry, sample, list(sample.distinct.worded.values()))
    labels = {answer_key(code): words.strip() for code, words in declared.answers.items()}
    keys = {place: answer_key(cell) for place, cell in distinct.worded.items()}
    unanswered = {key: distinct.worded[at] for at, key in keys.items() if key and says_nothing(key)}
    unanswered |= {answer_key(code): code for code in declared.missing}
    worded = {place: key for place, key in keys.items() if key and key not in unanswered}
    if worded and not labels:
        labels = levels.codes_in_cells(tally)
    for code, words in list(labels.items()):
        if code in unanswered or (words and says_nothing(answer_key(words))):
            unanswered |= {code: code, answer_key(words): labels.pop(code)}
    entry.missing = [unanswered[key] for key in sorted(unanswered) if key]
    answered = ~np.isnan(distinct.numbers)
    if unanswered:
        answered &= ~np.isin(distinct.numbers, [number_in(key) for key in unanswered])

    if declared.select_all and labels:
        chosen = [pair for pair in labels.items() if not is_no_choice(answer_key(pair[1]))]
        entry.scale = Scale("choices", tuple(chosen)) if chosen else None
    elif choices:
        named = (
            (*choice, labels[choice[0]]) if choice[0] in labels else choice for choice in choices
        )
        entry.scale = Scale("choices", tuple(named))
    if entry.scale:
        return None
    if not worded and not answered.any():
        return _leave_out(entry, "ignored", "no answers")

    numbers = numeric.Numbers.of(distinct.numbers[answered], tally.counts[answered])
    if len(set(worded.values())) + len(numbers.values) <= 1:
        if TICKS.intersection(worded.values()):
            entry.scale = Scale("tick")
            return None
        _leave_out(entry, "ignored", "the same answer from everyone")
        if tally.counts.sum() < len(tally.rows) and not numbers.codes and 0 not in numbers.values:
            waiting.single_answer.append(entry)
    elif worded and len(order := _declared_order(declared, unanswered)) > 1:
        entry.scale = Scale.of_levels([(answer,) for answer in order])
    elif len(labels) > 1 and len(labels) <= 24 and (not len(numbers.values) or numbers.is_rating):
        _read_labelled(entry, labels, numbers, waiting, shown=not declared.answers)
    elif len(numbers.values) > 1 and _are_asides(tally, worded, numbers.counts.sum()):
        if _has_leading_zeros(tally):
            return _leave_out(entry, "id", "numbers with leading zeros")
        waiting.numbers.append((entry, numbers))
    elif len(worded) <= 200 and (rungs := levels.worded_rungs(tally)) and len(rungs.spellings) > 1:
        middle = {answer_key(s) for spellings in rungs.spellings.values() for s in spellings}
        entry.missing = [answer for answer in entry.missing if answer_key(answer) not in middle]
        entry.missing += map(number_text, numbers.codes)
        waiting.words.append((entry, rungs))
    else:
        _read_other_words(entry, tally, [distinct.worded[place] for place in worded])
    return None


def _declared_order(declared: Declared, unanswered: Mapping[str, str]) -> list[str]:
    by_key = {answer_key(answer): answer.strip() for answer in declared.order[:25]}
    order = [a for key, a in by_key.items() if key not in unanswered and not says_nothing(key)]
    return order if len(declared.order) < 25 else []


def _read_labelled(
    entry: Entry,
    labels: dict[str, str],
    numbers: numeric.Numbers,
    waiting: _Waiting,
    *,
    shown: bool,
) -> None:
    """Codes that are `shown` beside their words were meant as an order; hidden ones may not be."""
    codes = np.array([number_in(code) for code in labels])
    if not np.isnan(codes).any():
        values = np.concatenate([codes, numbers.values])
        both = numeric.Numbers.of(values, np.ones(len(values)))
        if len(both.values) < 2:
            return _leave_out(entry, "ignored", "no answers")
        labels = {code: words for code, words in labels.items() if float(code) not in both.codes}
        unlabelled = [v for v in both.values.tolist() if v > codes.max() + 1 and v in (7, 8, 9)]
        codes_found = sorted({*numbers.codes, *both.codes, *unlabelled})
        entry.missing += map(number_text, codes_found)
        numbers.values = numbers.values[~np.isin(numbers.values, codes_found)]
    entry.scale, known = levels.labelled_scale(labels, numbers.values.tolist())
    if len(entry.scale.levels) < 2:
        _leave_out(entry, "ignored", "the same answer from everyone")
    elif GROUP_ANSWERS.intersection(map(answer_key, labels.values())):
        _leave_out(entry, *_BY_NAME["group"])
    elif not known and not shown:
        waiting.unknown_labels.append(entry)
    return None


def _are_asides(tally: Tally, worded: dict[int, str], n_numbers: int) -> bool:
    """Whether the words in a column of numbers are stray remarks, and no part of its scale."""
    if not worded or (n_words := tally.counts[list(worded)].sum()) <= 0.05 * n_numbers:
        return True
    remark, *others = worded.values()
    return (
        not (others or ranked([remark]) or re.search("[0-9]", remark)) and 2 * n_words < n_numbers
    )


def _has_leading_zeros(tally: Tally) -> bool:
    many = len(tally.counts) > 11 or tally.counts.max() == 1
    return many and any(re.fullmatch("0[0-9]+", str(cell)) for cell in tally.distinct.array[:50])


def _read_other_words(entry: Entry, tally: Tally, worded: list[str]) -> None:
    cells = worded[:20]
    n_distinct, n_answers = len(set(tally.distinct.keys)), tally.counts.sum()
    if cells and all(map(_is_date, cells[:5])):
        _leave_out(entry, "date", "holds dates")
    elif 2 * sum(re.fullmatch(r"[^@\s]+@\S+", cell) is not None for cell in cells) > len(cells):
        _leave_out(entry, *_BY_NAME["contact"])
    elif n_distinct <= min(_MOST_GROUPS, n_answers / 2):
        demographic = GROUP_ANSWERS.intersection(tally.distinct.keys)
        _leave_out(entry, *(_BY_NAME["group"] if demographic else ("group", UNORDERED)))
        entry.seen = [tally.distinct.cells[place] for place in np.argsort(-tally.counts)[:12]]
    elif any(len(cell.split()) > 1 or not cell.isascii() for cell in cells):
        _leave_out(entry, *_OWN_WORDS)
    elif n_distinct >= 0.9 * n_answers:
        _leave_out(entry, "id", "different in every row")
    else:
        _leave_out(entry, "ignored", "too many different answers")


def _is_date(cell: str) -> bool:
    if not 6 <= len(cell) <= 40 or len(re.findall("[0-9]+", cell)) < 2:
        return False
    try:
        dates.parse(cell, ignoretz=True)
    except (ValueError, OverflowError, ArithmeticError):
        return False
    return True


def _settle_numbers(columns: list[tuple[Entry, numeric.Numbers]], meanings: dict[str, str]) -> None:
    amounts = []
    for (entry, numbers), ends in zip(
        columns, numeric.settle([n for _, n in columns]), strict=True
    ):
        entry.missing += map(number_text, sorted(numbers.codes))
        n_answers = numbers.counts.sum()
        unique = numbers.whole and len(numbers.values) == n_answers
        if unique and (n_answers >= 30 or numbers.run == n_answers >= 6):
            _leave_out(entry, "id", "different in every row")
        elif ends[0] == ends[1]:
            _leave_out(entry, "ignored", "the same answer from everyone")
        elif numbers.is_rating:
            entry.scale = Scale("range", (), *ends)
        elif numbers.whole and ends[0] >= 1900 and ends[1] <= 2100:
            _leave_out(entry, "date", "holds years")
        elif meanings[entry.column]:
            _leave_out(entry, *_BY_NAME[meanings[entry.column]])
        else:
            amounts.append((entry, numbers))
    # One amount among ratings is an age, a dose or a total. Several of a kind are questions.
    stems = Counter(stem_of(entry.column) for entry, _ in amounts)
    n_counts = sum(_is_count(numbers) for _, numbers in amounts)
    for entry, numbers in amounts:
        stem = stem_of(entry.column)
        if (
            (len(amounts) >= 3 and 2 * len(amounts) > len(columns) > len(meanings) / 2)
            or (stem.lower() not in ("", "q", "v", "column") and stems[stem] >= 3)
            or (_is_count(numbers) and n_counts >= 3)
            or (0 <= numbers.ends[0] <= 5 and numbers.ends[1] == 100)
            or (0 <= numbers.ends[0] <= 1 and 9 <= numbers.ends[1] <= 10)
        ):
            entry.scale = Scale("amount")
        else:
            _leave_out(entry, "ignored", "numbers unlike the questions' scales")


def _is_count(numbers: numeric.Numbers) -> bool:
    return bool(numbers.values[0] == 0 and numbers.counts[0] >= 0.3 * numbers.counts.sum())


def _settle_doubts(
    entries: list[Entry], waiting: _Waiting, meanings: dict[str, str], stems: Counter[str]
) -> None:
    items = [entry for entry in entries if entry.role == "item" and entry.scale]
    steps = Counter(e.scale.high - e.scale.low for e in items if e.scale)
    wordings = Counter(entry.scale for entry in items)
    # Codes for towns or diagnoses have no order. A scale is known by having fellows.
    for entry in waiting.unknown_labels:
        assert entry.scale is not None
        if wordings[entry.scale] < 2 and (steps[entry.scale.high] < 3 or entry.scale.high == 1):
            entry.role, entry.reason = "group", UNORDERED
    for entry in entries:
        meaning = meanings.get(entry.column, "")
        if meaning not in ("group", "date") or entry.role in ("id", "date"):
            continue
        scale = entry.scale
        # Depression inventories have an item on sex, which is rated like the rest.
        rated = scale and scale.high - scale.low >= 3 and steps[scale.high - scale.low] >= 5
        if not (rated and entry.column.lower() == "sex"):
            _leave_out(entry, *_BY_NAME[meaning])
    # Some tools give each choice a column, which holds the choice or nothing.
    boxes = Counter(stem_of(entry.column) for entry in waiting.single_answer)
    for entry in waiting.single_answer:
        if (stem := stem_of(entry.column)) and boxes[stem] >= max(2, stems[stem] - 1):
            entry.role, entry.reason, entry.scale = "item", "", Scale("tick")
