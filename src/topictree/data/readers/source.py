"""What every reader returns: cells as typed, and what the file says about its columns."""

import json
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cached_property
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from topictree.errors import InputError
from topictree.wording import listed


@dataclass
class Declared:
    """What a file or its data dictionary says about one column."""

    label: str = ""
    role: str = ""
    reason: str = ""
    answers: dict[str, str] = field(default_factory=dict)  # code -> words
    order: list[str] = field(default_factory=list)  # of an ordered categorical
    missing: list[str] = field(default_factory=list)
    select_all: bool = False


@dataclass
class Source:
    """A table as read, before any column has a role. An empty cell is null."""

    cells: pa.Table
    declared: dict[str, Declared] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    from_survey_tool: bool = False

    def about(self, name: str) -> Declared:
        return self.declared.setdefault(name, Declared())

    def find(self, name: str) -> str | None:
        """The column of this name, or the only one that differs in just case and spacing."""
        alike = self._names_by_key.get(name_key(name), [])
        return name if name in alike else alike[0] if len(alike) == 1 else None

    @cached_property
    def _names_by_key(self) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        for name in self.cells.column_names:
            names.setdefault(name_key(name), []).append(name)
        return names

    def column_name(self, name: Any) -> str:
        """Like `find`, for a column that the user asked for."""
        if (found := self.find(str(name))) is not None:
            return found
        names = self.cells.column_names
        close = get_close_matches(str(name), names, n=1)
        hint = f"Did you mean {close[0]!r}?" if close else f"The columns are {listed(names, 12)}."
        raise InputError(f"There is no column {name!r}. {hint}")


def name_key(name: str) -> str:
    return "".join(unicodedata.normalize("NFC", name).casefold().split())


def distinct_names(header: Iterable[str]) -> list[str]:
    """Column names with blanks filled in and repeats numbered."""
    names: dict[str, None] = {}
    repeats: dict[str, int] = {}
    for position, cell in enumerate(header, 1):
        name = stem = cell.strip() or f"column {position}"
        while name in names:
            repeats[stem] = repeats.get(stem, 1) + 1
            name = f"{stem} ({repeats[stem]})"
        names[name] = None
    return list(names)


def is_text(column: pa.ChunkedArray | pa.Field) -> bool:
    kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def as_column(values: Any) -> pa.ChunkedArray:
    """Python values or a pandas Series as an Arrow column. Mixed values become text."""
    if isinstance(values, pa.ChunkedArray):
        return values
    try:
        column = pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError, UnicodeError, TypeError):
        column = pa.array([cell_text(value) for value in values], pa.large_string())
    return column if isinstance(column, pa.ChunkedArray) else pa.chunked_array([column])


def as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Any column as large strings, with its nulls."""
    try:
        return pc.cast(column, pa.large_string())
    except pa.ArrowException:
        cells = [cell_text(value) for value in column.to_pylist()]
        return pa.chunked_array([pa.array(cells, pa.large_string())])


def joined(tables: Sequence[pa.Table]) -> pa.Table:
    """One table under another. A column of mixed types becomes text, and a missing one empty."""
    kinds: dict[str, set[pa.DataType]] = {}
    for table in tables:
        for column in table.schema:
            kinds.setdefault(column.name, set()).add(column.type)
    mixed = {name for name, seen in kinds.items() if len(seen - {pa.null()}) > 1}
    alike = (
        pa.table([as_text(t[n]) if n in mixed else t[n] for n in t.column_names], t.column_names)
        for t in tables
    )
    return pa.concat_tables(alike, promote_options="default")


def table_of(names: Sequence[str], columns: Iterable[Any]) -> pa.Table:
    return pa.table([as_column(column) for column in columns], names=distinct_names(names))


def cell_text(value: Any) -> str | None:
    import pandas as pd

    if isinstance(value, list | dict):
        value = json.dumps(value, ensure_ascii=False, default=str)
    elif isinstance(value, bytes):
        value = value.decode(errors="replace")
    elif pd.isna(value) is True:
        return None
    return str(value).encode(errors="replace").decode()  # half an emoji is not valid UTF-8
