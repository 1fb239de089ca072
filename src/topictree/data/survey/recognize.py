"""Whether a table is a survey or a corpus, and which column holds a corpus's text."""

from collections.abc import Mapping
from dataclasses import replace

from topictree.data.readers.prose import Prose, evident_text, prose_columns, sample_of
from topictree.data.readers.source import Source, is_text
from topictree.data.survey.inference import CONTACT, UNORDERED, infer
from topictree.wording import listed

_FEWEST_QUESTIONS = 3
_MANY_QUESTIONS = 7  # more ratings than a review has stars, votes and flags


def choose_text(source: Source, roles: Mapping[str, str]) -> tuple[list[str], list[str]]:
    """The text column, or none for a survey, and notes on the choice."""
    free = [name for name in source.cells.column_names if name not in roles]
    if len(free) == 1 and is_text(source.cells[free[0]]):
        return free, [f"Took the text from the column {listed(free)}."] * (free != ["text"])
    found = prose_columns(source.cells, roles)
    if not found and len(free) > _MANY_QUESTIONS:
        return [], []
    if not found or len(free) > _FEWEST_QUESTIONS:
        entries, _ = infer(replace(source, cells=sample_of(source.cells)), roles)
        questions = {entry.column for entry in entries if entry.role == "item"}
        personal = {entry.column for entry in entries if entry.reason == CONTACT}
        unordered = sum(entry.reason == UNORDERED for entry in entries)
        others = [prose for prose in found if prose.name not in questions | personal]
        if _is_survey(len(questions), unordered, others, source.from_survey_tool):
            return [], []
        found = others or found
        if not found and len(questions) < 2 and unordered < _FEWEST_QUESTIONS:
            found = prose_columns(source.cells, {*roles, *questions}, terse=True)
    if not found:
        return [], []
    name = evident_text(found)
    note = f"Took the text from the column {listed([name])}."
    if others := [prose for prose in found if prose.name != name]:
        note += f" There is more in {listed(prose.name for prose in others)}; --text adds a column."
    return [name], [note]


def _is_survey(n_questions: int, n_unordered: int, found: list[Prose], from_tool: bool) -> bool:
    """A survey's comments are short or often blank. A corpus has a document in every row."""
    full = [prose for prose in found if prose.filled >= 0.9]
    if any(prose.named_as_document or prose.words >= 50 for prose in full) and not from_tool:
        return n_questions >= 40
    if n_questions + n_unordered >= _MANY_QUESTIONS and not full:
        return True
    return n_questions >= (_MANY_QUESTIONS if full and not from_tool else _FEWEST_QUESTIONS)
