"""A case, and what a report must say about it."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from benchmarks.accuracy.logs import Healthy, real_changes
from benchmarks.accuracy.sessions import within

STOPPING = frozenset({"blocked", "broken_link", "dead_end", "error"})
HARMLESS = frozenset({"tracking_lost", "duplicate", "renamed", "inserted", "reordered", "looping"})


@dataclass(frozen=True)
class Change:
    """One thing that was done to a log."""

    events: frozenset[str | None]  # any of these is the right event; None is no single step
    onset: pd.Timestamp
    touched: int  # sessions, inside the window
    kind: str | None = None  # the kind that was injected, if it is one of the product's
    kinds: frozenset[str] | None = None  # the cause is right only with one of these; None is any
    newcomer: str | None = None  # a cause whose `related_event` is this has the right event too
    segment: dict[str, Any] | None = None
    # A row of attributes for each user whom it could have hit. If given, the segment must be right too.
    exposed: pd.DataFrame | None = field(default=None, repr=False)
    route: tuple[str, ...] = ()
    course: str | None = None  # if given, the cause must have it
    latest_onset: pd.Timestamp | None = None  # if given, the cause must have begun by then


@dataclass(frozen=True)
class Truth:
    changes: list[Change] = field(default_factory=list)  # none in an untouched log
    # By goal, the events lost (below zero) from the onset to the window's end. None where it is not defined.
    costs: dict[str, int] | None = None
    is_harmless: bool = False  # every user did all that they would have done
    real_changes: frozenset[str] = frozenset()  # events that had really changed in the untouched log
    segments: list[dict[str, str]] | None = None  # as a video incident's operators labelled it


@dataclass(frozen=True)
class Case:
    events: pd.DataFrame
    options: dict[str, Any]  # for `markov_rca.analyze(events, **options)`
    truth: Truth


def case_of(
    healthy: Healthy,
    recent: pd.DataFrame,
    changes: list[Change],
    *,
    is_loss: bool = False,
    is_harmless: bool = False,
    alert: str | None = None,
) -> Case:
    """`recent` is the healthy log's, with the changes in it."""
    start, end = healthy.start, healthy.end
    costs = None
    if is_loss or is_harmless:
        since = min(each.onset for each in changes)
        before, after = (rows["event"][within(rows, since, end)] for rows in (healthy.recent, recent))
        costs = {
            goal: is_loss * int((after == goal).sum() - (before == goal).sum()) for goal in healthy.goals
        }
    options = {"start": start, "end": end, "goals": list(healthy.goals)}
    if alert:
        options["anomalies"] = [{"event": alert, "start": start, "end": end}]
    events = pd.concat([healthy.earlier, recent[healthy.earlier.columns]], ignore_index=True)
    return Case(events, options, Truth(changes, costs, is_harmless, real_changes(healthy.log, start, end)))
