"""Telling whether two causes are one fault, and making one report of several incidents."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from statistics import median_low

from markov_rca.diagnosis.findings import Cause, Impact
from markov_rca.markov.states import EXIT_NAME
from markov_rca.reporting import figures, narrative
from markov_rca.reporting.context import Recovery, ScopeHit, Shared
from markov_rca.reporting.cost import cost_of, counted_impacts, in_words
from markov_rca.reporting.data import Period, ReportedIncident
from markov_rca.reporting.headline import KINDS, audience
from markov_rca.reporting.report import Report
from markov_rca.reporting.severity import harm_of, worst
from markov_rca.values import Scope, Severity

_SESSIONS_END = timedelta(minutes=30)  # after a recovery, those under way may still show the fault
_EVIDENCE: dict[str, object] = {"timeline": None, "breakdown": [], "paths": [], "evidence": []}
_OF_ONE_SCOPE: dict[str, object] = {
    "strength": None,
    "sessions": None,
    "first_seen": None,
    "examples": [],
    "preexisting": False,
}


def same_step(one: Cause, other: Cause) -> bool:
    """A blocked step and a dead end just before it are two names for one break: see `with_ways_in`."""
    return bool(_breaks(one) & _breaks(other)) and (harm_of(one) == "info") == (harm_of(other) == "info")


def same_fault(one: Cause, other: Cause) -> bool:
    """Segments may differ in breadth, as no two scopes have quite the same users."""
    ours, theirs = _values(one), _values(other)
    common = ours.keys() & theirs.keys()
    is_same_users = all(ours[each] & theirs[each] for each in common) if common else ours == theirs
    return is_same_users and same_step(one, other)


def _breaks(cause: Cause) -> set[tuple[str, str | None]]:
    if cause.kind in ("blocked", "broken_link") and cause.related_event:
        return {("blocked", cause.event), ("dead_end", cause.related_event)}
    return {(cause.kind, cause.event)}


def with_ways_in(report: Report) -> Report:
    """A blocked step names the step before it, if that is the main way into the one and on from the other."""

    def named(cause: Cause) -> Cause:
        if cause.kind != "blocked" or cause.related_event:
            return cause
        ways_in = [each for each in report.transitions if each.target == cause.event != each.source]
        for way in sorted(ways_in, key=lambda each: -each.baseline_count)[:1]:
            ways_on = (each for each in report.transitions if each.source == way.source)
            ways = (ways_in, [each for each in ways_on if each.target not in (way.source, EXIT_NAME)])
            if all(2 * way.baseline_count > sum(each.baseline_count for each in some) for some in ways):
                return cause.model_copy(update={"related_event": way.source})
        return cause

    return report.model_copy(update={"causes": list(map(named, report.causes))})


def _values(cause: Cause) -> dict[str, set[str]]:
    segment = cause.segment or {}
    return {name: {values} if isinstance(values, str) else set(values) for name, values in segment.items()}


def typical(causes: Sequence[Cause]) -> Cause:
    """The clearest of those with the commonest diagnosis, at the median onset."""
    votes = Counter((each.kind, audience(each)) for each in causes)
    best = max(causes, key=lambda each: (votes[each.kind, audience(each)], each.score))
    onsets = [each.onset for each in causes if each.onset]
    return best.model_copy(update={"onset": median_low(onsets) if onsets else None})


def brief(report: Report) -> Report:
    """Without the evidence, which is nearly all of its size."""
    causes = [each.model_copy(update=_EVIDENCE) for each in with_ways_in(report).causes]
    return report.model_copy(update={"causes": causes, "transitions": [], "quality": []})


def narrowed(report: Report, fault: Cause) -> Report:
    """A member's report without its other faults."""
    own = [each for each in report.named_causes if same_step(each, fault)]
    return (
        report
        if own == report.named_causes
        else report.model_copy(
            update={
                "causes": own,
                "changes": [],
                "incident": report.incident.model_copy(update={"anomalies": []}),
            }
        )
    )


def shared_report(
    shared_id: str, fault: Cause, members: Sequence[Report], is_clear: Mapping[Scope, bool]
) -> Report:
    """It draws on `members` and `is_clear` alone, so it can be made for a reader who may see only some."""
    members = [narrowed(each, fault) for each in members]
    counted = [each for each in members if not each.incident.mute] or members
    causes = [cause for each in counted for cause in each.named_causes]
    cause = typical(causes) if causes else Cause(event=fault.event, kind=fault.kind, summary="", score=0)
    hit = {each.incident.scope for each in members}
    others = sorted(is_clear.keys() - hit)
    report = combined(
        shared_id,
        counted,
        harm_of(fault),  # it stands when the members' diagnoses go blank
        not_hit=[str(scope) for scope in others if is_clear[scope]],
        undecided=[str(scope) for scope in others if not is_clear[scope]],
        muted=sorted(map(str, hit - {each.incident.scope for each in counted})),
    )
    recovery, recovered_at = _recovery([each.incident for each in counted])
    totals = {"impact": _total_impact(counted), "end": recovered_at, **_OF_ONE_SCOPE}
    report = report.model_copy(update={"causes": [cause.model_copy(update=totals)]})
    return _summed_up(
        report.with_incident(
            shared_id=shared_id, recovery=recovery, recovered_at=recovered_at, mute=counted[0].incident.mute
        ),
        _sentence(report, cause, len({each.incident.scope for each in counted})),
    )


