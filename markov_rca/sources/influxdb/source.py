"""Anomalies from InfluxDB: as intervals, or rebuilt from the level changes of Kapacitor and checks."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from markov_rca.errors import InputError
from markov_rca.settings.sources import InfluxAnomalies
from markov_rca.sources.anomalies import find_anomaly_columns, to_anomalies, touching
from markov_rca.sources.base import OnBadAnomaly
from markov_rca.sources.documents import to_frame
from markov_rca.sources.influxdb.client import EXACT_END, Influx, Measurement, Row, quoted
from markov_rca.sources.layout import listed
from markov_rca.sources.timestamps import TimeReader
from markov_rca.values import Anomaly, duration_ns, to_ns

_FALLBACKS = {"event": ("_check_name", "alertName"), "start": ("time",), "end": ("time",)}
_KNOWN_LEVELS = ("ok", "info", "warn", "warning", "crit", "critical", "unknown")


class InfluxSource:
    def __init__(self, settings: InfluxAnomalies, zone: ZoneInfo) -> None:
        self._settings, self._zone = settings, zone
        self._influx = Influx(settings)

    def read(self, since: datetime, until: datetime, on_bad: OnBadAnomaly | None = None) -> list[Anomaly]:
        measurement = self._measurement()
        first, last = to_ns(since - self._settings.look_back), to_ns(until)
        latest = max(last, to_ns(datetime.now(UTC)))
        if self._settings.format == "levels":
            rows = list(intervals_from_levels(measurement, self._settings, first, last, latest))
        else:
            rows = list(self._intervals(measurement, first, last, latest))
        if not rows:
            return []
        anomalies = to_anomalies(to_frame(rows, rows[0]), TimeReader(self._zone), measurement.where, on_bad)
        # Written again under other tags, such as status=resolved, an alert is still the same one.
        anomalies.sort(key=lambda anomaly: (anomaly.end is not None, anomaly.end or anomaly.start))
        return touching({(a.scope, a.event, a.start): a for a in anomalies}.values(), since, until)

    def close(self) -> None:
        self._influx.close()

    def _measurement(self) -> Measurement:
        """A query of a missing measurement is only empty, which would pass for a quiet week."""
        measurement = Measurement(self._influx, self._settings)
        if not measurement.field_types:
            known = listed(row["name"] for row in self._influx.query("SHOW MEASUREMENTS LIMIT 100"))
            raise InputError(
                f"{self._influx.name} has no measurement {self._settings.measurement!r} in "
                f"{self._settings.database!r}{f', only {known}' if known else ''}: "
                "check anomalies.measurement, or write a first anomaly."
            )
        return measurement

    def _intervals(self, measurement: Measurement, first: int, last: int, latest: int) -> Iterator[Row]:
        columns = find_anomaly_columns(measurement.names, self._settings.fields, {"start": ("time",)})
        # Where a field holds the start, the point itself may have been written any time later.
        for point in measurement.points(first, last if columns["start"] == "time" else latest):
            row = {role: point.get(column) for role, column in columns.items()}
            if isinstance(exact := point.get(EXACT_END), int) and exact // 1000 == row["end"]:
                row["end"] = exact
            yield row


def intervals_from_levels(
    measurement: Measurement, settings: InfluxAnomalies, first: int, last: int, latest: int
) -> Iterator[Row]:
    """An alert lasts from a series' first firing point to its next point that is not.

    A check may write `ok` every minute, so only the first after each alert is fetched.
    """
    names = measurement.names
    columns = find_anomaly_columns(names, settings.fields, _FALLBACKS)
    level = names.require([settings.fields.level or "level"], "name it in anomalies.fields.level")
    labels = {role: columns[role] for role in ("event", "client", "platform") if role in columns}
    keys = list(dict.fromkeys([*(tag for tag in measurement.tags if tag != level), *labels.values()]))
    firing = _any_of(settings.firing_levels)

    fired: dict[tuple[object, ...], list[int]] = defaultdict(list)
    for point in measurement.points(first, latest, f"{quoted(level)} =~ {firing}"):
        fired[tuple(point.get(key) for key in keys)].append(point["time"])
    if not fired:
        _refuse_unknown_levels(measurement, level, settings, last)
    for series, times in fired.items():
        values = {f"v{index}": "" if value is None else value for index, value in enumerate(series)}
        same = [f"{quoted(key)} = ${name}" for key, name in zip(keys, values, strict=True)]
        is_calm = " AND ".join([f"{quoted(level)} !~ {firing}", *same])
        label: Row = {role: series[keys.index(column)] for role, column in labels.items()}
        times.sort()
        while times and times[0] <= last:
            calm = measurement.points(times[0] + 1, latest, is_calm, values, only_first=True)
            end = calm[0]["time"] if calm else None
            count = len(times) if end is None else bisect_left(times, end)
            yield {**label, "start": times[0], "end": end, "confirmed_at": None if end else times[-1]}
            times = times[count:]


def _refuse_unknown_levels(
    measurement: Measurement, level: str, settings: InfluxAnomalies, last: int
) -> None:
    """Levels such as 0 and 3 would never fire, which would pass for a quiet week."""
    known = {*_KNOWN_LEVELS, *map(str.lower, settings.firing_levels)}
    is_default = "firing_levels" not in settings.model_fields_set
    for point in measurement.points(last - duration_ns(settings.look_back), last, only_first=True):
        value = point.get(level)
        if value is not None and (not isinstance(value, str) or (is_default and value.lower() not in known)):
            raise InputError(
                f"{measurement.where} has the level {str(value)[:40]!r}: levels must be text, "
                "and anomalies.firing_levels must list those that mean an alert."
            )


def _any_of(words: Iterable[str]) -> str:
    return "/(?i)^(" + "|".join(re.sub(r"[^\w ]", r"\\\g<0>", word) for word in words) + ")$/"
