"""Each incident's latest report."""

from collections.abc import Collection
from datetime import datetime, timedelta
from typing import Any, Literal

import sqlalchemy as sa

from markov_rca.errors import InputError, MarkovRcaError
from markov_rca.reporting.context import EarlierIncident
from markov_rca.reporting.headline import audience, main_impact
from markov_rca.reporting.report import Report
from markov_rca.reporting.shared import brief, shared_report
from markov_rca.store import shared
from markov_rca.store.briefs import load_briefs
from markov_rca.store.change_events import changes_before
from markov_rca.store.mutes import current_mute
from markov_rca.store.schema import incidents, report_bodies, reports
from markov_rca.values import Scope
lazy from markov_rca.store.transitions import packed

OWN = "-own"  # ends the id in messages of an incident whose own id has come to stand for a shared one
_EARLIER_WITHIN = timedelta(days=90)
_MOST_EARLIER = 5

IS_OPEN = sa.case((reports.c.status == "open", 1), else_=0)
# Currencies cannot be compared, so each one's reports stand together.
BY_COST = (
    sa.case((reports.c.value_lost > 0, 0), else_=1),
    sa.func.coalesce(reports.c.currency, ""),
    sa.func.coalesce(reports.c.value_lost, 0).desc(),
    sa.case((reports.c.impact_change < 0, reports.c.impact_change), else_=0),
)


def save_report(connection: sa.Connection, report: Report, now: datetime, news: str | None = None) -> None:
    """Store it in place of the incident's earlier report. With `news`, it waits to be announced."""
    incident = report.incident
    if not connection.scalar(sa.select(incidents.c.id).where(incidents.c.id == incident.id)):
        connection.execute(
            incidents.insert().values(
                **incident.model_dump(include={"id", "client", "platform", "start", "merged_into"}),
                latest_end=incident.end,
                is_settled=True,
            )
        )
    mute = current_mute(connection, report, now)
    row = {**list_row(report), "stored_at": now, "news": news, "mute_id": mute and mute.id}
    del row["shared_id"]  # it stays until the incidents are grouped anew
    body = {
        "body": report.model_dump_json(exclude={"transitions"}),
        "brief": brief(report).model_dump_json(),
        "transitions": packed(report.transitions),
    }
    for table, values in ((reports, row), (report_bodies, body)):
        if not connection.execute(table.update().where(table.c.incident_id == incident.id), values).rowcount:
            connection.execute(table.insert(), {"incident_id": incident.id, **values})


def load_report(connection: sa.Connection, incident_id: str) -> Report | None:
    found = load_briefs(connection, reports.c.incident_id == incident_id, in_full=True)
    return with_context(connection, found[0]) if found else None


def as_it_stands(connection: sa.Connection, report: Report) -> Report:
    """A report that was just stored, with what has been learnt of its incident since."""
    for now in load_briefs(connection, reports.c.incident_id == report.incident.id):
        report = report.with_incident(shared_id=now.incident.shared_id, mute=now.incident.mute)
    return with_context(connection, report)


def with_context(connection: sa.Connection, report: Report) -> Report:
    """Added on reading, so that a deploy which is recorded late shows at once."""
    incident, cause, earlier = report.incident, report.cause, []
    if cause:
        query = sa.select(reports.c.incident_id.label("id"), reports.c.start, reports.c.end).filter_by(
            **incident.scope._asdict(), cause_event=cause.event, cause_kind=cause.kind, merged_into=None
        )
        query = query.where(reports.c.end.between(incident.start - _EARLIER_WITHIN, incident.start))
        query = query.where(reports.c.incident_id != incident.id).order_by(reports.c.start.desc())
        earlier = [EarlierIncident(**row._asdict()) for row in connection.execute(query.limit(_MOST_EARLIER))]
    context = {"change_events": changes_before(connection, report), "earlier_incidents": earlier}
    return report.model_copy(update=context)


def list_reports(
    connection: sa.Connection,
    since: datetime | None = None,
    until: datetime | None = None,
    limit: int | None = None,
    order: Literal["newest", "cost"] = "newest",
    **equal_to: str | None,
) -> list[sa.Row[Any]]:
    """Rows of the `reports` table that touch the range."""
    query = sa.select(reports).order_by(*(BY_COST if order == "cost" else ()))
    query = query.order_by(reports.c.start.desc(), reports.c.incident_id).limit(limit)
    if since:
        query = query.where(reports.c.end > since)
    if until:
        query = query.where(reports.c.start < until)
    wanted = {column: value for column, value in equal_to.items() if value is not None}
    return list(connection.execute(query.filter_by(**wanted)))


