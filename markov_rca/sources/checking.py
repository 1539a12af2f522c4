"""What `check` tests: each source, and whether the anomalies and the events belong together."""

import json
from collections import defaultdict
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Literal, Self
from zoneinfo import ZoneInfo

from markov_rca.columns import EVENT, USER
from markov_rca.errors import InputError, MarkovRcaError
from markov_rca.quality import QualityLog
from markov_rca.settings.sources import AnomalySettings, DetectedAnomalies, EventSettings
from markov_rca.sources.base import EventSource, unknown_scope
from markov_rca.sources.documents import values_at
from markov_rca.sources.field_names import MissingFieldError, listed
from markov_rca.sources.ids import usable_ids
from markov_rca.sources.layout import NANOSECONDS, Layout
from markov_rca.sources.mongodb.collection import EventCollection
from markov_rca.sources.mongodb.connection import explained_errors, server_name
from markov_rca.sources.mongodb.filters import sorting_texts
from markov_rca.sources.mongodb.namespaces import Namespace
from markov_rca.sources.mongodb.source import MongoSource
from markov_rca.sources.opening import open_anomalies, open_events
from markov_rca.sources.tables import TableSource, covering
from markov_rca.values import Anomaly, Scope, Span

_RECENT = timedelta(weeks=5)
_WEEK = timedelta(weeks=1)
_ALERTS_TRIED = 5
_TIME_TYPES = {"datetime": "dates", "str": "text", "int": "numbers", "Int64": "numbers", "float": "numbers"}


@dataclass(frozen=True)
class CheckResult:
    level: Literal["ok", "warning", "error"]
    text: str
    exit_status: int = 0

    @classmethod
    def of(cls, error: MarkovRcaError) -> Self:
        return cls("error", str(error), error.exit_status)


def _described(layout: Layout) -> str:
    roles = [f"{role} in {listed(fields)}" for role, fields in layout.roles.items() if role != NANOSECONDS]
    export = f"a {layout.vendor.name} export; " if layout.vendor else ""
    return f"{export}{'; '.join(roles)}; attributes {listed(layout.attributes, 24) or 'none'}"


def check_sources(
    events: EventSettings, anomalies: AnomalySettings | None, zone: ZoneInfo
) -> Generator[CheckResult, None, list[Scope]]:
    """One source's failure does not keep the other from being tested. Returns the events' scopes."""
    extents: dict[Scope, Span] = {}
    with ExitStack() as opened:
        try:
            source = opened.enter_context(closing(open_events(events, zone)))
            extents = yield from _check_events(source)
        except MarkovRcaError as error:
            yield CheckResult.of(error)
        if anomalies is None or isinstance(anomalies, DetectedAnomalies):
            return list(extents)
        try:
            alerts = yield from _check_anomalies(anomalies, zone, covering(list(extents.values())))
            if extents:
                yield from _check_together(alerts, source, extents)
        except MarkovRcaError as error:
            yield CheckResult.of(error)
    return list(extents)


def _check_events(source: EventSource) -> Generator[CheckResult, None, dict[Scope, Span]]:
    if isinstance(source, TableSource):
        for layout in dict.fromkeys(_described(table.layout) for table in source.tables):
            yield CheckResult("ok", f"Fields: {layout}.")
        if source.skipped:
            yield CheckResult("warning", f"Skipped, as no event logs: {listed(source.skipped, 6)}.")
        if broken := [table.unreadable for table in source.tables if table.unreadable.rows]:
            rows = sum(each.rows for each in broken)
            yield CheckResult("warning", f"{rows:,} rows are unreadable. The first is {broken[0].first}.")
    else:
        assert isinstance(source, MongoSource)
        yield from _check_collections(source)
    extents = {}
    for scope in source.scopes():
        with suppress(InputError):  # the collection's own check has said why
            if extent := source.extent(scope):
                extents[scope] = extent
    if whole := covering(list(extents.values())):
        yield CheckResult(
            "ok", f"Events of {listed(extents, 6)}, from {_shown(whole.start)} to {_shown(whole.end)}."
        )
        if young := [scope for scope, extent in extents.items() if extent.length < _WEEK]:
            yield CheckResult(
                "warning", f"Under a week of events, so no baseline yet, for {listed(young, 6)}."
            )
    return extents


