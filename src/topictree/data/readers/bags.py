"""Bags of words: UCI, LDA-C and Matrix Market.

Sizes in a header are claims. They are checked against limits, and nothing is allocated for the
entries until those have been read. SciPy's `mmread` does neither, and a stray letter crashes it.
"""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from topictree.data.readers.streams import BATCH_BYTES, COMPRESSIONS, TextFile, reading
from topictree.errors import InputError
from topictree.wording import counted

# Empty documents and unused words take no room in the file, but they do in memory.
MOST_UNUSED = 5_000_000
_UCI = re.compile(
    r"\s*(?:[0-9]+[ \t]*[\r\n]\s*){3}[0-9]+[ \t]+[0-9]+[ \t]+[0-9.]+[ \t]*(?:[\r\n]|$)"
)
_LDAC = re.compile(r"\s*(?:0[ \t]*[\r\n]\s*)*[0-9]+(?:[ \t]+[0-9]+:[0-9.]+)+[ \t]*(?:[\r\n]|$)")


@dataclass
class Bag:
    counts: Any  # a CSR array, documents × words
    terms: list[str] | None
    notes: list[str]


def bag_format(file: TextFile) -> str | None:
    if file.head.lstrip()[:14].lower() == "%%matrixmarket":
        return "Matrix Market"
    return "UCI" if _UCI.match(file.head) else "LDA-C" if _LDAC.match(file.head) else None


def read_bag(file: TextFile, form: str, vocabulary: Path | None) -> Bag:
    from scipy import sparse

    notes = []
    if vocabulary is None and (vocabulary := _vocabulary_beside(file.path)):
        notes.append(f"Took the words from {vocabulary.name!r}.")
    elif vocabulary is None:
        notes.append("Words are shown as numbers. Name their list with --vocabulary.")
    terms = _read_vocabulary(vocabulary) if vocabulary else None
    try:
        parse = {"UCI": _uci, "LDA-C": _ldac, "Matrix Market": _matrix_market}[form]
        rows, columns, values, shape = parse(file)
        if form == "LDA-C" and terms:
            shape = (shape[0], max(shape[1], len(terms)))
        if max(shape) > len(values) + MOST_UNUSED or min(shape) < 1:
            raise _Malformed(f"its size, {shape[0]:,} × {shape[1]:,}, does not suit its entries")
        for indices, size in ((rows, shape[0]), (columns, shape[1])):
            if ((indices < 0) | (indices >= size) | (indices != np.floor(indices))).any():
                raise _Malformed(f"an entry lies outside its {shape[0]:,} × {shape[1]:,} cells")
        if len(bad := np.flatnonzero(~(np.isfinite(values) & (values >= 0)))):
            first = bad[np.lexsort((columns[bad], rows[bad]))[0]]
            raise InputError(
                f"{file.path.name} has {values[first]:g} at row {rows[first] + 1:.0f}, column "
                f"{columns[first] + 1:.0f}, counting from 1. No entry may be negative or infinite."
            )
    except _Malformed as error:
        raise InputError(
            f"{file.path.name} is not a valid {form} file: {error}. Export it again."
        ) from None
    index = np.int32 if max(*shape, len(values)) < 2**31 else np.int64
    counts = sparse.csr_array((values, (rows.astype(index), columns.astype(index))), shape=shape)
    if terms is not None and len(terms) != shape[1]:
        if form != "Matrix Market" or len(terms) != shape[0]:
            raise InputError(
                f"The vocabulary has {counted(len(terms), 'word')}, but {file.path.name} has "
                f"{shape[1]:,}. Name the list that belongs to it with --vocabulary."
            )
        counts = counts.T.tocsr()
        notes.append("The rows match the vocabulary, so the columns were read as documents.")
    return Bag(counts, terms, notes)


class _Malformed(Exception):
    pass


_Entries = tuple[np.ndarray, np.ndarray, np.ndarray, tuple[int, int]]


def _numbers(file: TextFile, comment: str = "") -> tuple[np.ndarray, np.ndarray]:
    """Every number in the file, and how many each line that is not blank holds."""
    numbers, lengths = [np.empty(0)], [np.empty(0, np.int32)]
    with file.text() as text:
        while chunk := text.read(BATCH_BYTES) + text.readline():
            lines = pc.split_pattern(pa.array([chunk.replace(":", " ")], pa.large_string()), "\n")
            lines = pc.ascii_trim_whitespace(lines.flatten())
            wanted = pc.not_equal(lines, "")
            if comment:
                wanted = pc.and_not(wanted, pc.starts_with(lines, comment))
            words = pc.ascii_split_whitespace(lines.filter(wanted))
            try:
                numbers.append(words.flatten().cast(pa.float64()).to_numpy())
            except pa.ArrowInvalid:
                raise _Malformed("it holds something other than numbers") from None
            lengths.append(words.value_lengths().to_numpy())
    return np.concatenate(numbers), np.concatenate(lengths)


