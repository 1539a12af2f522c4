"""The cases of each split. A case is built from its name alone, so any one can be run by itself."""

from contextlib import suppress
from dataclasses import dataclass, replace
from zlib import crc32

import numpy as np

from benchmarks.accuracy import outside
from benchmarks.accuracy.editing import Editor
from benchmarks.accuracy.faults import fault_case
from benchmarks.accuracy.logs import (
    BUSY,
    REAL_LOGS,
    SIMULATED,
    STORE_LOGS,
    Extent,
    Healthy,
    Unfit,
    days_of,
    healthy_window,
    real_window,
)
from benchmarks.accuracy.oddities import ODDITIES
from benchmarks.accuracy.sessions import DAY, HOUR, WEEK, within
from benchmarks.accuracy.shapes import SHAPES
from benchmarks.accuracy.truth import Case, Change, case_of

CASES_A_SHAPE = 10
_TRIES = 500
# The loan log has no attributes, and few of its events are common enough for the other shapes.
_FIT_FOR_LOANS = {
    "inserted",
    "reordered",
    "looping",
    "all_renamed",
    "alarming_name",
    "all_failing",
    "all_slow",
}


def _each(logs: tuple[str, ...], count: int) -> dict[str, int]:
    return dict.fromkeys(logs, count)


# By group and variant, the number of cases in each log.
_PLAN: dict[tuple[str, str], dict[str, int]] = {
    ("single", "single"): _each(REAL_LOGS, 90) | {SIMULATED: 20},
    ("untouched", "untouched"): _each(REAL_LOGS, 50) | {SIMULATED: 10},
    ("one_week", "single"): _each(REAL_LOGS, 14),
    ("one_week", "untouched"): _each(REAL_LOGS, 34),
    ("live", "single"): _each(STORE_LOGS, 7) | {BUSY: 14},
    ("live", "untouched"): _each(STORE_LOGS, 7) | {BUSY: 6},
    ("busy", "single"): {BUSY: 10},
    ("busy", "untouched"): {BUSY: 5},
    ("segment", "segment"): _each(STORE_LOGS, 18) | {SIMULATED: 6},
    ("route", "route"): {"store_events": 14, "loan_process": 12, SIMULATED: 6},  # no route of pages is common
    ("double", "double"): {"store_events": 12, "store_pages": 6, SIMULATED: 6},
    ("mix", "mix"): _each(STORE_LOGS, 7),
    ("moved", "single"): _each(REAL_LOGS, 7),
    ("moved", "untouched"): _each(REAL_LOGS, 3),
    ("alerted", "stopping"): _each(REAL_LOGS, 5),
    ("alerted", "goal_gone"): _each(STORE_LOGS, 4),
    **{("oddities", name): _each(STORE_LOGS, 2) for name in ODDITIES},
}
_EXTENTS = {
    "one_week": Extent(weeks=1, before=HOUR),
    "live": Extent(range(15, 61, 15)),
    "busy": Extent(range(120, 181, 60)),
    "moved": Extent(before=DAY + 2 * HOUR, margin=2 * HOUR),
    "oddities": Extent(margin=2 * HOUR),
    "shapes": Extent(range(480, 1441, 120), weeks=2),
}
GROUPS = (*dict.fromkeys(group for group, _ in _PLAN), "shapes", "video", "process", "days")


@dataclass(frozen=True)
class CaseName:
    group: str
    variant: str  # the family of fault, the shape or the process
    log: str
    number: int
    is_tuning: bool

    def __str__(self) -> str:
        return f"{self.group}/{self.variant}/{self.log}/{self.number}"


def case_names(is_tuning: bool) -> list[CaseName]:
    plan = dict(_PLAN)
    for name in SHAPES:
        loans = 2 * (name in _FIT_FOR_LOANS)
        counts = {"store_events": CASES_A_SHAPE // 2, "store_pages": CASES_A_SHAPE // 2}
        plan["shapes", name] = counts | {"loan_process": loans}
    plan |= {("process", name): {"process_changes": 4} for name in outside.processes(is_tuning)}
    plan["video", "video"] = {"video_incidents": len(outside.video_incidents(is_tuning))}
    plan["days", "days"] = {log: len(days_of(log, is_tuning)) for log in REAL_LOGS}
    return [
        CaseName(group, variant, log, number, is_tuning)
        for (group, variant), counts in plan.items()
        for number in range(max(counts.values()))
        for log, count in counts.items()
        if number < count
    ]


def build(name: CaseName) -> Case:
    random = np.random.default_rng([crc32(str(name).encode()), name.is_tuning])
    if name.group == "video":
        return outside.video_case(outside.video_incidents(name.is_tuning)[name.number], random)
    if name.group == "process":
        return outside.process_case(name.variant, *map(bool, divmod(name.number, 2)))
    if name.group == "days":
        day = days_of(name.log, name.is_tuning)[name.number]
        return _real_day(real_window(name.log, day, day + DAY, Extent(), is_last_week_long=True))
    for _ in range(_TRIES):
        with suppress(Unfit):
            return _draw(name, random)
    raise LookupError(f"No window of {name.log} can hold {name}.")


def _draw(name: CaseName, random: np.random.Generator) -> Case:
    extent = _EXTENTS.get(name.group, Extent())
    if name.variant == "old_surge":
        extent = replace(extent, is_last_week_long=True)
    if name.variant in ("late_start", "before_launch"):
        extent = replace(extent, weeks=1 if name.variant == "late_start" else 4)
    if name.variant == "goal_gone":
        extent = replace(extent, minutes=range(1440, 1441))
    healthy = healthy_window(name.log, extent, name.is_tuning, random)

    if name.group == "moved" and (healthy.start - HOUR).day != (healthy.end + HOUR / 2).day:
        raise Unfit  # the store logs may lack the next day
    if name.group == "shapes":
        return SHAPES[name.variant](Editor(healthy, random))
    if name.group == "oddities":
        return ODDITIES[name.variant](healthy, random)
    if name.variant == "goal_gone":
        return _goal_gone(healthy)
    case = fault_case(healthy, name.variant, random)
    if name.group == "double" and min(each.touched for each in case.truth.changes) < 100:
        raise Unfit
    if name.group == "live":
        events = case.events[case.events["timestamp"] < healthy.end]
        return Case(events, case.options | {"now": healthy.end}, case.truth)
    return case


def _goal_gone(healthy: Healthy) -> Case:
    """The last step is in the log no more, and is alerted."""
    goal, recent = healthy.goals[0], healthy.recent
    is_gone = (recent["event"] == goal) & (recent["timestamp"] >= healthy.start)
    if is_gone.sum() < 20:
        raise Unfit
    change = Change(frozenset({goal}), healthy.start, recent["user"][is_gone].nunique())
    return case_of(healthy, recent[~is_gone], [change], alert=goal)


def _real_day(healthy: Healthy) -> Case:
    """A whole day as it was, with an alert on the event that fell most if it halved against last week."""
    start, end = healthy.start, healthy.end
    now = healthy.recent["event"][within(healthy.recent, start, end)].value_counts()
    before = healthy.earlier["event"][within(healthy.earlier, start - WEEK, end - WEEK)].value_counts()
    left = (now.reindex(before.index, fill_value=0) / before)[before >= 50].sort_index()
    return case_of(healthy, healthy.recent, [], alert=left.idxmin() if (left <= 0.5).any() else None)
