"""A column as its distinct cells, so that all later work is done once for each."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from topictree.data.readers.source import as_text

_NUMBER = re.compile(r"[-+]?(?:[0-9]+(?:[.,][0-9]*)?|[.,][0-9]+)(?:e[-+]?[0-9]+)?")
_CODE_FIRST = re.compile(r"\(?([-+]?[0-9]{1,4})(?: ?[-=:.),] ?| \(| (?=[^\W\d]))([^\W\d].*?)\)?")
_CODE_LAST = re.compile(r"(.*[^\W\d].*?) ?[(\[=] ?([-+]?[0-9]{1,4})[)\]]?")
_PUNCTUATION = str.maketrans("’‘`´–—−_", "''''--- ")
_CELLS_AT_ONCE = 1 << 18
_MOST_SHARED = 1_000  # distinct cells; each column of a group pays for all of them


@lru_cache(maxsize=4096)
def answer_key(cell: str) -> str:
    """One spelling for all the ways of typing an answer: "3.0" is "3", " MILD." is "mild"."""
    key = " ".join(unicodedata.normalize("NFKC", cell.translate(_PUNCTUATION)).casefold().split())
    key = key.removeprefix("'")
    if _NUMBER.fullmatch(number := key.removesuffix("%").rstrip()):
        return number_text(float(number.replace(",", ".")))
    return key.rstrip(".")


def number_text(number: float) -> str:
    return f"{number + 0.0:.12g}"


def number_in(key: str) -> float:
    number = float(key) if _NUMBER.fullmatch(key) else np.nan
    return number if abs(number) < 1e30 else np.nan


def code_and_words(key: str) -> tuple[str, str] | None:
    """The parts of an answer such as "3 - moderate" or "moderate (3)"."""
    if len(key) > 300:
        return None
    if found := _CODE_FIRST.fullmatch(key):
        return answer_key(found[1]), found[2]
    if found := _CODE_LAST.fullmatch(key):
        return answer_key(found[2]), found[1]
    return None


@dataclass(eq=False)
class Distinct:
    """Distinct cells. Questions with the same answers share one, and so read them only once."""

    array: pa.Array

    @cached_property
    def cells(self) -> list[str]:
        return _stripped(self.array)

    @cached_property
    def keys(self) -> list[str]:
        return [answer_key(cell) for cell in self.cells]

    @cached_property
    def numbers(self) -> np.ndarray:
        """Each cell as a number, or NaN."""
        try:
            numbers = self.array.cast(pa.float64(), safe=False).to_numpy()
        except pa.ArrowInvalid:
            plain = pc.match_substring_regex(self.array, f"^ *{_NUMBER.pattern} *$")
            typed = pc.ascii_trim_whitespace(pc.replace_substring(self.array, ",", "."))
            numbers = np.array(pc.if_else(plain, typed, "nan").cast(pa.float64()))
            others = np.flatnonzero(np.isnan(numbers))
            numbers[others] = [number_in(answer_key(cell)) for cell in self.at(others).values()]
        return np.where(np.abs(numbers) < 1e30, numbers, np.nan)

    @cached_property
    def worded(self) -> dict[int, str]:
        """The cells that are not numbers, by their places."""
        return self.at(np.flatnonzero(np.isnan(self.numbers)))

    def at(self, places: np.ndarray) -> dict[int, str]:
        """Some cells, without spelling out all those of a column of measurements."""
        return dict(zip(places.tolist(), _stripped(self.array.take(places)), strict=True))


@dataclass
class Tally:
    """The distinct cells of a column, their counts, and which of them each row holds."""

    distinct: Distinct
    counts: np.ndarray
    rows: np.ndarray  # an empty cell is len(counts)
    is_time: bool

    def sample(self, size: int) -> "Tally":
        """The rows of some of the distinct cells, from all over the column."""
        places = np.arange(0, len(self.counts), max(1, len(self.counts) // size))
        counts = self.counts[places]
        rows = np.arange(len(places)).repeat(counts)
        return Tally(Distinct(self.distinct.array.take(places)), counts, rows, self.is_time)


def tallies_of(columns: Mapping[str, pa.ChunkedArray]) -> dict[str, Tally]:
    """A tally of each of a table's columns, in the same order."""
    by_type = defaultdict(list)
    for name, column in columns.items():
        by_type[column.type].append(name)
    tallies: dict[str, Tally] = {}
    for names in by_type.values():
        step = max(1, _CELLS_AT_ONCE // max(1, len(columns[names[0]])))
        for start in range(0, len(names), step):
            some = names[start : start + step]
            tallies.update(zip(some, _tallies([columns[name] for name in some]), strict=True))
    return {name: tallies[name] for name in columns}


def _tallies(columns: list[pa.ChunkedArray]) -> Iterator[Tally]:
    """Columns of one type are hashed together, as a call to Arrow costs more than a short one."""
    kind = columns[0].type
    cells = pa.chunked_array([chunk for column in columns for chunk in column.chunks], kind)
    if not (pa.types.is_integer(kind) or kind in (pa.float32(), pa.float64())):
        cells = as_text(cells)
    encoded = cells.dictionary_encode().combine_chunks()
    n_distinct, is_time = len(encoded.dictionary), pa.types.is_temporal(kind)
    if n_distinct > _MOST_SHARED and len(columns) > 1:
        for column in columns:
            yield from _tallies([column])
        return
    codes = pc.coalesce(encoded.indices, pa.scalar(n_distinct, pa.int32())).to_numpy()
    shared: dict[bytes, tuple[Distinct, np.ndarray]] = {}
    for rows in codes.reshape(len(columns), -1):
        counts = np.bincount(rows, minlength=n_distinct)[:n_distinct]
        present = counts > 0
        if (key := present.tobytes()) not in shared:
            places = np.append(0, present.cumsum()).astype(np.int32)
            shared[key] = Distinct(encoded.dictionary.filter(present)), places
        distinct, places = shared[key]
        own = rows if places[-1] == n_distinct else places.take(rows)
        yield Tally(distinct, counts[present], own, is_time)


def _stripped(cells: pa.Array) -> list[str]:
    return [str(cell).strip() for cell in cells.to_pylist()]
