"""A pass's dealings with the store over one incident: taking its lease, and committing the result.

The report, the note that it is done and the note that it must be announced go in one transaction, and only
while the lease is still held. So a pass can be killed at any moment, and any number can run at once.
"""

import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime

import sqlalchemy as sa

from markov_rca.analysis.request import Request
from markov_rca.diagnosis.findings import Cause
from markov_rca.errors import MarkovRcaError
from markov_rca.incidents import Incident
from markov_rca.pipeline.executors import Job, JobResult, SourceOfPass, cache_for
from markov_rca.pipeline.publishing import neighbours, open_after, publish
from markov_rca.pipeline.recovery import Course, Following, is_harmful
from markov_rca.pipeline.schedule import DueIncident, RunOptions
from markov_rca.pipeline.shared_incidents import ScopeTest, is_diagnosed
from markov_rca.reporting.report import Report
from markov_rca.settings.root import Settings
from markov_rca.store import shared
from markov_rca.store.briefs import load_briefs
from markov_rca.store.database import Store
from markov_rca.store.incidents import load_incident, set_leases, update_incident
from markov_rca.store.reports import last_stored_at
from markov_rca.store.requests import as_arrived, with_history
from markov_rca.store.schema import reports

_NO_LEASE = {"lease_token": None, "lease_until": None}


@dataclass(frozen=True)
class HeldElsewhere:
    """Another pass has the incident."""

    until: datetime


