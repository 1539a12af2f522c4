"""Finding anomalies in a source's events, tick after tick.

Live passes, backfills, replays and one-off calls all advance a `Monitor`, and so find the same anomalies.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime, timedelta
from itertools import pairwise
from math import ceil
from zlib import crc32
from zoneinfo import ZoneInfo

import numpy as np

from markov_rca.analysis.arrival import first_event, log_end
from markov_rca.analysis.reading import read_window
from markov_rca.detection.conversions import LONGEST_HORIZON, MEMORY, TrialIndex
from markov_rca.detection.counts import DAY, EVENTS, SESSIONS, STRAY_EVENTS, TICK, CountedDay, step_start
from markov_rca.detection.cusum import Cusum
from markov_rca.detection.evaluation import AnomalySoFar, Evaluation, history_needed
from markov_rca.detection.lag import LONGEST_PRESUMED, Lag, is_backlog
from markov_rca.detection.ranges import HISTORY_DAYS, warm_up
from markov_rca.incidents import anomaly_id
from markov_rca.settings.detection import DetectionSettings
from markov_rca.sources.base import EventSource
from markov_rca.values import DEFAULT_SCOPE, EPOCH, Anomaly, Scope, Span, duration_ns, to_ns

FIRST_LOOK = timedelta(days=28)  # how much of a config's events is judged, where nothing else says
_HOUR = timedelta(hours=1)
_RECOUNTED = 2 * _HOUR  # before each step that ends, for events that came late
_TURNS = 144
_EVENTS_AT_ONCE = 1_000_000
# Conversions learn from a week, or on a small site from up to three. A busy site's days are read in part.
_FEWEST_DAYS, _MOST_DAYS, _EVENTS_A_DAY = 7, 21, 60_000


@dataclass
class Log:
    """One scope's events, and their counts so far."""

    source: EventSource
    scope: Scope
    step: timedelta
    now: datetime
    load: Callable[[list[datetime]], list[CountedDay]] = lambda _: []  # those of the days that were kept
    days: dict[datetime, CountedDay] = field(default_factory=dict)
    changed: set[datetime] = field(default_factory=set)

    def counted(self, span: Span) -> list[CountedDay]:
        """Each day that the span touches, counted as far as it reaches."""
        first = step_start(span.start, DAY)
        wanted = [first + number * DAY for number in range(max(ceil((span.end - first) / DAY), 1))]
        if unknown := [day for day in wanted if day not in self.days]:
            self.days |= {day: CountedDay(day, day, self.now) for day in unknown}
            self.days |= {each.day: each for each in self.load(unknown)}
        for day in wanted:
            until, end = self.days[day].counted_until, min(day + DAY, span.end)
            if until < end and self.source.size(self.scope, rest := Span(step_start(until, self.step), end)):
                deque(self.read(rest), maxlen=0)
            elif until < end:
                self._note_counted(day, end)
        return [self.days[day] for day in wanted]

    def read(self, span: Span) -> Iterator[TrialIndex]:
        """Whole ticks of one day, in parts that fit in memory. It counts them on the way."""
        size = self.source.size(self.scope, span)
        hours = max(int(span.length / _HOUR * _EVENTS_AT_ONCE / max(size, 1)), 1)
        edges = [span.start + part * hours * _HOUR for part in range(ceil(span.length / _HOUR / hours))]
        for start, end in pairwise([*edges, span.end]):
            sessions = self.sessions(Span(start, end))
            self._count(sessions, Span(start, end))
            yield sessions

    def sessions(self, span: Span) -> TrialIndex:
        """Enough for every trial that is decided in the span."""
        reach = Span(span.start - LONGEST_HORIZON, span.end)
        return TrialIndex(read_window(self.source, self.scope, reach, MEMORY, span.end, 2**62), span)

    def _count(self, sessions: TrialIndex, span: Span) -> None:
        """Only whole steps, so that counting again replaces a count and never adds to it."""
        day, sample = self.days[step_start(span.start, DAY)], sessions.window.sample
        since_midnight = sample.time - to_ns(day.day)
        is_today = since_midnight >= 0

        def store(names: Sequence[str], codes: np.ndarray, rows: np.ndarray, step: timedelta) -> None:
            steps = DAY // step
            cells = codes[rows] * steps + since_midnight[rows] // duration_ns(step)
            table = np.bincount(cells, minlength=len(names) * steps).reshape(-1, steps)
            whole = slice(ceil((span.start - day.day) / step), (span.end - day.day) // step)
            for code in np.flatnonzero(table[:, whole].any(axis=1)).tolist():
                day.counts.setdefault(names[code], [0] * steps)[whole] = table[code, whole].tolist()

        store(sessions.window.states, sample.state, np.flatnonzero(is_today), self.step)
        store([EVENTS], np.zeros_like(sample.state), np.flatnonzero(is_today), TICK)
        store([SESSIONS], np.zeros_like(sample.state), sessions.starts[is_today[sessions.starts]], TICK)
        self._note_counted(day.day, span.end)

    def _note_counted(self, day: datetime, until: datetime) -> None:
        counted = self.days[day]
        counted.counted_until, counted.counted_at = max(counted.counted_until, until), self.now
        self.changed.add(day)


@dataclass
class MonitorState:
    """All that a monitor remembers, apart from the counts. It holds no user's id."""

    until: datetime  # the end of the last tick that was judged
    cusum: Cusum
    fitted_on: datetime = EPOCH
    departures: list[Anomaly] = field(default_factory=list)  # those that fire, as far as each reaches
    silences: list[Anomaly] = field(default_factory=list)
    lag: Lag = field(default_factory=Lag)
    is_live: bool = False  # events were seen to come in, so a silence is no longer the log's end

    @property
    def firing(self) -> list[Anomaly]:
        return [*self.departures, *self.silences, *(alarm.anomaly for alarm in self.cusum.alarms)]


@dataclass
class Monitor:
    log: Log
    zone: ZoneInfo
    holidays: Sequence[date]
    settings: DetectionSettings
    _learned_from: dict[datetime, TrialIndex] = field(default_factory=dict)

    def begin(self, start: datetime) -> MonitorState:
        return MonitorState(step_start(start, DAY), Cusum(self.log.scope))

    def evaluate(self, span: Span) -> Evaluation:
        days = self.log.counted(Span(span.start - history_needed(self.settings), span.end))
        return Evaluation(self.log.scope, days, span, self.zone, self.holidays, self.settings)

    def advance(self, state: MonitorState, until: datetime) -> Iterator[tuple[datetime, list[Anomaly]]]:
        """Each tick's end, with the anomalies that fire then or have just ended.

        A tick at which the log has just stopped short is left out, as a live pass would wait for its events.
        """
        news: dict[str, Anomaly] = {}
        while state.until + TICK <= until:
            day = step_start(state.until, DAY)
            turn = day + daily_turn(self.log.scope)
            is_waiting = (
                state.fitted_on == day - DAY and state.until < turn and state.cusum.reference.conversions
            )
            if state.fitted_on != day and not is_waiting and not self._begin_day(state, day, until):
                continue
            span = Span(state.until, step_start(min(turn if is_waiting else day + DAY, until), TICK))
            tallies = self._tallies(state, span)
            recent = self.log.counted(Span(day - DAY, span.end))
            totals = np.concatenate([each.counts.get(EVENTS, [0] * (DAY // TICK)) for each in recent])
            evaluation = None
            for tally in tallies.swapaxes(0, 1):
                state.until = now = state.until + TICK
                latest = totals[: (now - day + DAY) // TICK][-24:]
                ends_a_step = now == step_start(now, self.settings.step)
                findings = state.cusum.add(now, tally, self.settings)
                # The weeks before are loaded only when they are needed.
                if ends_a_step or state.silences or latest[-2:].min() <= STRAY_EVENTS:
                    evaluation = evaluation or self.evaluate(Span(day, span.end))
                    findings += _followed(state.silences, evaluation.silence(now))
                    if ends_a_step and (departures := evaluation.departures(now)) is not None:
                        findings += _followed(state.departures, departures)
                findings += self._accepted(state)
                news |= {anomaly_id(each): each for each, goes_on in findings if not goes_on}
                news |= {anomaly_id(each): replace(each, end=None, confirmed_at=now) for each in state.firing}
                if now + TICK > until or not is_backlog(latest):
                    yield now, list(news.values())
                    news = {}

    def covered(
        self, start: datetime | None, end: datetime | None, at_most: timedelta | None = None
    ) -> Span | None:
        """The part of the range that the log has. With no start, all of it, or its last `at_most`."""
        log = self.log
        if (extent := log.source.extent(log.scope)) is None:
            return None
        last = log_end(log.source, log.scope, extent, log.now - self.settings.delay)
        last = min(last, end or last)
        first = max(start or (last - at_most if at_most else EPOCH), extent.start)
        return Span(first, last) if first < last else None

    def look(self, span: Span, lead_in: timedelta) -> list[Anomaly]:
        """With nothing remembered. Unless the span reaches the present, all that fires ends with it."""
        state = self.begin(span.start - lead_in)
        ticks = list(self.advance(state, span.end))
        is_present = self.log.now - self.settings.delay - span.end <= LONGEST_PRESUMED
        return settled(ticks if is_present else [*ticks, (span.end, state.firing)])

    def _begin_day(self, state: MonitorState, day: datetime, until: datetime) -> bool:
        """Fit the conversions. After weeks of nothing, go on to the log's next day and return False."""
        log, weeks = self.log, Span(day - HISTORY_DAYS * DAY, day)
        days = [each for each in log.counted(weeks) if each.events > STRAY_EVENTS]
        if not days and not state.firing:
            first = first_event(log.source, log.scope, Span(day, until)) or until
            if first >= day + DAY:
                state.until = step_start(first, DAY)
                return False
        days = [
            each for each in days if (each.day + DAY / 2).astimezone(self.zone).date() not in self.holidays
        ]
        days = days[-_MOST_DAYS:]
        while len(days) > _FEWEST_DAYS and sum(each.events for each in days) > _FEWEST_DAYS * _EVENTS_A_DAY:
            days = days[1:]
        read = self._learned_from
        self._learned_from = {each.day: read.get(each.day) or log.sessions(_part_of(each)) for each in days}
        if len(days) > 2:
            state.cusum.refit(list(self._learned_from.values()), state.until)
        state.fitted_on = day
        return True

    def _tallies(self, state: MonitorState, span: Span) -> np.ndarray:
        """Read the span's events, for its trials and its counts."""
        log, reference, step = self.log, state.cusum.reference, self.settings.step
        day, start = step_start(span.start, DAY), span.start
        if step_start(span.end, step) > start:
            start = max(step_start(start, step) - _RECOUNTED, day)
        for silence in state.silences:  # it may be a backlog, and costs nothing to read again if it is not
            start = min(start, max(step_start(silence.start, step), day))
        log.counted(Span(day, start))
        parts = []
        for sessions in log.read(Span(start, span.end)):
            if (end := sessions.span.end) > span.start:
                part = Span(max(sessions.span.start, span.start), end)
                parts.append(sessions.tally(reference.conversions, reference.segments, part, TICK))
        if sessions.span == _part_of(log.days[day]):
            self._learned_from[day] = sessions
        return np.concatenate(parts, axis=1)

    def _accepted(self, state: MonitorState) -> list[AnomalySoFar]:
        """A departure that a silence keeps from being judged still ends in the end."""
        longest = self.settings.accept_after + DAY
        old = [each for each in state.departures if state.until - each.start > longest]
        state.departures = [each for each in state.departures if each not in old]
        return [(each, False) for each in old]


def find_anomalies(
    monitor: Monitor, start: datetime | None, end: datetime | None, at_most: timedelta | None = None
) -> list[Anomaly]:
    """Those that touch the range, by start. One that reaches the present has no end."""
    span = monitor.covered(start, end, at_most)
    found = monitor.look(span, warm_up(monitor.settings)) if span else []
    return [each for each in found if span and (each.end is None or each.end > span.start)]


def settled(ticks: Iterable[tuple[datetime, list[Anomaly]]]) -> list[Anomaly]:
    """The last word on each anomaly, by start."""
    latest = {anomaly_id(each): each for _, news in ticks for each in news}
    return sorted(latest.values(), key=lambda each: (each.start, each.event, each.previous or ""))


def _followed(firing: list[Anomaly], findings: list[AnomalySoFar]) -> list[AnomalySoFar]:
    """Bring `firing` up to date. An anomaly keeps its start, and one that is no longer found has ended."""
    known = {(each.event, each.direction): each for each in firing}
    followed = []
    for anomaly, goes_on in findings:
        earlier = known.pop((anomaly.event, anomaly.direction), anomaly)
        is_further = anomaly.span_as_of(EPOCH).end >= earlier.span_as_of(EPOCH).end
        followed.append((replace(anomaly, start=earlier.start) if is_further else earlier, goes_on))
    firing[:] = [anomaly for anomaly, goes_on in followed if goes_on]
    return followed + [(each, False) for each in known.values()]


def daily_turn(scope: Scope) -> timedelta:
    """The daily work reads days of events, so each scope does it its own time after midnight."""
    return (crc32(str(scope).encode()) - crc32(str(DEFAULT_SCOPE).encode())) % _TURNS * TICK


def _part_of(day: CountedDay) -> Span:
    """All of it, or as many hours as hold enough events, at a time that moves through the week."""
    hours = min(ceil(24 * _EVENTS_A_DAY / max(day.events, 1)), 24)
    start = day.day + (24 - hours) * (3 * day.day.toordinal() % 7) // 6 * _HOUR
    return Span(start, start + hours * _HOUR)
