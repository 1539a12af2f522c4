"""The default detector, on invented counts. 2026-06-01 is a Monday, and the counts run to the 29th."""

from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest

from markov_rca.simulation.shop import shop_events
from tests.support.counts import HOUR, MEANS, at, hourly, site_counts
from tests.support.watching import in_office_hours

SITE = site_counts()
BUSY = {name: mean for name, mean in MEANS.items() if mean > 50}
LAST_WEEK = "2026-06-23"


def brief(anomalies):
    return [
        (each.event, each.direction, f"{each.start:%d %H:%M}", (each.end - each.start) / HOUR)
        for each in anomalies
    ]


def hours_flagged(anomalies, event=None):
    return sum((each.end - each.start) / HOUR for each in anomalies if event in (None, each.event))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("weekend", [0.25, 1, 1.8])
def test_a_healthy_site_is_seldom_flagged_from_its_first_days_on(seed, weekend):
    site = site_counts(f"2026-06-0{1 + 2 * seed}", days=18, seed=seed, weekend=weekend)
    assert hours_flagged(site.anomalies()) <= 0.004 * site.table.size


@pytest.mark.parametrize(("factor", "direction"), [(0, "down"), (0.4, "down"), (3, "up"), (20, "up")])
def test_departing_hours_are_joined_with_their_totals(factor, direction):
    site = SITE.scaled("product", "2026-06-25 13:00", 3, factor)
    [anomaly] = site.anomalies(LAST_WEEK)
    assert brief([anomaly]) == [("product", direction, "25 13:00", 3)]
    hours = slice("2026-06-25 13:00", "2026-06-25 15:00")
    assert anomaly.observed == site.table["product"][hours].sum()
    assert anomaly.expected == pytest.approx(SITE.table["product"][hours].sum(), rel=0.15)


def test_a_drop_of_the_whole_site_is_flagged_on_every_busy_event():
    found = SITE.scaled(None, "2026-06-25 13:20", 3, 0.4).anomalies(LAST_WEEK)
    assert {each.event for each in found} == set(BUSY)


def test_a_drop_is_caught_with_one_event_and_eight_days():
    site = site_counts(days=9, means={"home": 100}).scaled("home", "2026-06-09 10:00", 3, 0.4)
    assert brief(site.anomalies("2026-06-09")) == [("home", "down", "09 10:00", 3)]


def test_later_counts_change_nothing_that_was_said_of_earlier_hours():
    site = SITE.scaled("cart", "2026-06-25 13:00", 3, 0.3)
    wild = site.scaled(None, "2026-06-25 20:00", 100, 7)
    assert wild.anomalies(LAST_WEEK)[:1] == site.until(at("2026-06-25 20:00")).anomalies(LAST_WEEK)


@pytest.mark.parametrize("events", ["cart", None])
@pytest.mark.parametrize("factor", [0.1, 0.4])
def test_a_three_day_outage_is_flagged_throughout_and_its_end_is_no_spike(events, factor):
    found = SITE.scaled(events, "2026-06-24 12:00", 72, factor).anomalies(LAST_WEEK)
    assert 68 <= hours_flagged(found, "cart") <= 74
    assert {each.direction for each in found} == {"down"}


@pytest.mark.parametrize(
    ("events", "factor"), [("cart", 0), ("cart", 0.4), ("cart", 3), (list(BUSY), 0.4), (list(BUSY), 3)]
)
def test_a_lasting_change_stops_alerting(factor, events):
    site = SITE.scaled(events, "2026-06-12 12:00", 1000, factor)
    assert 48 <= hours_flagged(site.anomalies("2026-06-12"), "cart") <= 120
    looks = [site.anomalies(f"2026-06-{day}", f"2026-06-{day + 2}") for day in (18, 20, 22, 25)]
    assert sum(hours_flagged(look, "cart") for look in looks) <= 8  # of 192, each look with another history


def test_how_long_a_change_alerts_is_a_setting():
    found = SITE.scaled("cart", "2026-06-24 12:00", 1000, 0).anomalies(LAST_WEEK, accept_after="12h")
    assert brief(found) == [("cart", "down", "24 12:00", 12)]


@pytest.mark.parametrize("factor", [0, 10])
@pytest.mark.parametrize("days", [9, 29])
def test_last_weeks_anomaly_does_not_echo(factor, days):
    site = site_counts(days=days)
    today = at("2026-06-01") + timedelta(days=days - 1)
    site = site.scaled("product", today - timedelta(days=7, hours=-10), 6, factor)
    assert site.anomalies(f"{today:%F}") == []


