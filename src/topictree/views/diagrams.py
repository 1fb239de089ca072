"""The two pictures of the whole hierarchy, which are laid out here in pixels."""

from collections import defaultdict
from typing import Any

import numpy as np

from topictree.analysis.hierarchy import Hierarchy
from topictree.views.figure import Spec, chart
from topictree.views.nodes import Node, needed_limit, nodes_of, text_width, wrapped

_LINE_HEIGHT, _LEAF_HEIGHT, _BRANCH_GAP = 14, 19, 10
_BOX_HEAD, _BOX_LINES, _BOX_MARGIN, _BOX_PADDING, _BOX_WIDTHS = 23, 3, 6, 22, (110, 250)
_LINK_WIDTHS, _WIDTH_PER_CROSSING, _SHARE_WIDTH, _BAR_WIDTH = (64, 160), 6, 42, 44
_SUMMARY_WIDTH = 420

_FLOW_WIDTH, _FLOW_HEIGHT, _HEIGHT_PER_TOPIC, _NODE_GAP = 250, 260, 14, 3
_BEND = (0, 0), (0.45, 0), (0.55, 1), (1, 1)  # a spline's control points: along, and across


def hierarchy_chart(hierarchy: Hierarchy) -> Spec:
    """Parents as boxes from left to right, and a line of terms for each topic of the last level."""
    nodes, last = nodes_of(hierarchy), len(hierarchy.levels) - 1
    widths = [_box_width([nodes[id] for id in level.ids]) for level in hierarchy.levels[:-1]]
    names = {
        id: wrapped(node.name, widths[node.depth] - _BOX_PADDING, _BOX_LINES)
        for id, node in nodes.items()
        if node.depth < last
    }
    boxes = {id: _BOX_HEAD + _LINE_HEIGHT * len(lines) for id, lines in names.items()}
    middles, height = _tree_rows(hierarchy, boxes)
    crossings = sum(len(node.parents[1:]) for node in nodes.values())
    reach = float(np.clip(_WIDTH_PER_CROSSING * crossings / max(last, 1), *_LINK_WIDTHS))
    lefts = np.cumsum([0, *(width + reach for width in widths)]).tolist()
    bar = lefts[-1] + 7 * max(map(len, hierarchy.levels[-1].ids)) + 5 + _SHARE_WIDTH
    largest = float(hierarchy.levels[-1].shares.max()) or 1
    parents, leaves, links = [], [], []
    for node in nodes.values():
        x, y = lefts[node.depth], middles[node.id]
        mark = _mark(node) | {"x": x, "y": y}
        if node.depth < last:
            box = {"top": y - boxes[node.id] / 2, "bottom": y + boxes[node.id] / 2}
            parents.append(mark | box | {"right": x + widths[node.depth], "name": names[node.id]})
        else:
            ends = {"bar": bar, "bar_end": bar + _BAR_WIDTH * node.share / largest}
            leaves.append(mark | ends | {"right": bar + _BAR_WIDTH + 8, "summary": node.summary})
        for rank, (parent, weight) in enumerate(node.parents):
            link = _link(nodes[parent], node, weight) | {"strongest": rank == 0}
            links += [
                link | {"x": x - reach * (1 - along), "y": _mix(middles[parent], y, across)}
                for along, across in _BEND
            ]
    datasets = {"parents": parents, "leaves": leaves, "links": links}
    limit = needed_limit((nodes[id].summary for id in hierarchy.levels[-1].ids), _SUMMARY_WIDTH)
    sizes = {"width": bar, "height": height, "params": [{"name": "summaryWidth", "value": limit}]}
    return chart("hierarchy") | {"datasets": datasets} | sizes


