"""Topics by group and over time."""

from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from topictree.analysis.columns import (
    Grouping,
    cluster_codes,
    groups_of,
    sampling_weights,
    values_of,
)
from topictree.analysis.hierarchy import Hierarchy
from topictree.analysis.means import Means, difference, group_means, intervals
from topictree.analysis.periods import periods_of
from topictree.analysis.tables import Rows
from topictree.data.dataset import Dataset
from topictree.errors import InputError
from topictree.wording import counted

FEWEST_RESPONDENTS = 10
MOST_GROUPS = 5_000
_MOST_PAIRS = 5_000


@dataclass(frozen=True)
class Design:
    """Which rows are compared with which, and how they were sampled."""

    grouping: Grouping
    weights: np.ndarray
    clusters: np.ndarray

    @classmethod
    def by_group(cls, dataset: Dataset, group: Any, weights: Any, clusters: Any) -> "Design":
        return cls._of(dataset, groups_of(values_of(group, dataset, "groups")), weights, clusters)

    @classmethod
    def by_time(
        cls, dataset: Dataset, time: Any, weights: Any, clusters: Any, bins: int | None = None
    ) -> "Design":
        periods = periods_of(values_of(time, dataset, "times"), bins)
        return cls._of(dataset, periods, weights, clusters)

    @classmethod
    def _of(cls, dataset: Dataset, grouping: Grouping, weights: Any, clusters: Any) -> "Design":
        if grouping.labels.empty:
            raise InputError("No row has a group. Give a column that is filled in.")
        if len(grouping.labels) > MOST_GROUPS:
            raise InputError(
                f"There are {len(grouping.labels):,} groups, and at most {MOST_GROUPS:,} can be "
                "compared. Give a column with fewer values."
            )
        if clusters is None:  # rows with one ID are not independent
            clusters = dataset.ids
        return cls(
            grouping,
            np.ones(len(dataset))
            if weights is None
            else sampling_weights(values_of(weights, dataset, "weights")),
            np.arange(len(dataset))
            if clusters is None
            else cluster_codes(values_of(clusters, dataset, "clusters")),
        )


def share_table(
    hierarchy: Hierarchy, rows: Rows, design: Design, level: int | None
) -> pd.DataFrame:
    """A row for each topic and group, with its mean weight and a 95% interval."""
    groups, labels = _shown_groups(hierarchy, rows, design)
    tables = []
    for depth in hierarchy.depths(level):
        means = _means(rows, depth, groups, design)
        low, high = intervals(means, hierarchy.encoding.counts_words)
        tables.append(_tidy(hierarchy, depth, labels, share=means.mean, low=low, high=high))
    return _joined(tables, labels)


def difference_table(
    hierarchy: Hierarchy, rows: Rows, design: Design, level: int | None, reference: Any = None
) -> pd.DataFrame:
    """A row for each topic and pair of groups. `q` allows for all the tests in the table."""
    from scipy.stats import false_discovery_control

    groups, labels = _shown_groups(hierarchy, rows, design)
    names = labels["group"]
    if len(names) < 2:
        small = f" of {FEWEST_RESPONDENTS} or more respondents" * bool(labels.attrs["suppressed"])
        raise InputError(f"A comparison needs two groups{small}, and there are {len(names)}.")
    if reference is not None:
        base = group_number(names, reference)
        pairs = [(other, base) for other in range(len(names)) if other != base]
    elif len(names) * (len(names) - 1) // 2 > _MOST_PAIRS:
        raise InputError(f"{len(names):,} groups make too many pairs. Name one as the reference.")
    else:
        pairs = list(combinations(range(len(names)), 2))
    firsts, seconds = np.transpose(pairs)
    paired = pd.DataFrame({"group": names.array[firsts], "versus": names.array[seconds]})
    tables = []
    for depth in hierarchy.depths(level):
        means = _means(rows, depth, groups, design)
        gap, low, high, p = np.stack([difference(means, *pair) for pair in pairs], axis=1)
        tables.append(_tidy(hierarchy, depth, paired, difference=gap, low=low, high=high, p=p))
    table = _joined(tables, labels)
    tested = table["p"].dropna()
    return table.assign(q=pd.Series(false_discovery_control(tested), tested.index, float))


def two_groups(
    hierarchy: Hierarchy, rows: Rows, design: Design, wanted: Any
) -> dict[Any, np.ndarray]:
    """The rows of the two `wanted` groups, or of the only two."""
    groups, labels = _shown_groups(hierarchy, rows, design)
    names = labels["group"]
    wanted = list(names) if wanted is None else [wanted] if isinstance(wanted, str) else wanted
    numbers = dict.fromkeys(group_number(names, name) for name in wanted[:3])
    if len(numbers) != 2:
        raise InputError(
            f"Trees are compared two at a time, and there are {len(names)} groups that are large "
            "enough. Name two of them with between=(first, second), or --between."
        )
    return {names[number]: np.flatnonzero(groups == number) for number in numbers}


