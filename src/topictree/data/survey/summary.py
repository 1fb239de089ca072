"""One-line notes on what was recoded or left out."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

import numpy as np

from topictree.data.survey.answers import Answers
from topictree.data.survey.entry import Entry, Scale
from topictree.data.survey.inference import UNORDERED
from topictree.data.survey.tally import Tally
from topictree.wording import counted, listed


def codebook_notes(entries: list[Entry]) -> Iterator[str]:
    items = [entry for entry in entries if entry.role == "item"]
    yield f"Read {counted(len(items), 'column')} as survey questions."
    left_out = defaultdict(list)
    for entry in entries:
        if entry.role != "item":
            left_out[UNORDERED if entry.reason == UNORDERED else entry.role].append(entry.column)
    for role, names in left_out.items():
        if role == UNORDERED:
            yield (
                f"Left out {counted(len(names), 'column')} with {UNORDERED}: {listed(names)}. "
                "To model one, give it the role 'item' and a scale in a codebook."
            )
        else:
            yield f"Left out {counted(len(names), 'column')} ({role}): {listed(names, 8)}."
    if names := [e.column for e in items if e.scale and e.scale.kind == "choices"]:
        yield f"Split select-all answers into one question a choice: {listed(names)}."
    if names := [entry.column for entry in items if entry.coding == "bipolar"]:
        yield f"Coded {counted(len(names), 'question')} as bipolar: 0 up to the mean answer."
    if names := [entry.column for entry in items if entry.direction == "reversed"]:
        yield f"Reversed {counted(len(names), 'question')}: {listed(names, 8)}."
    if names := [entry.column for entry in items if entry.scale == Scale("range", (), 1, 2)]:
        yield (
            f"Answers are 1 or 2 with no labels in {listed(names)}. Unless reversed, 2 counts as "
            "present; if 1 means yes, set their direction to 'reversed' in a codebook."
        )


def answer_notes(answers: list[Answers], matrix: np.ndarray) -> Iterator[str]:
    missing: Counter[str] = Counter()
    for item in answers:
        if item.missing:
            missing.update(item.missing)
    if missing:
        codes = listed((answer for answer, _ in missing.most_common()), 8)
        yield f"Treated {counted(missing.total(), 'answer')} as missing: {codes}."
    if strange := [item for item in answers if item.unknown]:
        total = sum(item.n_unknown for item in strange)
        examples = [f"{listed(a.unknown, 3)} in {listed([a.entry.column])}" for a in strange[:5]]
        more = f"; and more in {counted(len(strange) - 5, 'column')}" if len(strange) > 5 else ""
        yield f"Left out {counted(total, 'unknown answer')}: {'; '.join(examples)}{more}."
    gaps = np.isnan(matrix)
    if n_gaps := int(np.count_nonzero(gaps)):
        empty = int(gaps.all(axis=1).sum())
        nobody = f", and {counted(empty, 'row')} with no answer at all" if empty else ""
        yield f"In all, {counted(n_gaps, 'missing answer')} ({n_gaps / gaps.size:.1%}){nobody}."


def repeat_notes(entries: list[Entry], tallies: Mapping[str, Tally]) -> Iterator[str]:
    """Whether people have several rows. Of several IDs, the finest is that of a person."""
    ids = [entry.column for entry in entries if entry.role == "id" and entry.column in tallies]
    if ids:
        name = max(ids, key=lambda name: len(tallies[name].counts))
        if repeated := int((tallies[name].counts > 1).sum()):
            yield (
                f"Found repeated rows for {counted(repeated, 'ID')} in {listed([name])}. "
                "Each row is modelled as a respondent of its own."
            )
