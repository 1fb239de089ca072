"""A matrix as fixed blocks of rows."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import reduce
from itertools import accumulate, chain, pairwise
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np
from scipy import sparse

from topictree.blocks.pool import thread_map

Matrix: TypeAlias = np.ndarray | sparse.csr_array
Result = TypeVar("Result")

_FEWEST_ENTRIES = 20_000  # below this, waking a thread costs more than the block's work
_MOST_ENTRIES = 4_000_000
_ENTRIES_PER_COLUMN = 24  # each block returns a columns × topics sum, which must stay cheap
_DENSE_ENTRIES = 250_000  # a dense block of this size stays in cache between its products


@dataclass
class Block:
    """Consecutive rows of the matrix, and what a fit keeps about them between passes."""

    X: Any  # a C-ordered array, or a CSR array with int32 indices
    first_row: int
    state: dict[str, Any] = field(default_factory=dict)


class Outline(NamedTuple):
    shape: tuple[int, int]
    dtype: Any


class Span(NamedTuple):
    """Where a block lies: among the parts that it came with, and among the rows."""

    part: int
    first_row: int
    n_rows: int


class Blocks:
    """The only way in which a fit touches its data.

    A step is a module-level function `step(block, *shared)`. It may change `block.state`, and never
    changes `shared`. The split depends on the matrix alone and results are added in block order,
    so no result depends on the number of threads. These blocks are in memory; stored.py runs the
    same steps on blocks on disk or on a cluster.
    """

    shape: tuple[int, int]
    dtype: Any

    def __init__(self, X: Matrix) -> None:
        self.shape, self.dtype = X.shape, X.dtype
        self._blocks = [
            Block(row_range(X, start, stop), start) for start, stop in pairwise(_bounds(X))
        ]

    @staticmethod
    def of_parts(parts: Iterable[Any]) -> "Blocks":
        """Blocks that are given one by one: matrices, or anything else with a `shape`."""
        blocks, parts = Blocks.__new__(Blocks), list(parts)
        spans = blocks._lay_out([outline(part) for part in parts])
        blocks._blocks = [Block(parts[span.part], span.first_row) for span in spans]
        return blocks

    @property
    def n_blocks(self) -> int:
        return len(self._blocks)

    def each(self, step: Callable[..., Result], *shared: Any) -> Iterator[Result]:
        """Like `map`, but a few blocks at a time, for results as large as the data.

        Stored blocks keep no record of such a step, so nothing may rest on what it does to them.
        """
        return thread_map(lambda block: step(block, *shared), self._blocks)

    def map(self, step: Callable[..., Result], *shared: Any) -> list[Result]:
        """The step's result for each block."""
        return list(self.each(step, *shared))

    def sum(self, step: Callable[..., Result], *shared: Any) -> Result:
        """Add up the step's results: numbers, arrays that it no longer needs, or tuples of both."""
        return reduce(add, self.each(step, *shared))

    def stack(self, step: Callable[..., np.ndarray], *shared: Any) -> np.ndarray:
        """Join the results of a step that returns one row for each of the block's rows."""
        parts = self.each(step, *shared)
        first, row = next(parts), 0
        stacked = np.empty((self.shape[0], *first.shape[1:]), first.dtype)
        for part in chain([first], parts):
            stacked[row : row + len(part)] = part
            row += len(part)
        return stacked

    def derived(self, step: Callable[..., Any], *shared: Any) -> "Blocks":
        """The matrix whose blocks are the step's results, with no state."""
        return Blocks.of_parts(self.each(step, *shared))

    def attach(self, name: str, values: np.ndarray) -> None:
        """Give each block a copy of its rows of `values`, as `block.state[name]`."""
        for block in self._blocks:
            block.state[name] = values[block.first_row : block.first_row + block.X.shape[0]].copy()

    def __getitem__(self, kept: np.ndarray) -> "Blocks":
        """The rows that a mask marks."""
        self.attach("kept", kept)
        return Blocks(joined_rows(self.map(kept_rows)))  # split afresh, for blocks worth a step

    def _lay_out(self, outlines: Sequence[Outline]) -> list[Span]:
        """Take on the shape of these parts, and number the rows of those that have any."""
        sizes = [part.shape[0] for part in outlines]
        firsts = list(accumulate(sizes, initial=0))
        self.shape = firsts[-1], outlines[0].shape[1] if outlines else 0
        self.dtype = outlines[0].dtype if outlines else None
        return [Span(index, firsts[index], size) for index, size in enumerate(sizes) if size]


def as_blocks(X: Matrix | Blocks) -> Blocks:
    return X if isinstance(X, Blocks) else Blocks(X)


def contents(block: Block) -> Any:
    """The step that gives a block's data."""
    return block.X


def outline(part: Any) -> Outline:
    return Outline(part.shape, getattr(part, "dtype", None))


def add(total: Any, part: Any) -> Any:
    if isinstance(total, tuple):
        return tuple(add(*pair) for pair in zip(total, part, strict=True))
    total += part
    return total


def joined_rows(parts: Sequence[Matrix]) -> Matrix:
    if len(parts) == 1:
        return parts[0]
    dense = isinstance(parts[0], np.ndarray)
    return np.concatenate(parts) if dense else sparse.vstack(parts, format="csr")


def kept_rows(block: Block) -> Matrix:
    return block.X[block.state.pop("kept")]


def _bounds(X: Matrix) -> list[int]:
    """The first rows of a power-of-two number of blocks of equal work, and the end."""
    n_rows, n_columns = X.shape
    if isinstance(X, np.ndarray):
        work, wanted = np.arange(n_rows + 1), min(X.size / _DENSE_ENTRIES, n_rows / 256)
    else:
        work = X.indptr + np.arange(n_rows + 1)
        size = max(4 * _FEWEST_ENTRIES, _ENTRIES_PER_COLUMN * n_columns)
        wanted = X.nnz / min(size, _MOST_ENTRIES)
    fewest = 2 if X.size >= 2 * _FEWEST_ENTRIES else 1
    count = 2 ** int(np.log2(max(wanted, fewest)))
    inner = np.searchsorted(work, np.linspace(0, work[-1], count + 1)[1:-1])
    return [0, *np.unique(inner[inner < n_rows]).tolist(), n_rows]


def row_range(X: Matrix, start: int, stop: int) -> Matrix:
    """The rows, sharing memory with X where kernels can read it as it is."""
    if isinstance(X, np.ndarray):
        return np.require(X[start:stop], requirements=["C", "W"])
    entries = slice(X.indptr[start], X.indptr[stop])
    # The constructor would copy a view that is much smaller than its base.
    rows = sparse.csr_array((stop - start, X.shape[1]), dtype=X.dtype)
    rows.data = np.require(X.data[entries], requirements=["C", "W"])
    rows.indices = np.require(X.indices[entries], np.int32, ["C", "W"])
    rows.indptr = (X.indptr[start : stop + 1] - X.indptr[start]).astype(np.int32)
    return rows
