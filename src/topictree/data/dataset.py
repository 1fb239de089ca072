"""Whatever the user brings, as one kind of object: `Dataset`."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from topictree.data.readers import qualtrics, read_batches, read_file, read_grid, records, redcap
from topictree.data.readers.bags import Bag
from topictree.data.readers.documents import FILE_COLUMN, TEXT_COLUMN
from topictree.data.readers.files import Paths, expanded
from topictree.data.readers.source import Source, as_column, as_text, is_text, joined
from topictree.data.readers.streams import reading
from topictree.data.survey import Codebook
from topictree.data.survey.pipeline import code_survey, inferred_codebook
from topictree.data.survey.recognize import choose_text
from topictree.errors import InputError
from topictree.wording import counted

if TYPE_CHECKING:
    import pandas as pd

FilePath = str | os.PathLike[str]
Names = str | Sequence[str] | None


@dataclass(repr=False, eq=False)
class Dataset:
    """Rows to model, with the columns that came with them.

    Attributes
    ----------
    kind : {"text", "survey", "counts", "matrix"}
        "counts" is a bag-of-words file or sparse matrix, and "matrix" a dense array.
    texts : pyarrow.ChunkedArray of large strings, or None
        One document a row, with no nulls. Several text columns are joined by a newline.
    text_columns : list of str
    matrix : array or sparse array of shape (n_rows, n_terms), or None
        For a survey, the coded answers, with NaN where one is missing.
    terms : list of str, or None
        The name of each column of `matrix`. None where the input names none.
    codebook : Codebook or None
        How a survey was read and coded.
    id_column : str or None
        The column that the user asked for as the ID, or that of a folder's file names.
    notes : list of str
        One-line messages about what was chosen, recoded or left out.
    """

    kind: Literal["text", "survey", "counts", "matrix"]
    texts: pa.ChunkedArray | None = None
    text_columns: list[str] = field(default_factory=list)
    matrix: Any = None
    terms: list[str] | None = None
    codebook: Codebook | None = None
    id_column: str | None = None
    notes: list[str] = field(default_factory=list)
    source: Source | None = None

    def __len__(self) -> int:
        return self.matrix.shape[0] if self.texts is None else len(self.texts)

    def __repr__(self) -> str:
        return "\n".join([f"Dataset of {counted(len(self), 'row')} ({self.kind})", *self.notes])

    @cached_property
    def table(self) -> "pd.DataFrame":
        """Every input row, in order, with all but the text columns. Cells are as typed."""
        import pandas as pd

        cells = self.source.cells.drop_columns(self.text_columns) if self.source else None
        if cells is None or not cells.num_columns:
            return pd.DataFrame(index=pd.RangeIndex(len(self)))
        return _as_frame(cells)

    @property
    def ids(self) -> "pd.Series | None":
        """The ID of each row, if `id_column` is set."""
        return None if self.id_column is None else self.column(self.id_column)

    def column(self, name: str) -> "pd.Series":
        """One input column as typed, or an error that lists the columns."""
        if self.source is None:
            raise InputError(f"There is no column {name!r}: this input is not a table.")
        name = self.source.column_name(name)
        return _as_frame(self.source.cells.select([name]))[name]


def read(
    path: Paths,
    *,
    text: Names = None,
    id: str | None = None,
    codebook: Codebook | FilePath | None = None,
    vocabulary: FilePath | None = None,
    dictionary: FilePath | None = None,
    keep_out: Names = (),
) -> Dataset:
    """Read a file or folder of documents, a survey export or a bag of words.

    Parameters
    ----------
    path : path, glob pattern, or list of them
        CSV, TSV, JSON Lines, one document a line, UCI, LDA-C or Matrix Market (all also
        compressed); Parquet, Excel, SPSS or Stata; or a folder of text files. The rows of
        several files follow each other.
    text : str or list of str, optional
        The columns that hold the documents. By default the evident one, or none in a survey.
    id : str, optional
        The column that names each row in the results.
    codebook : Codebook or path, optional
        How to read a survey. By default it is inferred.
    vocabulary : path, optional
        The words of a bag-of-words file, one a line. By default the list that lies beside it.
    dictionary : path, optional
        The data dictionary of a REDCap export.
    keep_out : str or list of str
        Columns, such as a label or group, that must be neither text nor questions.
    """
    path, *others = expanded(path)
    words = None if vocabulary is None else Path(vocabulary).expanduser()
    wants_columns = bool(text or id or codebook or keep_out)
    with reading(path):
        found = read_file(path, words, wants_columns=wants_columns)
    if isinstance(found, Bag) and others:
        raise InputError(f"{path.name} is a bag of words, which is read alone. Give one file.")
    if isinstance(found, Bag):
        _refuse_columns("a bag of words", text, id, codebook or dictionary)
        return Dataset("counts", matrix=found.counts, terms=found.terms, notes=found.notes)
    if vocabulary is not None:
        raise InputError(
            f"{path.name} is not in UCI, LDA-C or Matrix Market format, so it takes no vocabulary."
        )
    text, id = _folder_columns(path, found, text, id)
    source = _with_conventions(found, dictionary)
    if not others:
        return _from_source(source, text, id, codebook, keep_out)
    first = _from_source(source, text, id, codebook, keep_out)
    needed = first.text_columns or source.cells.column_names
    tables, notes = [source.cells], [*source.notes, f"Read {len(others) + 1:,} files as one."]
    for other in others:
        with reading(other):
            found = read_file(other, wants_columns=wants_columns)
        if isinstance(found, Bag):
            raise InputError(f"{other.name} is a bag of words, which is read alone. Leave it out.")
        tables.append(
            _named_like(_with_conventions(found, dictionary), source, other, [*needed, id])
        )
    whole = replace(source, cells=joined(tables), notes=notes)
    dataset = _from_source(whole, first.text_columns, id, codebook, keep_out)
    return (
        replace(dataset, notes=list(dict.fromkeys(first.notes + notes)))
        if first.text_columns
        else dataset
    )


def dataset_batches(
    paths: list[Path], text: Names, id: str | None, keep_out: Names
) -> Iterator[Dataset]:
    """The documents of `read`, some rows at a time. Nothing for a survey or a bag of words."""
    wants_columns, first = bool(text or id or keep_out), None
    for path in paths:
        with reading(path):
            batches = (s for s in read_batches(path, wants_columns=wants_columns) if len(s.cells))
            if (source := next(batches, None)) is None:
                if first is None:
                    return
                continue
            source = _with_conventions(source)
            if first is None:
                text, id = _folder_columns(path, source, text, id)
                first, model = _from_source(source, text, id, None, keep_out), source
                if first.texts is None:
                    return
            needed: list[str | None] = [*first.text_columns, first.id_column]
            empty = model.cells.select(list(dict.fromkeys(filter(None, needed)))).slice(0, 0)
            while source is not None:
                cells = _named_like(source, model, path, needed)
                if not set(cells.column_names).issuperset(empty.column_names):
                    cells = joined([empty, cells])  # no record of this batch has some field
                batch = _from_source(Source(cells), first.text_columns, first.id_column, None, ())
                yield replace(batch, notes=first.notes)
                source, needed = next(batches, None), []


def _folder_columns(
    path: Path, source: Source, text: Names, id: str | None
) -> tuple[Names, str | None]:
    if path.is_dir() and source.cells.column_names[:2] == [FILE_COLUMN, TEXT_COLUMN]:
        return text or TEXT_COLUMN, id or FILE_COLUMN
    return text, id


def _named_like(
    source: Source, first: Source, path: Path, needed: Sequence[str | None]
) -> pa.Table:
    """A further file's cells, with the columns spelled as in the first file."""
    for name in filter(None, needed):
        if source.find(name) is None:
            raise InputError(
                f"{path.name} has no column {name!r}, unlike the first file. "
                "Give files with the same columns."
            )
    spelling = {source.find(name): name for name in first.cells.column_names[::-1]}
    return source.cells.rename_columns([spelling.get(n, n) for n in source.cells.column_names])


