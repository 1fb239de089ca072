"""Tables whose cells have types: JSON Lines, Parquet and data frames."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import json as arrow_json

from topictree.data.readers import streams
from topictree.data.readers.source import (
    Source,
    as_column,
    cell_text,
    distinct_names,
    joined,
    table_of,
)
from topictree.data.readers.streams import TextFile, format_suffix
from topictree.errors import InputError

_RECORDS_LOOKED_AT, _RARE_KEYS = 200, 100
_MOST_EMPTY_CELLS = 200_000_000


def read_json(file: TextFile) -> Source:
    return from_arrow(joined([source.cells for source in json_batches(file)] or [pa.table({})]))


def json_batches(file: TextFile) -> Iterator[Source]:
    """One record a line, or one list of them. Python takes over where Arrow cannot go on."""
    done = 0
    if not _is_one_value(file):
        lookups = _lookups(list(islice(_json_records(file), _RECORDS_LOOKED_AT)))
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):  # mixed types, or a huge line
            for cells in () if lookups else _arrow_batches(file):
                done += len(cells)
                yield from_arrow(cells)
            if done:
                return
    rest = islice(_json_records(file), done, None)
    while some := list(islice(rest, streams.BATCH_ROWS)):
        yield from_records(some)


def _arrow_batches(file: TextFile) -> Iterator[pa.Table]:
    whole_lines = file.head if file.head_is_whole else file.head.rpartition("\n")[0]
    seen = arrow_json.read_json(pa.BufferReader(whole_lines.encode())).schema
    # Left alone, Arrow would turn "2024-05-01" into a time, which is not the cell as typed.
    texts = [f.name for f in seen if f.type == pa.string() or pa.types.is_timestamp(f.type)]
    schema = pa.schema(dict.fromkeys(texts, pa.large_string()))
    options = arrow_json.ParseOptions(explicit_schema=schema)
    for lines in (part for part in file.parts() if part and not part.isspace()):
        cells = arrow_json.read_json(pa.BufferReader(lines), parse_options=options)
        cells.validate(full=True)
        order = [name for name in seen.names if name in cells.schema.names]
        yield cells.select(list(dict.fromkeys(order + cells.column_names)))


def _lookups(records: list[dict[Any, Any]]) -> set[Any]:
    """The fields whose keys are data, such as word counts. A column for each would never end."""
    keys: dict[Any, Counter[Any]] = defaultdict(Counter)
    for record in records:
        for name, value in record.items():
            if isinstance(value, dict):
                keys[name].update(value.keys())
    return {name for name, seen in keys.items() if list(seen.values()).count(1) > _RARE_KEYS}


def read_parquet(path: Path) -> Source:
    from pyarrow import parquet

    return from_arrow(parquet.read_table(path))


def parquet_batches(path: Path) -> Iterator[Source]:
    """Arrow's own scanner would hold whole row groups."""
    from pyarrow import dataset, parquet

    for part in dataset.dataset(path, partitioning="hive").get_fragments():
        keys = dataset.get_partition_keys(part.partition_expression)  # from folders: year=2024
        with parquet.ParquetFile(
            part.path, buffer_size=streams.BATCH_BYTES, pre_buffer=False
        ) as file:
            for batch in file.iter_batches(streams.BATCH_ROWS):
                more = {name: pa.repeat(value, len(batch)) for name, value in keys.items()}
                own = dict(zip(distinct_names(batch.column_names), batch.columns, strict=True))
                yield from_arrow(pa.table(own | more))


def from_arrow(cells: pa.Table) -> Source:
    """Nested records become columns such as `user.name`."""
    while any(pa.types.is_struct(field.type) for field in cells.schema):
        cells = cells.flatten()
    names = distinct_names(cells.column_names)
    source = Source(cells.replace_schema_metadata().rename_columns(names))
    for name, column in zip(names, cells.columns, strict=True):
        if pa.types.is_dictionary(column.type) and column.type.ordered and column.num_chunks:
            source.about(name).order = [str(level) for level in column.chunk(0).dictionary]
    return source


def from_records(records: Iterable[dict[Any, Any]]) -> Source:
    records = list(records)
    names = list(dict.fromkeys(name for record in records for name in record))
    if len(names) * len(records) - sum(map(len, records)) > _MOST_EMPTY_CELLS:
        raise InputError("These records have few fields in common. Give them the same fields.")
    lookups = _lookups(records[:_RECORDS_LOOKED_AT])
    columns = (
        [cell_text(r.get(name)) if name in lookups else r.get(name) for r in records]
        for name in names
    )
    return from_arrow(table_of([str(name) for name in names], columns))


def from_pandas(frame: Any) -> Source:
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        index_names = [str(name) for name in frame.index.names]
        source = from_pandas(frame.reset_index(allow_duplicates=True))
        for name in index_names:
            source.about(name).role, source.about(name).reason = "id", "the frame's index"
        return source
    # Arrow takes an array of numbers much sooner than a Series.
    columns: Iterable[Any] = (c.values if c.dtype.kind in "iuf" else c for _, c in frame.items())
    kinds = set(frame.dtypes)
    if len(kinds) == 1 and isinstance(kind := kinds.pop(), np.dtype) and kind.kind in "iuf":
        # For a few rows, taking the columns out one by one would be most of the work.
        cells, n_rows = as_column(frame.to_numpy().ravel(order="F")), len(frame)
        columns = (cells.slice(place * n_rows, n_rows) for place in range(frame.shape[1]))
    return from_arrow(table_of(list(map(str, frame.columns.tolist())), columns))


def _is_one_value(file: TextFile) -> bool:
    first, _, rest = file.head.strip().partition("\n")
    alone = not rest and "\r" not in first and format_suffix(file.path) == ".json"
    return first.startswith("[") or first.strip() == "{" or alone


def _listed_in(value: Any) -> list[Any]:
    """The records of a whole file, also where they are wrapped, as in {"data": [...]}."""
    if isinstance(value, dict):
        lists = [inner for inner in value.values() if isinstance(inner, list)]
        longest = max(lists, key=len, default=[])
        return longest if len(str(longest)) > len(str(value)) / 2 else [value]
    return value if isinstance(value, list) else [value]


def _json_records(file: TextFile) -> Iterator[dict[str, Any]]:
    with file.text() as text:
        whole = _is_one_value(file)
        for number, line in enumerate([text.read()] if whole else text, 1):
            if not line.strip():
                continue
            try:
                value = json.loads(line)
            except (ValueError, RecursionError) as error:
                raise InputError(
                    f"Line {number + getattr(error, 'lineno', 1) * whole - whole:,} of "
                    f"{file.path.name} is not valid JSON ({getattr(error, 'msg', 'too large')}). "
                    "Correct it, or put one whole record on each line."
                ) from error
            for record in _listed_in(value) if whole else [value]:
                if not isinstance(record, dict | str):
                    raise InputError(
                        f"Line {number:,} of {file.path.name} is not a record. "
                        'Write each document as {"text": "..."}.'
                    )
                yield record if isinstance(record, dict) else {"text": record}
