"""The sections about the cause: its cost, its alerts, who it hit and what they did."""

from markov_rca.diagnosis.findings import Cause
from markov_rca.reporting.blocks import Bullets, Section, Table, paired_bars
from markov_rca.reporting.data import ReportData, ReportedAnomaly
from markov_rca.reporting.figures import counted, day, measured, moment, percent, signed, stretch
from markov_rca.reporting.headline import ONLY_IN_THE_LOG, audience
from markov_rca.reporting.text import path_text


def impact(report: ReportData) -> Section | None:
    impacts = report.cause.impact if report.cause else []
    if not (impacts := [each for each in impacts if any(map(round, (each.change, each.low, each.high)))]):
        return None
    rows = [
        [
            each.event if each.is_real else f"{each.event} (in the log only)",
            signed(each.change),
            f"{signed(each.low)} to {signed(each.high)}",
            percent(each.share),
        ]
        for each in impacts
    ]
    table = Table(["Event", "Change", "Likely range", "Share explained"], rows)
    return Section("Impact", [table], "Events lost or gained through this cause, with 95% intervals.")


def alerts(report: ReportData) -> Section | None:
    anomalies = report.incident.anomalies
    if not anomalies:
        return None
    ordered = report.incident.anomalies_by_role
    rows = [
        [
            f"{each.previous} → {each.event}" if each.previous else each.event,
            each.role.capitalize() + f" ({percent(each.explained_share)})" * _has_share(each),
            _firing(each, report),
        ]
        for each in ordered
    ]
    marked = frozenset(index for index, each in enumerate(ordered) if each.role == "cause")
    table = Table(["Alert on", "Role (share explained)", "Fired"], rows, text_columns=3, marked=marked)
    has_consequences = any(each.role == "consequence" for each in anomalies)
    hint = "Fix the cause, and its consequences clear too." if has_consequences else ""
    return Section(counted(len(anomalies), "alert"), [table], hint)


def _has_share(anomaly: ReportedAnomaly) -> bool:
    return anomaly.role != "unexplained" and anomaly.explained_share is not None


def _firing(anomaly: ReportedAnomaly, report: ReportData) -> str:
    """With no date, if the headline's one date says it."""
    zone, start, end = report.zone, anomaly.start, anomaly.end
    text = stretch(start, end, zone) if end else f"{moment(start, zone)}, still firing"
    days = {day(time, zone) for time in (report.incident.start, start, end or start)}
    return text.removeprefix(f"{days.pop()}, ") if len(days) == 1 else text


def evidence(report: ReportData) -> Section | None:
    if not report.cause or not report.cause.evidence:
        return None
    return Section("Why this is the cause", [Bullets(report.cause.evidence)])


def other_causes(report: ReportData) -> Section | None:
    others = report.causes[1:] if report.cause else report.causes
    if not others:
        return None
    items = [
        ("Already there: " if each.preexisting else "" if each.is_solid else "May be chance: ") + each.summary
        for each in others
    ]
    return Section("Also seen" if report.cause else "Closest candidates", [Bullets(items)])


def breakdown(report: ReportData) -> Section | None:
    if not report.cause or not report.cause.breakdown:
        return None
    segments, line = report.cause.breakdown, report.cause.timeline
    unit = line.unit if line else "share"
    affected = frozenset(index for index, each in enumerate(segments) if each.is_affected)
    if len(affected) == len(segments):
        affected = frozenset()
    rows = [
        [
            f"{each.attribute} = {each.value}" + " (affected)" * (index in affected),
            f"{each.sessions:,}",
            measured(each.baseline, unit),
            measured(each.window, unit),
        ]
        for index, each in enumerate(segments)
    ]
    table = Table(
        ["Users with", "Sessions", "Baseline", "Now"],
        rows,
        marked=affected,
        bars=paired_bars(2, [(each.baseline, each.window) for each in segments]),
    )
    return Section(
        "Who it hit",
        [table],
        f"{line.measure.rstrip('.')}, {_while_it_lasted(report.cause)}." if line else "",
    )


def paths(report: ReportData) -> Section | None:
    if not report.cause or not report.cause.paths:
        return None
    taken = report.cause.paths
    rows = [
        [path_text(*each.steps), f"{each.sessions:,}", percent(each.baseline_share), percent(each.share)]
        for each in taken
    ]
    bars = paired_bars(2, [(each.baseline_share, each.share) for each in taken])
    cause = report.cause
    title = "What the log shows instead" if cause.kind in ONLY_IN_THE_LOG else "What users did instead"
    whom = f"Only {audience(cause)}" if cause.segment else "All users"
    whom += f", via {path_text(*cause.route)}" if cause.route else ""
    hint = f"Of the sessions at a path's first step. {whom}, {_while_it_lasted(cause)}."
    return Section(title, [Table(["Path", "Sessions", "Baseline", "Now"], rows, bars=bars)], hint)


def _while_it_lasted(cause: Cause) -> str:
    return "while the fault lasted" if cause.onset or cause.end else "over the whole window"
