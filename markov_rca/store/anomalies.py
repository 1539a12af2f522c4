"""Every anomaly that has been seen, and the incident that it belongs to."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import fields
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from markov_rca.store.schema import anomalies, incidents
from markov_rca.values import Anomaly, Scope, Span

_DETAILS = [each.name for each in fields(Anomaly) if each.name != "scope"]


def anomalies_in(connection: sa.Connection, scope: Scope, span: Span) -> list[Anomaly]:
    """The anomalies of the scope's incidents that touch the span."""
    members = members_of(connection, of_scope(scope) & touching(span.start, span.end))
    return [anomaly for of_incident in members.values() for anomaly in of_incident]


def members_of(
    connection: sa.Connection, which_incidents: sa.ColumnElement[bool]
) -> dict[str, list[Anomaly]]:
    query = sa.select(anomalies).join(incidents, incidents.c.id == anomalies.c.incident_id)
    members = defaultdict(list)
    for row in connection.execute(query.where(which_incidents).order_by(anomalies.c.start, anomalies.c.id)):
        members[row.incident_id].append(_anomaly(row))
    return members


def begun_between(connection: sa.Connection, first: datetime, last: datetime) -> dict[str, Anomaly]:
    rows = connection.execute(sa.select(anomalies).where(anomalies.c.start.between(first, last)))
    return {row.id: _anomaly(row) for row in rows}


def replace_members(connection: sa.Connection, members: Mapping[str, Iterable[tuple[str, Anomaly]]]) -> None:
    """`members` has each incident's anomalies, with their ids."""
    rows = [
        {"id": key, "incident_id": incident_id, **anomaly.scope._asdict(), **_details(anomaly)}
        for incident_id, of_incident in members.items()
        for key, anomaly in of_incident
    ]
    connection.execute(anomalies.delete().where(anomalies.c.id == sa.bindparam("id")), rows)
    connection.execute(anomalies.insert(), rows)


def of_scope(scope: Scope) -> sa.ColumnElement[bool]:
    return (incidents.c.client == scope.client) & (incidents.c.platform == scope.platform)


def touching(since: datetime, until: datetime) -> sa.ColumnElement[bool]:
    ends_later = (incidents.c.latest_end > since) | (incidents.c.start >= since)
    ends_later |= incidents.c.followed_until > since
    return ends_later & (incidents.c.start < until)


def _details(anomaly: Anomaly) -> dict[str, Any]:
    return {name: getattr(anomaly, name) for name in _DETAILS}


def _anomaly(row: sa.Row[Any]) -> Anomaly:
    return Anomaly(Scope(row.client, row.platform), **{name: getattr(row, name) for name in _DETAILS})