def _check_anomalies(
    settings: AnomalySettings, zone: ZoneInfo, events: Span | None
) -> Generator[CheckResult, None, list[Anomaly]]:
    now = datetime.now(UTC)
    since = (min(events.end, now) if events else now) - _RECENT
    errors: list[InputError] = []
    with closing(open_anomalies(settings, zone)) as source:
        alerts = source.read(since, now, lambda scope, error: errors.append(error))
    yield from map(CheckResult.of, errors[:_ALERTS_TRIED])
    firing = sum(alert.end_as_of(now) is None for alert in alerts)
    yield CheckResult(
        "ok", f"Anomalies since {_shown(since)}: {len(alerts):,}, of which {firing:,} still fire."
    )
    return alerts


def _check_together(
    alerts: list[Anomaly], source: EventSource, extents: dict[Scope, Span]
) -> Iterator[CheckResult]:
    if strangers := sorted({alert.scope for alert in alerts} - extents.keys()):
        more = f" So it is with {listed(strangers[1:], 6)}." if strangers[1:] else ""
        yield CheckResult.of(
            InputError(f"{unknown_scope(strangers[0], list(extents), 'The event source')}{more}")
        )
    latest = {(alert.scope, alert.event): alert for alert in alerts if alert.scope in extents}
    for alert in list(latest.values())[-_ALERTS_TRIED:]:
        days = (alert.start, alert.start - _WEEK)
        spans = [Span(day - _WEEK / 14, day + _WEEK / 14) for day in days]
        batches = (batch for span in spans for batch in source.read(alert.scope, span, QualityLog(), False))
        names = {name for batch in batches for name in batch[EVENT].drop_nulls().unique()}
        if names and alert.event not in names:
            yield CheckResult(
                "warning",
                f"An anomaly is on {alert.event[:60]!r}, but the events of {str(alert.scope)!r} then are "
                f"{listed(sorted(names), 8)}: if one of them is meant, rename it under events.names.",
            )


def _shown(time: datetime) -> str:
    return f"{time:%Y-%m-%d %H:%M} UTC"


def _check_collections(source: MongoSource) -> Iterator[CheckResult]:
    """What many collections have in common is said once."""
    said: dict[CheckResult, list[Namespace]] = defaultdict(list)
    commands = []
    with explained_errors(source.settings):
        namespaces = [namespace for namespace, _ in source.namespaces()]
        yield CheckResult("ok", f"Connected to {server_name(source.settings)}.")
        for namespace in namespaces:
            try:
                events = source.collection(namespace)
            except InputError as error:
                is_other_data = isinstance(error, MissingFieldError) and error.role == EVENT
                if is_other_data:
                    said[CheckResult("warning", "no event field, so passed over")].append(namespace)
                else:
                    yield CheckResult.of(error)
                continue
            for result in _results(events) if events else [CheckResult("warning", "empty")]:
                said[result].append(namespace)
            if events and events.is_indexed is False:
                commands.append(_index_command(namespace, events))
    for result, where in said.items():
        yield CheckResult(result.level, f"{listed(where, 3)}: {result.text}.")
    if commands:
        advice = "With no index on the time, each read scans the whole collection. Run in mongosh:"
        yield CheckResult("warning", "\n".join([advice, *commands]))


def _results(events: EventCollection) -> Iterator[CheckResult]:
    times = values_at(events.sample, events.time_field, {})
    types = sorted({_TIME_TYPES[name] for time in times if (name := type(time).__name__) in _TIME_TYPES})
    yield CheckResult("ok", _described(events.layout))
    yield CheckResult(
        "ok", f"times are stored as {' and '.join(types)}{', and indexed' if events.is_indexed else ''}"
    )

    rows, unreadable = events.sample_rows, events.unreadable_in_sample
    if unreadable.rows:
        yield CheckResult("warning", f"some times are unreadable, such as {unreadable.first}")
    if usable_ids(rows[USER]).null_count() > len(rows) / 5 and "known_user" not in rows:
        yield CheckResult("warning", "over a fifth of the events have no user id and will be dropped")
    blocks = sorting_texts(datetime.now(UTC).year)
    texts = [time for time in times if isinstance(time, str)]
    unsorted = [text for text in texts if not any(b["$gte"] <= text < b["$lt"] for b in blocks)]
    if len(unsorted) > len(times) / 2:
        yield CheckResult(
            "warning", "times spelled this way do not sort, so each read fetches them all: store dates"
        )


def _index_command(namespace: Namespace, events: EventCollection) -> str:
    keys = dict.fromkeys([*events.scope_fields.values(), events.time_field], 1)
    database, collection = map(json.dumps, namespace)
    return f"db.getSiblingDB({database}).getCollection({collection}).createIndex({json.dumps(keys)})"
