"""Taking in deploys, flags and campaigns: as people type them, as they are posted, and from InfluxDB."""

from collections.abc import Mapping
from contextlib import closing
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from pydantic import ValidationError

from markov_rca.errors import InputError, MarkovRcaError
from markov_rca.reporting.context import ChangeEvent
from markov_rca.settings.base import problems_in
from markov_rca.settings.sources import InfluxChanges
from markov_rca.sources.field_names import FieldNames
from markov_rca.times import parse_time
from markov_rca.values import Span, to_ns
lazy from markov_rca.sources.influxdb.client import Influx, Measurement

_KEYS = {
    "title": ("title", "summary", "text", "description", "message", "version"),
    "time": ("time", "timestamp", "at"),
    "kind": ("kind", "type"),
    "client": ("client",),
    "platform": ("platform",),
    "url": ("url", "link"),
}


def change_from(given: Any, zone: ZoneInfo, now: datetime) -> ChangeEvent:
    if not isinstance(given, Mapping):
        raise InputError('A change must be a JSON object, such as {"title": "Release 5.2"}.')
    filled = {key: value for key, value in given.items() if value is not None and str(value).strip()}
    names = FieldNames(list(filled), "The change")
    found = {role: filled[key] for role, usual in _KEYS.items() if (key := names.first(usual))}
    if nested := [role for role, value in found.items() if isinstance(value, dict | list)]:
        raise InputError(f"The change's {nested[0]} must be one value.")
    time = parse_time(found.pop("time"), zone) if "time" in found else now
    try:
        return ChangeEvent(time=time, **{role: str(value).strip() for role, value in found.items()})
    except ValidationError as error:
        raise InputError(f"The change's {problems_in(error)}") from None


def read_changes(
    source: InfluxChanges, span: Span, zone: ZoneInfo
) -> tuple[list[ChangeEvent], list[MarkovRcaError]]:
    """A point that cannot be read costs none of the others."""
    changes, problems = [], []
    try:
        with closing(Influx(source)) as influx:
            points = Measurement(influx, source).points(to_ns(span.start), to_ns(span.end))
    except MarkovRcaError as error:
        return [], [type(error)(str(error).replace(" anomalies.", " changes."))]
    for point in points:
        try:
            changes.append(change_from(point, zone, span.end))
        except InputError as error:
            problems.append(MarkovRcaError(f"In the measurement {source.measurement!r}: {error}"))
    return changes, problems
