"""The figures that let a reader check a cause: its timeline, its breakdown, and what users did instead."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from markov_rca.diagnosis.conditions import Step
from markov_rca.diagnosis.edits import Postpone, Split
from markov_rca.diagnosis.evidence import BASELINE, LEAD_UP, WINDOW, Evidence
from markov_rca.diagnosis.faults import FaultModel
from markov_rca.diagnosis.findings import Figures, Measure, SegmentRow, Timeline, TimelinePoint, TypicalPath
from markov_rca.diagnosis.sessions import Sessions
from markov_rca.diagnosis.subgroups import Segment, profiles_in
from markov_rca.markov.states import EXIT, START
from markov_rca.values import MINUTE_NS

_BUCKET_MINUTES = (1, 2, 5, 10, 15, 20, 30, 60, 120, 180, 360, 720)
_FEWEST_BUCKETS, _MOST_BUCKETS, _ROWS_PER_BUCKET = 6, 48, 40
_NAMED_SOURCES, _SHOWN_VALUES, _SHOWN_ATTRIBUTES, _SHOWN_PATHS = 3, 6, 2, 4


@dataclass(frozen=True)
class Measured:
    """A measure, with the rows that it is taken over."""

    measure: Measure
    sessions: Sessions
    is_counted: np.ndarray  # (rows,)
    values: np.ndarray  # (rows,)
    by_other_routes: np.ndarray | None = None  # (rows,) those that it would be taken over, but for the route

    @property
    def unit(self) -> Literal["share", "seconds"]:
        return "seconds" if self.measure.name.startswith("wait") else "share"

    def over(self, rows: np.ndarray) -> float | None:
        average = np.mean if self.unit == "share" else np.median
        return round(float(average(self.values[rows])), 4) if len(rows) else None

    def figures(self, now: np.ndarray, before: np.ndarray) -> Figures | None:
        window, baseline = self.over(now), self.over(before)
        return None if window is None or baseline is None else Figures(window, baseline)


def measures(fault: FaultModel, sessions: Sessions) -> list[Measured]:
    """The figures that could show a fault, the plainest first."""
    if fault.event != fault.step.event:
        fault = replace(fault, step=Step(fault.event))
    plainest = _plainest(fault, sessions)
    if fault.event and plainest.measure.name == "arrivals" and not fault.step.route:
        return [plainest, _reach(fault, sessions)]
    return [plainest]


def _reach(fault: FaultModel, sessions: Sessions) -> Measured:
    rows, target = sessions.rows, _target(fault)
    is_target = fault.step.at(rows, sessions) if target == fault.step.event else rows.state == target
    is_reached = np.bincount(rows.session, is_target) > 0
    return Measured(
        Measure("reach", sessions.states[target]), sessions, rows.is_first, is_reached[rows.session]
    )


def _target(fault: FaultModel) -> int:
    """The event whose count the fault moves."""
    is_added = fault.kind == "inserted" or (fault.kind == "error" and fault.is_after)
    target = fault.related if is_added else fault.step.event
    assert target is not None
    return target


def _plainest(fault: FaultModel, sessions: Sessions) -> Measured:
    rows, states, step = sessions.rows, sessions.states, fault.step
    name = None if step.event is None else states[step.event]
    is_step = step.at(rows, sessions)
    if fault.kind == "slow" or isinstance(fault.edit, Postpone):
        is_late = rows.before(is_step, False) if fault.is_after else is_step & ~rows.is_first
        return Measured(
            Measure("wait_after" if fault.is_after else "wait_before", name), sessions, is_late, rows.wait
        )
    if fault.kind == "duplicate":
        return Measured(Measure("repeats", name), sessions, is_step, rows.copies > 1)
    if fault.kind == "dead_end":
        # Events of one timestamp have no order, so none of them comes after another.
        is_last = rows.time == rows.time[sessions.bounds[1:] - 1][rows.session]
        return Measured(Measure("exits", name), sessions, is_step, is_last if step.event else rows.is_last)
    if fault.kind == "looping" and step.event is None:
        return Measured(Measure("reloads"), sessions, is_step, rows.state == rows.previous)
    if fault.kind == "traffic" or isinstance(fault.edit, Split):
        return Measured(Measure("entries", name), sessions, rows.is_first, is_step)
    if step.event is None:
        is_known = np.bincount(rows.state[sessions.in_weeks[rows.session]], minlength=len(states)) > 0
        if fault.kind == "renamed":
            return Measured(Measure("volume"), sessions, is_step, ~is_known[rows.state])
        return Measured(Measure("exits"), sessions, is_step, rows.is_last)

    def next_after(sources: list[int], target: int) -> Measured:
        measure = Measure("arrivals", states[target], tuple(states[each] for each in sources))
        return Measured(measure, sessions, np.isin(rows.state, sources), rows.following == target)

    if fault.kind == "looping":
        is_event = rows.state == step.event
        return Measured(Measure("returns", name), sessions, is_event, rows.running(is_event) > 1)
    if fault.kind == "reordered":
        return next_after([step.event], step.route[-1])
    if step.route:
        is_on_route = Step(step.route[-1], step.route[:-1]).at(rows, sessions)
        link = next_after([step.route[-1]], step.event)
        return Measured(link.measure, sessions, is_on_route, link.values, link.is_counted & ~is_on_route)
    target = _target(fault)
    ways = np.bincount(
        rows.previous[(rows.state == target) & (rows.previous != target)], minlength=len(states)
    )
    order = np.argsort(-ways, kind="stable")
    sources = order[: np.searchsorted(np.cumsum(ways[order]), 0.7 * ways.sum()) + 1].tolist()
    if len(sources) <= _NAMED_SOURCES and START not in sources and not step.property:
        return next_after(sources, target)
    return _reach(fault, sessions)


def timeline(measure: Measured, rows: np.ndarray, evidence: Evidence, onset: int | None) -> Timeline:
    """It begins in the lead-up, to show what came before the onset. A bucket begins at the onset."""
    sessions = measure.sessions
    minute, period = sessions.rows.time[rows] // MINUTE_NS, sessions.period[sessions.rows.session[rows]]
    width = _bucket_minutes(sessions.minutes, (period == WINDOW).sum())
    earliest = evidence.minute(evidence.lead_up.span.start) if evidence.lead_up else 0
    first = max(min(onset or 0, width) - 4 * width, earliest, -2 * sessions.minutes)
    # A sliver at the end would hold little but sessions that were cut off, so it joins the bucket before it.
    last = max(sessions.minutes - width // 2, (onset or 0) + 1)
    edges = np.arange((onset or 0) - ((onset or 0) - first) // width * width, last, width)

    def by_bucket(is_part: np.ndarray) -> list[float | None]:
        bucket = np.minimum((minute[is_part] - edges[0]) // width, len(edges) - 1)
        order = np.argsort(bucket, kind="stable")
        groups = np.split(rows[is_part][order], np.searchsorted(bucket[order], np.arange(len(edges) + 1)))[
            1:-1
        ]
        return [measure.over(group) if len(group) >= 3 else None for group in groups]

    points = zip(edges, by_bucket(period <= LEAD_UP), by_bucket(period == BASELINE), strict=True)
    return Timeline(
        measure="",
        unit=measure.unit,
        points=[TimelinePoint(start=evidence.moment(int(at)), window=a, baseline=b) for at, a, b in points],
    )


def volume_timeline(now: np.ndarray, before: np.ndarray, evidence: Evidence) -> Timeline:
    """From the counts of each of the window's minutes."""
    edges = np.arange(0, len(now), _bucket_minutes(len(now), before.sum()))
    rates = [np.add.reduceat(each, edges) / np.diff(edges, append=len(now)) for each in (now, before)]
    points = [
        TimelinePoint(start=evidence.moment(int(at)), window=round(a, 2), baseline=round(b, 2))
        for at, a, b in zip(edges, *rates, strict=True)
    ]
    return Timeline(measure="", unit="count", points=points)


