"""CSV and TSV, with every cell kept as text."""

import csv
import io
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import chain, islice, pairwise, tee
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from topictree.data.readers import streams
from topictree.data.readers.grid import (
    ROWS_LOOKED_AT,
    header_position,
    is_data,
    source_below,
    usual_width,
)
from topictree.data.readers.source import Source
from topictree.data.readers.streams import TextFile
from topictree.errors import InputError

MOST_COLUMNS = 100_000
_SEPARATORS = "\t;,|"  # of two that fit equally, the first is less likely to be part of a cell
_NO_SEPARATOR = "\x1f"
_LONGEST_CELL = 2**31 - 1


@dataclass(frozen=True)
class Layout:
    """How a delimited file is laid out, as seen in its first rows."""

    separator: str
    titles: list[list[str]]
    header: list[str]
    width: int
    n_lines_above_body: int
    regularity: float  # the share of the first rows that have `width` cells
    quoted: bool = True  # or a quote is a character like any other
    spaced: bool = False  # whether a space stands between a separator and a quote

    @property
    def is_plainly_a_table(self) -> bool:
        """For a .txt file, which may as well hold sentences with commas in them."""
        names = [name.strip() for name in self.header]
        terse = all(len(name.split()) <= 2 for name in names) or self.width > 5
        spaced = self.separator != "\t" and any(name.startswith(" ") for name in self.header)
        return self.width > 1 and self.regularity >= 0.9 and terse and not spaced

    def arrow_options(self) -> dict[str, Any]:
        """Arguments for `pyarrow.csv.open_csv` on the UTF-8 stream."""
        names = [str(place) for place in range(self.width)]
        return {
            "read_options": arrow_csv.ReadOptions(
                column_names=names,
                skip_rows=self.n_lines_above_body,
                block_size=streams.BATCH_BYTES,
            ),
            "parse_options": arrow_csv.ParseOptions(
                delimiter=self.separator, newlines_in_values=True, quote_char=self.quoted and '"'
            ),
            "convert_options": arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.large_string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        }


def layout_of(file: TextFile) -> Layout:
    """The layout under the separator that gives the most regular table."""
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
    layouts = [_layout(file, separator) for separator in _SEPARATORS]
    tables = [layout for layout in layouts if len(layout.header) > 1]
    best = max(tables, key=lambda layout: (layout.regularity, layout.width), default=None)
    # In a single column of sentences, the commas come and go, and the first line has none.
    if best is None or (best.titles and len(best.titles[0]) == 1 and best.regularity < 0.6):
        best = _layout(file, _NO_SEPARATOR)
    elif f'{best.separator} "' in file.head and all(n.startswith(" ") for n in best.header[1:]):
        return _layout(file, best.separator, spaced=True)
    return replace(best, quoted=not _has_stray_quotes(file, best))


def _has_stray_quotes(file: TextFile, layout: Layout) -> bool:
    """Many programs write each row on one line and quote nothing, whatever a text begins with."""
    if '"' not in file.head or layout.width < 2:
        return False
    lines = file.head.split("\n")[layout.n_lines_above_body : None if file.head_is_whole else -1]
    if any(line.count(layout.separator) != layout.width - 1 for line in lines if line.strip()):
        return False
    try:
        return len(list(csv.reader(lines, delimiter=layout.separator, strict=True))) < len(lines)
    except csv.Error:
        return True


def read_delimited(file: TextFile, layout: Layout | None = None) -> Source:
    layout = _checked(file, layout)
    body = pa.concat_tables(list(_bodies(file, layout)) or [_table([], layout)])
    return _source(layout, body)


def delimited_batches(file: TextFile, layout: Layout | None = None) -> Iterator[Source]:
    layout = _checked(file, layout)
    for number, (body, following) in enumerate(pairwise(chain(_bodies(file, layout), [None]))):
        yield _source(layout, body, at_top=number == 0, at_foot=following is None)


def _source(layout: Layout, body: pa.Table, *, at_top: bool = True, at_foot: bool = True) -> Source:
    source = source_below(layout.header, body, layout.titles, at_top=at_top, at_foot=at_foot)
    if not layout.quoted:
        source.notes.append("Quotes do not pair up around cells, so they were read as text.")
    return source


def _checked(file: TextFile, layout: Layout | None) -> Layout:
    layout = layout or layout_of(file)
    if not (file.head_is_whole or "\n" in file.head or "\r" in file.head):
        raise InputError(f"The first row of {file.path.name} is over 1 MB. Save it as Parquet.")
    if not layout.header:
        raise InputError(f"{file.path.name} is empty. Export it again.")
    if layout.width > MOST_COLUMNS:
        raise InputError(
            f"{file.path.name} has over {MOST_COLUMNS:,} columns. Save it as Matrix Market."
        )
    return layout


