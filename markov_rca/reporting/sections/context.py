"""The sections about what surrounds an incident: other scopes, changes, earlier incidents and examples."""

from datetime import timedelta

from markov_rca.reporting.blocks import Bullets, Links, Section, Table
from markov_rca.reporting.data import ReportData
from markov_rca.reporting.figures import NOTHING, clock, counted, duration, either, moment, stretch

_MOST_UNFOLDED = 20


def scopes_hit(report: ReportData) -> Section | None:
    if not report.shared:
        return None
    rows = [
        [f"{each.client}/{each.platform}", each.id, each.status.capitalize(), each.cost or NOTHING]
        for each in report.shared.hit
    ]
    table = Table(["Scope", "Incident", "Status", "Lost"], rows, text_columns=4, folded_after=_MOST_UNFOLDED)
    return Section(f"{counted(len(rows), 'scope')} hit", [table])


def not_hit(report: ReportData) -> Section | None:
    if not (shared := report.shared):
        return None
    lists = {"Not hit": shared.not_hit, "Too few sessions to tell": shared.undecided, "Muted": shared.muted}
    items = [f"{label}: {', '.join(scopes)}" for label, scopes in lists.items() if scopes]
    return Section("The other scopes", [Bullets(items)]) if items else None


def what_changed(report: ReportData) -> Section | None:
    urls = [each.url for each in report.change_events]
    lines = [*zip(change_lines(report), urls, strict=True), *((each, None) for each in first_seen(report))]
    hint = "The timing fits, which does not prove the cause."
    return Section("What changed", [Links(lines)], hint) if lines else None


def first_seen(report: ReportData) -> list[str]:
    if not ((cause := report.cause) and cause.first_seen and cause.segment):
        return []
    users = ", ".join(f"{name} = {either(values)}" for name, values in cause.segment.items())
    return [f"First event with {users}: {moment(cause.first_seen, report.zone)}"]


def change_lines(report: ReportData) -> list[str]:
    onset = report.cause and report.cause.onset
    since, what = (onset, "the onset") if onset else (report.incident.start, "the incident")
    return [
        f"{each.kind.capitalize()} at {clock(each.time, report.zone)}, "
        + (f"{duration(lead)} before" if (lead := since - each.time) >= timedelta(minutes=1) else "at about")
        + f" {what}: {each.title}"
        for each in report.change_events
    ]


def earlier(report: ReportData) -> Section | None:
    rows = [[stretch(each.start, each.end, report.zone), each.id] for each in report.earlier_incidents]
    table = Table(["When", "Incident"], rows, text_columns=2)
    return Section("It has happened before", [table]) if rows else None


def examples(report: ReportData) -> Section | None:
    links = [(each.text, each.url) for each in report.examples]
    links = links or [(each, None) for each in (report.cause.examples if report.cause else ())]
    return Section("Examples", [Links(links)], "A few of those who were hit.") if links else None
