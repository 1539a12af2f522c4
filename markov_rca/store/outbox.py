"""Every message, from when it is written until it is delivered. It is also the record of who heard what."""

import uuid
from collections.abc import Collection
from datetime import UTC, datetime
from typing import Any, NamedTuple

import sqlalchemy as sa

from markov_rca.store.schema import Id, UserText, UtcDateTime, metadata

PENDING = "pending"
SENT = "sent"
FAILED = "failed"
SUPERSEDED = "superseded"  # it failed, and a later message of its incident has been sent since

outbox = sa.Table(
    "outbox",
    metadata,
    sa.Column("number", sa.Integer, primary_key=True),  # gives the order
    sa.Column("id", sa.String(40), nullable=False, unique=True),
    sa.Column("destination", sa.String(100), nullable=False),
    sa.Column("incident_id", Id, nullable=False),
    sa.Column("type", sa.String(32), nullable=False),
    sa.Column("is_open", sa.Boolean, nullable=False),
    sa.Column("gist", Id, nullable=False),
    sa.Column("found_at", UtcDateTime, nullable=False),
    sa.Column("state", sa.String(16), nullable=False, index=True),
    sa.Column("queued_at", UtcDateTime, nullable=False),  # a resend starts it anew
    sa.Column("due_at", UtcDateTime, nullable=False),
    sa.Column("attempts", sa.Integer, nullable=False, default=0),
    sa.Column("error", UserText),
    sa.Column("body", sa.Text),  # dropped once it is sent
    sa.Column("shared_id", Id, index=True),  # the shared incident that it tells of, under `incident_id`
    sa.Index(None, "incident_id", "destination"),
)

_WITHOUT_BODY = [column for column in outbox.c if column.name != "body"]
_other = outbox.alias("other")
_same_thread = (_other.c.incident_id == outbox.c.incident_id) & (_other.c.destination == outbox.c.destination)
is_next_of_its_incident = (outbox.c.state == PENDING) & ~sa.exists().where(
    _same_thread, _other.c.state == PENDING, _other.c.number < outbox.c.number
)


class LastMessage(NamedTuple):
    """The last thing that a destination was told of an incident, or is about to be."""

    is_open: bool
    gist: str
    at: datetime
    messages: int
    incident_id: str
    shared_id: str | None


def queue(connection: sa.Connection, **columns: Any) -> None:
    now = datetime.now(UTC)
    values = {"id": f"msg_{uuid.uuid4().hex}", "state": PENDING, "queued_at": now, "due_at": now, **columns}
    connection.execute(outbox.insert(), values)


def heard_of(connection: sa.Connection, **equal_to: str) -> dict[str, LastMessage]:
    """By destination, of an `incident_id` or a `shared_id`."""
    heard: dict[str, LastMessage] = {}
    for row in connection.execute(sa.select(*_WITHOUT_BODY).filter_by(**equal_to).order_by(outbox.c.number)):
        count = heard[row.destination].messages + 1 if row.destination in heard else 1
        heard[row.destination] = LastMessage(
            row.is_open, row.gist, row.found_at, count, row.incident_id, row.shared_id
        )
    return heard


def next_due(connection: sa.Connection, destination: str, now: datetime) -> sa.Row[Any] | None:
    """The least tried goes first, so that one message which always fails cannot starve the rest."""
    due = sa.select(outbox.c.number).where(
        outbox.c.destination == destination, outbox.c.due_at <= now, is_next_of_its_incident
    )
    number = connection.scalar(due.order_by(outbox.c.attempts, outbox.c.number).limit(1))
    return connection.execute(sa.select(outbox).where(outbox.c.number == number)).first()


def record_sent(connection: sa.Connection, message: sa.Row[Any]) -> None:
    thread = outbox.update().filter_by(incident_id=message.incident_id, destination=message.destination)
    connection.execute(
        thread.where(outbox.c.number == message.number).values(
            state=SENT, attempts=message.attempts + 1, error=None, body=None
        )
    )
    connection.execute(
        thread.where(outbox.c.number < message.number, outbox.c.state != SENT).values(
            state=SUPERSEDED, body=None
        )
    )


def record_failure(
    connection: sa.Connection, message: sa.Row[Any], error: str, retry_at: datetime | None
) -> None:
    outcome = {"due_at": retry_at} if retry_at else {"state": FAILED}
    connection.execute(
        outbox.update().where(outbox.c.number == message.number, outbox.c.state == PENDING),
        {"attempts": message.attempts + 1, "error": error, **outcome},
    )


def give_up(connection: sa.Connection, destination: str, queued_before: datetime, error: str) -> None:
    overdue = outbox.update().filter_by(destination=destination, state=PENDING)
    connection.execute(overdue.where(outbox.c.queued_at < queued_before).values(state=FAILED, error=error))


def requeue(connection: sa.Connection, message_ids: Collection[str]) -> None:
    now = datetime.now(UTC)
    for message_id in message_ids:
        undelivered = outbox.update().where(outbox.c.id == message_id, outbox.c.state.in_([PENDING, FAILED]))
        connection.execute(undelivered.values(state=PENDING, queued_at=now, due_at=now, attempts=0))


def list_messages(
    connection: sa.Connection, states: Collection[str] = (), limit: int | None = None, **equal_to: str | None
) -> list[sa.Row[Any]]:
    """Newest first, without their bodies."""
    wanted = [outbox.c[column] == value for column, value in equal_to.items() if value is not None]
    query = sa.select(*_WITHOUT_BODY).where(*wanted).order_by(outbox.c.number.desc()).limit(limit)
    return list(connection.execute(query.where(outbox.c.state.in_(states)) if states else query))


def delete_messages_before(connection: sa.Connection, cut_off: datetime) -> int:
    """Forget the incidents that ended and were last spoken of before then, unless a message still waits."""
    is_needed = (_other.c.found_at >= cut_off) | (_other.c.state == PENDING)
    has_ended = sa.exists().where(_same_thread, ~_other.c.is_open, _other.c.number >= outbox.c.number)
    old = outbox.delete().where(has_ended, ~sa.exists().where(_same_thread, is_needed))
    return connection.execute(old).rowcount
