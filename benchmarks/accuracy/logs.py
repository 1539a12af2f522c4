"""Healthy windows to put faults into: from the public logs, and from invented sites."""

from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np
import pandas as pd

from benchmarks.accuracy.sessions import DAY, HOUR, MINUTE, WEEK
from benchmarks.harness import real_data
from markov_rca.simulation.random_site import random_site
from markov_rca.simulation.site import site_events

STORE_LOGS = ("store_events", "store_pages")
REAL_LOGS = (*STORE_LOGS, "loan_process")
SIMULATED, BUSY = "simulated", "busy"
# The last step, and a commoner one on the way to it.
GOALS = {
    "store_events": ("purchase", "add_shipping_info"),
    "store_pages": ("ordercompleted", "basket"),
    "loan_process": ("A_FINALIZED", "A_PREACCEPTED"),
}
# The changes that the logs are known to hold, model-labelled from their counts: the event, and the day.
REAL_CHANGES = {
    "store_events": [
        ("begin_checkout", "2020-11-12"),
        ("add_to_cart", "2020-11-16"),
        ("add_to_cart", "2020-11-19"),
        ("select_item", "2020-11-23"),
    ]
}
_MONDAY = pd.Timestamp("2026-06-29", tz="UTC")


class Unfit(Exception):
    """This draw cannot make the case. Another is tried."""


@dataclass(frozen=True)
class Healthy:
    log: str
    start: pd.Timestamp
    end: pd.Timestamp
    recent: pd.DataFrame  # the window and the time before it
    earlier: pd.DataFrame  # the same hours of earlier weeks
    goals: tuple[str, ...] = ()


@dataclass(frozen=True)
class Extent:
    """How long a window is, and how much of the log comes with it."""

    minutes: range = range(360, 721, 60)
    weeks: int = 4
    before: pd.Timedelta = DAY + HOUR
    margin: pd.Timedelta = HOUR
    # Whether the latest earlier week also has the time before its window. None: in half the cases.
    is_last_week_long: bool | None = None


def healthy_window(log: str, extent: Extent, is_tuning: bool, random: np.random.Generator) -> Healthy:
    """Tuning gets the odd days of the year, and the reported figures the even ones."""
    length = MINUTE * int(random.choice(extent.minutes))
    if log == SIMULATED:
        return _simulated(random)
    if log == BUSY:
        return _busy(length, is_tuning, random)
    days = days_of(log, is_tuning)
    start = days[random.integers(len(days))] + HOUR * int(random.integers(0, (DAY - length) // HOUR + 1))
    end, least = start + length, 500 * min(1, length / (6 * HOUR))
    weeks = [_between(log, start - WEEK * back, end - WEEK * back) for back in range(1, extent.weeks + 1)]
    if min(len(_between(log, start, end)), max(map(len, weeks))) < least:  # the store logs lack some days
        raise Unfit
    is_long = random.random() < 0.5 if extent.is_last_week_long is None else extent.is_last_week_long
    return real_window(log, start, end, extent, is_long)


def real_window(
    log: str, start: pd.Timestamp, end: pd.Timestamp, extent: Extent, is_last_week_long: bool
) -> Healthy:
    def week(back: int) -> pd.DataFrame:
        before = extent.before if back <= is_last_week_long else extent.margin
        return _between(log, start - WEEK * back - before, end - WEEK * back + extent.margin)

    earlier = pd.concat([week(back) for back in range(extent.weeks, 0, -1)], ignore_index=True)
    return Healthy(log, start, end, week(0), earlier, GOALS[log])


@cache
def real_log(log: str) -> pd.DataFrame:
    return pd.read_parquet(real_data() / f"{log}.parquet").sort_values("timestamp", ignore_index=True)


@cache
def days_of(log: str, is_tuning: bool) -> list[pd.Timestamp]:
    days = real_log(log)["timestamp"].dt.floor("D").unique()
    return [day for day in days if day.day_of_year % 2 == is_tuning]


def real_changes(log: str, start: pd.Timestamp, end: pd.Timestamp) -> frozenset[str]:
    """The events that are known to have changed between a week before `start`, and `end`."""
    changes = [(event, pd.Timestamp(day, tz="UTC")) for event, day in REAL_CHANGES.get(log, [])]
    return frozenset(event for event, day in changes if start - WEEK - DAY < day < end)


def _between(log: str, first: pd.Timestamp, last: pd.Timestamp) -> pd.DataFrame:
    events = real_log(log)
    return events.iloc[events["timestamp"].searchsorted(first) : events["timestamp"].searchsorted(last)]


def _simulated(random: np.random.Generator) -> Healthy:
    """10 to 200 events, 500 to 4,000 sessions, one to four earlier weeks, and mostly the day before."""
    site = random_site(int(np.exp(random.uniform(np.log(10), np.log(201)))), int(random.integers(2**31)))
    hours = int(random.integers(4, 13))
    start = _MONDAY + HOUR * int(random.integers(0, 96))
    end = start + HOUR * hours
    per_day = np.exp(random.uniform(np.log(500), np.log(4000))) * 24 / hours

    def log(first: pd.Timestamp, last: pd.Timestamp) -> pd.DataFrame:
        return site_events(site, first - HOUR, last + HOUR, per_day, int(random.integers(2**31)))

    weeks = range(int(random.choice([1, 2, 4])), 0, -1)
    earlier = pd.concat([log(start - WEEK * back, end - WEEK * back) for back in weeks])
    recent = log(start - DAY if random.random() < 0.75 else start, end)
    return Healthy(SIMULATED, start, end, recent, earlier, site.events[-1:])


def _busy(length: pd.Timedelta, is_tuning: bool, random: np.random.Generator) -> Healthy:
    """A window in the afternoon of one of three sites, with the two hours before it."""
    goals, weeks = _busy_site(int(random.integers(3)), is_tuning)
    start = _MONDAY + 13 * HOUR + 5 * MINUTE * int(random.integers((4 * HOUR - length) // (5 * MINUTE) + 1))

    def week(back: int, before: pd.Timedelta) -> pd.DataFrame:
        edges = [start - WEEK * back - before, start - WEEK * back + length + HOUR / 2]
        return weeks[back].iloc[slice(*weeks[back]["timestamp"].searchsorted(edges))]

    earlier = pd.concat([week(back, HOUR / 2) for back in (2, 1)])
    return Healthy(BUSY, start, start + length, week(0, 2 * HOUR), earlier, goals)


@lru_cache(3)
def _busy_site(number: int, is_tuning: bool) -> tuple[tuple[str, ...], list[pd.DataFrame]]:
    seed = 100 + 10 * number + 5 * is_tuning
    events, per_day = [(15, 150_000), (40, 80_000), (120, 50_000)][number]
    site = random_site(events, seed)
    days = [_MONDAY - WEEK * back for back in range(3)]
    return site.events[-1:], [
        site_events(site, day + 11 * HOUR, day + 18 * HOUR, per_day, seed + back)
        for back, day in enumerate(days)
    ]
