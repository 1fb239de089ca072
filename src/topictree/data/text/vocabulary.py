"""The terms of a corpus, and counts of them.

Texts come as an array, and then counts are a CSR array; or as `Blocks` of tables whose first column
is the text, and then counts are `Blocks` in the same place. The split changes no result.
"""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from topictree.blocks import Block, Blocks, as_blocks, thread_map
from topictree.blocks.compiled import kernel
from topictree.blocks.matrix import contents, joined_rows
from topictree.data.copies import earlier_copies, without_mass_copies
from topictree.data.text.passages import Passages, find_passages
from topictree.data.text.phrases import NO_UNIT, ROUNDS, Merger, find_phrases
from topictree.data.text.stop_words import detect_languages, stop_words_of
from topictree.data.text.tokens import (
    SPACELESS,
    Tokenizer,
    Tokens,
    as_term,
    batches,
    joined_tokens,
    tokenize,
)
from topictree.errors import InputError

MOST_TERMS = 100_000
_SAMPLE_BYTES = 12_000_000  # enough text to tell the language and the frequent phrases
_TINY_CORPUS = 20  # documents; below this, every word is kept
_MOST_DOCUMENT_SHARE = 0.95
_NEW_WORD_DOCUMENTS = 5
# Numbers, dates and ordinals; runs of encoded data; Japanese particles and endings.
_NOT_A_WORD = re.compile(r"[\d\W]+(st|nd|rd|th|s|am|pm|er|e|x)?|.{41,}|[\u3041-\u309f]{1,3}")


class NoWordsError(InputError):
    pass


@dataclass(frozen=True)
class Vocabulary:
    """All that is needed to count new texts as the fitted ones were counted."""

    terms: list[str]  # one for each column
    words: list[str]  # the words that are terms or parts of phrases
    pairs: np.ndarray  # the two units of each phrase: see phrases.py
    languages: list[str]
    passages: list[str] = field(default_factory=list)  # left out of the counts: see passages.py
    tokenizer: Tokenizer | None = field(default=None, compare=False)

    def count(self, texts: pa.ChunkedArray | Blocks) -> Any:
        """Documents × terms, as float32."""
        return _like(texts, _text_blocks(texts).derived(_count_texts, self))

    def count_tokens(self, tokens: Tokens) -> sparse.csr_array:
        """A phrase is counted as well as its words."""
        words = _units(tokens, self._word_numbers)
        words[self._passages.tokens_in(tokens)] = NO_UNIT
        merged = words.copy()
        for _ in range(ROUNDS):
            self._merger.merge(merged, tokens.adjacent)
        indptr, indices = np.zeros(len(tokens.starts), np.int32), np.empty(2 * len(words), np.int32)
        _list_columns(words, merged, self._columns, tokens.starts, indptr, indices)
        entries = np.ones(indptr[-1], np.float32), indices[: indptr[-1]], indptr
        counts = sparse.csr_array(entries, shape=(len(indptr) - 1, len(self.terms)))
        if counts.nnz > len(self.terms):
            counts = counts.tocsc()  # going by columns and back sorts in linear time
        counts.sum_duplicates()
        return counts.tocsr()

    def extended(self, texts: pa.ChunkedArray | Blocks, stop_words: Iterable[str]) -> "Vocabulary":
        """With the common words of these texts as further columns. It gains no phrase."""
        dropped = set(stop_words).union(*map(stop_words_of, self.languages[1:]))
        try:
            found, counts = learn_vocabulary(
                texts, stop_words=dropped, language=self.languages[0], tokenizer=self.tokenizer
            )
        except NoWordsError:
            return self
        documents = as_blocks(without_mass_copies(counts)).sum(documents_of_terms)
        common = np.argsort(-documents, kind="stable")[: (documents >= _NEW_WORD_DOCUMENTS).sum()]
        known = set(_unit_names(self.words, self.pairs))
        words = [found.terms[column] for column in common if len(found.parts[column]) == 1]
        words = [word for word in words if word not in known][
            : max(MOST_TERMS - len(self.terms), 0)
        ]
        pairs = self.pairs + len(words) * (self.pairs >= len(self.words))
        passages = list(dict.fromkeys(self.passages + found.passages))
        return replace(
            self, terms=self.terms + words, words=self.words + words, pairs=pairs, passages=passages
        )

    def check(self) -> None:
        """Raise ValueError unless every phrase is made of earlier units, in `ROUNDS` rounds."""
        if not all(isinstance(passage, str) for passage in self.passages):
            raise ValueError("a passage is not text")
        own = len(self.words) + np.arange(len(self.pairs))[:, None]
        if self.pairs.shape[1:] != (2,) or not ((self.pairs >= 0) & (self.pairs < own)).all():
            raise ValueError("a phrase is made of unknown words")
        lengths = [1] * len(self.words)
        for first, second in self.pairs.tolist():
            lengths.append(lengths[first] + lengths[second])
            if lengths[-1] > 2**ROUNDS:
                raise ValueError("a phrase is too long")
        if not set(_unit_names(self.words, self.pairs)).issuperset(self.terms):
            raise ValueError("a term is neither a word nor a phrase")

    @cached_property
    def parts(self) -> list[tuple[str, ...]]:
        """The words of each term: one, or those of a phrase."""
        parts = [(word,) for word in self.words]
        for first, second in self.pairs.tolist():
            parts.append((*parts[first], *parts[second]))
        by_name = dict(zip(_unit_names(self.words, self.pairs)[::-1], parts[::-1], strict=True))
        return [by_name[term] for term in self.terms]

    @cached_property
    def _word_numbers(self) -> dict[str, int]:
        return {word: number for number, word in enumerate(self.words)}

    @cached_property
    def _passages(self) -> Passages:
        return Passages(self.passages)

    @cached_property
    def _merger(self) -> Merger:
        return Merger(len(self.words), self.pairs)

    @cached_property
    def _columns(self) -> np.ndarray:
        """Each unit's column, or -1."""
        column = {term: number for number, term in enumerate(self.terms)}
        names = _unit_names(self.words, self.pairs)
        return np.array([column.get(name, -1) for name in names], np.int32)


