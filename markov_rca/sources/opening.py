"""Opening the source that a config or a command names. Each kind's libraries load only when it is used."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from pydantic import ValidationError

from markov_rca.errors import InputError
from markov_rca.settings.sources import (
    AnomalySettings,
    EventFields,
    EventSettings,
    FileAnomalies,
    InfluxAnomalies,
    MongoEvents,
    Reading,
)
from markov_rca.sources.base import AnomalySource, EventSource
from markov_rca.sources.cache import Cache
from markov_rca.sources.files.anomalies import AnomalyFiles
from markov_rca.sources.files.events import file_source
from markov_rca.sources.tables import TableSource
from markov_rca.values import Anomaly
lazy from markov_rca.sources.influxdb.source import InfluxSource
lazy from markov_rca.sources.mongodb.source import MongoSource

_COLUMN_OPTIONS = {f"{role}_column".replace("timestamp", "time"): role for role in EventFields.model_fields}


def open_events(settings: EventSettings, zone: ZoneInfo, cache: Cache | None = None) -> EventSource:
    """Costs next to nothing: no file is parsed and no server is asked until events are."""
    if isinstance(settings, MongoEvents):
        return MongoSource(settings, zone, cache)
    return file_source([settings.path], zone, settings)


def open_anomalies(settings: AnomalySettings, zone: ZoneInfo) -> AnomalySource:
    if isinstance(settings, InfluxAnomalies):
        return InfluxSource(settings, zone)
    if isinstance(settings, FileAnomalies):
        return AnomalyFiles(settings, zone)
    raise InputError("Anomalies of the type `detect` are found in the events, so there is nothing to open.")


def open_files(paths: Sequence[Path | str] | Path | str, zone: ZoneInfo, **options: Any) -> TableSource:
    """Files, folders or globs. See `reading_from` for the options."""
    paths = [paths] if isinstance(paths, Path | str) else paths
    return file_source([Path(path) for path in paths], zone, reading_from(**options))


def read_anomaly_file(path: Path | str, zone: ZoneInfo, day_first: bool | None = None) -> list[Anomaly]:
    return AnomalyFiles(FileAnomalies(path=Path(path), day_first=day_first), zone).read_all()


def reading_from(**options: Any) -> Reading:
    """Takes `user_column`, `time_column` and the like, and the keys of `Reading`. None means not given."""
    valid = [*_COLUMN_OPTIONS, *Reading.model_fields]
    if unknown := [name for name in options if name not in valid]:
        raise InputError(f"Unknown option {unknown[0]!r}: the options are {', '.join(valid)}.")
    given = {name: value for name, value in options.items() if value is not None}
    columns = {role: given.pop(option) for option, role in _COLUMN_OPTIONS.items() if option in given}
    try:
        return Reading(**{**given, "fields": {**dict(given.get("fields", {})), **columns}})
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(f"Wrong option {'.'.join(map(str, problem['loc']))}: {problem['msg']}.") from None
