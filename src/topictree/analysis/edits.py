"""Corrections to a fitted tree. The estimator stays as it is; the tree reads it differently."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from topictree.analysis.fitted import Fitted
from topictree.analysis.hierarchy import Hierarchy, Level
from topictree.analysis.tables import Rows
from topictree.data.survey import explained_shares
from topictree.errors import InputError
from topictree.models.scaling import as_shares


@dataclass(frozen=True)
class Edit:
    """A new tree, and how rows' weights in the old one become weights in it."""

    hierarchy: Hierarchy
    changed: int  # this many levels, from the top, have other topics than before
    carries: list[tuple[int, np.ndarray]]  # for each level: an old level, and its topics × the new

    def applied(self, fitted: Fitted, rows: Rows | None) -> tuple[Fitted, Rows | None]:
        if rows is not None:
            old = rows.weights
            rows = replace(rows, weights=[old[d] @ M.astype(old[d].dtype) for d, M in self.carries])
        explained = list(fitted.explained)
        for depth in range(min(self.changed, len(explained))):
            explained[depth] = np.full_like(explained[depth], np.nan)
            if rows is not None:
                scores = rows.weights[depth]
                sizes = np.maximum(np.sqrt((scores**2).mean(axis=0)), 1e-30)
                topics = abs(self.hierarchy.levels[depth].topics) / sizes[:, None]
                explained[depth] = explained_shares(rows.matrix, topics, scores)
        return replace(fitted, hierarchy=self.hierarchy, explained=explained), rows


def renamed(hierarchy: Hierarchy, names: Mapping[str, str]) -> Hierarchy:
    if not isinstance(names, Mapping) or not all(isinstance(n, str) for n in names.values()):
        raise InputError("Give a dict from topic IDs to names, such as {'T1': 'Economy'}.")
    levels = [replace(level, given_names=list(level.given_names)) for level in hierarchy.levels]
    for topic, name in names.items():
        depth, index = hierarchy.locate(topic)
        levels[depth].given_names[index] = " ".join(name.split())
    return replace(hierarchy, levels=levels)


def merged(hierarchy: Hierarchy, topics: Sequence[str], name: str | None = None) -> Edit:
    """The first topic takes the others' weights and children, and keeps its ID and parent."""
    places = [] if isinstance(topics, str) else list(dict.fromkeys(map(hierarchy.locate, topics)))
    if len(places) < 2:
        raise InputError("Give a list of two or more topics to merge, such as ['T1.1', 'T1.2'].")
    depth, first = places[0]
    if any(other != depth for other, _ in places):
        raise InputError(f"Only topics of one level can be merged, unlike {list(topics)}.")
    levels, others = list(hierarchy.levels), [index for _, index in places[1:]]
    old = levels[depth]
    into = np.eye(len(old.ids))
    into[others] = into[first]
    kept = np.setdiff1d(np.arange(len(into)), others)
    level = _combined(old, into[:, kept], _taken(old, kept), hierarchy.encoding.counts_words)
    place = int(np.searchsorted(kept, first))
    given = (old.given_names[index] for _, index in places)
    level.given_names[place] = " ".join((name or next(filter(None, given), "")).split())
    levels[depth] = level
    if depth + 1 < len(levels):
        below = levels[depth + 1]
        levels[depth + 1] = replace(below, memberships=below.memberships @ into[:, kept])
    if depth == 0 or len({old.memberships[index].argmax() for _, index in places}) == 1:
        # Siblings keep their links, in proportion to their sizes.
        flow = into[:, kept].T @ ((old.shares[:, None] + 1e-300) * old.memberships)
        level.memberships[:] = as_shares(flow)
    return _settled(hierarchy, levels, depth, into[:, kept], depth + 1)


def moved(hierarchy: Hierarchy, topic: str, parent: str) -> Edit:
    """The topic belongs wholly to another parent, and takes its own children along."""
    (depth, index), (above, target) = hierarchy.locate(topic), hierarchy.locate(parent)
    if depth == 0:
        raise InputError(f"{topic} is at the top, so it has no parent. Merge it instead.")
    levels = list(hierarchy.levels)
    if above != depth - 1:
        example = levels[depth - 1].ids[0]
        raise InputError(f"The parent of {topic} must be one level above it, as {example} is.")
    memberships = levels[depth].memberships.copy()
    memberships[index] = np.arange(memberships.shape[1]) == target
    levels[depth] = replace(levels[depth], memberships=memberships)
    return _settled(hierarchy, levels, depth, np.eye(len(memberships)), depth)


def _settled(
    before: Hierarchy, levels: list[Level], depth: int, carry: np.ndarray, changed: int
) -> Edit:
    """Make every level above `depth` the sum of its children, and mend the IDs."""
    carries = [(own, np.eye(len(level.ids))) for own, level in enumerate(levels)]
    carries[depth] = depth, carry
    for child in range(depth, 0, -1):
        kept = np.unique(levels[child].memberships.argmax(axis=1))  # a childless parent goes
        into = as_shares(levels[child].memberships[:, kept])
        levels[child] = replace(levels[child], memberships=into)
        parents = _taken(levels[child - 1], kept)
        levels[child - 1] = _combined(levels[child], into, parents, before.encoding.counts_words)
        carries[child - 1] = depth, carries[child][1] @ into
    for child in range(1, len(levels)):
        ids = _mended_ids(levels[child], levels[child - 1].ids)
        order = np.lexsort(([_number(id) for id in ids], levels[child].memberships.argmax(axis=1)))
        levels[child] = _taken(replace(levels[child], ids=ids), order)
        carries[child] = carries[child][0], carries[child][1][:, order]
        if child + 1 < len(levels):
            below = levels[child + 1]
            levels[child + 1] = replace(below, memberships=below.memberships[:, order])
    return Edit(replace(before, levels=levels), changed, carries)


def _combined(parts: Level, into: np.ndarray, target: Level, words: bool) -> Level:
    """`target`, with its topics made of `parts` by the matrix `into`."""
    # Words' probabilities average by size; a question's weights are amounts, which add.
    mix = as_shares(into.T * (parts.shares + 1e-300)) if words else into.T
    return replace(
        target,
        shares=parts.shares @ into,
        topics=(mix @ parts.topics).astype(np.float32),
        from_model=parts.from_model @ into,
        source=parts.source,
    )


def _taken(level: Level, topics: np.ndarray) -> Level:
    return replace(
        level,
        ids=[level.ids[topic] for topic in topics],
        given_names=[level.given_names[topic] for topic in topics],
        shares=level.shares[topics],
        topics=level.topics[topics],
        memberships=level.memberships[topics],
        from_model=level.from_model[:, topics],
    )


def _mended_ids(level: Level, parent_ids: list[str]) -> list[str]:
    """A topic that stayed keeps its ID, so that a list of edits can be read off one printout."""
    parents = [parent_ids[parent] for parent in level.memberships.argmax(axis=1)]
    last = dict.fromkeys(parent_ids, 0)
    for id in level.ids:
        parent = id.rpartition(".")[0]
        last[parent] = max(last.get(parent, 0), _number(id))
    ids = []
    for id, parent in zip(level.ids, parents, strict=True):
        stayed = id.rpartition(".")[0] == parent
        last[parent] += not stayed
        ids.append(id if stayed else f"{parent}.{last[parent]}")
    return ids


def _number(id: str) -> int:
    return int(id.rpartition(".")[2])
