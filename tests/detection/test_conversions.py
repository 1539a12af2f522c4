"""Trials that can be counted by hand, and the faults that the CUSUM should see in a simulated shop."""

from datetime import timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import markov_rca
from markov_rca.analysis.detecting import Log
from markov_rca.detection.conversions import WatchedStep
from markov_rca.detection.counts import TICK
from markov_rca.simulation.faults import Fault, inject
from markov_rca.simulation.shop import shop_events
from markov_rca.sources.frames import frame_source
from markov_rca.values import ANY_EVENT, DEFAULT_SCOPE, MINUTE_NS, Span
from tests.support.counts import HOUR, at

NOON, ONSET, END = at("2026-06-05 12:00"), at("2026-06-05 14:00"), at("2026-06-05 20:00")
MINUTE = timedelta(minutes=1)


def tally(rows, conversion, span=None, segments=()):
    """`rows` are (user, event, minutes after noon). Returns (failures and successes, ticks, segments)."""
    events = pd.DataFrame(
        [
            (user, event, NOON + minutes * MINUTE, "odd" if user % 2 else None)
            for user, event, minutes in rows
        ],
        columns=["user", "event", "timestamp", "kind"],
    )
    span = span or Span(NOON, NOON + 2 * HOUR)
    log = Log(frame_source(events, ZoneInfo("UTC")), DEFAULT_SCOPE, HOUR, END)
    return log.sessions(span).tally([conversion], segments, span, TICK)[:, :, 0]


ROWS = [
    *[(1, "cart", 0), (1, "help", 1), (1, "cart", 2), (1, "pay", 3)],  # once, whatever comes between
    *[(2, "cart", 0), (2, "pay", 12)],  # too late
    *[(3, "cart", 21)],
    *[(4, "pay", 0), (4, "cart", 1)],  # had paid already
    *[(5, "cart", 0), (5, "pay", 0)],  # logged together
]


@pytest.mark.parametrize(
    ("conversion", "failures", "successes"),
    [
        (WatchedStep("cart", "pay", 10 * MINUTE_NS), [10, 30], [10]),
        (WatchedStep("cart", "pay", 5 * MINUTE_NS, is_timed=True), [10], [0]),
        (WatchedStep("cart", ANY_EVENT, 10 * MINUTE_NS), [10, 10, 10, 30], [10]),
        (WatchedStep("(start)", "pay", 10 * MINUTE_NS), [10, 30], [10, 10, 10]),
    ],
)
def test_each_trial_is_counted_in_the_tick_that_decides_it(conversion, failures, successes):
    minutes = [np.repeat(5 * np.arange(24), each[:, 0]).tolist() for each in tally(ROWS, conversion)]
    assert minutes == [failures, successes]


def test_a_missing_value_is_a_segment_too():
    segments = [("kind", "odd"), ("kind", "(missing)"), ("never", "seen")]
    totals = tally(ROWS, WatchedStep("cart", "pay", 10 * MINUTE_NS), segments=segments).sum(axis=1)
    assert totals.tolist() == [[2, 1, 1, 0], [1, 1, 0, 0]]


@settings(max_examples=20, deadline=None)
@given(
    st.lists(
        st.tuples(st.integers(1, 3), st.sampled_from("abc"), st.integers(0, 119)), min_size=1, max_size=30
    ),
    st.builds(
        WatchedStep,
        st.sampled_from(["a", "(start)"]),
        st.sampled_from(["b", ANY_EVENT]),
        is_timed=st.booleans(),
        horizon=st.sampled_from([MINUTE_NS, 15 * MINUTE_NS]),
    ),
    st.integers(1, 23),
)
def test_reading_in_parts_counts_the_same_trials(rows, conversion, cut):
    parts = Span(NOON, NOON + cut * TICK), Span(NOON + cut * TICK, NOON + 2 * HOUR)
    assert np.array_equal(
        np.hstack([tally(rows, conversion, part) for part in parts]), tally(rows, conversion)
    )


@pytest.fixture(scope="module")
def shop():
    return shop_events("2026-06-01", END, 6000, seed=5)


def conversions(events, **options):
    found = markov_rca.detect(events, NOON, END, **options)
    return found[found["previous"].notna()].set_index(["previous", "event"])


@pytest.mark.parametrize(
    ("kind", "event", "options", "step"),
    [
        ("blocked", "payment", {"segment": {"device": "mobile"}}, ("checkout", "payment")),
        ("slow", "cart", {}, ("add_to_cart", "cart")),
        ("dead_end", "reviews", {}, ("reviews", ANY_EVENT)),
    ],
)
def test_a_fault_is_dated_and_carries_the_step_before_and_the_segment(shop, kind, event, options, step):
    found = conversions(inject(shop, Fault(kind, event, ONSET, ONSET + 3 * HOUR, 0.9, **options)))
    anomaly = found.loc[step]
    assert anomaly["segment"] == options.get("segment")
    assert abs(anomaly["start"] - ONSET) <= 15 * MINUTE
    assert abs(anomaly["end"] - ONSET - 3 * HOUR) <= 20 * MINUTE
    assert anomaly["observed"] < 0.25 * anomaly["expected"]


def test_fewer_visitors_are_no_fall_in_conversion(shop):
    assert conversions(inject(shop, Fault("traffic", None, ONSET, share=0.7))).empty


def test_yesterdays_outage_does_not_hide_todays(shop):
    for start in (ONSET - 26 * HOUR, ONSET):
        shop = inject(shop, Fault("blocked", "payment", start, start + 12 * HOUR, 0.9))
    assert abs(conversions(shop).loc["checkout", "payment"]["start"] - ONSET) <= 15 * MINUTE


def test_a_step_that_is_closed_every_evening_is_normal(shop):
    for days in range(5):
        start = ONSET + 2 * HOUR - timedelta(days=days)
        shop = inject(shop, Fault("blocked", "help", start, start + 8 * HOUR))
    assert conversions(shop).empty
