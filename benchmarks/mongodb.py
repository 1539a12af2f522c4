"""Reading and diagnosing a window of a million events from MongoDB, beside `DataFrame(list(find()))`."""

import sys
import uuid
from collections.abc import Callable, Iterator
from contextlib import closing
from datetime import UTC, datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import psutil
from pymongo import MongoClient

from benchmarks import peers
from benchmarks.harness import Measured, in_own_process, print_table
from markov_rca.analysis.request import Request
from markov_rca.analysis.run import analyze
from markov_rca.quality import QualityLog
from markov_rca.settings.sources import MongoEvents
from markov_rca.simulation.faults import Fault, inject
from markov_rca.simulation.shop import shop_events
from markov_rca.sources.opening import open_events
from markov_rca.values import DEFAULT_SCOPE, Span
from tests.support.servers import Mongo

EVENTS = 1_000_000
START = datetime(2026, 6, 30, 8, tzinfo=UTC)
END = START + timedelta(hours=12)
AGENT = "Mozilla/5.0 (Macintosh; Intel Mac OS X 10_15_7) AppleWebKit/537.36 (KHTML, like Gecko) Safari/537.36"

# The same events as a tracking library sends them, with the fields of Segment's `track` call.
TRACKED = {
    "type": "track",
    "messageId": {"$toString": "$_id"},
    "userId": 1,
    "event": 1,
    "timestamp": 1,
    "receivedAt": "$timestamp",
    "context": {
        "app": {"version": "$app_version"},
        "device": {"type": "$device"},
        "browser": "$browser",
        "country": "$country",
        "ip": "203.0.113.7",
        "userAgent": AGENT,
    },
    "properties": {"sku": "GGOEGAAX0104", "price": {"$literal": 18.99}, "currency": "USD"},
}
SHAPES = {"tracked": "nested, 16 fields", "flat": "flat, 8 fields"}


def documents() -> Iterator[list[dict[str, Any]]]:
    """The window with a fault, the night before it, and the same hours a week earlier."""
    sessions = 20_000 * EVENTS / len(shop_events(START, END, 20_000))
    before = shop_events(START - peers.WEEK - peers.GAP, END - peers.WEEK + peers.GAP, sessions, seed=1)
    recent = shop_events(START - timedelta(hours=8), END + peers.GAP, sessions, seed=2)
    fault = Fault("blocked", "checkout", START, share=0.3, segment={"browser": "Safari"})
    random = np.random.default_rng(0)
    for events in (before, inject(recent, fault)):
        number, users = pd.factorize(events.user)
        ids = pl.Series([str(uuid.UUID(bytes=random.bytes(16))) for _ in users]).gather(number)
        table = pl.from_pandas(events.drop(columns="user")).with_columns(
            pl.col("timestamp").dt.replace_time_zone(None), userId=ids
        )
        yield from (part.to_dicts() for part in table.iter_slices(50_000))


def fill(uri: str) -> None:
    with MongoClient(uri) as client:
        for batch in documents():
            client.shop.flat.insert_many(batch)
        client.shop.flat.aggregate([{"$project": TRACKED}, {"$out": "tracked"}])
        for shape in SHAPES:
            client.shop[shape].create_index("timestamp")
        client.admin.command("fsync")  # or a checkpoint would run during the timings


def _source(uri: str, shape: str) -> Any:
    settings = MongoEvents(uri=uri, database="shop", collection=shape)
    return closing(open_events(settings, ZoneInfo("UTC")))


def _found(uri: str, shape: str, start: datetime, end: datetime) -> pd.DataFrame:
    with MongoClient(uri) as client:
        found = pd.DataFrame(list(client.shop[shape].find({"timestamp": {"$gte": start, "$lt": end}})))
    return found.rename(columns={"userId": "user"}).assign(timestamp=found.timestamp.dt.tz_localize(UTC))


def read_with_find(uri: str, shape: str) -> dict[str, int]:
    return _found(uri, shape, START, END).event.value_counts().to_dict()


def read_ours(uri: str, shape: str) -> dict[str, int]:
    with _source(uri, shape) as source:
        events = pl.concat(source.read(DEFAULT_SCOPE, Span(START, END), QualityLog(), attributes=False))
    return dict(events["event"].value_counts().rows())


def delta_with_find(uri: str, shape: str) -> peers.Cells:
    windows = [
        _found(uri, shape, START - back - peers.GAP, END - back + peers.GAP)
        for back in (peers.WEEK, timedelta())
    ]
    return peers.with_pandas(pd.concat(each[["user", "event", "timestamp"]] for each in windows), START, END)


def diagnose_ours(uri: str, shape: str) -> peers.Cells:
    with _source(uri, shape) as source:
        report = analyze(source, Request(Span(START, END), now=END + timedelta(days=1)))
    assert report.causes[0].event == "checkout" and report.causes[0].segment, "the diagnosis is not whole"
    return {(each.source, each.target): each.delta for each in report.transitions}


def _measured(work: Callable[[str, str], Any], server: Mongo, shape: str) -> tuple[Measured, str]:
    mongod = psutil.Process(server.process.pid)
    before = sum(mongod.cpu_times()[:2])
    run = in_own_process(work, server.uri, shape)
    cpu = f"{run.cpu_seconds:.1f} + {sum(mongod.cpu_times()[:2]) - before:.1f} of CPU"
    return run, f"{run.seconds:.1f} s, {cpu}, {run.added_mb:,.0f} MB"


def _row(work: str, shape: str, server: Mongo, contenders: tuple) -> list[str]:
    (theirs, their_cell), (ours, our_cell) = (_measured(each, server, shape) for each in contenders)
    keys = {*theirs.result, *ours.result}
    assert max(abs(theirs.result.get(key, 0) - ours.result.get(key, 0)) for key in keys) < 1e-12
    return [
        work,
        SHAPES[shape],
        their_cell,
        our_cell,
        f"{theirs.seconds / ours.seconds:.1f}x",
        f"1/{theirs.added_mb / ours.added_mb:.0f}",
    ]


def main() -> None:
    contests = {
        "read the window": (read_with_find, read_ours),
        "their bare delta, our full diagnosis": (delta_with_find, diagnose_ours),
    }
    with Mongo() as server:
        fill(server.uri)
        print(f"About {EVENTS:,} events in the window. CPU is the client's and the server's.\n")
        rows = []
        for shape in sys.argv[1:] or SHAPES:
            read_ours(server.uri, shape)  # both sides find the documents in the server's cache
            for work, contenders in contests.items():
                rows.append(_row(work, shape, server, contenders))
    print_table(["work", "documents", "`list(find())`", "markov-rca", "faster", "memory"], rows)


if __name__ == "__main__":
    main()
