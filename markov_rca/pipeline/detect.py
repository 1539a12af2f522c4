"""Detecting anomalies pass after pass: each scope's monitor goes on from where the store says it was."""

import zlib
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

import sqlalchemy as sa
from pydantic import TypeAdapter

from markov_rca.analysis.arrival import latest_counts, log_end
from markov_rca.analysis.detecting import FIRST_LOOK, Log, Monitor, MonitorState, daily_turn, settled
from markov_rca.analysis.request import LOOK_BACK
from markov_rca.detection.counts import DAY, EVENTS, TICK, CountedDay, step_start
from markov_rca.detection.lag import LONGEST_LAG, LONGEST_PRESUMED
from markov_rca.errors import MarkovRcaError, TransientError
from markov_rca.pipeline.intake import longest_incident, take_in
from markov_rca.pipeline.outcome import Failure, Outcome, explained
from markov_rca.settings.root import Settings
from markov_rca.settings.sources import FileEvents, InfluxAnomalies
from markov_rca.sources.base import EventSource
from markov_rca.store.anomalies import anomalies_in
from markov_rca.store.database import Store, open_store
from markov_rca.store.event_counts import delete_counted_before, event_counts, load_days, save_days
from markov_rca.store.monitors import last_check, load_monitor, monitors, save_monitor, series_key
from markov_rca.store.passes import advance_progress, read_progress
from markov_rca.values import EPOCH, Anomaly, Scope, Span
lazy from markov_rca.sources.influxdb.writing import write_anomalies

_COUNTS_KEPT = timedelta(days=60)
_STILL_LIVE = timedelta(hours=12)  # a database whose last event is older holds an import
_EVERY_SCOPE = Scope("*", "*")
_STATE = TypeAdapter(MonitorState)

OnFailure = Callable[[Scope, MarkovRcaError], None]


def detect_and_write(
    settings: Settings,
    events: EventSource,
    since: datetime | None = None,
    until: datetime | None = None,
    *,
    now: datetime | None = None,
    scopes: Sequence[Scope] | None = None,
) -> tuple[list[Anomaly], Outcome]:
    """Detection alone, for the next pass to analyse. The outcome holds the failures."""
    outcome = Outcome()

    def on_failure(scope: Scope, error: MarkovRcaError) -> None:
        outcome.failures.append(Failure(scope, error))

    with open_store(settings.store) as store:
        detection = _Detection(settings, store, events, now or datetime.now(UTC), is_wanted=True)
        return detection.of_scopes(scopes or events.scopes(), since, until, on_failure), outcome


def detect_anomalies(
    settings: Settings,
    store: Store,
    events: EventSource,
    since: datetime | None,
    until: datetime | None,
    now: datetime,
    *,
    on_failure: OnFailure,
) -> list[Anomaly]:
    """Detection as the first step of a pass, which decides for itself what to analyse."""
    detection = _Detection(settings, store, events, now, is_wanted=False)
    if since or until:
        return detection.of_scopes(events.scopes(), since, until, on_failure)
    # Listing the scopes samples every collection, which a tick that is done has no need of.
    key, tick = series_key(settings, _EVERY_SCOPE), step_start(now, TICK)
    with store.reading() as connection:
        if read_progress(connection, key) == tick:
            return []
    found = detection.of_scopes(scopes := events.scopes(), None, None, on_failure)
    with store.transaction() as connection:
        checks = [last_check(connection, series_key(settings, scope)) for scope in scopes]
        if checks and all(each and each.checked_at >= tick for each in checks):
            advance_progress(connection, key, tick)
    return found


def forget_counts(settings: Settings) -> None:
    with open_store(settings.store) as store, store.transaction() as connection:
        connection.execute(event_counts.delete())
        connection.execute(monitors.delete())
        advance_progress(connection, series_key(settings, _EVERY_SCOPE), EPOCH)


def stored_monitor(
    store: Store, settings: Settings, events: EventSource, scope: Scope, now: datetime
) -> Monitor:
    """A monitor that counts only what the store lacks. `save_counts` keeps that."""

    def load(days: list[datetime]) -> list[CountedDay]:
        with store.reading() as connection:
            stored = load_days(connection, series_key(settings, scope), days)
        # A day is counted once more when even its latest events should have arrived.
        settling = DAY + settings.pipeline.look_back + daily_turn(scope)
        return [each for each in stored if not each.counted_at < each.day + settling <= now]

    log = Log(events, scope, settings.detection.step, now, load)
    return Monitor(log, settings.zone, settings.holidays, settings.detection)


def save_counts(connection: sa.Connection, settings: Settings, log: Log) -> None:
    if log.changed:
        save_days(connection, series_key(settings, log.scope), [log.days[day] for day in log.changed])


