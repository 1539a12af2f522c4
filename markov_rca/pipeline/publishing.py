"""Storing an analysis: the incident's status, merges within its scope, and how to announce it."""

import logging
import re
from datetime import datetime
from urllib.parse import quote

import sqlalchemy as sa

from markov_rca.analysis.request import LOOK_BACK
from markov_rca.incidents import REOPEN_WITHIN, anomaly_id
from markov_rca.notify.announce import most_eager
from markov_rca.notify.news import HISTORY_AFTER, Mode, gist_of, wants
from markov_rca.pipeline.executors import JobResult
from markov_rca.pipeline.recovery import Course, faults_in, is_harmful, is_known
from markov_rca.pipeline.schedule import DueIncident
from markov_rca.reporting.context import LONGEST_LINK, Link
from markov_rca.reporting.report import Report
from markov_rca.reporting.severity import fallen_goals, harm_of
from markov_rca.settings.root import Settings
from markov_rca.store.briefs import load_briefs
from markov_rca.store.incidents import FOLLOWED, absorb, absorbed_by, incidents_during, update_incident, widen
from markov_rca.store.passes import last_pass_before
from markov_rca.store.reports import load_report, report_of_scope, save_report
from markov_rca.store.schema import incidents, reports
from markov_rca.values import ALL_EVENTS, Anomaly, Span

log = logging.getLogger(__name__)

# More than a solid score, since detection chose the window from the same events, and passes look repeatedly.
_CONFIRMING = 5.0


def neighbours(connection: sa.Connection, due: DueIncident) -> list[Report]:
    """The scope's other incidents that this one may be more of."""
    incident, columns = due.incident, reports.c
    is_near = (columns.status == "open") | (columns.end > incident.span.start - REOPEN_WITHIN)
    is_near &= columns.start < incident.span.end + REOPEN_WITHIN
    is_here = report_of_scope(incident.scope)
    is_accepted = (incidents.c.recovery == "accepted") & (columns.end > incident.span.start - LOOK_BACK)
    is_standing = sa.exists().where(
        incidents.c.id == columns.incident_id, incidents.c.merged_into.is_(None), is_near | is_accepted
    )
    return load_briefs(connection, is_here & (columns.incident_id != incident.id) & is_standing)


def publish(
    connection: sa.Connection, settings: Settings, due: DueIncident, result: JobResult, mode: Mode
) -> tuple[list[Report], str | None]:
    """The reports that were stored or, if this one is more of another incident, the id of that."""
    incident, stored = due.incident, load_report(connection, due.incident.id)
    report, course = result.report or stored, result.course
    if report is None:
        return [], None
    if stored and result.has_less_data:
        log.warning("Incident %s keeps its report, as events that it was made from are gone.", incident.id)
        report = _brought_up_to_date(stored, report)
    for other in neighbours(connection, due) if due.is_recent else ():
        if _is_more_of(report, other):
            if other.incident.recovery != "accepted":
                absorb(connection, other.incident.id, incident.id)
                return [], other.incident.id
            course, mode = Course("accepted"), "quiet"
        elif _is_more_of(other, report) and other.incident.status == "open":
            absorb(connection, incident.id, other.incident.id)

    is_open = course.recovery in FOLLOWED if course.recovery else incident.is_open
    report = report.with_incident(status="open" if is_open else "resolved", **course._asdict())
    report = report.model_copy(update={"examples": _links_to_examples(report, settings.analysis.example_url)})
    update_incident(connection, incident.id, recovery=course.recovery)
    if result.report and report.incident.end > incident.span.end:
        widen(connection, incident.id, incident.scope, Span(incident.span.start, report.incident.end))
    changed = [] if report == stored and (result.has_less_data or not result.report) else [report]
    for absorbed in absorbed_by(connection, incident.id):
        last = load_report(connection, absorbed)
        if last and last.incident.merged_into != incident.id:
            changed.append(last.with_incident(status="resolved", recovery=None, merged_into=incident.id))

    news = news_mode(connection, settings, stored, report, due.now, mode)
    if incident.is_detected and not is_borne_out(report):
        news = "quiet"
    for each in changed:
        save_report(connection, each, due.now, news)
    return changed, None


