"""Anomalies from InfluxDB: as intervals, or rebuilt from the level changes of Kapacitor and checks."""

import json
import logging
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from difflib import get_close_matches
from itertools import pairwise
from operator import itemgetter
from zoneinfo import ZoneInfo

from markov_rca.errors import InputError
from markov_rca.settings.sources import InfluxAnomalies
from markov_rca.sources.anomalies import find_anomaly_columns, to_anomalies, touching
from markov_rca.sources.base import OnBadAnomaly
from markov_rca.sources.documents import to_frame
from markov_rca.sources.field_names import listed
from markov_rca.sources.influxdb.client import (
    EXACT_END,
    EXACT_NAMES,
    WRITTEN_AT,
    Influx,
    Measurement,
    Row,
    literal,
    quoted,
)
from markov_rca.sources.timestamps import TimeReader
from markov_rca.values import Anomaly, duration_ns, to_ns

_FALLBACKS = {"event": ("_check_name", "alertName"), "start": ("time",), "end": ("time",)}
_KNOWN_LEVELS = ("ok", "info", "warn", "warning", "crit", "critical", "unknown")
_OF_ALERTS = re.compile("(?i)anomal|alert|incident|^statuses$")

log = logging.getLogger(__name__)


class InfluxSource:
    def __init__(self, settings: InfluxAnomalies, zone: ZoneInfo) -> None:
        self._settings, self._zone = settings, zone
        self._influx = Influx(settings)

    def read(self, since: datetime, until: datetime, on_bad: OnBadAnomaly | None = None) -> list[Anomaly]:
        measurement = self._measurement()
        if not measurement.field_types:
            return []
        first, last = to_ns(since - self._settings.look_back), to_ns(until)
        latest = max(last, to_ns(datetime.now(UTC)))
        if self._settings.format == "levels":
            rows = list(intervals_from_levels(measurement, self._settings, first, last, latest))
        else:
            rows = self._intervals(measurement, first, last, latest)
        if not rows:
            return []
        anomalies = to_anomalies(to_frame(rows, rows[0]), TimeReader(self._zone), measurement.where, on_bad)
        # Written again under other tags, such as status=resolved, an alert is still the same one.
        anomalies.sort(
            key=lambda anomaly: (
                anomaly.end is not None,
                anomaly.end or anomaly.confirmed_at or anomaly.start,
            )
        )
        return touching(
            {(a.scope, a.event, a.previous, a.start): a for a in anomalies}.values(), since, until
        )

    def close(self) -> None:
        self._influx.close()

    def _measurement(self) -> Measurement:
        """It does not exist until the first anomaly. But a wrong name must not pass for a quiet week."""
        measurement, name = Measurement(self._influx, self._settings), self._settings.measurement
        if not measurement.field_types:
            known = [row["name"] for row in self._influx.query("SHOW MEASUREMENTS LIMIT 1000")]
            missing = f"{self._influx.name} has no measurement {name!r} in {self._settings.database!r}"
            alike = [each for each in known if _OF_ALERTS.search(each)] or get_close_matches(name, known)
            if alike and name not in known:
                raise InputError(f"{missing}, only {listed(alike)}: check anomalies.measurement.")
            log.warning("%s yet, so there are no anomalies.", missing)
        return measurement

    def _intervals(self, measurement: Measurement, first: int, last: int, latest: int) -> list[Row]:
        columns = find_anomaly_columns(measurement.names, self._settings.fields, {"start": ("time",)})
        # Where a field holds the start, the point itself may have been written any time later.
        points = measurement.points(first, last if columns["start"] == "time" else latest)
        rows: dict[object, Row] = {}
        for number, point in enumerate(sorted(points, key=lambda point: point.get(WRITTEN_AT) or 0)):
            row = {role: point.get(column) for role, column in columns.items()}
            if isinstance(exact := point.get(EXACT_END), int) and exact // 1000 == row["end"]:
                row["end"] = exact
            row |= json.loads(point.get(EXACT_NAMES) or "{}")
            identity = tuple(row.get(role) for role in ("client", "platform", "event", "previous", "start"))
            rows[identity if point.get(WRITTEN_AT) else number] = row
        return list(rows.values())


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

    fired: dict[tuple[object, ...], list[Row]] = defaultdict(list)
    for point in measurement.points(first, latest, f"{quoted(level)} =~ {firing}"):
        fired[tuple(point.get(key) for key in keys)].append(point)
    if not fired:
        _refuse_unknown_levels(measurement, level, settings, last)
    for series, points in fired.items():
        same = " AND ".join(
            f"{quoted(key)} = {literal(value)}" for key, value in zip(keys, series, strict=True)
        )
        label: Row = {role: series[keys.index(column)] for role, column in labels.items()}
        points.sort(key=itemgetter("time"))
        while points and (start := points[0]["time"]) <= last:
            calm = measurement.points(start + 1, latest, f"{quoted(level)} !~ {firing} AND {same}", most=1)
            if not calm:
                # A writer that records only changes, as Chronograf's rules do, confirms by its silence.
                runs = (points, measurement.points(first, start, same, most=3))
                repeats = any(a[level] == b[level] for run in runs for a, b in pairwise(run))
                confirmed_at = points[-1]["time"] if repeats else to_ns(datetime.now(UTC))
                yield {**label, "start": start, "end": None, "confirmed_at": confirmed_at}
                break
            yield {**label, "start": start, "end": calm[0]["time"], "confirmed_at": None}
            points = points[bisect_left(points, calm[0]["time"], key=itemgetter("time")) :]


def _refuse_unknown_levels(
    measurement: Measurement, level: str, settings: InfluxAnomalies, last: int
) -> None:
    """Levels such as 0 and 3 would never fire, which would pass for a quiet week."""
    known = {*_KNOWN_LEVELS, *map(str.lower, settings.firing_levels)}
    is_default = "firing_levels" not in settings.model_fields_set
    for point in measurement.points(last - duration_ns(settings.look_back), last, most=1):
        value = point.get(level)
        if value is not None and (not isinstance(value, str) or (is_default and value.lower() not in known)):
            raise InputError(
                f"{measurement.where} has the level {str(value)[:40]!r}: levels must be text, "
                "and anomalies.firing_levels must list those that mean an alert."
            )


def _any_of(words: Iterable[str]) -> str:
    return "/(?i)^(" + "|".join(re.sub(r"[^\w ]", r"\\\g<0>", word) for word in words) + ")$/"
