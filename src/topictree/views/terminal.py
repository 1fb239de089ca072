"""The tree, and a comparison of two, as lines of text."""

from collections.abc import Iterator
from typing import Any

import pandas as pd
from rich.cells import cell_len, set_cell_size
from rich.text import Text

from topictree.analysis.hierarchy import Hierarchy
from topictree.analysis.refits import Refit
from topictree.views.printable import printable

_WIDTH, _LEAST_ROOM = 100, 30
_MOVES_SHOWN = 10


def tree_lines(hierarchy: Hierarchy, width: int = _WIDTH) -> list[Text]:
    """A line for each topic: its ID, its share, and as many of its terms as fit in `width`."""
    heads = _heads(hierarchy)
    margin = max(len(guide + hierarchy.levels[depth].ids[topic]) for guide, depth, topic in heads)
    lines = []
    for guide, depth, topic in heads:
        level = hierarchy.levels[depth]
        emphasis = "bold" if depth == 0 and len(hierarchy.levels) > 1 else ""
        line = Text.assemble(
            (guide, "dim"),
            (level.ids[topic].ljust(margin - len(guide)), f"{emphasis} cyan"),
            (f" {level.shares[topic]:6.1%}  ", "dim"),
        )
        if given := level.given_names[topic]:
            line.append(f"{printable(given)}: ", "bold")
        others = [
            f"{parent} {weight:.0%}" for parent, weight in hierarchy.parents(depth, topic)[1:]
        ]
        also = Text(f"  (also {', '.join(others[:2])})" if others else "", "dim")
        room = width - line.cell_len - also.cell_len
        line.append(_clipped_terms(hierarchy, depth, topic, room), emphasis)
        lines.append(line + also)
    return lines


def tree_text(hierarchy: Hierarchy) -> str:
    return "\n".join(line.plain for line in tree_lines(hierarchy))


def comparison_lines(
    whole: Hierarchy, fits: dict[Any, Refit], topics: pd.DataFrame, moves: pd.DataFrame
) -> Iterator[str]:
    """Each topic with the two groups' versions of it, and then the terms that change topic."""
    names, tests = [printable(str(group)) for group in fits], topics.set_index("topic")
    for _, depth, topic in _heads(whole):
        level, indent = whole.levels[depth], "  " * depth
        test = tests.loc[level.ids[topic]]
        moved = ", under different parents" * int(
            not pd.isna(test.same_parent) and not test.same_parent
        )
        title = printable(f"{level.ids[topic]} {level.given_names[topic]}").rstrip()
        yield f"{indent}{title}: {verdict(test)}{moved}"
        for name, fit in zip(names, fits.values(), strict=True):
            head = f"{indent}  {set_cell_size(name, max(map(cell_len, names)))}  "
            if (own := fit.partners[depth][topic]) < 0:
                yield f"{head}no such topic"
                continue
            head += f"{fit.level(depth).shares[own]:5.1%}  "
            yield head + _clipped_terms(fit.tree, fit.depths[depth], own, _WIDTH - cell_len(head))
    if len(moves):
        yield f"\nTerms that change topic from {names[0]} to {names[1]} ({len(moves):,}):"
    for move in moves.head(_MOVES_SHOWN).itertuples():
        yield f"  {move.topic} → {move.moves_to}  {printable(move.term)}"


def verdict(test: Any) -> str:
    """A row of `TreeComparison.topics` in words."""
    return f"similarity {test.similarity:.2f}, by chance {test.by_chance:.2f}, p = {test.p:.2g}"


def _heads(hierarchy: Hierarchy) -> list[tuple[str, int, int]]:
    """Each topic's guide lines, level and place there, with a parent before its children."""
    top = range(len(hierarchy.levels[0].ids))
    return [head for topic in top for head in _branch(hierarchy, 0, topic, "", "")]


def _branch(
    hierarchy: Hierarchy, depth: int, topic: int, guide: str, below: str
) -> Iterator[tuple[str, int, int]]:
    yield guide, depth, topic
    children = hierarchy.children(depth, topic)
    for child in children:
        fork, stem = ("└─ ", "   ") if child == children[-1] else ("├─ ", "│  ")
        yield from _branch(hierarchy, depth + 1, child, below + fork, below + stem)


def _clipped_terms(hierarchy: Hierarchy, depth: int, topic: int, room: int) -> str:
    """A long question is cut short, since a wrapped line would break the tree."""
    text = Text(fitting_terms(hierarchy, depth, topic, room))
    text.truncate(max(room, _LEAST_ROOM), overflow="ellipsis")
    return text.plain


def fitting_terms(hierarchy: Hierarchy, depth: int, topic: int, room: int) -> str:
    """Whole terms only, and at least one."""
    terms = hierarchy.terms[depth][topic]
    separator = ", " if hierarchy.encoding.counts_words else "; "
    for count in range(len(terms), 1, -1):
        if cell_len(text := printable(separator.join(terms[:count]))) <= room:
            return text
    return printable("".join(terms[:1]))
