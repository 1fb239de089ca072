"""How each column of a survey is read: as a table, an editable CSV file, and JSON."""

import os
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np

from topictree.data.readers import read_grid
from topictree.data.readers.source import as_text
from topictree.data.readers.streams import reading
from topictree.data.spreadsheet import unguarded, write_csv
from topictree.data.survey.entry import (
    CODINGS,
    DIRECTIONS,
    ROLES,
    Entry,
    Scale,
    join_list,
    split_list,
)
from topictree.data.survey.tally import answer_key
from topictree.errors import InputError
from topictree.wording import listed

if TYPE_CHECKING:
    import pandas as pd

_FIELDS = ("column", "role", "label", "scale", "direction", "coding", "missing", "reason")
_ALSO_WRITTEN = {"ignore": "ignored", "text": "free text", "reverse": "reversed"}


@dataclass(repr=False)
class Codebook:
    """The role of every column, and the scale, direction and missing codes of every item.

    A codebook that came from a dataset or from JSON also holds the numbers of its coding, and
    codes any later export in the same way. One that came from CSV learns them from the data.
    """

    entries: list[Entry]

    def __repr__(self) -> str:
        roles = Counter(entry.role for entry in self.entries)
        return f"Codebook({', '.join(f'{role}: {count}' for role, count in roles.items())})"

    @property
    def items(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.role == "item"]

    @property
    def is_fitted(self) -> bool:
        return bool(np.isfinite([entry.unit for entry in self.items]).all())

    @property
    def terms(self) -> list[str]:
        """The name of each column of the coded matrix."""
        return [name for entry in self.items for name, _ in entry.questions()]

    @property
    def labels(self) -> list[str]:
        """The question text of each column of the coded matrix, or else its name."""
        return [label for entry in self.items for _, label in entry.questions()]

    @property
    def reversed(self) -> np.ndarray:
        """For each column of the coded matrix, whether a low answer is coded high."""
        return np.array([e.direction == "reversed" for e in self.items for _ in e.questions()])

    def unfitted(self) -> "Codebook":
        """A copy that learns the numbers of its coding from the next table it is given."""
        return Codebook([replace(entry, zero=np.nan, unit=np.nan) for entry in self.entries])

    def to_frame(self) -> "pd.DataFrame":
        """One row for each column of the survey. All cells are text."""
        import pandas as pd

        rows = [_cells(entry) | {"answers seen": join_list(entry.seen)} for entry in self.entries]
        return pd.DataFrame(rows, columns=[*_FIELDS, "answers seen"])

    def to_csv(self, file: str | os.PathLike[str] | BinaryIO) -> None:
        write_csv(self.to_frame(), file)

    @classmethod
    def from_csv(cls, path: str | os.PathLike[str]) -> "Codebook":
        """Read a codebook as `to_csv` wrote it or as a spreadsheet saved it, also as .xlsx."""
        path = Path(path).expanduser()
        with reading(path):
            source = read_grid(path)
        found = {field: name for field in _FIELDS if (name := source.find(field))}
        if not {"column", "role"} <= found.keys():
            raise InputError(
                f"{path.name} is not a codebook: it needs the columns 'column' and 'role'. "
                "Write one with `topictree inspect FILE --out codebook.csv`."
            )
        columns = [as_text(source.cells[name]).fill_null("").to_pylist() for name in found.values()]
        rows = (
            dict(zip(found, map(unguarded, row), strict=True)) for row in zip(*columns, strict=True)
        )
        return cls._checked([_entry(row) for row in rows if any(row.values())])

    def to_json(self) -> dict[str, Any]:
        """Plain data for a model file. It holds no cell of any column that is not an item."""
        return {
            "columns": [
                _cells(entry) | ({"zero": entry.zero, "unit": entry.unit} if fitted else {})
                for entry in self.entries
                for fitted in [bool(np.isfinite(entry.unit))]
            ]
        }

    @classmethod
    def from_json(cls, data: Any) -> "Codebook":
        try:
            entries = []
            for row in data["columns"]:
                entry = _entry({field: str.strip(row[field]) for field in _FIELDS})
                if "unit" in row:
                    entry.zero, entry.unit = float(row["zero"]), float(row["unit"])
                    if not (
                        entry.scale and abs(entry.zero) < 1e31 and 1e-250 < abs(entry.unit) < 1e32
                    ):
                        raise ValueError(entry.column)
                entries.append(entry)
        except (TypeError, KeyError, ValueError, OverflowError) as error:
            raise InputError("The model's codebook is damaged. Fit the model again.") from error
        return cls._checked(entries)

    @classmethod
    def _checked(cls, entries: list[Entry]) -> "Codebook":
        counts = Counter(entry.column for entry in entries)
        if repeated := [name for name, count in counts.items() if count > 1]:
            raise InputError(f"The codebook has {listed(repeated)} twice. Keep one row for each.")
        if not any(entry.role == "item" for entry in entries):
            raise InputError("The codebook has no items. Give the questions the role 'item'.")
        return cls(entries)


def _cells(entry: Entry) -> dict[str, str]:
    cells = {field: str(getattr(entry, field) or "") for field in _FIELDS}
    return cells | {"missing": join_list(entry.missing)}


def _entry(row: dict[str, str]) -> Entry:
    def one_of(field: str, allowed: tuple[str, ...]) -> str:
        value = answer_key(row.get(field, "").replace("-", " "))
        value = _ALSO_WRITTEN.get(value, value)
        if value not in allowed:
            options = listed(filter(None, allowed), len(allowed))
            raise InputError(f"the {field} must be one of {options}, not {listed([value])}")
        return value

    name = row["column"].strip()
    try:
        if not name:
            raise InputError("fill in the column's name")
        entry = Entry(name, one_of("role", ROLES), row.get("label", "").strip())
        entry.reason = row.get("reason", "")
        if entry.role == "item" or entry.role == "group":
            text = row.get("scale", "").strip()
            entry.scale = Scale.parse(text) if text else None
            entry.direction, entry.coding = (
                one_of("direction", DIRECTIONS),
                one_of("coding", CODINGS),
            )
            entry.missing = _missing_codes(row.get("missing", ""))
    except InputError as error:
        raise InputError(f"In the codebook's row for {listed([name])}, {error}.") from None
    return entry


def _missing_codes(text: str) -> list[str]:
    codes = [code.strip() for code in text.replace(";", ",").split(",")]
    if len(codes) > 1 and all(code.removeprefix("-").isdecimal() for code in codes):
        return codes  # typed with commas, not bars
    return [answer for level in split_list(text) for answer in level]
