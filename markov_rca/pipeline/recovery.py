"""Following a fault past the end of its alerts, until the events show that it is over.

The stretch since the window's end is tested for the fault. If the fault is there, the window grows to cover
it. If it is not, and the stretch holds enough events that it would have shown, the incident has recovered.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from math import inf, log
from typing import NamedTuple

from markov_rca.analysis.request import Request
from markov_rca.diagnosis.findings import STOPPING, Cause, Change
from markov_rca.incidents import REOPEN_WITHIN
from markov_rca.reporting.context import Recovery
from markov_rca.reporting.report import Report
from markov_rca.reporting.severity import fallen_goals, harm_of
from markov_rca.reporting.shared import same_fault, same_step, with_ways_in
from markov_rca.values import ALL_EVENTS, EPOCH, Anomaly, Span

DECISIVE = 1.0
_SURE_TO_SHOW = 16  # a log-likelihood ratio, twice what the diagnosis asks of a cause
_LONGEST_WAIT = timedelta(days=1)  # for the events to tell
_END_ERROR = timedelta(minutes=10)
_SHORTEST_RECOVERY = timedelta(minutes=25)  # or it may be a pause
_TRUST_OTHERS_AFTER = timedelta(minutes=30)
# Under an alert that outlasts its incident, the latest sessions are watched: so many, over 1 to 12 hours.
_WATCHED, _HOUR = 600, timedelta(hours=1)
_MUCH_WORSE = 0.3  # a further share of the attempts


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
    recovered_at: datetime | None  # as last reported
    others_recovered_at: datetime | None  # most of the other scopes with this fault did
    is_watched: bool = False  # for new faults


def faults_in(report: Report, known: Sequence[Cause] = ()) -> list[Cause]:
    """Its named causes, and the known ones that a newer cause has pushed into the background."""
    named = with_ways_in(report).named_causes
    return named + [each for each in _like(known, report) if each.is_solid and each not in named]


def is_known(cause: Cause, known: Sequence[Cause], are_accepted: bool = False) -> bool:
    """A step that has long been failing for some, and then fails for far more, has broken anew."""

    def is_anew(each: Cause) -> bool:
        earlier, later = (each, cause) if are_accepted else sorted([each, cause], key=_began)
        is_apart = are_accepted or _began(later) - _began(earlier) > REOPEN_WITHIN
        return is_apart and (later.strength or 0) >= (earlier.strength or 1) + _MUCH_WORSE

    return any(same_fault(cause, each) and not is_anew(each) for each in known)


def _began(cause: Cause) -> datetime:
    return cause.onset or EPOCH


def is_harmful(report: Report) -> bool:
    return report.severity == "critical" or any(harm_of(each) != "info" for each in report.named_causes)


def evidence_for(fault: Cause, sessions: int, report: Report) -> float:
    """Of a fault that was found among `sessions` sessions, in another window.

    It is `DECISIVE` if the fault is found there, and `-DECISIVE` or less if it is not, in a window so large
    that it was sure to show. In a smaller window it is positive if the fault is a candidate, and as strong.
    """
    found = _like([fault], report)
    if any(each.is_solid for each in found):
        return DECISIVE
    power = _power(fault, sessions, report)
    is_candidate = any(2 * (each.strength or 0) >= (fault.strength or 0) for each in found)
    return DECISIVE / 2 if is_candidate and power < 2 * DECISIVE else -power


def _power(fault: Cause, sessions: int, report: Report) -> float:
    """The score that the fault would have had in this window, as a share of one that is sure to show."""
    seen = min(report.window.sessions, report.baseline.sessions) if report.baseline else 0
    if fault.kind == "data_gap":
        return seen / _SURE_TO_SHOW
    # The Kullback-Leibler divergence for each attempt hit. The score alone levels off in a long window.
    hit = min(max(fault.strength or 0, 1e-6), 0.99)
    for_each = 1 + (1 - hit) * log(1 - hit) / hit
    expected = max(fault.score, (fault.sessions or 0) * for_each) * seen / max(sessions, 1)
    attempts = report.visits().get(fault.event or "", (0, 0))[0] if fault.strength else 0
    return min(expected, attempts * hit or inf) / _SURE_TO_SHOW


def _like(faults: Sequence[Cause], report: Report) -> list[Cause]:
    return [each for each in with_ways_in(report).causes if any(same_step(each, fault) for fault in faults)]


def follow(
    report: Report,
    request: Request,
    following: Following,
    analyse: Callable[[Request], Report],
    extend: Callable[[datetime], Report],
) -> Course:
    """`extend` analyses the incident again, with its window ending later."""
    if following.recovered_at and following.recovered_at > request.clock:  # the clock was ahead
        following = replace(following, recovered_at=None)
    now, limit, others = request.clock, following.accepted_at, following.others_recovered_at
    is_ongoing, stretch = following.was_ongoing, None
    closed_as = None if following.is_firing else following.closed_as
    while True:
        found, until = faults_in(report, following.faults), min(report.incident.end, now)
        faults = [each for each in found if harm_of(each) != "info"]
        falls = [] if faults else fallen_goals(found, report.changes)
        ended = _end_of(faults or found)
        if ended and not falls and (until - ended >= REOPEN_WITHIN or closed_as or following.recovered_at):
            return Course("recovered", ended)
        if until >= limit:
            return Course("accepted" if found or falls else "unknown")
        # An alert that comes late or lingers is no reason to doubt a recovery, unless the events are.
        since = following.recovered_at
        if following.is_firing and others and not since and until - others >= REOPEN_WITHIN:
            since = others
        if since and faults and not closed_as:
            tail = Span(min(since, until), until)
            if _test(tail, faults, [], report, request, analyse) < DECISIVE:
                return Course("recovered", since)
        if following.is_firing or not (faults or falls):
            return Course()
        if closed_as:
            return closed_as

        stretch = stretch or min(max(until - report.window.start, REOPEN_WITHIN), _LONGEST_WAIT)
        is_behind = others is not None and not ended and until < others <= now
        end = max(until, min(until + stretch, others if others and is_behind else now, limit))
        tail = Span(ended if ended and faults else until, end)
        evidence = _test(tail, faults, falls, report, request, analyse)
        is_trusted = others and evidence <= 0 and now - tail.start >= _TRUST_OTHERS_AFTER
        if end > until and (evidence >= DECISIVE or (is_behind and evidence > -DECISIVE)):
            report, stretch, is_ongoing = extend(end), None, not is_behind
            if report.incident.end > until:
                continue
            return Course("unknown" if end >= limit else "ongoing")  # its first events have expired
        if evidence <= -DECISIVE or is_trusted:
            if ended or falls:
                return Course("recovered", tail.start)
            # It may have run on into the tail. With the fault and the recovery in one window, its end shows.
            whole = analyse(replace(request, span=Span(request.span.start, end), suspected=faults))
            ended = max((each.end for each in _like(faults, whole) if each.end), default=until)
            if ended > until + _END_ERROR:
                extend(ended)
            return Course("recovered", ended)
        if end >= limit or end - until >= _LONGEST_WAIT:
            return Course("unknown")
        if end >= now:
            return Course("ongoing" if is_ongoing and end - until < REOPEN_WITHIN else "pending")
        stretch *= 2


def new_fault(
    report: Report, request: Request, following: Following, analyse: Callable[[Request], Report]
) -> Span | None:
    """When one has struck under an alert that outlasts its incident, and so cannot fire for it."""
    if not following.is_watched or request.clock <= following.accepted_at:
        return None
    since = following.accepted_at - REOPEN_WITHIN
    hours = min(max(request.span.length / _HOUR * _WATCHED / max(report.window.sessions, 1), 1), 12)
    span = Span(max(request.clock - round(hours) * _HOUR, since), request.clock)
    later = analyse(replace(request, span=span))
    known = [each for each in with_ways_in(report).causes if each.is_solid]
    # The same hours are tested again and again, so it takes more than the diagnosis asks.
    onsets = [
        span.start if each.preexisting else each.onset or span.start
        for each in with_ways_in(later).named_causes
        if harm_of(each) == "critical" and each.score >= _SURE_TO_SHOW / 2
        if not is_known(each, known, are_accepted=True)
    ]
    return Span(max(min(onsets), since), span.end) if onsets else None


def _end_of(faults: Sequence[Cause]) -> datetime | None:
    ends = [each.end for each in faults if each.end]
    return max(ends) if ends and len(ends) == len(faults) else None


def _test(
    tail: Span,
    faults: list[Cause],
    falls: list[Change],
    report: Report,
    request: Request,
    analyse: Callable[[Request], Report],
) -> float:
    """The evidence that any of the faults runs through the tail, or that any of the goals is still down."""
    if not tail.length:
        return 0
    so_far = Anomaly(request.scope, ALL_EVENTS, min(report.window.start, tail.start), tail.start)
    throughout = [each.model_copy(update={"onset": None, "end": None}) for each in faults]
    known = [*request.known_anomalies, so_far]
    later = analyse(replace(request, span=tail, anomalies=(), known_anomalies=known, suspected=throughout))
    sessions = report.baseline.sessions if report.baseline else 0
    evidence = [_evidence_of_fall(each, later) for each in falls]
    for fault in faults:
        ended = _end_of(_like([fault], later))
        is_quiet = ended and tail.end - ended >= REOPEN_WITHIN
        evidence.append(-DECISIVE if is_quiet else evidence_for(fault, sessions, later))
    # Users may be stopped as before, though so short a stretch gives the fault another name.
    others = [each for each in later.causes if each.is_solid and each.kind in STOPPING and not each.end]
    older = [each for each in with_ways_in(report).causes if each.is_solid and each.preexisting]
    others = [each for each in others if not is_known(each, older)]
    since = report.window.start - REOPEN_WITHIN
    if any(since <= (each.onset or tail.start) <= tail.start + _END_ERROR for each in others):
        evidence.append(DECISIVE)
    is_intermittent = any(each.course == "intermittent" for each in faults)
    is_too_soon = tail.length < (REOPEN_WITHIN if is_intermittent else _SHORTEST_RECOVERY)
    return max(*evidence, 0 if is_too_soon else -inf)


def _evidence_of_fall(fall: Change, later: Report) -> float:
    for now in (each for each in later.changes if each.event == fall.event):
        if now.observed < now.low:
            return DECISIVE
        if now.expected * fall.observed / fall.expected < now.low:
            return -DECISIVE
    return 0
