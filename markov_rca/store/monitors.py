"""What detection carries from one pass to the next for each scope, so that it reads only the new events."""

from typing import Any

import sqlalchemy as sa

from markov_rca.store.schema import Id, UtcDateTime, metadata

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
