import datetime

import numpy as np
import pandas as pd
import pytest

from topictree.analysis.periods import periods_of
from topictree.errors import InputError

DAYS = pd.Series(pd.date_range("2021-01-05", "2022-06-30", freq="3D"))


def labels(values, bins=None):
    codes, table = periods_of(pd.Series(values), bins)
    return [table["period"][code] if code >= 0 else None for code in codes]


@pytest.mark.parametrize(
    "spelling",
    [
        *("%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%m/%d/%y", "%d-%m-%y", "%Y/%m/%d"),
        *("%Y%m%d", "%d %b %Y", "%B %d, %Y", "%d-%b-%y", " %Y-%m-%d %H:%M ", "%B %Y", "%Y-%m"),
        *("%m/%Y", "%b-%y", "%Y-%m-%dT23:30:00-08:00", "%m/%d/%Y %I:%M %p"),
        "%a, %d %b %Y 00:10:00 +0900",
        *("%m/%d/%y 5:30 PM", "%d/%m/%y 17:30", "%Y%m%d17"),
    ],
)
def test_every_spelling_gives_the_same_months(spelling):
    assert labels(DAYS.dt.strftime(spelling), 20) == list(DAYS.dt.strftime("%Y-%m"))


@pytest.mark.parametrize("unit", ["1s", "1ms"])
def test_unix_times_are_dates(unit):
    stamps = (DAYS - pd.Timestamp(0)) // pd.Timedelta(unit)
    assert labels(stamps, 20) == labels(stamps.astype(str), 20) == list(DAYS.dt.strftime("%Y-%m"))


def test_the_twelve_hour_clock():
    hours = pd.Series(pd.date_range("2021-01-15", periods=24, freq="h"))
    assert labels(hours.dt.strftime("%m/%d/%y %I:%M %p"), 24) == labels(hours, 24)


def test_typed_dates_and_mixed_spellings():
    expected = list(DAYS.dt.strftime("%Y-%m"))
    mixed = DAYS.dt.strftime("%Y-%m-%d").where(DAYS.index % 2 == 0, DAYS.dt.strftime("%d/%m/%Y"))
    for values in DAYS, DAYS.dt.date, DAYS.dt.tz_localize("Asia/Tokyo"), mixed:
        assert labels(values, 20) == expected


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["2001", " 1999", "", "NA", None], ["2001", "1999", None, None, None]),
        ([2001.0, np.nan, 1999.0], ["2001", None, "1999"]),
        (["0,5", "1,5"], ["0.5", "1.5"]),
        (["Q1 2020", "2020-q2", "2020Q3"], ["2020 Q1", "2020 Q2", "2020 Q3"]),
        (["01/02/2019", "03/04/2020"], ["2019", "2020"]),
        pytest.param(
            ["1605-11-05", "2020-01-01"],
            ["1605", "2020"],
            marks=pytest.mark.skipif(pd.__version__ < "3", reason="pandas 2 starts at 1677"),
        ),
        (["2020-01-01", "2020-04-01", "2020-05-01"], ["2020-01", "2020-04", "2020-05"]),
        ([datetime.date(2020, 3, 4), None], ["2020", None]),
    ],
)
def test_few_times_stay_apart(values, expected):
    assert labels(values) == expected


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        (["01/02/2020", "03/04/2020"], "day or the month"),
        (["13/02/2020", "02/13/2020"], "day first"),
        (["2020-01-01", "soon"], "'soon'"),
        (["2020-01-01", "2020-02-31"], "2020-02-31"),
        (["2019", "2020", "unknown"], "'unknown'"),
        (["March", "April"], "'March'"),
        (["10:30:15", "11:00:00"], "10:30"),
        (["", None], "empty"),
    ],
)
def test_doubtful_times_name_the_cause(values, cause):
    with pytest.raises(InputError, match=cause):
        labels(values)


def test_years_fall_into_decades():
    years = np.repeat(np.arange(1790, 2025), 4)
    assert labels(years) == [f"{year // 10 * 10}–{year // 10 * 10 + 9}" for year in years]


@pytest.mark.parametrize("seed", range(20))
def test_each_value_lies_in_its_period(seed):
    rng = np.random.default_rng(seed)
    bins = int(rng.integers(2, 40))
    numbers = pd.Series(rng.normal(rng.normal(), size=200) * 10 ** rng.uniform(-3, 6))
    seconds = rng.integers(10 ** rng.uniform(3, 9.5), size=200)
    for values in numbers, pd.Series(pd.to_datetime(seconds, unit="s")):
        codes, table = periods_of(values, bins)
        assert len(table) <= bins
        assert (table["time"].searchsorted(values, "right") - 1 == codes).all()