def left_out(table: pd.DataFrame, unit: str) -> str:
    """What a survey's table does not show, as a sentence or as nothing."""
    if not (hidden := table.attrs["suppressed"]):
        return ""
    cover = ", and a few other respondents so that totals do not give it away"
    small = f"{counted(hidden, unit)} of under {FEWEST_RESPONDENTS} respondents"
    return f"Left out {small}{cover * table.attrs['covered']}."


def group_number(names: pd.Series, wanted: Any) -> int:
    matches = np.flatnonzero(names.astype(str).str.casefold() == str(wanted).strip().casefold())
    if not len(matches):
        some = ", ".join(repr(str(name)[:30]) for name in names[:8])
        raise InputError(f"There is no group {wanted!r}. The groups include {some}.")
    return int(matches[0])


def _shown_groups(
    hierarchy: Hierarchy, rows: Rows, design: Design
) -> tuple[np.ndarray, pd.DataFrame]:
    """Each row's group among those that may be shown, and their labels and sizes."""
    codes, labels = design.grouping
    if hierarchy.encoding.counts_words:
        informative = rows.weights[-1].any(axis=1)
    else:  # a respondent with no symptom counts, but not one who gave no answer
        informative = ~np.isnan(rows.matrix).all(axis=1)
    codes = np.where(informative & (design.weights > 0), codes, -1)
    present = shown = np.bincount(codes + 1, minlength=len(labels) + 1)[1:] > 0
    cover = np.zeros(len(codes), bool)
    if hierarchy.encoding.kind == "survey":
        ids = rows.dataset.ids  # one respondent may have many rows
        people = np.arange(len(codes)) if ids is None else cluster_codes(ids)
        cover = _cover(codes, people, _respondents(codes, people, len(labels)))
        codes = np.where(cover, -1, codes)
        shown = _respondents(codes, people, len(labels)) >= FEWEST_RESPONDENTS
    sizes = np.bincount(codes + 1, minlength=len(labels) + 1)[1:]
    labels = labels.assign(n=sizes)[shown].reset_index(drop=True)
    labels.attrs["suppressed"] = int(np.count_nonzero(present & ~shown))
    labels.attrs["covered"] = bool(cover.any())
    return np.append(np.where(shown, np.cumsum(shown) - 1, -1), -1)[codes], labels


def _respondents(codes: np.ndarray, people: np.ndarray, n_groups: int) -> np.ndarray:
    visits = pd.DataFrame({"group": codes, "person": people}).drop_duplicates()
    return np.bincount(visits["group"] + 1, minlength=n_groups + 1)[1:]


def _cover(codes: np.ndarray, people: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Random rows of the largest group to leave out along with the small groups.

    The total less the groups that are shown gives the mean of those left out, so there must be
    enough of them. Hiding a whole second group would end most comparisons of two.
    """
    hidden = np.flatnonzero(np.append(counts < FEWEST_RESPONDENTS, False)[codes])
    lacking = FEWEST_RESPONDENTS - len(np.unique(people[hidden]))
    if not len(hidden) or lacking <= 0 or counts.max() < FEWEST_RESPONDENTS:
        return np.zeros(len(codes), bool)
    largest = codes == counts.argmax()
    others = np.setdiff1d(people[largest], people[hidden])
    # Seeded by the hidden rows, or the same cover in two tables would cancel out.
    return largest & np.isin(people, np.random.default_rng(hidden).permutation(others)[:lacking])


def _means(rows: Rows, depth: int, groups: np.ndarray, design: Design) -> Means:
    return group_means(rows.weights[depth], groups, design.weights, design.clusters)


def _tidy(
    hierarchy: Hierarchy, depth: int, labels: pd.DataFrame, **columns: np.ndarray
) -> pd.DataFrame:
    """Arrays of groups × topics as columns, topic by topic."""
    ids = hierarchy.levels[depth].ids
    topics = pd.DataFrame({"topic": ids, "level": depth, "name": hierarchy.names[depth]})
    table = topics.merge(labels, how="cross")
    return table.assign(**{name: values.T.ravel() for name, values in columns.items()})


def _joined(tables: list[pd.DataFrame], labels: pd.DataFrame) -> pd.DataFrame:
    table = pd.concat(tables, ignore_index=True)
    table.attrs = dict(labels.attrs)
    return table
