"""Anomalies from files, folders and globs."""

import logging
from collections.abc import Iterator
from datetime import datetime
from functools import partial
from zoneinfo import ZoneInfo

import polars as pl

from markov_rca.errors import InputError
from markov_rca.settings.sources import FileAnomalies
from markov_rca.sources import limits
from markov_rca.sources.anomalies import find_anomaly_columns, to_anomalies, touching
from markov_rca.sources.base import OnBadAnomaly
from markov_rca.sources.cleaning import Unreadable
from markov_rca.sources.documents import text_column
from markov_rca.sources.field_names import listed
from markov_rca.sources.files.formats import DataFile, opened_files
from markov_rca.sources.files.paths import find_files, reading_errors
from markov_rca.sources.timestamps import TimeReader
from markov_rca.values import Anomaly

log = logging.getLogger(__name__)


class AnomalyFiles:
    def __init__(self, settings: FileAnomalies, zone: ZoneInfo) -> None:
        self._settings, self._zone = settings, zone

    def read(self, since: datetime, until: datetime, on_bad: OnBadAnomaly | None = None) -> list[Anomaly]:
        return touching(self.read_all(on_bad), since, until)

    def read_all(self, on_bad: OnBadAnomaly | None = None) -> list[Anomaly]:
        where = self._settings.path.name
        batches, rows = list[pl.DataFrame](), 0
        skipped: list[str] = []
        find_columns = partial(find_anomaly_columns, fields=self._settings.fields)
        for path, name, file in opened_files(find_files([self._settings.path]), find_columns, skipped):
            if not path.stat().st_size and path.suffix not in (".jsonl", ".ndjson"):
                raise InputError(f"{name} is empty, as after a failed export: give it at least its header.")
            columns, own = dict[str, str](), list[pl.DataFrame]()
            while file and columns != (columns := find_columns(file.names)):  # later objects may add some
                own = []
                for batch in _batches(file, columns):
                    own.append(batch)
                    if rows + sum(map(len, own)) > limits.MAX_ANOMALIES:
                        raise InputError(f"{where} has over {limits.MAX_ANOMALIES:,} anomalies, the limit.")
            batches += own
            rows += sum(map(len, own))
        if skipped and not batches:
            raise InputError(
                f"{where} holds no table of anomalies, only {listed(skipped, 6)}: check the path."
            )
        if skipped:
            log.warning("These files are no tables of anomalies, and were skipped: %s.", listed(skipped, 6))
        if not rows:
            return []
        reader = TimeReader(self._zone, self._settings.day_first)
        return to_anomalies(pl.concat(batches, how="diagonal"), reader, where, on_bad)

    def close(self) -> None:
        """No file is kept open."""


def _batches(file: DataFile, columns: dict[str, str]) -> Iterator[pl.DataFrame]:
    broken, fields = Unreadable(), list(dict.fromkeys(columns.values()))
    with reading_errors(file.names.where):
        for raw in file.batches(fields, broken):
            yield pl.DataFrame({role: text_column(raw[field]) for role, field in columns.items()})
    if broken.rows:
        raise InputError(f"Cannot read {broken.first}: mend or remove it, so that no alert goes missing.")
