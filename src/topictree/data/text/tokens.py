"""Texts to streams of words."""

import re
import sys
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from topictree.blocks.compiled import kernel, subkernel
from topictree.errors import InputError

Tokenizer: TypeAlias = Callable[[str], Iterable[str]]

# Thai, Lao, Myanmar, Khmer, kana and Han: the scripts written without spaces.
SPACELESS = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005\u3041-\u30fa\u30fc\u3400-\u9fff"
    "\uf900-\ufaff\U00020000-\U000323af]+"
)
_LATEX_ACCENT = r"""\\["'`^~]"""
# Also a soft hyphen, the Arabic stretching stroke, and the dot that lower-casing İ leaves.
_DECORATION = re.compile(rf"{_LATEX_ACCENT}(?:{{(\w)}})?|[\u00ad\u0640\u0307]")
_CONTEXTUAL = re.compile(rf"{SPACELESS.pattern}|[Σ\u1100-\u11ff]")  # the last are Korean jamo
_HARMLESS = "\u00a0…\ufe0f"  # common, and the same to the scanner whether folded or not
_MARKUP = "|".join(
    [
        r"(https?://|www\.)[!-~]+",
        r"[\w.+-]+@[\w-]+\.[\w.-]+",
        r"</?[a-z][a-z0-9]*( [a-z-]+=[^<>]*)? ?/?>",
        r"&#?\w+;",
        r"\\[a-z]+",  # a LaTeX command
        r"\nm[!-~]{60}",  # a line of a uuencoded attachment
    ]
)
_BATCH_BYTES = 4_000_000

_OTHER, _SPACE, _MARK, _DIGIT, _LETTER = range(5)
_HYPHEN, _DOT, _PLUS, _HASH = b"-.+#"


@dataclass(frozen=True)
class Tokens:
    """The words of some documents, in order."""

    words: list[str]  # the distinct words
    stream: np.ndarray  # int32 indices into `words`
    adjacent: np.ndarray  # whether only spaces or a hyphen part a token from the one before
    starts: np.ndarray  # where each document starts in `stream`, and the end


