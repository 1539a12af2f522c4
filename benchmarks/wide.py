"""Logs that are large in other ways than their length: a thousand columns, and two thousand names."""

import tempfile
import time
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import sqlalchemy as sa

import markov_rca
from benchmarks.harness import in_own_process, print_table
from markov_rca.simulation.faults import Fault, inject
from markov_rca.simulation.random_site import random_site
from markov_rca.simulation.shop import ATTRIBUTES, shop_events
from markov_rca.simulation.site import site_events
from markov_rca.store.database import open_store
from markov_rca.store.reports import load_report, save_report
from markov_rca.store.schema import report_bodies

START = datetime(2026, 6, 30, 8, tzinfo=UTC)
END, WEEK = START + timedelta(hours=12), timedelta(weeks=1)


def cause_in(path: Path) -> tuple[str | None, dict]:
    cause = markov_rca.analyze(path, START, END).cause
    return cause.event, cause.segment


def many_columns() -> None:
    """The other columns come first, and each has 2 to 20 values that tell nothing."""
    weeks = [shop_events(START - back, END - back, 64_000, back.days) for back in (WEEK, timedelta())]
    fault = Fault("blocked", "checkout", START, segment={"browser": "Safari"})
    narrow, random = pl.from_pandas(inject(pd.concat(weeks), fault)), np.random.default_rng(0)
    noise = {
        f"flag_{number}": random.integers(2 + number % 19, size=len(narrow), dtype=np.int8)
        for number in range(1000 - len(ATTRIBUTES))
    }
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for kind in ("parquet", "csv"):
            runs = []
            for table in (narrow, pl.DataFrame(noise).hstack(narrow)):
                getattr(table, f"write_{kind}")(path := Path(folder) / f"events.{kind}")
                runs.append(in_own_process(cause_in, path))
                assert runs[-1].result == (fault.event, fault.segment)
            cells = [f"{each.cpu_seconds:.1f} CPU s, {each.peak_mb:,.0f} MB" for each in runs]
            rows.append([kind, *cells, f"{runs[1].peak_mb / runs[0].peak_mb:.1f}x"])
    print_table([f"{len(narrow):,} events", "4 attributes", "1,000", "Memory"], rows)


def many_names() -> None:
    """A million events a side. One step in 13 may go to any page, as from a menu or a search."""
    site = random_site(2000, seed=3)
    anywhere = site.moves.sum(axis=2, keepdims=True) * site.moves[0].sum(axis=0) / site.moves[0].sum()
    site = replace(site, moves=site.moves + 0.08 * anywhere)
    sessions = 20_000 * 1e6 / len(site_events(site, START, END, 20_000, 1))
    weeks = [site_events(site, START - back, END - back, sessions, back.days) for back in (WEEK, timedelta())]
    fault = Fault("blocked", weeks[1].event.value_counts().index[5], START, share=0.5)
    report = markov_rca.analyze(inject(pd.concat(weeks), fault), START, END)
    with tempfile.TemporaryDirectory() as folder, open_store(f"sqlite:///{folder}/store.db") as store:
        began = time.process_time()
        with store.transaction() as connection:
            save_report(connection, report, END)
        seconds = time.process_time() - began
        with store.reading() as connection:
            assert load_report(connection, report.incident.id) == report
            stored = sum(map(len, connection.execute(sa.select(report_bodies)).one()))
    sizes = [f"{size / 1e6:.2f}" for size in (len(report.model_dump_json()), stored)]
    print_table(
        ["2,000 names: transitions", "MB as JSON", "MB stored", "CPU seconds to store"],
        [[f"{len(report.transitions):,}", *sizes, f"{seconds:.2f}"]],
    )


if __name__ == "__main__":
    many_columns()
    many_names()
