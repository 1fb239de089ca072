"""The tables that the commands write."""

from dataclasses import dataclass

import pandas as pd

from topictree.analysis.comparison import difference_table, left_out
from topictree.cli.console import say
from topictree.data.dataset import Dataset
from topictree.errors import InputError
from topictree.tree import TopicTree
from topictree.tree.pictures import Designs
from topictree.views.report.content import Findings

_DECIMALS = 4
_MOST_PAIRED = 20  # groups; beyond this, each is tested against the largest alone


@dataclass(frozen=True)
class Wanted:
    """The comparisons and excerpts that were asked for, as `TopicTree.report` takes them."""

    group: str | None = None
    time: str | None = None
    weights: str | None = None
    clusters: str | None = None
    excerpts: bool = True

    def __post_init__(self) -> None:
        if (self.weights or self.clusters) and not (self.group or self.time):
            raise InputError("--weights and --cluster-by only affect --group and --time. Add one.")

    @property
    def columns(self) -> list[str]:
        return [name for name in (self.group, self.time, self.weights, self.clusters) if name]

    def designs(self, dataset: Dataset) -> Designs:
        return Designs.of(dataset, self.group, self.time, self.weights, self.clusters)


def result_tables(
    model: TopicTree, designs: Designs, findings: Findings
) -> dict[str, pd.DataFrame]:
    """Each table but that of the documents, under its file's name."""
    tables = {"topics.csv": _topics(model, findings.quality)}
    if model.fitted.encoding.kind == "survey":
        tables["questions.csv"] = _questions(model)
    if model.level_choice_ is not None:
        tables["levels.csv"] = rounded(model.level_choice_.curve)
    if designs.groups and (groups := findings.groups) is not None:
        tables["groups.csv"] = _shown(groups, "group")
        if (count := groups["group"].nunique()) > 1:
            largest = groups["group"][groups["n"].idxmax()] if count > _MOST_PAIRED else None
            hierarchy, rows = model.fitted.hierarchy, model.rows()
            differences = difference_table(hierarchy, rows, designs.groups, None, largest)
            tables["differences.csv"] = _rounded_shares(differences)
    if findings.time is not None:
        tables["time.csv"] = _shown(findings.time, "period")
    return tables


def rounded(table: pd.DataFrame) -> pd.DataFrame:
    """Round what was computed. The first column may be an ID, which stays as it is."""
    return table.round(dict.fromkeys(table.columns[1:], _DECIMALS))


def _rounded_shares(table: pd.DataFrame) -> pd.DataFrame:
    return table.round(dict.fromkeys(["share", "difference", "low", "high"], _DECIMALS + 1))


def _shown(table: pd.DataFrame, what: str) -> pd.DataFrame:
    if note := left_out(table, what):
        say(note)
    return _rounded_shares(table)


def _topics(model: TopicTree, quality: pd.DataFrame) -> pd.DataFrame:
    quality = quality.drop(columns=["level", "name", "coverage"])
    table = rounded(model.get_topic_info().merge(quality, on="topic"))
    table["terms"] = table["terms"].map("; ".join)
    table["parents"] = [
        "; ".join(f"{parent} {weight:.2f}" for parent, weight in weights.items())
        for weights in table["parents"]
    ]
    return table


def _questions(model: TopicTree) -> pd.DataFrame:
    """The finest level's table, and then each question's place in every level above."""
    table = model.get_term_info()
    for depth in range(len(model.levels_) - 1):
        level = model.get_term_info(depth).drop(columns=["label", "reversed"])
        names = {"topic": f"level_{depth}", "explained": f"explained_{depth}"}
        table = table.join(level.rename(columns=names))
    return rounded(table.reset_index())
