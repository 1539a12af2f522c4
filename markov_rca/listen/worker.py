"""Analysing in the background, so that a sender waits only for its alerts to be stored."""

import logging
import threading
from collections.abc import Callable
from contextlib import closing

from markov_rca.pipeline.executors import cache_for
from markov_rca.pipeline.outcome import explained
from markov_rca.pipeline.run import beat, take_in_changes
from markov_rca.pipeline.schedule import RunOptions
from markov_rca.pipeline.work import work_on_incidents
from markov_rca.reporting.report import Report
from markov_rca.reporting.text import visible
from markov_rca.settings.root import Settings
from markov_rca.sources.opening import open_events
from markov_rca.store.database import Store
from markov_rca.values import Scope

log = logging.getLogger(__name__)


class Worker:
    """Its threads end with the process. The work is in the store, so the next start picks it up."""

    def __init__(self, store: Store, settings: Settings, on_messages: Callable[[], None]) -> None:
        self._store, self._settings, self._on_messages = store, settings, on_messages
        self._asked: set[Scope] = set()
        self._busy: set[Scope] = set()
        self._changed = threading.Condition()

    def start(self, stopping: threading.Event) -> None:
        threading.Thread(target=self._sweep, args=[stopping], daemon=True).start()
        for _ in range(self._settings.pipeline.workers):
            threading.Thread(target=self._serve_requests, daemon=True).start()

    def ask_for(self, scopes: set[Scope]) -> None:
        with self._changed:
            self._asked |= scopes
            self._changed.notify_all()

    def _serve_requests(self) -> None:
        """Alerts that come while their scope is being analysed cost one more analysis between them."""
        while True:
            with self._changed:
                scopes = self._changed.wait_for(lambda: self._asked - self._busy)
                self._asked -= scopes
                self._busy |= scopes
            self._work(scopes)
            with self._changed:
                self._busy -= scopes
                self._changed.notify_all()

    def _sweep(self, stopping: threading.Event) -> None:
        """Follow live incidents between alerts, and retry what failed."""
        while not stopping.is_set():
            self._work(None)
            stopping.wait(self._settings.pipeline.every.total_seconds())

    def _work(self, scopes: set[Scope] | None) -> None:
        try:
            unread = take_in_changes(self._store, self._settings, RunOptions()) if scopes is None else []
            # Opened anew each time, or events in files would stay as they first were.
            cache = cache_for(self._settings, RunOptions())
            with closing(open_events(self._settings.events, self._settings.zone, cache)) as events:
                outcome = work_on_incidents(
                    self._store, self._settings, events, scopes, on_report=_log, on_messages=self._on_messages
                )
            outcome.failures += unread
            if scopes is None:
                beat(self._settings, outcome)
            problems = outcome.failure_lines + outcome.delivery_problems
        except Exception as error:  # nothing may end the thread
            problems = [str(explained(error))]
        for problem in problems:
            log.error("%s", visible(problem))


def _log(report: Report) -> None:
    incident = report.incident
    log.info("%s", visible(f"{incident.scope} {incident.id} ({incident.status}): {report.summary}"))