@dataclass(frozen=True)
class _Detection:
    settings: Settings
    store: Store
    events: EventSource
    now: datetime
    is_wanted: bool

    def of_scopes(
        self, scopes: Sequence[Scope], since: datetime | None, until: datetime | None, on_failure: OnFailure
    ) -> list[Anomaly]:
        """Find anomalies, and write them to the store and to the config's InfluxDB, if it has one.

        Without `since` and `until`, each scope goes on from where it was, and costs next to nothing until
        another tick has ended.
        """

        def attempt(scope: Scope) -> list[Anomaly]:
            try:
                monitor = stored_monitor(self.store, self.settings, self.events, scope, self.now)
                return self._in_range(monitor, since, until) if since or until else self._go_on(monitor)
            except Exception as error:
                if isinstance(error, TransientError):
                    self.events.ping()  # a server that is down would keep every other scope waiting too
                on_failure(scope, explained(error))
                return []

        with ThreadPoolExecutor(self.settings.pipeline.workers) as pool:
            found = [anomaly for of_scope in pool.map(attempt, scopes) for anomaly in of_scope]
        with self.store.transaction() as connection:
            delete_counted_before(connection, self.now - _COUNTS_KEPT)
        return found

    def _go_on(self, monitor: Monitor) -> list[Anomaly]:
        scope, tick = monitor.log.scope, step_start(self.now, TICK)
        key = series_key(self.settings, scope)
        with self.store.reading() as connection:
            check = last_check(connection, key)
            if check and timedelta() <= check.checked_at - tick <= TICK:
                return []
            # One from the future was written under a wrong clock.
            stored = load_monitor(connection, key) if check and check.checked_at < tick else None
        state = _STATE.validate_json(zlib.decompress(stored)) if stored else monitor.begin(EPOCH)
        if (arrival := self._arrival(state, scope, tick)) is None:
            return []
        end, is_present = arrival
        if not stored:
            state.until = step_start(end - FIRST_LOOK, DAY)
            monitor.log.load = lambda _: []  # they may have been counted under that clock too

        ticks = list(monitor.advance(state, end))
        if not is_present and (ticks or (check and check.complete_until)):
            ticks.append((end, state.firing))  # they end with the log
        anomalies = settled(ticks) if stored else self._continuing(settled(ticks), scope)
        self._export(anomalies)
        with self.store.transaction() as connection:
            if last_check(connection, key) != check:
                return []  # another pass was quicker
            self._keep(connection, anomalies, monitor.log)
            packed = zlib.compress(_STATE.dump_json(state), 1)
            until = state.until if is_present else None
            save_monitor(connection, key, checked_at=tick, complete_until=until, state=packed)
        return anomalies

    def _arrival(self, state: MonitorState, scope: Scope, tick: datetime) -> tuple[datetime, bool] | None:
        """How far the log can be judged, and whether that is the present. None if it is empty.

        A live log that falls silent is an outage. An old import, or a file that does not grow, simply ends.
        """
        lag, delay, is_a_file = (
            state.lag,
            self.settings.detection.delay,
            isinstance(self.settings.events, FileEvents),
        )
        # Once an hour it looks as far back as it can, for events that have begun to come later.
        is_new_hour = step_start(lag.last_look, timedelta(hours=1)) < step_start(tick, timedelta(hours=1))
        reach = LONGEST_LAG if is_new_hour else min(tick - state.until + 2 * TICK, LONGEST_LAG)
        counts = latest_counts(self.events, scope, tick, max(reach // TICK, 2))
        lag.look(tick, counts)
        end = lag.complete_until(delay)
        state.is_live |= lag.has_grown or (not is_a_file and bool(counts[EVENTS].any()))
        if state.is_live:
            return end, True
        if (extent := self.events.extent(scope)) is None:
            return None
        last = log_end(self.events, scope, extent, tick)
        state.is_live = not is_a_file and end - last < _STILL_LIVE
        return (end, True) if state.is_live else (min(end, last), end - last <= LONGEST_PRESUMED)

    def _in_range(self, monitor: Monitor, since: datetime | None, until: datetime | None) -> list[Anomaly]:
        """Also the weeks before, whose anomalies make a baseline unfit, and the rest of its last incident."""
        monitor.log.load = lambda _: []  # events may have been added to any day
        span = monitor.covered(since, until and until + self.settings.pipeline.longest_incident, FIRST_LOOK)
        if span is None:
            return []
        anomalies = self._continuing(monitor.look(span, LOOK_BACK), monitor.log.scope)
        asked = Span(span.start, max(span.start, until or span.end))
        within = [each for each in anomalies if each.span_as_of(self.now).overlaps(asked)]
        self._export(within)
        with self.store.transaction() as connection:
            self._keep(connection, within if self.is_wanted else anomalies, monitor.log)
        return within

    def _continuing(self, found: list[Anomaly], scope: Scope) -> list[Anomaly]:
        """What an earlier look has stored keeps its start, and its end does not move back."""
        if not found:
            return []
        with self.store.reading() as connection:
            stored = anomalies_in(connection, scope, Span(min(found[0].start, self.now), self.now))

        def continued(anomaly: Anomaly) -> Anomaly:
            span, kind = anomaly.span_as_of(self.now), (anomaly.event, anomaly.previous, anomaly.direction)
            for each in stored:
                is_ours = each.is_detected or None not in (each.expected, each.confirmed_at)
                reach = Span(each.start, max(each.end or each.confirmed_at or each.start, each.start))
                if is_ours and (each.event, each.previous, each.direction) == kind and reach.overlaps(span):
                    return (
                        each
                        if reach.end > span.end and not each.end
                        else replace(anomaly, start=each.start, end=anomaly.end and max(span.end, reach.end))
                    )
            return anomaly

        return list(map(continued, found))

    def _export(self, anomalies: list[Anomaly]) -> None:
        """Before the store has them, so that a crash leaves work that the next pass does again."""
        if anomalies and isinstance(self.settings.anomalies, InfluxAnomalies):
            write_anomalies(self.settings.anomalies, anomalies)

    def _keep(self, connection: sa.Connection, anomalies: list[Anomaly], log: Log) -> None:
        take_in(connection, anomalies, self.now, longest_incident(self.settings), self.is_wanted)
        save_counts(connection, self.settings, log)
