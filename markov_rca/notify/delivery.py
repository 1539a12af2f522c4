"""The ways to have messages sent now: those that are due, those that failed, and a test."""

import uuid
from collections.abc import Collection
from datetime import UTC, datetime, timedelta
from typing import Any

import sqlalchemy as sa

from markov_rca.diagnosis.findings import Cause
from markov_rca.errors import InputError
from markov_rca.notify.destinations import send
from markov_rca.notify.destinations.errors import SendError
from markov_rca.notify.dispatcher import PATIENCE, Delivery, Dispatcher
from markov_rca.notify.message import OPENED, Message
from markov_rca.reporting.data import Period, ReportedIncident
from markov_rca.reporting.report import Report
from markov_rca.settings.notify import Route
from markov_rca.settings.root import Settings
from markov_rca.store import destinations, outbox
from markov_rca.store.database import Store
from markov_rca.values import Scope

_WHY_NOT_RESENT = {
    outbox.SENT: "was delivered already",
    outbox.SUPERSEDED: "is out of date: a later message of its incident has been delivered",
}


def deliver_due(store: Store, settings: Settings, patience: timedelta = PATIENCE) -> Delivery:
    """A destination that fails raises nothing: its messages stay in the outbox."""
    return Dispatcher(store, settings).finish(patience)


def resend_messages(
    store: Store, settings: Settings, message_ids: Collection[str] = (), destination: str | None = None
) -> Delivery:
    """Try these messages now, or with none given all that are undelivered."""
    with store.transaction() as connection:
        destinations.register(connection, settings.notify)
        rows = [_undelivered(connection, message_id) for message_id in message_ids] or outbox.list_messages(
            connection, [outbox.PENDING, outbox.FAILED], destination=destination
        )
        keys = {row.destination for row in rows} & {route.key for route in settings.notify}
        if message_ids and (removed := {row.destination for row in rows} - keys):
            raise InputError(f"The destination {min(removed)} is not in the config: give one that `name`.")
        outbox.requeue(connection, [row.id for row in rows if row.destination in keys])
        for key in keys:
            destinations.resume(connection, key)
    return deliver_due(store, settings)


def _undelivered(connection: sa.Connection, message_id: str) -> sa.Row[Any]:
    found = outbox.list_messages(connection, id=message_id)
    if not found:
        raise InputError(f"No message has the id {message_id!r}: see `markov-rca notify list`.")
    if reason := _WHY_NOT_RESENT.get(found[0].state):
        raise InputError(f"The message {message_id} {reason}.")
    return found[0]


def send_test(settings: Settings, route: Route) -> str | None:
    """Returns why it failed, if it did. The incident is already over, so it leaves nothing open."""
    now, test_id = datetime.now(UTC), uuid.uuid4().hex
    scope = Scope(*(names[0] if names else "default" for names in (route.clients, route.platforms)))
    summary = "This is a test of markov-rca. Nothing is wrong."
    report = Report(
        incident=ReportedIncident(id=f"test-{test_id[:12]}", **scope._asdict(), start=now, end=now),
        verdict="cause_found",
        summary=summary,
        timezone=settings.timezone,
        causes=[Cause(event=None, kind="other", summary=summary, score=0)],
        window=Period(start=now, end=now, events=0, sessions=0),
        baseline=None,
    )
    message = Message(type=OPENED, timestamp=now, data=report, test=True)
    try:
        send(route, f"msg_{test_id}", message.to_json(), settings.dashboard.url)
    except SendError as error:
        return str(error)
    return None
