"""Excel and OpenDocument workbooks."""

import zipfile
from datetime import datetime, time
from pathlib import Path
from typing import Any

import pyarrow as pa

from topictree.data.readers.grid import ROWS_LOOKED_AT, header_position, is_data, source_below
from topictree.data.readers.source import Source
from topictree.data.readers.streams import damaged
from topictree.errors import InputError
from topictree.wording import listed

SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_MOST_BYTES = 4 << 30  # unpacked


def read_workbook(path: Path) -> Source:
    """The visible sheet with the most cells, since a cover or a key often comes first."""
    import python_calamine as calamine

    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                if sum(member.file_size for member in archive.infolist()) > _MOST_BYTES:
                    raise InputError(f"{path.name} unpacks to over 4 GB. Save it as CSV.")
        with calamine.CalamineWorkbook.from_path(path) as book:
            visible = calamine.SheetVisibleEnum.Visible
            names = [sheet.name for sheet in book.sheets_metadata if sheet.visible == visible]
            loaded = (book.get_sheet_by_name(name, load_merged_cells=False) for name in names)
            sheets = [sheet for sheet in loaded if sheet.height]
            if not sheets:
                raise InputError(f"{path.name} is empty. Export it again.")
            sheet = max(sheets, key=lambda sheet: sheet.height * sheet.width)
            rows = sheet.to_python()
    except (calamine.CalamineError, zipfile.BadZipFile) as error:
        raise damaged(path, error) from error
    head = [[_typed(cell) or "" for cell in row] for row in rows[:ROWS_LOOKED_AT]]
    top = header_position(head)
    header, body = ([], rows[top:]) if is_data(head[top:]) else (head[top], rows[top + 1 :])
    columns = [_text_column([row[place] for row in body]) for place in range(len(head[top]))]
    table = pa.table(columns, names=[str(place) for place in range(len(columns))])
    source = source_below(header, table, head[:top])
    if len(sheets) > 1:
        source.notes.append(f"Read the largest of {len(sheets)} sheets, {listed([sheet.name])}.")
    return source


def _text_column(cells: list[Any]) -> pa.Array:
    spelled = {cell: _typed(cell) for cell in set(cells)}
    return pa.array(list(map(spelled.__getitem__, cells)), pa.large_string())


def _typed(cell: Any) -> str | None:
    """A cell as the sheet shows it: every number is stored as a float, and every date as a time."""
    if isinstance(cell, float):
        return f"{cell:.15g}"
    if isinstance(cell, datetime) and cell.time() == time():
        return str(cell.date())
    return str(cell) or None
