"""Kernels that share each token of a block among the topics.

`table[j]` is Pr[word j | topic] for each topic, `say[j]` is how much a token of word j counts in
its document, and topic axes are padded with zeros to whole vectors.
"""

from typing import Any

import numpy as np
from scipy import sparse

from topictree.blocks.compiled import kernel, subkernel
from topictree.blocks.intrinsics import borrowed, prefetch
from topictree.blocks.simd import (
    lanes,
    load,
    maximum,
    padded_zeros,
    rough_log,
    splat,
    store,
    total,
    totals,
)

_TINY = np.float32(1e-30)
_SETTLED = 0.005  # the share of a document that may still move when its EM stops
_MOST_STEPS = 50
_ONE_TOPIC_TOKENS = np.float32(3)
_AHEAD = 16  # words between the prefetch of a word's row and its use


def collapsed_pass(
    X: sparse.csr_array,
    table: np.ndarray,
    say: np.ndarray,
    priors: np.ndarray,
    in_documents: np.ndarray,
) -> np.ndarray:
    """One CVB0 step: update the documents' topic counts, and return the words' topic counts.

    A token is placed by the *other* tokens of its document, which is what keeps short documents
    from overfitting. Its own share is recomputed from the last pass's counts, so none is stored.
    `priors` has one row, or one for each document.
    """
    in_words = padded_zeros(X.shape[1], table.shape[1], np.float32)
    _collapsed_pass(*_arrays(X), table, say, priors, in_documents, in_words, *_scratch(X, table))
    return in_words


def fold_in(
    X: sparse.csr_array, table: np.ndarray, say: np.ndarray, priors: np.ndarray
) -> np.ndarray:
    """Each document's topic shares by EM with the topics fixed. No document affects another.

    A few words say little about a mixture, so a document is also given three tokens, placed by the
    chance that each topic explains it alone.
    """
    shares = padded_zeros(X.shape[0], table.shape[1], np.float32)
    _fold_in(*_arrays(X), table, say, priors, shares, *_scratch(X, table))
    return shares


def _arrays(X: sparse.csr_array) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    # Unsigned indices spare the kernels Python's test for negative ones.
    return X.indptr, X.indices.view(np.uint32), X.data


