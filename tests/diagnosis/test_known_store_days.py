"""Days of the store's real log, as they were or with one plain change."""

import pandas as pd
import pytest

import markov_rca
from benchmarks.accuracy.cases import CaseName, build
from benchmarks.accuracy.judging import named_causes
from benchmarks.accuracy.logs import real_log
from benchmarks.accuracy.sessions import within
from tests.support.known_shapes import (
    DAY,
    HOUR,
    WEEK,
    is_step,
    report_on,
)


@pytest.fixture
def store(real_data):
    return real_log("store_events")


def weeks_up_to(events, day, before=DAY + HOUR):
    """The day and the time before it, in its own week and the four earlier."""
    weeks = [within(events, day - WEEK * back - before, day - WEEK * back + DAY + HOUR) for back in range(5)]
    return events[pd.concat(weeks, axis=1).any(axis=1)]


@pytest.mark.parametrize("date", ["2020-12-21", "2020-12-28", "2020-11-11"])
def test_a_goal_that_is_gone_has_stopped(store, date):
    day = pd.Timestamp(date, tz="UTC")
    events = weeks_up_to(store, day)
    report = report_on(events[~is_step(events, "purchase", day)], day, day + DAY, alert="purchase")
    assert [each["event"] for each in named_causes(report)][:1] == ["purchase"]
    (alert,) = report["incident"]["anomalies"]
    assert (alert["observed"], alert["direction"]) == (0, "down")
    assert alert["expected"] == sum(
        each["baseline_count"] for each in report["transitions"] if each["from"] == "purchase"
    )


@pytest.mark.parametrize("hours", [23, 24])
def test_lost_tracking_is_no_rename_whatever_the_window(store, hours):
    day = pd.Timestamp("2020-11-23", tz="UTC")
    report = report_on(weeks_up_to(store, day), day, day + hours * HOUR)
    assert [each["kind"] for each in report["causes"] if each["event"] == "add_to_cart"] == ["tracking_lost"]


@pytest.mark.parametrize(("shape", "number"), [("new_ids", 0), ("dropped_rows", 1)])
def test_sessions_that_a_fault_seems_to_lose_are_not_added_to_traffic(store, shape, number):
    case = build(CaseName("shapes", shape, "store_events", number, is_tuning=True))
    report = report_on(case.events, case.options["start"], case.options["end"])
    assert not any(
        each["kind"] == "traffic" and " up " in each["summary"] and each["is_solid"]
        for each in report["causes"]
    )


def test_one_earlier_week_alone_finds_causes_as_seldom_as_with_the_day_before(store):
    days = pd.to_datetime(
        [
            "2020-11-09",
            "2020-11-11",
            "2020-11-15",
            "2020-11-29",
            "2020-12-13",
            "2020-12-27",
            "2021-01-01",
            "2021-01-03",
        ],
        utc=True,
    )
    found = {HOUR: 0, DAY + HOUR: 0}
    for start in (day + hours * HOUR for day in days for hours in (2, 13)):
        end = start + 8 * HOUR
        for before in found:
            is_kept = within(store, start - WEEK - HOUR, end - WEEK + HOUR) | within(
                store, start - before, end + HOUR
            )
            found[before] += markov_rca.analyze(store[is_kept], start, end).verdict == "cause_found"
    assert found[HOUR] <= found[DAY + HOUR] + 1
    assert found[HOUR] <= 2


def test_a_change_of_the_day_before_is_not_dated_at_the_windows_start(store):
    start = pd.Timestamp("2020-11-12 20:00Z")
    report = report_on(weeks_up_to(store, start), start, start + 10 * HOUR)
    (cause,) = [each for each in report["causes"] if each["event"] == "begin_checkout"]
    assert (cause["kind"], cause["preexisting"]) == ("duplicate", True)
