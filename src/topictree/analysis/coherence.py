"""How well a topic's top terms go together in the data."""

import numpy as np
import pandas as pd
from scipy import sparse

from topictree.blocks import Block, Blocks, kernel, thread_map


def npmi_coherence(counts: sparse.csr_array, terms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each topic's mean NPMI over pairs of its terms, and the share of its terms that occur.

    `terms` is topics × columns of `counts`, padded with -1. Two terms go together when a document
    holds both. A pair that never does scores -1, and one with an absent term is left out. A topic
    with no pair left scores 0.
    """
    together = Blocks(counts).sum(_documents_with_both, terms) / counts.shape[0]
    alone = np.einsum("tii->ti", together)
    chance = alone[:, :, None] * alone[:, None, :]
    counted = (chance > 0) & np.triu(np.ones(together.shape[1:], bool), 1)
    with np.errstate(divide="ignore", invalid="ignore"):
        npmi = np.log(together / chance) / -np.log(together)
    npmi = np.where(together == 0, -1, np.where(together == 1, 1, npmi))
    coherence = (npmi * counted).sum(axis=(1, 2)) / np.maximum(counted.sum(axis=(1, 2)), 1)
    return coherence, (alone > 0).sum(axis=1) / np.maximum((terms >= 0).sum(axis=1), 1)


def correlation_coherence(answers: np.ndarray, terms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The same for a table: the mean correlation of a topic's questions, as they are coded."""

    def of_topic(columns: np.ndarray) -> tuple[float, float]:
        correlations = pd.DataFrame(answers[:, columns[columns >= 0]]).corr().to_numpy()
        pairs = correlations[np.triu_indices(len(correlations), 1)]
        coverage = np.isfinite(np.diag(correlations)).sum() / max(len(correlations), 1)
        return np.nansum(pairs) / max(np.isfinite(pairs).sum(), 1), coverage

    coherence, coverage = np.transpose(list(thread_map(of_topic, terms)))
    return coherence, coverage


def _documents_with_both(block: Block, terms: np.ndarray) -> np.ndarray:
    """Topics × terms × terms, from one bit for each wanted term and document."""
    X, wanted = block.X, np.unique(terms[terms >= 0])
    slots = np.full(X.shape[1] + 1, len(wanted), np.int64)  # all other terms share a spare slot
    slots[wanted] = np.arange(len(wanted))
    bits = np.zeros((-(-X.shape[0] // 64), len(wanted) + 1), np.uint64)
    _mark(X.indptr, X.indices, X.data != 0, slots, bits)
    bits[:, -1] = 0
    sets = np.ascontiguousarray(bits.T)[slots[terms]]
    both = (np.bitwise_count(sets & sets[:, [term]]).sum(axis=2) for term in range(terms.shape[1]))
    return np.stack(list(both), axis=1)


@kernel
def _mark(
    indptr: np.ndarray, indices: np.ndarray, held: np.ndarray, slots: np.ndarray, bits: np.ndarray
) -> None:
    for row in range(len(indptr) - 1):
        for entry in range(indptr[row], indptr[row + 1]):
            bits[row >> 6, slots[indices[entry]]] |= np.uint64(held[entry]) << np.uint64(row & 63)
