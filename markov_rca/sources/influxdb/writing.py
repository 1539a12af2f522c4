"""Writing anomalies to InfluxDB in the schema that the source reads."""

import json
import time
from collections.abc import Iterable
from contextlib import closing, suppress
from datetime import timedelta
from typing import Any
from urllib.parse import quote

from influxdb_client import Point

from markov_rca.errors import InputError, MarkovRcaError
from markov_rca.settings.sources import InfluxAnomalies
from markov_rca.sources.influxdb.client import (
    EXACT_END,
    EXACT_NAMES,
    WRITTEN_AT,
    Influx,
    Measurement,
    MissingDatabaseError,
    quoted,
)
from markov_rca.values import Anomaly, to_ns

_BATCH_POINTS = 5_000


def write_anomalies(settings: InfluxAnomalies, anomalies: Iterable[Anomaly]) -> None:
    """Writing an anomaly again updates it for whoever reads it through our source."""
    if settings.format != "intervals":
        raise InputError("Anomalies cannot be written as level changes: set anomalies.format to intervals.")
    with closing(Influx(settings)) as influx:
        try:
            types = Measurement(influx, settings).field_types
        except MissingDatabaseError:
            types = {}
            # Only InfluxDB 1 takes this, from an admin. 3 needs none, and else the write will say why.
            with suppress(MarkovRcaError):
                list(influx.query(f"CREATE DATABASE {quoted(settings.database)}", method="POST"))
        lines = [_line(anomaly, settings, types) for anomaly in anomalies]
        for start in range(0, len(lines), _BATCH_POINTS):
            influx.write(lines[start : start + _BATCH_POINTS])


def _revision(anomaly: Anomaly) -> str:
    """A tag that makes news a new point: of two points with one time and tags, InfluxDB 3 may keep either."""
    if anomaly.end:
        return f"closed-{(anomaly.end - anomaly.start).total_seconds():.0f}s"
    return f"firing-{((anomaly.confirmed_at or anomaly.start) - anomaly.start) // timedelta(hours=1)}h"


def _line(anomaly: Anomaly, settings: InfluxAnomalies, types: dict[str, str]) -> str:
    names = settings.fields
    point = Point(settings.measurement).time(to_ns(anomaly.start))
    tags = {"event": anomaly.event, "previous": anomaly.previous or "", **anomaly.scope._asdict()}
    changed = {role: value for role, value in tags.items() if "\\" in value or not value.isprintable()}
    for role, value in tags.items():
        point.tag(getattr(names, role, None) or role, quote(value) if role in changed else value)
    point.tag("revision", _revision(anomaly)).field(WRITTEN_AT, time.time_ns())
    point.field(EXACT_NAMES, json.dumps(changed) if changed else None)
    point.field("segment", json.dumps(dict(anomaly.segment)) if anomaly.segment else None)
    point.field("is_detected", anomaly.is_detected or None)
    end_us = to_ns(anomaly.end) // 1000 if anomaly.end else 0
    fields: dict[str, Any] = {
        names.end or "end": end_us // 1000,
        EXACT_END: end_us,
        "confirmed_at": anomaly.confirmed_at and to_ns(anomaly.confirmed_at) // 10**6,
        "expected": None if anomaly.expected is None else float(anomaly.expected),
        "observed": None if anomaly.observed is None else float(anomaly.observed),
    }
    if names.start not in (None, "time"):
        fields[str(names.start)] = to_ns(anomaly.start) // 10**6
    for name, number in fields.items():
        if number is not None:  # a field keeps the type that it was first written with
            kind = types.get(name)
            point.field(
                name, float(number) if kind == "float" else round(number) if kind == "integer" else number
            )
    return str(point.field("direction", anomaly.direction).to_line_protocol())
