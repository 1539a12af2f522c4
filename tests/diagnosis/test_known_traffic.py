"""Traffic is held against like periods, over the time that the log covers."""

import numpy as np
import pandas as pd
import pytest

import markov_rca
from benchmarks.accuracy.judging import named_causes
from markov_rca.simulation.faults import Fault, inject
from markov_rca.simulation.shop import shop_events
from tests.support.known_shapes import (
    DAY,
    END,
    HOUR,
    START,
    WEEK,
    minutes_late,
    only_cause,
    report_on,
    shop,
)


def solid_kinds(report):
    return [each["kind"] for each in report["causes"] if each["is_solid"]]


def test_a_repeated_hour_is_no_rise_in_traffic():
    events = shop_events("2026-10-17", "2026-10-25 07:00", sessions_per_day=6000)
    start, end = (pd.Timestamp(f"2026-10-25 {clock}", tz="Europe/Berlin") for clock in ("00:00", "06:00"))
    report = report_on(events, start, end, timezone="Europe/Berlin", now=end + DAY)
    assert (report["verdict"], solid_kinds(report)) == ("no_clear_cause", [])


def test_a_log_that_begins_inside_the_baseline_is_no_rise_in_traffic():
    rows = shop()
    report = report_on(rows[rows.timestamp >= START - WEEK + 4 * HOUR])
    assert solid_kinds(report) == []


def test_nor_is_a_chosen_baseline_that_is_mostly_empty():
    rows = shop()
    report = report_on(rows[rows.timestamp >= START - 8 * DAY], baseline_start=START - 8 * DAY - 4 * HOUR)
    assert solid_kinds(report) == []


def test_an_old_surge_on_a_busy_site_began_before_the_window():
    usual = shop_events("2026-06-22", END + HOUR, sessions_per_day=20_000)
    crowd = shop_events(END - 30 * HOUR, END + HOUR, sessions_per_day=12_000, seed=1)
    report = report_on(pd.concat([usual, crowd.assign(user=crowd.user + "b")]))
    (cause,) = [each for each in report["causes"] if each["is_solid"]]
    assert (cause["kind"], cause["preexisting"]) == ("traffic", True)
    assert cause["onset"] is None or minutes_late(cause) < -20 * 60


def test_a_week_before_the_launch_is_no_baseline():
    testers = shop_events("2026-06-15", "2026-06-22", sessions_per_day=100, seed=1)
    events = pd.concat([testers.assign(user=testers.user + "t"), shop().drop(columns=["session", "opens"])])
    alerts = [
        {"event": "purchase", "start": START - WEEK, "end": END - WEEK, "direction": "up"},
        {"event": "purchase", "start": START, "end": END, "direction": "down"},
    ]
    report = report_on(inject(events, Fault("blocked", "payment", START, share=0.5)), anomalies=alerts)
    assert report["baseline"]["sessions"] == pytest.approx(report["window"]["sessions"], rel=0.2)
    assert solid_kinds(report) == ["blocked"]
    assert only_cause(report)["event"] == "payment"


# Whether an id is among the users that are sampled depends on its hash.
@pytest.mark.parametrize("bot", ["crawler", "bot-2", "x"])
def test_one_id_with_a_million_events_is_bots(bot):
    rows = shop().drop(columns=["session", "opens"])
    times = START + pd.to_timedelta(np.arange(1_000_000) * 21, unit="ms")
    flood = pd.DataFrame({"user": bot, "event": "product", "timestamp": times})
    report = markov_rca.analyze(pd.concat([rows, flood]), START, END, goals=["purchase"]).to_dict()
    assert [each["kind"] for each in named_causes(report)] == ["bots"]
