"""What `compare_trees` gives."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from topictree.analysis.hierarchy import Hierarchy
from topictree.analysis.refits import Refit
from topictree.errors import whole_number
from topictree.views.figure import Figure
from topictree.views.nodes import Topics, chosen_nodes
from topictree.views.panels import version_panels
from topictree.views.terminal import comparison_lines, tree_text


@dataclass(frozen=True, repr=False)
class TreeComparison:
    """Two groups' own versions of each of a model's topics. A notebook shows it as `plot()`.

    Attributes
    ----------
    topics : DataFrame
        For each `topic` of the model, its counterpart in the `first` and the `second` group's tree,
        with their names and shares, whether they have the `same_parent`, and their `similarity`.
        `by_chance` is its median over random splits, and `p` the share of them where it is as low.
    terms : DataFrame
        The terms that belong to `topic` in the first group, and to `moves_to` in the second, the
        weightiest first.
    """

    topics: pd.DataFrame
    terms: pd.DataFrame
    _whole: Hierarchy
    _fits: dict[Any, Refit]

    @property
    def trees(self) -> dict[Any, str]:
        """Each group's tree as text, with the IDs of the columns `first` and `second`."""
        return {group: tree_text(fit.tree) for group, fit in self._fits.items()}

    def plot(self, topics: Topics = None, *, level: int = -1, n: int = 6) -> Figure:
        """The given topics, or a level's: each group's `n` leading terms, and the most changed."""
        nodes = chosen_nodes(self._whole, topics, level)
        panels = version_panels(self._whole, self._fits, self.topics, nodes, whole_number(n, "n"))
        return Figure(panels.grid(nodes))

    def __repr__(self) -> str:
        return "\n".join(comparison_lines(self._whole, self._fits, self.topics, self.terms))

    def _repr_svg_(self) -> str:
        return self.plot().to_svg()
