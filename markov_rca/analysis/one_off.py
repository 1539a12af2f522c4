"""From what a person typed to a source and requests: the scopes and windows that a one-off call means."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta, tzinfo
from functools import cached_property
from os import PathLike
from typing import Any
from zoneinfo import ZoneInfo

from markov_rca.analysis.detecting import Log, Monitor, find_anomalies
from markov_rca.analysis.request import Request
from markov_rca.errors import InputError
from markov_rca.incidents import distinct, group_anomalies
from markov_rca.markov.window import MISSING
from markov_rca.settings.analysis import AnalysisSettings
from markov_rca.settings.base import typed
from markov_rca.settings.detection import DetectionSettings
from markov_rca.sources.base import EventSource, unknown_scope
from markov_rca.sources.documents import as_text
from markov_rca.sources.field_names import listed
from markov_rca.sources.frames import frame_anomalies, frame_source
from markov_rca.sources.opening import open_files, read_anomaly_file
from markov_rca.times import parse_time, parse_zone
from markov_rca.values import DEFAULT_SCOPE, Anomaly, Scope, Span

Time = datetime | str | int | float


@dataclass(frozen=True)
class OneOff:
    source: EventSource
    zone: ZoneInfo
    settings: AnalysisSettings
    span: Span | None = None
    anomalies: Sequence[Anomaly] | None = None  # with no span either, they are detected
    client: str | None = None
    platform: str | None = None
    holidays: Sequence[date] = ()
    now: datetime | None = None
    baseline_start: datetime | None = None
    segment: Mapping[str, Sequence[str]] | None = None

    def requests(self) -> list[Request]:
        """One for each scope if there is a span, and else one for each incident."""
        if self.span is not None:
            known = self.given_anomalies()
            return [self._request(scope, self.span).with_anomalies(known) for scope in self.scopes]
        known = self.detected() if self.anomalies is None else self.given_anomalies()
        begun = [anomaly for anomaly in known if anomaly.start < self._clock]
        return [
            self._request(incident.scope, incident.span).with_anomalies(known, incident)
            for incident in group_anomalies(begun, self._clock)
        ]

    def only_request(self) -> Request:
        if self.span is not None and len(self.scopes) > 1:
            raise InputError(
                f"The events are of {listed(self.scopes)}: choose one with client= and platform=."
            )
        requests = self.requests()
        if len(requests) != 1:
            raise InputError(
                f"There are {len(requests)} incidents, not one: "
                "give a start and end, or use analyze_incidents."
            )
        return requests[0]

    def detected(self, settings: DetectionSettings | None = None) -> list[Anomaly]:
        start, end = (self.span.start, self.span.end) if self.span else (None, None)
        monitors = (self.monitor(scope, settings or DetectionSettings()) for scope in self.scopes)
        return [anomaly for monitor in monitors for anomaly in find_anomalies(monitor, start, end)]

    def monitor(self, scope: Scope, settings: DetectionSettings) -> Monitor:
        return Monitor(
            Log(self.source, scope, settings.step, self._clock), self.zone, self.holidays, settings
        )

    @cached_property
    def scopes(self) -> list[Scope]:
        present = self.source.scopes()
        if not present:
            return [self._named_scope]
        chosen = [scope for scope in present if self._is_chosen(scope)]
        if not chosen:
            raise unknown_scope(Scope(self.client or "*", self.platform or "*"), present, "The log")
        return chosen

    @cached_property
    def _clock(self) -> datetime:
        return self.now or datetime.now(UTC)

    @property
    def _named_scope(self) -> Scope:
        return Scope(self.client or DEFAULT_SCOPE.client, self.platform or DEFAULT_SCOPE.platform)

    def _is_chosen(self, scope: Scope) -> bool:
        return self.client in (None, scope.client) and self.platform in (None, scope.platform)

    def given_anomalies(self) -> list[Anomaly]:
        anomalies = [each for each in self.anomalies or () if _may_be_same(each.scope, self._named_scope)]
        scope_of = _match_scopes({anomaly.scope for anomaly in anomalies}, self.scopes)
        return list(distinct(replace(each, scope=scope_of[each.scope]) for each in anomalies).values())

    def _request(self, scope: Scope, span: Span) -> Request:
        return Request(
            span,
            scope,
            self.zone,
            self.settings,
            holidays=self.holidays,
            now=self._clock,
            baseline_start=self.baseline_start,
            segment=self.segment,
        )


@contextmanager
def one_off(
    events: Any,
    start: Time | None = None,
    end: Time | None = None,
    *,
    anomalies: Any = None,
    timezone: str | tzinfo = "UTC",
    now: Time | None = None,
    goals: Sequence[str] | None = None,
    value: str | None = None,
    rank: str | None = None,
    session_gap: timedelta | str | None = None,
    holidays: Sequence[Any] | None = None,
    baseline_start: Time | None = None,
    segment: Mapping[str, Any] | None = None,
    **reading: Any,
) -> Iterator[OneOff]:
    """Check and convert what a person typed. The cheap checks come before any file is read."""
    zone, day_first = parse_zone(timezone), reading.get("day_first")

    def typed_time(value: Time | None) -> datetime | None:
        return None if value is None else parse_time(value, zone, day_first)

    span = _typed_span(start, end, zone, day_first)
    settings = typed(AnalysisSettings, goals=_as_list(goals), value=value, rank=rank, session_gap=session_gap)
    days = [parse_time(day, zone, day_first).astimezone(zone).date() for day in _as_list(holidays)]
    if _is_path(anomalies):
        anomalies = read_anomaly_file(anomalies, zone, day_first)
    elif anomalies is not None:
        anomalies = frame_anomalies(anomalies, zone, day_first)
    is_files = _is_path(events) or (isinstance(events, list | tuple) and events and _is_path(events[0]))
    with closing((open_files if is_files else frame_source)(events, zone, value=value, **reading)) as source:
        yield OneOff(
            source,
            zone,
            settings,
            span,
            anomalies,
            client=reading.get("client"),
            platform=reading.get("platform"),
            holidays=days,
            now=typed_time(now),
            baseline_start=typed_time(baseline_start),
            segment=segment and {name: _as_texts(values) for name, values in segment.items()},
        )


def _typed_span(start: Any, end: Any, zone: ZoneInfo, day_first: bool | None) -> Span | None:
    if start is None and end is None:
        return None
    if start is None or end is None:
        raise InputError("A window needs both a start and an end.")
    span = Span(parse_time(start, zone, day_first), parse_time(end, zone, day_first))
    if span.length == timedelta():
        raise InputError("The end is the same as the start, so the window is empty: give a later end.")
    return span


def _match_scopes(of_anomalies: set[Scope], of_events: list[Scope]) -> dict[Scope, Scope]:
    """A side that names no client or platform fits the other, as long as only one reading is possible."""
    matched: dict[Scope, Scope] = {}
    for scope in sorted(of_anomalies):
        fitting = [scope] if scope in of_events else [each for each in of_events if _may_be_same(scope, each)]
        if not fitting:
            raise unknown_scope(scope, of_events, "The log")
        if len(fitting) > 1 or fitting[0] in matched.values():
            raise InputError(
                f"The anomalies are of {listed(sorted(of_anomalies))} and the events of {listed(of_events)}. "
                "Give both the same client and platform columns, or choose with --client and --platform."
            )
        matched[scope] = fitting[0]
    return matched


def _may_be_same(first: Scope, second: Scope) -> bool:
    parts = zip(first, second, DEFAULT_SCOPE, strict=True)
    return all(ours == theirs or unnamed in (ours, theirs) for ours, theirs, unnamed in parts)


def _is_path(value: Any) -> bool:
    return isinstance(value, str | PathLike)


def _as_texts(values: Any) -> list[str]:
    """One value or several, spelt as a log's are."""
    several = values if isinstance(values, list | tuple | set) else [values]
    return [as_text(each) or MISSING for each in several]


def _as_list(values: Any) -> list[Any]:
    return [] if values is None else [values] if isinstance(values, str) else list(values)
