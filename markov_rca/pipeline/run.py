"""One pass: read anomalies, analyse, store, notify. The command and the flows both run it."""

import hashlib
from contextlib import AbstractContextManager, closing
from datetime import datetime, timedelta
from typing import Any

from markov_rca.analysis.request import LOOK_BACK
from markov_rca.errors import InputError, MarkovRcaError
from markov_rca.notify.destinations.errors import SendError
from markov_rca.notify.destinations.http import post
from markov_rca.notify.dispatcher import Dispatcher
from markov_rca.notify.news import Mode
from markov_rca.pipeline.changes import read_changes
from markov_rca.pipeline.executors import Executor, OpenExecutor, cache_for, processes, threads
from markov_rca.pipeline.intake import longest_incident, take_in, with_known_starts
from markov_rca.pipeline.outcome import Failure, Outcome
from markov_rca.pipeline.schedule import RunOptions
from markov_rca.pipeline.work import OnProgress, OnReport, work_on_incidents
from markov_rca.settings.root import Settings
from markov_rca.settings.sources import DetectedAnomalies, InfluxAnomalies
from markov_rca.sources.base import EventSource
from markov_rca.sources.opening import open_anomalies, open_events
from markov_rca.store.change_events import add_changes
from markov_rca.store.database import Store, open_store
from markov_rca.store.incidents import mark_due
from markov_rca.store.outbox import delete_messages_before
from markov_rca.store.passes import advance_progress, begin_pass, finish_pass, read_progress
from markov_rca.store.reports import as_it_stands, delete_reports_before
from markov_rca.values import EPOCH, Anomaly, Scope, Span
lazy from markov_rca.pipeline.cluster import dask_workers
lazy from markov_rca.pipeline.detect import detect_anomalies

# A process takes a second or so to start, which fewer analyses than this do not earn back.
ANALYSES_FOR_PROCESSES = 12
_HEARTBEAT_TIMEOUT = timedelta(seconds=10)


def choose_executor(
    settings: Settings, events: EventSource, analyses: int
) -> AbstractContextManager[Executor]:
    if settings.pipeline.dask_scheduler:
        return dask_workers(settings.pipeline.dask_scheduler)
    if analyses >= ANALYSES_FOR_PROCESSES and settings.pipeline.workers > 1:
        return processes(settings.pipeline.workers)
    return threads(settings, events, analyses)


def run_pass(
    settings: Settings,
    since: datetime | None = None,
    until: datetime | None = None,
    *,
    now: datetime | None = None,
    mode: Mode = "live",
    again: bool = False,
    history_budget: timedelta | None = None,
    open_executor: OpenExecutor = choose_executor,
    on_report: OnReport | None = None,
    on_progress: OnProgress | None = None,
) -> Outcome:
    """Without `since` and `until`, it goes on from the last pass. `RunOptions` explains the other options.

    Whatever fails is in the outcome, and the rest is still done. It raises only if the store is unusable.
    """
    options = RunOptions(since, until, mode, again or mode == "history", now, history_budget)
    with open_store(settings.store) as store:
        with store.transaction() as connection:
            pass_id = begin_pass(connection, "regular" if options.is_regular else "range", options.now())
        with Dispatcher(store, settings) as dispatcher:
            outcome = _read_and_analyse(
                store,
                settings,
                options,
                open_executor=open_executor,
                on_report=on_report,
                on_messages=dispatcher.wake,
                on_progress=on_progress,
            )
        outcome.delivery_problems = dispatcher.delivery.problems
        _close(store, settings, options, pass_id, outcome)
        latest = {report.incident.id: report for report in outcome.reports}.values()
        with store.reading() as connection:
            told = [as_it_stands(connection, each) for each in latest]
    outcome.reports = sorted(told, key=lambda report: (report.incident.start, report.incident.id))
    if options.is_regular:
        beat(settings, outcome)
    return outcome


def beat(settings: Settings, outcome: Outcome) -> None:
    """Call the heartbeat URL after a good pass, so that its silence says that we have stopped."""
    if settings.pipeline.heartbeat_url and not outcome.failures:
        try:
            post(settings.pipeline.heartbeat_url.get_secret_value(), _HEARTBEAT_TIMEOUT, "", method="GET")
        except SendError as error:
            outcome.delivery_problems.append(f"The heartbeat was not delivered: {error}.")


