"""A user's A and b, ready for kernels, and the full passes over them."""

from collections.abc import Callable, Iterable
from itertools import pairwise
from math import isfinite, sqrt
from typing import Any, NoReturn, TypeVar

import numpy as np
from scipy import sparse

from topictree.blocks import kernel, thread_map
from topictree.blocks.checks import as_csr, check_entries
from topictree.blocks.intrinsics import borrowed
from topictree.errors import InputError
from topictree.solvers.rows import Rows, add, add_squares, dot, dot_and_square, extent

Result = TypeVar("Result")

SMALLEST, LARGEST = 1e-100, 1e100  # beyond these, squares leave the range of float64

# The cost model. Its unit is one dense entry read in order, about a third of a nanosecond.
CALL_COST = 60_000  # a round of the Python loop above the kernels
_SPARSE_ENTRY_COST = 3
_ROW_COST = 8
_DRAW_COST = 40  # drawing a row and fetching it out of order, beyond its entries
_UPDATE_COST = 60  # the wait for one step's result before the next can start

_CHUNK_COST = 2_000_000
_THREAD_COST = 600_000  # a shorter pass is over before a second thread wakes
_MOST_CHUNKS = 32
_NOTHING, _NO_SUMS = np.empty(0), np.empty((0, 0))


def real_array(values: Any, name: str) -> np.ndarray:
    """`values` as float32 or float64, copied only if it is neither."""
    if np.ma.is_masked(values):
        raise InputError(f"{name} has masked entries. Fill them or remove their rows.")
    try:
        array = np.asarray(values)
        if array.dtype.kind != "c":
            return array if array.dtype == np.float32 else array.astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} is not an array of numbers ({error}).") from error
    raise InputError(f"{name} is complex. Give real numbers.")


def real_vector(values: Any, name: str, length: int, per: str) -> np.ndarray:
    vector = real_array(values.toarray() if sparse.issparse(values) else values, name)
    if vector.shape not in ((length,), (length, 1)):
        raise InputError(
            f"{name} has shape {vector.shape}. Give one number for each {per} of A: ({length},)."
        )
    return np.ascontiguousarray(vector, np.float64).reshape(length)


def _read_only(array: np.ndarray) -> np.ndarray:
    """A flat view. Kernels compiled for read-only arrays then serve all callers."""
    view = np.ascontiguousarray(array).reshape(-1)
    view.flags.writeable = False
    return view


_NO_INDICES = _read_only(np.empty(0, np.int32))


