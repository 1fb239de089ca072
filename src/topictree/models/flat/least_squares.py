"""One block's part of ‖X − W·topics‖², over its observed cells, whether or not any are missing.

Every function that takes a block first is a step for `Blocks`.
"""

from dataclasses import dataclass

import numpy as np

from topictree.blocks import Block
from topictree.blocks.products import times
from topictree.blocks.simd import padded
from topictree.models.flat.missing import gaps, known
from topictree.solvers.pivoting import solve_normal

_GRAM_ENTRIES = 4_000_000  # the most entries of per-row Gram matrices that `row_weights` holds


@dataclass(frozen=True)
class Basis:
    """Topics as the blocks need them. Make it once for each pass, with `Basis.of`."""

    columns: np.ndarray  # terms × k, `padded`, in the dtype of the data
    exact: np.ndarray  # the same values in float64
    gram: np.ndarray  # k × k

    @classmethod
    def of(cls, topics: np.ndarray, dtype: np.dtype) -> "Basis":
        """From `topics` (k × terms), for data of that dtype."""
        k, columns = len(topics), padded(topics.T, dtype)
        exact = columns if dtype == np.float64 else padded(columns[:, :k], np.float64)
        return cls(columns, exact, exact[:, :k].T @ exact[:, :k])


def normal_equations(
    block: Block, basis: Basis
) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """The `gram` and `rhs` for `solve_normal`, and any ridge in `gram`.

    With gaps, `gram` is (rows, k, k), and a ridge raises its diagonals to the least coverage.
    """
    found, rhs = gaps(block), times(known(block), basis.columns)[:, : len(basis.gram)]
    if found is None:
        return basis.gram, rhs, None
    grams = found.row_grams(basis.exact, basis.gram)
    diagonals = np.einsum("ijj->ij", grams)
    ridge = found.ridge(basis.gram.diagonal(), diagonals)
    diagonals += ridge
    return grams, rhs, ridge if ridge.any() else None


def row_weights(
    block: Block, basis: Basis, start: np.ndarray | None = None, l1: float = 0, l2: float = 0
) -> np.ndarray:
    """The exact minimizers of ½‖x − w·topics‖² + l1 Σw + ½ l2 ‖w‖² over w ≥ 0, in float64.

    Rows with missing cells also have the ridge of `normal_equations`, which is nearly always 0.
    """
    k = len(basis.gram)
    height = max(1, _GRAM_ENTRIES // k**2)
    if gaps(block) is not None and len(block.X) > height:
        parts = [slice(row, row + height) for row in range(0, len(block.X), height)]
        return np.concatenate(
            [
                row_weights(
                    Block(block.X[p], 0), basis, start if start is None else start[p], l1, l2
                )
                for p in parts
            ]
        )
    gram, rhs, _ = normal_equations(block, basis)
    return solve_normal(gram + l2 * np.eye(k) if l2 else gram, rhs - l1 if l1 else rhs, start)


def squared_norm(block: Block) -> float:
    """‖X‖² over the observed cells."""
    X = known(block)
    values = X.ravel() if isinstance(X, np.ndarray) else X.data
    return float(np.einsum("i,i->", values, values, dtype=np.float64))


def residual(block: Block, weights: np.ndarray, basis: Basis) -> np.ndarray:
    """X − W·topics for a dense block, with 0 in the missing cells."""
    fitted = weights.astype(block.X.dtype, copy=False) @ basis.columns[:, : len(basis.gram)].T
    difference = np.subtract(known(block), fitted, out=fitted)
    if (found := gaps(block)) is not None:
        difference *= found.observed
    return difference


def squared_error(block: Block, weights: np.ndarray, basis: Basis) -> float:
    """‖X − W·topics‖² over the observed cells, for any W. Sparse data stays sparse."""
    if isinstance(block.X, np.ndarray):
        difference = residual(block, weights, basis).ravel()
        return float(np.einsum("i,i->", difference, difference, dtype=np.float64))
    weights = weights.astype(np.float64, copy=False)
    rhs = times(block.X, basis.columns)[:, : len(basis.gram)]
    fitted = np.vdot(weights.T @ weights, basis.gram)
    return max(0.0, float(squared_norm(block) - 2 * np.einsum("ij,ij->", weights, rhs) + fitted))


def fitted_times(block: Block, left: np.ndarray, basis: Basis, right: np.ndarray) -> np.ndarray:
    """(left·topics, with 0 in the missing cells)ᵀ·right, terms × k: the model's part of a gradient.

    The data's part is `transposed_times(known(block), right)`.
    """
    columns, found = basis.columns[:, : len(basis.gram)], gaps(block)
    if found is None:
        return columns @ (left.T @ right).astype(columns.dtype, copy=False)
    fitted = left.astype(columns.dtype, copy=False) @ columns.T
    fitted *= found.observed
    return fitted.T @ right.astype(columns.dtype, copy=False)
