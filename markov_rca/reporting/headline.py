"""What a reader must see first: what broke, for whom, since when and at what cost."""

from collections.abc import Mapping
from dataclasses import dataclass

from markov_rca.diagnosis.findings import Cause, Impact, Kind
from markov_rca.reporting import figures, status
from markov_rca.reporting.cost import cost_of
from markov_rca.reporting.data import ReportData
from markov_rca.reporting.narrative import quoted_impact
from markov_rca.reporting.text import path_text
from markov_rca.values import DEFAULT_SCOPE, Verdict

EVERYONE = "Everyone"
VERDICTS: dict[Verdict, str] = {
    "cause_found": "Cause found",
    "no_clear_cause": "No clear cause",
    "insufficient_data": "Not enough data",
}
# Each kind's name, and what it means.
KINDS: dict[Kind, tuple[str, str]] = {
    "blocked": ("Blocked", "users cannot get to it"),
    "broken_link": ("Broken link", "one way into it fails"),
    "dead_end": ("Dead end", "users reach it, then leave"),
    "error": ("Error", "another event takes its place"),
    "tracking_lost": ("Tracking lost", "users go on, but it is not logged"),
    "duplicate": ("Fires twice", "one action, several events"),
    "renamed": ("Renamed", "it is logged under a new name"),
    "slow": ("Slow", "users wait longer"),
    "inserted": ("New step", "users pass one more step"),
    "reordered": ("Reordered", "two steps changed places"),
    "looping": ("Looping", "users repeat steps, and go on"),
    "traffic": ("Traffic", "the number or mix of visits changed"),
    "bots": ("Bots", "automated visits made the change"),
    "data_gap": ("Data gap", "the log has a hole"),
    "other": ("Changed", "a solid change of no known shape"),
}
NOT_BREAKAGES = ("traffic", "bots")
ONLY_IN_THE_LOG = ("tracking_lost", "duplicate", "renamed")
_WITH_OTHER_EVENT = {
    "error": "{} takes its place",
    "renamed": "it is now logged as {}",
    "inserted": "users now pass {} too",
    "reordered": "it changed places with {}",
}
_SITE_WIDE = {"dead_end": "users are stopped anywhere", "renamed": "they are logged under new names"}


@dataclass(frozen=True)
class Fact:
    label: str
    value: str
    detail: str = ""


@dataclass(frozen=True)
class Headline:
    incident_id: str
    verdict: Verdict
    verdict_label: str
    scope: str  # empty for data that has none
    period: str
    flags: list[str]
    summary: str
    facts: list[Fact]
    warnings: list[str]


def headline(report: ReportData) -> Headline:
    incident = report.incident
    flags = dict.fromkeys(status.flags(report), True) | {"Provisional": report.provisional}
    flags[f"Only {_attributes(report.filter)}"] = bool(report.filter)
    return Headline(
        incident_id=incident.id,
        verdict=report.verdict,
        verdict_label=VERDICTS[report.verdict],
        scope=_place(report),
        period=figures.stretch(incident.start, incident.end, report.zone),
        flags=[flag for flag, applies in flags.items() if applies],
        summary=report.summary,
        facts=_facts(report, report.cause) if report.cause else _facts_without_cause(report),
        warnings=_warnings(report),
    )


def _place(report: ReportData) -> str:
    scope = report.incident.scope
    if report.shared and "*" in scope:
        return figures.counted(len({(each.client, each.platform) for each in report.shared.hit}), "scope")
    return "" if scope == DEFAULT_SCOPE else f"{scope.client} / {scope.platform}"


def main_impact(report: ReportData) -> Impact | None:
    return quoted_impact(report.cause) if report.cause else None


def audience(cause: Cause) -> str:
    return _attributes(cause.segment) or EVERYONE


def _facts(report: ReportData, cause: Cause) -> list[Fact]:
    kind, meaning = KINDS[cause.kind]
    step = cause.event or kind
    if cause.kind == "broken_link" and cause.related_event:
        step = path_text(cause.related_event, step)
    if cause.kind in _WITH_OTHER_EVENT and cause.related_event:
        meaning = _WITH_OTHER_EVENT[cause.kind].format(cause.related_event)
    what = Fact("What broke", step, f"{kind}: {meaning}" if cause.event else meaning.capitalize())
    if not cause.event and cause.kind not in (*NOT_BREAKAGES, "data_gap"):
        what = Fact(
            "What broke",
            "Many events" if cause.kind == "renamed" else "Every step",
            f"{kind}: {_SITE_WIDE.get(cause.kind, meaning)}",
        )
    if cause.kind in NOT_BREAKAGES and cause.event:
        what = Fact("What broke", f"No step: {kind.lower()}", f"{meaning}, at {cause.event}")
    return [what, _whom(report, cause), _since(report, cause), _cost(report)]