def infer_codebook(path: FilePath, *, dictionary: FilePath | None = None) -> Codebook:
    """A table's codebook to look at or edit, even where `read` would find no question in it."""
    path = Path(path).expanduser()
    with reading(path):
        found = read_file(path, wants_columns=True)
    if isinstance(found, Bag):
        raise InputError(f"{path.name} is a bag of words, which has no codebook.")
    return inferred_codebook(_with_conventions(found, dictionary))


def as_dataset(
    data: Any,
    *,
    text: Names = None,
    id: str | None = None,
    codebook: Codebook | FilePath | None = None,
    keep_out: Names = (),
) -> Dataset:
    """A Dataset, strings, a pandas or polars frame or series, or a matrix, as a Dataset."""
    if isinstance(data, Dataset):
        return _again(data, text, id, codebook, keep_out)
    if isinstance(data, str | bytes | os.PathLike):
        raise InputError(
            "Expected many documents, not one string. "
            "Put a single document in a list, or open a file with topictree.read(path)."
        )
    if (source := _source_of(data)) is not None:
        return _from_source(_with_conventions(source), text, id, codebook, keep_out)
    if (
        isinstance(data, Iterable)
        and not hasattr(data, "shape")
        and not isinstance(data, pa.ChunkedArray)
    ):
        data = list(data)
        if data and all(isinstance(row, Mapping) for row in data):
            source = _with_conventions(records.from_records(data))
            return _from_source(source, text, id, codebook, keep_out)
    _refuse_columns("a list or matrix", None, id, codebook)
    if hasattr(data, "tocsr"):
        return Dataset("counts", matrix=data)
    if getattr(data, "ndim", 1) != 1:
        return _from_array(data)
    if not isinstance(data, Iterable):
        raise InputError(f"Expected documents, a table or a matrix, not {type(data).__name__}.")
    if isinstance(data, list) and data and isinstance(data[0], list | tuple | np.ndarray):
        return _from_array(data)
    return Dataset("text", texts=_documents(data))


