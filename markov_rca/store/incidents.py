"""The pipeline's record of incidents: which need work, and how far it has got."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from markov_rca.incidents import Incident, anomaly_id
from markov_rca.store.anomalies import members_of, replace_members, touching
from markov_rca.store.schema import incidents
from markov_rca.values import Anomaly, Span

_END_OF_TIME = datetime.max.replace(tzinfo=UTC)


@dataclass(frozen=True)
class StoredIncident:
    """An incident's row, which the schema explains, and its anomalies."""

    id: str
    anomalies: Sequence[Anomaly]
    is_settled: bool
    checked_at: datetime | None
    analysed_state: str | None
    analysed_size: int | None
    lease_token: str | None
    lease_until: datetime | None
    failing_since: datetime | None


def load_incident(connection: sa.Connection, incident_id: str) -> StoredIncident | None:
    """None if it has merged into another."""
    return next(iter(_load(connection, incidents.c.id == incident_id)), None)


def unsettled_incidents(connection: sa.Connection, span: Span) -> list[StoredIncident]:
    return _load(connection, sa.not_(incidents.c.is_settled) & touching(span.start, span.end))


def save_incidents(connection: sa.Connection, changed: Sequence[Incident], is_wanted: bool) -> None:
    """Store new and grown incidents. Those not wanted are only remembered, until `mark_due` asks for them."""
    for incident in changed:
        extent = {
            "start": incident.span.start,
            "latest_end": max(each.span_as_of(_END_OF_TIME).end for each in incident.anomalies),
        }
        # A report that exists is kept up to date, wanted or not.
        stays_settled = incidents.c.is_settled & incidents.c.analysed_state.is_(None)
        is_settled = False if is_wanted or incident.absorbed else stays_settled
        if not update_incident(connection, incident.id, **extent, is_settled=is_settled):
            row = {"id": incident.id, **incident.scope._asdict(), **extent, "is_settled": not is_wanted}
            connection.execute(incidents.insert(), row)
        if incident.absorbed:
            is_absorbed = incidents.c.id.in_(incident.absorbed) | incidents.c.merged_into.in_(
                incident.absorbed
            )
            connection.execute(
                incidents.update().where(is_absorbed).values(merged_into=incident.id, is_settled=True)
            )
    members = {each.id: [(anomaly_id(anomaly), anomaly) for anomaly in each.anomalies] for each in changed}
    replace_members(connection, members)


def mark_due(connection: sa.Connection, span: Span, analysed_too: bool) -> None:
    """Have passes look at the span's incidents that were never analysed, or at all of them."""
    which = touching(span.start, span.end) & incidents.c.is_settled & incidents.c.merged_into.is_(None)
    if not analysed_too:
        which &= incidents.c.analysed_state.is_(None)
    connection.execute(incidents.update().where(which).values(is_settled=False))


def absorbed_by(connection: sa.Connection, incident_id: str) -> Sequence[str]:
    return connection.scalars(sa.select(incidents.c.id).where(incidents.c.merged_into == incident_id)).all()


def update_incident(connection: sa.Connection, incident_id: str, **values: Any) -> bool:
    return bool(connection.execute(incidents.update().filter_by(id=incident_id).values(values)).rowcount)


def set_leases(connection: sa.Connection, token: str, until: datetime | None) -> None:
    """Extend the leases that are held under the token, or with None give them up."""
    held = sa.not_(incidents.c.is_settled) & (incidents.c.lease_token == token)
    connection.execute(incidents.update().where(held).values(lease_token=until and token, lease_until=until))


def _load(connection: sa.Connection, which: sa.ColumnElement[bool]) -> list[StoredIncident]:
    rows = connection.execute(sa.select(incidents).where(which)).all()
    members = members_of(connection, which)
    columns = [name for name in StoredIncident.__annotations__ if name != "anomalies"]
    return [
        StoredIncident(anomalies=members[row.id], **{name: getattr(row, name) for name in columns})
        for row in rows
        if row.id in members
    ]
