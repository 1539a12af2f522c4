"""Each scope's event counts, a row for each UTC day, so that the detector need not count them again."""

from datetime import datetime

import sqlalchemy as sa

from markov_rca.detection.counts import CountedDay
from markov_rca.store.schema import Id, UtcDateTime, metadata

event_counts = sa.Table(
    "event_counts",
    metadata,
    sa.Column("series", Id, primary_key=True),  # stands for the scope, and for how it is counted
    sa.Column("day", UtcDateTime, primary_key=True),
    sa.Column("counted_until", UtcDateTime, nullable=False),
    sa.Column("counted_at", UtcDateTime, nullable=False, index=True),
    sa.Column("counts", sa.JSON, nullable=False),
)


def load_days(connection: sa.Connection, series: str, days: list[datetime]) -> list[CountedDay]:
    columns = event_counts.c
    query = sa.select(columns.day, columns.counted_until, columns.counted_at, columns.counts)
    rows = connection.execute(query.where(columns.series == series, columns.day.in_(days)))
    return [CountedDay(*row) for row in rows]


def save_days(connection: sa.Connection, series: str, days: list[CountedDay]) -> None:
    is_replaced = (event_counts.c.series == series) & event_counts.c.day.in_([each.day for each in days])
    connection.execute(event_counts.delete().where(is_replaced))
    connection.execute(event_counts.insert(), [{"series": series, **vars(each)} for each in days])


def delete_counted_before(connection: sa.Connection, moment: datetime) -> None:
    connection.execute(event_counts.delete().where(event_counts.c.counted_at < moment))
