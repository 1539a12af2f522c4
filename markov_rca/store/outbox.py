"""Every message, from when it is written until it is delivered. It is also the record of who heard what."""

import uuid
from collections.abc import Collection
from datetime import UTC, datetime
from typing import Any, NamedTuple

import sqlalchemy as sa

from markov_rca.store.schema import Id, UserText, UtcDateTime, metadata

HELD = "held"  # a data gap, which waits to see whether other scopes share it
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
    sa.Index(None, "incident_id", "destination"),
)

# The incidents whose diagnosis is a data gap, for each destination that wants to hear of them.
gap_members = sa.Table(
    "gap_members",
    metadata,
    sa.Column("incident_id", Id, primary_key=True),
    sa.Column("destination", sa.String(100), primary_key=True),
    sa.Column("gap_id", Id, index=True),  # the shared message that stands for it, if any
    sa.Column("client", UserText, nullable=False),
    sa.Column("platform", UserText, nullable=False),
    sa.Column("start", UtcDateTime, nullable=False, index=True),
    sa.Column("end", UtcDateTime, nullable=False),
    sa.Column("is_open", sa.Boolean, nullable=False),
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


def queue(connection: sa.Connection, state: str = PENDING, **columns: Any) -> None:
    now = datetime.now(UTC)
    values = {"id": f"msg_{uuid.uuid4().hex}", "state": state, "queued_at": now, "due_at": now, **columns}
    connection.execute(outbox.insert(), values)


def heard_of(connection: sa.Connection, incident_id: str) -> dict[str, LastMessage]:
    """By destination."""
    heard: dict[str, LastMessage] = {}
    told = sa.select(*_WITHOUT_BODY).where(outbox.c.incident_id == incident_id, outbox.c.state != HELD)
    for row in connection.execute(told.order_by(outbox.c.number)):
        earlier = heard[row.destination].messages if row.destination in heard else 0
        heard[row.destination] = LastMessage(row.is_open, row.gist, row.found_at, earlier + 1)
    return heard


def withdraw_held(connection: sa.Connection, incident_id: str) -> dict[str, datetime]:
    """Delete the incident's held messages, and say for which destinations they had waited since when."""
    is_held = (outbox.c.incident_id == incident_id) & (outbox.c.state == HELD)
    held = connection.execute(sa.select(outbox.c.destination, outbox.c.queued_at).where(is_held)).all()
    connection.execute(outbox.delete().where(is_held))
    return {row.destination: row.queued_at for row in held}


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
    is_needed = (_other.c.found_at >= cut_off) | _other.c.state.in_([HELD, PENDING])
    has_ended = sa.exists().where(_same_thread, ~_other.c.is_open, _other.c.number >= outbox.c.number)
    old = outbox.delete().where(has_ended, ~sa.exists().where(_same_thread, is_needed))
    deleted = connection.execute(old).rowcount
    is_spoken_of = sa.exists().where(
        outbox.c.incident_id == sa.func.coalesce(gap_members.c.gap_id, gap_members.c.incident_id)
    )
    connection.execute(gap_members.delete().where(gap_members.c.end < cut_off, ~is_spoken_of))
    return deleted
