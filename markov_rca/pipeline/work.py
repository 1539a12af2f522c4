"""Working through the incidents that are due, several at a time, and then announcing the news.

Messages wait until the other scopes have been analysed or tested, so that one fault is one message.
"""

import contextvars
import time
from collections import deque
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cache

from markov_rca.errors import InputError, MarkovRcaError, TransientError
from markov_rca.notify.announce import announce
from markov_rca.pipeline.executors import Executor, JobResult, OpenExecutor, threads
from markov_rca.pipeline.leases import HeldElsewhere, Leases
from markov_rca.pipeline.outcome import Failure, OutageError, Outcome, explained
from markov_rca.pipeline.schedule import DueIncident, FairQueue, RunOptions, plan
from markov_rca.pipeline.shared_incidents import ScopeTest, due_tests, record_test, regroup
from markov_rca.reporting.report import Report
from markov_rca.settings.root import Settings
from markov_rca.sources.base import EventSource
from markov_rca.store import mutes
from markov_rca.store.database import Store
from markov_rca.store.incidents import forget_the_future
from markov_rca.store.reports import has_news, last_stored_at
from markov_rca.values import Scope

OnReport = Callable[[Report], object]
OnProgress = Callable[[int, int], object]  # incidents done, and in all

_POLL_SECONDS = 0.2
# So that a huge or hanging client delays nobody's page for long.
_LONGEST_LULL = timedelta(seconds=10)
_LONGEST_HOLD = timedelta(minutes=1)


def work_on_incidents(
    store: Store,
    settings: Settings,
    events: EventSource,
    scopes: Collection[Scope] | None = None,
    *,
    options: RunOptions | None = None,
    open_executor: OpenExecutor = threads,
    on_report: OnReport | None = None,
    on_messages: Callable[[], object] = lambda: None,
    on_progress: OnProgress | None = None,
) -> Outcome:
    """Analyse, store and announce. One incident's failure is noted, and the next pass tries it again."""
    options = options or RunOptions()
    with store.transaction() as connection:
        forget_the_future(connection, options.now())
        if mutes.has_lapsed(connection, options.now()):
            mutes.relabel(connection, options.now())
        is_untold = has_news(connection)  # a killed pass leaves some
    if not (due := plan(store, settings, options, scopes)) and not is_untold:
        return Outcome()
    leases = Leases(store, settings, options)
    scheduler = _Scheduler(
        store, settings, leases, options, events, FairQueue(due), on_report, on_messages, on_progress
    )
    analyses = sum(options.again or each.has_changed for each in due if not leases.has_long_failed(each))
    try:
        with open_executor(settings, events, analyses) as executor:
            pool = ThreadPoolExecutor(executor.size)
            try:
                with leases.renewed():
                    scheduler.run(executor, pool)
            finally:
                pool.shutdown(wait=False)
    except MarkovRcaError:  # the workers or the events are away, and what is stored must still be told
        scheduler.announce()
        raise
    scheduler.announce()
    with store.reading() as connection:
        scheduler.outcome.has_ever_worked = last_stored_at(connection) is not None
    return scheduler.outcome


