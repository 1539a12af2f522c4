"""Rows of a table, wherever it was kept, as anomalies."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from itertools import chain
from typing import Any, Literal

import polars as pl

from markov_rca.amounts import read_amounts
from markov_rca.errors import InputError
from markov_rca.settings.sources import AnomalyFields
from markov_rca.sources.base import OnBadAnomaly
from markov_rca.sources.documents import as_object, text_column
from markov_rca.sources.field_names import FieldNames
from markov_rca.sources.masking import mask
from markov_rca.sources.timestamps import TimeReader
from markov_rca.times import AmbiguousDateError
from markov_rca.values import Anomaly, Scope

_USUAL_NAMES = {
    "event": ("event", "metric_name", "event_name", "metric"),
    "start": ("start", "start_anomaly", "start_time", "starts_at", "started_at"),
    "end": ("end", "end_anomaly", "end_time", "ends_at", "ended_at"),
    "client": ("client",),
    "platform": ("platform", "source_name"),
    "confirmed_at": ("confirmed_at",),
    "direction": ("direction",),
    "expected": ("expected",),
    "observed": ("observed",),
    "previous": ("previous",),
    "segment": ("segment",),
    "is_detected": ("is_detected",),
}
_DIRECTIONS: dict[str, Literal["down", "up"]] = {"down": "down", "up": "up"}
_NO_TIME = (
    r"(?i)^\s*(|0|0\.0|-|null|none|nan|nat|n/?a|open|ongoing|firing|0001-01-01.*|1970-01-01.00:00:00.*)\s*$"
)


def find_anomaly_columns(
    names: FieldNames, fields: AnomalyFields, more_names: Mapping[str, tuple[str, ...]] | None = None
) -> dict[str, str]:
    """Each role's column. The end must have one, or a misnamed column would leave every anomaly firing."""
    found = {}
    for role, usual in _USUAL_NAMES.items():
        named = getattr(fields, role, None)
        candidates = [named] if named else [*usual, *(more_names or {}).get(role, ())]
        if named or role in ("event", "start", "end"):
            found[role] = names.require(candidates, f"rename it, or name it in anomalies.fields.{role}")
        elif column := names.first(candidates):
            found[role] = column
    return found


def to_anomalies(
    rows: pl.DataFrame, reader: TimeReader, where: str, on_bad: OnBadAnomaly | None = None
) -> list[Anomaly]:
    """`rows` has a column for each role. No bad row is skipped in silence: an alert must not go missing."""
    rows = pl.DataFrame([text_column(column).str.strip_chars().replace("", None) for column in rows])
    rows = rows.filter(~pl.all_horizontal(pl.all().is_null()))
    rows = rows.with_columns(mask(rows["event"]))  # as the events' names are
    if "previous" in rows:  # a step's name; another tool's column of that name holds a count
        rows = rows.with_columns(
            pl.when(pl.col("previous").cast(pl.Float64, strict=False).is_null()).then("previous")
        )
    anomalies = []
    for number, row in enumerate(_typed(rows, reader, where).iter_rows(named=True), start=1):
        scope = Scope(row.pop("client", None) or "default", row.pop("platform", None) or "default")
        if problem := _problem(row, row.pop("unread")):
            on = f" (on {row['event'][:60]!r})" if row["event"] else ""
            error = InputError(f"{where}: anomaly {number}{on} {problem}.")
            if on_bad is None:
                raise error
            on_bad(scope, error)
        else:
            direction = (row.pop("direction", None) or "").lower()
            row["segment"] = as_object(row.get("segment")) or None
            row["is_detected"] = (row.get("is_detected") or "").lower() == "true"
            anomalies.append(Anomaly(scope, **row, direction=_DIRECTIONS.get(direction)))
    return anomalies


def _typed(rows: pl.DataFrame, reader: TimeReader, where: str) -> pl.DataFrame:
    """With times and numbers read, and in `unread` a time that could not be."""
    roles = [role for role in ("start", "end", "confirmed_at") if role in rows]
    texts = pl.concat([rows[role].alias("time") for role in roles])  # any of them may show the day's place
    texts = texts.set(texts.str.contains(_NO_TIME).fill_null(False), None)
    try:
        times = reader.read(texts).dt.cast_time_unit("us")
    except AmbiguousDateError as error:
        raise AmbiguousDateError(f"{where}: {error}") from None
    unread = texts.set(times.is_not_null(), None)
    parts = {role: (index * rows.height, rows.height) for index, role in enumerate(roles)}
    counts = [rows[role] for role in ("expected", "observed") if role in rows]
    numbers = {text: read[0] for text, read in read_amounts(chain(*counts)).items()}
    return rows.with_columns(
        *(times.slice(*part).alias(role) for role, part in parts.items()),
        *(pl.Series(each.name, map(numbers.get, each), pl.Float64) for each in counts),
        unread=pl.coalesce([unread.slice(*part) for part in parts.values()]),
    )


def _problem(row: dict[str, Any], unread: str | None) -> str | None:
    if unread:
        return f"has the unreadable time {unread[:60]!r}: write it like 2026-06-30T14:00"
    if missing := next((role for role in ("event", "start") if row[role] is None), None):
        return f"has no {missing}: fill it in or remove the anomaly"
    if row["end"] is not None and row["end"] < row["start"]:
        return f"ends ({row['end'].isoformat()}) before its start ({row['start'].isoformat()}): correct them"
    return None


def touching(anomalies: Iterable[Anomaly], since: datetime, until: datetime) -> list[Anomaly]:
    found = (a for a in anomalies if a.start <= until and (a.end is None or a.end >= since))
    return sorted(dict.fromkeys(found), key=lambda anomaly: (anomaly.start, anomaly.scope, anomaly.event))