def _layout(file: TextFile, separator: str, *, spaced: bool = False) -> Layout:
    lines = io.StringIO(file.head, newline="")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=spaced)
    rows, line_numbers = [], []
    with suppress(csv.Error):
        for row in islice(reader, ROWS_LOOKED_AT):
            rows.append(row)
            line_numbers.append(reader.line_num)
    if not file.head_is_whole and 1 < len(rows) < ROWS_LOOKED_AT:
        rows.pop()  # it may be cut short
    if not rows:
        return Layout(separator, [], [], 0, 0, 0.0)
    top = header_position(rows)
    table = [row for row in rows[top:] if any(row)]
    width = max(usual_width(table), len(rows[top]))
    # Rows may stop at their last answer, but none may have one beyond the header.
    fits = [0.5 * (len(row) > 1) if len(row) < width else not any(row[width:]) for row in table]
    regularity = sum(fits) / (len(table) + 0.5 * sum(map(any, rows[:top])) or 1)
    header, above = rows[top], line_numbers[top]
    if is_data(rows[top:]):
        header, above = [""] * width, line_numbers[top - 1] if top else 0
    elif len(header) < width and (beyond := [row[-1] for row in table if any(row[len(header) :])]):
        # R gives its row names no heading. Otherwise a text has been cut at a separator.
        row_names = {len(row) for row in table[1:]} == {len(header) + 1}
        if row_names and len(header) > 1 and not any(cell.startswith(" ") for cell in beyond):
            header = ["", *header]
        width = len(header)
    return Layout(separator, rows[:top], header, width, above, regularity, spaced=spaced)


def _bodies(file: TextFile, layout: Layout) -> Iterator[pa.Table]:
    """The rows below the header. Python takes over where Arrow refuses a short or huge row."""
    done, well_quoted = 0, cache(partial(_is_well_quoted, file, layout.separator))
    with suppress(pa.ArrowInvalid):
        for batch in () if layout.spaced else _arrow_batches(file, layout):
            # Arrow lets a quote that is never closed swallow the rows after it.
            if _spans_lines(batch) and not well_quoted():
                break
            done += len(batch)
            yield pa.table(batch)
        else:
            if done:
                return
    rest = islice(_rows(file, layout), done, None)
    while rows := list(islice(rest, streams.BATCH_ROWS)):
        yield _table(rows, layout)


def _arrow_batches(file: TextFile, layout: Layout) -> Iterator[pa.RecordBatch]:
    with file.utf8() as stream, arrow_csv.open_csv(stream, **layout.arrow_options()) as reader:
        yield from filter(len, reader)


def _spans_lines(batch: pa.RecordBatch) -> bool:
    buffers = (column.buffers()[2].to_pybytes() for column in batch.columns)
    return any(b"\n" in cells or b"\r" in cells for cells in buffers)


def _is_well_quoted(file: TextFile, separator: str) -> bool:
    """Whether the quotes pair up, and each second one ends its cell or is doubled."""
    n_quotes, allowed = 0, list(f'{separator}"\r\n'.encode())
    for part in file.parts():
        text = np.frombuffer(part, np.uint8)
        quotes = np.flatnonzero(text == ord('"'))
        if not np.isin(text.take(quotes[1 - n_quotes % 2 :: 2] + 1, mode="clip"), allowed).all():
            return False
        n_quotes += len(quotes)
    return n_quotes % 2 == 0


def _rows(file: TextFile, layout: Layout) -> Iterator[list[str]]:
    """Each row at full width, or an error that names its line."""
    reader = partial(
        csv.reader,
        delimiter=layout.separator,
        skipinitialspace=layout.spaced,
        quoting=csv.QUOTE_MINIMAL if layout.quoted else csv.QUOTE_NONE,
    )
    line = above = layout.n_lines_above_body
    with file.text(newline="") as text:
        # One more line, which is an empty row of its own unless a quote is still open.
        lines, copies = tee(chain(islice(text, above, None), "\n"))
        for row in (rows := reader(lines)):
            own = list(islice(copies, above + rows.line_num - line))
            try:
                if len(own) > 1:
                    list(reader(own, strict=True))
            except csv.Error:
                raise InputError(
                    f"A quote in row {line + 1:,} of {file.path.name} is never closed. "
                    "Close it, or export the file again."
                ) from None
            if any(row[layout.width :]):
                raise InputError(
                    f"Row {line + 1:,} of {file.path.name} has {len(row)} cells, but the header "
                    f"has {layout.width}. Put quotes around cells that hold {layout.separator!r}."
                )
            if row and not (len(row) == 1 < layout.width and row[0].isspace()):
                yield row[: layout.width] + [""] * (layout.width - len(row))
            line += len(own)


def _table(rows: list[list[str]], layout: Layout) -> pa.Table:
    cells = pa.array(chain.from_iterable(zip(*rows, strict=True)), pa.large_string())
    cells = pc.if_else(pc.equal(cells, ""), None, cells)
    columns = [cells.slice(place * len(rows), len(rows)) for place in range(layout.width)]
    return pa.table(columns, names=[str(place) for place in range(layout.width)])
