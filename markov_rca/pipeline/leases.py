"""A pass's dealings with the store over one incident: taking its lease, and committing the result.

The report, its messages and the note that it is done go in one transaction, and only while the lease is
still held. So a pass can be killed at any moment, and any number can run at once.
"""

import logging
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime

import sqlalchemy as sa

from markov_rca.analysis.request import Request
from markov_rca.errors import MarkovRcaError
from markov_rca.notify.announce import announce
from markov_rca.pipeline.executors import Job, JobResult, SourceOfPass
from markov_rca.pipeline.schedule import DueIncident, RunOptions
from markov_rca.reporting.report import Report
from markov_rca.settings.root import Settings
from markov_rca.store.database import Store
from markov_rca.store.incidents import absorbed_by, load_incident, set_leases, update_incident
from markov_rca.store.reports import last_stored_at, load_report, save_report
from markov_rca.store.requests import with_history

_NO_LEASE = {"lease_token": None, "lease_until": None}

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class HeldElsewhere:
    """Another pass has the incident."""

    until: datetime


class Leases:
    def __init__(self, store: Store, settings: Settings, options: RunOptions) -> None:
        self._store, self._settings, self._options = store, settings, options
        self._token = uuid.uuid4().hex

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
                return HeldElsewhere(row.lease_until)
            if row.checked_at and row.checked_at != planned.row.checked_at:
                was_done_meanwhile = not DueIncident.of(row, self._settings, row.checked_at).has_changed
                if was_done_meanwhile and not self._options.again:
                    return None
            lease = {"lease_token": self._token, "lease_until": self._lease_end()}
            update_incident(connection, row.id, is_settled=False, **lease)
        return DueIncident.of(row, self._settings, self._options.now())

    def job_for(self, due: DueIncident) -> Job:
        settings, incident = self._settings, due.incident
        request = Request.configured(settings, incident.scope, incident.span, now=due.now)
        with self._store.reading() as connection:
            request = with_history(connection, request, incident)
            stored = load_report(connection, incident.id)
        unless_size = None if due.has_changed or self._options.again else due.row.analysed_size
        periods = (stored.window, stored.baseline) if stored else (None, None)
        return Job(request, SourceOfPass(self._token, settings.events), unless_size, *periods)

    def commit(self, due: DueIncident, result: JobResult) -> tuple[list[Report], DueIncident | None]:
        """The reports that were stored, and the incident again if its anomalies changed meanwhile."""
        with self._store.transaction() as connection:
            row = load_incident(connection, due.incident.id)
            if row is None or row.lease_token != self._token:
                return [], None
            stored = self._publish(connection, due, result)
            is_overtaken = DueIncident.of(row, self._settings, due.now).state != due.state
            update_incident(
                connection,
                row.id,
                is_settled=due.is_over_for(self._settings.pipeline.look_back) and not is_overtaken,
                checked_at=due.now,
                analysed_state=due.state,
                analysed_size=result.size,
                error=None,
                failing_since=None,
                **_NO_LEASE,
            )
        return stored, due if is_overtaken else None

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

    def _publish(self, connection: sa.Connection, due: DueIncident, result: JobResult) -> list[Report]:
        if result.report is None:
            return []
        survivor = due.incident.id
        stored = load_report(connection, survivor)
        report = _with_incident(result.report, status="open" if due.incident.is_open else "resolved")
        if stored and result.has_less_data:
            log.warning("Incident %s keeps its report, as events that it was made from are gone.", survivor)
            report = _brought_up_to_date(stored, report)
        changes = [] if result.has_less_data and report == stored else [(stored, report)]
        for absorbed in absorbed_by(connection, survivor):
            last = load_report(connection, absorbed)
            if last and last.incident.merged_into != survivor:
                changes.append((last, _with_incident(last, status="resolved", merged_into=survivor)))
        is_borne_out = not due.incident.is_detected or report.verdict == "cause_found"
        mode = self._options.mode if is_borne_out else "quiet"
        for previous, latest in changes:
            save_report(connection, latest, due.now)
            announce(connection, self._settings, previous, latest, due.now, mode)
        return [latest for _, latest in changes]

    def _set_leases(self, is_held: bool) -> None:
        # If the store is away, the leases lapse by themselves, and the next commit says what is wrong.
        with suppress(MarkovRcaError), self._store.transaction() as connection:
            set_leases(connection, self._token, self._lease_end() if is_held else None)

    def _lease_end(self) -> datetime:
        return datetime.now(UTC) + self._settings.pipeline.lease


def _brought_up_to_date(stored: Report, fresh: Report) -> Report:
    """The stored diagnosis, with the incident's present status and ends."""
    known = {(each.event, each.start): each for each in stored.incident.anomalies}
    anomalies = [
        known.get((each.event, each.start), each).model_copy(update={"end": each.end})
        for each in fresh.incident.anomalies
    ]
    incident = fresh.incident.model_copy(update={"anomalies": anomalies})
    return stored.model_copy(update={"incident": incident, "provisional": fresh.provisional})


def _with_incident(report: Report, **changes: str) -> Report:
    return report.model_copy(update={"incident": report.incident.model_copy(update=changes)})
