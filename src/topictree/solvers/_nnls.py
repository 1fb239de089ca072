"""Nonnegative least squares for many right-hand sides."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from scipy import sparse

from topictree.blocks import Matrix, serial_blas, thread_map
from topictree.blocks.checks import as_csr, check_entries
from topictree.errors import InputError
from topictree.solvers.pivoting import lawson_hanson, pivot, square_root
from topictree.solvers.splitting import PROBLEMS_PER_UNKNOWN, Splitting
from topictree.solvers.system import real_array

MOST_UNKNOWNS = 3_000
_CHUNK_WORK = 1_500_000  # columns of B in one task × (unknowns² + rows)
_DENSE_ENTRIES = 4_000_000  # the most that a task makes dense
_OPTIMALITY = 1e-7


@dataclass(frozen=True)
class NNLSResult:
    """The outcome of `nnls`.

    Attributes
    ----------
    x : ndarray of shape (n,) or (n, p)
    residual_norm : float or ndarray of shape (p,)
        ‖Ax − b‖ for each right-hand side.
    iterations : int
        The most pivoting steps that any right-hand side took.
    converged : bool
        Whether every solution meets the optimality conditions.
    """

    x: np.ndarray
    residual_norm: Any
    iterations: int
    converged: bool


@serial_blas()
def nnls(A: Any, B: Any, *, x0: Any = None) -> NNLSResult:
    """Minimize ‖Ax − b‖ over x ≥ 0, exactly, for each column b of B.

    Parameters
    ----------
    A : dense or sparse matrix of shape (m, n)
    B : dense or sparse array of shape (m,) or (m, p)
    x0 : array of the shape of the solution, optional
        A warm start, such as the solution of a nearby problem. It changes only the time taken.
    """
    A, single = _operand(A, "A"), np.ndim(B) == 1
    B = _operand(np.reshape(B, (-1, 1)) if single else B, "B")
    (m, n), p = A.shape, B.shape[1]
    if B.shape[0] != m:
        raise InputError(f"A has {m} rows and B has {B.shape[0]}. They need the same number.")
    if n > MOST_UNKNOWNS:
        raise InputError(
            f"A has {n:,} columns, and nnls takes at most {MOST_UNKNOWNS:,}. "
            "For more, use scipy.optimize.lsq_linear."
        )
    if x0 is not None:
        if np.shape(x0) != (shape := (n,) if single else (n, p)):
            raise InputError(f"x0 has shape {np.shape(x0)}. Give it the solution's, {shape}.")
        x0 = np.reshape(np.asarray(x0, np.float64), (n, p))
        check_entries(x0, "x0", signed=True)

    # With largest entries of 1, no square underflows or overflows.
    sizes = _dense(abs(A).max(axis=0)).ravel()
    sizes[sizes == 0] = 1
    A = A / sizes if isinstance(A, np.ndarray) else A @ sparse.diags_array(1 / sizes)
    gram = _dense(A.T @ A)
    lengths = np.sqrt(np.diag(gram))
    if not isinstance(B, np.ndarray):
        B = B.tocsc()

    @cache
    def reduction() -> tuple[np.ndarray, np.ndarray | None, np.ndarray | None]:
        """A small R with the same minimizers, and the map to its b from b or else from Aᵀb."""
        if isinstance(A, np.ndarray) or m * n <= _DENSE_ENTRIES:
            Q, R = np.linalg.qr(_dense(A))
            return R, Q, None
        R, from_rhs = square_root(gram)
        return R, None, from_rhs

    splitting = Splitting(gram) if x0 is None and p >= PROBLEMS_PER_UNKNOWN * n else None
    x, residual_norm = np.empty((n, p)), np.empty(p)

    def solve(columns: slice) -> tuple[int, bool]:
        b = B[:, columns]
        rhs = _dense(b.T @ A)
        start = None if x0 is None else x0[:, columns].T * sizes
        if splitting is not None:
            start = splitting.guess(rhs)
        solution, exchanges = pivot(gram, rhs, start)
        optimal = True
        for j in np.flatnonzero(exchanges < 0):
            R, Q, from_rhs = reduction()
            b_j = _dense(b[:, [j]]).ravel()
            solution[j] = lawson_hanson(R, b_j @ Q if from_rhs is None else from_rhs @ rhs[j])
            descent = A.T @ (b_j - A @ solution[j])
            violation = np.where(solution[j] > 0, abs(descent), descent)
            optimal &= bool(np.all(violation <= _OPTIMALITY * lengths * np.linalg.norm(b_j)))
        residual_norm[columns] = _residual_norms(A, b, solution, gram, rhs)
        np.divide(solution.T, sizes[:, None], out=x[:, columns])
        return int(abs(exchanges).max()), optimal

    width = max(64, _CHUNK_WORK // (n * n + m) // 8 * 8)
    outcomes = list(thread_map(solve, (slice(j, j + width) for j in range(0, p, width))))
    return NNLSResult(
        x=x[:, 0] if single else x,
        residual_norm=float(residual_norm[0]) if single else residual_norm,
        iterations=max(steps for steps, _ in outcomes),
        converged=all(optimal for _, optimal in outcomes),
    )


def _residual_norms(
    A: Matrix, b: Any, solution: np.ndarray, gram: np.ndarray, rhs: np.ndarray
) -> np.ndarray:
    """‖Ax − b‖ from the Gram matrix, and from the residual itself where that would cancel."""
    b_squared = np.einsum("ij,ij->j", b, b) if isinstance(b, np.ndarray) else (b * b).sum(axis=0)
    squared = b_squared - np.einsum("ij,ij->i", solution, 2 * rhs - solution @ gram)
    magnitude = b_squared + (solution @ np.sqrt(np.diag(gram))) ** 2
    close = np.flatnonzero(squared < 1e-4 * magnitude)
    width = max(1, _DENSE_ENTRIES // A.shape[0])
    for first in range(0, len(close), width):
        columns = close[first : first + width]
        residual = A @ solution[columns].T - _dense(b[:, columns])
        squared[columns] = np.einsum("ij,ij->j", residual, residual)
    return np.sqrt(squared)


def _operand(matrix: Any, name: str) -> Matrix:
    if np.ndim(matrix) != 2 or 0 in np.shape(matrix):
        raise InputError(f"{name} has shape {np.shape(matrix)}. Give a matrix that is not empty.")
    matrix = as_csr(matrix, name) if sparse.issparse(matrix) else real_array(matrix, name)
    matrix = matrix.astype(np.float64, copy=False)
    check_entries(matrix, name, signed=True)
    return matrix


def _dense(matrix: Any) -> np.ndarray:
    return matrix.toarray() if sparse.issparse(matrix) else matrix
