"""Which topics correspond: between two trees, and between the levels of one."""

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from topictree.analysis.fitted import phrases
from topictree.analysis.hierarchy import Hierarchy
from topictree.models.scaling import unit_rows

SAME_TOPIC = 0.7  # as a similarity; a topic has at most this with an even blend of it and another
_CENTRED = 0.9  # not 1, or nothing would be left of a level's only topic
_PERSISTS = 0.85
_MOSTLY = 2 / 3
_TRACE = 0.2


def similarities(first: np.ndarray, second: np.ndarray, hierarchy: Hierarchy) -> np.ndarray:
    """Cosines between two sets of topics, after taking out what any topic would have."""
    if hierarchy.encoding.counts_words:
        finest = hierarchy.levels[-1]
        overall = finest.shares @ finest.topics
        scale = ~phrases(hierarchy.encoding) / np.sqrt(overall + overall.mean())
        ours, theirs = ((topics - _CENTRED * overall) * scale for topics in (first, second))
    else:
        ours, theirs = (abs(t) - _CENTRED * abs(t).mean(axis=1)[:, None] for t in (first, second))
    return np.clip(unit_rows(ours) @ unit_rows(theirs).T, 0, 1)


def matched(
    first: np.ndarray, second: np.ndarray, hierarchy: Hierarchy
) -> tuple[np.ndarray, np.ndarray]:
    """For each of the first topics, a partner of its own (or -1), and their similarity."""
    similarity = similarities(first, second, hierarchy)
    ours, theirs = linear_sum_assignment(similarity, maximize=True)
    partners, scores = np.full(len(first), -1), np.zeros(len(first))
    partners[ours], scores[ours] = theirs, similarity[ours, theirs]
    return partners, scores


def persistence_table(hierarchy: Hierarchy) -> pd.DataFrame:
    """For each subtopic, the first level above it where it has no counterpart, and its fate."""
    levels, rows = hierarchy.levels, []
    for depth, level in enumerate(levels[1:], 1):
        traced, flow = {}, np.eye(len(level.ids))
        for above in range(depth - 1, -1, -1):
            flow = flow @ levels[above + 1].memberships
            traced[above] = flow, similarities(level.topics, levels[above].topics, hierarchy)
        for topic, id in enumerate(level.ids):
            for above, (flow, similarity) in traced.items():
                heir = flow[topic].argmax()
                kept, alike = flow[topic, heir], similarity[topic, heir]
                if alike < _PERSISTS:
                    fate = "merges" if kept >= _MOSTLY else "scatters"
                    ending: tuple[int | None, str] = above, fate if alike >= _TRACE else "fades"
                    break
            else:
                ending = None, "persists"
            name = hierarchy.names[depth][topic]
            rows.append((id, depth, name, *ending, levels[above].ids[heir], kept, alike))
    columns = ["topic", "level", "name", "dissolves_at", "fate", "into", "kept", "similarity"]
    return pd.DataFrame(rows, columns=columns).astype({"dissolves_at": "Int64"})
