"""`python -m benchmarks.detection [PART...]`. Details go to standard error, and tables to standard output."""

import argparse
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from datetime import timedelta
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import markov_rca
from benchmarks.accuracy.audit import audit
from benchmarks.detection import cases, peers
from benchmarks.detection.cases import Case
from benchmarks.harness import print_table
from markov_rca.analysis.one_off import one_off
from markov_rca.pipeline.replay import replay_call
from markov_rca.settings.detection import DetectionSettings
from markov_rca.settings.root import Settings
from markov_rca.simulation.faults import Fault, inject
from markov_rca.simulation.shop import shop_events
from tests.support.counts import HOUR, at
from tests.support.watching import Arriving, live_messages

_MINUTE = timedelta(minutes=1)


def faults(options: argparse.Namespace) -> None:
    def named(case: Case) -> list[pd.Timestamp]:
        first = next((each for each in _messages(case) if _names(each, case.fault)), None)
        return [pd.Timestamp(first["timestamp"])] if first else []

    _fault_table({"replay, named": named}, options)


def quiet(options: argparse.Namespace) -> None:
    rows = []
    for case in cases.untouched(options.tuning):
        messages = list(_messages(case))
        critical = [each for each in messages if _is_critical(each)]
        refuted = [each for each in critical if _refuted(each, case)]
        incidents = len({each["data"]["incident"]["id"] for each in messages})
        rows.append([case.name, round(case.weeks, 1), incidents, len(messages), len(critical), len(refuted)])
    rows.append(["all", *(round(sum(column), 1) for column in list(zip(*rows, strict=True))[1:])])
    print_table(
        ["untouched", "weeks", "incidents announced", "messages", "critical", "of them refuted"], rows
    )


def busy(options: argparse.Namespace) -> None:
    case, all_faults = cases.busy_site(options.tuning)
    sent = list(_messages(case))
    rows = []
    for fault in all_faults:
        waits = [pd.Timestamp(each["timestamp"]) - fault.start for each in sent if _names(each, fault)]
        wait = min((each / _MINUTE for each in waits if each > timedelta()), default=np.inf)
        rows.append([fault.event, "mobile" if fault.segment else "everyone", round(wait, 1)])
    print_table(["busy site", "for", "minutes"], [*rows, ["median", "", np.median([row[2] for row in rows])]])


def healthy(options: argparse.Namespace) -> None:
    totals: dict[str, Counter] = defaultdict(Counter)
    for case in cases.healthy_sites(options.tuning, options.sites):
        messages = list(_messages(case))
        incidents = len({each["data"]["incident"]["id"] for each in messages})
        for row in (case.name, "all"):
            totals[row].update(
                weeks=case.weeks, incidents=incidents, critical=sum(map(_is_critical, messages))
            )
    rows = [
        [kind, *(f"{totals[kind][name]:.0f}" for name in ("weeks", "incidents", "critical"))]
        for kind in (*cases.KINDS, "all")
    ]
    print_table(["healthy", "weeks", "incidents announced", "critical messages"], rows)


def lag(options: argparse.Namespace) -> None:
    """A log holds no times of arrival, so this runs every live pass of a day."""
    start, rows = at("2026-09-15"), []
    for seed, name in enumerate(("all 30 min", "purchase 20 min", "hourly", "random, mean 10 min")):
        events = shop_events(
            start - timedelta(days=8), start + 24 * HOUR, 6000, 1410 + 10 * options.tuning + seed
        )
        times, random = events["timestamp"], np.random.default_rng(seed)
        late = [
            30 * _MINUTE,
            (events["event"] == "purchase").astype(int) * pd.Timedelta(minutes=20),
            times.dt.ceil("h") - times,
        ]
        late.append(pd.to_timedelta(random.exponential(600, len(times)).round(), unit="s"))
        with tempfile.TemporaryDirectory() as folder:
            settings = Settings(
                events={"type": "mongodb", "database": "never", "collection": "opened"},
                store=f"sqlite:///{folder}/store.db",
                notify=[{"type": "webhook", "url": "http://127.0.0.1/never-called"}],
                analysis={"goals": ["purchase"]},
            )
            began = time.process_time()
            messages = live_messages(settings, Arriving(events, late[seed]), start, start + 24 * HOUR)
        rows.append([name, len(messages), f"{(time.process_time() - began) / 289 * 1000:.0f}"])
    print_table(["late by", "messages in a day", "CPU ms a pass"], rows)


