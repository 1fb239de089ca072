"""The tree as users see it: topics in the order of their IDs, whatever method found them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import TypeAlias

import numpy as np

from topictree.analysis.terms import covering_terms, name_of, top_terms
from topictree.data.encoding import Encoding
from topictree.data.survey import question_weights
from topictree.errors import InputError
from topictree.models.base import level_index
from topictree.models.scaling import as_shares
from topictree.models.subspace import tall_times

_VISIBLE_LINK = 0.05

# For each level, two sums over rows: of the topics' weights, and of their parts in a row.
Usage: TypeAlias = tuple[tuple[np.ndarray, np.ndarray], ...]


@dataclass(frozen=True)
class Level:
    ids: list[str]
    given_names: list[str]  # "" where the user gave none
    shares: np.ndarray  # of all rows' weights; they sum to 1
    topics: np.ndarray  # topics × terms: probabilities for words, signed weights for questions
    memberships: np.ndarray  # topics × parents, rows summing to 1; no columns at the top
    from_model: np.ndarray  # the estimator's topics × these: carries a row's weights over
    source: int  # the estimator's level that it carries them from; a finer one after an edit


@dataclass(frozen=True)
class Hierarchy:
    levels: list[Level]
    encoding: Encoding

    def level(self, level: int) -> Level:
        return self.levels[level_index(level, len(self.levels))]

    def depths(self, level: int | None) -> list[int]:
        """One level as an index from the top, or all of them for None."""
        count = len(self.levels)
        return list(range(count)) if level is None else [level_index(level, count)]

    def locate(self, topic: str) -> tuple[int, int]:
        """A topic's level and its place there, from its ID or from the name that it was given."""
        wanted = str(topic).strip().casefold()
        for labels in "ids", "given_names":
            for depth, level in enumerate(self.levels):
                known = [label.casefold() for label in getattr(level, labels)]
                if wanted and wanted in known:
                    return depth, known.index(wanted)
        raise InputError(
            f"There is no topic {topic!r}. Give an ID from the tree, such as "
            f"{self.levels[-1].ids[0]!r}."
        )

    @cached_property
    def terms(self) -> list[list[list[str]]]:
        """The words or questions that stand for each topic of each level."""
        finest = self.levels[-1]
        terms = [top_terms(finest.topics, finest.shares, self.encoding)]
        for parents, children in reversed(list(pairwise(self.levels))):
            flow = children.memberships.T * children.shares
            terms.insert(0, covering_terms(parents.topics, children.topics, flow, self.encoding))
        return terms

    @cached_property
    def names(self) -> list[list[str]]:
        return [
            [
                given or name_of(terms, self.encoding)
                for given, terms in zip(level.given_names, lists, strict=True)
            ]
            for level, lists in zip(self.levels, self.terms, strict=True)
        ]

    def parents(self, depth: int, topic: int) -> list[tuple[str, float]]:
        """A topic's parents and their weights, strongest first. Faint ones are left out."""
        if depth == 0:
            return []
        weights, ids = self.levels[depth].memberships[topic], self.levels[depth - 1].ids
        strongest, *others = np.argsort(-weights, kind="stable")
        shown = [strongest, *(other for other in others if weights[other] >= _VISIBLE_LINK)]
        return [(ids[parent], float(weights[parent])) for parent in shown]

    def children(self, depth: int, topic: int) -> list[int]:
        """The topics of the next level whose strongest parent this is."""
        if depth + 1 == len(self.levels):
            return []
        return np.flatnonzero(self.levels[depth + 1].memberships.argmax(axis=1) == topic).tolist()

    def row_weights(self, raw: np.ndarray, level: int) -> np.ndarray:
        """The estimator's weights at a level's `source`, as that level's shares or intensities."""
        weights = tall_times(raw, self.level(level).from_model.astype(raw.dtype))
        return as_shares(weights, out=weights) if self.encoding.counts_words else weights


def usage_of(
    raw_weights: Sequence[np.ndarray], sizes: Sequence[np.ndarray], counts_words: bool
) -> Usage:
    """`sizes` are the sums of each level's topics over their terms."""
    usage = []
    for raw, size in zip(raw_weights, sizes, strict=True):
        sums = raw.sum(axis=0, dtype=float)
        parts = sums
        if counts_words:  # each row counts alike, whatever its total
            totals = raw @ size.astype(raw.dtype)
            parts = ((totals > 0) / np.where(totals > 0, totals, 1)) @ raw
        usage.append((sums, parts * size.astype(float)))
    return tuple(usage)


def arrange(
    components: Sequence[np.ndarray],
    links: Sequence[np.ndarray],
    raw_weights: Sequence[np.ndarray],
    encoding: Encoding,
    names: Sequence[str] = (),
    usage: Usage = (),
) -> Hierarchy:
    """Number an estimator's topics: by their strongest parent, and then from the largest down.

    `names` are those of its first topics at the finest level. For words, `usage` can stand in for
    `raw_weights`.
    """
    sizes = [topics.sum(axis=1) for topics in components]
    usage = usage or usage_of(raw_weights, sizes, encoding.counts_words)
    levels: list[Level] = []
    above = np.zeros(0, np.int64)  # the order given to the level above
    for depth, topics in enumerate(components):
        shares = as_shares(usage[depth][1])
        if encoding.counts_words:
            scale, shown = sizes[depth], as_shares(topics)
        else:
            scale, book = np.ones(len(topics)), encoding.codebook
            shown = topics if book is None else question_weights(topics, raw_weights[depth], book)
        if depth == 0:
            memberships, order = np.zeros((len(topics), 0)), np.argsort(-shares, kind="stable")
            ids = [f"T{number + 1}" for number in range(len(topics))]
        else:
            flow = links[depth - 1].T * usage[depth - 1][0]
            memberships = as_shares(flow[:, above] + 1e-300)
            order = np.lexsort((-shares, memberships.argmax(axis=1)))
            ids = child_ids(levels[-1].ids, memberships[order].argmax(axis=1))
        named = dict(enumerate(names)) if depth + 1 == len(components) else {}
        levels.append(
            Level(
                ids=ids,
                given_names=[named.get(topic, "") for topic in order],
                shares=shares[order],
                topics=shown[order].astype(np.float32),
                memberships=memberships[order],
                from_model=np.diag(scale)[:, order],
                source=depth,
            )
        )
        above = order
    return Hierarchy(levels, encoding)


def child_ids(parent_ids: list[str], parents: np.ndarray) -> list[str]:
    """IDs for children that are sorted by parent."""
    ranks = np.arange(len(parents)) - np.searchsorted(parents, parents)
    return [f"{parent_ids[parent]}.{rank + 1}" for parent, rank in zip(parents, ranks, strict=True)]
