"""Taking anomalies in: remembering them, and opening, growing and merging incidents."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime, timedelta
from math import isfinite

import sqlalchemy as sa

from markov_rca.incidents import (
    REOPEN_WITHIN,
    Incident,
    anomaly_id,
    distinct,
    group_anomalies,
    incident_of,
    updated,
)
from markov_rca.settings.root import Settings
from markov_rca.store.anomalies import begun_between, members_of, of_scope, touching
from markov_rca.store.database import Store
from markov_rca.store.incidents import save_incidents
from markov_rca.store.schema import storable_text
from markov_rca.values import Anomaly, Scope

_RETRIES_LAST = timedelta(minutes=15)
SENDER_WAIT_SECONDS = 2  # for a locked store: a sender tries again after a refusal, but may time out


def take_in(
    connection: sa.Connection,
    anomalies: Iterable[Anomaly],
    now: datetime,
    longest: timedelta,
    is_wanted: bool,
) -> set[Scope]:
    heard = distinct(map(_as_stored, anomalies))
    if not heard:
        return set()
    starts = [each.start for each in heard.values()]
    known = begun_between(connection, min(starts), max(starts))
    news: dict[Scope, dict[str, Anomaly]] = defaultdict(dict)
    for key, anomaly in heard.items():
        latest = updated(known[key], anomaly) if key in known else anomaly
        if latest != known.get(key):
            news[anomaly.scope][key] = latest
    for scope, of_one_scope in news.items():
        save_incidents(connection, _changed(connection, scope, of_one_scope, now, longest), is_wanted)
    return set(news)


def longest_incident(settings: Settings) -> timedelta:
    """An anomaly that begins later opens another incident, since an accepted one would lose it."""
    return min(settings.pipeline.longest_incident, settings.detection.accept_after)


def with_known_starts(connection: sa.Connection, anomalies: list[Anomaly]) -> list[Anomaly]:
    """An alert rebuilt from level changes seems to begin later once InfluxDB has dropped its first points."""
    if not anomalies:
        return []
    starts = [each.start for each in anomalies]
    known = defaultdict(list)
    for members in members_of(connection, touching(min(starts), max(starts))).values():
        for each in members:
            known[each.scope, each.event].append(each)

    def start_of(anomaly: Anomaly) -> datetime:
        for each in known[anomaly.scope, anomaly.event]:
            if each.start < anomaly.start < (each.end or each.confirmed_at or each.start):
                return each.start
        return anomaly.start

    return [replace(each, start=start_of(each)) for each in anomalies]


def _changed(
    connection: sa.Connection, scope: Scope, news: dict[str, Anomaly], now: datetime, longest: timedelta
) -> list[Incident]:
    """The incidents that the news opens or alters."""
    starts = [each.start for each in news.values()]
    nearby = of_scope(scope) & touching(min(starts) - longest - REOPEN_WITHIN, max(starts) + longest)
    unplaced = dict(news)
    known = [
        incident_of(incident_id, [unplaced.pop(anomaly_id(each), each) for each in members], now)
        for incident_id, members in members_of(connection, nearby).items()
    ]
    return [
        incident
        for incident in group_anomalies(unplaced.values(), now, longest, known)
        if incident.absorbed or any(anomaly_id(each) in news for each in incident.anomalies)
    ]


def _as_stored(anomaly: Anomaly) -> Anomaly:
    """As it will be read back, or it would be news on every pass."""

    def finite(number: float | None) -> float | None:
        return number if number is not None and isfinite(number) else None

    return replace(
        anomaly,
        scope=Scope(*map(storable_text, anomaly.scope)),
        event=storable_text(anomaly.event),
        previous=anomaly.previous and storable_text(anomaly.previous),
        expected=finite(anomaly.expected),
        observed=finite(anomaly.observed),
    )


def record_alerts(
    store: Store, settings: Settings, anomalies: list[Anomaly], now: datetime, may_reopen: bool = True
) -> set[Scope]:
    """Store alerts that may arrive twice, or out of order. Returns the scopes where something was news."""
    if not anomalies:
        return set()
    # Two rules on one event can start together. The anomaly lasts while either fires.
    firing = {anomaly_id(each) for each in anomalies if each.end is None}
    anomalies = [each for each in anomalies if each.end is None or anomaly_id(each) not in firing]
    starts = [each.start for each in anomalies]
    with store.transaction(SENDER_WAIT_SECONDS) as connection:
        known = begun_between(connection, min(starts), max(starts))
        news = [
            each for each in anomalies if not _is_echo(each, known.get(anomaly_id(each)), now, may_reopen)
        ]
        return take_in(connection, news, now, longest_incident(settings), is_wanted=True)


def _is_echo(alert: Anomaly, known: Anomaly | None, now: datetime, may_reopen: bool) -> bool:
    """A repeated all-clear, or a "firing" that its all-clear overtook."""
    if known is None or known.end is None:
        return False
    if alert.end is not None:
        return alert.end == known.end
    return not may_reopen or now - (known.confirmed_at or known.end) < _RETRIES_LAST