def learn_vocabulary(
    texts: pa.ChunkedArray | Blocks,
    *,
    stop_words: Iterable[str] = (),
    language: str | None = None,
    tokenizer: Tokenizer | None = None,
) -> tuple[Vocabulary, Any]:
    """Choose the terms of a corpus, and count them."""
    blocks = _text_blocks(texts)
    tokens = blocks.derived(_tokenize, tokenizer)
    frequencies = tokens.sum(_frequencies)

    least = least_documents(blocks.shape[0], frequencies.total())
    languages = [language] if language else detect_languages(frequencies)
    added = {form for word in stop_words for form in (word, as_term(word))}
    dropped = added.union(*map(stop_words_of, languages))
    words = sorted(word for word, uses in frequencies.items() if uses >= least)
    if tokenizer is None:
        # A lone letter is no term, but it can be part of one: vitamin d, t cell.
        letters = {word for word in words if len(word) == 1 and not SPACELESS.match(word)}
        dropped -= {letter for letter in letters if "b" <= letter <= "z" and letter != "i"} - added
        words = [word for word in words if word not in dropped and not _NOT_A_WORD.fullmatch(word)]
        pairs, passages = _phrases_and_passages(blocks, words)
        dropped |= letters
    else:
        pairs, passages = np.empty((0, 2), np.int64), []
    candidates = sorted(set(_unit_names(words, pairs)) - dropped)

    counter = Vocabulary(candidates, words, pairs, languages, passages)
    counts = tokens.derived(_count_tokens, counter)
    del tokens, frequencies
    kept = _informative_columns(counts, least)
    if len(kept) == 0:
        raise NoWordsError(
            "No word is left after dropping stop words, numbers and words seen in one document. "
            "Check that this is the text, or give more documents."
        )
    terms = [candidates[column] for column in kept]
    counts = counts.derived(_columns, kept)
    vocabulary = Vocabulary(terms, *_needed(words, pairs, terms), languages, passages, tokenizer)
    return vocabulary, _like(texts, counts)


def least_documents(n_documents: int, n_tokens: int) -> int:
    """How many documents a term must be in: 2 up to a million tokens, 25 at 100 million."""
    return 1 if n_documents < _TINY_CORPUS else max(2, int(np.sqrt(n_tokens) / 400))


def documents_of_terms(block: Block) -> np.ndarray:
    return np.bincount(block.X.indices, minlength=block.X.shape[1])


def _informative_columns(counts: Blocks, least: int) -> np.ndarray:
    repeats = earlier_copies(counts) > 0
    n_distinct = np.count_nonzero(~repeats)
    counts.attach("repeats", repeats)
    documents = counts.sum(_distinct_documents)
    if n_distinct < _TINY_CORPUS:
        least = 1
    else:
        documents[documents > _MOST_DOCUMENT_SHARE * n_distinct] = 0
    commonest = np.argsort(-documents, kind="stable")[:MOST_TERMS]
    return np.sort(commonest[documents[commonest] >= least])


