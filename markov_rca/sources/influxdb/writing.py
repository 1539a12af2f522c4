"""Writing anomalies to InfluxDB in the schema that the source reads."""

from collections.abc import Iterable
from contextlib import closing
from typing import Any

from influxdb_client import Point

from markov_rca.errors import InputError, MarkovRcaError
from markov_rca.settings.sources import InfluxAnomalies
from markov_rca.sources.influxdb.client import EXACT_END, Influx, Measurement, MissingDatabaseError, quoted
from markov_rca.values import Anomaly, to_ns

_BATCH_POINTS = 5_000


def write_anomalies(settings: InfluxAnomalies, anomalies: Iterable[Anomaly]) -> None:
    """An anomaly with the same scope, event and start is the same point, so writing it again updates it."""
    if settings.format != "intervals":
        raise InputError("Anomalies cannot be written as level changes: set anomalies.format to intervals.")
    with closing(Influx(settings)) as influx:
        try:
            list(influx.query("SHOW RETENTION POLICIES"))
        except MissingDatabaseError as missing:
            _create_database(influx, settings.database, missing)
        types = Measurement(influx, settings).field_types
        lines = [_line(anomaly, settings, types) for anomaly in anomalies]
        for start in range(0, len(lines), _BATCH_POINTS):
            influx.write(lines[start : start + _BATCH_POINTS])


def _create_database(influx: Influx, name: str, missing: MissingDatabaseError) -> None:
    try:
        list(influx.query(f"CREATE DATABASE {quoted(name)}", method="POST"))
    except MarkovRcaError:  # only InfluxDB 1 takes this statement, and only from an admin
        raise missing from None


def _line(anomaly: Anomaly, settings: InfluxAnomalies, types: dict[str, str]) -> str:
    names = settings.fields
    point = Point(settings.measurement).time(to_ns(anomaly.start))
    for role, value in {"event": anomaly.event, **anomaly.scope._asdict()}.items():
        point.tag(getattr(names, role) or role, value)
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
