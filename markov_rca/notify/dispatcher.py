"""Emptying the outbox, with a thread for each destination so that a dead one delays no other."""

import logging
import random
import threading
import uuid
from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any, Self

import sqlalchemy as sa

from markov_rca.errors import MarkovRcaError
from markov_rca.notify.destinations import send
from markov_rca.notify.destinations.errors import Refused, SendError, Unreachable
from markov_rca.settings.notify import Route
from markov_rca.settings.root import Settings
from markov_rca.store import destinations, outbox
from markov_rca.store.database import Store

PATIENCE = timedelta(seconds=5)  # how long the end of a pass waits for retries to fall due
_POLL_SECONDS = 0.5
_REMOVED_GRACE = timedelta(hours=1)  # another process may be running on a newer config
_LONGEST_BACK_OFF_SECONDS = 300
_FAILURES_BEFORE_PAUSE = 5

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Delivery:
    sent: int = 0
    waiting: int = 0
    problems: list[str] = field(default_factory=list)


class Dispatcher:
    """Sends in the background while it is entered. Leaving sends what is left, and sets `delivery`."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self.delivery = Delivery()
        self._store, self._settings = store, settings
        self._routes = {route.key: route for route in settings.notify}
        self._token = uuid.uuid4().hex
        self._renewed_at = datetime.now(UTC)
        self._sending: set[str] = set()  # the destinations that have a sender now
        self._sent: Counter[str] = Counter()
        self._failed: set[str] = set()
        self._sender_error: Exception | None = None
        self._woken, self._leaving = threading.Event(), threading.Event()
        self._background = threading.Thread(target=self._work_in_background, daemon=True)

    def __enter__(self) -> Self:
        if self._routes:
            self._register()
            self._background.start()
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self._leaving.set()
        self.wake()
        if self._background.is_alive():
            self._background.join()
        if kind is None or issubclass(kind, Exception):  # Ctrl-C does not wait
            self.finish()

    def wake(self) -> None:
        """Say that there may be something new to send."""
        self._woken.set()

    def finish(self, patience: timedelta = PATIENCE) -> Delivery:
        """Send all that is due, or falls due within `patience`."""
        if not self._routes:
            return self.delivery
        self._register()
        began = datetime.now(UTC)
        # A lease may be a killed process's, so it is waited out too.
        due_by, free_by = began + patience, began + max(patience, self._settings.pipeline.lease)
        while self._dispatch(due_by, free_by):
            self._rest()
        self.delivery = self._outcome()
        return self.delivery

    def _register(self) -> None:
        with self._store.transaction() as connection:
            destinations.register(connection, self._settings.notify)
            destinations.correct_for_clock(connection, self._settings.pipeline.lease)
            waiting = {row.destination for row in outbox.list_messages(connection, [outbox.PENDING])}
            for key in waiting - self._routes.keys():
                self._failed.add(key)
                outbox.give_up(connection, key, datetime.now(UTC) - _REMOVED_GRACE, "it is not in the config")

    def _work_in_background(self) -> None:
        while not self._leaving.is_set():
            try:
                self._dispatch(datetime.now(UTC), datetime.now(UTC))
            except Exception as error:  # nothing may end the thread
                reason = error if isinstance(error, MarkovRcaError) else type(error).__name__
                log.warning("Messages cannot be sent just now: %s", reason)
                self._leaving.wait(5)
            self._rest()

    def _dispatch(self, due_by: datetime, free_by: datetime) -> bool:
        """Start a sender for each destination that needs one. True while there is work, now or by then."""
        sending = self._sending.copy()  # first, or a sender could end between the looks below unnoticed
        if error := self._sender_error:
            self._sender_error = None
            raise error
        now, lease = datetime.now(UTC), self._settings.pipeline.lease
        if sending and now - self._renewed_at > lease / 4:
            with self._store.transaction() as connection:
                destinations.renew_leases(connection, self._token, lease)
            self._renewed_at = now
        with self._store.reading() as connection:
            schedule = destinations.schedule(connection)
        has_work = bool(sending)
        for key in (schedule.keys() & self._routes.keys()) - sending:
            due_at, leased_until = schedule[key]
            if due_at > due_by or leased_until > free_by:
                continue
            has_work = True
            if max(due_at, leased_until) <= now:
                self._sending.add(key)
                threading.Thread(target=self._send, args=[self._routes[key]], daemon=True).start()
        return has_work

    def _send(self, route: Route) -> None:
        try:
            while (was_taken := _send_next(self._store, self._settings, route, self._token)) is not None:
                self._sent[route.key] += was_taken
                if not was_taken:
                    self._failed.add(route.key)
        except Exception as error:  # the store's: a destination's own failures are recorded, not raised
            self._sender_error = error
        self._sending.remove(route.key)
        self.wake()

    def _rest(self) -> None:
        if self._woken.wait(min(_POLL_SECONDS, self._settings.pipeline.lease.total_seconds() / 4)):
            self._woken.clear()

    def _outcome(self) -> Delivery:
        with self._store.reading() as connection:
            undelivered = outbox.list_messages(connection, [outbox.PENDING, outbox.FAILED])
        waiting = [row for row in undelivered if row.state == outbox.PENDING]
        problems = []
        for key in sorted(self._failed | {row.destination for row in waiting if row.error}):
            if rows := [row for row in undelivered if row.destination == key]:
                reasons = [row.error for row in rows if row.error and key in self._routes]
                problems.append(
                    f"Messages to {key} are undelivered ({len(rows)}): "
                    f"{reasons[0] if reasons else 'it is not in the config'}. See `markov-rca notify list`."
                )
        return Delivery(self._sent.total(), len(waiting), problems)


def _send_next(store: Store, settings: Settings, route: Route, token: str) -> bool | None:
    """Whether the destination took its next message. None if nothing is due, or it is not our turn."""
    with store.transaction() as connection:
        has_turn = destinations.take_lease(connection, route.key, token, settings.pipeline.lease)
        row = outbox.next_due(connection, route.key, datetime.now(UTC)) if has_turn else None
        if row is None:
            destinations.release_lease(connection, route.key, token)
            return None
    try:
        send(route, row.id, row.body, settings.dashboard.url)
    except SendError as failure:
        log.info("%s to %s failed: %s.", row.id, route.key, failure)
        with store.transaction() as connection:
            _record_failure(connection, route, row, failure)
        return False
    with store.transaction() as connection:
        outbox.record_sent(connection, row)
        destinations.record_health(connection, route.key, failures=0)
    return True


def back_off(failures: int) -> timedelta:
    """One second, doubling each time, with a little jitter so that retries spread out."""
    seconds = min(2 ** min(failures - 1, 16), _LONGEST_BACK_OFF_SECONDS)
    return timedelta(seconds=seconds * random.uniform(0.9, 1))


def _record_failure(connection: sa.Connection, route: Route, row: sa.Row[Any], failure: SendError) -> None:
    now = datetime.now(UTC)
    is_final = isinstance(failure, Refused) or now - row.queued_at >= route.give_up_after
    retry_at = None if is_final else now + max(back_off(row.attempts + 1), failure.retry_after)
    outbox.record_failure(connection, row, str(failure), retry_at)
    if isinstance(failure, Refused):
        return
    failures = destinations.failures_in_a_row(connection, route.key) + 1
    # An error may be about this message alone, so only several in a row hold up the others.
    strikes = failures if isinstance(failure, Unreachable) else failures - _FAILURES_BEFORE_PAUSE + 1
    if strikes < 1:
        destinations.record_health(connection, route.key, failures)
        return
    paused_until = now + max(back_off(strikes), failure.retry_after)
    destinations.record_health(connection, route.key, failures, paused_until)
    outbox.give_up(connection, route.key, now - route.give_up_after, str(failure))
