"""One analysis, from a source to a Report."""

import hashlib
from dataclasses import asdict, replace
from datetime import datetime
from typing import Any, Literal

from markov_rca.analysis.arrival import late_tails
from markov_rca.analysis.blas import one_blas_thread
from markov_rca.analysis.periods import BaselineChoice, Periods, gather
from markov_rca.analysis.request import Request
from markov_rca.diagnosis.diagnose import diagnose
from markov_rca.diagnosis.evidence import Evidence
from markov_rca.diagnosis.findings import AnomalyRole, Cause, Change, Diagnosis, Figures, Impact
from markov_rca.diagnosis.gaps import is_quiet_day
from markov_rca.diagnosis.money import with_values
from markov_rca.diagnosis.ranking import rank_transitions
from markov_rca.journeys.summary import summarise
from markov_rca.markov.states import OTHER_NAME, state_name
from markov_rca.markov.window import Window
from markov_rca.reporting.cost import shortfall
from markov_rca.reporting.data import Baseline, Period, QualityNote, ReportedAnomaly, ReportedIncident
from markov_rca.reporting.figures import either
from markov_rca.reporting.narrative import Narrator
from markov_rca.reporting.report import Report
from markov_rca.reporting.severity import fallen_goals
from markov_rca.sources.base import EventSource
from markov_rca.values import Anomaly


@one_blas_thread()
def analyze(source: EventSource, request: Request) -> Report:
    """Where the lag is not known, a late tail is left out, so that it is no cause and outranks none."""

    def as_of(now: datetime) -> Report:
        arrived = replace(request, now=now)
        return report_of(gather(source, arrived), arrived)

    if request.is_complete or not request.is_live:
        return as_of(request.clock)
    of_the_log, of_all_events = late_tails(source, request)
    report = as_of(of_all_events)
    if of_all_events == of_the_log:
        return report
    # An event may have stopped instead. If it is only late, users go on past it, and nobody has alerted.
    later, alerted = as_of(of_the_log), {each.event for each in request.anomalies}
    cause, goals = later.cause, {each.event for each in later.changes if each.is_goal}
    is_last = cause and cause.event in goals and cause.kind != "error" and not cause.segment  # none follows
    is_late = cause and (cause.kind == "tracking_lost" or is_last) and cause.event not in alerted
    # A fault silences the steps after it too, and then the longer window has all of its cost.
    events, more = ({each.event for each in one.named_causes} for one in (report, later))
    is_in_both = report.cause and report.cause.event in [each.event for each in later.causes]
    return report if is_late or (is_in_both and more != events) or not later.cause else later


def report_of(gathered: Periods, request: Request) -> Report:
    evidence = gathered.evidence
    quality = _quality(gathered.window, "window")
    if evidence is None:
        summary = f"There is nothing to compare with: {gathered.choice.reason}."
        diagnosis, causes, past_summary = Diagnosis("insufficient_data"), [], None
    else:
        diagnosis = diagnose(evidence)
        sessions = Figures(evidence.window.sessions, evidence.baseline.sessions)
        narrator = Narrator(evidence.window.span, request.zone, sessions)
        summary, causes = narrator.summary(diagnosis), narrator.causes(diagnosis)
        past_summary = replace(narrator, is_over=True).summary(diagnosis)
        quality += _quality(evidence.baseline, "baseline")
        if evidence.value and not any(
            evidence.value in each.sample.attributes for each in evidence.periods.values()
        ):
            text = f"events have no field {evidence.value}, so no cost is given in money"
            quality.append(
                QualityNote(period="window", kind="no_value", count=evidence.window.events, text=text)
            )

    rank = request.settings.rank
    return Report(
        incident=_incident(request, diagnosis),
        verdict=diagnosis.verdict,
        summary=summary,
        past_summary=past_summary,
        provisional=request.is_live,
        timezone=request.zone.key,
        filter={name: either(values) for name, values in (request.segment or {}).items()} or None,
        causes=causes,
        changes=diagnosis.changes,
        shortfalls=_shortfalls(diagnosis.changes, evidence) if evidence and evidence.value else [],
        quiet_day=bool(evidence and is_quiet_day(causes, evidence)),
        window=Period(**_period(gathered.window)),
        baseline=_baseline(gathered.choice),
        earlier_weeks=[Period(**_period(week)) for week in gathered.choice.other_fit_weeks],
        journeys=evidence and summarise(evidence, request.visit_model),
        quality=quality,
        rank=rank,
        transitions=rank_transitions(evidence.window, evidence.baseline, rank) if evidence else [],
    )


