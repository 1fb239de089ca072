"""The leading eigenvectors of a symmetric operator, and products of tall matrices."""

from collections.abc import Callable, Iterator
from functools import reduce
from typing import NamedTuple

import numpy as np

from topictree.blocks import thread_map

Operator = Callable[[np.ndarray], np.ndarray]

_PART_ENTRIES = 500_000


class Ritz(NamedTuple):
    """Estimates of eigenvalues, in rising order. Their eigenvectors are `basis @ vectors`."""

    values: np.ndarray
    vectors: np.ndarray
    basis: np.ndarray  # orthonormal columns
    image: np.ndarray  # the operator times them

    def leading(self, count: int, negligible: float) -> np.ndarray:
        """The largest `vectors`, each over the root of its value."""
        kept = np.flatnonzero(self.values > negligible * abs(self.values).max())[::-1][:count]
        return self.vectors[:, kept] / np.sqrt(self.values[kept])


def subspace_iteration(operator: Operator, start: np.ndarray) -> Iterator[Ritz]:
    """Ever better estimates, for as long as the operator leaves anything of the columns."""
    image = start
    # Gram matrices are far faster, but lose the small values that float64 is chosen for.
    while (basis := np.linalg.qr(image).Q if image.dtype == float else orthonormal(image)[0]).size:
        image = operator(basis)
        yield Ritz(*np.linalg.eigh(inner(basis, image)), basis, image)


def orthonormal(columns: np.ndarray, negligible: float = 1e-6) -> tuple[np.ndarray, np.ndarray]:
    """The left singular vectors, and their values in rising order, if their squares count."""
    squares, vectors = np.linalg.eigh(inner(columns, columns))
    kept = squares > negligible * squares[-1]
    values = np.sqrt(squares[kept])
    return tall_times(columns, (vectors[:, kept] / values).astype(columns.dtype)), values


def inner(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """leftᵀ right, as float64."""
    products = thread_map(lambda rows: left[rows].T @ right[rows], _parts(left))
    return reduce(np.add, (product.astype(np.float64) for product in products))


def tall_times(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """left @ right, on several threads if it is large."""
    if left.size <= _PART_ENTRIES:
        return left @ right
    product = np.empty((len(left), *right.shape[1:]), np.result_type(left, right))
    list(thread_map(lambda rows: np.matmul(left[rows], right, out=product[rows]), _parts(left)))
    return product


def _parts(matrix: np.ndarray) -> list[slice]:
    height = -(-len(matrix) // (1 << (matrix.size // _PART_ENTRIES).bit_length()))
    return [slice(first, first + height) for first in range(0, len(matrix), height)]
