"""Where an incident stands, in words: its severity, its recovery and its mute."""

from zoneinfo import ZoneInfo

from markov_rca.reporting import figures
from markov_rca.reporting.context import Mute
from markov_rca.reporting.data import ReportData
from markov_rca.reporting.text import visible


def flags(report: ReportData) -> list[str]:
    incident = report.incident
    states = {"Still open": incident.status == "open", "Muted": bool(incident.mute)}
    if incident.recovered_at:
        states[f"Recovered at {figures.clock(incident.recovered_at, report.zone)}"] = True
    return [report.severity.capitalize(), *(flag for flag, applies in states.items() if applies)]


def notes(report: ReportData) -> list[str]:
    incident, mute = report.incident, report.incident.mute
    if incident.merged_into:
        return [f"This incident was merged into {incident.merged_into}."]
    lines = [
        recovery(report) if incident.recovery != "recovered" else "",
        "Visits fell as the day began, as on a holiday, so the fall alone is not critical."
        * report.quiet_day,
        f"Other scopes have the same fault: see {incident.shared_id}."
        * bool(incident.shared_id and not report.shared),
        mute and f"Muted until {figures.moment(mute.until, report.zone)}: {figures.sentence(mute.reason)}",
    ]
    return [line for line in lines if line]


def recovery(report: ReportData) -> str:
    """A sentence, or nothing if the incident's status says it all."""
    incident = report.incident
    if incident.recovered_at:
        return f"The events show recovery at {figures.moment(incident.recovered_at, report.zone)}."
    lasted = figures.duration(incident.end - incident.start)
    but = "No alert is firing, but the" if incident.anomalies or report.shared else "The"
    return {
        "pending": f"{but} events do not show recovery yet.",
        "ongoing": f"{but} fault goes on.",
        "accepted": f"It has not recovered. After {lasted}, it is accepted as the new normal.",
        "unknown": "The events cannot show whether it has recovered.",
    }.get(incident.recovery or "", "")


def mute_line(mute: Mute, zone: ZoneInfo) -> str:
    fields = mute.model_dump(include={"client", "platform", "event", "kind"}, exclude_none=True)
    what = ", ".join(f"{name} {value}" for name, value in fields.items())
    author = f" ({mute.author})" if mute.author else ""
    return visible(f"Mute {mute.id}: {what}, until {figures.moment(mute.until, zone)}. {mute.reason}{author}")