def is_borne_out(report: Report) -> bool:
    """Whether the diagnosis shows harm in what detection saw. Any older gap to the baseline is no news."""
    anomalies = report.incident.anomalies
    if not anomalies:
        return is_harmful(report)
    fallen = {each.event for each in anomalies if each.direction == "down"}
    explains_a_count = any(not each.previous and each.role != "unexplained" for each in anomalies)
    return any(each.event in fallen for each in fallen_goals(report.named_causes, report.changes)) or any(
        harm_of(each) != "info"
        and (each.score >= _CONFIRMING or each.kind == "data_gap")
        and (not each.preexisting or explains_a_count or (each.onset and each.event in fallen))
        for each in report.named_causes
    )


def open_after(connection: sa.Connection, settings: Settings, due: DueIncident, span: Span) -> str | None:
    """The id of a new incident for a fault that struck after this one's window, unless another has it."""
    scope = due.incident.scope
    others = (DueIncident.of(row, settings, due.now) for row in incidents_during(connection, scope, span))
    if any(each.incident.span.overlaps(span) and not each.is_watched for each in others):
        return None
    incident_id = anomaly_id(Anomaly(scope, ALL_EVENTS, span.start, previous=due.incident.id))
    widen(connection, incident_id, scope, span)
    return incident_id


def _links_to_examples(report: Report, template: str | None) -> list[Link]:
    def link(example: str) -> str:
        parts = {"id": example, **report.incident.scope._asdict()}
        return re.sub(r"{(id|client|platform)}", lambda name: quote(parts[name[1]], safe=""), template or "")

    examples = report.cause.examples if report.cause and template else []
    return [Link(text=each, url=link(each) if len(link(each)) <= LONGEST_LINK else None) for each in examples]


def _is_more_of(report: Report, other: Report) -> bool:
    is_accepted = other.incident.recovery == "accepted"
    # In a short window, a fault that is still open elsewhere may show only as an old change.
    own = faults_in(report, other.named_causes if other.incident.status == "open" else ())
    faults = [
        each
        for each in own
        if not is_accepted or each.preexisting or (each.onset and each.onset < other.incident.end)
    ]
    known = faults_in(other, faults)
    return bool(faults) and all(is_known(each, known, is_accepted) for each in own)


def news_mode(
    connection: sa.Connection,
    settings: Settings,
    stored: Report | None,
    report: Report,
    now: datetime,
    mode: Mode,
) -> Mode:
    """How to announce a report that replaces `stored`, which may itself be waiting."""
    waiting = connection.scalar(sa.select(reports.c.news).filter_by(incident_id=report.incident.id))
    return most_eager(
        [waiting, _live_mode(connection, settings, stored, report, now) if mode == "live" else mode]
    )


def _live_mode(
    connection: sa.Connection, settings: Settings, stored: Report | None, report: Report, now: datetime
) -> Mode:
    if report.incident.status == "open":
        return "live"
    if stored is None:
        last_look = last_pass_before(connection, report.incident.end)
        return "missed" if last_look and now - last_look >= HISTORY_AFTER else "live"
    is_newly_wanted = any(wants(route, report) > wants(route, stored) for route in settings.notify)
    is_same = stored.incident.status != "open" and gist_of(stored) == gist_of(report)
    return "known" if is_same and not is_newly_wanted else "live"


def _brought_up_to_date(stored: Report, fresh: Report) -> Report:
    """The stored diagnosis, with the incident's present ends."""
    known = {(each.event, each.start): each for each in stored.incident.anomalies}
    anomalies = [
        known.get((each.event, each.start), each).model_copy(update={"end": each.end})
        for each in fresh.incident.anomalies
    ]
    report = stored.with_incident(anomalies=anomalies, start=fresh.incident.start, end=fresh.incident.end)
    return report.model_copy(update={"provisional": fresh.provisional})
