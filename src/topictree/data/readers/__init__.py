"""Files to tables of cells as typed, or to bags of words. One module knows each format."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from topictree.data.readers import bags, delimited, documents, excel, records, statistical
from topictree.data.readers.source import Source
from topictree.data.readers.streams import TextFile, format_suffix
from topictree.errors import InputError

_TABLES = (".csv", ".tsv", ".tab", ".psv")
_RECORDS = (".jsonl", ".ndjson", ".json")
_BAGS = {".mtx": "Matrix Market", ".mm": "Matrix Market", ".ldac": "LDA-C", ".lda-c": "LDA-C"}
_IN_BATCHES: dict[Callable[..., Any], Callable[..., Iterator[Source]]] = {
    records.read_parquet: records.parquet_batches,
    records.read_json: records.json_batches,
    delimited.read_delimited: delimited.delimited_batches,
    documents.read_lines: documents.line_batches,
    documents.read_folder: documents.folder_batches,
}


def read_file(
    path: Path, vocabulary: Path | None = None, *, wants_columns: bool = False
) -> Source | bags.Bag:
    """Whatever a path holds."""
    reader, file, *more = _reader(path, vocabulary, wants_columns)
    found = reader(file, *more)
    if isinstance(found, Source) and isinstance(file, TextFile):
        found.notes[:0] = file.notes
    return found


def read_batches(path: Path, *, wants_columns: bool = False) -> Iterator[Source]:
    """A table some rows at a time, where its format allows that. A bag of words gives none."""
    reader, file, *more = _reader(path, None, wants_columns)
    if reader is not bags.read_bag:
        notes = file.notes if isinstance(file, TextFile) else []
        for source in _IN_BATCHES.get(reader, lambda *given: [reader(*given)])(file, *more):
            source.notes[:0] = notes
            yield source


def _reader(path: Path, vocabulary: Path | None, wants_columns: bool) -> tuple[Any, ...]:
    """A function and its arguments. Where the suffix names no format, the first lines tell."""
    suffix = format_suffix(path)
    if path.is_dir():
        is_parquet = suffix == ".parquet" or any(path.glob("*.parquet"))
        return records.read_parquet if is_parquet else documents.read_folder, path
    if suffix in (".parquet", ".pq"):
        return records.read_parquet, path
    if suffix in excel.SUFFIXES:
        return excel.read_workbook, path
    if suffix in statistical.SUFFIXES:
        return statistical.read_statistical, path
    file = TextFile(path)
    if not file.head.strip():
        raise InputError(f"{path.name} is empty. Export it again.")
    if suffix in _RECORDS or (suffix not in _TABLES and file.head.lstrip().startswith('{"')):
        return records.read_json, file
    if suffix in _TABLES:
        return delimited.read_delimited, file
    if form := bags.bag_format(file) or _BAGS.get(suffix):
        return bags.read_bag, file, form, vocabulary
    layout = delimited.layout_of(file)
    if layout.is_plainly_a_table or (wants_columns and layout.width > 1):
        return delimited.read_delimited, file, layout
    return documents.read_lines, file


def read_grid(path: Path) -> Source:
    """A small table that a person keeps in a spreadsheet, such as a codebook."""
    if format_suffix(path) in excel.SUFFIXES:
        return excel.read_workbook(path)
    return delimited.read_delimited(TextFile(path))