def flow_chart(hierarchy: Hierarchy) -> Spec:
    """A bar for each topic, as tall as its share, and a ribbon from each of its parents."""
    nodes = nodes_of(hierarchy)
    spans, height = _flow_spans(hierarchy)
    links = [(nodes[id], node, weight) for node in nodes.values() for id, weight in node.parents]
    links.sort(key=lambda link: (link[0].depth, link[0].index, link[1].index))
    outflows: dict[str, float] = defaultdict(float)
    for parent, child, weight in links:
        outflows[parent.id] += weight * child.share
    leaving = {id: top for id, (top, _) in spans.items()}
    arriving = dict(leaving)
    ribbons = []
    for parent, child, weight in links:
        part = weight * child.share / (outflows[parent.id] or 1)
        start, end = leaving[parent.id], arriving[child.id]
        leaving[parent.id] += part * spans[parent.id][1]
        arriving[child.id] += weight * spans[child.id][1]
        ribbons += [
            _link(parent, child, weight)
            | {
                "x": parent.depth + along,
                "top": _mix(start, end, across),
                "bottom": _mix(leaving[parent.id], arriving[child.id], across),
            }
            for along, across in _BEND
        ]
    bars = [
        _mark(node) | {"x": node.depth, "top": top, "y": top + size / 2, "bottom": top + size}
        for node in nodes.values()
        for top, size in [spans[node.id]]
    ]
    width = max(1, _FLOW_WIDTH * (len(hierarchy.levels) - 1))
    datasets = {"nodes": bars, "ribbons": ribbons}
    return chart("flow") | {"datasets": datasets, "width": width, "height": height}


def _tree_rows(hierarchy: Hierarchy, boxes: dict[str, int]) -> tuple[dict[str, float], float]:
    """The middle of each topic, and the tree's height. A parent is centred on its children."""
    middles: dict[str, float] = {}
    last = len(hierarchy.levels) - 1

    def height(depth: int, topic: int) -> float:
        if depth == last:
            return _LEAF_HEIGHT
        return max(below(depth, topic), boxes[hierarchy.levels[depth].ids[topic]] + _BOX_MARGIN)

    def below(depth: int, topic: int) -> float:
        return sum(height(depth + 1, child) for child in hierarchy.children(depth, topic))

    def place(depth: int, topic: int, top: float) -> float:
        middle = middles[hierarchy.levels[depth].ids[topic]] = top + height(depth, topic) / 2
        cursor = middle - below(depth, topic) / 2
        for child in hierarchy.children(depth, topic):
            cursor = place(depth + 1, child, cursor)
        return 2 * middle - top

    bottom, gap = 0.0, _BRANCH_GAP * bool(last)
    for topic in range(len(hierarchy.levels[0].ids)):
        bottom = place(0, topic, bottom) + gap
    return middles, bottom - gap


def _flow_spans(hierarchy: Hierarchy) -> tuple[dict[str, tuple[float, float]], float]:
    """Each bar's top and size, and the chart's height. Every bar has room for its label."""
    scale = max(_FLOW_HEIGHT, _HEIGHT_PER_TOPIC * len(hierarchy.levels[-1].ids))
    rooms = [np.maximum(scale * level.shares, _LINE_HEIGHT) for level in hierarchy.levels]
    height = float(max((room + _NODE_GAP).sum() for room in rooms))
    spans: dict[str, tuple[float, float]] = {}
    for level, room in zip(hierarchy.levels, rooms, strict=True):
        slots, sizes = room + (height - room.sum()) / len(room), scale * level.shares
        tops = np.cumsum(slots) - (slots + sizes) / 2
        spans |= dict(zip(level.ids, zip(tops.tolist(), sizes.tolist(), strict=True), strict=True))
    return spans, height


def _box_width(nodes: list[Node]) -> float:
    return float(np.clip(max(text_width(n.name) for n in nodes) + _BOX_PADDING, *_BOX_WIDTHS))


def _mark(node: Node) -> dict[str, Any]:
    return {"id": node.id, "name": node.name, "share": node.share, "colour": node.colour}


def _link(parent: Node, child: Node, weight: float) -> dict[str, Any]:
    text = f"{weight:.0%} of {child.id} lies under {parent.id}"
    return {"link": text, "weight": round(weight, 3), "colour": parent.colour}


def _mix(start: float, end: float, part: float) -> float:
    return round(start + (end - start) * part, 2)
