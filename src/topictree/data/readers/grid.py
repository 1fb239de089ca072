"""Where the table lies in a grid of cells: below any title, and without blank rows."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import zip_longest

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from topictree.data.readers.source import Source, distinct_names
from topictree.wording import counted, listed

ROWS_LOOKED_AT = 60
_NUMBER = re.compile(r"[-+]?[0-9][0-9.,]*(?:[eE][-+]?[0-9]+|%)?")
_FOOTER = re.compile(
    r"(?i)\s*(?:(?:grand )?totals?|sum|summe|gesamt|mean|average|median|sd|```):?\s*"
)
_UNIT = re.compile(
    r"[(\[].{1,20}[)\]]|-|%|kg|cm|mm|m|s|ms|min|years|days|points|score|count|units?"
)
Rows = Sequence[Sequence[str]]


def usual_width(rows: Rows) -> int:
    """The commonest number of cells in a row; of two as common, the greater."""
    widths = Counter(len(row) for row in rows if any(row))
    return max(widths, key=lambda width: (widths[width], width), default=0)


def header_position(rows: Rows) -> int:
    """The first row that is not blank, a title, or a remark such as "Exported:, 1 May"."""
    filled = [[place for place, cell in enumerate(row) if cell.strip()] for row in rows]
    fullest = max(map(len, filled), default=0)
    last_used = max((places[-1] for places in filled if places), default=0)
    for position, places in enumerate(filled):
        # A header may lack its first name, as above a row index; a title lacks the last ones.
        if places and (2 * len(places) > fullest or (places[-1] == last_used and fullest <= 4)):
            # One row cut at stray separators does not make titles of the table above it.
            width = usual_width(rows[position + 1 :])
            like_body = (at for at in range(position) if len(filled[at]) == width > 1)
            return next(like_body, position)
    return 0


def is_data(rows: Rows) -> bool:
    """Whether the first of these rows is already data, and no header."""
    cells = [cell.strip() for cell in rows[0] if cell.strip()]
    words = [cell for cell in cells if not _NUMBER.fullmatch(cell)]
    if not words:
        return len(set(cells)) < len(cells) or any("." in cell for cell in cells)
    lone = usual_width(rows) == 1 and not cells[0].endswith(("?", ":"))
    if (lone or len(words) < len(cells) <= 3) and all(len(cell.split()) >= 5 for cell in words):
        return True  # a document, alone or numbered
    # Answers and labels come again among others. A second header row may repeat names, and a
    # column for one choice holds its own name or nothing.
    below = (row for row in rows[2:] if row != rows[0])
    columns = zip(rows[0], zip_longest(*below, fillvalue=""), strict=False)
    again = [cell.strip() for cell, seen in columns if {cell} < set(seen) - {""}]
    return 2 * sum(not _NUMBER.fullmatch(cell) for cell in again) >= len(cells) > 1


def source_below(
    header: Sequence[str],
    body: pa.Table,
    titles: Rows,
    *,
    at_top: bool = True,
    at_foot: bool = True,
) -> Source:
    """The table under a header, without the blank rows and columns that a spreadsheet leaves.

    `at_top` and `at_foot` say whether `body` has the table's first and last rows.
    """
    header = [*header, *[""] * (body.num_columns - len(header))]
    used = [i for i, name in enumerate(header) if name.strip() or body[i].null_count < len(body)]
    source = Source(body.select(used).rename_columns(distinct_names(header[i] for i in used)))
    if n_titles := sum(any(cell.strip() for cell in row) for row in titles):
        source.notes.append(f"Skipped {counted(n_titles, 'title line')} above the header.")
    if not any(header):
        source.notes.append("The first row holds data, so the columns are named by position.")
    _drop_repeated_headers(source, [header[i] for i in used])
    _drop_blank_rows(source, at_foot)
    _drop_margins(source, at_top, at_foot)
    return source


def _drop_repeated_headers(source: Source, header: list[str]) -> None:
    """Files that were joined end to end have one each."""
    same = np.full(len(source.cells), len(header) > 1)
    for place, name in enumerate(header):
        if not same.any():
            return
        same &= pc.equal(source.cells[place].fill_null(""), name).to_numpy()
    if same.any() and any(len(column.drop_null().unique()) > 1 for column in source.cells.columns):
        source.cells = source.cells.filter(~same)
        source.notes.append(f"Skipped {counted(int(same.sum()), 'repeat')} of the header.")


def _drop_margins(source: Source, at_top: bool, at_foot: bool) -> None:
    """A row of units under the header, and rows of totals at the foot, are nobody's answers."""
    while len(cells := source.cells) > 2 and cells.num_columns > 1 and at_foot:
        last = _filled_cells(cells, -1)
        labels = [cell for cell in last.values() if not _NUMBER.fullmatch(cell)]
        if len(labels) != 1 or not _FOOTER.fullmatch(labels[0]):
            break
        # A respondent's numbers would have been seen before.
        seen = (pc.index(cells[name], cell).as_py() < len(cells) - 1 for name, cell in last.items())
        if 2 * sum(seen) >= len(last):
            break
        source.cells = cells[:-1]
        source.notes.append(f"Skipped the row {listed(labels)} at the foot of the table.")
    if (
        at_top
        and len(cells) > 2
        and (first := _filled_cells(cells, 0))
        and (cells.column_names[0] not in first or len(first) > 2)
    ):
        units = all(_UNIT.fullmatch(cell) for cell in first.values())
        if units and all(_NUMBER.fullmatch(cells[name][1].as_py() or "0") for name in first):
            source.cells = cells[1:]
            source.notes.append("Skipped a row of units under the header.")


def _filled_cells(cells: pa.Table, row: int) -> dict[str, str]:
    pairs = zip(cells.column_names, cells.columns, strict=True)
    return {name: cell for name, column in pairs if (cell := column[row].as_py())}


def _drop_blank_rows(source: Source, at_foot: bool) -> None:
    cells = source.cells
    if cells.num_columns < 2 or not all(column.null_count for column in cells.columns):
        return
    filled = np.zeros(len(cells), dtype=bool)
    for column in cells.columns:
        filled |= column.is_valid().to_numpy()
    n_filled = int(filled.sum())
    if n_filled == len(cells):
        return
    # Without a column that tells rows apart, position is a respondent's only identity, and a
    # blank row between others is someone who answered nothing.
    complete = (c for c in cells.columns if len(c) - c.null_count == n_filled)
    if not any(2 * pc.count_distinct(column).as_py() > n_filled for column in complete):
        filled = np.logical_or.accumulate(filled[::-1])[::-1] | (not at_foot)
    if not filled.all():
        source.cells = cells.filter(filled)
        source.notes.append(f"Skipped {counted(int((~filled).sum()), 'blank row')}.")