def _again(data: Dataset, text: Names, id: str | None, codebook: Any, keep_out: Names) -> Dataset:
    """A Dataset as it is, or read again from its cells where the arguments ask for a change."""
    if (source := data.source) is None:
        _refuse_columns("a list or matrix", None, id, codebook)
        return data
    if id is not None:
        data = replace(data, id_column=source.column_name(id))
    other_codebook = codebook is not None and codebook is not data.codebook
    if other_codebook or _names(text) not in ([], data.text_columns):
        return _from_source(source, text, data.id_column, codebook, keep_out)
    unwanted = {data.id_column, *map(source.column_name, _names(keep_out))}
    if (
        codebook is None
        and data.codebook
        and any(e.column in unwanted for e in data.codebook.items)
    ):
        return _from_source(source, None, data.id_column, data.codebook.unfitted(), keep_out)
    return data


def _refuse_columns(what: str, text: Names, id: str | None, codebook: Any) -> None:
    if text or id is not None or codebook is not None:
        need = "A codebook" if codebook is not None else "Naming a column"
        raise InputError(f"{need} needs a table with named columns, and this is {what}.")


def _with_conventions(source: Source, dictionary: FilePath | None = None) -> Source:
    """The table with what Qualtrics' and REDCap's ways of exporting say about it."""
    if redcap.is_dictionary(source):
        raise InputError(
            "This is a REDCap data dictionary. Give the export of the records, with this file "
            "as --dictionary."
        )
    qualtrics.take_header_rows(source)
    if dictionary is not None:
        with reading(path := Path(dictionary).expanduser()):
            redcap.apply_dictionary(source, read_grid(path))
    redcap.mark_redcap(source)
    return source


def _source_of(data: Any) -> Source | None:
    if isinstance(data, Mapping):
        raise InputError("Expected documents or a table, not a dict. Make it a DataFrame first.")
    if hasattr(data, "iloc") and data.ndim == 2:
        return records.from_pandas(data)
    if hasattr(data, "columns") and hasattr(data, "__arrow_c_stream__"):
        return records.from_arrow(pa.table(data))
    return None


def _from_array(data: Any) -> Dataset:
    try:
        matrix = np.asarray(np.ma.filled(data.astype(float), np.nan) if np.ma.isMA(data) else data)
        matrix = matrix if matrix.dtype.kind in "biuf" else matrix.astype(float)
    except (TypeError, ValueError) as error:
        raise InputError(
            "Expected one string for each document, or rows of numbers of one length. "
            "Join each list of words with spaces."
        ) from error
    if matrix.ndim != 2:
        raise InputError(f"A matrix needs rows and columns, not the shape {matrix.shape}.")
    return Dataset("matrix", matrix=matrix)


def _documents(rows: Any) -> pa.ChunkedArray:
    if hasattr(rows, "to_arrow"):
        rows = rows.to_arrow()
    column = rows if isinstance(rows, pa.ChunkedArray) else as_column(rows)
    if not (is_text(column) or column.null_count == len(column)):
        raise InputError(
            f"Documents must be strings, not {column.type}. A matrix needs rows and columns."
        )
    return _filled(column)


def _filled(column: pa.ChunkedArray) -> pa.ChunkedArray:
    texts = as_text(column)
    return texts.fill_null("") if texts.null_count else texts


def _from_source(
    source: Source, text: Names, id: str | None, codebook: Any, keep_out: Names
) -> Dataset:
    if not len(source.cells):
        raise InputError("The table has no rows. Check that the export holds the data.")
    id_column = None if id is None else source.column_name(id)
    roles = {source.column_name(name): "group" for name in _names(keep_out)}
    if id_column is not None:
        roles[id_column] = "id"
    columns = [source.column_name(name) for name in _names(text)]
    notes = list(source.notes)
    if columns and codebook is not None:
        raise InputError("Name either text columns or a survey's codebook, not both.")
    if not columns and codebook is None:
        columns, remarks = choose_text(source, roles)
        notes += remarks
    if not columns:
        return _survey(source, id_column, roles, codebook)
    texts, *more = (_filled(source.cells[name]) for name in columns)
    if more:
        texts = pc.binary_join_element_wise(texts, *more, pa.scalar("\n", pa.large_string()))
    return Dataset("text", texts, columns, id_column=id_column, notes=notes, source=source)


def _survey(source: Source, id_column: str | None, roles: dict[str, str], codebook: Any) -> Dataset:
    if not isinstance(codebook, Codebook | None):
        codebook = Codebook.from_csv(codebook)
    survey = code_survey(source, roles, codebook)
    return Dataset(
        "survey",
        matrix=survey.matrix,
        terms=survey.codebook.terms,
        codebook=survey.codebook,
        id_column=id_column,
        notes=source.notes + survey.notes,
        source=source,
    )


def _names(names: Names) -> list[str]:
    return list(dict.fromkeys([names] if isinstance(names, str | int) else names or ()))


def _as_frame(cells: pa.Table) -> "pd.DataFrame":
    return cells.to_pandas(integer_object_nulls=True)  # or long IDs would be rounded to floats
