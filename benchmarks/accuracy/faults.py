"""Drawing faults of the product's own kinds at random, each injected in several plausible ways."""

from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.accuracy.logs import BUSY, Healthy, Unfit
from benchmarks.accuracy.sessions import GAP, MINUTE, in_sessions, within
from benchmarks.accuracy.truth import HARMLESS, STOPPING, Case, Change, case_of
from markov_rca.simulation.faults import Fault, apply_fault

KINDS = ("blocked", "broken_link", "dead_end", "error", "tracking_lost", "duplicate", "renamed", "slow")
# Errors and new names are drawn from one list, so a name tells nothing.
NEUTRAL_NAMES = ("evt_17", "notice", "screen_4", "dialog_shown", "tap_next", "NewName")
LEAST_REACH = 40  # sessions
_ATTRIBUTES = ("browser", "device", "country", "medium", "app_version")


def fault_case(healthy: Healthy, family: str, random: np.random.Generator) -> Case:
    """`family` is untouched, mix, single, stopping, segment, route or double."""
    if family == "untouched":
        return case_of(healthy, healthy.recent, [])
    steps = _steps(healthy)
    if family == "mix":
        crowd = _reached(steps, ["device"], random)
        fault = Fault("traffic", None, healthy.start, share=random.uniform(0.4, 0.8), segment=crowd)
        return case_of(healthy, apply_fault(healthy.recent, fault, int(random.integers(2**31))).events, [])

    faults = [_draw(family, healthy, steps, random) for _ in range(2 if family == "double" else 1)]
    recent, changes = healthy.recent, []
    for fault in faults:
        injection = apply_fault(recent, fault, int(random.integers(2**31)))
        recent, touched = injection.events, injection.sessions_touched(healthy.start, healthy.end)
        if not touched or any(fault.event in each.events for each in changes):
            raise Unfit
        events = strict_funnel(steps, fault.event)
        changes.append(
            Change(events, fault.start, touched, fault.kind, segment=fault.segment, route=fault.route)
        )
    kinds = {fault.kind for fault in faults}
    alert = faults[0].event if family == "stopping" else None
    return case_of(
        healthy, recent, changes, is_loss=kinds <= STOPPING, is_harmless=kinds <= HARMLESS, alert=alert
    )


def strict_funnel(steps: pd.DataFrame, event: str | None) -> frozenset[str | None]:
    """Two events cannot be told apart where one nearly always leads to the other, and nothing else does."""
    volume = steps["event"].value_counts()
    links = steps[(steps["event"] == event) | (steps["back1"] == event)].groupby(["back1", "event"]).size()
    strict = [pair for pair, count in links.items() if count >= 0.9 * volume.reindex(pair).max()]
    return frozenset({event, *(name for pair in strict for name in pair)})


def draw_onset(healthy: Healthy, random: np.random.Generator) -> pd.Timestamp:
    """With the window in half the cases; else partway through it, or up to an hour before."""
    partway = (healthy.end - healthy.start) * random.uniform(0.1, 0.6)
    early = -MINUTE * random.uniform(0, 60)
    return (healthy.start + pick(random, 0 * MINUTE, 0 * MINUTE, partway, early)).floor("s")


def pick(random: np.random.Generator, *options: Any) -> Any:
    return options[random.integers(len(options))]


def _steps(healthy: Healthy) -> pd.DataFrame:
    """The window's events, each with its session and the three events before it."""
    steps = in_sessions(healthy.recent[within(healthy.recent, healthy.start, healthy.end)])
    by_session = steps.groupby("session")["event"]
    return steps.assign(**{f"back{back}": by_session.shift(back) for back in (1, 2, 3)})


def _draw(family: str, healthy: Healthy, steps: pd.DataFrame, random: np.random.Generator) -> Fault:
    kinds = {
        "route": ["broken_link"],
        "segment": [kind for kind in KINDS if kind != "broken_link"],
        "stopping": ["blocked", "error"],
    }
    kind = pick(random, *kinds.get(family, KINDS))
    back = pick(random, 2, 2, 3) if family == "route" else int(kind == "broken_link")
    route = [f"back{each}" for each in range(back, 0, -1)]
    by = []
    if family == "segment":
        attributes = [name for name in _ATTRIBUTES if name in steps]
        by = random.choice(attributes, pick(random, 1, 1, 2), replace=False).tolist()
    place = _reached(steps, ["event", *route, *by], random)
    is_long_and_busy = healthy.log == BUSY and healthy.end - healthy.start > 2 * GAP
    fault = Fault(
        kind,
        place["event"],
        draw_onset(healthy, random),
        share=random.uniform(0.1, 0.6) if is_long_and_busy else random.uniform(0.3, 1),
        segment={name: place[name] for name in by} or None,
        route=tuple(place[name] for name in route),
    )
    return replace(fault, **_manner(fault, random))


def _reached(steps: pd.DataFrame, columns: list[str], random: np.random.Generator) -> dict[str, str]:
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
    if not fits.any():
        raise Unfit
    return reach[fits].iloc[random.integers(fits.sum())][columns].to_dict()


def _manner(fault: Fault, random: np.random.Generator) -> dict[str, Any]:
    manner = {
        "unit": pick(random, "session", "session", "user", "occurrence"),
        "bundle": pick(random, "split", "split", "split", "kept", "lost"),
    }
    if fault.kind in ("blocked", "broken_link", "error"):
        manner["reaction"] = pick(random, "leave", "leave", "retry")
    if fault.kind in ("error", "renamed"):
        manner["other_event"] = pick(random, *NEUTRAL_NAMES, f"{fault.event}_2")
    if fault.kind == "duplicate":
        manner["seconds"] = pick(random, 0.0, 0.05, 0.5, 1.0)
    if fault.kind == "slow":
        manner["wait"] = pick(random, "before", "before", "after")
        manner["seconds"], manner["factor"] = pick(random, (20.0, 1.0), (60.0, 1.0), (180.0, 1.0), (5.0, 4.0))
    return manner
