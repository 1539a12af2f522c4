"""The fleet's events and alerts: 100 scopes with an incident each.

An incident has 5,000 to 50,000 events and lasts 2 to 8 hours. Its scope holds all that a diagnosis may read:
the day before, and the same hours of four earlier weeks. There are ten such logs. Each serves ten scopes,
nine of them through a view, since inserting 30 million documents would take longer than all the benchmarks.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from itertools import product

import numpy as np
import pandas as pd
import polars as pl
from pymongo.collection import Collection
from pymongo.database import Database

from markov_rca.simulation.faults import Fault, inject
from markov_rca.simulation.shop import shop_events
from markov_rca.values import Anomaly, Scope, Span

COLLECTION = "{client}_{platform}"
PLATFORMS = ("web", "ios", "android")
SCOPES = [Scope(f"client{number:03}", platform) for platform, number in product(PLATFORMS, range(160))]
INCIDENTS = 100
WINDOW_EVENTS = np.geomspace(5_000, 50_000, 10)
WINDOW_HOURS = (3, 6, 2, 8, 4, 3, 6, 4, 8, 5)
HUGE, HUGE_EVENTS, FAILING = Scope("huge", "web"), 1_000_000, Scope("failing", "web")

_HOUR, _LATENESS = timedelta(hours=1), timedelta(minutes=10)
_END = datetime.now(UTC).replace(minute=0, second=0, microsecond=0) - 2 * _HOUR


def fill(database: Database) -> list[Anomaly]:
    """Returns the alerts, the huge client's and the failing one's among them."""

    def collection(scope: Scope) -> Collection:
        return database[COLLECTION.format(**scope._asdict())]

    logs, hours = len(WINDOW_EVENTS), {HUGE: 8, FAILING: 8}
    for number, scope in enumerate(SCOPES[:INCIDENTS]):
        hours[scope] = WINDOW_HOURS[number % logs]
        if number < logs:
            insert(collection(scope), _log(WINDOW_EVENTS[number], hours[scope], number, 4, 24 * _HOUR))
        else:
            database.create_collection(collection(scope).name, viewOn=collection(SCOPES[number % logs]).name)
    insert(collection(HUGE), _log(HUGE_EVENTS, hours[HUGE], logs, weeks=1, lead_up=timedelta()))
    return [
        Anomaly(scope, event, _END - length * _HOUR + timedelta(minutes=10 * late), _END)
        for scope, length in hours.items()
        for late, event in enumerate(("checkout", "payment", "purchase"))
    ]


@contextmanager
def held_back(database: Database, scopes: list[Scope], now: datetime) -> Iterator[Callable[[datetime], None]]:
    """The logs as they stood at `now`, and a function to let more arrive. One event in 100 comes late."""
    held = {}
    for scope in scopes:
        collection = database[COLLECTION.format(**scope._asdict())]
        recent = collection.find({"timestamp": {"$gte": now - _LATENESS}}, sort=[("timestamp", 1)])
        arrivals = [
            (each["timestamp"].replace(tzinfo=UTC) + _LATENESS * (number % 100 == 0), each)
            for number, each in enumerate(recent)
        ]
        held[collection] = [each for each in arrivals if each[0] >= now]
        collection.delete_many({"_id": {"$in": [document["_id"] for _, document in held[collection]]}})

    def arrive_until(until: datetime) -> None:
        for collection, arrivals in held.items():
            if documents := [document for time, document in arrivals if time < until]:
                collection.insert_many(documents)
            held[collection] = [each for each in arrivals if each[0] >= until]

    try:
        yield arrive_until
    finally:
        arrive_until(now + 24 * _HOUR)


def _log(events: float, hours: int, seed: int, weeks: int, lead_up: timedelta) -> pd.DataFrame:
    """Each is simulated at a time of day of its own, and then moved to the recent past."""
    end = datetime(2026, 6, 30, 7 * seed % 24, tzinfo=UTC)
    window = Span(end - hours * _HOUR, end)
    trial = shop_events(window.start - _HOUR, window.end, 20_000, seed)
    sessions_per_day = 20_000 * events / (trial["timestamp"] >= window.start).sum()
    stretches = [(window.start - lead_up - _HOUR, window.end + _HOUR)] + [
        (window.start - _HOUR - timedelta(weeks=back), window.end + _HOUR - timedelta(weeks=back))
        for back in range(1, weeks + 1)
    ]
    parts = [shop_events(*each, sessions_per_day, 10 * seed + index) for index, each in enumerate(stretches)]
    parts[0] = inject(parts[0], Fault("blocked", "checkout", window.start, window.end, share=0.5))
    log = pd.concat(parts[::-1])
    return log.assign(timestamp=(log["timestamp"] + (_END - end)).dt.tz_localize(None))


def insert(collection: Collection, log: pd.DataFrame) -> None:
    for part in pl.from_pandas(log).iter_slices(100_000):
        collection.insert_many(part.to_dicts())
    collection.create_index("timestamp")
