"""Working through the incidents that are due, several at a time."""

import contextvars
import time
from collections.abc import Callable, Collection
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from datetime import datetime

from markov_rca.errors import InputError, MarkovRcaError, TransientError
from markov_rca.pipeline.executors import Executor, JobResult, OpenExecutor, threads
from markov_rca.pipeline.leases import HeldElsewhere, Leases
from markov_rca.pipeline.outcome import Failure, OutageError, Outcome, explained
from markov_rca.pipeline.schedule import DueIncident, FairQueue, RunOptions, plan
from markov_rca.reporting.report import Report
from markov_rca.settings.root import Settings
from markov_rca.sources.base import EventSource
from markov_rca.store.database import Store
from markov_rca.store.reports import last_stored_at
from markov_rca.values import Scope

OnReport = Callable[[Report], object]
OnProgress = Callable[[int, int], object]  # incidents done, and in all

_POLL_SECONDS = 0.2


def work_on_incidents(
    store: Store,
    settings: Settings,
    events: EventSource,
    scopes: Collection[Scope] | None = None,
    *,
    options: RunOptions | None = None,
    open_executor: OpenExecutor = threads,
    on_report: OnReport | None = None,
    on_progress: OnProgress | None = None,
) -> Outcome:
    """Analyse, store and announce. One incident's failure is noted, and the next pass tries it again."""
    options = options or RunOptions()
    if not (due := plan(store, settings, options, scopes)):
        return Outcome()
    leases = Leases(store, settings, options)
    scheduler = _Scheduler(leases, options, events, FairQueue(due), on_report, on_progress)
    analyses = sum(options.again or each.has_changed for each in due if not leases.has_long_failed(each))
    with open_executor(settings, events, analyses) as executor:
        pool = ThreadPoolExecutor(executor.size)
        try:
            with leases.renewed():
                scheduler.run(executor, pool)
        finally:
            pool.shutdown(wait=False)
    with store.reading() as connection:
        scheduler.outcome.has_ever_worked = last_stored_at(connection) is not None
    return scheduler.outcome


@dataclass
class _Scheduler:
    leases: Leases
    options: RunOptions
    events: EventSource
    queue: FairQueue
    on_report: OnReport | None
    on_progress: OnProgress | None
    outcome: Outcome = field(default_factory=Outcome)
    running: dict[Future[JobResult], DueIncident] = field(default_factory=dict)
    held_by_others: list[DueIncident] = field(default_factory=list)
    their_leases: dict[str, datetime] = field(default_factory=dict)
    began: float = field(default_factory=time.monotonic)

    def run(self, executor: Executor, pool: ThreadPoolExecutor) -> None:
        total = len(self.queue)
        while left := len(self.queue) + len(self.running) + len(self.held_by_others):
            if self.on_progress:
                self.on_progress(total - left, total)
            while self.held_by_others:
                self.queue.put_first(self.held_by_others.pop())
            while self.queue and len(self.running) < executor.size:
                if due := self._claim(self.queue.take(self.running.values())):
                    context = contextvars.copy_context()  # Prefect keeps the flow run in it
                    self.running[pool.submit(context.run, self._analyse, executor, due)] = due
            if self.running:
                timeout = _POLL_SECONDS if self.held_by_others else None
                for future in wait(self.running, timeout, FIRST_COMPLETED).done:
                    self._finish(self.running.pop(future), future)
            elif self.held_by_others:
                time.sleep(_POLL_SECONDS)

    def _claim(self, planned: DueIncident) -> DueIncident | None:
        budget = self.options.history_budget
        if budget and planned.is_history and time.monotonic() - self.began > budget.total_seconds():
            return None
        claimed = self.leases.claim(planned)
        if not isinstance(claimed, HeldElsewhere):
            return claimed
        # Wait to see whether the holder is alive. If it renews its lease, the incident is in good hands.
        if self.their_leases.setdefault(planned.incident.id, claimed.until) == claimed.until:
            self.held_by_others.append(planned)
        return None

    def _analyse(self, executor: Executor, due: DueIncident) -> JobResult:
        try:
            return executor.do(self.leases.job_for(due))
        except OutageError:
            raise
        except TransientError:
            try:
                self.events.ping()
            except TransientError as error:
                raise OutageError(str(error)) from None
            raise

    def _finish(self, due: DueIncident, future: Future[JobResult]) -> None:
        try:
            stored, overtaken = self.leases.commit(due, future.result())
        except Exception as error:
            self._fail(due, explained(error))
            return
        if overtaken:
            self.queue.put_first(overtaken)
        self.outcome.reports += stored
        for report in stored:
            if self.on_report:
                self.on_report(report)

    def _fail(self, due: DueIncident, error: MarkovRcaError) -> None:
        self.leases.record_failure(due, error)
        if isinstance(error, InputError) and self.leases.has_long_failed(due):
            self.outcome.old_failures.append(Failure(due.incident.scope, error))
            return
        is_everyones = isinstance(error, OutageError)
        self.outcome.failures.append(Failure(None if is_everyones else due.incident.scope, error))
        if is_everyones:
            self.queue, self.held_by_others = FairQueue([]), []