class Leases:
    def __init__(self, store: Store, settings: Settings, options: RunOptions) -> None:
        self._store, self._settings, self._options = store, settings, options
        self._token = uuid.uuid4().hex
        self._source = SourceOfPass(self._token, settings.events, cache_for(settings, options))

    @contextmanager
    def renewed(self) -> Iterator[None]:
        """Leases are short, so that a killed pass's work is soon taken over. A living pass renews them."""
        is_over = threading.Event()

        def renew() -> None:
            while not is_over.wait(self._settings.pipeline.lease.total_seconds() / 4):
                self._set_leases(is_held=True)

        heartbeat = threading.Thread(target=renew, daemon=True)
        heartbeat.start()
        try:
            yield
        finally:
            is_over.set()
            heartbeat.join()
            self._set_leases(is_held=False)

    def claim(self, planned: DueIncident) -> DueIncident | HeldElsewhere | None:
        """The incident as it is now, under our lease. None if it needs no work any more."""
        with self._store.transaction() as connection:
            row = load_incident(connection, planned.incident.id)
            if row is None:
                return None
            if row.lease_until and row.lease_until > datetime.now(UTC):
                until = min(row.lease_until, self._lease_end())  # later only if its holder's clock was fast
                update_incident(connection, row.id, lease_until=until)
                return HeldElsewhere(until)
            if row.checked_at and row.checked_at != planned.row.checked_at:
                was_done_meanwhile = not DueIncident.of(row, self._settings, row.checked_at).has_changed
                if was_done_meanwhile and not self._options.again:
                    return None
            lease = {"lease_token": self._token, "lease_until": self._lease_end()}
            update_incident(connection, row.id, is_settled=False, **lease)
        return DueIncident.of(row, self._settings, self._options.now())

    def job_for(self, due: DueIncident) -> Job | None:
        """None while none of its events have arrived."""
        incident = due.incident
        with self._store.reading() as connection:
            request = self._request(connection, incident, due.now)
            stored = next(iter(load_briefs(connection, reports.c.incident_id == incident.id)), None)
            joined = shared.load_shared(connection, shared.with_member([incident.id]))
            elsewhere = [
                each
                for each in shared.load_shared(connection, shared.during(incident.span))
                if each.scopes > 1
            ]
            before = [cause for each in neighbours(connection, due) for cause in each.named_causes]
        if request.clock <= incident.span.start:
            return None
        own = (stored.named_causes if stored else []) + [each.fault for each in joined]
        request = _suspecting(request, [*own, *before, *(each.fault for each in elsewhere)])
        following = Following(
            is_firing=incident.is_open,
            accepted_at=due.accepted_at,
            closed_as=_closed_as(due, stored),
            faults=own,
            was_ongoing=due.row.recovery == "ongoing",
            recovered_at=stored.incident.recovered_at if stored else None,
            others_recovered_at=next((each.recovered_at for each in joined if each.scopes > 1), None),
            is_watched=due.is_watched,
        )
        is_stale = (
            self._options.again or due.state != due.row.analysed_state or (due.is_growing and due.has_changed)
        )
        return Job(request, self._source, stored, None if is_stale else due.row.analysed_size, following)

    def job_for_test(self, test: ScopeTest) -> Job | None:
        with self._store.reading() as connection:
            if is_diagnosed(connection, test):
                return None
            incident = Incident(test.shared.id, test.scope, (), test.span, is_open=False)
            request = self._request(connection, incident, self._options.now())
        request = _suspecting(request, [test.shared.fault])
        return Job(request, self._source) if request.clock > test.span.start else None

    def commit(self, due: DueIncident, result: JobResult | None) -> tuple[list[Report], str | None]:
        """The reports that were stored, and which incident is due again: this, or one that it joined."""
        with self._store.transaction() as connection:
            row = load_incident(connection, due.incident.id)
            if row is None or row.lease_token != self._token:
                return [], None
            update_incident(connection, row.id, error=None, failing_since=None, **_NO_LEASE)
            if result is None:
                return [], None
            is_overtaken = DueIncident.of(row, self._settings, due.now).state != due.state
            stored, survivor = publish(connection, self._settings, due, result, self._options.mode)
            if not (row := load_incident(connection, row.id)):
                return stored, survivor
            done = DueIncident.of(row, self._settings, due.now)
            is_overtaken |= len(row.anomalies) != len(due.row.anomalies)  # it has absorbed another
            update_incident(
                connection,
                row.id,
                is_settled=done.is_over_for(self._settings.pipeline.look_back) and not is_overtaken,
                checked_at=due.now,
                analysed_state=(due if is_overtaken else done).state,
                analysed_size=result.size,
            )
            opened = result.new_fault and open_after(connection, self._settings, due, result.new_fault)
        return stored, opened or (row.id if is_overtaken else None)

    def reload(self, incident_id: str | None) -> DueIncident | None:
        with self._store.reading() as connection:
            row = load_incident(connection, incident_id) if incident_id else None
        return DueIncident.of(row, self._settings, self._options.now()) if row else None

    def record_failure(self, due: DueIncident, error: MarkovRcaError) -> None:
        with self._store.transaction() as connection:
            row = load_incident(connection, due.incident.id)
            if row and row.lease_token == self._token:
                since = row.failing_since or due.now
                update_incident(connection, row.id, error=str(error), failing_since=since, **_NO_LEASE)

    def has_long_failed(self, due: DueIncident) -> bool:
        """It has failed for long while others worked, as an alert for a client that has no events does."""
        since = due.row.failing_since
        if since is None or due.now - since < self._settings.pipeline.look_back:
            return False
        with self._store.reading() as connection:
            return (last_stored_at(connection) or since) > since

    def _request(self, connection: sa.Connection, incident: Incident, now: datetime) -> Request:
        request = Request.configured(self._settings, incident.scope, incident.span, now=now)
        return as_arrived(connection, self._settings, with_history(connection, request, incident))

    def _set_leases(self, is_held: bool) -> None:
        # If the store is away, the leases lapse by themselves, and the next commit says what is wrong.
        with suppress(MarkovRcaError), self._store.transaction() as connection:
            set_leases(connection, self._token, self._lease_end() if is_held else None)

    def _lease_end(self) -> datetime:
        return datetime.now(UTC) + self._settings.pipeline.lease


def _suspecting(request: Request, faults: list[Cause]) -> Request:
    """Whether one has ended is for each analysis to say afresh."""
    distinct = {(each.kind, each.event, str(each.segment)): each for each in reversed(faults)}
    return replace(request, suspected=[each.model_copy(update={"end": None}) for each in distinct.values()])


def _closed_as(due: DueIncident, stored: Report | None) -> Course | None:
    """A fault that was declared over stays so, unless its anomalies grow."""
    if stored is None:
        return None if due.is_recent else Course()
    has_news = due.is_recent and (due.incident.span.end > stored.incident.end or not is_harmful(stored))
    if stored.incident.status == "open" or has_news:
        return None
    return Course(stored.incident.recovery, stored.incident.recovered_at)
