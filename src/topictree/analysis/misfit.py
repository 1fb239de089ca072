"""How badly the topics explain each row."""

import numpy as np
import pyarrow.compute as pc

from topictree.analysis.fitted import Fitted
from topictree.analysis.hierarchy import Level
from topictree.analysis.tables import Rows
from topictree.blocks import Block, Blocks
from topictree.blocks.products import stored_entries
from topictree.blocks.simd import padded
from topictree.models.flat.missing import known

_BACKGROUND = 0.1  # the part of any document that is expected to be about nothing


def misfit(fitted: Fitted, rows: Rows) -> np.ndarray:
    """A number for each row: higher is worse, and NaN where the model knows nothing in it."""
    if fitted.encoding.counts_words:
        return _word_misfit(fitted.hierarchy.levels[-1], rows)
    blocks = Blocks(rows.matrix)
    blocks.attach("weights", fitted.estimator.transform(rows.matrix))
    return blocks.stack(_answer_misfit, fitted.estimator.components_)


def _answer_misfit(block: Block, topics: np.ndarray) -> np.ndarray:
    """The root mean square error of each row, at the size of its fitted answers that suits it."""
    answers, seen = known(block), ~np.isnan(block.X)
    expected = seen * (block.state["weights"] @ topics)
    size = np.vecdot(answers, expected) / np.maximum(np.vecdot(expected, expected), 1e-30)
    errors = answers - size[:, None] * expected
    return np.sqrt(np.vecdot(errors, errors) / np.where(seen.any(axis=1), seen.sum(axis=1), np.nan))


def _word_misfit(level: Level, rows: Rows) -> np.ndarray:
    """exp(−g), where g is the log-likelihood per word that topics gain over word frequencies.

    So it is the ratio of two perplexities, and 1 where topics explain nothing.
    """
    overall = np.maximum(level.shares @ level.topics, 1e-30)
    lift = _BACKGROUND + (1 - _BACKGROUND) * level.topics.T / overall[:, None]
    weights, lengths = rows.weights[-1], rows.matrix.sum(axis=1, dtype=float)
    blocks = Blocks(rows.matrix.astype(np.float32, copy=False))
    blocks.attach("weights", padded(weights, np.float32))
    gain = blocks.stack(_gains, padded(lift, np.float32))
    # Any few words suit some topic, so naming a topic costs what it would take to guess it.
    gain += np.minimum(weights * lengths[:, None], 1) @ np.log(np.maximum(level.shares, 1e-6)) / 2
    words = lengths
    if rows.dataset.texts is not None and lengths.any():
        # A text far longer than its known words implies unknown ones, which no topic explains.
        size = pc.binary_length(rows.dataset.texts).to_numpy()
        words = np.maximum(lengths, size * np.median(lengths[lengths > 0] / size[lengths > 0]) / 2)
    gain += (words - lengths) * np.log(_BACKGROUND)
    return np.exp(-gain / np.where(weights.any(axis=1), words, np.nan))


def _gains(block: Block, lift: np.ndarray) -> np.ndarray:
    lifts = stored_entries(block.X, block.state["weights"], lift)
    lifts.data = block.X.data * np.log(lifts.data + np.float32(1e-30))
    return lifts.sum(axis=1, dtype=float)
