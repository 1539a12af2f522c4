"""Diagnoses of a window whose last events have not arrived."""

from datetime import timedelta

import pandas as pd
import pytest

import markov_rca
from markov_rca.simulation.faults import Fault, inject
from markov_rca.simulation.shop import shop_events
from tests.support.counts import HOUR, at
from tests.support.watching import Arriving, live_messages

ONSET, MINUTE = at("2026-06-30 14:00"), timedelta(minutes=1)
PAYMENT = Fault("blocked", "payment", ONSET)
SAFARI = Fault("blocked", "add_to_cart", ONSET, segment={"browser": "Safari"})


@pytest.fixture(scope="module")
def shop():
    return shop_events("2026-06-22", "2026-06-30 21:00", sessions_per_day=6000)


def lag_of(events, minutes, only=None):
    return (events["event"].eq(only) | (only is None)).astype(int) * pd.Timedelta(minutes=minutes)


def analysed(events, minutes, late_by=0, only=None):
    now = ONSET + minutes * MINUTE
    arrived = events[events["timestamp"] + lag_of(events, late_by, only) < now]
    return markov_rca.analyze(arrived, ONSET, now, now=now, goals=["purchase"])


def named(report):
    return [(each.kind, each.event) for each in report.named_causes]


@pytest.mark.parametrize("minutes", [3, 30, 55])
def test_a_late_tail_is_no_cause(shop, minutes):
    assert named(analysed(shop, 120, minutes)) == []


@pytest.mark.parametrize("event", ["cart", "purchase"])
def test_nor_is_that_of_one_event(shop, event):
    assert named(analysed(shop, 120, 25, event)) == []


def test_a_late_tail_does_not_outrank_a_fault(shop):
    report = analysed(inject(shop, PAYMENT), 75, 30)
    assert (named(report), report.severity) == ([("blocked", "payment")], "critical")


@pytest.mark.parametrize("minutes", [45, 360])
def test_one_late_event_does_not_hide_an_outage(shop, minutes):
    assert named(analysed(inject(shop, SAFARI), minutes, 20, "purchase")) == [("blocked", "add_to_cart")]


def test_a_long_silence_is_a_cause(shop):
    assert named(analysed(shop, 240, 90)) == [("data_gap", None)]


def test_a_step_that_stops_in_the_last_minutes_is_not_taken_for_late(shop):
    broken = inject(shop, Fault("blocked", "checkout", ONSET + 30 * MINUTE))
    assert named(analysed(broken, 70)) == [("blocked", "checkout")]


@pytest.mark.parametrize("event", ["checkout", "payment"])
def test_the_steps_that_a_fault_silences_do_not_cut_its_cost_short(shop, event):
    broken = inject(shop, Fault("blocked", event, ONSET + 20 * MINUTE))
    report = analysed(broken, 75)
    assert named(report) == [("blocked", event)]
    assert report.window.end > ONSET + 70 * MINUTE


def test_local_times_with_no_zone_are_no_outage_in_the_repeated_hour():
    events = shop_events("2026-10-17", "2026-10-25 09:00", sessions_per_day=6000)
    local = events.assign(timestamp=events["timestamp"].dt.tz_convert("Europe/Berlin").dt.tz_localize(None))
    report = markov_rca.analyze(local, "2026-10-25 00:00", "2026-10-25 06:00", timezone="Europe/Berlin")
    assert named(report) == []


@pytest.mark.parametrize(("fault", "minutes", "only"), [(PAYMENT, 30, None), (SAFARI, 20, "purchase")])
def test_live_passes_name_a_fault_as_soon_as_its_events_are_in(shop, configure, fault, minutes, only):
    settings = configure(
        events={"type": "mongodb", "database": "never", "collection": "opened"},
        notify=[{"type": "webhook", "url": "http://127.0.0.1:9/never-called"}],
        analysis={"goals": ["purchase"]},
    )
    events = inject(shop, fault)
    source = Arriving(events, lag_of(events, minutes, only))
    messages = live_messages(
        settings, source, ONSET - HOUR / 2, ONSET + (minutes + (30 if fault is PAYMENT else 45)) * MINUTE
    )
    assert {(each["data"]["causes"][0]["event"], each["data"]["severity"]) for each in messages} == {
        (fault.event, "critical")
    }
