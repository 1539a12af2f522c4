"""The pipeline's record of incidents: which need work, and how far it has got."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from markov_rca.incidents import CLOCK_SKEW, Incident, anomaly_id
from markov_rca.store.anomalies import members_of, of_scope, replace_members, touching
from markov_rca.store.schema import UtcDateTime, anomalies, incidents
from markov_rca.values import Anomaly, Scope, Span

FOLLOWED = ("pending", "ongoing")  # the states of recovery that keep an incident open
_END_OF_TIME = datetime.max.replace(tzinfo=UTC)


@dataclass(frozen=True)
class StoredIncident:
    """An incident's row, which the schema explains, and its anomalies."""

    id: str
    client: str
    platform: str
    anomalies: Sequence[Anomaly]
    is_settled: bool
    checked_at: datetime | None
    analysed_state: str | None
    analysed_size: int | None
    lease_token: str | None
    lease_until: datetime | None
    failing_since: datetime | None
    followed_from: datetime | None
    followed_until: datetime | None
    recovery: str | None


def load_incident(connection: sa.Connection, incident_id: str) -> StoredIncident | None:
    """None if it has merged into another."""
    return next(iter(_load(connection, incidents.c.id == incident_id)), None)


def unsettled_incidents(connection: sa.Connection, span: Span) -> list[StoredIncident]:
    """One that is still followed reaches the present, wherever its window ends."""
    is_followed = incidents.c.recovery.in_(FOLLOWED) & (incidents.c.start < span.end)
    return _load(connection, sa.not_(incidents.c.is_settled) & (touching(span.start, span.end) | is_followed))


def incidents_during(connection: sa.Connection, scope: Scope, span: Span) -> list[StoredIncident]:
    return _load(connection, of_scope(scope) & touching(span.start, span.end))


def has_unanalysed(connection: sa.Connection, since: datetime, until: datetime) -> bool:
    is_waiting = (
        ~incidents.c.is_settled & incidents.c.checked_at.is_(None) & incidents.c.failing_since.is_(None)
    )
    return bool(connection.scalar(sa.select(sa.exists().where(is_waiting, touching(since, until)))))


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
        for absorbed in incident.absorbed:
            absorb(connection, incident.id, absorbed)
    members = {each.id: [(anomaly_id(anomaly), anomaly) for anomaly in each.anomalies] for each in changed}
    replace_members(connection, members)


def absorb(connection: sa.Connection, survivor: str, absorbed: str) -> None:
    both = incidents.c.id.in_([survivor, absorbed])
    edges: dict[str, Any] = {
        "start": sa.func.min,
        "followed_from": sa.func.min,
        "latest_end": sa.func.max,
        "followed_until": sa.func.max,
    }
    extent = connection.execute(
        sa.select(*(edge(incidents.c[name]) for name, edge in edges.items())).where(both)
    )
    update_incident(connection, survivor, **dict(zip(edges, extent.one(), strict=True)))
    is_absorbed = (incidents.c.id == absorbed) | (incidents.c.merged_into == absorbed)
    connection.execute(incidents.update().where(is_absorbed).values(merged_into=survivor, is_settled=True))
    connection.execute(anomalies.update().filter_by(incident_id=absorbed).values(incident_id=survivor))
    analyse_again(connection, survivor)


def widen(connection: sa.Connection, incident_id: str, scope: Scope, span: Span) -> None:
    """Make the incident's window cover the span. If there is no such incident, it opens, with no anomaly."""
    if row := load_incident(connection, incident_id):
        span = Span(
            min(span.start, row.followed_from or span.start), max(span.end, row.followed_until or span.end)
        )
    else:
        extent = {"start": span.start, "latest_end": span.end, "is_settled": False}
        connection.execute(incidents.insert().values(id=incident_id, **scope._asdict(), **extent))
    update_incident(connection, incident_id, followed_from=span.start, followed_until=span.end)


def analyse_again(connection: sa.Connection, incident_id: str) -> None:
    update_incident(connection, incident_id, is_settled=False, analysed_state=None)


def forget_the_future(connection: sa.Connection, now: datetime) -> None:
    """Have passes look again at what was decided while the clock was fast."""
    is_ahead = (incidents.c.checked_at > now + CLOCK_SKEW) & incidents.c.merged_into.is_(None)
    until = sa.case(
        (incidents.c.followed_until > now, sa.literal(now, UtcDateTime)), else_=incidents.c.followed_until
    )
    forgotten = dict.fromkeys(["analysed_state", "checked_at", "recovery"])
    connection.execute(
        incidents.update().where(is_ahead).values(is_settled=False, followed_until=until, **forgotten)
    )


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
    rows = connection.execute(sa.select(incidents).where(which, incidents.c.merged_into.is_(None))).all()
    members = members_of(connection, which)
    columns = [name for name in StoredIncident.__annotations__ if name != "anomalies"]
    return [
        StoredIncident(anomalies=members[row.id], **{name: getattr(row, name) for name in columns})
        for row in rows
        if row.id in members or row.followed_until
    ]
