"""What detection carries from one pass to the next for each scope, so that it reads only the new events."""

import hashlib
from datetime import datetime, timedelta
from typing import Any

import sqlalchemy as sa

from markov_rca.settings.root import Settings
from markov_rca.settings.sources import MongoEvents
from markov_rca.store.schema import Id, UtcDateTime, metadata
from markov_rca.values import Scope

_FORMAT = 2  # of the stored counts and states

monitors = sa.Table(
    "monitors",
    metadata,
    sa.Column("series", Id, primary_key=True),  # as in `event_counts`
    sa.Column("checked_at", UtcDateTime, nullable=False),
    sa.Column("complete_until", UtcDateTime),  # later events were still on their way; null if the log ended
    sa.Column("state", sa.LargeBinary, nullable=False),
)


def last_check(connection: sa.Connection, series: str) -> sa.Row[Any, Any] | None:
    times = sa.select(monitors.c.checked_at, monitors.c.complete_until)
    return connection.execute(times.filter_by(series=series)).first()


def load_monitor(connection: sa.Connection, series: str) -> bytes | None:
    return connection.scalar(sa.select(monitors.c.state).filter_by(series=series))


def save_monitor(connection: sa.Connection, series: str, **columns: Any) -> None:
    if not connection.execute(monitors.update().filter_by(series=series).values(columns)).rowcount:
        connection.execute(monitors.insert().values(series=series, **columns))


def series_key(settings: Settings, scope: Scope) -> str:
    """Changes with anything that would change the scope's counts."""
    events = settings.events.model_dump_json(exclude={"uri", "timeout"})
    uri = settings.events.uri.get_secret_value() if isinstance(settings.events, MongoEvents) else ""
    hosts = uri.partition("?")[0].rpartition("@")[2]
    recipe = [_FORMAT, *scope, hosts, events, settings.timezone, settings.detection.step.seconds]
    return hashlib.sha256(repr(recipe).encode()).hexdigest()[:32]


def complete_until(
    connection: sa.Connection, settings: Settings, scope: Scope, now: datetime
) -> datetime | None:
    """How far the scope's events have arrived, if that was looked at in the last hour."""
    check = last_check(connection, series_key(settings, scope))
    is_recent = check and timedelta() <= now - check.checked_at <= timedelta(hours=1)
    return check.complete_until if check and is_recent else None
