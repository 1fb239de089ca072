"""The columns that rows are compared by: groups, sampling weights and clusters."""

import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from topictree.data.dataset import Dataset
from topictree.errors import InputError, warn

NO_VALUE = frozenset({"", "na", "n/a", "#n/a", "nan", "nat", "null", "."})


class Grouping(NamedTuple):
    codes: np.ndarray  # each row's group, or -1
    labels: pd.DataFrame  # a row for each group, in order


def values_of(given: Any, dataset: Dataset, role: str) -> pd.Series:
    """A column by its name, or one value for each row."""
    if isinstance(given, str):
        column = dataset.column(given)
        if dataset.codebook and any(item.column == column.name for item in dataset.codebook.items):
            warn(
                f"{column.name!r} is one of the modelled questions, so the topics differ by it "
                "whatever the answers. Fit with keep_out= to use it for comparing alone."
            )
        return column
    if np.ndim(given) != 1 or len(given) != len(dataset):
        raise InputError(
            f"Give the {role} as a column's name, or as one value for each of the "
            f"{len(dataset):,} rows."
        )
    return pd.Series(given if hasattr(given, "isna") else list(given)).reset_index(drop=True)


def distinct(values: pd.Series) -> tuple[np.ndarray, pd.Series]:
    """Each row's code (-1 if it is empty) and the distinct values, with tidy spaces."""
    try:
        codes, found = pd.factorize(values)
    except TypeError as error:
        raise InputError("Each row needs a single value to be compared by, not a list.") from error
    tidy = [" ".join(v.split()) if isinstance(v, str) else v for v in found.tolist()]
    return codes, pd.Series(tidy, dtype=None if tidy else object)


def as_numbers(values: pd.Series) -> pd.Series:
    """Numbers, with either decimal mark, and NaN for anything else."""
    if values.dtype.kind in "biuf":
        return values.astype(float)
    return pd.to_numeric(values.astype(str).str.replace(",", "."), errors="coerce").astype(float)


def groups_of(values: pd.Series) -> Grouping:
    """Values that differ only in letter case or spacing are one group, in its usual spelling."""
    codes, found = distinct(values)
    if found.dtype.kind == "f" and (found % 1 == 0).all() and found.abs().max() < 2**53:
        found = found.astype(np.int64)  # an empty cell made them floats
    uses = np.bincount(codes + 1, minlength=len(found) + 1)[1:]
    keys = found.astype(str).str.casefold()
    # "NA" may be North America, so only an empty cell is missing here.
    table = pd.DataFrame({"group": found, "key": keys, "uses": uses})[keys != ""]
    table = table.sort_values("uses", ascending=False, kind="stable").drop_duplicates("key")
    if isinstance(values.dtype, pd.CategoricalDtype):
        table["rank"] = values.cat.categories.get_indexer(table["group"])
    else:
        table["rank"] = as_numbers(table["group"])
    # So that "wave 2" comes before "wave 10".
    table["natural"] = [re.sub(r"\d+", lambda run: run[0].zfill(20), key) for key in table["key"]]
    table = table.sort_values(["rank", "natural"])
    renumbered = np.append(pd.Index(table["key"]).get_indexer(keys), -1)
    return Grouping(renumbered[codes], table[["group"]].reset_index(drop=True))


def sampling_weights(values: pd.Series) -> np.ndarray:
    """A weight for each row. A row with none gets 0, which leaves it out."""
    codes, found = distinct(values)
    numbers = as_numbers(found)
    empty = found.astype(str).str.casefold().isin(NO_VALUE)
    if (bad := ~empty & ~(np.isfinite(numbers) & (numbers >= 0))).any():
        raise InputError(
            f"Sampling weights must be numbers from 0 up, not {str(found[bad].iloc[0])[:40]!r}."
        )
    weights = np.append(numbers.fillna(0), 0)[codes]
    if not weights.any():
        raise InputError("Every sampling weight is 0 or empty. Check the column.")
    return weights / weights.max()


def cluster_codes(values: pd.Series) -> np.ndarray:
    """Each row's cluster. A row with none is a cluster of its own. IDs keep their letter case."""
    codes, found = distinct(values)
    codes = np.append(pd.factorize(found.where(found != ""))[0], -1)[codes]
    return np.where(codes < 0, len(found) + np.arange(len(codes)), codes)
