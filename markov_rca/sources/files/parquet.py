"""Parquet files, of which only the columns and row groups that are needed are read."""

import re
from collections.abc import Iterator, Sequence
from itertools import accumulate, chain, islice
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from markov_rca.sources import limits
from markov_rca.sources.cleaning import Unreadable
from markov_rca.sources.documents import NESTED_EVENTS, flattened, from_arrow, has_fixed_offsets
from markov_rca.sources.field_names import FieldNames
from markov_rca.sources.files.paths import reading_errors
from markov_rca.sources.json_columns import SAMPLE_ROWS, packed_fields, sample_of
from markov_rca.sources.layout import CLIENT, PLATFORM, Layout
from markov_rca.sources.tables import covering, extent_of, within
from markov_rca.sources.timestamps import TimeReader
from markov_rca.sources.vendors import RECEIVED
from markov_rca.values import Span

_LARGEST_GROUP_FOR_POLARS = 2_000_000  # rows
_SAMPLED_GROUPS = 20
_DATE_PART = re.compile(r"(?i)(^|_)(date|dt|ds|time|timestamp|year|month|week|day|hour|minute)$")


class ParquetFile:
    def __init__(self, path: Path, name: str) -> None:
        self.path, self.name = path, name
        self.metadata = pq.read_metadata(path)
        self._arrow_schema = self.metadata.schema.to_arrow_schema()
        self.schema = from_arrow(pa.Table.from_batches([], self._arrow_schema)).schema
        single_values = [field for field, dtype in self.schema.items() if not dtype.is_nested()]
        self._in_path = {key: value for key, value in _partitions(path).items() if key not in self.schema}
        own = [field for field in single_values if not field.startswith("__index_")]
        self.names = FieldNames([*own, *self._in_path], name).with_unpacked(
            packed_fields(self.schema, self._sample)
        )
        self.has_sessions = NESTED_EVENTS in self._arrow_schema.names and NESTED_EVENTS not in self.schema
        sizes = [self.metadata.row_group(group).num_rows for group in range(self.metadata.num_row_groups)]
        self._group_starts = [0, *accumulate(sizes)]
        self._suits_polars = max(sizes, default=0) <= _LARGEST_GROUP_FOR_POLARS and not (
            self.has_sessions or has_fixed_offsets(self._arrow_schema)
        )

    def _sample(self, columns: list[str]) -> dict[str, list[Any]]:
        """The file is not read whole for this: only the top of some groups, and the last group."""
        groups = range(self.metadata.num_row_groups)
        with pq.ParquetFile(self.path, metadata=self.metadata, buffer_size=2**20, pre_buffer=False) as file:
            spread = groups[: -1 : len(groups) // _SAMPLED_GROUPS + 1]
            tops = (islice(file.iter_batches(SAMPLE_ROWS, [group], columns), 1) for group in spread)
            last = file.iter_batches(10 * SAMPLE_ROWS, groups[-1:], columns)
            return sample_of(map(pl.DataFrame, chain(chain.from_iterable(tops), last)))

    def batches(
        self, fields: Sequence[str], broken: Unreadable | None = None, groups: list[int] | None = None
    ) -> Iterator[pl.DataFrame]:
        groups = list(range(self.metadata.num_row_groups)) if groups is None else groups
        constants = [
            pl.lit(value, pl.String).alias(key) for key, value in self._in_path.items() if key in fields
        ]
        for batch in self._read([field for field in fields if field not in self._in_path], groups):
            yield batch.with_columns(constants) if constants else batch

    def _read(self, fields: list[str], groups: list[int]) -> Iterator[pl.DataFrame]:
        """Polars is several times faster, but only Arrow can read a row group in bounded memory."""
        if self._suits_polars:
            scan = flattened(pl.scan_parquet(self.path, glob=False, hive_partitioning=False))
            scan = scan.select(pl.nth(self.schema.names().index(field)) for field in fields)
            for first, stop in self._row_ranges(groups):
                yield from scan.slice(first, stop - first).collect().iter_slices(limits.BATCH_ROWS)
        else:
            with pq.ParquetFile(
                self.path, metadata=self.metadata, buffer_size=2**20, pre_buffer=False
            ) as file:
                if self.has_sessions:
                    yield from map(from_arrow, file.iter_batches(SAMPLE_ROWS, groups))
                else:
                    yield from map(from_arrow, file.iter_batches(limits.BATCH_ROWS, groups, fields))

    def _row_ranges(self, groups: list[int]) -> list[tuple[int, int]]:
        """Neighbouring groups are joined up to a batch."""
        ranges: list[tuple[int, int]] = []
        for group in groups:
            first, stop = self._group_starts[group : group + 2]
            if ranges and ranges[-1][1] == first and stop - ranges[-1][0] <= limits.BATCH_ROWS:
                first = ranges.pop()[0]
            ranges.append((first, stop))
        return ranges


class ParquetTable:
    """A file whose statistics tell each row group's times."""

    def __init__(
        self, file: ParquetFile, layout: Layout, reader: TimeReader, spans: list[Span | None], timeless: int
    ) -> None:
        self._file, self.layout, self._reader, self._spans = file, layout, reader, spans
        self.extent = covering(spans)
        self.height = file.metadata.num_rows - timeless
        self.unreadable = Unreadable()
        self.unreadable.add(timeless, "a row with no time")

    def rows(self, span: Span | None, attributes: bool) -> Iterator[pl.DataFrame]:
        return self._rows(span, self.layout, attributes)

    def scope_rows(self) -> Iterator[pl.DataFrame]:
        return self._rows(None, self.layout.only(CLIENT, PLATFORM), attributes=False)

    def _rows(self, span: Span | None, layout: Layout, attributes: bool) -> Iterator[pl.DataFrame]:
        groups = [i for i, own in enumerate(self._spans) if own and (span is None or own.overlaps(span))]
        if not groups:
            return
        with reading_errors(self._file.name):
            for raw in self._file.batches(layout.columns(attributes), groups=groups):
                raw, times = within(raw, layout.times(raw, self._reader)[1], span)
                yield layout.to_events(raw, times, attributes)


def _partitions(path: Path) -> dict[str, str | None]:
    """Spark and pandas move a column into folder names such as client=acme. Dates say nothing new."""
    named = (unquote(folder).partition("=") for folder in path.parent.parts if "=" in folder)
    return {
        key: None if value == "__HIVE_DEFAULT_PARTITION__" else value
        for key, _, value in named
        if not _DATE_PART.search(key)
    }


def indexed_table(file: ParquetFile, layout: Layout, reader: TimeReader) -> ParquetTable | None:
    """None where the statistics cannot say: for text, mixed epoch units or placeholder times."""
    dtype, metadata = file.schema.get(layout.time_field, pl.String()), file.metadata
    if not (dtype == pl.Datetime or dtype.is_integer() or dtype.is_float()):
        return None
    if file.has_sessions or (RECEIVED in layout.roles and reader.zone.key != "UTC"):
        return None
    paths = [metadata.schema.column(index).path for index in range(metadata.num_columns)]
    column = paths.index(layout.time_field)
    spans, timeless = [], 0
    for group in range(metadata.num_row_groups):
        statistics = metadata.row_group(group).column(column).statistics
        if statistics is None or not statistics.has_min_max or not statistics.has_null_count:
            return None
        edges = pl.Series([statistics.min_raw, statistics.max_raw])
        times = reader.read(edges.cast(dtype) if dtype == pl.Datetime else edges, layout.is_utc)
        if times.has_nulls() or (dtype != pl.Datetime and edges[1] > 100 * edges[0]):
            return None
        spans.append(extent_of(times))
        timeless += statistics.null_count
    return ParquetTable(file, layout, reader, spans, timeless)
