"""The logs that detection is measured on. `is_tuning` gives other dates and seeds, to choose thresholds."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import timedelta

import numpy as np
import pandas as pd

from benchmarks.accuracy.logs import real_log
from benchmarks.accuracy.sessions import in_sessions
from markov_rca.simulation.faults import Fault, Injection, apply_fault, inject
from markov_rca.simulation.random_site import random_site
from markov_rca.simulation.shop import shop, shop_events
from markov_rca.simulation.site import site_events
from tests.support.counts import HOUR, at
from tests.support.watching import in_office_hours

DAY, WEEK = timedelta(days=1), timedelta(weeks=1)
FAULT_LENGTH = 48 * HOUR
GOALS = {"store_events": "purchase", "store_pages": "ordercompleted", "loan_process": "A_APPROVED"}
KINDS = ("ordinary", "office hours", "thin traffic", "campaigns", "holidays")
# For tuning, then for the figures. The store logs have holes between these.
_STORE_DATES = ("2020-11-08", "2020-11-17"), ("2020-12-26", "2021-01-04")
_LOAN_DATES = ("2011-10-15", "2011-12-01"), ("2011-12-01", "2012-03-01")
_FAULTS = {"store_events": 24, "store_pages": 24, "loan_process": 8}
_MOBILE = {"device": "mobile"}  # 40% of users
_FEWEST_HIT = 40
_NO_STEPS = ("session_start", "first_visit")


@dataclass(frozen=True)
class Case:
    name: str
    events: pd.DataFrame
    start: pd.Timestamp
    end: pd.Timestamp
    goals: list[str] = field(default_factory=list)
    fault: Fault | None = None
    injection: Injection | None = None

    @property
    def weeks(self) -> float:
        return (self.end - self.start) / WEEK

    def sessions_hit(self, until: pd.Timestamp) -> int:
        return self.injection.sessions_touched(self.start, until)


def untouched(is_tuning: bool) -> Iterator[Case]:
    """Two weeks at most of each log."""
    return (replace(log, end=min(log.end, log.start + 2 * WEEK)) for log in _real_logs(is_tuning))


def _real_logs(is_tuning: bool) -> Iterator[Case]:
    for log, goal in GOALS.items():
        start, end = map(at, (_LOAN_DATES if log == "loan_process" else _STORE_DATES)[not is_tuning])
        events = real_log(log)
        yield Case(log, events[events["timestamp"].between(start - 5 * WEEK, end)], start, end, [goal])


def real_faults(is_tuning: bool, most: int) -> Iterator[Case]:
    """A step drawn at random fails for 90% of everyone or, in every other case, of mobile users."""
    for log in _real_logs(is_tuning):
        random, steps = np.random.default_rng([1400, is_tuning]), []
        for number in range(min(_FAULTS[log.name], most)):
            segment = _MOBILE if number % 2 and "device" in log.events else None
            while True:
                steps = steps or list(random.permutation(sorted({*log.events["event"]} - {*_NO_STEPS})))
                minutes = random.integers((log.end - log.start - FAULT_LENGTH) // timedelta(minutes=1))
                start = log.start + timedelta(minutes=int(minutes))
                fault = Fault("blocked", str(steps.pop()), start, start + FAULT_LENGTH, 0.9, segment)
                events = log.events[log.events["timestamp"].between(start - 5 * WEEK, fault.end)]
                injection = apply_fault(events, fault, number)
                if injection.sessions_touched(start, fault.end) >= _FEWEST_HIT:
                    break
            yield Case(log.name, injection.events, start, fault.end, log.goals, fault, injection)


def busy_site(is_tuning: bool) -> tuple[Case, list[Fault]]:
    """A shop with 10,000 sessions an hour. On its last day, a step fails for 30 minutes every two hours."""
    random, day = np.random.default_rng([1401, is_tuning]), at("2026-09-15")
    events = shop_events(day - WEEK - 3 * HOUR, day + DAY, 240_000, int(random.integers(2**31)))
    steps = random.permutation(
        ["search", "product", "add_to_cart", "cart", "checkout", "payment", "purchase", "login"]
    )
    faults = []
    for number, step in enumerate(steps):
        start = day + (6 + 2 * number) * HOUR + timedelta(seconds=int(random.integers(1800)))
        faults.append(
            Fault("blocked", str(step), start, start + HOUR / 2, 0.9, _MOBILE if number % 2 else None)
        )
    is_past = events["timestamp"] < day
    last_day = events[~is_past]
    for fault in faults:
        last_day = inject(last_day, fault)
    return Case("busy", pd.concat([events[is_past], last_day]), day, day + DAY, ["purchase"]), faults


def healthy_sites(is_tuning: bool, count: int = 25, weeks: int = 4) -> Iterator[Case]:
    """Each has a week of history. Nothing is told of its holidays."""
    for number in range(count):
        random, kind = np.random.default_rng([1402, is_tuning, number]), KINDS[number % len(KINDS)]
        seed = int(random.integers(2**31))
        site = shop() if number % 2 else random_site(int(random.integers(10, 50)), seed)
        start = at("2026-09-07") + int(random.integers(7)) * DAY
        first, end = start - WEEK, start + weeks * WEEK
        size = random.uniform(100, 500) if kind == "thin traffic" else random.uniform(1500, 6000)
        events = site_events(site, first, end, size, seed)
        if kind == "office hours" or (kind == "holidays" and number % 3 == 0):
            events = in_office_hours(events, 0.03)
        for week in range(weeks):
            day = start + week * WEEK + int(random.integers(7)) * DAY
            if kind == "campaigns":
                begins = day + int(random.integers(6, 16)) * HOUR
                crowd = site_events(site, begins, begins + 6 * HOUR, size * random.uniform(1, 4), seed + week)
                events = pd.concat([events, _just_looking(crowd, f"c{week}", random)])
            elif kind == "holidays" and week % 2:
                events = inject(events, Fault("traffic", None, day, day + DAY, random.uniform(0.5, 0.9)))
        yield Case(kind, events, start, end, ["purchase"] * ("purchase" in site.events))


def _just_looking(events: pd.DataFrame, prefix: str, random: np.random.Generator) -> pd.DataFrame:
    """New visitors who land on one page, and of whom half leave at once."""
    rows = in_sessions(events)
    landing = rows["event"][rows["opens"]].value_counts().index[1]
    stays = random.random(rows["session"].max() + 1)[rows["session"]] < 0.5
    rows = rows.assign(event=rows["event"].mask(rows["opens"], landing), user=prefix + rows["user"])
    return rows.loc[rows["opens"] | stays, events.columns]