def _phrases_and_passages(texts: Blocks, words: list[str]) -> tuple[np.ndarray, list[str]]:
    step = 1 + texts.sum(_text_bytes) // _SAMPLE_BYTES
    sample = pa.chunked_array([pa.chunked_array(texts.map(_every_nth, step)).unique()])
    tokens = joined_tokens(list(thread_map(tokenize, batches(sample))))
    units = _units(tokens, {word: number for number, word in enumerate(words)})
    passages = find_passages(tokens)
    units[Passages(passages).tokens_in(tokens)] = NO_UNIT
    return find_phrases(units, tokens.adjacent, len(words)), passages


def _needed(words: list[str], pairs: np.ndarray, terms: list[str]) -> tuple[list[str], np.ndarray]:
    """Forget the words that are neither a term nor in a phrase: rare ones may be private."""
    wanted = set(terms)
    needed = np.array([word in wanted for word in words] + [True] * len(pairs))
    needed[pairs.ravel()] = True
    kept = [word for word, keep in zip(words, needed, strict=False) if keep]
    return kept, (np.cumsum(needed) - 1)[pairs]


def _units(tokens: Tokens, numbers: dict[str, int]) -> np.ndarray:
    return np.array([numbers.get(word, NO_UNIT) for word in tokens.words], np.int32)[tokens.stream]


def _unit_names(words: list[str], pairs: np.ndarray) -> list[str]:
    names = list(words)
    for first, second in pairs.tolist():
        unspaced = SPACELESS.match(names[first][-1]) or SPACELESS.match(names[second][0])
        names.append(("" if unspaced else " ").join([names[first], names[second]]))
    return names


def _text_blocks(texts: pa.ChunkedArray | Blocks) -> Blocks:
    if not isinstance(texts, Blocks):
        parts = batches(texts) if len(texts) else ()
        texts = Blocks.of_parts(pa.table([batch], ["text"]) for batch in parts)
    if texts.shape[0] == 0:
        raise InputError("There are no documents. Give at least one.")
    return texts


def _like(texts: pa.ChunkedArray | Blocks, counts: Blocks) -> Any:
    return counts if isinstance(texts, Blocks) else joined_rows(counts.map(contents))


class _Tokenized(NamedTuple):
    tokens: Tokens
    shape: tuple[int, int]


class _Frequencies(Counter[str]):
    def __iadd__(self, other: Counter[str]) -> Self:  # type: ignore[override, misc]
        self.update(other)  # Counter's own += also walks through all of the total
        return self


def _tokenize(block: Block, tokenizer: Tokenizer | None) -> _Tokenized:
    return _Tokenized(tokenize(block.X[0], tokenizer), block.X.shape)


def _frequencies(block: Block) -> _Frequencies:
    tokens = block.X.tokens
    uses = np.bincount(tokens.stream, minlength=len(tokens.words)).tolist()
    return _Frequencies(dict(zip(tokens.words, uses, strict=True)))


def _text_bytes(block: Block) -> int:
    return pc.sum(pc.binary_length(block.X[0])).as_py()


def _every_nth(block: Block, step: int) -> pa.Array:
    rows = np.arange(-block.first_row % step, len(block.X), step)
    return block.X[0].take(rows).combine_chunks()


def _count_tokens(block: Block, vocabulary: Vocabulary) -> sparse.csr_array:
    return vocabulary.count_tokens(block.X.tokens)


def _count_texts(block: Block, vocabulary: Vocabulary) -> sparse.csr_array:
    return vocabulary.count_tokens(tokenize(block.X[0], vocabulary.tokenizer))


def _distinct_documents(block: Block) -> np.ndarray:
    repeated = Block(block.X[block.state.pop("repeats")], 0)
    return documents_of_terms(block) - documents_of_terms(repeated)


def _columns(block: Block, kept: np.ndarray) -> sparse.csr_array:
    return block.X[:, kept]


@kernel
def _list_columns(
    words: np.ndarray,
    merged: np.ndarray,
    columns: np.ndarray,
    starts: np.ndarray,
    indptr: np.ndarray,
    indices: np.ndarray,
) -> None:
    listed = 0
    for document in range(len(starts) - 1):
        for token in range(starts[document], starts[document + 1]):
            if words[token] >= 0:
                indices[listed] = columns[words[token]]
                listed += indices[listed] >= 0
                if merged[token] > words[token]:
                    indices[listed] = columns[merged[token]]
                    listed += indices[listed] >= 0
        indptr[document + 1] = listed