class System:
    """A and b. A C-ordered or CSR matrix of floats is neither copied nor read here."""

    def __init__(self, A: Any, b: Any) -> None:
        is_sparse = sparse.issparse(A)
        if not is_sparse:
            A = real_array(A, "A")
        if A.ndim != 2 or 0 in A.shape:
            raise InputError(f"A has shape {A.shape}. Give a matrix that is not empty.")
        m, n = self.shape = A.shape
        if is_sparse:
            if not (
                A.format == "csr"
                and A.dtype in (np.float32, np.float64)
                and len(A.indptr) == m + 1
                and A.indptr[-1] == len(A.indices) == len(A.data)
            ):
                A = as_csr(A, "A")
            self.rows = Rows(_read_only(A.data), _read_only(A.indices), _read_only(A.indptr), n)
        else:
            self.rows = Rows(_read_only(A), _NO_INDICES, _NO_INDICES, n)
        self.A = A
        self.b = _read_only(real_vector(b, "b", m, "row"))

        self.entries = len(self.rows.data)
        entries_cost = self.entries / m * (_SPARSE_ENTRY_COST if is_sparse else 1)
        self.sample_cost = 1.25 * entries_cost + _DRAW_COST * (2 if is_sparse else 1)
        self.update_cost = 0.5 * entries_cost + _UPDATE_COST
        reading = m * (entries_cost + _ROW_COST)
        self.pass_cost = reading + CALL_COST
        self.passes = 0

        # The chunks depend on A alone, so no sum depends on the number of threads.
        wanted = min(max(reading / _CHUNK_COST, 2), _MOST_CHUNKS, reading / (8 * n), m)
        count = 1 if reading < _THREAD_COST else 1 << max(int(wanted).bit_length() - 1, 0)
        self._chunks = list(pairwise(m * chunk // count for chunk in range(count + 1)))

    def refuse(self) -> NoReturn:
        """Name the reason why a residual was not a finite number."""
        check_entries(as_csr(self.A, "A") if sparse.issparse(self.A) else self.A, "A", signed=True)
        raise InputError(
            f"The system's numbers lie outside {SMALLEST:g} to {LARGEST:g} in size. Rescale them."
        )

    def residual_norm(self, x: np.ndarray) -> float:
        """‖Ax − b‖, for a guarded x."""

        def measure(chunk: tuple[int, int]) -> float:
            return _multiply(self.rows, *chunk, x, 1.0, self.b, _NOTHING, _NO_SUMS)

        return self._root(sum(self._each(measure)))

    def there_and_back(
        self, v: np.ndarray, factor: float, u: np.ndarray, out: np.ndarray, columns: bool = False
    ) -> tuple[float, np.ndarray]:
        """Set `out` to t = Av − factor · u, and return ‖t‖ and Aᵀt, from one reading of A.

        Aᵀt is a row. With `columns`, a second row holds the squared norms of A's columns.
        """
        u = _read_only(u)

        def multiply(chunk: tuple[int, int]) -> tuple[float, np.ndarray]:
            back = np.zeros((1 + columns, len(v)))
            return _multiply(self.rows, *chunk, v, factor, u, out, back), back

        parts = iter(self._each(multiply))
        square, back = next(parts)
        for more_square, more_back in parts:
            square += more_square
            back += more_back
        return self._root(square), back

    def distances(self, x: np.ndarray) -> np.ndarray:
        """How far x lies beyond each hyperplane: (aᵀx − b) / ‖a‖, infinite for a zero row."""
        out = np.empty(self.shape[0])

        def measure(chunk: tuple[int, int]) -> bool:
            return _distances(self.rows, *chunk, x, self.b, out, np.zeros(len(x)))

        if not all(list(self._each(measure))):
            self.refuse()
        return out

    def _each(self, function: Callable[[tuple[int, int]], Result]) -> Iterable[Result]:
        self.passes += 1
        if len(self._chunks) == 1:
            return [function(self._chunks[0])]
        return thread_map(function, self._chunks)

    def _root(self, square: float) -> float:
        return sqrt(square) if isfinite(square) else self.refuse()


def checked_norm(vector: np.ndarray, name: str) -> float:
    """The norm of a user's vector, which must be finite and in range."""
    size = sqrt(_sum_of_squares(_read_only(vector)))
    if not SMALLEST <= size <= LARGEST and vector.any():
        check_entries(vector, name, signed=True)
        raise InputError(f"{name} lies outside {SMALLEST:g} to {LARGEST:g} in size. Rescale it.")
    return size


@kernel
def _sum_of_squares(vector: np.ndarray) -> float:
    """BLAS would wake threads that then spin while the pool needs their cores."""
    square = 0.0
    for j in range(len(vector)):
        square += vector[j] * vector[j]
    return square


@kernel
def _multiply(
    matrix: Rows,
    first: int,
    stop: int,
    v: np.ndarray,
    factor: float,
    u: np.ndarray,
    out: np.ndarray,
    back: np.ndarray,
) -> float:
    A, v, back = borrowed((matrix, v, back))
    square = 0.0
    for row in range(np.uint64(first), np.uint64(stop)):
        value = dot(A, row, v) - factor * u[row]
        square += value * value
        if len(out):
            out[row] = value
            add(A, row, value, back[0])
            if len(back) > 1:
                add_squares(A, row, back[1])
    return square


@kernel
def _distances(
    matrix: Rows,
    first: int,
    stop: int,
    x: np.ndarray,
    b: np.ndarray,
    out: np.ndarray,
    zeros: np.ndarray,
) -> bool:
    A, x, zeros = borrowed((matrix, x, zeros))
    for row in range(np.uint64(first), np.uint64(stop)):
        product, square = dot_and_square(A, row, x, zeros)
        if not abs(product) + square < np.inf:
            return False
        if square == 0:  # a zero row, unless its squares underflowed
            start, end = extent(A, row)
            for entry in range(start, end):
                if 0 < abs(A.data[entry]) < SMALLEST:
                    return False
        excess = product - b[row]
        out[row] = excess / np.sqrt(square) if square > 0 else (np.inf if excess > 0 else -np.inf)
    return True