def _shortfalls(changes: list[Change], evidence: Evidence) -> list[Impact]:
    falls = list(map(shortfall, fallen_goals([], changes)))
    return with_values(Cause(event=None, kind="other", score=0, impact=falls), evidence).impact


def _incident(request: Request, diagnosis: Diagnosis) -> ReportedIncident:
    span, now = request.span, request.clock
    changes = {each.event: each for each in diagnosis.changes}
    anomalies = [
        ReportedAnomaly(
            event=anomaly.event,
            start=anomaly.span_as_of(now).start,
            end=anomaly.end_as_of(now) and anomaly.span_as_of(now).end,
            previous=anomaly.previous,
            segment=dict(anomaly.segment) if anomaly.segment else None,
            **_figures(anomaly, changes.get(state_name(anomaly.event))),
            **diagnosis.roles.get(anomaly.event, AnomalyRole()).model_dump(),
        )
        for anomaly in sorted(request.anomalies, key=lambda anomaly: (anomaly.span_as_of(now), anomaly.event))
    ]
    is_open = span.end > now or any(anomaly.end is None for anomaly in anomalies)
    name = f"{request.scope}|{span.start.isoformat()}|{span.end.isoformat()}"
    name += "".join(f"|{each}={either(values)}" for each, values in sorted((request.segment or {}).items()))
    return ReportedIncident(
        id=request.incident_id or hashlib.sha256(name.encode()).hexdigest()[:12],
        client=request.scope.client,
        platform=request.scope.platform,
        start=span.start,
        end=span.end,
        status="open" if is_open else "resolved",
        anomalies=anomalies,
    )


def _figures(anomaly: Anomaly, change: Change | None) -> dict[str, Any]:
    """The alert's own. Where it gave none, the window's count and the baseline's."""
    expected, observed = anomaly.expected, anomaly.observed
    is_clear = True
    if change and expected is None and observed is None:
        expected, observed, is_clear = change.expected, change.observed, change.is_beyond_chance
    moved = (
        None if expected is None or observed in (None, expected) else "down" if observed < expected else "up"
    )
    return {
        "expected": expected,
        "observed": observed,
        "direction": anomaly.direction or (moved if is_clear else None),
    }


def _period(window: Window) -> dict[str, Any]:
    return {
        "start": window.span.start,
        "end": window.span.end,
        "events": window.events,
        "sessions": window.sessions,
        "sampled_share": window.sample.fraction,
    }


def _baseline(choice: BaselineChoice) -> Baseline | None:
    if choice.baseline is None:
        return None
    return Baseline(
        **_period(choice.baseline),
        weeks_back=choice.weeks_back,
        is_fit=choice.is_fit,
        reason=choice.reason,
        passed_over=list(choice.passed_over),
    )


def _quality(window: Window, period: Literal["window", "baseline"]) -> list[QualityNote]:
    notes = [QualityNote(period=period, **asdict(line)) for _, line in sorted(window.quality.entries.items())]
    if window.states[-1] == OTHER_NAME and (folded := int(window.visits[-1])):
        text = f"events with rare names were folded into {OTHER_NAME}"
        notes.append(QualityNote(period=period, kind="rare_events", count=folded, text=text))
    return notes
