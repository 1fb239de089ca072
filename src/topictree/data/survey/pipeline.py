"""From a table to a codebook and a coded matrix."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import numpy as np

from topictree.data.readers.source import Declared, Source
from topictree.data.survey import summary
from topictree.data.survey.answers import read_answers
from topictree.data.survey.codebook import Codebook
from topictree.data.survey.coding import coded_matrix, learn_coding
from topictree.data.survey.entry import Entry
from topictree.data.survey.inference import UNORDERED, infer, scale_for
from topictree.data.survey.tally import Tally, tallies_of
from topictree.errors import InputError
from topictree.wording import listed


@dataclass
class Survey:
    codebook: Codebook
    matrix: np.ndarray
    notes: list[str]


def code_survey(source: Source, roles: Mapping[str, str], codebook: Codebook | None) -> Survey:
    """Code a table by a codebook, which is left unchanged, or by one inferred from the table."""
    notes: list[str] = []
    learning = not (codebook and codebook.is_fitted)
    if codebook is None:
        entries, tallies = infer(source, roles)
    else:
        entries = (codebook.unfitted() if learning else codebook).entries
        tallies, notes = _match(source, entries, roles)
    book = Codebook(entries)
    if learning and codebook:
        _complete(source, book, tallies, roles)
    if len(book.terms) < (1 if codebook else 2):
        raise _no_questions(entries)
    answers = read_answers(book.items, tallies, len(source.cells))
    if learning:
        learn_coding(answers)
        notes += summary.codebook_notes(entries)
    matrix = coded_matrix(answers)
    n_unknown = sum(item.n_unknown for item in answers)
    notes += summary.answer_notes(answers, matrix)
    if n_unknown and n_unknown > np.count_nonzero(~np.isnan(matrix)):
        item = max(answers, key=lambda item: item.n_unknown)
        raise InputError(
            f"Most answers are not in the codebook, such as {listed(item.unknown, 3)} in "
            f"{listed([item.entry.column])}, whose scale is {listed([str(item.entry.scale)])}. "
            "Export the answers in the same form as before."
        )
    return Survey(book, matrix, [*notes, *summary.repeat_notes(entries, tallies)])


def inferred_codebook(source: Source) -> Codebook:
    """The codebook of `code_survey`, even where the table has no question."""
    entries, tallies = infer(source, {})
    book = Codebook(entries)
    learn_coding(read_answers(book.items, tallies, len(source.cells)))
    return book


def _match(
    source: Source, entries: list[Entry], roles: Collection[str]
) -> tuple[dict[str, Tally], list[str]]:
    """The tallies of the items and IDs, under the codebook's names, and notes on the rest."""
    columns = {entry.column: source.find(entry.column) for entry in entries}
    taken = set(columns.values())
    for entry in entries:  # an export may have the question texts as its header
        if not columns[entry.column] and entry.label and source.find(entry.label) not in taken:
            columns[entry.column] = source.find(entry.label)
            taken.add(columns[entry.column])
    wanted = [entry for entry in entries if entry.role in ("item", "id")]
    tallies = tallies_of({e.column: source.cells[n] for e in wanted if (n := columns[e.column])})
    items = [entry.column for entry in entries if entry.role == "item"]
    absent = [name for name in items if name not in tallies]
    if absent == items:
        raise InputError(
            f"The table has none of the codebook's questions ({listed(items, 3)}). "
            "Use an export of the same survey."
        )
    notes = []
    if absent:
        notes.append(f"Not in the table, so missing for everyone: {listed(absent, 20)}.")
    if new := [
        name for name in source.cells.column_names if name not in taken and name not in roles
    ]:
        notes.append(f"Not in the codebook, so left out: {listed(new, 8)}.")
    return tallies, notes


def _complete(
    source: Source, book: Codebook, tallies: Mapping[str, Tally], roles: Mapping[str, str]
) -> None:
    """Fill in what an edited codebook leaves open."""
    for entry in book.items:
        name = source.find(entry.column) or entry.column
        declared = source.declared.get(name, Declared())
        entry.label = entry.label or declared.label
        if name in roles:
            entry.role, entry.reason = roles[name], "as asked"
        elif entry.column not in tallies:
            entry.role, entry.reason = "ignored", "not in the table"
        elif entry.scale is None:
            declared = replace(declared, missing=[*declared.missing, *entry.missing])
            read = scale_for(tallies[entry.column], declared)
            if read.scale is None:
                raise InputError(
                    f"The item {listed([entry.column])} needs a scale in the codebook, "
                    "such as '1 to 5' or 'None | Mild | Severe'."
                )
            entry.scale, entry.missing, entry.reason = read.scale, read.missing, ""


def _no_questions(entries: list[Entry]) -> InputError:
    if unordered := [entry for entry in entries if entry.reason == UNORDERED and entry.seen]:
        return InputError(
            f"The order of answers such as {listed(unordered[-1].seen)} in "
            f"{listed([unordered[-1].column])} is not known. Run `topictree inspect FILE "
            "--out codebook.csv`, and give each question the role 'item' and a scale there."
        )
    return InputError(
        f"Found neither documents nor a survey in {listed((e.column for e in entries), 8)}. "
        "Name the text with --text, or see the reasons with `topictree inspect FILE`."
    )
