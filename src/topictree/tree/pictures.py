"""A fitted tree's figures and report."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import pandas as pd

from topictree.analysis.comparison import Design, share_table
from topictree.analysis.tables import Rows
from topictree.atomic import replacing
from topictree.data.dataset import Dataset, FilePath
from topictree.errors import InputError, whole_number
from topictree.tree.insight import Insight
from topictree.views.curves import convergence_chart, level_choice_chart
from topictree.views.diagrams import flow_chart, hierarchy_chart
from topictree.views.figure import Figure
from topictree.views.heatmap import heatmap_chart
from topictree.views.nodes import Topics, chosen_nodes
from topictree.views.panels import group_panels, telling_terms, term_panels, time_panels
from topictree.views.report.content import Findings
from topictree.views.report.page import write_report


@dataclass(frozen=True)
class Designs:
    """A report's comparisons. Dates can be slow to read, so a command makes these only once."""

    groups: Design | None = None
    periods: Design | None = None
    group_name: str = "group"

    @classmethod
    def of(cls, dataset: Dataset, group: Any, time: Any, weights: Any, clusters: Any) -> Self:
        return cls(
            None if group is None else Design.by_group(dataset, group, weights, clusters),
            None if time is None else Design.by_time(dataset, time, weights, clusters),
            group if isinstance(group, str) else getattr(group, "name", None) or "group",
        )


class Pictures(Insight):
    """Each `plot_` method gives a `Figure`, which shows in a notebook and has `save(path)`."""

    def report(
        self,
        path: FilePath,
        data: Any = None,
        *,
        group: Any = None,
        time: Any = None,
        weights: Any = None,
        clusters: Any = None,
        excerpts: bool = True,
    ) -> None:
        """Write the interactive report: one HTML file that works with no network.

        Parameters
        ----------
        path : path
        data : optional
            Other rows than the fitted ones. Without it, a loaded model's report has no documents.
        group, time, weights, clusters : str or array-like, optional
            As for `topics_per_class` and `topics_over_time`.
        excerpts : bool
            False leaves out the documents' text and IDs. A survey's rows are never included.
        """
        compares = group is not None or time is not None
        if not compares and (weights is not None or clusters is not None):
            raise InputError("Weights and clusters apply to a comparison. Give a group or a time.")
        rows = self.rows(data) if compares or data is not None or self._rows is not None else None
        designs = Designs.of(rows.dataset, group, time, weights, clusters) if rows else Designs()
        findings = self.findings(rows, designs, excerpts)
        with replacing([Path(path).expanduser()]) as (draft,):
            write_report(self.fitted, findings, draft)

    def findings(self, rows: Rows | None, designs: Designs, excerpts: bool) -> Findings:
        """The tables behind `report`."""
        hierarchy, quality = self.fitted.hierarchy, self.get_topic_quality(rows)
        if rows is None:
            return Findings(quality, curve=self._curve())
        quotes = excerpts and hierarchy.encoding.counts_words
        return Findings(
            quality,
            n_rows=len(rows.dataset),
            documents=self.get_representative_docs(data=rows) if quotes else None,
            groups=designs.groups and share_table(hierarchy, rows, designs.groups, None),
            group_name=designs.group_name,
            time=designs.periods and share_table(hierarchy, rows, designs.periods, None),
            curve=self._curve(),
        )

    def plot_hierarchy(self) -> Figure:
        """The tree, with each topic's share and terms. Dashed lines lead to weaker parents."""
        return Figure(hierarchy_chart(self.fitted.hierarchy))

    def plot_flow(self) -> Figure:
        """How each topic divides among the topics of the next level."""
        if len(self.levels_) < 2:
            raise InputError("A flow needs two levels, and this tree has one. Use plot_hierarchy.")
        return Figure(flow_chart(self.fitted.hierarchy))

    def plot_terms(self, topics: Topics = None, *, level: int = -1, n: int = 8) -> Figure:
        """The `n` leading terms of the given topics, or of each topic of a level."""
        hierarchy, nodes = self.fitted.hierarchy, chosen_nodes(self.fitted.hierarchy, topics, level)
        columns = telling_terms(hierarchy, nodes, whole_number(n, "n"))
        return Figure(term_panels(hierarchy, columns).grid(nodes))

    def plot_heatmap(self, *, level: int | None = None, n: int | None = None) -> Figure:
        """Questions or words against the topics of a level, or of all levels side by side.

        `n` is the number of terms taken from each topic. By default they fill about a page.
        """
        return Figure(
            heatmap_chart(self.fitted.hierarchy, level, None if n is None else whole_number(n, "n"))
        )

    def plot_groups(
        self,
        group: Any,
        data: Any = None,
        *,
        topics: Topics = None,
        level: int = 0,
        weights: Any = None,
        clusters: Any = None,
    ) -> Figure:
        """`topics_per_class` with its intervals, for the given topics or for those of a level."""
        nodes = chosen_nodes(self.fitted.hierarchy, topics, level)
        table = self.topics_per_class(group, data, level=None, weights=weights, clusters=clusters)
        return Figure(group_panels(self.fitted.hierarchy, table).grid(nodes))

    def plot_time(
        self,
        time: Any,
        data: Any = None,
        *,
        topics: Topics = None,
        level: int = 0,
        bins: int | None = None,
        weights: Any = None,
        clusters: Any = None,
    ) -> Figure:
        """`topics_over_time` with its intervals, for the given topics or for those of a level."""
        nodes = chosen_nodes(self.fitted.hierarchy, topics, level)
        table = self.topics_over_time(
            time, data, level=None, bins=bins, weights=weights, clusters=clusters
        )
        return Figure(time_panels(self.fitted.hierarchy, table).grid(nodes))

    def plot_convergence(self) -> Figure:
        """The fit's progress, pass by pass."""
        return Figure(convergence_chart(self.fitted))

    def plot_level_choice(self) -> Figure:
        """The curve from which `levels="auto"` chose the numbers of topics."""
        if (curve := self._curve()) is None:
            raise InputError('There is no curve: it comes from a fit with levels="auto".')
        return Figure(level_choice_chart(curve))

    @property
    def _repr_html_(self) -> Callable[[], str]:
        """In a notebook, a fitted model is its tree, not scikit-learn's table of parameters."""
        return super()._repr_html_ if self._fitted is None else self.plot_hierarchy().to_svg

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        if self._fitted is None:
            return super()._repr_mimebundle_(**options)
        picture = self.plot_hierarchy().to_svg()
        return {"text/plain": repr(self), "image/svg+xml": picture, "text/html": picture}

    def _curve(self) -> pd.DataFrame | None:
        choice = self.level_choice_
        return choice.curve if choice and choice.curve["chosen"].any() else None
