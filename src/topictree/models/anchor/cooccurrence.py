"""The word co-occurrence matrix C, as an operator that is never formed.

C[i, j] is proportional to the chance that two different tokens of a document are the words i and j:
C = Xᵀ diag(w) X − diag(Xᵀw). Under any topic model its expectation is AᵀRA, for the topics A and
the second moments R of the topic shares, however short the documents are. With w = 1/(n − 1) for a
document of n tokens, every token has the same say.
"""

from dataclasses import dataclass

import numpy as np

from topictree.blocks import Block, Blocks, kernel, thread_map
from topictree.blocks.products import times, transposed_times
from topictree.blocks.simd import padded_zeros
from topictree.models.subspace import inner, tall_times

_CACHED_ENTRIES = 2_000_000  # a larger matrix is multiplied in strips, which stay in the cache
_STRIP = 32  # columns


@dataclass(frozen=True)
class Cooccurrence:
    tokens: Blocks  # see counts.py
    margin: np.ndarray  # the row sums of C
    same_token: np.ndarray  # what pairing a token with itself would add to the diagonal
    documents: np.ndarray  # how many documents hold each word
    frequency: np.ndarray  # how many tokens each word has

    @classmethod
    def of(cls, tokens: Blocks, active: np.ndarray, self_pairs: bool = False) -> "Cooccurrence":
        """C among the `active` words. `self_pairs` gives the plain Gram matrix instead."""
        return cls(tokens, *tokens.sum(_margins, active.astype(np.float32), self_pairs))

    def between(self, scale: np.ndarray, right: np.ndarray) -> np.ndarray:
        """diag(scale) C diag(scale) @ right in float32, for a `scale` of 0 where the margin is."""
        width, scale = right.shape[1], scale.astype(np.float32).reshape(-1, 1)
        step = _STRIP if right.size > _CACHED_ENTRIES else width
        parts = [slice(first, min(first + step, width)) for first in range(0, width, step)]

        def strip(part: slice) -> np.ndarray:
            scaled = padded_zeros(len(right), part.stop - part.start, np.float32)
            np.multiply(right[:, part], scale, out=scaled[:, : part.stop - part.start])
            return scaled

        def finish(part: slice, scaled: np.ndarray, pairs: np.ndarray) -> None:
            pairs -= self.same_token[:, None] * scaled
            np.multiply(pairs[:, : part.stop - part.start], scale, out=product[:, part])

        strips, product = list(thread_map(strip, parts)), np.empty(right.shape, np.float32)
        sums = zip(parts, strips, self.tokens.sum(_pairs_times, strips), strict=True)
        list(thread_map(lambda each: finish(*each), sums))
        return product

    def __matmul__(self, right: np.ndarray) -> np.ndarray:
        return self.between(self.margin > 0, right)

    def second_moments(self, topics: np.ndarray) -> np.ndarray:
        """R, by weighted least squares from C = AᵀRA. Its entries sum to 1."""
        present = self.margin > 0
        weighted = topics.T * (present / np.where(present, self.margin, 1))[:, None]
        inverse = np.linalg.pinv(inner(topics.T, weighted), rcond=1e-6, hermitian=True)
        unmix = tall_times(weighted, inverse)
        moments = inner(unmix, self @ unmix)
        moments = moments + moments.T
        return moments / moments.sum()


def topic_correlation(moments: np.ndarray) -> np.ndarray:
    """The correlations of the topic shares across documents."""
    mean = moments.sum(axis=1)
    covariance = moments - np.outer(mean, mean)
    spread = np.sqrt(np.maximum(np.diag(covariance), 1e-12))
    correlation = np.clip(covariance / np.outer(spread, spread), -1, 1)
    np.fill_diagonal(correlation, 1)
    return correlation


def dirichlet_prior(moments: np.ndarray) -> np.ndarray:
    """The α whose Dirichlet distribution has the mean and the trace of R."""
    mean = np.maximum(moments.sum(axis=1), 1e-6)
    same_topic = np.trace(moments)
    concentration = (1 - same_topic) / max(same_topic - mean @ mean, 1e-6)
    return mean * max(concentration, 1e-3)


def _margins(block: Block, active: np.ndarray, self_pairs: bool) -> tuple[np.ndarray, ...]:
    X = block.X
    weight = block.state["pair_weight"] = np.empty(X.shape[0], np.float32)
    sums = np.zeros((X.shape[1], 4))
    _add_margins(X.indptr, X.indices.view(np.uint32), X.data, active, not self_pairs, weight, sums)
    margin, same_token, documents, frequency = sums.T.astype(np.float32)
    return active * np.maximum(margin, 0), active * same_token, documents.astype(int), frequency


@kernel
def _add_margins(
    indptr: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray,
    active: np.ndarray,
    distinct: bool,
    weights: np.ndarray,
    sums: np.ndarray,
) -> None:
    token = np.float32(distinct)  # what a token loses by not pairing with itself
    for document in range(len(weights)):
        entries = range(np.uint64(indptr[document]), np.uint64(indptr[document + 1]))
        length = own = 0.0
        for entry in entries:
            count = data[entry] * active[indices[entry]]
            length += count
            own += count * min(count, token)  # an entry below 1 is a single light token
        pairs = length * length - own
        weights[document] = weight = length / pairs if pairs > 1e-4 * length * length else 0.0
        for entry in entries:
            word, count = indices[entry], data[entry]
            sums[word, 0] += weight * count * (length - min(count, token))
            sums[word, 1] += weight * count * min(count, token)
            sums[word, 2] += 1
            sums[word, 3] += count


def _pairs_times(block: Block, strips: list[np.ndarray]) -> tuple[np.ndarray, ...]:
    weights = block.state["pair_weight"][:, None]
    return tuple(transposed_times(block.X, times(block.X, strip) * weights) for strip in strips)