def test_the_same_outage_as_last_week_is_still_an_outage():
    site = SITE.scaled("cart", "2026-06-18 13:00", 3, 0.2).scaled("cart", "2026-06-25 13:00", 3, 0.2)
    assert brief(site.anomalies(LAST_WEEK)) == [("cart", "down", "25 13:00", 3)]


@pytest.mark.parametrize("every", [1, 7])
def test_a_regular_burst_is_no_anomaly(every):
    site = SITE
    for day in range(4, 30, every):
        site = site.scaled("home", f"2026-06-{day:02} 09:00", 1, 5, seed=day)
    assert site.anomalies(LAST_WEEK) == []


def test_an_event_of_weekdays_alone_is_not_missed_at_weekends():
    site = SITE
    for saturday in (6, 13, 20, 27):
        site = site.scaled("search", f"2026-06-{saturday:02}", 48, 0)
    assert site.anomalies("2026-06-20") == []


def test_steady_growth_is_no_anomaly():
    growth = 1.05 ** (np.arange(len(SITE.table)) / 24)
    assert (
        replace(SITE, table=SITE.table.mul(growth, axis=0).round().astype(int)).anomalies("2026-06-10") == []
    )


def test_a_rare_event_that_vanishes_is_one_anomaly():
    [anomaly] = SITE.scaled("refund", "2026-06-24 09:00", 48, 0).anomalies(LAST_WEEK)
    assert (anomaly.event, anomaly.observed) == ("refund", 0)
    assert 46 <= (anomaly.end - anomaly.start) / HOUR <= 51


def test_a_new_event_is_flagged_from_its_first_hour_until_it_is_accepted():
    site = site_counts(means={**MEANS, "error": 20}).scaled("error", "2026-06-01", 19 * 24 + 10, 0)
    [anomaly] = site.anomalies("2026-06-15")
    assert brief([anomaly]) == [("error", "up", "20 10:00", 96)]
    assert anomaly.expected < 0.05 * anomaly.observed


@pytest.mark.parametrize("start", ["2026-03-04", "2026-10-01"])
def test_a_clock_change_moves_the_daily_shape_with_it(start):
    site = site_counts(start, means=BUSY, zone="Europe/Berlin", spread=0.02)
    opens = pd.Series(site.table.index.tz_convert(site.zone).hour, site.table.index).between(9, 17)
    site = replace(site, table=site.table.mul(np.where(opens, 10, 1), axis=0))
    change = "2026-03-28" if start < "2026-06" else "2026-10-24"
    assert site.anomalies(change) == []
    assert replace(site, zone="UTC").anomalies(change)


@pytest.mark.parametrize("factor", [0.15, 4])
def test_a_holiday_is_not_flagged_nor_learned(factor):
    site = site_counts(means=BUSY).scaled(None, "2026-06-18", 24, factor)
    assert site.anomalies("2026-06-17")
    assert site.anomalies("2026-06-17", holidays=[date(2026, 6, 18)]) == []


def test_an_event_that_breaks_on_a_holiday_is_flagged():
    site = SITE.scaled(None, "2026-06-25", 24, 3).scaled("cart", "2026-06-25 13:00", 3, 0.1)
    assert brief(site.anomalies(LAST_WEEK, holidays=[date(2026, 6, 25)])) == [("cart", "down", "25 13:00", 3)]


@pytest.mark.parametrize("minutes", [5, 15, 30])
def test_a_finer_step_finds_a_short_outage(minutes):
    site = site_counts(days=10, step=timedelta(minutes=minutes)).scaled(
        "product", "2026-06-10 13:30", 0.5, 0.1
    )
    assert brief(site.anomalies("2026-06-09")) == [("product", "down", "10 13:30", 0.5)]


def test_sensitivity_orders_what_is_flagged():
    site = site_counts(spread=0.3, seed=1)
    low, normal, high = (
        hours_flagged(site.anomalies(sensitivity=each)) for each in ("low", "normal", "high")
    )
    assert low < normal < high


@pytest.mark.parametrize(("seed", "has_weekends"), [(11, False), (12, True)])
def test_a_site_with_few_sessions_outside_office_hours_is_seldom_flagged(seed, has_weekends):
    events = in_office_hours(shop_events("2026-06-01", "2026-06-20", 6000, seed), 0.03, has_weekends)
    assert len(hourly(events).anomalies()) <= 1