@dataclass
class _Scheduler:
    store: Store
    settings: Settings
    leases: Leases
    options: RunOptions
    events: EventSource
    queue: FairQueue
    on_report: OnReport | None
    on_messages: Callable[[], object]
    on_progress: OnProgress | None
    outcome: Outcome = field(default_factory=Outcome)
    tests: deque[ScopeTest] = field(default_factory=deque)
    running: dict[Future[JobResult | None], DueIncident | ScopeTest] = field(default_factory=dict)
    held_by_others: list[DueIncident] = field(default_factory=list)
    their_leases: dict[str, datetime] = field(default_factory=dict)
    began: float = field(default_factory=time.monotonic)
    untold_since: datetime | None = None
    is_stopped: bool = False

    def run(self, executor: Executor, pool: ThreadPoolExecutor) -> None:
        scopes, done, finished_at = cache(self.events.scopes), 0, self.options.now()
        while left := self._left() or self._plan_tests(scopes):
            if self.on_progress:
                self.on_progress(done, done + left)
            while self.held_by_others:
                self.queue.put_first(self.held_by_others.pop())
            while (self.queue or self.tests) and len(self.running) < executor.size:
                analysing = (each for each in self.running.values() if isinstance(each, DueIncident))
                if task := self._claim(self.queue.take(analysing)) if self.queue else self.tests.popleft():
                    context = contextvars.copy_context()  # Prefect keeps the flow run in it
                    self.running[pool.submit(context.run, self._analyse, executor, task)] = task
            if self.running:
                for future in wait(self.running, _POLL_SECONDS, FIRST_COMPLETED).done:
                    self._finish(self.running.pop(future), future)
                    done, finished_at = done + 1, self.options.now()
            elif self.held_by_others:
                time.sleep(_POLL_SECONDS)
            now = self.options.now()
            if self.untold_since and (
                now - finished_at > _LONGEST_LULL or now - self.untold_since > _LONGEST_HOLD
            ):
                self._plan_tests(scopes)
                self.announce()

    def announce(self) -> None:
        with self.store.transaction() as connection:
            regroup(connection)
            announce(connection, self.settings, self.options.now())
        self.untold_since = None
        self.on_messages()

    def _left(self) -> int:
        return len(self.queue) + len(self.tests) + len(self.running) + len(self.held_by_others)

    def _plan_tests(self, scopes: Callable[[], Sequence[Scope]]) -> int:
        if self.is_stopped:
            return 0
        with self.store.transaction() as connection:
            woken = regroup(connection)
        for incident in filter(None, map(self.leases.reload, woken)):
            self.queue.put_first(incident)
        with self.store.reading() as connection:
            due = due_tests(connection, scopes, self.options.now())
        waiting = [*self.tests, *self.running.values()]
        begun = {(each.shared.id, each.scope) for each in waiting if isinstance(each, ScopeTest)}
        self.tests += [each for each in due if (each.shared.id, each.scope) not in begun]
        return self._left()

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

    def _analyse(self, executor: Executor, task: DueIncident | ScopeTest) -> JobResult | None:
        try:
            job = (
                self.leases.job_for(task) if isinstance(task, DueIncident) else self.leases.job_for_test(task)
            )
            return executor.do(job) if job else None
        except OutageError:
            raise
        except TransientError:
            try:
                self.events.ping()
            except TransientError as error:
                raise OutageError(str(error)) from None
            raise

    def _finish(self, task: DueIncident | ScopeTest, future: Future[JobResult | None]) -> None:
        stored: list[Report] = []
        try:
            if isinstance(task, DueIncident):
                stored, due_again = self.leases.commit(task, future.result())
            else:
                due_again = self._record(task, future)
        except Exception as error:
            self._fail(task, explained(error))
            return
        if due := self.leases.reload(due_again):
            self.queue.put_first(due)
        if stored:
            self.untold_since = self.untold_since or self.options.now()
        self.outcome.reports += stored
        for report in stored:
            if self.on_report:
                self.on_report(report)

    def _record(self, test: ScopeTest, future: Future[JobResult | None]) -> str | None:
        """A scope that cannot be read is undecided. It fails no pass, as nobody raised an alert on it."""
        is_readable = not future.exception() or isinstance(future.exception(), OutageError)
        result = future.result() if is_readable else None
        with self.store.transaction() as connection:
            return record_test(connection, test, result.report if result else None)

    def _fail(self, task: DueIncident | ScopeTest, error: MarkovRcaError) -> None:
        if isinstance(task, DueIncident):
            self.leases.record_failure(task, error)
            if not isinstance(error, OutageError):
                is_old = isinstance(error, InputError) and self.leases.has_long_failed(task)
                failures = self.outcome.old_failures if is_old else self.outcome.failures
                failures.append(Failure(task.incident.scope, error))
                return
        self.outcome.failures.append(Failure(None, error))
        self.queue, self.tests, self.held_by_others, self.is_stopped = FairQueue([]), deque(), [], True
