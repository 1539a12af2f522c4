"""Each destination's health, and which process is sending to it."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from operator import attrgetter

import sqlalchemy as sa

from markov_rca.settings.notify import Route
from markov_rca.store.outbox import PENDING, is_next_of_its_incident, outbox
from markov_rca.store.schema import Id, UtcDateTime, metadata
from markov_rca.values import EPOCH

destinations = sa.Table(
    "destinations",
    metadata,
    sa.Column("key", sa.String(100), primary_key=True),
    sa.Column("address", Id, nullable=False),  # digests, so no secret is stored
    sa.Column("audience", Id, nullable=False),
    sa.Column("failures", sa.Integer, nullable=False, default=0),  # in a row
    sa.Column("paused_until", UtcDateTime, nullable=False, default=EPOCH),
    sa.Column("lease_token", Id),
    sa.Column("lease_until", UtcDateTime, nullable=False, default=EPOCH),
)


def register(connection: sa.Connection, routes: Sequence[Route]) -> None:
    """Bring the table in line with the config.

    An entry whose URL or filters were edited gets a new key. It takes over the old key's messages, so that
    mending a URL loses nothing and repeats nothing.
    """
    stored = {row.key: row for row in connection.execute(sa.select(destinations))}
    gone = stored.keys() - {route.key for route in routes}
    for route in routes:
        digests = {"address": route.address, "audience": route.audience}
        if not (known := stored.get(route.key)):
            connection.execute(destinations.insert(), {"key": route.key, **digests})
        elif (known.address, known.audience) != (route.address, route.audience):
            connection.execute(destinations.update().filter_by(key=route.key), digests)
            resume(connection, route.key)
    # The surest matches come first, so that an entry's place in the list decides nothing.
    new = {route.key: route for route in routes if route.key not in stored}
    for likeness in (attrgetter("address", "audience"), attrgetter("address"), attrgetter("audience")):
        for route in list(new.values()):
            former = [key for key in gone if likeness(stored[key]) == likeness(route)]
            if len(former) == 1:
                gone.remove(former[0])
                _hand_over(connection, former[0], new.pop(route.key).key)


def _hand_over(connection: sa.Connection, old_key: str, new_key: str) -> None:
    connection.execute(destinations.delete().filter_by(key=old_key))
    connection.execute(outbox.update().filter_by(destination=old_key).values(destination=new_key))
    resume(connection, new_key)


def resume(connection: sa.Connection, key: str) -> None:
    """Forget its failures, so that what waits is tried at once."""
    connection.execute(destinations.update().filter_by(key=key).values(failures=0, paused_until=EPOCH))
    waiting = outbox.update().filter_by(destination=key).where(is_next_of_its_incident)
    connection.execute(waiting.values(due_at=datetime.now(UTC)))


def correct_for_clock(connection: sa.Connection, lease: timedelta) -> None:
    """Undo the waits that a process left behind while the clock was fast."""
    now = datetime.now(UTC)
    too_long = destinations.c.lease_until > now + lease
    connection.execute(destinations.update().where(too_long).values(lease_until=now + lease))
    is_ahead = (outbox.c.state == PENDING) & (outbox.c.queued_at > now)
    for key in set(connection.scalars(sa.select(outbox.c.destination).where(is_ahead))):
        resume(connection, key)
    connection.execute(outbox.update().where(is_ahead).values(queued_at=now, due_at=now))


def schedule(connection: sa.Connection) -> dict[str, tuple[datetime, datetime]]:
    """For each destination with messages waiting: when the first is due, and when its lease ends."""
    first_due = sa.func.min(outbox.c.due_at)
    columns = (destinations.c.key, destinations.c.paused_until, destinations.c.lease_until)
    waiting = sa.select(*columns, first_due).where(
        outbox.c.destination == destinations.c.key, is_next_of_its_incident
    )
    return {
        key: (max(due_at, paused_until), lease_until)
        for key, paused_until, lease_until, due_at in connection.execute(waiting.group_by(*columns))
    }


def take_lease(connection: sa.Connection, key: str, token: str, length: timedelta) -> bool:
    """Take or renew the right to send to it, unless another process has it or it is paused."""
    now = datetime.now(UTC)
    is_free = (destinations.c.lease_token == token) | (destinations.c.lease_until <= now)
    taking = destinations.update().where(destinations.c.key == key, destinations.c.paused_until <= now)
    return bool(
        connection.execute(taking.where(is_free).values(lease_token=token, lease_until=now + length)).rowcount
    )


def renew_leases(connection: sa.Connection, token: str, length: timedelta) -> None:
    held = destinations.update().filter_by(lease_token=token)
    connection.execute(held.values(lease_until=datetime.now(UTC) + length))


def release_lease(connection: sa.Connection, key: str, token: str) -> None:
    held = destinations.update().filter_by(key=key, lease_token=token)
    connection.execute(held.values(lease_token=None, lease_until=EPOCH))


def failures_in_a_row(connection: sa.Connection, key: str) -> int:
    return connection.scalar(sa.select(destinations.c.failures).filter_by(key=key)) or 0


def record_health(connection: sa.Connection, key: str, failures: int, paused_until: datetime = EPOCH) -> None:
    row = destinations.update().filter_by(key=key)
    connection.execute(row.values(failures=failures, paused_until=paused_until))
