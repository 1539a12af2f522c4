"""Drawing faults at random, each injected in several plausible ways."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import timedelta
from itertools import islice, pairwise
from typing import Any
from zlib import crc32
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from benchmarks.accuracy.logs import Healthy, healthy_windows
from markov_rca.analysis.periods import gather
from markov_rca.analysis.request import Request
from markov_rca.diagnosis.evidence import Evidence
from markov_rca.simulation.faults import Fault, apply_fault
from markov_rca.sources.frames import frame_source
from markov_rca.values import Span

KINDS = ("blocked", "broken_link", "dead_end", "error", "tracking_lost", "duplicate", "renamed", "slow")
LEAST_REACH = 40  # sessions
_FAULTS_PER_WINDOW = 4
_ATTRIBUTES = ("browser", "device", "country", "medium", "app_version")


@dataclass(frozen=True)
class Truth:
    fault: Fault
    sessions_touched: int  # inside the window
    events: frozenset[str]  # the event, and its neighbours in a strict funnel


@dataclass(frozen=True)
class Case:
    log: str
    family: str
    evidence: Evidence
    truths: list[Truth]
    changes: dict[str, int]  # what the faults did to each event's count in the window


def cases(log: str, family: str, count: int, is_tuning: bool) -> Iterator[Case]:
    """`family` is untouched, mix, single, segment, route or double."""
    random = np.random.default_rng([crc32(f"{log} {family}".encode()), is_tuning, 1])

    windows = healthy_windows(log, is_tuning, random)
    return islice((case for healthy in windows for case in cases_in(healthy, family, random)), count)


def cases_in(healthy: Healthy, family: str, random: np.random.Generator) -> Iterator[Case]:
    """A fault that changed nothing inside the window is no case."""
    steps = _steps(healthy.recent, healthy)
    for _ in range(1 if family in ("untouched", "mix") else _FAULTS_PER_WINDOW):
        faults = _draw(family, healthy, steps, random)
        if faults is not None:
            case = _case(healthy, family, faults, steps, random)
            if all(truth.sessions_touched for truth in case.truths):
                yield case


def evidence_of(events: pd.DataFrame, start: pd.Timestamp, end: pd.Timestamp) -> Evidence:
    request = Request(Span(start.to_pydatetime(), end.to_pydatetime()))
    return gather(frame_source(events, ZoneInfo("UTC")), request).evidence


def _case(
    healthy: Healthy, family: str, faults: list[Fault], steps: pd.DataFrame, random: np.random.Generator
) -> Case:
    recent, truths = healthy.recent, []
    for fault in faults:
        injection = apply_fault(recent, fault, int(random.integers(2**31)))
        recent = injection.events
        touched = injection.sessions_touched(healthy.start, healthy.end)
        truths.append(Truth(fault, touched, _strict_funnel(steps, fault.event)))
    before, after = (_inside(each, healthy)["event"].value_counts() for each in (healthy.recent, recent))
    evidence = evidence_of(pd.concat([healthy.earlier, recent]), healthy.start, healthy.end)
    return Case(healthy.log, family, evidence, truths, after.sub(before, fill_value=0).astype(int).to_dict())


def _inside(events: pd.DataFrame, healthy: Healthy) -> pd.DataFrame:
    return events[events["timestamp"].between(healthy.start, healthy.end, inclusive="left")]


def _steps(events: pd.DataFrame, healthy: Healthy) -> pd.DataFrame:
    """The window's events, each with its session and the three events before it."""
    steps = _inside(events, healthy).sort_values(["user", "timestamp", "event"])
    opens = steps["user"].ne(steps["user"].shift()) | (steps["timestamp"].diff() > timedelta(minutes=30))
    steps = steps.assign(session=opens.cumsum())
    by_session = steps.groupby("session")["event"]
    return steps.assign(**{f"back{back}": by_session.shift(back) for back in (1, 2, 3)})


