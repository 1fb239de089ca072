"""Each topic's coherence, exclusivity and anchor."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from topictree.analysis.coherence import correlation_coherence, npmi_coherence
from topictree.analysis.fitted import phrases
from topictree.analysis.hierarchy import Hierarchy
from topictree.analysis.terms import FAINT, largest
from topictree.data.encoding import Encoding
from topictree.models.scaling import as_shares

_SCORED = 10
_ANCHOR_FLOOR = 0.02  # of the weight of the topic's strongest term: rarer terms are pure by luck


def quality_table(hierarchy: Hierarchy, matrix: Any, level: int | None) -> pd.DataFrame:
    """A row for each topic. Without a `matrix`, coherence and coverage are NaN."""
    encoding, tables, tops = hierarchy.encoding, [], []
    single = ~phrases(encoding)
    for depth in hierarchy.depths(level):
        topics = hierarchy.levels[depth]
        strength = abs(topics.topics) * single  # a phrase always goes with its own words
        top = scored_terms(strength, encoding)
        own = np.take_along_axis(as_shares(strength.T).T, top, axis=1) * (top >= 0)
        uses = strength * topics.shares[:, None] if encoding.counts_words else strength
        floor = _ANCHOR_FLOOR * strength.max(axis=1, keepdims=True) + 1e-30
        sureness = as_shares(uses.T).T * strength / (strength + floor)
        columns = {
            "topic": topics.ids,
            "level": depth,
            "name": hierarchy.names[depth],
            "exclusivity": own.sum(axis=1, dtype=float) / np.maximum((top >= 0).sum(axis=1), 1),
            "anchor": [encoding.labels[term] for term in sureness.argmax(axis=1)],
        }
        tables.append(pd.DataFrame(columns))
        tops.append(top)
    table = pd.concat(tables, ignore_index=True)
    coherence: Any = np.nan
    coverage: Any = np.nan
    if matrix is not None:
        score = npmi_coherence if sparse.issparse(matrix) else correlation_coherence
        coherence, coverage = score(matrix, np.vstack(tops))
    table.insert(3, "coherence", coherence)
    table.insert(4, "coverage", coverage)
    return table


def scored_terms(strength: np.ndarray, encoding: Encoding) -> np.ndarray:
    """Each topic's ten likeliest words, or its clear questions, padded with -1."""
    top = largest(strength, _SCORED)
    weights = np.take_along_axis(strength, top, axis=1)
    return np.where(weights > (0 if encoding.counts_words else FAINT) * weights[:, :1], top, -1)
