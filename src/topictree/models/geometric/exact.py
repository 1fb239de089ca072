"""Exact NMF: a factorization with no error, or a proof that there is none.

The question is NP-hard (Vavasis 2009), so past rank 2 it is asked only of tiny matrices.
"""

from dataclasses import dataclass
from numbers import Real
from time import monotonic
from typing import Any, Literal, TypeAlias

import numpy as np
from scipy import optimize, sparse

from topictree.blocks import serial_blas
from topictree.blocks.checks import as_csr, check_entries
from topictree.errors import InputError, whole_number
from topictree.models.geometric import inequalities

Factors: TypeAlias = tuple[np.ndarray, np.ndarray]

MOST_CELLS = 25_000_000
MOST_LINES = 20  # rows or columns, past rank 2
_TOLERANCE = 1e-10  # of an entry, once each row's and each column's largest is about 1
_SPARE_DIRECTIONS = 20
_STARTS = 20
_ROUNDS, _STEPS = 8, 40  # the clock is read between rounds of steps


@dataclass(frozen=True)
class ExactFactorization:
    """The answer of `exact_nmf`.

    Attributes
    ----------
    status : {"found", "none", "unknown"}
    reason : str
        How the answer was reached.
    W : ndarray of shape (rows, rank), or None
    H : ndarray of shape (rank, columns), or None
        Nonnegative, and checked: no entry of WH is further from X's than 1e-10 times the largest
        in its row. A rank that is not needed leaves zeros.
    """

    status: Literal["found", "none", "unknown"]
    reason: str
    W: np.ndarray | None = None
    H: np.ndarray | None = None


@serial_blas()
def exact_nmf(X: Any, rank: int, *, time_limit: float = 10.0) -> ExactFactorization:
    """Decide whether X = WH for some nonnegative W and H with that inner dimension.

    Parameters
    ----------
    X : array-like of shape (rows, columns)
        Nonnegative. Unless the ordinary rank of X is at most 2 or above `rank`, it may have at most
        20 distinct rows and columns.
    rank : int
    time_limit : float
        Seconds after which the search gives "unknown". A proof needs the `exact` extra.
    """
    matrix, deadline = _checked(X, rank, time_limit), monotonic() + time_limit
    if not matrix.any():
        zeros = np.zeros((len(matrix), rank)), np.zeros((rank, matrix.shape[1]))
        return ExactFactorization("found", "X holds only zeros.", *zeros)
    rows, row_of = _distinct(matrix)
    core, column_of = _distinct(rows.T)
    core = core.T
    # Powers of two change no digit, so a proof for the scaled matrix holds for X.
    row_scale = _power_of_two(core.max(axis=1, keepdims=True))
    column_scale = _power_of_two((core / row_scale).max(axis=0))
    answer = _decide(core / row_scale / column_scale, int(rank), deadline)
    if answer.W is None or answer.H is None:
        return answer
    W, H = np.zeros((len(matrix), rank)), np.zeros((rank, matrix.shape[1]))
    used = len(answer.H)
    W[:, :used], H[:used] = (answer.W * row_scale)[row_of], (answer.H * column_scale)[:, column_of]
    return ExactFactorization("found", answer.reason, W, H)


def _decide(X: np.ndarray, rank: int, deadline: float) -> ExactFactorization:
    m, n = X.shape
    if rank >= min(m, n):
        factors = (np.eye(m), X) if m < n else (X, np.eye(n))
        return ExactFactorization(
            "found", "X has no more distinct rows or columns than that.", *factors
        )
    if _verified(X, factors := closed_form(X, min(rank, 2))):
        return ExactFactorization("found", "The outermost columns of X span the others.", *factors)
    rng = np.random.default_rng(0)
    if (least := _least_rank(X, rank + 1, rng)) > rank:
        return ExactFactorization("none", f"The ordinary rank of X is above {rank}.")
    if rank <= 2:
        return ExactFactorization("unknown", f"X is too near to rank {rank} for floats to tell.")
    if max(m, n) > MOST_LINES:
        raise InputError(
            f"Past rank 2, X may have {MOST_LINES} distinct rows and columns, not {m:,} and {n:,}. "
            "Use SeparableNMF or NMF."
        )
    halfway = (monotonic() + deadline) / 2
    for _ in range(_STARTS):
        if monotonic() < halfway and _verified(X, factors := local_search(X, rank, rng, halfway)):
            return ExactFactorization("found", "A local search reached no error.", *factors)
    verdict = inequalities.decide(X, rank, least, deadline)
    if verdict.factors is not None and _verified(X, verdict.factors):
        return ExactFactorization("found", verdict.reason, *verdict.factors)
    if verdict.factors is not None:
        return ExactFactorization("unknown", "The solver's factors did not survive rounding.")
    return ExactFactorization("none" if verdict.impossible else "unknown", verdict.reason)


