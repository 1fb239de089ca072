"""Charts of one topic. The report shows one at a time, and a figure shows them in a grid."""

from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from topictree.analysis.comparison import left_out
from topictree.analysis.hierarchy import Hierarchy
from topictree.analysis.refits import Refit
from topictree.analysis.terms import FAINT, RELEVANCE, largest, relevance
from topictree.errors import InputError
from topictree.views.figure import Spec, chart
from topictree.views.nodes import Node, distinct_labels, label, needed_limit, text_width, wrapped
from topictree.views.terminal import verdict

Record = dict[str, Any]

_MOST_GROUPS = 25
_GRID_COLUMNS = 3
_CHANGED_TERMS = 3
_LONG_TERM, _WIDE_PANEL = 240, 420  # pixels
_LABELS_ABOVE = {"labelAlign": "left", "labelPadding": 0, "labelOffset": -12}
# Vega's own labels leave the year out unless a tick falls in January.
_DATE_LABEL = (
    "utcFormat(datum.value, utchours(datum.value) ? '%H:%M' : utcdate(datum.value) > 1 "
    "? '%-d %b %Y' : utcmonth(datum.value) ? '%b %Y' : '%Y')"
)


@dataclass(frozen=True)
class Panels:
    spec: Spec  # of one panel, with no data
    records: dict[str, list[Record]]  # by topic
    caption: str
    subtitles: dict[str, str] = field(default_factory=dict)  # by topic

    def grid(self, nodes: list[Node]) -> Spec:
        """The panels of these topics as one chart."""
        room = self.spec["width"] + 20
        lines = [wrapped(node.title, room, 2) for node in nodes]
        for node, title in zip(nodes, lines, strict=True):
            title += [self.subtitles[node.id]] if self.subtitles else []
        tallest = max(map(len, lines), default=1)  # titles of one height keep the panels in line
        titles = ["\n" * (tallest - len(title)) + "\n".join(title) for title in lines]
        values = [
            record | {"title": titles[order], "order": order, "colour": node.colour}
            for order, node in enumerate(nodes)
            for record in self.records.get(node.id, ())
        ]
        if not values:
            raise InputError(f"There is nothing to draw. {self.caption}")
        panel = deepcopy(self.spec)
        names = panel["encoding"]["y"]
        lists: set[tuple[Any, ...]] = {
            tuple(row.get(names.get("field")) for row in self.records.get(node.id, ()))
            for node in nodes
        }
        # Panels that list the same groups need their names only once in a row.
        y = "shared" if len(lists) == 1 else "independent"
        if limit := names["axis"].get("labelLimit"):
            names["axis"]["labelLimit"] = needed_limit(set().union(*lists), limit)
        header = {
            "labelAnchor": "start",
            "labelLimit": room,
            "labelExpr": "split(datum.value, '\\n')",
        }
        return {
            "description": panel.pop("description"),
            "data": {"values": values},
            "facet": {
                "field": "title",
                "type": "nominal",
                "title": None,
                "sort": {"field": "order", "op": "min"},
                "header": header,
            },
            "columns": 2 if len(nodes) == 4 or panel["width"] == _WIDE_PANEL else _GRID_COLUMNS,
            "align": "each",
            "spacing": {"row": 18, "column": 26},
            "spec": panel,
            "resolve": {"scale": {"y": y}, "axis": {"x": "independent"}},
            "title": {"text": self.caption, "orient": "bottom", "anchor": "start", "offset": 14},
        }


def ranked_terms(
    hierarchy: Hierarchy, depth: int, count: int, weight: float = RELEVANCE
) -> list[list[int]]:
    """For each topic of a level, the columns of its most relevant words or weightiest questions."""
    level, words = hierarchy.levels[depth], hierarchy.encoding.counts_words
    scores = relevance(level.topics, level.shares, weight) if words else abs(level.topics)
    floor = 0 if words else FAINT
    return [
        terms[row[terms] > floor * row[terms[0]]].tolist()
        for terms, row in zip(largest(scores, count), scores, strict=True)
    ]


def telling_terms(hierarchy: Hierarchy, nodes: list[Node], count: int) -> dict[str, list[int]]:
    """The terms that the tree shows, and more if they are too few, from the weightiest down."""
    encoding, columns = hierarchy.encoding, {}
    places = {term: column for column, term in enumerate(encoding.terms)}
    ranked = {d: ranked_terms(hierarchy, d, count) for d in {node.depth for node in nodes}}
    for node in nodes:
        shown = hierarchy.terms[node.depth][node.index] if encoding.counts_words else []
        terms = dict.fromkeys([*(places[term] for term in shown), *ranked[node.depth][node.index]])
        weights = abs(hierarchy.levels[node.depth].topics[node.index])
        columns[node.id] = sorted(list(terms)[:count], key=weights.__getitem__, reverse=True)
    return columns


def has_long_terms(hierarchy: Hierarchy) -> bool:
    encoding = hierarchy.encoding
    return not encoding.counts_words and max(map(text_width, encoding.labels)) > _LONG_TERM


