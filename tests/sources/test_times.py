from datetime import UTC, date, datetime
from zoneinfo import ZoneInfo

import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from markov_rca.errors import InputError
from markov_rca.sources.timestamps import TimeReader
from markov_rca.times import parse_time, parse_zone
from tests.support.events import at

PARIS = ZoneInfo("Europe/Paris")
MOMENTS = st.datetimes(datetime(1995, 1, 1), datetime(2037, 1, 1)).map(
    lambda t: t.replace(microsecond=0, fold=0)
)
CLOCK_CHANGES = st.sampled_from([datetime(2026, 3, 29, 2, 30), datetime(2026, 10, 25, 2, 30)])
FORMATS = ["%Y-%m-%dT%H:%M:%S", "%Y/%m/%d %H:%M:%S", "%d.%m.%Y %H:%M:%S", "%b %d, %Y %I:%M:%S %p"]


@pytest.mark.parametrize(
    "typed",
    [
        "2026-06-30T16:00",
        " 2026-06-30 14:00Z ",
        "30/06/2026 16:00",
        "June 30 2026 4pm",
        "2026-06-30 16:00 CEST",
        "2026-06-30 17:00 GMT+3",
        "2026-06-30 17:00:00 +0300 EEST",
        "2026-06-30T17:00:00+03:00[Europe/Athens]",
        "Jun 30, 2026 @ 16:00:00.000",
        1782828000,
        "1782828000000",
        datetime(2026, 6, 30, 16),
        pd.Timestamp("2026-06-30 14:00", tz="UTC"),
    ],
)
def test_a_typed_time(typed):
    assert parse_time(typed, PARIS) == at("14:00")


def test_a_date_is_its_local_midnight():
    assert parse_time(date(2026, 6, 30), PARIS) == parse_time("2026-06-30", PARIS) == at("22:00", day=29)


@pytest.mark.parametrize("typed", ["14:00", "June 2026", "2026-02-30", "2026-06-30 14:00 CST", "", 5, pd.NaT])
def test_half_a_time_is_not_completed(typed):
    with pytest.raises(InputError, match="Cannot read"):
        parse_time(typed, PARIS)


def test_day_and_month_are_not_guessed():
    with pytest.raises(InputError, match="--day-first"):
        parse_time("03/06/2026", PARIS)
    assert parse_time("03/06/2026 16:00", PARIS, day_first=True) == at("14:00", day=3)
    with pytest.raises(InputError, match="mix day-first"):
        TimeReader(PARIS).read(pl.Series(["30/06/2026", "06/29/2026"]))


def test_zones():
    assert parse_zone("america/new york").key == "America/New_York"
    with pytest.raises(InputError, match="such as Europe/Paris"):
        parse_zone("Paris")


@given(st.lists(st.tuples(MOMENTS | CLOCK_CHANGES, st.sampled_from(FORMATS)), min_size=1))
def test_a_column_of_local_times_is_read_as_python_reads_each(written):
    texts = pl.Series([moment.strftime(format) for moment, format in written])
    expected = [moment.replace(tzinfo=PARIS).astimezone(UTC) for moment, _ in written]
    assert TimeReader(PARIS, day_first=True).read(texts).to_list() == expected


@given(st.lists(st.tuples(MOMENTS, st.sampled_from([1, 10**3, 10**6, 10**9])), min_size=1))
def test_an_epoch_numbers_size_gives_its_unit(written):
    expected = [moment.replace(tzinfo=UTC) for moment, _ in written]
    numbers = pl.Series(
        [int(time.timestamp()) * ticks for time, (_, ticks) in zip(expected, written, strict=True)]
    )
    assert TimeReader(PARIS).read(numbers).to_list() == expected
    assert TimeReader(PARIS).read(numbers.cast(pl.String)).to_list() == expected
