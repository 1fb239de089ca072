"""Terms against topics, with the levels side by side."""

import numpy as np

from topictree.analysis.hierarchy import Hierarchy, Level
from topictree.analysis.terms import largest, relevance
from topictree.models.scaling import as_shares
from topictree.views.figure import Spec, chart
from topictree.views.nodes import distinct_labels, needed_limit, text_width
from topictree.views.panels import rounded

_ROWS = 60  # about a page
_FAINT = 0.02  # of the largest weight: the cell would look empty, and is not stored
_NARROW_FROM = 30  # topics in a level
_WIDE = 560  # pixels: up to here, each column has room for its ID without turning it


def heatmap_chart(hierarchy: Hierarchy, level: int | None, count: int | None = None) -> Spec:
    """The `count` leading terms of each topic, or by default about a page of terms."""
    depths, encoding = hierarchy.depths(level), hierarchy.encoding
    words = encoding.counts_words
    terms = _leading_terms(hierarchy.levels[depths[-1]], words, count)
    labels = distinct_labels(encoding.labels[term] for term in terms)
    grids = [term_weights(hierarchy.levels[depth], words)[terms] for depth in depths]
    most = 1 if words else max(float(abs(grid).max()) for grid in grids) or 1
    cells: list[Spec] = []
    for depth, grid in zip(depths, grids, strict=True):
        shown = abs(grid) >= _FAINT * most
        shown[0] = shown[:, 0] = True  # these give the axes their order
        ids = hierarchy.levels[depth].ids
        places, weights = np.argwhere(shown).tolist(), grid[shown].tolist()
        cells += [
            {"level": depth, "row": row, "topic": ids[column], "weight": rounded(weight)}
            for (row, column), weight in zip(places, weights, strict=True)
        ]
    rows = [{"row": row, "term": text} for row, text in enumerate(labels)]
    spec: Spec = chart("heatmap") | {"datasets": {"cells": cells, "terms": rows}}
    y = spec["spec"]["encoding"]["y"]["axis"]
    y["labelLimit"] = needed_limit(labels, y["labelLimit"])
    colour = spec["spec"]["encoding"]["color"]
    colour["scale"]["domain"] = [-most, -most / 2, 0, most / 2, most]
    if min(grid.min() for grid in grids) <= -_FAINT * most:
        colour["title"] = "Weight (negative if reversed)"
    else:
        colour["title"] = "Share of the term's uses" if words else "Weight"
        del colour["scale"]["domain"][:2], colour["scale"]["range"][:2]
    colour["legend"]["format"] = "~%" if words else "~g"
    if grids[-1].shape[1] >= _NARROW_FROM:
        spec["spec"]["width"]["step"] = 13
    elif (room := max(text_width(id) for id in ids) + 10) * sum(g.shape[1] for g in grids) < _WIDE:
        spec["spec"]["width"]["step"] = room
        axis = spec["spec"]["encoding"]["x"]["axis"]
        axis |= {"labelAngle": 0, "labelAlign": "center", "labelBaseline": "bottom"}
    if len(terms) < len(encoding.terms) and not words:
        text = f"Each topic's leading questions: {len(terms)} of {len(encoding.terms):,}"
        spec["title"] = {"text": text, "orient": "bottom", "anchor": "end"}
    return spec


def term_weights(level: Level, words: bool) -> np.ndarray:
    """Terms × topics: how a word's uses divide among the topics, or a question's weights."""
    return as_shares(level.topics.T * level.shares.astype(np.float32)) if words else level.topics.T


def _leading_terms(level: Level, words: bool, count: int | None) -> np.ndarray:
    """Columns of the matrix, sorted by their main topic and then from the strongest down."""
    scores = relevance(level.topics, level.shares) if words else abs(level.topics)
    if count is None and scores.shape[1] <= _ROWS:
        terms = np.arange(scores.shape[1])
    else:
        terms = np.unique(largest(scores, count or min(8, max(1, _ROWS // len(scores)))))
    main = abs(term_weights(level, words)[terms]).argmax(axis=1)
    return terms[np.lexsort((-scores[main, terms], main))]
