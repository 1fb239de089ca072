"""Which columns of a table hold running text."""

import re
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from topictree.data.readers.source import as_text, is_text
from topictree.errors import InputError
from topictree.wording import listed

_SAMPLE_ROWS = 1_000
_DOCUMENT_NAME = re.compile(
    r"(.*[_ .])?(text|body|content|abstract|document|article|review|message|tweet|post|sentence)s?",
    re.IGNORECASE,
)
# Scripts without spaces have about a word to every two or three characters.
_WORD = r"[\p{Han}\p{Hiragana}\p{Katakana}]{1,2}|[\p{Thai}\p{Lao}\p{Khmer}]{1,4}|\S*\pL\S*"


@dataclass(frozen=True)
class Prose:
    """A column of running text."""

    name: str
    words: float  # in the average cell that is filled
    filled: float  # the share of rows

    @property
    def named_as_document(self) -> bool:
        return _DOCUMENT_NAME.fullmatch(self.name) is not None


def sample_of(cells: pa.Table) -> pa.Table:
    """Runs of rows from all over a table. Slices copy nothing, unlike `take`."""
    if len(cells) <= _SAMPLE_ROWS:
        return cells
    starts = np.linspace(0, len(cells), 10, endpoint=False).astype(int)
    return pa.concat_tables(cells.slice(start, _SAMPLE_ROWS // 10) for start in starts)


def prose_columns(cells: pa.Table, without: Collection[str], *, terse: bool = False) -> list[Prose]:
    """The columns of running text, the wordiest first. `terse` admits short or repeated phrases."""
    sample = sample_of(cells)
    found = []
    for field in sample.schema:
        if field.name in without or not is_text(field):
            continue
        texts = as_text(sample[field.name]).drop_null()
        distinct = texts.unique()
        # Answers from a list repeat, however wordy they are.
        repeats = not terse and len(distinct) <= min(12, len(texts) / 2)
        if not len(texts) or (repeats and not _DOCUMENT_NAME.fullmatch(field.name)):
            continue
        words = pc.mean(pc.count_substring_regex(_start_of(distinct), _WORD)).as_py()
        prose = Prose(field.name, words, len(texts) / len(sample))
        if words >= (0.5 if prose.named_as_document else 1.5 if terse else 2.5):
            found.append(prose)
    return sorted(found, key=lambda prose: -prose.words * prose.filled)


def evident_text(found: list[Prose]) -> str:
    """The column that holds the documents, if there is no doubt."""
    first, *others = found
    if all(first.words * first.filled >= 3 * other.words * other.filled for other in others):
        return first.name
    if first.named_as_document and not any(other.named_as_document for other in others):
        return first.name
    raise InputError(
        f"Several columns hold text: {listed((prose.name for prose in found), 8)}. "
        "Name one or more with --text (in Python, text=)."
    )


def _start_of(texts: pa.Array) -> pa.Array:
    return pc.utf8_slice_codeunits(texts, 0, 2_000)
