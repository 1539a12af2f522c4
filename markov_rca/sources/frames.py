"""Events and anomalies from DataFrames in memory: pandas, Polars or Arrow."""

from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property
from threading import Lock
from typing import Any
from zoneinfo import ZoneInfo

import polars as pl
import pyarrow as pa
lazy import pandas as pd

from markov_rca.errors import InputError
from markov_rca.settings.sources import AnomalyFields, Reading
from markov_rca.sources.anomalies import find_anomaly_columns, to_anomalies
from markov_rca.sources.cleaning import Unreadable
from markov_rca.sources.documents import exploded, field_paths, flattened, from_arrow, text_series, to_frame
from markov_rca.sources.field_names import FieldNames
from markov_rca.sources.json_columns import SAMPLE_ROWS, packed_fields
from markov_rca.sources.opening import reading_from
from markov_rca.sources.recognition import find_layout
from markov_rca.sources.tables import TableSource, extent_of, rows_in
from markov_rca.sources.timestamps import TimeReader
from markov_rca.values import Anomaly, Span

_WHERE = "The DataFrame"


def frame_source(events: Any, zone: ZoneInfo, **options: Any) -> TableSource:
    """See `reading_from` for the options. The frame is never changed."""
    reading = reading_from(**options)
    table = _FrameTable(_Columns(events), zone, reading)
    return TableSource(lambda: [table], reading, _WHERE)


def frame_anomalies(anomalies: Any, zone: ZoneInfo, day_first: bool | None = None) -> list[Anomaly]:
    """From a DataFrame, or a list of dicts or of `Anomaly`."""
    if not len(anomalies):
        return []
    if isinstance(anomalies, list | tuple) and all(isinstance(item, Anomaly) for item in anomalies):
        return list(anomalies)
    columns = _Columns(anomalies)
    fields = find_anomaly_columns(FieldNames(columns.names, "The table of anomalies"), AnomalyFields())
    rows = pl.DataFrame({role: columns[field] for role, field in fields.items()})
    return to_anomalies(rows, TimeReader(zone, day_first), "The table of anomalies")


class _Columns:
    """A frame's columns in Polars, each converted when first asked for."""

    def __init__(self, frame: Any) -> None:
        if isinstance(frame, list | tuple) and all(isinstance(row, dict) for row in frame):
            frame = to_frame(frame, field_paths(frame))
        elif isinstance(frame, pl.LazyFrame):
            frame = frame.collect()
        elif hasattr(frame, "iloc") and hasattr(frame, "columns"):
            named_levels = [name for name in frame.index.names if name and name not in frame.columns]
            frame = frame.reset_index(named_levels) if named_levels else frame
        elif hasattr(frame, "__arrow_c_stream__") and not isinstance(frame, pl.DataFrame):
            frame = from_arrow(pa.table(frame))
        elif not isinstance(frame, pl.DataFrame):
            raise InputError(f"Expected a DataFrame, but got {type(frame).__name__}.")
        self._frame = frame
        self._converted: dict[str, pl.Series] = {}
        if isinstance(frame, pl.DataFrame):
            self._converted = flattened(exploded(frame)).to_dict()
        self.names = list(self._converted) or [str(name) for name in frame.columns]
        self._rows_converted: Counter[str] = Counter()
        self._locks = {name: Lock() for name in self.names}
        self.packed = packed_fields(self.names, lambda names: {name: self._sample(name) for name in names})

    def __getitem__(self, name: str) -> pl.Series:
        with self._locks[name]:
            if name not in self._converted:
                self._converted[name] = self._convert(name, slice(None))
        return self._converted[name]

    def part(self, name: str, rows: slice | pl.Series) -> pl.Series:
        """A few hours of a long log are converted alone, until such parts add up to the whole column."""
        if not isinstance(rows, slice):
            return self[name].filter(rows)
        self._rows_converted[name] += max(rows.stop - rows.start, len(self._frame) // 20)
        is_part = name not in self._converted and self._rows_converted[name] <= len(self._frame)
        return self._convert(name, rows) if is_part else self[name][rows]

    def _convert(self, name: str, rows: slice) -> pl.Series:
        column = self._frame.iloc[:, self.names.index(name)].iloc[rows]
        if name in self.packed and not any(type(value) is str for value in self._sample(name)):
            return pl.Series(name, column.tolist(), dtype=pl.Object)
        return _from_pandas(column).alias(name)

    def _sample(self, name: str) -> list[Any]:
        column = (
            self._converted[name] if name in self._converted else self._frame.iloc[:, self.names.index(name)]
        )
        spread = getattr(column, "iloc", column)[:: len(column) // SAMPLE_ROWS + 1]
        return [*column.head(SAMPLE_ROWS).to_list(), *spread.to_list(), *column.tail(SAMPLE_ROWS).to_list()]


class _FrameTable:
    def __init__(self, columns: _Columns, zone: ZoneInfo, reading: Reading) -> None:
        self._columns = columns
        self.layout = find_layout(FieldNames(columns.names, _WHERE).with_unpacked(columns.packed), reading)
        raw = pl.DataFrame([columns[name] for name in self.layout.only().columns()])
        raw_times, self._times = self.layout.times(raw, TimeReader(zone, reading.day_first))
        self.unreadable = Unreadable()
        self.unreadable.add_times(raw_times, self._times)
        self.unreadable.refuse_if_most_of(len(raw_times), _WHERE)
        self.height = len(raw_times) - self.unreadable.rows

    @cached_property
    def extent(self) -> Span | None:
        return extent_of(self._times)

    def rows(self, span: Span | None, attributes: bool) -> Iterator[pl.DataFrame]:
        fields, rows = self.layout.columns(attributes), rows_in(self._times, span)
        with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
            raw = pl.DataFrame(list(pool.map(lambda name: self._columns.part(name, rows), fields)))
        times = self._times[rows] if isinstance(rows, slice) else self._times.filter(rows)
        yield self.layout.to_events(raw, times, attributes)

    def scope_rows(self) -> Iterator[pl.DataFrame]:
        return self.rows(None, attributes=False)


def _from_pandas(column: Any) -> pl.Series:
    if isinstance(column.dtype, pd.DatetimeTZDtype):
        column = column.dt.tz_convert("UTC")  # Polars knows no fixed offsets
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes = pl.Series(column.cat.codes.to_numpy())
        return _from_pandas(column.cat.categories.to_series()).gather(codes.replace(-1, None))
    if column.dtype == object and pd.api.types.infer_dtype(column, skipna=False) == "string":
        with suppress(UnicodeEncodeError):
            return pl.Series(column.to_numpy(), dtype=pl.String)
    unknown_to_polars = pd.PeriodDtype | pd.IntervalDtype | pd.SparseDtype
    if column.dtype in (object, complex) or isinstance(column.dtype, unknown_to_polars):
        return text_series("", column.astype(object).where(column.notna(), None).tolist())
    return pl.Series(pl.from_arrow(pa.array(column), rechunk=False))
