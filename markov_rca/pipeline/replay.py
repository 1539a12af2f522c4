"""Running a log's history through the passes on a simulated clock, to see what they would have sent."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple, cast

import polars as pl
import sqlalchemy as sa
from pydantic import SecretStr

from markov_rca.analysis.arrival import log_end
from markov_rca.analysis.detecting import FIRST_LOOK
from markov_rca.analysis.one_off import OneOff
from markov_rca.analysis.request import LOOK_BACK
from markov_rca.detection.counts import TICK, step_start
from markov_rca.errors import InputError
from markov_rca.incidents import anomaly_id
from markov_rca.pipeline.intake import longest_incident, take_in
from markov_rca.pipeline.schedule import DueIncident, RunOptions
from markov_rca.pipeline.work import work_on_incidents
from markov_rca.quality import QualityLog
from markov_rca.settings.detection import DetectionSettings
from markov_rca.settings.notify import WebhookDestination
from markov_rca.settings.root import Settings
from markov_rca.settings.sources import DetectedAnomalies, FileEvents
from markov_rca.sources.base import EventSource
from markov_rca.sources.opening import open_anomalies
from markov_rca.store.database import Store, open_store
from markov_rca.store.incidents import StoredIncident, unsettled_incidents
from markov_rca.store.monitors import save_monitor, series_key
from markov_rca.store.outbox import outbox
from markov_rca.values import EPOCH, Anomaly, Scope, Span

Track = Callable[[Sequence[Any], str], Iterable[Any]]  # shows progress through some items


class Sent(NamedTuple):
    body: dict[str, Any]
    destinations: list[str]

    @property
    def sent_at(self) -> datetime:
        return datetime.fromisoformat(self.body["timestamp"])


class Replay(NamedTuple):
    span: Span
    messages: Iterator[Sent]  # each pass is run as they are read


def replay_call(
    call: OneOff,
    detection: DetectionSettings,
    start: datetime | None,
    end: datetime | None,
    config: Settings | None = None,
    track: Track = lambda items, _: items,
) -> Replay:
    """A pass every five minutes from `start` to `end`. Past the log's end, that is a silence."""
    if call.segment or call.baseline_start:
        raise InputError("Live passes choose their own baselines and segments: leave those options out.")
    settings, now = _harmless(call, detection, config), call.now or datetime.now(UTC)
    extents = {scope: extent for scope in call.scopes if (extent := call.source.extent(scope))}
    end = min(end or max((log_end(call.source, *each, now) for each in extents.items()), default=now), now)
    start = start or max(
        min((each.start for each in extents.values()), default=end), end - FIRST_LOOK if config else EPOCH
    )
    span, delay = Span(min(start, end), end), -(-detection.delay // TICK) * TICK

    news: dict[datetime, list[Anomaly]] = defaultdict(list)
    alerts = _alerts(call, settings, span)
    for tick, alert in _as_they_came([each for each in alerts or () if each.scope in extents], end):
        news[tick].append(alert)
    arrived: dict[Scope, set[datetime]] = {}
    for scope in track(list(extents), "Detecting") if alerts is None or detection.every else ():
        monitor = call.monitor(scope, detection)
        ticks = dict(monitor.advance(monitor.begin(span.start - LOOK_BACK), end - delay))
        arrived[scope] = set(ticks)
        for tick, anomalies in ticks.items():
            news[tick + delay] += anomalies

    first = max(span.start, min((tick for tick, anomalies in news.items() if anomalies), default=end))
    first = EPOCH - (EPOCH - first) // TICK * TICK

    def messages() -> Iterator[Sent]:
        with TemporaryDirectory() as folder, open_store(f"sqlite:///{Path(folder) / 'replay.db'}") as store:
            passes = _Passes(store, settings, call, arrived)
            passes.remember([each for tick in sorted(news) if tick < first for each in news[tick]], first)
            for number in track(range((end - first) // TICK + 1), "Replaying"):
                tick = first + number * TICK
                yield from passes.run(tick, news.get(tick, []), tick - delay)

    return Replay(span, messages())


class _Passes:
    """Only the passes that have something to do are run."""

    def __init__(
        self, store: Store, settings: Settings, call: OneOff, arrived: dict[Scope, set[datetime]]
    ) -> None:
        self._store, self._settings, self._call, self._arrived = store, settings, call, arrived
        self._unwritten: dict[str, Anomaly] = {}
        self._firing: set[str] = set()
        self._unsettled: list[StoredIncident] = []
        self._last_message = 0

    def remember(self, earlier: list[Anomaly], now: datetime) -> None:
        """What ended before the replay begins is not announced, but makes a baseline unfit."""
        latest = {anomaly_id(each): each for each in earlier}.values()
        with self._store.transaction() as connection:
            take_in(connection, latest, now, longest_incident(self._settings), is_wanted=False)

    def run(self, now: datetime, news: list[Anomaly], judged: datetime) -> Iterator[Sent]:
        settings, latest = self._settings, {anomaly_id(each): each for each in news}
        self._unwritten |= latest
        has_news = any(each.end or key not in self._firing for key, each in latest.items())
        if not has_news and not any(
            DueIncident.of(row, settings, now).has_changed for row in self._unsettled
        ):
            return
        self._firing = {key for key in {*self._firing, *latest} if key not in latest or not latest[key].end}
        with self._store.transaction() as connection:
            take_in(connection, self._unwritten.values(), now, longest_incident(settings), is_wanted=True)
            for scope, ticks in self._arrived.items():
                until = next((tick for back in range(12) if (tick := judged - back * TICK) in ticks), judged)
                save_monitor(
                    connection, series_key(settings, scope), checked_at=now, complete_until=until, state=b""
                )
        self._unwritten = {}
        events = cast(EventSource, _AsOf(self._call.source, self._call.scopes, now))
        work_on_incidents(
            self._store, settings, events, options=RunOptions(fixed_now=now)
        ).raise_for_failures()
        with self._store.reading() as connection:
            self._unsettled = list(unsettled_incidents(connection, Span(EPOCH, now + TICK)))
        yield from self._sent()

    def _sent(self) -> list[Sent]:
        new = sa.select(outbox).where(outbox.c.number > self._last_message).order_by(outbox.c.number)
        destinations: dict[str, list[str]] = defaultdict(list)
        with self._store.reading() as connection:
            for row in connection.execute(new):
                destinations[row.body].append(row.destination)
                self._last_message = row.number
        sent = [Sent(json.loads(body), names) for body, names in destinations.items()]
        return sorted(sent, key=lambda each: each.body["data"]["incident"]["id"])


@dataclass(frozen=True)
class _AsOf:
    """A source as it stood at one moment."""

    source: EventSource
    chosen: Sequence[Scope]
    now: datetime

    def scopes(self) -> list[Scope]:
        return [scope for scope in self.chosen if self.extent(scope)]

    def __getattr__(self, name: str) -> Any:
        return getattr(self.source, name)

    def extent(self, scope: Scope) -> Span | None:
        whole = self.source.extent(scope)
        return Span(whole.start, self.now) if whole and whole.start < self.now else None

    def read(
        self, scope: Scope, span: Span, quality: QualityLog, attributes: bool = True
    ) -> Iterator[pl.DataFrame]:
        return self.source.read(scope, self._elapsed(span), quality, attributes)

    def size(self, scope: Scope, span: Span) -> int:
        return self.source.size(scope, self._elapsed(span))

    def _elapsed(self, span: Span) -> Span:
        return Span(min(span.start, self.now), min(span.end, self.now))


def _harmless(call: OneOff, detection: DetectionSettings, config: Settings | None) -> Settings:
    """If the config has no destination, one hears everything. Nothing is dispatched to any."""
    settings = config or Settings.model_construct(  # which nothing in the environment overrides
        timezone=call.zone.key,
        holidays=tuple(call.holidays),
        events=FileEvents(path=Path()),
        analysis=call.settings,
        detection=detection,
    )
    anyone = WebhookDestination.model_construct(type="webhook", name="webhook", url=SecretStr(""))
    return settings.model_copy(update={"notify": settings.notify or (anyone,)})


def _alerts(call: OneOff, settings: Settings, span: Span) -> list[Anomaly] | None:
    """Those from upstream, or None if there is no upstream."""
    if call.anomalies is not None:
        return call.given_anomalies()
    if settings.anomalies is None or isinstance(settings.anomalies, DetectedAnomalies):
        return None
    with closing(open_anomalies(settings.anomalies, settings.zone)) as source:
        alerts = source.read(max(span.start - LOOK_BACK, EPOCH), span.end)
    return [each for each in alerts if not (each.is_detected and settings.detection.every)]


def _as_they_came(alerts: Sequence[Anomaly], end: datetime) -> Iterator[tuple[datetime, Anomaly]]:
    """Each fires from its start, and its end and figures are known only then."""
    for alert in alerts:
        tick, over = step_start(alert.start, TICK) + TICK, alert.end_as_of(end)
        while tick <= end and (over is None or tick < over):
            yield tick, replace(alert, end=None, confirmed_at=tick, expected=None, observed=None)
            tick += TICK
        yield tick, replace(alert, end=over)