def _read_and_analyse(store: Store, settings: Settings, options: RunOptions, **how: Any) -> Outcome:
    failures: list[Failure] = []
    try:
        with closing(open_events(settings.events, settings.zone, cache_for(settings, options))) as events:
            try:
                failures += _read_anomalies(store, settings, events, options)
            except MarkovRcaError as error:  # the incidents that are already known can still be worked on
                failures.append(Failure(None, error))
            failures += take_in_changes(store, settings, options)
            outcome = work_on_incidents(store, settings, events, options=options, **how)
    except MarkovRcaError as error:
        outcome = Outcome(failures=[Failure(None, error)])
    outcome.failures[:0] = failures
    return outcome


def take_in_changes(store: Store, settings: Settings, options: RunOptions) -> list[Failure]:
    """From InfluxDB. Reports take them up when they are read, so older ones need reading only once."""
    if settings.changes is None:
        return []
    key, span = _key("changes", settings.changes), options.span(settings)
    with store.reading() as connection:
        read_until = read_progress(connection, key) if options.is_regular else None
    since = min(read_until, options.now()) if read_until else span.start
    since = max(since - settings.pipeline.look_back, EPOCH)
    changes, problems = read_changes(settings.changes, Span(since, span.end), settings.zone)
    with store.transaction() as connection:
        add_changes(connection, changes)
        if options.is_regular and (changes or not problems):
            advance_progress(connection, key, options.now())
    return [Failure(None, each) for each in problems]


def _close(store: Store, settings: Settings, options: RunOptions, pass_id: int, outcome: Outcome) -> None:
    now, retention = options.now(), settings.pipeline.retention
    with store.transaction() as connection:
        if retention and options.is_regular:
            delete_reports_before(connection, now - retention)
            delete_messages_before(connection, now - retention)
        finish_pass(connection, pass_id, now, len(outcome.reports), outcome.failure_lines)


def _read_anomalies(
    store: Store, settings: Settings, events: EventSource, options: RunOptions
) -> list[Failure]:
    """Store them, and mark the incidents in range as due. Returns what could not be read."""
    now, source = options.now(), settings.anomalies
    failures: list[Failure] = []

    def on_bad_alert(scope: Scope, error: MarkovRcaError) -> None:
        failures.append(Failure(None, InputError(f"{scope}: {error}")))

    anomalies: list[Anomaly] = []
    if isinstance(source, DetectedAnomalies):
        anomalies = detect_anomalies(
            settings,
            store,
            events,
            options.since,
            options.until,
            now,
            on_failure=lambda scope, error: failures.append(Failure(scope, error)),
        )
    elif source:
        span = _span_to_read(store, settings, options)
        with closing(open_anomalies(source, settings.zone)) as opened:
            anomalies = opened.read(span.start, span.end, on_bad_alert)

    with store.transaction() as connection:
        if isinstance(source, InfluxAnomalies) and source.format == "levels":
            anomalies = with_known_starts(connection, anomalies)
        take_in(connection, anomalies, now, longest_incident(settings), is_wanted=False)
        mark_due(connection, options.span(settings), analysed_too=options.again or not options.is_regular)
        if key := _progress_key(settings, options):
            advance_progress(connection, key, now)
    return failures


def _span_to_read(store: Store, settings: Settings, options: RunOptions) -> Span:
    wanted, longest = options.span(settings), settings.pipeline.longest_incident
    if key := _progress_key(settings, options):
        with store.reading() as connection:
            if read_until := read_progress(connection, key):
                return Span(min(read_until, options.now()) - settings.pipeline.look_back, wanted.end)
    # Beyond the range lie the rest of the incidents at its edges, and what makes a baseline unfit.
    since = max(wanted.start - longest - LOOK_BACK, EPOCH)
    return Span(since, max(since, wanted.end + longest if options.until else wanted.end))


def _progress_key(settings: Settings, options: RunOptions) -> str | None:
    """Progress is kept for a server only. Files are parsed whole anyway, so no row of theirs is too late."""
    source = settings.anomalies
    if not options.is_regular or not isinstance(source, InfluxAnomalies):
        return None
    return _key(source.format, source)


def _key(form: str, source: InfluxAnomalies) -> str:
    identity = [source.url, source.database, source.retention_policy, source.measurement, form]
    return hashlib.sha256(repr(identity).encode()).hexdigest()[:32]