def term_panels(hierarchy: Hierarchy, columns: dict[str, list[int]]) -> Panels:
    """Bars for the given terms of each topic."""
    words, names = hierarchy.encoding.counts_words, hierarchy.encoding.labels
    records = {}
    for level in hierarchy.levels:
        overall = level.shares.astype(np.float32) @ level.topics
        for id, weights in zip(level.ids, level.topics, strict=True):
            terms = columns.get(id, [])
            labels = distinct_labels("(reversed) " * bool(weights[t] < 0) + names[t] for t in terms)
            records[id] = [
                {
                    "term": text,
                    "weight": rounded(weights[term]),
                    "overall": rounded(overall[term]) if words else None,
                }
                for text, term in zip(labels, terms, strict=True)
            ]
    spec = _with_unit(chart("terms"), "x", words)
    if words:
        return Panels(spec, records, "Bars: a term's share of the topic. Lines: of all documents.")
    del spec["layer"][1:]
    if has_long_terms(hierarchy):
        _put_terms_above(spec)
        spec["layer"][0]["mark"]["height"] = 8
    return Panels(spec, records, "A question's weight in the topic.")


def version_panels(
    whole: Hierarchy, fits: dict[Any, Refit], tests: pd.DataFrame, nodes: list[Node], count: int
) -> Panels:
    """For each topic, the leading and the most changed terms of two groups' versions of it."""
    words, names, groups = whole.encoding.counts_words, whole.encoding.labels, distinct_labels(fits)
    ranked = {
        depth: [ranked_terms(fit.tree, fit.depths[depth], count) for fit in fits.values()]
        for depth in {node.depth for node in nodes}
    }
    records = {}
    for node in nodes:
        versions, terms = {}, set()
        for group, fit, ranking in zip(groups, fits.values(), ranked[node.depth], strict=True):
            if (own := fit.partners[node.depth][node.index]) >= 0:
                weights = fit.level(node.depth).topics[own]
                versions[group] = weights if words else weights / (abs(weights).max() or 1)
                terms.update(ranking[own])
        first, second = (versions.get(group, np.zeros(len(names))) for group in groups)
        terms.update(largest(abs(first - second)[None], _CHANGED_TERMS)[0].tolist())
        order = sorted(terms, key=lambda term: abs(second[term]) - abs(first[term]))
        records[node.id] = [
            {"term": text, "group": group, "weight": rounded(weights[term])}
            for text, term in zip(distinct_labels(names[t] for t in order), order, strict=True)
            for group, weights in versions.items()
        ]
    spec = _with_unit(chart("versions"), "x", words)
    if has_long_terms(whole):
        _put_terms_above(spec)
    unit = "term's share of the topic" if words else "question's weight, as a part of the largest,"
    subtitles = {test.topic: verdict(test) for test in tests.itertuples()}
    return Panels(spec, records, f"A {unit} in each group's own tree.", subtitles)


def group_panels(hierarchy: Hierarchy, table: pd.DataFrame) -> Panels:
    """Dots and intervals from the table of `topics_per_class`."""
    words, groups = hierarchy.encoding.counts_words, table["group"].unique()
    caption = _caption(table, words, "group")
    labels = dict(zip(groups, distinct_labels(groups), strict=True))
    table = table.assign(group=table["group"].map(labels))
    if len(groups) > _MOST_GROUPS:
        surest = table.sort_values(["low", "share"], ascending=False).groupby("topic")
        table = surest.head(_MOST_GROUPS).sort_values("share", ascending=False)
        caption += f" Only the {_MOST_GROUPS} highest of {len(groups):,} groups are shown."
    return Panels(_with_unit(chart("groups"), "x", words), _estimates(table, ["group"]), caption)


def time_panels(hierarchy: Hierarchy, table: pd.DataFrame) -> Panels:
    """A line and its band from the table of `topics_over_time`."""
    words = hierarchy.encoding.counts_words
    spec, caption = _with_unit(chart("time"), "y", words), _caption(table, words, "period")
    x, times = spec["encoding"]["x"], table["time"]
    if times.dtype.kind == "M":  # as UTC, or the reader's time zone would shift the dates
        x["type"], x["scale"] = "temporal", {"type": "utc"}
        x["axis"]["labelExpr"] = _DATE_LABEL
        times = times.dt.as_unit("ms").astype("int64")
    elif times.dtype.kind in "iu":
        x["axis"] |= {"format": "d", "tickMinStep": 1}
    table = table.assign(time=times, period=table["period"].map(label))
    return Panels(spec, _estimates(table, ["time", "period"]), caption)


def rounded(number: float) -> float | None:
    """Short in JSON, which has no NaN."""
    return float(f"{number:.4g}") if np.isfinite(number) else None


def _put_terms_above(spec: Spec) -> None:
    """Each term goes above its mark, where it has the panel's whole width."""
    spec |= {"width": _WIDE_PANEL, "height": {"step": 30}}
    spec["encoding"]["y"]["axis"] = _LABELS_ABOVE | {"labelLimit": _WIDE_PANEL}


def _estimates(table: pd.DataFrame, keys: list[str]) -> dict[str, list[Record]]:
    records: dict[str, list[Record]] = {}
    columns = (table[name].tolist() for name in ["topic", "n", "share", "low", "high", *keys])
    for topic, n, mean, low, high, *labels in zip(*columns, strict=True):
        numbers = {"n": n, "mean": rounded(mean), "low": rounded(low), "high": rounded(high)}
        records.setdefault(topic, []).append(dict(zip(keys, labels, strict=True)) | numbers)
    return records


def _caption(table: pd.DataFrame, words: bool, unit: str) -> str:
    caption = f"Mean {'share' if words else 'intensity'} by {unit}, with 95% intervals."
    return f"{caption} {left_out(table, unit)}".rstrip()


def _with_unit(spec: Spec, channel: str, shares: bool) -> Spec:
    spec["encoding"][channel]["axis"]["format"] = "~%" if shares else "~g"
    return spec