def batches(texts: pa.ChunkedArray) -> Iterator[pa.ChunkedArray]:
    """Runs of documents small enough to tokenize in cache, and at least two if there is work."""
    ends = np.cumsum(pc.binary_length(texts).to_numpy())
    size = min(_BATCH_BYTES, max(int(ends[-1]) // 2 + 1, _BATCH_BYTES // 20))
    cuts = np.unique([0, *np.searchsorted(ends, np.arange(size, ends[-1], size)), len(texts)])
    return (texts[start:stop] for start, stop in pairwise(cuts))


def fold(text: str) -> str:
    """One spelling for every case and Unicode form, with spaces put between unspaced words."""
    text = SPACELESS.sub(_spaced, unicodedata.normalize("NFC", text))
    return _DECORATION.sub(r"\1", unicodedata.normalize("NFKC", text).lower())


def as_term(typed: str) -> str:
    """A word or phrase that a user gives, as the vocabulary would spell it."""
    return " ".join(fold(typed).split())


def tokenize(batch: pa.ChunkedArray, tokenizer: Tokenizer | None = None) -> Tokens:
    if tokenizer is not None:
        return users_tokens(batch.to_pylist(), tokenizer)
    texts = pc.replace_substring_regex(_folded(batch.combine_chunks()), _MARKUP, " | ")
    text, bounds = _bytes_of(texts)
    most = int(bounds[-1]) // 2 + len(texts)
    letters, ends = np.empty(bounds[-1], np.uint8), np.zeros(most + 1, np.int64)
    adjacent, starts = np.empty(most, np.bool_), np.zeros(len(texts) + 1, np.int64)
    classes = _character_classes(sys.maxunicode + 1 if text.max(initial=0) > 127 else 128)
    _scan(text, bounds, classes, letters, ends, adjacent, starts)
    n_tokens = int(starts[-1])
    found = pa.LargeStringArray.from_buffers(n_tokens, pa.py_buffer(ends), pa.py_buffer(letters))
    return _encoded(found, adjacent[:n_tokens].copy(), starts)


def joined_tokens(parts: Sequence[Tokens]) -> Tokens:
    """The documents of all the parts. A word may then stand more than once in `words`."""
    words: list[str] = []
    streams, starts = [], [np.zeros(1, np.int64)]
    for part in parts:
        streams.append(part.stream + len(words))
        starts.append(part.starts[1:] + starts[-1][-1])
        words += part.words
    adjacent = np.concatenate([part.adjacent for part in parts])
    return Tokens(words, np.concatenate(streams), adjacent, np.concatenate(starts))


def _folded(texts: pa.LargeStringArray) -> pa.LargeStringArray:
    """`fold` of every text. Most need only lower case, which Arrow gives far faster."""
    texts = pc.ascii_lower(texts)
    hard = pc.match_substring_regex(texts, _LATEX_ACCENT).to_numpy(zero_copy_only=False)
    text, bounds = _bytes_of(texts)
    lowered = texts
    if foreign := text[text > 127].tobytes().decode():
        codes = np.frombuffer(foreign.encode("utf-32-le"), np.uint32)
        needs_more = np.zeros(codes.max() + 1, np.bool_)
        needs_more[codes] = True
        present = np.flatnonzero(needs_more)
        needs_more[present] = [not _only_needs_lowering(chr(code)) for code in present.tolist()]
        first_bytes = np.flatnonzero(text >= 0xC0)[needs_more[codes]]
        hard |= np.diff(np.searchsorted(first_bytes, bounds)) > 0
        lowered = pc.utf8_lower(texts)
    if not hard.any():
        return lowered
    folded = pa.array(map(fold, texts.filter(hard).to_pylist()), pa.large_string())
    return pc.replace_with_mask(lowered, hard, folded)


@cache
def _only_needs_lowering(character: str) -> bool:
    """Whether lower case gives the same words as `fold`, whatever stands beside the character."""
    if character in _HARMLESS:
        return True
    if unicodedata.category(character)[0] == "M" or _CONTEXTUAL.match(character):
        return False
    return fold(character) == pc.utf8_lower(character).as_py()


def _bytes_of(texts: pa.LargeStringArray) -> tuple[np.ndarray, np.ndarray]:
    """The UTF-8 of a freshly computed array, and where each text starts in it."""
    _, offsets, data = texts.buffers()
    bounds = np.frombuffer(offsets, np.int64)[: len(texts) + 1]
    return np.frombuffer(data, np.uint8)[: bounds[-1]], bounds


def _spaced(run: re.Match[str]) -> str:
    from icu4py.breakers import WordBreaker  # its dictionaries take a moment to load

    return f" {' '.join(WordBreaker(run[0], 'und'))} "


def _encoded(found: pa.Array, adjacent: np.ndarray, starts: np.ndarray) -> Tokens:
    encoded = found.dictionary_encode()
    words = encoded.dictionary.to_numpy(zero_copy_only=False).tolist()
    return Tokens(words, encoded.indices.to_numpy(), adjacent, starts)


def users_tokens(texts: Iterable[str], tokenizer: Tokenizer) -> Tokens:
    words: list[str] = []
    starts = [0]
    for text in texts:
        given = tokenizer(text)
        found = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else None
        if found is None or not all(isinstance(word, str) for word in found):
            raise InputError("The tokenizer must return a list of strings, such as text.split().")
        words += found
        starts.append(len(words))
    never = np.zeros(len(words), np.bool_)
    return _encoded(pa.array(words, pa.large_string()), never, np.array(starts))


@cache
def _character_classes(size: int) -> np.ndarray:
    kinds = {"L": _LETTER, "N": _DIGIT, "M": _MARK, "Z": _SPACE}
    classes = np.full(size, _LETTER, np.uint8)  # planes 2 and 3 hold nothing but ideographs
    classes[0x40000:] = _OTHER
    looked_up = range(min(size, 0x20000))
    classes[:0x20000] = [kinds.get(unicodedata.category(chr(c))[0], _OTHER) for c in looked_up]
    classes[list(b"\t\n\r")] = _SPACE
    classes[0x200C:0x200E] = _MARK  # the joiners that stand inside Persian and Indic words
    return classes


@subkernel
def _character(text: np.ndarray, at: int, stop: int, classes: np.ndarray) -> tuple[int, int]:
    """The class and byte length of the UTF-8 character at `at`."""
    if at >= stop:
        return _OTHER, 1
    code: Any = np.int64(text[np.uint64(at)])
    size = 1
    if code >= 0x80:
        size = 2 + (code >= 0xE0) + (code >= 0xF0)
        code &= 0x7F >> size
        for following in range(at + 1, min(at + size, stop)):
            code = code << 6 | text[following] & 0x3F
    code = min(code, len(classes) - 1)
    return int(classes[np.uint64(code)]), size


@subkernel
def _word_end(text: np.ndarray, at: int, stop: int, classes: np.ndarray) -> int:
    kind, size = _character(text, at, stop, classes)
    while kind >= _MARK:
        at += size
        kind, size = _character(text, at, stop, classes)
    return min(at, stop)


@subkernel
def _token_end(text: np.ndarray, start: int, stop: int, classes: np.ndarray) -> int:
    """Where the token ends, keeping the likes of il-6, x-ray, u.s and c++ whole."""
    part, at = start, _word_end(text, start, stop, classes)
    while at < stop:
        sign, initial = text[at], at - part == 1 and classes[text[part]] == _LETTER
        if sign != _HYPHEN and not initial:
            break
        kind, _ = _character(text, at + 1, stop, classes)
        if kind < _DIGIT:
            if initial and sign == _PLUS and at + 1 < stop and text[at + 1] == _PLUS:
                return at + 2
            return at + (initial and sign == _HASH)
        end = _word_end(text, at + 1, stop, classes)
        hyphenated = sign == _HYPHEN and (kind == _DIGIT or (initial and part == start))
        if not (hyphenated or (sign == _DOT and end == at + 2)):
            break
        part, at = at + 1, end
    return at


@kernel
def _scan(
    text: np.ndarray,
    bounds: np.ndarray,
    classes: np.ndarray,
    letters: np.ndarray,
    ends: np.ndarray,
    adjacent: np.ndarray,
    starts: np.ndarray,
) -> None:
    """Copy the tokens of each document end to end into `letters`."""
    n_tokens, written = 0, np.uint64(0)
    for document in range(len(bounds) - 1):
        at, stop = bounds[document], bounds[document + 1]
        last_end, unbroken = -1, False
        while at < stop:
            kind, size = _character(text, at, stop, classes)
            if kind < _DIGIT:
                unbroken &= kind == _SPACE or (text[at] == _HYPHEN and at == last_end)
                at += size
                continue
            last_end = _token_end(text, at, stop, classes)
            for byte in range(np.uint64(at), np.uint64(last_end)):
                letters[written] = text[byte]
                written += np.uint64(1)
            adjacent[n_tokens] = unbroken
            n_tokens += 1
            ends[n_tokens] = written
            at, unbroken = last_end, True
        starts[document + 1] = n_tokens