def closed_form(X: np.ndarray, rank: int) -> Factors:
    """If X has rank 2, its columns over their sums lie on a segment. W holds the two ends."""
    sums = X.sum(axis=0)
    used = np.flatnonzero(sums)
    points = X[:, used] / sums[used]
    first = points[:, [np.argmax(np.square(points - points[:, :1]).sum(axis=0))]]
    distances = np.linalg.norm(points - first, axis=0)
    if rank == 1 or not distances.any():
        return first, sums[None]
    along = np.zeros(len(sums))
    along[used] = distances / distances.max()
    return np.hstack([first, points[:, [distances.argmax()]]]), np.array([1 - along, along]) * sums


def local_search(X: np.ndarray, rank: int, rng: np.random.Generator, deadline: float) -> Factors:
    """Gauss–Newton from a random start, on the square roots of the factors' entries."""
    m, n = X.shape

    def split(roots: np.ndarray) -> Factors:
        return roots[: m * rank].reshape(m, rank) ** 2, roots[m * rank :].reshape(rank, n) ** 2

    def residual(roots: np.ndarray) -> np.ndarray:
        return (np.matmul(*split(roots)) - X).ravel()

    def jacobian(roots: np.ndarray) -> np.ndarray:
        W, H = split(roots)
        return np.hstack([np.kron(np.eye(m), H.T), np.kron(W, np.eye(n))]) * 2 * roots

    roots = rng.random((m + n) * rank) * rank**-0.25
    for _ in range(_ROUNDS):
        fit = optimize.least_squares(
            residual, roots, jacobian, ftol=1e-5, xtol=1e-15, gtol=1e-15, max_nfev=_STEPS
        )
        roots = fit.x
        if fit.success or monotonic() > deadline:
            break
    return split(roots)


def _least_rank(X: np.ndarray, limit: int, rng: np.random.Generator) -> int:
    """A rank, up to `limit`, that every matrix within the tolerance of X has."""
    span = np.linalg.qr(X @ rng.standard_normal((X.shape[1], limit + _SPARE_DIRECTIONS))).Q
    # A projection lowers singular values, and a change in the entries moves them by this at most.
    values = np.linalg.svd(span.T @ X, compute_uv=False)[:limit]
    return int((values > _TOLERANCE * X.size**0.5).sum())


def _verified(X: np.ndarray, factors: Factors) -> bool:
    W, H = factors
    return bool(min(W.min(), H.min()) >= 0 and abs(W @ H - X).max() <= _TOLERANCE / 2)


def _distinct(X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct rows, and the place of each row among them."""
    rows, places = np.unique(X, axis=0, return_inverse=True)
    return rows, places.ravel()


def _power_of_two(values: np.ndarray) -> np.ndarray:
    return np.ldexp(1.0, np.frexp(values)[1] - 1)


def _checked(X: Any, rank: int, time_limit: float) -> np.ndarray:
    whole_number(rank, "rank")
    if not isinstance(time_limit, Real) or not 0 < float(time_limit) < 1e6:
        raise InputError(f"time_limit must be above 0 and under 1e6 seconds, not {time_limit!r}.")
    try:
        matrix = as_csr(X) if sparse.issparse(X) else np.asarray(X, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"X must be a matrix of numbers ({error}).") from error
    if matrix.ndim != 2 or 0 in matrix.shape:
        raise InputError(f"X must be a matrix with some entries, not of shape {matrix.shape}.")
    if max(matrix.shape[0] * matrix.shape[1], int(rank) * max(matrix.shape)) > MOST_CELLS:
        raise InputError(f"X and its factors may have {MOST_CELLS:,} cells. Use SeparableNMF.")
    check_entries(matrix)
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray().astype(np.float64)
