"""Times as people type them, cut into periods."""

import re
import warnings

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from topictree.analysis.columns import NO_VALUE, Grouping, as_numbers, distinct
from topictree.errors import InputError, whole_number

MOST_PERIODS = 30
_UNITS = {"h": "%Y-%m-%d %H:00", "D": "%Y-%m-%d", "W": "%Y-%m-%d", "M": "%Y-%m", "Q": "%Y Q%q"}
_ROWS_PER_PERIOD = 20
_MOST_GUESSES = 3
_NUMERIC_DATE = r"^(\d{1,2})[-/.](\d{1,2})[-/.](?:\d{4}|\d{2})\b"


def periods_of(values: pd.Series, bins: int | None = None) -> Grouping:
    """At most `bins` round periods. The labels are `time`, a period's start, and `period`."""
    if bins is not None:
        whole_number(bins, "bins", 2)
    if values.dtype.kind == "M":
        codes, index = pd.factorize(values)
        found = pd.Series(index)
    else:
        codes, found = distinct(values)
        found = found[~found.astype(str).str.lower().isin(NO_VALUE)]
    if found.empty:
        raise InputError("The time column is empty. Give one that holds years, numbers or dates.")
    # A few waves stay apart however small they are, but scattered times need rows in each period.
    most = bins or int(np.clip(len(values) // _ROWS_PER_PERIOD, 12, MOST_PERIODS))
    cuts = [
        _cut_dates(times, most) if times.dtype.kind == "M" else _cut_numbers(times, most)
        for times in _readings(found)
    ]
    if not cuts[0].equals(cuts[-1]):
        raise InputError(
            f"Dates such as {found.iloc[0]!r} may put the day or the month first. "
            "Write them as 2024-12-31."
        )
    labels = cuts[0].drop_duplicates("time").sort_values("time").reset_index(drop=True)
    renumbered = np.full(codes.max() + 2, -1)
    renumbered[found.index] = pd.Index(labels["time"]).get_indexer(cuts[0]["time"])
    return Grouping(renumbered[codes], labels)


def _readings(found: pd.Series) -> list[pd.Series]:
    """The values as numbers or as dates: twice, if days and months could be either way round."""
    if found.dtype.kind == "M":
        return [found.dt.tz_localize(None)]
    numbers = as_numbers(found.iloc[:1])
    if numbers.notna().all() and np.isfinite(numbers := as_numbers(found)).all():
        return [_numbered_dates(numbers)]
    texts = found.astype(str).str.replace(r"(?i)^Q([1-4])[ -]?(\d{4})$", r"\2Q\1", regex=True)
    texts = texts.str.replace(r"(?i)^(\d{4})[ -]?Q([1-4])$", r"\1Q\2", regex=True)
    texts = texts.str.replace(r"^([A-Za-z]{3})-(\d\d)$", r"1-\1-\2", regex=True)  # Excel's Jan-21
    # A date is the one on the writer's clock, so a time zone is dropped.
    texts = texts.str.replace(r"(:\d\d(?:\.\d+)?) ?(?:Z|UTC|GMT|[-+]\d\d:?\d\d)", r"\1", regex=True)
    parts = texts[texts.str.match(_NUMERIC_DATE)]
    fields = parts.str.extract(_NUMERIC_DATE).astype(int)
    day_first, month_first = (fields[0] > 12).any(), (fields[1] > 12).any()
    if day_first and month_first:
        raise InputError(
            f"Some dates put the day first ({parts[fields[0] > 12].iloc[0]!r}) and others the "
            f"month ({parts[fields[1] > 12].iloc[0]!r}). Write them as 2024-12-31."
        )
    if parts.empty:
        return [_dates(texts, False)]
    dotted = parts.str.match(r"\d+\.").all() and not month_first
    orders = [True] if day_first or dotted else [False] if month_first else [True, False]
    others = _dates(texts.drop(parts.index), False)
    return [pd.concat([_dates(parts, order), others]).loc[texts.index] for order in orders]


def _numbered_dates(numbers: pd.Series) -> pd.Series:
    """The dates that numbers such as 20241231 or Unix times stand for, or else the numbers."""
    for scale, spelling in (1, "%Y%m%d"), (100, "%Y%m%d%H"):
        if numbers.between(1800_01_01 * scale, 2200_01_01 * scale).all():
            digits = numbers.astype(np.int64).astype(str)
            if (dates := pd.to_datetime(digits, format=spelling, errors="coerce")).notna().all():
                return dates
    for scale in 1, 1_000:
        if numbers.between(3e8 * scale, 4e9 * scale).all():  # the years 1979 to 2096
            return pd.to_datetime(numbers // scale, unit="s")
    return numbers


def _spelling_of(example: str, day_first: bool) -> str | None:
    """pandas's guess at the format, which it has none of for a short year or an afternoon."""
    example, short_year = re.subn(r"^(\d\d?[-/.]\w+[-/.])(?=\d\d\b)", r"\g<1>20", example)
    clock = re.fullmatch(r"(?i)(.*\d)( ?)[ap]m", example)
    guess = guess_datetime_format(clock[1] if clock else example, dayfirst=day_first)
    if guess and clock:
        guess = f"{guess.replace('%H', '%I')}{clock[2]}%p"
    return guess.replace("%Y", "%y") if guess and short_year else guess


def _dates(texts: pd.Series, day_first: bool) -> pd.Series:
    dates = pd.Series(pd.NaT, texts.index, "datetime64[us]")
    with warnings.catch_warnings(action="ignore"):  # pandas remarks on every guess
        # "mixed" takes any spelling, but is far slower than a guess from the first text left.
        for known in ["ISO8601"] * (not day_first) + [None] * _MOST_GUESSES + ["mixed"]:
            if (left := texts[dates.isna()]).empty:
                break
            if not (spelling := known or _spelling_of(left.iloc[0], day_first)):
                continue
            read = pd.to_datetime(
                left, format=spelling, dayfirst=day_first, errors="coerce", utc=True
            )
            dates[left.index] = read.dt.tz_localize(None).dt.as_unit("us")
    # Without a year, as in "March" or "10:30", pandas makes one up.
    yearless = ~texts.str.contains(r"\d{4}|\d+\W+\w+\W+\d\d") | texts.str.match(r"\d+:")
    if (bad := dates.isna() | yearless).any():
        raise InputError(
            f"{texts[bad].iloc[0][:40]!r} is not a time that fits the others. Give numbers, or "
            "dates such as 2024-12-31, or compare by it as a group."
        )
    return dates


def _cut_numbers(numbers: pd.Series, most: int) -> pd.DataFrame:
    whole = bool((numbers % 1 == 0).all() and numbers.abs().max() < 2**53)
    if numbers.nunique() <= most:
        starts = numbers.astype(np.int64) if whole else numbers
        return pd.DataFrame({"time": starts, "period": starts.astype(str)})
    low, high = numbers.min(), numbers.max()
    power = 10.0 ** np.floor(np.log10((high - low) / most))
    widths = (power * step for step in (1, 2, 5, 10, 20))
    width = next(w for w in widths if high // w - low // w < most)
    starts = (np.floor((numbers / width).round(9)) * width).round(12)
    if whole:
        starts, width = starts.astype(np.int64), int(width)
    ends = (starts + width - whole).round(12)
    return pd.DataFrame({"time": starts, "period": starts.astype(str) + "–" + ends.astype(str)})


def _cut_dates(dates: pd.Series, most: int) -> pd.DataFrame:
    """The coarsest unit that keeps the dates apart, or else the finest that gives few enough."""
    years = dates.dt.year
    chosen, count = None, years.nunique()
    for unit in reversed(_UNITS):
        finer = dates.dt.to_period(unit).nunique()
        if count < finer <= most:
            chosen, count = unit, finer
    if chosen is None:
        cut = _cut_numbers(years.astype(float), most)
        starts = (cut["time"].to_numpy() - 1970).astype("datetime64[Y]").astype("datetime64[us]")
        return cut.assign(time=starts)
    # Quarters that hold a single month each are that month, and weeks likewise a day.
    for unit in {"Q": ("D", "M"), "M": ("D",), "W": ("D",)}.get(chosen, ()):
        firsts = (dates == dates.dt.to_period(chosen).dt.start_time).all()
        if not firsts and dates.dt.to_period(unit).nunique() == count:
            chosen = unit
            break
    codes, periods = pd.factorize(dates.dt.to_period(chosen))
    names = (periods.asfreq("D", "start") if chosen == "W" else periods).strftime(_UNITS[chosen])
    names = "week of " + names if chosen == "W" else names
    return pd.DataFrame({"time": periods.start_time[codes], "period": names[codes]}, dates.index)
