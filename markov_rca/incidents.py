"""Grouping anomalies that overlap in time into incidents."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from itertools import pairwise

from markov_rca.values import Anomaly, Scope, Span

LONGEST_INCIDENT = timedelta(hours=24)  # anomalies that begin later than this open another
ACCEPT_AFTER = timedelta(days=4)  # by default, the longest that a fault is followed
REOPEN_WITHIN = timedelta(minutes=45)  # a fault that is back sooner was never over
CLOCK_SKEW = timedelta(minutes=5)  # how far upstream's clock may be ahead of ours


@dataclass(frozen=True)
class Incident:
    id: str
    scope: Scope
    anomalies: tuple[Anomaly, ...]  # by start, then event
    span: Span  # the window to analyse; it ends now at the latest
    is_open: bool  # an anomaly is firing
    absorbed: tuple[str, ...] = ()  # the ids of known incidents that have merged into this one

    @property
    def is_detected(self) -> bool:
        """Nothing but our own detection has raised it."""
        return all(each.is_detected for each in self.anomalies)


def anomaly_id(anomaly: Anomaly) -> str:
    """The same for every delivery of one alert, whatever it says of the end."""
    identity = [*anomaly.scope, anomaly.event, anomaly.start.astimezone(UTC).isoformat()]
    identity += [anomaly.previous] if anomaly.previous else []
    return hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:16]


def updated(known: Anomaly, news: Anomaly) -> Anomaly:
    """What to believe after hearing of an anomaly again. A stale "firing" cannot undo an all-clear."""
    confirmed_at = max(filter(None, (known.confirmed_at, news.confirmed_at)), default=None)
    is_stale = news.end is None and known.end and not (news.confirmed_at and news.confirmed_at > known.end)
    return replace(known if is_stale else news, confirmed_at=confirmed_at)


def distinct(anomalies: Iterable[Anomaly]) -> dict[str, Anomaly]:
    """By id, in UTC. Of an anomaly's several rows the latest end counts, whatever their order."""
    by_id: dict[str, Anomaly] = {}
    for anomaly in sorted(
        map(_in_utc, anomalies), key=lambda each: (each.end is None, each.end or each.start)
    ):
        key = anomaly_id(anomaly)
        by_id[key] = updated(by_id[key], anomaly) if key in by_id else anomaly
    return by_id


def incident_of(
    incident_id: str, anomalies: Iterable[Anomaly], now: datetime, accept_after: timedelta = ACCEPT_AFTER
) -> Incident:
    members = tuple(sorted(anomalies, key=lambda each: (each.start, each.event)))
    start = members[0].start
    end = min(max(each.span_as_of(now).end for each in members), start + accept_after, max(now, start))
    is_open = any((ended := each.end_as_of(now)) is None or ended > now for each in members)
    return Incident(incident_id, members[0].scope, members, Span(start, end), is_open)


def group_anomalies(
    anomalies: Iterable[Anomaly],
    now: datetime | None = None,
    longest: timedelta = LONGEST_INCIDENT,
    known: Iterable[Incident] = (),
) -> list[Incident]:
    """The incidents, by start. A new one takes the id of its first anomaly.

    `known` incidents keep their ids and members, and may grow. Where they merge, the oldest survives.
    """
    now = now or datetime.now(UTC)
    pieces = [_Group.of(each.anomalies, now, [each.id]) for each in known]
    pieces += [_Group.of([each], now, []) for each in distinct(anomalies).values()]
    _join_repeats(pieces, now)
    groups: dict[Scope, list[_Group]] = defaultdict(list)
    for piece in sorted(pieces, key=lambda each: (each.start, each.start == each.end, each.members[0].event)):
        of_scope = groups[piece.members[0].scope]
        # Two groups can overlap only where the limit on length has parted them, so two are enough to try.
        host = next((each for each in of_scope[-2:] if each.can_take(piece, longest)), None)
        if host:
            host.take(piece)
        else:
            of_scope.append(piece)
    found = [group.incident(now) for of_scope in groups.values() for group in of_scope]
    return sorted(found, key=lambda each: (each.span.start, each.scope))


@dataclass
class _Group:
    start: datetime
    last_start: datetime
    end: datetime
    members: list[Anomaly]
    known_ids: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, anomalies: Iterable[Anomaly], now: datetime, known_ids: list[str]) -> _Group:
        members = list(anomalies)
        starts = [each.start for each in members]
        ends = [each.end_as_of(now) or max(now, each.start) + CLOCK_SKEW for each in members]
        return cls(min(starts), max(starts), max(ends), members, known_ids)

    def can_take(self, later: _Group, longest: timedelta) -> bool:
        return later.start < self.end and later.last_start < self.start + longest

    def take(self, later: _Group) -> None:
        self.last_start = max(self.last_start, later.last_start)
        self.end = max(self.end, later.end)
        self.members += later.members
        self.known_ids += later.known_ids

    def incident(self, now: datetime) -> Incident:
        survivor, *absorbed = self.known_ids or [anomaly_id(self.members[0])]
        return replace(incident_of(survivor, self.members, now), absorbed=tuple(absorbed))


def _join_repeats(pieces: list[_Group], now: datetime) -> None:
    """Stretch each piece to overlap the next firing of any of its alerts, if that comes soon."""
    firings = defaultdict(list)
    for piece in pieces:
        for each in piece.members:
            firings[each.scope, each.event, each.previous, each.direction].append(
                (each.span_as_of(now), piece)
            )
    for of_alert in firings.values():
        for (earlier, piece), (later, _) in pairwise(sorted(of_alert, key=lambda firing: firing[0])):
            if later.start - earlier.end < REOPEN_WITHIN:
                piece.end = max(piece.end, later.start + timedelta.resolution)


def _in_utc(anomaly: Anomaly) -> Anomaly:
    # Times of one zone compare by the wall clock, which is wrong in the hour that repeats.
    return replace(
        anomaly,
        start=anomaly.start.astimezone(UTC),
        end=anomaly.end and anomaly.end.astimezone(UTC),
        confirmed_at=anomaly.confirmed_at and anomaly.confirmed_at.astimezone(UTC),
    )
