"""How time and memory grow from 5 to 50 million events in one window, from Parquet and CSV.

With `--mongodb` it measures MongoDB instead, which takes about a quarter of an hour, most of it to load.
Numbers choose other sizes, in millions.
"""

import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import polars as pl
from pymongo import MongoClient

from benchmarks.harness import in_own_process, print_table
from markov_rca.analysis.request import Request
from markov_rca.analysis.run import analyze
from markov_rca.settings.sources import FileEvents, MongoEvents
from markov_rca.simulation.shop import shop_events
from markov_rca.sources.opening import open_events
from markov_rca.values import Span
from tests.support.servers import Mongo

MILLIONS = (5, 50)
START = datetime(2026, 6, 30, 8, tzinfo=UTC)
END = START + timedelta(hours=12)


def _logs() -> tuple[pl.DataFrame, pl.DataFrame]:
    """A million events of the window, and a tenth as many a week before: both grow with the copies."""
    sessions = 20_000 * 1_000_000 / len(shop_events(START, END, 20_000))
    week = timedelta(weeks=1)
    window, baseline = (
        shop_events(START, END, sessions),
        shop_events(START - week, END - week, sessions / 10, 1),
    )
    return pl.from_pandas(window), pl.from_pandas(baseline)


def _copies(log: pl.DataFrame, copies: int) -> Iterator[pl.DataFrame]:
    """Each with users of its own."""
    for copy in range(copies):
        yield log.with_columns(user=pl.format("{}-{}", "user", pl.lit(copy)))


def _in_files(log: pl.DataFrame, copies: int, folder: Path, kind: str) -> FileEvents:
    for number, events in enumerate(_copies(log, copies)):
        getattr(events, f"write_{kind}")(folder / f"{number}.{kind}")
    return FileEvents(path=folder)


def _in_mongodb(log: pl.DataFrame, copies: int, uri: str) -> MongoEvents:
    """The server makes the copies, which is faster than sending them."""
    with MongoClient(uri) as client:
        client.shop.one.drop()
        for part in log.iter_slices(50_000):
            client.shop.one.insert_many(part.to_dicts())
        copied = [
            {"$set": {"copy": [f"-{copy}" for copy in range(copies)]}},
            {"$unwind": "$copy"},
            {"$set": {"user": {"$concat": ["$user", "$copy"]}}},
            {"$unset": ["_id", "copy"]},
        ]
        client.shop.one.aggregate([*copied, {"$out": f"events{copies}"}])
        client.shop[f"events{copies}"].create_index("timestamp")
    return MongoEvents(uri=uri, database="shop", collection=f"events{copies}")


def analysed(settings: FileEvents | MongoEvents) -> int:
    with closing(open_events(settings, ZoneInfo("UTC"))) as source:
        return analyze(source, Request(Span(START, END), now=END + timedelta(days=1))).window.events


def main() -> None:
    window, baseline = _logs()
    log = pl.concat([baseline, window])
    rows = []
    for kind in ["mongodb"] if "--mongodb" in sys.argv else ["parquet", "csv"]:
        per_event = []
        for copies in [int(each) for each in sys.argv[1:] if each.isdigit()] or MILLIONS:
            with ExitStack() as stack:
                if kind == "mongodb":
                    settings = _in_mongodb(log, copies, stack.enter_context(Mongo()).uri)
                else:
                    settings = _in_files(
                        log, copies, Path(stack.enter_context(tempfile.TemporaryDirectory())), kind
                    )
                run = in_own_process(analysed, settings)
            assert run.result == copies * len(window)
            per_event.append(run.cpu_seconds / run.result)
            growth = f"{per_event[-1] / per_event[0]:.2f}x"
            rows.append(
                [
                    kind,
                    f"{run.result:,}",
                    f"{run.seconds:.1f}",
                    f"{run.cpu_seconds:.1f}",
                    growth,
                    f"{run.peak_mb:,.0f}",
                ]
            )
    print_table(
        ["source", "events in the window", "seconds", "CPU seconds", "CPU per event", "peak MB"], rows
    )


if __name__ == "__main__":
    main()