def _strict_funnel(steps: pd.DataFrame, event: str | None) -> frozenset[str]:
    """Two events cannot be told apart where one nearly always leads to the other, and nothing else does."""
    volume = steps["event"].value_counts()
    links = steps.groupby(["back1", "event"]).size()
    strict = [pair for pair, count in links.items() if count >= 0.9 * max(volume[name] for name in pair)]
    return frozenset({event, *(name for pair in strict if event in pair for name in pair)})


def _draw(
    family: str, healthy: Healthy, steps: pd.DataFrame, random: np.random.Generator
) -> list[Fault] | None:
    if family == "untouched":
        return []
    attributes = [name for name in _ATTRIBUTES if name in steps]
    if family == "mix":
        crowd = _reached(steps, ["device"], random)
        return [Fault("traffic", None, healthy.start, share=random.uniform(0.4, 0.8), segment=crowd)]

    kinds = {"route": ["broken_link"], "segment": [kind for kind in KINDS if kind != "broken_link"]}
    faults = []
    for _ in range(2 if family == "double" else 1):
        kind = str(random.choice(kinds.get(family, KINDS)))
        back = int(random.choice([2, 2, 3])) if family == "route" else int(kind == "broken_link")
        route = [f"back{each}" for each in range(back, 0, -1)]
        by = list(random.choice(attributes, random.choice([1, 1, 2]), False)) if family == "segment" else []
        place = _reached(steps, ["event", *route, *by], random)
        if place is None:
            return None
        fault = Fault(
            kind,
            place["event"],
            _onset(healthy, random),
            share=random.uniform(0.3, 1),
            segment={str(name): place[name] for name in by} or None,
            route=tuple(place[name] for name in route),
        )
        faults.append(replace(fault, **_manner(fault, random)))
    is_related = len(faults) == 2 and faults[0].event in _strict_funnel(steps, faults[1].event)
    return None if is_related else faults


def _reached(steps: pd.DataFrame, columns: list[str], random: np.random.Generator) -> dict[str, str] | None:
    """A combination of values that enough sessions reach, and in which every value matters."""
    reach = steps.groupby(columns)["session"].nunique().rename("reach").reset_index()
    fits = reach["reach"] >= LEAST_REACH
    for name in columns[1:]:
        if name == columns[1] or not name.startswith("back"):
            wider = reach.groupby([each for each in columns if each != name])["reach"].transform("sum")
            fits &= reach["reach"] <= 0.75 * wider
    path = [*(name for name in columns if name.startswith("back")), columns[0]]
    for source, target in pairwise(path):  # a link leads from one event to another
        fits &= reach[source] != reach[target]
    choices = reach[fits]
    return choices.iloc[random.integers(len(choices))][columns].to_dict() if len(choices) else None


def _onset(healthy: Healthy, random: np.random.Generator) -> pd.Timestamp:
    """With the window in half the cases; else partway through it, or up to an hour before."""
    partway = (healthy.end - healthy.start) * random.uniform(0.1, 0.6)
    early = timedelta(minutes=-random.uniform(0, 60))
    return (healthy.start + [timedelta(), timedelta(), partway, early][random.integers(4)]).floor("s")


def _manner(fault: Fault, random: np.random.Generator) -> dict[str, Any]:
    def pick(*options: Any) -> Any:
        return options[random.integers(len(options))]

    manner = {
        "unit": pick("session", "session", "user", "occurrence"),
        "bundle": pick("split", "split", "split", "kept", "lost"),
    }
    if fault.kind in ("blocked", "broken_link"):
        manner["reaction"] = pick("leave", "leave", "retry")
    if fault.kind == "error":
        manner["reaction"] = pick("leave", "leave", "retry", "continue")
        manner["other_event"] = pick("error", "server_error", "http_500", "oops", f"{fault.event}_failed")
    if fault.kind == "renamed":
        manner["other_event"] = pick(f"{fault.event}_v2", "evt_17", "NewName", "tap_next")
    if fault.kind == "duplicate":
        manner["seconds"] = pick(0.0, 0.05, 0.5, 1.0)
    if fault.kind == "slow":
        manner["wait"] = pick("before", "before", "after")
        manner["seconds"], manner["factor"] = pick((20.0, 1.0), (60.0, 1.0), (180.0, 1.0), (5.0, 4.0))
    return manner