def _sizes(numbers: np.ndarray, n: int) -> list[int]:
    sizes = numbers[:n]
    if len(sizes) < n or not ((sizes >= 0) & (sizes < 2**53) & (sizes == np.floor(sizes))).all():
        raise _Malformed("its sizes are missing or are not whole numbers")
    return [int(size) for size in sizes]


def _triples(numbers: np.ndarray, lengths: np.ndarray, width: int) -> _Entries:
    """Three sizes, then one entry a line, with rows and columns counted from 1."""
    n_rows, n_columns, n_entries = _sizes(numbers, 3)
    if (lengths != width).any() or len(numbers) != 3 + width * len(lengths):
        raise _Malformed(f"a line does not hold {width} numbers")
    if len(lengths) != n_entries:
        raise _Malformed(f"it promises {n_entries:,} entries and holds {len(lengths):,}")
    entries = numbers[3:].reshape(-1, width)
    values = entries[:, 2].copy() if width == 3 else np.ones(n_entries)
    return entries[:, 0] - 1, entries[:, 1] - 1, values, (n_rows, n_columns)


def _uci(file: TextFile) -> _Entries:
    numbers, lengths = _numbers(file)
    return _triples(numbers, lengths[3:], 3)


def _ldac(file: TextFile) -> _Entries:
    """Each line is the number of distinct words, then `word:count` pairs, counted from 0."""
    numbers, lengths = _numbers(file)
    starts = np.cumsum(lengths) - lengths
    if (
        len(wrong := np.flatnonzero(numbers[starts] != (lengths - 1) / 2))
        or not (lengths % 2).all()
    ):
        where = f"document {wrong[0] + 1:,}" if len(wrong) else "a document"
        raise _Malformed(f"{where} does not have as many words as it says")
    columns, values = np.delete(numbers, starts).reshape(-1, 2).T
    (last,) = _sizes(columns.max(initial=0, keepdims=True), 1)
    rows = np.repeat(np.arange(len(lengths)), lengths // 2)
    return rows, columns, values.copy(), (len(lengths), last + 1)


def _matrix_market(file: TextFile) -> _Entries:
    banner = file.head.lstrip().splitlines()[0].lower().split()
    if len(banner) != 5 or banner[3] not in (
        "real",
        "double",
        "integer",
        "unsigned-integer",
        "pattern",
    ):
        raise _Malformed("its first line does not announce a matrix of real numbers")
    numbers, lengths = _numbers(file, comment="%")
    if (banner[2], banner[4]) == ("array", "general"):
        n_rows, n_columns = _sizes(numbers, 2)
        if len(numbers) != 2 + n_rows * n_columns:
            raise _Malformed(f"it does not hold {n_rows:,} × {n_columns:,} numbers")
        places = np.flatnonzero(numbers[2:])
        columns, rows = np.divmod(places, max(n_rows, 1))
        return rows, columns, numbers[2:][places], (n_rows, n_columns)
    if banner[2] != "coordinate" or banner[4] not in ("general", "symmetric"):
        raise _Malformed("only general matrices, and symmetric ones in coordinates, are read")
    rows, columns, values, shape = _triples(
        numbers, lengths[1:], 2 if banner[3] == "pattern" else 3
    )
    if banner[4] == "general":
        return rows, columns, values, shape
    off = rows != columns
    return (
        np.append(rows, columns[off]),
        np.append(columns, rows[off]),
        np.append(values, values[off]),
        shape,
    )


def _vocabulary_beside(path: Path) -> Path | None:
    """`vocab.kos.txt` for `docword.kos.txt.gz`, and `ap.vocab.txt` or `vocab.txt` for `ap.dat`."""
    name = path.stem if path.suffix.lower() in COMPRESSIONS else path.name
    stem = Path(name).stem.removeprefix("docword.")
    names = [f"{name}.vocab"]
    for base in dict.fromkeys([stem, stem.partition("_")[0]]):
        names += [f"vocab.{base}.txt", f"{base}.vocab.txt", f"{base}.vocab"]
    names += ["vocab.txt", "vocabulary.txt"]
    return next((path.with_name(name) for name in names if path.with_name(name).is_file()), None)


def _read_vocabulary(path: Path) -> list[str]:
    with reading(path), TextFile(path).text() as text:
        return [line.strip() for line in text.read().rstrip().split("\n")]
