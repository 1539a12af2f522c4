"""The built-in detector over 480 scopes that log 100 million events a day between them, from MongoDB.

One healthy log stands behind every scope, through views. One scope learns from its week, and the others get
a copy of what it learned. `python -m benchmarks.watching N` takes N scopes.
"""

import sys
import zlib
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import sqlalchemy as sa
from pymongo import MongoClient
from pymongo.database import Database

from benchmarks.fleet import Fleet, print_passes
from benchmarks.fleet_data import COLLECTION, SCOPES, held_back, insert
from markov_rca.settings.loading import load_settings
from markov_rca.simulation.shop import shop_events
from markov_rca.store.database import open_store
from markov_rca.store.event_counts import event_counts
from markov_rca.store.monitors import monitors, series_key
from markov_rca.values import Scope
from tests.support.receiver import Receiver
from tests.support.servers import Mongo

EVENTS_A_DAY = 100e6 / len(SCOPES)
_DAY, _MINUTE = timedelta(days=1), timedelta(minutes=1)
_NOON = datetime.now(UTC).replace(hour=12, minute=0, second=0, microsecond=0) - _DAY


def fill(database: Database) -> None:
    sessions = 5_000 * EVENTS_A_DAY / len(shop_events(_NOON - 7 * _DAY, _NOON, 5_000)) * 7
    log = shop_events(_NOON - 7.5 * _DAY, _NOON + 90 * _MINUTE, sessions)
    insert(database[_name(SCOPES[0])], log.assign(timestamp=log["timestamp"].dt.tz_localize(None)))


def _name(scope: Scope) -> str:
    return COLLECTION.format(**scope._asdict())


def _copy_the_first(database: Database, config: Path, scopes: list[Scope]) -> None:
    settings = load_settings(config)
    with open_store(settings.store) as store, store.transaction() as connection:
        (monitor,), days = (connection.execute(sa.select(each)).all() for each in (monitors, event_counts))
        for scope in scopes:
            database.create_collection(_name(scope), viewOn=_name(SCOPES[0]))
            state = zlib.decompress(monitor.state)
            for old, new in zip(SCOPES[0], scope, strict=True):
                state = state.replace(f'"{old}"'.encode(), f'"{new}"'.encode())
            series = {"series": series_key(settings, scope)}
            connection.execute(
                monitors.insert(), monitor._asdict() | series | {"state": zlib.compress(state)}
            )
            connection.execute(event_counts.insert(), [each._asdict() | series for each in days])


def watch(fleet: Fleet, database: Database, scopes: list[Scope]) -> None:
    config = fleet.config("watch", None)
    with held_back(database, [SCOPES[0]], _NOON - 5 * _MINUTE) as arrive_until:

        def after(minutes: int) -> object:
            arrive_until(now := _NOON + minutes * _MINUTE)
            return fleet.run_at(config, now)

        after(-5)
        _copy_the_first(database, config, scopes[1:])
        passes = {"On the hour, with an empty cache": after(0)}
        after(55)
        passes["On the hour"] = after(60)
        passes["Five minutes later"] = after(65)
        passes["Each of the four passes in between"] = after(66)
        fleet.config("watch", None, cache_mb=0)
        passes["Five minutes later, with no cache"] = after(70)
    print_passes(f"Watching {len(scopes)} scopes", passes)


def main() -> None:
    with (
        Mongo() as mongo,
        Receiver() as receiver,
        TemporaryDirectory() as folder,
        MongoClient(mongo.uri) as client,
    ):
        fill(client.fleet)
        scopes = SCOPES[: int(sys.argv[1])] if sys.argv[1:] else SCOPES
        watch(Fleet(Path(folder), mongo, None, receiver), client.fleet, scopes)


if __name__ == "__main__":
    main()
