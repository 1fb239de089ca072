"""Products of one block with a thin dense matrix."""

from copy import copy
from typing import Any

import numpy as np
from scipy import sparse

from topictree.blocks.compiled import kernel, subkernel
from topictree.blocks.intrinsics import prefetch
from topictree.blocks.simd import lanes, load, padded, padded_zeros, splat, store, total

_AHEAD = 32  # entries between the prefetch of a row and its use


def times(X: np.ndarray | sparse.csr_array, right: np.ndarray) -> np.ndarray:
    """X @ right in the dtype of X. Pass a `padded` matrix to save a copy in every block."""
    if isinstance(X, np.ndarray):
        return X @ right.astype(X.dtype, copy=False)
    product = padded_zeros(X.shape[0], right.shape[1], X.dtype)
    _gather(X.indptr, X.indices, X.data, padded(right, X.dtype), product)
    return product[:, : right.shape[1]]


def transposed_times(X: np.ndarray | sparse.csr_array, right: np.ndarray) -> np.ndarray:
    """X.T @ right in the dtype of X."""
    if isinstance(X, np.ndarray):
        return X.T @ right.astype(X.dtype, copy=False)
    product = padded_zeros(X.shape[1], right.shape[1], X.dtype)
    _scatter(X.indptr, X.indices, X.data, padded(right, X.dtype), product)
    return product[:, : right.shape[1]]


def normal_times(X: np.ndarray | sparse.csr_array, right: np.ndarray) -> np.ndarray:
    """X.T @ X @ right in the dtype of X."""
    return transposed_times(X, times(X, right))


def stored_entries(X: sparse.csr_array, left: np.ndarray, right: np.ndarray) -> sparse.csr_array:
    """left @ right.T, in the cells that X stores. Both are `padded`, in the dtype of X."""
    product = copy(X)
    product.data = np.empty_like(X.data)
    _entries(X.indptr, X.indices, left, right, product.data)
    return product


@kernel
def _entries(
    indptr: np.ndarray, indices: np.ndarray, left: np.ndarray, right: np.ndarray, out: np.ndarray
) -> None:
    for row in range(len(left)):
        for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            products = splat(left, 0)
            for k in range(0, left.shape[1], lanes(left)):
                products += load(left, (row, k)) * load(right, (indices[entry], k))
            out[entry] = total(products)


@kernel
def _gather(
    indptr: np.ndarray, indices: np.ndarray, data: np.ndarray, right: np.ndarray, out: np.ndarray
) -> None:
    step = lanes(out)
    paired = out.shape[1] // (2 * step) * (2 * step)
    for row in range(out.shape[0]):
        entries = range(np.uint64(indptr[row]), np.uint64(indptr[row + 1]))
        # Two vectors at a time keep two sums in flight, and use both halves of a fetched line pair.
        for k in range(0, paired, 2 * step):
            low = high = splat(out, 0)
            for entry in entries:
                low += data[entry] * load(right, (indices[entry], k))
                high += data[entry] * load(right, (indices[entry], k + step))
            store(out, (row, k), low)
            store(out, (row, k + step), high)
        if paired < out.shape[1]:
            last = splat(out, 0)
            for entry in entries:
                last += data[entry] * load(right, (indices[entry], paired))
            store(out, (row, paired), last)


@kernel
def _scatter(
    indptr: np.ndarray, indices: np.ndarray, data: np.ndarray, right: np.ndarray, out: np.ndarray
) -> None:
    width, step, last = out.shape[1], lanes(out), np.uint64(len(indices) - 1)
    paired = width // (2 * step) * (2 * step)
    for row in range(right.shape[0]):
        entries = range(np.uint64(indptr[row]), np.uint64(indptr[row + 1]))
        for k in range(0, paired, 2 * step):
            low, high = load(right, (row, k)), load(right, (row, k + step))
            for entry in entries:
                later = indices[min(entry + np.uint64(_AHEAD), last)]
                _add_ahead(out, indices[entry], later, k, data[entry] * low)
                _add_ahead(out, indices[entry], later, k + step, data[entry] * high)
        if paired < width:
            rest = load(right, (row, paired))
            for entry in entries:
                later = indices[min(entry + np.uint64(_AHEAD), last)]
                _add_ahead(out, indices[entry], later, paired, data[entry] * rest)


@subkernel
def _add_ahead(out: np.ndarray, row: int, later: int, k: int, vector: Any) -> None:
    """Add to a row, and start to fetch the same part of a later one."""
    prefetch(out, np.int64(later) * out.shape[1] + k)
    store(out, (row, k), load(out, (row, k)) + vector)
