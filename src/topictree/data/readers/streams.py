"""Files as streams of UTF-8, whatever their compression and encoding."""

import codecs
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import pyarrow as pa

from topictree.errors import InputError
from topictree.wording import listed

COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
HEAD_BYTES = 1 << 20
BATCH_BYTES, BATCH_ROWS = 1 << 22, 2_000
_EVIDENCE_BYTES = 1 << 24
_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
_WINDOWS = (*(f"cp{page}" for page in range(1250, 1258)), "gb18030", "big5", "cp932", "cp949")
_ENCODINGS = (*_UNICODE, *_WINDOWS, "mac_roman", "euc_jp", "koi8-r")
_WESTERN_ODDS = 2  # a few accents suit several code pages, of which this is by far the commonest


def format_suffix(path: Path) -> str:
    """The suffix that names the format: `.csv` for `Export.CSV.gz`."""
    return (path.with_suffix("") if path.suffix.lower() in COMPRESSIONS else path).suffix.lower()


def encoding_of(data: bytes) -> str | None:
    """The encoding of a file's bytes, or None if they are not text."""
    import chardet

    def ranked(evidence: bytes) -> dict[str | None, float]:
        found = chardet.detect_all(
            evidence, True, max_bytes=len(data) + 1, include_encodings=_ENCODINGS
        )
        return {f["encoding"] and codecs.lookup(f["encoding"]).name: f["confidence"] for f in found}

    if (likeliest := next(iter(ranked(data)))) in (None, *_UNICODE):
        return likeliest
    # A table's digits would drown the few letters of its header.
    scores = ranked(b"".join(line for line in io.BytesIO(data) if not line.isascii()))
    scores["cp1252"] = _WESTERN_ODDS * scores.get("cp1252", 0)
    return max(scores, key=scores.__getitem__)


def encoding_notes(what: str, encoding: str, text: str) -> list[str]:
    """An encoding other than Unicode is a guess, so the user is shown what it gave."""
    if encoding in _UNICODE:
        return []
    sample = listed(re.findall(r"\w{0,12}[^\0-\x7f]\w{0,12}", text[:50_000])[:3])
    shown = f", which gives {sample}" if sample else ""
    return [f"Read {what} as {encoding}{shown}. If letters look wrong, save as UTF-8."]


class TextFile:
    """A text file that can be opened any number of times."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with self._bytes() as stream:
            start = stream.read(_EVIDENCE_BYTES)
        self._start = start[:HEAD_BYTES]
        self.head_is_whole = len(start) <= HEAD_BYTES
        if (encoding := encoding_of(start)) is None:
            raise InputError(
                f"{path.name} is not a text file. Give it the suffix of its format "
                "(such as .xlsx, .sav, .parquet or .csv.gz), or export it as CSV."
            )
        self.encoding = encoding

    @cached_property
    def head(self) -> str:
        """The first megabyte, from which the format is recognized."""
        return self._start.decode(self.encoding, errors="ignore")

    @property
    def notes(self) -> list[str]:
        return encoding_notes("the file", self.encoding, self.head)

    def utf8(self) -> pa.NativeFile:
        plain = self.encoding in ("utf-8", "ascii")
        return pa.transcoding_input_stream(
            self._bytes(), "utf-8" if plain else self.encoding, "utf-8"
        )

    def text(self, newline: str | None = None) -> io.TextIOWrapper:
        return io.TextIOWrapper(self.utf8(), encoding="utf-8", newline=newline)

    def parts(self) -> Iterator[bytes]:
        """The file in UTF-8, a few megabytes of whole lines at a time."""
        rest: list[bytes] = []
        with self.utf8() as stream:
            while part := stream.read(BATCH_BYTES):
                if end := part.rfind(b"\n") + 1:
                    yield b"".join([*rest, memoryview(part)[:end]])
                    rest = []
                rest.append(part[end:])
        yield b"".join(rest)

    def _bytes(self) -> pa.NativeFile:
        return pa.input_stream(self.path, compression=COMPRESSIONS.get(self.path.suffix.lower()))


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn the ways in which a file can be unreadable into one-line errors."""
    if not path.exists():
        raise InputError(f"There is no file or folder {str(path)!r}. Check the path.")
    if not (path.is_file() or path.is_dir()):
        raise InputError(f"{path} is a pipe or device. Save the data as a file first.")
    try:
        yield
    except UnicodeError as error:
        raise InputError(f"{path.name} mixes text encodings. Save it again as UTF-8.") from error
    except (OSError, pa.ArrowException) as error:
        raise damaged(path, error) from error


def damaged(path: Path, error: BaseException) -> InputError:
    cause = repr(" ".join(str(error).split())[:200])
    return InputError(f"{path.name} cannot be read: {cause}. Check it, or export it again.")
