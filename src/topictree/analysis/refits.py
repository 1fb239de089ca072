"""The same model fitted to parts of the data, and how well its topics come back."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from topictree.analysis.fitted import Fitted, examples_of, fit_estimator, progress
from topictree.analysis.hierarchy import Hierarchy, Level, arrange
from topictree.analysis.matching import SAME_TOPIC, matched
from topictree.models.base import FewerTopicsWarning


@dataclass(frozen=True)
class Refit:
    """A tree of some of the rows. Each list has an entry for each level of the model's tree."""

    tree: Hierarchy
    depths: list[int]  # the level here; edits can give two of the model's levels one size
    partners: list[np.ndarray]  # each of the model's topics' counterpart here, or -1
    similarities: list[np.ndarray]  # to that counterpart
    parents: list[np.ndarray]  # the model's topic whose counterpart is its parent, or -1

    def level(self, depth: int) -> Level:
        return self.tree.levels[self.depths[depth]]


def refit(fitted: Fitted, matrix: Any, rng: np.random.Generator, labels: Any = None) -> Refit:
    """A tree of the same terms and sizes, matched to that of `fitted`."""
    sizes = [len(level.ids) for level in fitted.hierarchy.levels]
    wanted, encoding = sorted(set(sizes)), fitted.encoding
    estimator = clone(fitted.estimator).set_params(levels=wanted, random_state=rng.integers(2**31))
    if anchors := getattr(estimator, "anchors", None):
        used = matrix.sum(axis=0) > 0
        known = ([word for word in words if used[word]] for words in anchors)
        estimator.set_params(anchors=list(filter(None, known))[: wanted[-1]])
    examples = examples_of(matrix, encoding) if labels is None else matrix
    with warnings.catch_warnings(action="ignore", category=FewerTopicsWarning):
        fit_estimator(estimator, encoding, examples, labels)
    raw = estimator.level_weights(encoding.weighted(matrix))
    tree = arrange(estimator.level_components_, estimator.links_, raw, encoding)
    return _matched_to(fitted.hierarchy, tree, [wanted.index(size) for size in sizes])


def stability_table(
    fitted: Fitted, matrix: Any, labels: Any, n_refits: int, rng: np.random.Generator
) -> pd.DataFrame:
    """How well each topic, and its link to its parent, come back from random halves of the rows.

    A half varies about the whole as much as a bootstrap sample does, and repeats no row.
    """
    hierarchy, n_rows = fitted.hierarchy, matrix.shape[0]
    top, *lower = hierarchy.levels
    parents = np.concatenate([[-1] * len(top.ids), *(v.memberships.argmax(axis=1) for v in lower)])
    scores, links = [], []
    for number in range(n_refits):
        progress.info(f"Refit {number + 1} of {n_refits}")
        if number % 2 == 0:
            halves = np.array_split(rng.permutation(n_rows), 2)
        rows = np.sort(halves[number % 2])
        half = refit(fitted, matrix[rows], rng, labels if labels is None else labels[rows])
        scores.append(np.concatenate(half.similarities))
        links.append(np.concatenate(half.parents) == parents)
    table = pd.DataFrame(
        (id, depth, name, id.rpartition(".")[0] or None)
        for depth, level in enumerate(hierarchy.levels)
        for id, name in zip(level.ids, hierarchy.names[depth], strict=True)
    ).set_axis(["topic", "level", "name", "parent"], axis=1)
    return table.assign(
        stability=np.mean(scores, axis=0),
        found=np.mean(np.array(scores) >= SAME_TOPIC, axis=0),
        link_stability=np.where(parents >= 0, np.mean(links, axis=0), np.nan),
    )


def _matched_to(whole: Hierarchy, tree: Hierarchy, depths: list[int]) -> Refit:
    pairs = [
        matched(level.topics, tree.levels[depth].topics, whole)
        for level, depth in zip(whole.levels, depths, strict=True)
    ]
    partners, similarities = map(list, zip(*pairs, strict=True))
    parents = [np.full(len(partners[0]), -1)]
    for own in range(1, len(depths)):
        ancestors = partners[own]
        for depth in range(depths[own], depths[own - 1], -1):
            ancestors = tree.levels[depth].memberships.argmax(axis=1)[ancestors]
        above = (ancestors[:, None] == partners[own - 1]).argmax(axis=1)
        parents.append(np.where(partners[own] >= 0, above, -1))
    return Refit(tree, depths, partners, similarities, parents)
