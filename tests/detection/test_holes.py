"""Logs that fall silent, begin late or end early. 2026-06-01 is a Monday."""

from dataclasses import replace
from datetime import timedelta

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import settings as search
from hypothesis import strategies as st

import markov_rca
from markov_rca.simulation.faults import Fault, inject
from markov_rca.simulation.shop import shop_events
from markov_rca.values import ALL_EVENTS
from tests.support.counts import HOUR, at, site_counts

SITE = site_counts()


@pytest.fixture(scope="module")
def shop():
    return shop_events("2026-06-04", "2026-06-10", sessions_per_day=2500)[["user", "event", "timestamp"]]


@pytest.mark.parametrize(("start", "hours"), [("14:00", 1), ("14:20", 3), ("00:00", 24), ("09:40", 70)])
def test_a_hole_is_one_anomaly_and_leaves_no_trace(start, hours):
    start = at(f"2026-06-16 {start}")
    [anomaly] = SITE.scaled(None, start, hours, 0).anomalies("2026-06-15")
    assert (anomaly.event, anomaly.direction) == (ALL_EVENTS, "down")
    assert abs(anomaly.start - start) < HOUR
    assert abs(anomaly.end - start - hours * HOUR) < HOUR


def test_a_long_hole_stops_alerting_and_a_drop_just_after_it_is_caught():
    site = SITE.scaled(None, "2026-06-13", 12 * 24, 0).scaled("product", "2026-06-25 10:00", 3, 0.4)
    hole, drop = site.anomalies("2026-06-10")
    assert hole.end - hole.start == timedelta(days=4)
    assert (drop.event, drop.start) == ("product", at("2026-06-25 10:00"))


def test_a_few_stray_events_do_not_end_a_hole():
    site = SITE.scaled(None, "2026-06-16", 48, 0.0003)
    assert [each.event for each in site.anomalies("2026-06-15")] == [ALL_EVENTS]


def test_a_site_that_closes_every_weekend_is_not_flagged_for_it():
    site = SITE
    for saturday in (6, 13, 20, 27):
        site = site.scaled(None, f"2026-06-{saturday:02}", 48, 0)
    assert site.anomalies("2026-06-08") == []


def test_the_quiet_hours_of_a_small_site_are_no_holes():
    assert site_counts(means={"home": 2, "cart": 0.5}).anomalies() == []


def test_the_silence_of_a_log_with_one_event_is_on_that_event():
    [anomaly] = (
        site_counts(means={"home": 100}).scaled(None, "2026-06-25 13:00", 3, 0).anomalies("2026-06-23")
    )
    assert (anomaly.event, anomaly.observed) == ("home", 0)
    assert anomaly.expected == pytest.approx(500, rel=0.2)


@pytest.mark.parametrize("minute", [1, 20, 59])
def test_the_unfinished_hour_is_no_drop(shop, minute):
    cut = at(f"2026-06-09 14:{minute:02}")
    assert markov_rca.detect(shop[shop["timestamp"] < cut], "2026-06-09", "2026-06-10").empty
    assert markov_rca.detect(shop, "2026-06-09", cut).empty
    assert markov_rca.detect(shop, "2026-06-09", "2026-06-10", now=cut).empty


@pytest.mark.parametrize(
    "stray", ["1995-01-01 10:00", "2026-05-25 10:00", "2026-06-10 05:00", "2026-06-20 10:00"]
)
def test_a_stray_date_changes_nothing(shop, stray):
    broken = inject(shop, Fault("tracking_lost", "cart", "2026-06-09 13:00", "2026-06-09 16:00"))
    found = markov_rca.detect(pd.concat([broken, broken[:1].assign(timestamp=at(stray))]), now="2027-01-01")
    assert found["event"][found["previous"].isna()].tolist() == ["cart"]
    assert found.equals(markov_rca.detect(broken, now="2027-01-01"))


def test_an_anomaly_that_reaches_the_present_has_no_end(shop):
    broken = inject(shop, Fault("tracking_lost", "cart", "2026-06-09 20:00"))
    assert markov_rca.detect(broken, now="2026-06-10 00:10")["end"].isna().tolist() == [True, True]
    assert (markov_rca.detect(broken, now="2026-07-05")["end"] > at("2026-06-09 23:45")).tolist() == [
        True,
        True,
    ]


def test_rows_that_come_twice_are_counted_once(shop):
    sent = shop.assign(message_id=[f"m{number}" for number in range(len(shop))])
    twice = pd.concat([sent, sent[sent["timestamp"] >= at("2026-06-09 14:00")]])
    assert markov_rca.detect(twice, "2026-06-09", "2026-06-10").empty
    assert len(markov_rca.detect(twice.drop(columns="message_id"), "2026-06-09", "2026-06-10")) >= 5


def test_local_times_with_no_zone_leave_no_hole_in_the_repeated_hour():
    events = shop_events("2026-10-17", "2026-10-25 09:00", sessions_per_day=6000)[
        ["user", "event", "timestamp"]
    ]
    local = events.assign(timestamp=events["timestamp"].dt.tz_convert("Europe/Berlin").dt.tz_localize(None))
    assert markov_rca.detect(local, "2026-10-25", "2026-10-26", timezone="Europe/Berlin").empty


@search(max_examples=25)
@given(
    st.integers(0, 99),
    st.integers(1, 12),
    st.lists(st.sampled_from([0.01, 0.5, 20, 1e6]), min_size=1, max_size=5),
    st.lists(
        st.tuples(st.booleans(), st.integers(0, 280), st.integers(1, 120), st.sampled_from([0, 0.3, 1000])),
        max_size=4,
    ),
    st.sampled_from(["UTC", "Asia/Kathmandu", "America/Santiago"]),
)
@pytest.mark.filterwarnings("error")
def test_any_counts_give_well_formed_anomalies(seed, days, means, changes, zone):
    site = site_counts(
        "2026-03-30", days, seed, {f"e{n}": mean for n, mean in enumerate(means)}, 0.5, zone=zone
    )
    for is_all, hour, hours, factor in changes:
        site = site.scaled(None if is_all else "e0", at("2026-03-30") + hour * HOUR, hours, factor)
    site = replace(site, table=site.table.assign(once=[1] + [0] * (len(site.table) - 1)))
    for anomaly in site.anomalies():
        assert at("2026-04-01") < anomaly.start < anomaly.end <= at("2026-03-30") + timedelta(days=days)
        assert anomaly.expected >= 0
        assert (anomaly.observed > anomaly.expected) == (anomaly.direction == "up")
