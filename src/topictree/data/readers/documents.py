"""Plain text: one document a line, or one a file."""

import os
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

from topictree.data.readers import streams
from topictree.data.readers.source import Source, joined
from topictree.data.readers.streams import TextFile, encoding_notes, encoding_of
from topictree.errors import InputError
from topictree.wording import counted, listed

TEXT_COLUMN, FILE_COLUMN = "text", "file"
_DOCUMENT_SUFFIXES = ("", ".txt", ".text", ".md", ".markdown", ".rst")


def read_lines(file: TextFile) -> Source:
    return Source(joined([source.cells for source in line_batches(file)]))


def line_batches(file: TextFile) -> Iterator[Source]:
    """An empty line before the last document stays, so that rows and lines are numbered alike."""
    lines: list[str] = []
    with file.text() as text:
        while more := text.readlines(streams.BATCH_BYTES):
            lines += [line.rstrip("\n") for line in more]
            end = len(lines)
            while end and not lines[end - 1].strip():
                end -= 1
            yield Source(pa.table({TEXT_COLUMN: pa.array(lines[:end], pa.large_string())}))
            lines = lines[end:]


def document_paths(folder: Path) -> list[Path]:
    """Every file below a folder that is not hidden, in an order that no system changes."""
    paths = []
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith((".", "__MACOSX"))]
        paths += [Path(parent, name) for name in files if not name.startswith(".")]
    return sorted((path for path in paths if path.is_file()), key=Path.as_posix)


def read_folder(folder: Path) -> Source:
    batches = list(folder_batches(folder))
    return Source(joined([source.cells for source in batches]), notes=batches[-1].notes)


def folder_batches(folder: Path) -> Iterator[Source]:
    """The text files below a folder. Their subfolders, often labels, are kept as a column."""
    rows: list[tuple[str, str]] = []
    notes: dict[str, list[str]] = {}
    skipped, size, nested = [], 0, False
    for path in document_paths(folder):
        name = path.relative_to(folder).as_posix().encode(errors="replace").decode()
        wanted = path.suffix.lower() in _DOCUMENT_SUFFIXES or path.suffix[1:].isdigit()
        if wanted and (encoding := encoding_of(data := path.read_bytes())):
            if size > streams.BATCH_BYTES:
                yield _files_table(rows, nested)
                rows, size = [], 0
            rows.append((name, data.decode(encoding, errors="replace")))
            if encoding not in notes:
                notes[encoding] = encoding_notes(f"files like {name!r}", encoding, rows[-1][1])
            size, nested = size + len(data), nested or "/" in name
        else:
            skipped.append(name)
    if not rows:
        raise InputError(f"{folder} holds no .txt or .md files. Name one file in it instead.")
    source = _files_table(rows, nested)
    source.notes += [note for some in notes.values() for note in some]
    if skipped:
        source.notes.append(
            f"Skipped {counted(len(skipped), 'file')} other than plain text: {listed(skipped)}."
        )
    yield source


def _files_table(rows: list[tuple[str, str]], nested: bool) -> Source:
    names, texts = zip(*rows, strict=True)
    columns = {FILE_COLUMN: pa.array(names), TEXT_COLUMN: pa.array(texts, pa.large_string())}
    if nested:
        columns["folder"] = pa.array([name.rpartition("/")[0] for name in names])
    return Source(pa.table(columns))
