"""From a topic to its terms, and from a term to its topics."""

from difflib import get_close_matches

import numpy as np
import pandas as pd
import pyarrow as pa

from topictree.analysis.hierarchy import Hierarchy
from topictree.analysis.terms import frex, largest, relevance
from topictree.data.encoding import Encoding
from topictree.errors import InputError, nonnegative, one_of
from topictree.models.scaling import as_shares

_RANKINGS = "relevance", "probability", "frex"


def best_terms(
    hierarchy: Hierarchy, topic: str, count: int, by: str, balance: float
) -> pd.DataFrame:
    """A topic's best terms, with their `weight` in it and the `score` that ranks them."""
    one_of(by := str(by).lower(), "by", _RANKINGS)
    balance = nonnegative(balance, "relevance", 1)
    depth, index = hierarchy.locate(topic)
    level, encoding = hierarchy.levels[depth], hierarchy.encoding
    strength = abs(level.topics)
    scores = strength[index]
    if by == "frex":
        scores = frex(strength, index)
    elif by == "relevance" and encoding.counts_words:
        scores = relevance(strength, level.shares, balance)[index]
    best = largest(np.where(strength[index] > 0, scores, -1)[None], count)[0]
    best, labels = best[strength[index, best] > 0], encoding.labels
    terms = [labels[term] for term in best]
    return pd.DataFrame({"term": terms, "weight": level.topics[index, best], "score": scores[best]})


def topics_of(hierarchy: Hierarchy, query: str, level: int | None, count: int) -> pd.DataFrame:
    """The topics that take the largest part of the query's terms, at each level asked for."""
    terms, tables = _terms_of(query, hierarchy.encoding), []
    for depth in hierarchy.depths(level):
        topics = hierarchy.levels[depth]
        uses = abs(topics.topics[:, terms].T)
        parts = as_shares(uses * topics.shares if hierarchy.encoding.counts_words else uses)
        table = pd.DataFrame({"topic": topics.ids, "level": depth, "name": hierarchy.names[depth]})
        tables.append(table.assign(score=parts.mean(axis=0)).nlargest(count, "score"))
    return pd.concat(tables).query("score > 0").reset_index(drop=True)


def _terms_of(query: str, encoding: Encoding) -> np.ndarray:
    if not isinstance(query, str) or not query.strip():
        raise InputError(f"Give a word, a phrase or a text to look for, not {query!r}.")
    wanted = " ".join(query.casefold().split())
    if encoding.vocabulary is not None:
        found = encoding.vocabulary.count(pa.chunked_array([[query]], pa.large_string())).indices
    else:
        names = [
            (t.casefold(), v.casefold())
            for t, v in zip(encoding.terms, encoding.labels, strict=True)
        ]
        found = np.flatnonzero([wanted in pair for pair in names])
        if not len(found) and encoding.counts_words:
            found = np.flatnonzero([term in wanted.split() for term, _ in names])
        elif not len(found):
            found = np.flatnonzero([wanted in label for _, label in names])
    if not len(found):
        close = get_close_matches(wanted[:100], encoding.labels, 1)
        advice = f"Did you mean {close[0]!r}?" if close else "Try other words."
        raise InputError(f"The model knows no term in {query[:60]!r}. {advice}")
    return found
