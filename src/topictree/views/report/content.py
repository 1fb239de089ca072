"""What the report's scripts are given, as plain data. It never holds a respondent's row."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from topictree.analysis.fitted import Fitted
from topictree.analysis.hierarchy import Hierarchy
from topictree.analysis.terms import RELEVANCE, largest
from topictree.models.scaling import as_shares
from topictree.views.curves import level_choice_chart
from topictree.views.diagrams import flow_chart
from topictree.views.figure import chart
from topictree.views.heatmap import heatmap_chart, term_weights
from topictree.views.nodes import Node, label, nodes_of
from topictree.views.panels import (
    Panels,
    Record,
    group_panels,
    has_long_terms,
    ranked_terms,
    rounded,
    term_panels,
    time_panels,
)
from topictree.wording import counted

_TERMS, _QUESTIONS = 20, 40
_SLIDER_STEPS = 10
_EXCERPT_CHARACTERS = 480
_SEARCHED_TERMS, _TOPICS_PER_TERM = 50_000, 4
_MOST_CELLS = 40_000  # in the heat map of every question


@dataclass(frozen=True)
class Findings:
    """The tables that a report shows. Those that need rows may be missing."""

    quality: pd.DataFrame
    n_rows: int | None = None
    documents: pd.DataFrame | None = None
    groups: pd.DataFrame | None = None
    group_name: str = "group"
    time: pd.DataFrame | None = None
    curve: pd.DataFrame | None = None


def report_content(fitted: Fitted, findings: Findings) -> dict[str, Any]:
    hierarchy = fitted.hierarchy
    words, nodes = hierarchy.encoding.counts_words, nodes_of(hierarchy)
    columns, orders = _rankings(hierarchy)
    panels = {"terms": term_panels(hierarchy, columns)}
    if findings.groups is not None:
        panels["groups"] = group_panels(hierarchy, findings.groups)
    if findings.time is not None:
        panels["time"] = time_panels(hierarchy, findings.time)
    quality = findings.quality.set_index("topic").to_dict("index")
    excerpts = _excerpts(findings.documents)
    return {
        **_headings(fitted, findings.n_rows),
        "words": words,
        "longTerms": has_long_terms(hierarchy),
        "group": label(findings.group_name),
        "relevance": RELEVANCE,
        "topics": [
            _topic(hierarchy, node, quality[id])
            | {"orders": orders[id], "documents": excerpts.get(id, [])}
            for id, node in nodes.items()
        ],
        "panels": {name: _packed(each) for name, each in panels.items()},
        "index": _search_index(hierarchy),
        "theme": chart("theme"),
        "map": chart("map"),
        "flow": flow_chart(hierarchy) if len(hierarchy.levels) > 1 else None,
        "curve": None if findings.curve is None else level_choice_chart(findings.curve),
        "heatmaps": [] if words else _heatmaps(hierarchy),
    }


def _headings(fitted: Fitted, n_rows: int | None) -> dict[str, str]:
    encoding, levels = fitted.encoding, fitted.hierarchy.levels
    row = {"survey": "response", "matrix": "row"}.get(encoding.kind, "document")
    facts = [
        f"{' › '.join(str(len(level.ids)) for level in levels[:-1])} › " * (len(levels) > 1)
        + counted(len(levels[-1].ids), "topic"),
        counted(len(encoding.terms), "term" if encoding.counts_words else "question"),
        f"{fitted.method} method",
    ]
    if n_rows not in (None, fitted.n_rows):
        facts.append(f"examples and comparisons from {counted(n_rows, row)}")
    return {"title": f"Topics of {counted(fitted.n_rows, row)}", "facts": " · ".join(facts)}


def _topic(hierarchy: Hierarchy, node: Node, quality: Record) -> Record:
    return {
        "id": node.id,
        "depth": node.depth,
        "name": node.name,
        "named": bool(hierarchy.levels[node.depth].given_names[node.index]),
        "summary": node.summary,
        "terms": [label(term) for term in hierarchy.terms[node.depth][node.index]],
        "share": node.share,
        "colour": node.colour,
        "parents": [(parent, rounded(weight)) for parent, weight in node.parents],
        "coherence": rounded(quality["coherence"]),
        "exclusivity": rounded(quality["exclusivity"]),
        "anchor": None if pd.isna(quality["anchor"]) else label(quality["anchor"]),
    }


def _rankings(hierarchy: Hierarchy) -> tuple[dict[str, list[int]], dict[str, list[list[int]]]]:
    """Each topic's terms, and their order at each step of the relevance slider."""
    words = hierarchy.encoding.counts_words
    steps = np.linspace(0, 1, _SLIDER_STEPS + 1).tolist() if words else [1.0]
    columns, orders = {}, {}
    for depth, level in enumerate(hierarchy.levels):
        count = _TERMS if words else _QUESTIONS
        rankings = [ranked_terms(hierarchy, depth, count, weight) for weight in steps]
        for id, *lists in zip(level.ids, *rankings, strict=True):
            places: dict[int, int] = {}
            orders[id] = [[places.setdefault(t, len(places)) for t in terms] for terms in lists]
            columns[id] = list(places)
    return columns, orders


def _packed(panels: Panels) -> Record:
    """With the names of the fields once, not in every record."""
    fields = next((list(records[0]) for records in panels.records.values() if records), [])
    rows = {id: [list(row.values()) for row in records] for id, records in panels.records.items()}
    return {"spec": panels.spec, "caption": panels.caption, "fields": fields, "rows": rows}


def _excerpts(documents: pd.DataFrame | None) -> dict[str, list[Record]]:
    excerpts: dict[str, list[Record]] = {}
    for document in [] if documents is None else documents.to_dict("records"):
        text, id = document.get("text", "").strip(), document.get("id")
        excerpts.setdefault(document["topic"], []).append(
            {
                "source": f"Document {document['row'] + 1:,}" if pd.isna(id) else label(id),
                "weight": rounded(document["weight"]),
                "text": text[:_EXCERPT_CHARACTERS] + "…" * (len(text) > _EXCERPT_CHARACTERS),
            }
        )
    return excerpts


def _search_index(hierarchy: Hierarchy) -> Record:
    """The commonest terms first, each with a count of the next last-level topics and percents."""
    level, encoding = hierarchy.levels[-1], hierarchy.encoding
    overall = level.shares.astype(np.float32) @ abs(level.topics)
    terms = np.argsort(-overall, kind="stable")[:_SEARCHED_TERMS]
    uses = as_shares(abs(term_weights(level, encoding.counts_words)[terms]))
    topics = largest(uses, _TOPICS_PER_TERM)
    percents = np.rint(100 * np.take_along_axis(uses, topics, axis=1)).astype(int)
    kept = percents >= np.maximum(percents[:, :1] / 8, 1)
    labels = encoding.labels
    return {
        "terms": [labels[term] for term in terms.tolist()],
        "counts": kept.sum(axis=1).tolist(),
        "topics": topics[kept].tolist(),
        "percents": percents[kept].tolist(),
    }


def _heatmaps(hierarchy: Hierarchy) -> list[Record]:
    """The short heat map, and the one of every question where that is more."""
    short, questions = heatmap_chart(hierarchy, None), len(hierarchy.encoding.terms)
    fits = questions * sum(len(level.ids) for level in hierarchy.levels) <= _MOST_CELLS
    if "title" in short and fits:
        return [short, heatmap_chart(hierarchy, None, questions)]
    return [short]