def _scratch(X: sparse.csr_array, table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    longest = np.diff(X.indptr).max()
    return padded_zeros(6, table.shape[1], np.float32), np.zeros(longest + 3, np.float32)


@subkernel
def _four(words: np.ndarray, i: int) -> tuple[int, int, int, int]:
    """Four words from the i-th on, or the last again. Their sums hide each other's latency."""
    last = len(words) - 1
    return (
        words[min(i, last)],
        words[min(i + 1, last)],
        words[min(i + 2, last)],
        words[min(i + 3, last)],
    )


@subkernel
def _count(counts: np.ndarray, i: int) -> Any:
    """0 for a word that `_four` only repeats."""
    return counts[i] if i < len(counts) else np.float32(0)


@subkernel
def _expected_counts(
    words: np.ndarray,
    counts: np.ndarray,
    table: np.ndarray,
    say: np.ndarray,
    work: np.ndarray,
    unit: np.ndarray,
) -> None:
    """From a document's topic weights θ in work[0], put its topic counts in work[1].

    `unit` is left with each word's say / Σ θ·table.
    """
    width, step, zero = table.shape[1], lanes(table), splat(table, 0)
    for k in range(0, width, step):
        store(work, (1, k), zero)
    for i in range(0, len(words), 4):
        (w0, w1, w2, w3), later = _four(words, i), _four(words, i + _AHEAD)
        s0 = s1 = s2 = s3 = zero
        for k in range(0, width, step):
            weights = load(work, (0, k))
            s0, s1 = s0 + load(table, (w0, k)) * weights, s1 + load(table, (w1, k)) * weights
            s2, s3 = s2 + load(table, (w2, k)) * weights, s3 + load(table, (w3, k)) * weights
            for word in later:
                prefetch(table, np.int64(word) * width + k)
        t0, t1, t2, t3 = totals(s0, s1, s2, s3)
        u0, u1 = say[w0] / (t0 + _TINY), say[w1] / (t1 + _TINY)
        u2, u3 = say[w2] / (t2 + _TINY), say[w3] / (t3 + _TINY)
        unit[i], unit[i + 1], unit[i + 2], unit[i + 3] = u0, u1, u2, u3
        p0, p1 = u0 * counts[i], u1 * _count(counts, i + 1)
        p2, p3 = u2 * _count(counts, i + 2), u3 * _count(counts, i + 3)
        for k in range(0, width, step):
            pulled = p0 * load(table, (w0, k)) + p1 * load(table, (w1, k))
            pulled += p2 * load(table, (w2, k)) + p3 * load(table, (w3, k))
            store(work, (1, k), load(work, (1, k)) + pulled)
    for k in range(0, width, step):
        store(work, (1, k), load(work, (1, k)) * load(work, (0, k)))


@subkernel
def _one_topic_tokens(
    words: np.ndarray,
    counts: np.ndarray,
    table: np.ndarray,
    say: np.ndarray,
    priors: np.ndarray,
    work: np.ndarray,
) -> None:
    """Put in work[2] the added tokens, by Bayes' rule: none if no word has any say."""
    width = table.shape[1]
    for k in range(0, width, lanes(table)):
        evidence = splat(table, 0)
        for i in range(len(words)):
            evidence += counts[i] * say[words[i]] * rough_log(load(table, (words[i], k)) + _TINY)
        store(work, (2, k), evidence)
    best, size = work[2, 0], np.float32(0)
    for k in range(width):
        best = max(best, work[2, k])
    for k in range(width):
        likely = priors[0, k] > 0 and work[2, k] > best - 20
        work[2, k] = np.exp(work[2, k] - best) if likely else 0
        size += work[2, k]
    spoken = False
    for i in range(len(words)):
        spoken |= say[words[i]] > 0
    for k in range(width):
        work[2, k] *= spoken * _ONE_TOPIC_TOKENS / size


@kernel
def _collapsed_pass(
    indptr: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray,
    table: np.ndarray,
    say: np.ndarray,
    priors: np.ndarray,
    in_documents: np.ndarray,
    in_words: np.ndarray,
    work: np.ndarray,
    own: np.ndarray,
) -> None:
    indices, data, table, say, work, own = borrowed((indices, data, table, say, work, own))
    width, step, zero = table.shape[1], lanes(table), splat(table, 0)
    for document in range(len(in_documents)):
        words = indices[indptr[document] : indptr[document + 1]]
        counts = data[indptr[document] : indptr[document + 1]]
        prior = min(document, len(priors) - 1)
        for k in range(0, width, step):
            store(work, (0, k), load(in_documents, (document, k)) + load(priors, (prior, k)))
        _expected_counts(words, counts, table, say, work, own)
        for k in range(0, width, step):
            store(work, (1, k), load(work, (1, k)) + load(priors, (prior, k)))
            store(in_documents, (document, k), zero)
        for i in range(len(words)):
            own[i] *= min(counts[i], np.float32(1))

        for i in range(0, len(words), 4):
            (w0, w1, w2, w3), later = _four(words, i), _four(indices, indptr[document] + i + _AHEAD)
            s0 = s1 = s2 = s3 = zero
            for k in range(0, width, step):
                s0 += _share(table, work, w0, own[i], k, 2)
                s1 += _share(table, work, w1, own[i + 1], k, 3)
                s2 += _share(table, work, w2, own[i + 2], k, 4)
                s3 += _share(table, work, w3, own[i + 3], k, 5)
                for word in later:
                    prefetch(in_words, np.int64(word) * width + k)
            t0, t1, t2, t3 = totals(s0, s1, s2, s3)
            c0, c1 = counts[i] / (t0 + _TINY), _count(counts, i + 1) / (t1 + _TINY)
            c2, c3 = _count(counts, i + 2) / (t2 + _TINY), _count(counts, i + 3) / (t3 + _TINY)
            y0, y1, y2, y3 = say[w0], say[w1], say[w2], say[w3]
            for k in range(0, width, step):
                s0, s1 = c0 * load(work, (2, k)), c1 * load(work, (3, k))
                s2, s3 = c2 * load(work, (4, k)), c3 * load(work, (5, k))
                store(in_words, (w0, k), load(in_words, (w0, k)) + s0)
                store(in_words, (w1, k), load(in_words, (w1, k)) + s1)
                store(in_words, (w2, k), load(in_words, (w2, k)) + s2)
                store(in_words, (w3, k), load(in_words, (w3, k)) + s3)
                taken = (y0 * s0 + y1 * s1) + (y2 * s2 + y3 * s3)
                store(in_documents, (document, k), load(in_documents, (document, k)) + taken)


@subkernel
def _share(table: np.ndarray, work: np.ndarray, word: int, own: float, k: int, row: int) -> Any:
    """Pr[word | topic] × (the document's topic counts and prior, less this token's own part).

    It is also kept in that row of `work`.
    """
    likelihood = load(table, (word, k))
    share = likelihood * maximum(load(work, (1, k)) - own * likelihood * load(work, (0, k)), 0)
    store(work, (row, k), share)
    return share


@kernel
def _fold_in(
    indptr: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray,
    table: np.ndarray,
    say: np.ndarray,
    priors: np.ndarray,
    shares: np.ndarray,
    work: np.ndarray,
    unit: np.ndarray,
) -> None:
    indices, data, table, say, work, unit = borrowed((indices, data, table, say, work, unit))
    width, step = table.shape[1], lanes(table)
    for document in range(len(shares)):
        words = indices[indptr[document] : indptr[document + 1]]
        counts = data[indptr[document] : indptr[document + 1]]
        _one_topic_tokens(words, counts, table, say, priors, work)
        for k in range(0, width, step):
            store(work, (0, k), load(work, (2, k)) + load(priors, (0, k)))
        for _ in range(_MOST_STEPS):
            _expected_counts(words, counts, table, say, work, unit)
            size = change = splat(table, 0)
            for k in range(0, width, step):
                store(work, (1, k), load(work, (1, k)) + load(work, (2, k)))
                size += load(work, (1, k))
            scale = np.float32(1) / (total(size) + _TINY)
            for k in range(0, width, step):
                share = load(work, (1, k)) * scale
                change += maximum(share - load(shares, (document, k)), 0)
                store(shares, (document, k), share)
                store(work, (0, k), load(work, (1, k)) + load(priors, (0, k)))
            if total(change) < _SETTLED:
                break