def _bucket_minutes(minutes: float, observations: float) -> int:
    buckets = np.clip(observations / _ROWS_PER_BUCKET, _FEWEST_BUCKETS, _MOST_BUCKETS)
    return next((each for each in _BUCKET_MINUTES if each * buckets >= minutes), _BUCKET_MINUTES[-1])


def breakdown(measure: Measured, now: np.ndarray, before: np.ndarray, segment: Segment) -> list[SegmentRow]:
    """By the segment's attributes, each within the others; or, if everyone is hit, by the plainest."""
    sessions, hit = measure.sessions, dict(segment)
    plainest = sorted(sessions.attributes, key=lambda name: len(sessions.attributes[name].values))
    table = []
    for name in hit or plainest[:_SHOWN_ATTRIBUTES]:
        attribute, others = sessions.attributes[name], tuple(each for each in segment if each[0] != name)
        codes = np.where(
            profiles_in(others, sessions)[sessions.profile], attribute.codes, len(attribute.values)
        )
        sizes = np.bincount(
            codes[np.unique(sessions.rows.session[now])], minlength=len(attribute.values) + 1
        )[:-1]
        shown = np.argsort(-sizes, kind="stable")[:_SHOWN_VALUES].tolist()
        table += [
            SegmentRow(
                attribute=name,
                value=attribute.values[code],
                sessions=round(sizes[code] / sessions.sampled_share[WINDOW]),
                window=measure.over(now[codes[sessions.rows.session[now]] == code]),
                baseline=measure.over(before[codes[sessions.rows.session[before]] == code]),
                is_affected=code in hit.get(name, [code]),
            )
            for code in dict.fromkeys([*shown, *hit.get(name, ())])
            if sizes[code]
        ]
    return table


def typical_paths(sessions: Sessions, now: np.ndarray, before: np.ndarray) -> list[TypicalPath]:
    """The three-state paths from these rows that the most sessions newly took."""
    (taken, size), (usual, usual_size) = _paths(sessions, now), _paths(sessions, before)
    expected = {path: usual[path] * size / max(usual_size, 1) for path in taken}
    risen = [
        path
        for path, count in taken.items()
        if count - expected[path] > max(2, 2 * np.sqrt(count + expected[path]))
    ]
    return [
        TypicalPath(
            steps=[sessions.states[state] for state in path[: 2 if path[1] == EXIT else 3]],
            sessions=round(taken[path] / sessions.sampled_share[WINDOW]),
            share=round(taken[path] / size, 4),
            baseline_share=round(usual[path] / max(usual_size, 1), 4),
        )
        for path in sorted(risen, key=lambda path: (expected[path] - taken[path], path))[:_SHOWN_PATHS]
    ]


def _paths(sessions: Sessions, at: np.ndarray) -> tuple[Counter[tuple[int, ...]], int]:
    """The sessions that took each path, and all the sessions."""
    rows, shape = sessions.rows, (len(sessions.states),) * 3
    third = np.where(rows.is_last[at], EXIT, rows.following[np.minimum(at + 1, len(rows) - 1)])
    keys = np.unique(
        np.ravel_multi_index((rows.state[at], rows.following[at], third), shape) * len(sessions)
        + rows.session[at]
    )
    paths, counts = np.unique(keys // len(sessions), return_counts=True)
    parts = np.transpose(np.unravel_index(paths, shape)).tolist()
    return Counter(dict(zip(map(tuple, parts), counts.tolist(), strict=True))), len(
        np.unique(rows.session[at])
    )