def _facts_without_cause(report: ReportData) -> list[Fact]:
    if report.verdict == "no_clear_cause":
        what = Fact("What broke", "No step stands out", "from this site's ordinary variation")
    else:
        what = Fact("What broke", "Cannot tell", "there is too little to compare")
    alerted = list(dict.fromkeys(each.event for each in report.incident.anomalies))
    names = ", ".join(alerted[:2]) + f" and {len(alerted) - 2} more" * (len(alerted) > 2)
    alerts = Fact("Alerts", f"{len(report.incident.anomalies) or 'None'}", names and f"on {names}")
    is_priced = any(each.low > 0 for each in cost_of(report).money)
    return [
        what,
        alerts,
        _volume(report, "sessions"),
        _cost(report) if is_priced else _volume(report, "events"),
    ]


def _volume(report: ReportData, unit: str) -> Fact:
    now, before = getattr(report.window, unit), getattr(report.baseline, unit, 0)
    change = f"{figures.signed(100 * (now / before - 1))}% on the baseline's {before:,}" if before else ""
    return Fact(unit.capitalize(), f"{now:,}", change)


def _whom(report: ReportData, cause: Cause) -> Fact:
    if cause.kind == "bots":
        return Fact("For whom", "No real users")
    who = _attributes({**(report.filter or {}), **(cause.segment or {})})
    if cause.route:
        who = f"{who + ',' if who else 'Users'} via {path_text(*cause.route)}"
    has_attempts = cause.strength and cause.kind not in (*NOT_BREAKAGES, "data_gap", "slow", "other")
    return Fact(
        "For whom",
        who or EVERYONE,
        f"{figures.percent(cause.strength)} of attempts hit" if has_attempts else "",
    )


def _attributes(segment: Mapping[str, str | list[str]] | None) -> str:
    return ", ".join(f"{name} = {figures.either(value)}" for name, value in (segment or {}).items())


def _since(report: ReportData, cause: Cause) -> Fact:
    if cause.onset is None:
        if cause.preexisting:
            return Fact("Since", "Before this window", "it was already there in the hours before")
        return Fact("Since", "No sharp start", "the data shows no single moment")
    detail = figures.day(cause.onset, report.zone)
    if report.incident.anomalies:
        lead = min(each.start for each in report.incident.anomalies) - cause.onset
        if lead.total_seconds() >= 60:
            detail += f", {figures.duration(lead)} before the first alert"
    detail += {"step": "", "ramp": "; growing", "intermittent": "; on and off"}[cause.course]
    if cause.end is not None:
        detail += f"; over by {figures.clock(cause.end, report.zone)}"
    return Fact("Since", figures.clock(cause.onset, report.zone), detail)


def _cost(report: ReportData) -> Fact:
    if money := [each for each in cost_of(report).money if each.low > 0]:
        first, amounts = money[0], (figures.money(each.amount, each.unit) for each in money)
        low, high, rate = (figures.money(each, None) for each in (first.low, first.high, first.per_hour))
        detail = f"{first.unit}: " * (len(money) > 1) + f"likely {low} to {high}; {rate} an hour"
        return Fact("Cost", " and ".join(amounts) + " in value" * (not first.unit), detail)
    impact = main_impact(report)
    if impact is None:
        return Fact("Cost", "None measured")
    change = f"{abs(impact.change):,.0f} {'fewer' if impact.change < 0 else 'more'} {impact.event} events"
    if report.cause and report.cause.kind == "data_gap":
        return Fact("Cost", "Not known", f"the log has {change}")
    if not impact.is_real:
        return Fact("Cost", "No real loss", f"{change}, in the log only")
    if not impact.is_clear:
        reach = f"{figures.signed(impact.low)} to {figures.signed(impact.high)}"
        return Fact("Cost", "No clear loss", f"{reach} {impact.event} events")
    least, most = sorted(round(end if impact.change > 0 else -end) for end in (impact.low, impact.high))
    return Fact("Cost", change, f"likely {least:,} to {most:,}")


def _warnings(report: ReportData) -> list[str]:
    warnings = status.notes(report)
    if report.baseline and not report.baseline.is_fit:
        warnings.append(f"The comparison may mislead. {report.baseline.reason}")
    return warnings
