"""The gate between a user's matrix and kernels that check no index."""

from typing import Any

import numpy as np
from scipy import sparse

from topictree.blocks.matrix import Matrix
from topictree.errors import InputError


def as_csr(X: Any, name: str = "X") -> sparse.csr_array:
    """A sparse matrix as float CSR with valid, sorted, unrepeated indices. X is left unchanged."""
    try:
        if X.format in ("csr", "csc", "bsr"):
            # A second wrapper of the same arrays, because SciPy's check may replace them.
            X = type(X)((X.data, X.indices, X.indptr), shape=X.shape)
            X.check_format(full_check=True)
        elif X.format == "coo":
            X = type(X)((X.data, X.coords), shape=X.shape)
        else:
            X = X.tocsr()
            X.check_format(full_check=True)
    except ValueError as error:
        raise InputError(f"{name} is a damaged sparse matrix ({error}). Build it again.") from error
    if X.dtype.kind == "c":
        raise InputError(f"{name} is complex. Give real numbers.")
    if X.dtype not in (np.float32, np.float64):
        X = X.astype(np.float64)  # before repeats are added, or small integers would wrap
    X = sparse.csr_array(X)
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X


def check_entries(
    X: Matrix, name: str = "X", *, signed: bool = False, nan: bool = False, first_row: int = 0
) -> None:
    """Refuse infinity, and negatives or NaN unless they are allowed, naming the first such cell."""
    values = X if isinstance(X, np.ndarray) else X.data
    if values.size == 0:
        return
    low, high = (np.fmin, np.fmax) if nan else (np.minimum, np.maximum)
    lowest, highest = low.reduce(values, axis=None), high.reduce(values, axis=None)
    if np.isfinite(lowest) and np.isfinite(highest) and (signed or lowest >= 0):
        return
    bad = np.isinf(values) | (np.isnan(values) & (not nan)) | ((values < 0) & (not signed))
    if not bad.any():
        return
    first = int(bad.argmax())
    value = values.flat[first]
    if isinstance(X, np.ndarray):
        row, column = divmod(first, X.size // len(X))
    else:
        row, column = int(np.searchsorted(X.indptr, first, side="right")) - 1, X.indices[first]
    # scikit-learn's checks look for the words "Negative values in data", "NaN" and "inf".
    kind = "Negative values" if np.isfinite(value) else "NaN or infinite values"
    raise InputError(
        f"{kind} in data: {name} has {value:g} at row {first_row + row}, column {column}, "
        "counting from 0. Correct or remove such entries."
    )
