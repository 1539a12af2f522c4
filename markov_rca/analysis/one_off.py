"""Working out what a one-off call asks for: which scopes, and which windows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta
from functools import cached_property
from typing import Any
from zoneinfo import ZoneInfo

from markov_rca.analysis.request import Request
from markov_rca.errors import InputError
from markov_rca.incidents import distinct, group_anomalies
from markov_rca.settings.analysis import AnalysisSettings
from markov_rca.settings.detection import DetectionSettings
from markov_rca.sources.base import EventSource, unknown_scope
from markov_rca.sources.layout import listed
from markov_rca.times import parse_time
from markov_rca.values import DEFAULT_SCOPE, Anomaly, Scope, Span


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
    segment: Mapping[str, str] | None = None

    def requests(self) -> list[Request]:
        """One for each scope if there is a span, and else one for each incident."""
        if self.span is not None:
            known = self._given_anomalies()
            return [self._request(scope, self.span, known) for scope in self.scopes]
        known = self.detected() if self.anomalies is None else self._given_anomalies()
        begun = [anomaly for anomaly in known if anomaly.start < self._clock]
        return [
            replace(
                self._request(incident.scope, incident.span, known),
                anomalies=incident.anomalies,
                incident_id=incident.id,
            )
            for incident in group_anomalies(begun, self._clock)
        ]

    def detected(self, settings: DetectionSettings | None = None) -> list[Anomaly]:
        from markov_rca.analysis.detecting import find_anomalies

        settings = settings or DetectionSettings()
        return [
            anomaly
            for scope in self.scopes
            for anomaly in find_anomalies(
                self.source, scope, self.span, self.zone, settings, self.holidays, self._clock
            )
        ]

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

    def _given_anomalies(self) -> list[Anomaly]:
        anomalies = [each for each in self.anomalies or () if _may_be_same(each.scope, self._named_scope)]
        scope_of = _match_scopes({anomaly.scope for anomaly in anomalies}, self.scopes)
        return list(distinct(replace(each, scope=scope_of[each.scope]) for each in anomalies).values())

    def _request(self, scope: Scope, span: Span, anomalies: Sequence[Anomaly]) -> Request:
        known = [anomaly for anomaly in anomalies if anomaly.scope == scope]
        return Request(
            span=span,
            scope=scope,
            zone=self.zone,
            settings=self.settings,
            anomalies=[anomaly for anomaly in known if anomaly.span_as_of(self._clock).overlaps(span)],
            known_anomalies=known,
            holidays=self.holidays,
            now=self._clock,
            baseline_start=self.baseline_start,
            segment=self.segment,
        )


def typed_span(start: Any, end: Any, zone: ZoneInfo, day_first: bool | None) -> Span | None:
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
