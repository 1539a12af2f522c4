"""Following a fault past the end of its alerts, until the events show that it is over.

The stretch since the window's end is tested for the fault, as in Wald's sequential test. If the fault is
there, the window grows to cover it. If it clearly is not, the incident has recovered. Otherwise it waits.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import NamedTuple

from markov_rca.analysis.request import Request
from markov_rca.diagnosis.findings import Cause
from markov_rca.incidents import REOPEN_WITHIN
from markov_rca.reporting.context import Recovery
from markov_rca.reporting.report import Report
from markov_rca.reporting.severity import harm_of
from markov_rca.reporting.shared import same_step
from markov_rca.values import ALL_EVENTS, Anomaly, Span

DECISIVE = 5.0  # a log-likelihood ratio: odds of 150 to 1
_LONGEST_WAIT = timedelta(days=1)  # for the events to tell
_END_ERROR = timedelta(minutes=10)
_TRUST_OTHERS_AFTER = timedelta(minutes=30)


class Course(NamedTuple):
    recovery: Recovery | None = None
    recovered_at: datetime | None = None


@dataclass(frozen=True)
class Following:
    """What the store knows of an incident's course."""

    is_firing: bool
    accepted_at: datetime
    closed_as: Course | None  # of history and of what has been closed, which are not followed
    faults: Sequence[Cause]  # as last reported
    was_ongoing: bool
    others_recovered_at: datetime | None  # most of the other scopes with this fault did


def faults_in(report: Report, known: Sequence[Cause] = ()) -> list[Cause]:
    """Its named causes, and the known ones that a newer cause has pushed into the background."""
    named = report.named_causes
    older = (each for each in report.causes if each.is_solid and each not in named)
    return named + [each for each in older if any(same_step(each, fault) for fault in known)]


def evidence_for(fault: Cause, sessions: int, report: Report) -> float:
    """The log-likelihood ratio of the fault, found among `sessions` sessions, in another report's window."""
    if found := [each.score for each in faults_in(report, [fault]) if same_step(each, fault)]:
        return max(DECISIVE, *found)
    seen = min(report.window.sessions, report.baseline.sessions) if report.baseline else 0
    return -max(fault.score / 3, DECISIVE) * seen / max(sessions, 1)


def follow(
    report: Report,
    request: Request,
    following: Following,
    analyse: Callable[[Request], Report],
    extend: Callable[[datetime], Report],
) -> Course:
    """`extend` analyses the incident again, with its window ending later."""
    now, limit, others = request.clock, following.accepted_at, following.others_recovered_at
    is_ongoing, stretch = following.was_ongoing, None
    while True:
        faults, until = faults_in(report, following.faults), report.window.end
        ends = [each.end for each in faults if each.end]
        if (
            faults
            and len(ends) == len(faults)
            and (not following.is_firing or now - max(ends) >= REOPEN_WITHIN)
        ):
            return Course("recovered", max(ends))
        if until >= limit:
            return Course("accepted" if faults else "unknown")
        lasting = [each for each in faults if not each.end and harm_of(each) != "info"]
        if following.is_firing or not lasting:
            return Course()
        if following.closed_as:
            return following.closed_as

        stretch = stretch or min(max(until - report.window.start, REOPEN_WITHIN), _LONGEST_WAIT)
        is_behind_others = bool(others and until < others)
        tail = Span(
            until,
            max(until, min(until + stretch, now, limit, others if others and is_behind_others else now)),
        )
        evidence = _test(tail, lasting, report, request, analyse)
        if evidence >= DECISIVE or (is_behind_others and tail.end == others and evidence > -DECISIVE):
            report, stretch, is_ongoing = extend(tail.end), None, not is_behind_others
            if report.window.end <= until:
                return Course("unknown")
        elif evidence <= -DECISIVE or (others and evidence <= 0 and now - until >= _TRUST_OTHERS_AFTER):
            # It may have run on into the tail. With the fault and the recovery in one window, its end shows.
            whole = analyse(replace(request, span=Span(request.span.start, tail.end)))
            ends = [each.end for each in _like(lasting, whole) if each.end]
            if max(ends, default=until) > until + _END_ERROR:
                extend(max(ends))
            return Course("recovered", max(ends, default=until))
        elif tail.end >= limit or tail.length >= _LONGEST_WAIT:
            return Course("unknown")
        elif tail.end >= now:
            return Course("ongoing" if is_ongoing and tail.length < REOPEN_WITHIN else "pending")
        else:
            stretch *= 2


def _test(
    tail: Span, faults: list[Cause], report: Report, request: Request, analyse: Callable[[Request], Report]
) -> float:
    """The evidence that any of the faults runs through the tail."""
    if not tail.length:
        return 0
    so_far = Anomaly(request.scope, faults[0].event or ALL_EVENTS, report.window.start, tail.start)
    later = analyse(
        replace(request, span=tail, anomalies=(), known_anomalies=[*request.known_anomalies, so_far])
    )
    if (found := _like(faults, later)) and all(each.end for each in found):
        return -DECISIVE
    sessions = report.baseline.sessions if report.baseline else 0
    return max(evidence_for(each, sessions, later) for each in faults)


def _like(faults: list[Cause], report: Report) -> list[Cause]:
    return [each for each in faults_in(report, faults) if any(same_step(each, fault) for fault in faults)]
