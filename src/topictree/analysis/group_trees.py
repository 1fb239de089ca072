"""Two groups' own trees, each matched to the tree of all rows."""

from typing import Any

import numpy as np
import pandas as pd

from topictree.analysis.fitted import Fitted, progress
from topictree.analysis.hierarchy import Hierarchy
from topictree.analysis.matching import similarities
from topictree.analysis.refits import Refit, refit

_CLEAR_MOVE = 2.0  # a term's weight in its own topic, over that in the other group's choice
_RECOGNIZABLE = 0.5  # a similarity; between less alike topics, every term would seem to move


def chance_similarities(
    fitted: Fitted,
    matrix: Any,
    groups: list[np.ndarray],
    clusters: np.ndarray,
    n_splits: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Splits × topics: `alike`, when the two groups' clusters are dealt out again at random."""
    rows, sides = np.concatenate(groups), np.repeat([0, 1], [len(group) for group in groups])
    units, unit_of = np.unique(2 * clusters[rows] + sides, return_inverse=True)
    splits = []
    for number in range(n_splits):
        progress.info(f"Random split {number + 1} of {n_splits}")
        dealt = rng.permutation(units % 2)[unit_of]
        pair = [refit(fitted, matrix[np.sort(rows[dealt == side])], rng) for side in (0, 1)]
        splits.append(alike(fitted.hierarchy, *pair))
    return np.array(splits)


def alike(whole: Hierarchy, first: Refit, second: Refit) -> np.ndarray:
    """For every topic of `whole`, the similarity of its two counterparts, or 0 if one is absent."""
    return np.concatenate([_alike(whole, first, second, depth) for depth in whole.depths(None)])


def match_table(whole: Hierarchy, first: Refit, second: Refit, chance: np.ndarray) -> pd.DataFrame:
    """A row for each topic of `whole`, with its counterparts and a permutation test of them."""
    tables = []
    for depth, level in enumerate(whole.levels):
        table = pd.DataFrame({"topic": level.ids, "level": depth, "name": whole.names[depth]})
        for side, fit in ("first", first), ("second", second):
            own, names = fit.level(depth), fit.tree.names[fit.depths[depth]]
            columns = pd.DataFrame(
                {side: own.ids, f"{side}_name": names, f"{side}_share": own.shares}
            )
            table = table.join(columns.reindex(fit.partners[depth]).reset_index(drop=True))
        same = first.parents[depth] == second.parents[depth]
        known = (first.parents[depth] >= 0) & (second.parents[depth] >= 0)
        tables.append(table.assign(same_parent=pd.Series(same, dtype="boolean").where(known)))
    similarity = alike(whole, first, second)
    return pd.concat(tables, ignore_index=True).assign(
        similarity=similarity,
        by_chance=np.median(chance, axis=0),
        p=(1 + (chance <= similarity + 1e-6).sum(axis=0)) / (1 + len(chance)),
    )


def move_table(whole: Hierarchy, first: Refit, second: Refit) -> pd.DataFrame:
    """Terms that clearly belong to one topic in the first group, and to another in the second."""
    encoding, tables = whole.encoding, []
    terms = np.arange(len(encoding.terms))
    for depth, level in enumerate(whole.levels):
        shared = _alike(whole, first, second, depth) >= _RECOGNIZABLE
        ours, theirs = (_uses(fit, depth, encoding.counts_words) for fit in (first, second))
        here, there = ours.argmax(axis=0), theirs.argmax(axis=0)
        leaves = ours[here, terms] > _CLEAR_MOVE * ours[there, terms]
        arrives = theirs[there, terms] > _CLEAR_MOVE * theirs[here, terms]
        columns = {
            "term": encoding.labels,
            "level": depth,
            "topic": np.array(level.ids)[here],
            "moves_to": np.array(level.ids)[there],
            "weight": np.minimum(ours[here, terms], theirs[there, terms]),
        }
        tables.append(pd.DataFrame(columns)[leaves & arrives & shared[here] & shared[there]])
    return pd.concat(tables).sort_values("weight", ascending=False, ignore_index=True)


def _alike(whole: Hierarchy, first: Refit, second: Refit, depth: int) -> np.ndarray:
    similarity = similarities(first.level(depth).topics, second.level(depth).topics, whole)
    return np.pad(similarity, (0, 1))[first.partners[depth], second.partners[depth]]


def _uses(fit: Refit, depth: int, words: bool) -> np.ndarray:
    """How much of each term the counterpart of each topic supplies."""
    level, partners = fit.level(depth), fit.partners[depth]
    uses = abs(level.topics) * (level.shares[:, None] if words else 1)
    return uses[partners] * (partners >= 0)[:, None]
