"""Deploys, flags, campaigns and whatever else people did."""

import hashlib
from collections.abc import Iterable
from datetime import UTC, timedelta

import sqlalchemy as sa

from markov_rca.reporting.context import ChangeEvent
from markov_rca.reporting.report import Report
from markov_rca.store.schema import Id, UserText, UtcDateTime, metadata
from markov_rca.values import Span

_BEFORE = timedelta(hours=2)
_AFTER = timedelta(minutes=10)  # an onset is an estimate, and a deploy is often recorded when it is done
_MOST_NAMED = 5

change_events = sa.Table(
    "change_events",
    metadata,
    sa.Column("id", Id, primary_key=True),
    sa.Column("time", UtcDateTime, nullable=False, index=True),
    sa.Column("title", UserText, nullable=False),
    sa.Column("kind", UserText, nullable=False),
    sa.Column("client", UserText),
    sa.Column("platform", UserText),
    sa.Column("url", UserText),
)


def add_changes(connection: sa.Connection, changes: Iterable[ChangeEvent]) -> None:
    """One that comes twice is stored once."""
    rows = {_id(each): dict(each) for each in changes}
    if rows:
        times = [row["time"] for row in rows.values()]
        is_near = change_events.c.time.between(min(times), max(times))
        known = set(connection.scalars(sa.select(change_events.c.id).where(is_near)))
        if new := [{"id": key, **row} for key, row in rows.items() if key not in known]:
            connection.execute(change_events.insert(), new)


def list_changes(
    connection: sa.Connection, span: Span | None = None, limit: int | None = None
) -> list[ChangeEvent]:
    """Newest first."""
    query = sa.select(change_events).where(
        change_events.c.time.between(span.start, span.end) if span else sa.true()
    )
    rows = connection.execute(query.order_by(change_events.c.time.desc(), change_events.c.id).limit(limit))
    return [ChangeEvent(**row._asdict()) for row in rows]


def changes_before(connection: sa.Connection, report: Report) -> list[ChangeEvent]:
    """Those that fit the report's onset, and its scope or one of its scopes."""
    cause, incident = report.cause, report.incident
    if (cause.preexisting and not cause.onset) if cause else report.severity == "info":
        return []
    onset = (cause and cause.onset) or incident.start
    places = (
        [(each.client, each.platform) for each in report.shared.hit] if report.shared else [incident.scope]
    )
    fitting = [
        each
        for each in list_changes(connection, Span(onset - _BEFORE, onset + _AFTER))
        if any(
            each.client in (None, client) and each.platform in (None, platform) for client, platform in places
        )
    ]
    return sorted(fitting, key=lambda each: abs(each.time - onset))[:_MOST_NAMED]


def _id(change: ChangeEvent) -> str:
    identity = (
        change.time.astimezone(UTC).isoformat(),
        change.title,
        change.kind,
        change.client,
        change.platform,
    )
    return hashlib.sha256(ascii(identity).encode()).hexdigest()[:32]