def load_reports(connection: sa.Connection, incident_ids: Collection[str]) -> list[Report]:
    return [report for each in incident_ids if (report := load_report(connection, each))]


def find_report(connection: sa.Connection, typed_id: str) -> Report:
    """By an incident's id or its first characters. A merged incident with no report gives its survivor's."""
    typed_id = typed_id.strip().removesuffix(OWN)
    for each in shared.load_shared(connection, shared.shared_incidents.c.id == typed_id):
        if members := shared.members(connection, each.id) or shared.members(
            connection, each.id, have_left=True
        ):
            is_clear = {scope: row.is_clear for scope, row in shared.tests_of(connection, each.id).items()}
            return with_context(connection, shared_report(each.id, each.fault, members, is_clear))
    is_meant = incidents.c.id.istartswith(typed_id, autoescape=True)
    found = connection.execute(sa.select(incidents).where(is_meant).order_by(incidents.c.id).limit(2)).all()
    if not found:
        raise InputError(f"There is no incident {typed_id[:40]!r}: `markov-rca reports list` shows the ids.")
    incident = found[0]
    if len(found) > 1 and incident.id != typed_id:
        raise InputError(f"Several incidents' ids begin with {typed_id!r}: give more of the id.")
    if report := load_report(connection, incident.id):
        return report
    if incident.merged_into:
        return find_report(connection, incident.merged_into)
    if incident.error:
        raise MarkovRcaError(
            f"Incident {incident.id} has no report yet. Its analysis failed: {incident.error}"
        )
    raise MarkovRcaError(f"Incident {incident.id} has no report: `markov-rca backfill --again` makes one.")


def report_of_scope(scope: Scope) -> sa.ColumnElement[bool]:
    return (reports.c.client == scope.client) & (reports.c.platform == scope.platform)


def has_news(connection: sa.Connection) -> bool:
    return bool(connection.scalar(sa.select(sa.exists().where(reports.c.news.is_not(None)))))


def last_stored_at(connection: sa.Connection) -> datetime | None:
    return connection.scalar(sa.select(sa.func.max(reports.c.stored_at)))


def delete_reports_before(connection: sa.Connection, cut_off: datetime) -> int:
    """Their incidents and anomalies stay: they are small, and stop history being analysed or sent again."""
    is_old = (reports.c.status == "resolved") & (reports.c.end < cut_off) & (reports.c.stored_at < cut_off)
    deleted = connection.execute(reports.delete().where(is_old)).rowcount
    shared.delete_without_reports(connection, cut_off)
    return deleted


def complete_list_rows(connection: sa.Connection) -> None:
    """Fill the columns that an earlier release did not have."""
    for incident_id in connection.scalars(sa.select(reports.c.incident_id).filter_by(severity=None)).all():
        for report in load_briefs(connection, reports.c.incident_id == incident_id):
            connection.execute(
                reports.update().filter_by(incident_id=incident_id).values(severity=report.severity)
            )


def list_row(report: Report) -> dict[str, Any]:
    """What lists show of a report: its row in the `reports` table."""
    cause = report.cause
    impact = quoted if (quoted := main_impact(report)) and quoted.is_real else None
    money = report.cost.money[0] if report.cost.money else None
    return {
        "incident_id": report.incident.id,
        **report.incident.model_dump(include={"client", "platform", "start", "end", "status", "merged_into"}),
        **report.model_dump(include={"verdict", "summary", "provisional", "severity"}),
        "shared_id": report.incident.shared_id,
        "mute_id": report.incident.mute and report.incident.mute.id,
        "anomaly_count": len(report.incident.anomalies),
        "cause_event": cause and cause.event,
        "cause_kind": cause and cause.kind,
        "cause_segment": audience(cause) if cause else None,
        "impact_event": impact and impact.event,
        "impact_change": impact and impact.change,
        "impact_size": abs(impact.change) if impact else 0.0,
        "value_lost": money and money.amount,
        "currency": money and money.unit,
    }
