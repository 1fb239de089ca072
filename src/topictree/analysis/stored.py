"""Documents under a model, where they are too many to hold: a part at a time, or a sample."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from scipy import sparse

from topictree.analysis.hierarchy import Hierarchy, Usage, usage_of
from topictree.analysis.tables import Rows, rows_under
from topictree.blocks import Block, Blocks
from topictree.blocks.matrix import contents, joined_rows
from topictree.blocks.stored import StoredBlocks
from topictree.data.encoding import Encoding
from topictree.data.readers.source import joined
from topictree.data.stream import StoredTexts, Stream, without_text

SAMPLE_ROWS = 50_000
_SAMPLE_BYTES = 60_000_000
_SAMPLE_SHARE = 1 / 40  # of the memory: the report makes several copies


class _Weights(NamedTuple):
    raw: list[np.ndarray]
    shape: tuple[int, int]


@dataclass(frozen=True)
class StoredRows:
    """Like `Rows`. It lasts as long as the stream is `stored`."""

    stream: Stream
    tables: Blocks
    counts: Blocks
    weights: Blocks

    @classmethod
    def weighed(
        cls, source: StoredTexts, counts: Blocks, estimator: Any, encoding: Encoding
    ) -> "StoredRows":
        weights = counts.derived(_weigh, estimator, replace(encoding, vocabulary=None))
        return cls(source.stream, source.texts, counts, weights)

    def usage(self, estimator: Any) -> Usage:
        return self.weights.sum(_usage, [t.sum(axis=1) for t in estimator.level_components_])

    def parts(self, hierarchy: Hierarchy, with_counts: bool) -> Iterator[Rows]:
        """All rows in order, without their texts."""
        counts = self.counts.each(contents) if with_counts else iter(())
        pairs = zip(self.tables.each(without_text), self.weights.each(contents), strict=True)
        for table, weights in pairs:
            yield rows_under(hierarchy, self.stream.dataset(table), next(counts, None), weights.raw)

    def sample(self, hierarchy: Hierarchy) -> Rows:
        chosen = _sample_of(self.tables)
        dataset = self.stream.dataset(joined(list(self.tables.each(_chosen_cells, chosen))))
        levels = zip(*self.weights.each(_chosen_weights, chosen), strict=True)
        counts = joined_rows(list(self.counts.each(_chosen_counts, chosen)))
        return rows_under(hierarchy, dataset, counts, list(map(np.concatenate, levels)))


def sampled_counts(counts: Blocks) -> sparse.csr_array:
    return joined_rows(counts.map(_chosen_counts, _sample_of(counts)))


def _sample_of(blocks: Blocks) -> np.ndarray:
    """The same random rows on every run, and all of them if they are few."""
    n_rows = blocks.shape[0]
    assert isinstance(blocks, StoredBlocks)
    room = min(_SAMPLE_BYTES, int(blocks.place.memory * _SAMPLE_SHARE))
    size = min(n_rows, SAMPLE_ROWS, n_rows * room // max(blocks.sum(_size), 1) + 1)
    return np.sort(np.random.default_rng(0).choice(n_rows, size, replace=False, shuffle=False))


def _size(block: Block) -> int:
    if isinstance(block.X, pa.Table):
        return block.X[0].nbytes
    return 8 * block.X.nnz


def _weigh(block: Block, estimator: Any, encoding: Encoding) -> _Weights:
    return _Weights(estimator.level_weights(encoding.weighted(block.X)), block.X.shape)


def _usage(block: Block, sizes: list[np.ndarray]) -> Usage:
    return usage_of(block.X.raw, sizes, counts_words=True)


def _own(block: Block, chosen: np.ndarray) -> np.ndarray:
    rows = chosen - block.first_row
    return rows[(rows >= 0) & (rows < block.X.shape[0])]


def _chosen_cells(block: Block, chosen: np.ndarray) -> pa.Table:
    return block.X.take(_own(block, chosen))


def _chosen_counts(block: Block, chosen: np.ndarray) -> sparse.csr_array:
    return block.X[_own(block, chosen)]


def _chosen_weights(block: Block, chosen: np.ndarray) -> list[np.ndarray]:
    return [level[_own(block, chosen)] for level in block.X.raw]
