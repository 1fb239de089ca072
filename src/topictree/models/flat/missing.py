"""Missing cells: NaN in a dense block is left out of the loss, and never read as zero."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from topictree.blocks import Block, Blocks, Matrix, kernel
from topictree.blocks.compiled import subkernel
from topictree.blocks.simd import lanes, load, padded_zeros, splat, store, total

_LEAST_SEEN = 0.2  # of what a row would have observed of an even topic
_CANCELLED = 1e-4  # a Gram diagonal that subtraction shrinks this far has lost too many digits


@dataclass
class Gaps:
    """Which cells of a block are missing."""

    missing: np.ndarray  # (rows, terms) of bool
    zeroed: np.ndarray  # the block with 0 in those cells

    @cached_property
    def observed(self) -> np.ndarray:
        """1 in the observed cells and 0 in the others, in the block's dtype."""
        return (~self.missing).astype(self.zeroed.dtype)

    @cached_property
    def least_coverage(self) -> np.ndarray:
        """The least part of any topic that each row counts as having observed, (rows, 1).

        A row that has observed a mere trace of a topic would else give it a weight without bound.
        """
        return _LEAST_SEEN * (1 - self.missing.mean(axis=1, keepdims=True))

    def ridge(self, whole: np.ndarray, seen: np.ndarray) -> np.ndarray:
        """What each topic's squared length, as each row has `seen` it, lacks of the least part."""
        return np.maximum(self.least_coverage.astype(seen.dtype) * whole - seen, 0)

    @cached_property
    def cells(self) -> sparse.csr_array:
        """1 in the missing cells, in the block's dtype."""
        return sparse.csr_array(self.missing).astype(self.zeroed.dtype)

    @cached_property
    def _first_alike(self) -> np.ndarray:
        """For each row, the first row with the same cells missing."""
        bits = np.ascontiguousarray(np.packbits(self.missing, axis=1))
        keys = bits.view(f"V{bits.shape[1]}").ravel()
        _, first, pattern = np.unique(keys, return_index=True, return_inverse=True)
        return first[pattern]

    def row_grams(self, columns: np.ndarray, gram: np.ndarray) -> np.ndarray:
        """Each row's Gram matrix over its observed terms, (rows, k, k).

        `columns` is terms × k, `padded` and float64. `gram` is its Gram matrix over all terms.
        """
        (n_rows, n_terms), k = self.missing.shape, len(gram)
        grams, sums = np.empty((n_rows, k, k)), padded_zeros(columns.shape[1], k, np.float64)
        starts, absent = self.cells.indptr, self.cells.indices
        present = np.empty(n_terms, absent.dtype)
        _row_grams(
            starts, absent, self.missing, self._first_alike, columns, gram, present, sums, grams
        )
        return grams

    def impute(self, X: np.ndarray, weights: np.ndarray, columns: np.ndarray) -> float:
        """Write the model's values into the missing cells of X, and give their sum of squares.

        `weights` (rows × k) and `columns` (terms × k) are `padded`.
        """
        return _impute(self.cells.indptr, self.cells.indices, weights, columns, X)


def gaps(block: Block) -> Gaps | None:
    """The block's missing cells, or None if it has none. They are found once."""
    if "gaps" not in block.state:
        X, found = block.X, None
        if isinstance(X, np.ndarray) and (missing := np.isnan(X)).any():
            found = Gaps(missing, np.where(missing, 0, X))
        block.state["gaps"] = found
    return block.state["gaps"]


def has_gaps(blocks: Blocks) -> bool:
    """Whether any cell of the matrix is missing."""
    return any(blocks.map(_has_gaps))


def _has_gaps(block: Block) -> bool:
    return gaps(block) is not None


def known(block: Block) -> Matrix:
    """The block with 0 for NaN, for products in which a missing cell adds nothing."""
    found = gaps(block)
    return block.X if found is None else found.zeroed


@kernel
def _impute(
    starts: np.ndarray, terms: np.ndarray, weights: np.ndarray, columns: np.ndarray, X: np.ndarray
) -> float:
    squares = 0.0
    for row in range(len(X)):
        for cell in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            term, products = terms[cell], splat(X, 0)
            for k in range(0, weights.shape[1], lanes(X)):
                products += load(weights, (row, k)) * load(columns, (term, k))
            X[row, term] = value = total(products)
            squares += value * value
    return squares


@kernel
def _row_grams(
    starts: np.ndarray,
    absent: np.ndarray,
    missing: np.ndarray,
    first_alike: np.ndarray,
    columns: np.ndarray,
    gram: np.ndarray,
    present: np.ndarray,
    sums: np.ndarray,
    grams: np.ndarray,
) -> None:
    """Subtract the missing terms from `gram`, or add the observed if that is cheaper or safer."""
    k, n_terms = len(gram), missing.shape[1]
    for row in range(len(grams)):
        own = grams[row]
        if first_alike[row] < row:
            earlier = grams[first_alike[row]]
            for i in range(k):
                for j in range(k):
                    own[i, j] = earlier[i, j]
            continue
        subtract = 2 * (starts[row + 1] - starts[row]) <= n_terms
        if subtract:
            _outer_sums(columns, absent[starts[row] : starts[row + 1]], k, sums)
            for i in range(k):
                subtract &= gram[i, i] - sums[i, i] >= _CANCELLED * gram[i, i]
        if not subtract:
            count = 0
            for term in range(n_terms):
                if not missing[row, term]:
                    present[count] = term
                    count += 1
            _outer_sums(columns, present[:count], k, sums)
        for i in range(np.uint64(k)):
            for j in range(i + np.uint64(1)):
                own[i, j] = own[j, i] = gram[i, j] - sums[i, j] if subtract else sums[i, j]


@subkernel
def _outer_sums(columns: np.ndarray, terms: np.ndarray, k: int, sums: np.ndarray) -> None:
    """The lower triangle of Σ a aᵀ over those terms' rows a, in 8 × 8 tiles held in registers."""
    for top in range(0, k, 8):
        for left in range(0, top + 1, 8):
            s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = splat(sums, 0)
            at = np.uint64(top)
            for cell in range(len(terms)):
                term = terms[cell]
                across = load(columns, (term, left))
                s0 += columns[term, at] * across
                s1 += columns[term, at + np.uint64(1)] * across
                s2 += columns[term, at + np.uint64(2)] * across
                s3 += columns[term, at + np.uint64(3)] * across
                s4 += columns[term, at + np.uint64(4)] * across
                s5 += columns[term, at + np.uint64(5)] * across
                s6 += columns[term, at + np.uint64(6)] * across
                s7 += columns[term, at + np.uint64(7)] * across
            store(sums, (top, left), s0)
            store(sums, (top + 1, left), s1)
            store(sums, (top + 2, left), s2)
            store(sums, (top + 3, left), s3)
            store(sums, (top + 4, left), s4)
            store(sums, (top + 5, left), s5)
            store(sums, (top + 6, left), s6)
            store(sums, (top + 7, left), s7)