def missed_report(missed_id: str, missed: Sequence[Report]) -> Report:
    """Of incidents that came and went while no pass ran."""
    report = combined(missed_id, missed)
    cause = Cause(event=None, kind="other", summary="", score=0, impact=_total_impact(missed))
    lead = f"{figures.counted(len(missed), 'incident')} came and went while markov-rca was not running."
    gravest = max(missed, key=_gravity)
    told = (
        f"{lead} {'The worst, in' if len(missed) > 1 else 'In'} {gravest.incident.scope}: {gravest.summary}"
    )
    return _summed_up(report.model_copy(update={"causes": [cause]}), told)


def combined(
    incident_id: str, reports: Sequence[Report], least: Severity = "info", **others: list[str]
) -> Report:
    incidents = [each.incident for each in reports]
    span = {"start": min(each.start for each in incidents), "end": max(each.end for each in incidents)}
    hit = [
        ScopeHit(
            **each.incident.model_dump(include={"id", "client", "platform", "status"}),
            severity=each.severity,
            summary=each.summary,
            cost=in_words(cost_of(each)),
        )
        for each in sorted(reports, key=_gravity, reverse=True)
    ]
    return Report(
        incident=ReportedIncident(
            id=incident_id,
            client=_one_or_all(each.client for each in incidents),
            platform=_one_or_all(each.platform for each in incidents),
            status="open" if any(each.status == "open" for each in incidents) else "resolved",
            **span,
        ),
        verdict="cause_found",
        summary="",
        provisional=any(each.provisional for each in reports),
        timezone=reports[0].timezone,
        window=Period(
            **span,
            events=sum(each.window.events for each in reports),
            sessions=sum(each.window.sessions for each in reports),
        ),
        baseline=None,
        shared=Shared(severity=worst([least, *(each.severity for each in hit)]), hit=hit, **others),
    )


def _gravity(report: Report) -> tuple[object, ...]:
    return report.severity == "critical", cost_of(report).most_events, report.incident.scope


def _summed_up(report: Report, summary: str) -> Report:
    cause = report.causes[0].model_copy(update={"summary": summary})
    return report.model_copy(update={"summary": summary, "causes": [cause]})


def _sentence(report: Report, cause: Cause, scopes: int) -> str:
    where = figures.counted(scopes, "scope") + " at once" * (scopes > 1)
    when = f", from {figures.clock(cause.onset, report.zone)}" if cause.onset else ""
    if cause.kind == "data_gap":
        return f"Events stopped arriving for {where}{when}. Look first at how they are collected."
    what = f"{cause.event}: " * bool(cause.event) + KINDS[cause.kind][0].lower()
    whom = f"{narrative.audience(cause.segment)} in " if cause.segment else ""
    lost = in_words(cost_of(report))
    return f"One fault ({what}) hit {whom}{where}{when}." + f" The loss is about {lost}." * bool(lost)


def _total_impact(reports: Sequence[Report]) -> list[Impact]:
    parts: dict[str, list[Impact]] = defaultdict(list)
    for each in (each for report in reports for each in counted_impacts(report)):
        parts[each.event].append(each)
    return [_added_up(some) for some in sorted(parts.values(), key=len, reverse=True)]


def _added_up(impacts: list[Impact]) -> Impact:
    """The currency that most scopes have comes first, and the others stay apart from it."""
    total = {name: sum(getattr(each, name) for each in impacts) for name in ("change", "low", "high")}
    money: dict[str, list[float]] = defaultdict(lambda: [0.0, 0.0, 0.0])
    for each in impacts:
        if each.value and each.value_low is not None and each.value_high is not None:
            for currency, value in {each.currency or "": each.value, **each.other_values}.items():
                for at, figure in enumerate((each.value, each.value_low, each.value_high)):
                    money[currency][at] += figure * value / each.value
    for currency, _ in Counter(each.currency or "" for each in impacts if each.value).most_common(1):
        total |= zip(("value", "value_low", "value_high"), money.pop(currency), strict=True)
        total |= {
            "currency": currency or None,
            "other_values": {name: sums[0] for name, sums in money.items()},
        }
    return Impact(event=impacts[0].event, **total)


def _recovery(incidents: Sequence[ReportedIncident]) -> tuple[Recovery | None, datetime | None]:
    ends = [each.recovered_at for each in incidents if each.recovered_at]
    still_open = [each for each in incidents if each.status == "open"]
    if any(each.recovery is None for each in still_open):
        return None, None  # an alert is firing
    if still_open:
        seen = [each.end for each in still_open if each.recovery == "ongoing"]
        cleared = [alert.end for each in incidents for alert in each.anomalies if alert.end]
        goes_on = seen and all(max(seen) > end + _SESSIONS_END for end in [*ends, *cleared])
        return "ongoing" if goes_on else "pending", None
    if any(each.recovery == "accepted" for each in incidents):
        return "accepted", None
    return ("recovered", max(ends)) if ends else (None, None)


def _one_or_all(names: Iterable[str]) -> str:
    distinct = set(names)
    return distinct.pop() if len(distinct) == 1 else "*"