def speed(_options: argparse.Namespace) -> None:
    events = shop_events("2026-09-01", "2026-10-01", 6600, 1420)
    for day, step in ((12, "checkout"), (19, "search"), (26, "payment")):
        start = at(f"2026-09-{day} 10:00")
        events = inject(events, Fault("blocked", step, start, start + 6 * HOUR, 0.9))
    began, cpu = time.perf_counter(), time.process_time()
    messages = markov_rca.replay(events, goals=["purchase"])
    seconds = f"{time.perf_counter() - began:.0f}", f"{time.process_time() - cpu:.0f}"
    print_table(
        ["events in a month", "faults", "messages", "seconds", "CPU seconds"],
        [[f"{len(events):,}", 3, len(messages), *seconds]],
    )


def others(options: argparse.Namespace) -> None:
    detectors: dict[str, Callable] = {"Prophet": peers.prophet, "CUSUM on the goal": peers.goal_cusum}
    if options.released:
        detectors["released"] = partial(peers.released, folder=options.released)
    _fault_table(detectors, options)
    logs = list(cases.untouched(options.tuning))
    weeks = sum(log.weeks for log in logs)
    rates = [
        [name, f"{sum(len(alarms(log)) for log in logs) / weeks:.1f}"] for name, alarms in detectors.items()
    ]
    print_table([f"untouched, {weeks:.1f} weeks", "incidents a week"], rates)


def _fault_table(detectors: dict[str, Callable[[Case], list]], options: argparse.Namespace) -> None:
    hits: dict[tuple[str, str], list[float]] = defaultdict(list)
    for case in cases.real_faults(options.tuning, options.faults):
        for name, alarms in detectors.items():
            hit = min((case.sessions_hit(each) for each in alarms(case) if each > case.start), default=np.inf)
            for row in (case.name, "mobile" if case.fault.segment else "everyone", "all"):
                hits[name, row].append(hit)
            _note(
                case.name,
                case.fault.event,
                case.fault.segment,
                case.start,
                name,
                hit,
                "of",
                case.sessions_hit(case.end),
            )
    rows = [
        [
            name,
            row,
            len(each),
            f"{np.isfinite(each).mean():.0%}",
            f"{np.median(each):.0f}".replace("inf", "most never"),
        ]
        for name in detectors
        for row in (*cases.GOALS, "everyone", "mobile", "all")
        if (each := hits[name, row])
    ]
    print_table(["", "faults in", "faults", "within 48 hours", "median sessions hit"], rows)


def _messages(case: Case) -> Iterator[dict]:
    """As `markov_rca.replay`, which goes no further than it is read."""
    with one_off(case.events, goals=case.goals) as call:
        for sent in replay_call(call, DetectionSettings(), case.start, case.end).messages:
            _note(
                " ",
                case.name,
                sent.body["timestamp"],
                sent.body["type"],
                *map(sent.body["data"].get, ("severity", "summary")),
            )
            yield sent.body


def _names(message: dict, fault: Fault) -> bool:
    """A cause that dates from days before the fault is about something else."""
    if message["data"]["verdict"] != "cause_found":
        return False
    cause = message["data"]["causes"][0]
    onset = pd.Timestamp(cause["onset"] or message["data"]["window"]["start"])
    return cause["event"] == fault.event and onset >= fault.start - cases.DAY


def _is_critical(message: dict) -> bool:
    return message["data"]["severity"] == "critical"


def _refuted(message: dict, case: Case) -> list[str]:
    known = case.events[case.events["timestamp"] < pd.Timestamp(message["timestamp"])]
    # The audit holds an alert's figures against its event's count, so only ended ones of counts.
    incident = message["data"]["incident"]
    counted = [each for each in incident["anomalies"] if each["end"] and not each["previous"]]
    if claims := audit(message["data"] | {"incident": incident | {"anomalies": counted}}, known, case.goals):
        _note("  refuted:", message["timestamp"], *claims)
    return claims


def _note(*words: object) -> None:
    print(*words, file=sys.stderr, flush=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (faults, quiet, busy, healthy, lag, speed, others)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    parser.add_argument("--tuning", action="store_true", help="the dates and seeds to choose thresholds on")
    parser.add_argument("--faults", type=int, default=24, help="at most so many in each real log")
    parser.add_argument("--sites", type=int, default=25, help="healthy ones, of four weeks each")
    parser.add_argument(
        "--released", type=Path, help="a folder with release 0.1.0, to measure among the others"
    )
    arguments = parser.parse_args()
    if unknown := {*arguments.parts} - {*parts}:
        parser.error(f"no part is called {', '.join(unknown)}")
    for name in arguments.parts or parts:
        parts[name](arguments)
