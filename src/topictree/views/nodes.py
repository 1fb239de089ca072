"""Topics as every picture labels and colours them."""

import re
import textwrap
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from rich.cells import cell_len

from topictree.analysis.hierarchy import Hierarchy
from topictree.views.printable import printable
from topictree.views.terminal import fitting_terms

# From Okabe and Ito's and Paul Tol's palettes for colour-blind readers. An ID always goes with it.
_COLOURS = (
    *("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00"),
    *("#332288", "#56b4e9", "#882255", "#999933", "#6b7785"),
)
_NOT_XML = re.compile("[\ud800-\udfff\ufffe\uffff]")
_LETTER_WIDTH = 6  # pixels, on average
_SUMMARY_CHARACTERS = 66
_LABEL_CHARACTERS = 300

Topics = str | Iterable[str] | None


@dataclass(frozen=True)
class Node:
    id: str
    depth: int
    index: int  # within its level
    name: str
    summary: str  # about a line of its terms, after any name that the user gave
    share: float
    colour: str  # that of its branch
    parents: list[tuple[str, float]]  # strongest first

    @property
    def title(self) -> str:
        return f"{self.id}\N{NO-BREAK SPACE} {self.name}"


def nodes_of(hierarchy: Hierarchy) -> dict[str, Node]:
    """Every topic by its ID, level after level."""
    nodes: dict[str, Node] = {}
    for depth, level in enumerate(hierarchy.levels):
        for index, id in enumerate(level.ids):
            parents = hierarchy.parents(depth, index)
            branch = index % len(_COLOURS) if len(hierarchy.levels) > 1 else 0
            nodes[id] = Node(
                id=id,
                depth=depth,
                index=index,
                name=label(hierarchy.names[depth][index]),
                summary=label(_summary(hierarchy, depth, index)),
                share=float(level.shares[index]),
                colour=nodes[parents[0][0]].colour if parents else _COLOURS[branch],
                parents=parents,
            )
    return nodes


def chosen_nodes(hierarchy: Hierarchy, topics: Topics, level: int) -> list[Node]:
    """The topics given by ID or name, or else all those of a level."""
    if topics is None:
        ids = hierarchy.level(level).ids
    else:
        places = map(hierarchy.locate, [topics] if isinstance(topics, str) else topics)
        ids = [hierarchy.levels[depth].ids[index] for depth, index in dict.fromkeys(places)]
    nodes = nodes_of(hierarchy)
    return [nodes[id] for id in ids]


def label(text: object) -> str:
    """Users' text as one line that SVG can hold."""
    return _NOT_XML.sub("\ufffd", printable(str(text)[:_LABEL_CHARACTERS]))


def text_width(text: str) -> float:
    """Roughly, in pixels."""
    return _LETTER_WIDTH * cell_len(text)


def needed_limit(texts: Iterable[str], limit: int) -> int:
    """A limit in pixels, or 0 for none if all texts fit: it doubles the time to draw them."""
    return limit if any(text_width(text) > limit for text in texts) else 0


def wrapped(text: str, width: float, most: int) -> list[str]:
    """At most `most` lines of about `width` pixels."""
    letters = int(len(text) * width / max(text_width(text), 1))
    return textwrap.wrap(text, max(letters, 4), max_lines=most, placeholder="…") or [""]


def distinct_labels(texts: Iterable[object]) -> list[str]:
    """Labels with their repeats numbered, since a chart would draw equal ones on one row."""
    seen: Counter[str] = Counter()
    labels = []
    for text in map(label, texts):
        seen[text] += 1
        labels.append(text if seen[text] == 1 else f"{text} ({seen[text]})")
    return labels


def _summary(hierarchy: Hierarchy, depth: int, index: int) -> str:
    given = hierarchy.levels[depth].given_names[index]
    head = f"{given}: " * bool(given)
    return head + fitting_terms(hierarchy, depth, index, _SUMMARY_CHARACTERS - cell_len(head))
