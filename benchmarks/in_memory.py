"""`compare` and `analyze` on a DataFrame of five million events with text ids, beside other tools."""

import math
import tempfile
import uuid
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd

import markov_rca
from benchmarks import peers
from benchmarks.harness import Measured, best_times, in_own_process, print_table
from markov_rca.simulation.faults import Fault, inject
from markov_rca.simulation.random_site import random_site
from markov_rca.simulation.site import site_events

EVENTS = 5_000_000
START = datetime(2026, 6, 30, 8, tzinfo=UTC)
END = START + timedelta(hours=12)


def with_compare(events: pd.DataFrame, start: datetime, end: datetime) -> peers.Cells:
    return markov_rca.compare(events, start, end).delta.stack().to_dict()


def with_analyze(events: pd.DataFrame, start: datetime, end: datetime) -> peers.Cells:
    report = markov_rca.analyze(events, start, end)
    assert report.verdict == "cause_found", "the diagnosis did not do its whole work"
    return {(each.source, each.target): each.delta for each in report.transitions}


# name: (function, repeats, the largest error allowed)
CONTENDERS = {
    "`compare`": (with_compare, 5, 0.0),
    "`analyze`": (with_analyze, 3, 1e-12),
    "Polars": (peers.with_polars, 5, 1e-12),
    "DuckDB": (peers.with_duckdb, 3, 1e-12),
    "pandas": (peers.with_pandas, 3, 1e-12),
}


def two_windows(names: int, seed: int) -> pd.DataFrame:
    """Half the events in a window with a fault and half a week before, with UUIDs and four attributes."""
    site = random_site(names, seed)
    per_session = len(site_events(site, START, END, 20_000, seed)) / 20_000
    weeks = [
        site_events(site, START - back, END - back, EVENTS / 2 / per_session, seed + back.days)
        for back in (peers.WEEK, timedelta())
    ]
    broken = weeks[1].event.value_counts().index[5]
    weeks[1] = inject(weeks[1], Fault("blocked", broken, START, share=0.3, segment={"browser": "Safari"}))
    events = pd.concat(weeks, ignore_index=True)
    number, users = pd.factorize(events.user)
    random = np.random.default_rng(seed)
    ids = pd.Series([str(uuid.UUID(bytes=random.bytes(16))) for _ in users])
    return events.assign(user=ids.array.take(number))


def _timed(name: str, path: Path) -> tuple[peers.Cells, float, float]:
    work, repeats, _ = CONTENDERS[name]
    # Only `analyze` needs the attributes; the rest are spared them.
    events = pd.read_parquet(path, columns=None if work is with_analyze else ["user", "event", "timestamp"])
    return best_times(lambda: work(events, START, END), repeats)


def _side_by_side(events: pd.DataFrame) -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "events.parquet"
        events.to_parquet(path)
        runs: dict[str, Measured] = {name: in_own_process(_timed, name, path) for name in CONTENDERS}
    ours, our_seconds, _ = runs["`compare`"].result
    rows = []
    for name, run in runs.items():
        cells, seconds, cpu = run.result
        errors = [abs(np.nan_to_num(cells.get(cell, 0)) - ours.get(cell, 0)) for cell in {*cells, *ours}]
        assert max(errors) <= CONTENDERS[name][2], f"{name} differs by {max(errors)}"
        rows.append(
            [name, f"{seconds:.2f}", f"{seconds / our_seconds:.1f}x", f"{cpu:.2f}", math.ceil(run.peak_mb)]
        )
    print_table(["tool", "seconds", "of `compare`'s time", "CPU seconds", "peak MB, with the input"], rows)


def usual_incident() -> None:
    """A window of about 50,000 events of 200 names, with the day before and four earlier weeks."""
    site, end = random_site(200, 13), START + timedelta(hours=6)
    rate = 20_000 * 50_000 / len(site_events(site, START, end, 20_000, 13))
    events = site_events(site, START - 4 * peers.WEEK - peers.GAP, end + peers.GAP, rate, 13)
    events = inject(events, Fault("blocked", events.event.value_counts().index[5], START, share=0.5))
    report, seconds, cpu = best_times(lambda: markov_rca.analyze(events, START, end))
    assert report.verdict == "cause_found"
    size = f"{report.window.events:,} events in a log of {len(events):,}"
    print(f"`analyze` on a window of {size}: {seconds:.2f} s, {cpu:.2f} of CPU\n")


def main() -> None:
    usual_incident()
    events = two_windows(names=40, seed=11)
    print(f"{len(events):,} events of 40 names, in time order\n")
    _side_by_side(events)
    events = two_windows(names=200, seed=12).sample(frac=1, random_state=0, ignore_index=True)
    print(f"{len(events):,} events of 200 names, shuffled\n")
    _side_by_side(events)


if __name__ == "__main__":
    main()
