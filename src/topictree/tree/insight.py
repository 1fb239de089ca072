"""Reading, comparing and steering a fitted tree."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd

from topictree.analysis import edits
from topictree.analysis.columns import values_of
from topictree.analysis.comparison import Design, difference_table, share_table, two_groups
from topictree.analysis.documents import representative_table, with_documents
from topictree.analysis.group_trees import chance_similarities, match_table, move_table
from topictree.analysis.lookup import best_terms, topics_of
from topictree.analysis.matching import persistence_table
from topictree.analysis.misfit import misfit
from topictree.analysis.quality import quality_table
from topictree.analysis.refits import refit, stability_table
from topictree.analysis.terms import RELEVANCE
from topictree.blocks import serial_blas
from topictree.errors import InputError, whole_number
from topictree.models.base import generator
from topictree.tree.core import Core
from topictree.tree.two_trees import TreeComparison


class Insight(Core):
    """Methods that take `data` use the fitted rows without it. A loaded model holds none."""

    def get_topic(
        self, topic: str, n: int = 10, *, by: str = "relevance", relevance: float = RELEVANCE
    ) -> pd.DataFrame:
        """A topic's `n` best terms: term, weight, and the score that ranks them.

        `by` is "probability", "frex" or "relevance", which goes from lift at `relevance=0` to
        probability at 1. Questions are ranked by their weight, unless `by` is "frex".
        """
        return best_terms(self.fitted.hierarchy, topic, whole_number(n, "n"), by, relevance)

    def find_topics(self, query: str, n: int = 5, *, level: int | None = -1) -> pd.DataFrame:
        """The `n` topics of a word, a text or a question. `score` is the part that each takes."""
        return topics_of(self.fitted.hierarchy, query, level, whole_number(n, "n"))

    def get_topic_quality(self, data: Any = None, *, level: int | None = None) -> pd.DataFrame:
        """A row for each topic: coherence, coverage, exclusivity and anchor.

        Coherence is the mean NPMI of the ten likeliest words, or the mean correlation of a topic's
        questions. Coverage is the share of them that occur in the data. Both are NaN for a loaded
        model without `data`.
        """
        matrix = self._matrix(data) if data is not None else self._rows and self._rows.matrix
        return quality_table(self.fitted.hierarchy, matrix, level)

    def get_representative_docs(
        self, topic: str | None = None, data: Any = None, *, n: int = 3
    ) -> pd.DataFrame:
        """The `n` best examples of a topic, or of every topic: topic, level, row, weight, id, text.

        They have a high share of the topic, enough words to show it, and are no near copies.
        """
        hierarchy = self.fitted.hierarchy
        topics = [(d, i) for d, level in enumerate(hierarchy.levels) for i in range(len(level.ids))]
        topics = topics if topic is None else [hierarchy.locate(topic)]
        return representative_table(hierarchy, self.rows(data), topics, whole_number(n, "n"))

    @serial_blas()
    def get_unexplained_docs(self, data: Any = None, *, n: int = 20) -> pd.DataFrame:
        """The `n` rows that the topics explain worst: row, misfit, id, text.

        For a document, `misfit` is its perplexity under its topics over that under plain word
        frequencies, so 1 is no help at all. For a table it is the row's root mean squared error.
        Rows with nothing that the model knows have NaN, and all of them come last.
        """
        rows = self.rows(data)
        scores = misfit(self.fitted, rows)
        table = pd.DataFrame({"row": np.arange(len(scores)), "misfit": scores})
        worst = [table.dropna().nlargest(whole_number(n, "n"), "misfit"), table[np.isnan(scores)]]
        return with_documents(pd.concat(worst, ignore_index=True), rows)

    def topics_per_class(
        self,
        group: Any,
        data: Any = None,
        *,
        level: int | None = -1,
        weights: Any = None,
        clusters: Any = None,
    ) -> pd.DataFrame:
        """Each topic's mean share in each group, or its mean intensity for a table.

        Parameters
        ----------
        group : str or array-like
            A column's name, or a value for each row. Rows with none are left out.
        data : optional
            Other rows than the fitted ones.
        level : int or None
            None gives all levels.
        weights : str or array-like, optional
            Sampling weights.
        clusters : str or array-like, optional
            Marks rows that are not independent, such as one speech's paragraphs. By default,
            those that share an ID.

        Returns
        -------
        DataFrame
            topic, level, name, group, n, share, and the 95% interval from low to high. A survey's
            groups of under 10 respondents are left out, and counted in `attrs["suppressed"]`.
        """
        rows = self.rows(data)
        design = Design.by_group(rows.dataset, group, weights, clusters)
        return share_table(self.fitted.hierarchy, rows, design, level)

    def topics_over_time(
        self,
        time: Any,
        data: Any = None,
        *,
        level: int | None = -1,
        bins: int | None = None,
        weights: Any = None,
        clusters: Any = None,
    ) -> pd.DataFrame:
        """As `topics_per_class`, for numbers or dates cut into at most `bins` round periods.

        In place of `group`, the table has `time`, a period's start, and `period`, its label.
        """
        rows = self.rows(data)
        design = Design.by_time(rows.dataset, time, weights, clusters, bins)
        return share_table(self.fitted.hierarchy, rows, design, level)

    def compare_groups(
        self,
        group: Any,
        data: Any = None,
        *,
        reference: Any = None,
        level: int | None = -1,
        weights: Any = None,
        clusters: Any = None,
    ) -> pd.DataFrame:
        """Test each topic between all pairs of groups, or between each and the `reference`.

        The arguments are those of `topics_per_class`. The table has group, versus, their
        difference, its 95% interval from low to high, Welch's `p`, and `q`, which is `p` corrected
        for all the table's tests by Benjamini and Hochberg's method.
        """
        rows = self.rows(data)
        design = Design.by_group(rows.dataset, group, weights, clusters)
        return difference_table(self.fitted.hierarchy, rows, design, level, reference)

    @serial_blas()
    def compare_trees(
        self,
        group: Any,
        data: Any = None,
        *,
        between: Sequence[Any] | None = None,
        clusters: Any = None,
        n_splits: int = 20,
    ) -> TreeComparison:
        """Fit this model's terms, sizes and method to each of two groups, and compare the topics.

        `between` names the two, if there are more. What chance gives is measured on `n_splits`
        random splits, which keep `clusters` whole and take two fits each. No fit uses labels.
        """
        fitted, rows, n_splits = self.fitted, self.rows(data), whole_number(n_splits, "n_splits")
        whole, rng = fitted.hierarchy, generator(self.random_state)
        design = Design.by_group(rows.dataset, group, None, clusters)
        groups = two_groups(whole, rows, design, between)
        fits = {name: refit(fitted, rows.matrix[members], rng) for name, members in groups.items()}
        first, second = fits.values()
        chance = chance_similarities(
            fitted, rows.matrix, list(groups.values()), design.clusters, n_splits, rng
        )
        topics, terms = match_table(whole, first, second, chance), move_table(whole, first, second)
        return TreeComparison(topics, terms, whole, fits)

    def topic_persistence(self) -> pd.DataFrame:
        """A row for each subtopic: the level that it `dissolves_at` on the way up, and its `fate`.

        It "merges" with its siblings, "scatters" over several parents, "fades" from them all, or
        "persists" to the top. `into` takes the largest part of it, `kept`, and has `similarity`.
        """
        return persistence_table(self.fitted.hierarchy)

    @serial_blas()
    def stability(self, data: Any = None, y: Any = None, *, n_refits: int = 10) -> pd.DataFrame:
        """Refit on random halves of the rows, and score each topic and its link to its parent.

        `stability` is the mean similarity of a topic and its match, from 0 to 1. `found` is the
        share of refits where that is at least 0.7, and `link_stability` the share where the match
        has the matching parent. A model that was fitted with labels needs them again as `y`.
        """
        if hasattr(self.estimator_, "classes_") != (y is not None):
            raise InputError(
                "Give the labels as y if, and only if, the model was fitted with them."
            )
        rows, rng = self.rows(data), generator(self.random_state)
        if len(rows.dataset) < 4:
            raise InputError("Stability needs at least 4 rows to halve. Give more.")
        labels = None if y is None else values_of(y, rows.dataset, "labels").to_numpy()
        return stability_table(
            self.fitted, rows.matrix, labels, whole_number(n_refits, "n_refits"), rng
        )

    def rename_topics(self, names: Mapping[str, str]) -> Self:
        """Name topics, as in `{"T1": "Economy"}`. An empty name brings back the automatic one."""
        self._fitted = replace(self.fitted, hierarchy=edits.renamed(self.fitted.hierarchy, names))
        return self

    def merge_topics(self, topics: Sequence[str], name: str | None = None) -> Self:
        """Make topics of one level into one, which keeps the first one's ID and parent."""
        return self._edited(edits.merged(self.fitted.hierarchy, topics, name))

    def move_topic(self, topic: str, parent: str) -> Self:
        """Give a subtopic to another parent, under the next free ID there.

        A parent that is left with no child is removed.
        """
        return self._edited(edits.moved(self.fitted.hierarchy, topic, parent))

    def _edited(self, edit: edits.Edit) -> Self:
        self._fitted, self._rows = edit.applied(self.fitted, self._rows)
        return self
