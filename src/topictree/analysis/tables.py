"""Results as tables."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from topictree.analysis.hierarchy import Hierarchy
from topictree.data.dataset import Dataset
from topictree.data.survey import question_table
from topictree.models.base import level_index
from topictree.models.scaling import as_shares


@dataclass(frozen=True)
class Rows:
    """Documents or respondents under a model. They are never saved with it."""

    dataset: Dataset
    matrix: Any  # rows × terms, before any tf-idf
    weights: list[np.ndarray]  # rows × topics for each level, in the order of the IDs


def rows_under(hierarchy: Hierarchy, dataset: Dataset, matrix: Any, raw: list[np.ndarray]) -> Rows:
    """From the estimator's weights at each of its levels."""
    levels = enumerate(hierarchy.levels)
    return Rows(dataset, matrix, [hierarchy.row_weights(raw[v.source], d) for d, v in levels])


def topic_table(hierarchy: Hierarchy, level: int | None = None) -> pd.DataFrame:
    """One level's topics, or all topics with each parent followed by its children."""
    rows = []
    for depth in hierarchy.depths(level):
        topics = hierarchy.levels[depth]
        for index, topic in enumerate(topics.ids):
            parents = hierarchy.parents(depth, index)
            rows.append(
                {
                    "topic": topic,
                    "level": depth,
                    "parent": parents[0][0] if parents else None,
                    "name": hierarchy.names[depth][index],
                    "share": topics.shares[index],
                    "terms": hierarchy.terms[depth][index],
                    "parents": dict(parents),
                }
            )
    rows.sort(key=lambda row: [int(number) for number in str(row["topic"])[1:].split(".")])
    return pd.DataFrame(rows)


def term_table(hierarchy: Hierarchy, level: int, explained: Sequence[np.ndarray]) -> pd.DataFrame:
    """Each term's main topic at a level, and its weight in every topic there."""
    depth = level_index(level, len(hierarchy.levels))
    topics, encoding = hierarchy.levels[depth], hierarchy.encoding
    if encoding.codebook is not None:
        return question_table(topics.topics, explained[depth], encoding.codebook, topics.ids)
    table = pd.DataFrame(topics.topics.T, pd.Index(encoding.terms, name="term"), topics.ids)
    uses = as_shares(topics.topics).T * topics.shares
    table.insert(0, "topic", _main(uses, topics.ids))
    return table


def document_table(hierarchy: Hierarchy, rows: Rows) -> pd.DataFrame:
    """Each row's main topic at every level, and its weight in every topic."""
    finest, weights = hierarchy.levels[-1], rows.weights[-1]
    columns = {
        "topic": _main(weights, finest.ids),
        "name": _main(weights, hierarchy.names[-1]),
        "weight": weights.max(axis=1),
    }
    for depth, (level, weights) in enumerate(zip(hierarchy.levels, rows.weights, strict=True)):
        if level is not finest:
            columns[f"level_{depth}"] = _main(weights, level.ids)
    every = [
        pd.DataFrame(weights, columns=level.ids)
        for level, weights in zip(hierarchy.levels, rows.weights, strict=True)
    ]
    table = pd.concat([pd.DataFrame(columns), *every], axis=1)
    if (name := rows.dataset.id_column) is not None:
        table.insert(0, "id" if name in table else name, rows.dataset.column(name).array)
    return table


def _main(weights: np.ndarray, labels: list[str]) -> pd.api.extensions.ExtensionArray:
    """The label of each row's largest weight, and a missing value for a row of zeros."""
    largest = np.where(weights.any(axis=1), weights.argmax(axis=1), -1)
    return pd.Series(labels).array.take(largest, allow_fill=True)
