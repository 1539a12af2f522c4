"""Events from files. Parquet is read in place; the rest is parsed once and spooled."""

import shutil
import tempfile
import weakref
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from zoneinfo import ZoneInfo

import polars as pl

from markov_rca.columns import ATTRIBUTE_PREFIX, TIMESTAMP
from markov_rca.errors import InputError
from markov_rca.settings.sources import Reading
from markov_rca.sources import limits
from markov_rca.sources.cleaning import Unreadable
from markov_rca.sources.field_names import FieldNames, listed
from markov_rca.sources.files.formats import DataFile, opened_files
from markov_rca.sources.files.parquet import ParquetFile, indexed_table
from markov_rca.sources.files.paths import find_files, reading_errors
from markov_rca.sources.layout import CLIENT, PLATFORM, Layout
from markov_rca.sources.recognition import find_layout
from markov_rca.sources.tables import EventTable, TableSource, covering, extent_of, within
from markov_rca.sources.timestamps import TimeReader
from markov_rca.times import AmbiguousDateError
from markov_rca.values import Span

MEMORY_BYTES = 128 * 2**20
_ROWS_BEFORE_JUDGING = 100_000


def file_source(paths: Sequence[Path], zone: ZoneInfo, reading: Reading) -> TableSource:
    files = find_files(paths)
    where = next(iter(files)).name if len(files) == 1 else f"The set of {len(files):,} files"

    skipped: list[str] = []

    def open_tables() -> list[EventTable]:
        reader = TimeReader(zone, reading.day_first)
        try:
            return _tables(files, reading, reader, where, skipped)
        except AmbiguousDateError as error:
            if not _a_later_date_settles_it(files, reading, reader):
                raise AmbiguousDateError(f"{where}: {error}") from None
            return _tables(files, reading, reader, where, skipped)

    return TableSource(open_tables, reading, where, skipped)


def _tables(
    files: Mapping[Path, bool], reading: Reading, reader: TimeReader, where: str, skipped: list[str]
) -> list[EventTable]:
    skipped.clear()
    tables: list[EventTable] = []
    spool = Spool()
    for file, layout in _opened(files, reading, skipped):
        with reading_errors(file.names.where):
            is_in_place = isinstance(file, ParquetFile) and file.path in files
            table = indexed_table(file, layout, reader) if is_in_place else None  # type: ignore[arg-type]
            tables.append(table or SpooledTable(file, layout, reader, spool))
            if (fuller := _layout(file.names, reading)) != layout:  # fields that its first rows lack
                tables[-1] = SpooledTable(file, fuller, reader, spool)
        unreadable = tables[-1].unreadable
        unreadable.refuse_if_most_of(tables[-1].height + unreadable.rows, file.names.where)
    if not any(table.height for table in tables):
        others = f" These are no event logs: {listed(skipped, 6)}." if skipped else ""
        raise InputError(f"{where} holds no events: check the export.{others}")
    return tables


def _opened(
    files: Mapping[Path, bool], reading: Reading, skipped: list[str]
) -> Iterator[tuple[DataFile, Layout]]:
    layout_of = partial(_layout, reading=reading)
    return ((file, layout_of(file.names)) for *_, file in opened_files(files, layout_of, skipped) if file)


def _layout(names: FieldNames, reading: Reading) -> Layout:
    return find_layout(names, reading, scope_roles=(CLIENT, PLATFORM))


def _a_later_date_settles_it(files: Mapping[Path, bool], reading: Reading, reader: TimeReader) -> bool:
    for file, layout in _opened(files, reading, []):
        with reading_errors(file.names.where):
            for raw in file.batches(layout.only().columns(), Unreadable()):
                with suppress(AmbiguousDateError):
                    layout.times(raw, reader)
                if reader.day_first is not None:
                    return True
    return False


class Spool:
    """Keeps batches in memory up to a budget, and the rest in a private temporary folder."""

    def __init__(self) -> None:
        self._bytes = self._rows = 0

    def keep(self, batch: pl.DataFrame) -> pl.LazyFrame:
        self._rows += batch.height
        if self._rows > limits.MAX_ROWS:
            raise InputError(
                f"The files have over {limits.MAX_ROWS:,} rows, the limit for text: use Parquet."
            )
        self._bytes += int(batch.estimated_size()) + 16 * batch.height * batch.width
        if self._bytes <= MEMORY_BYTES:
            return batch.lazy()
        path = self._folder / f"{self._rows}.parquet"
        batch.write_parquet(path, compression="lz4", statistics=False)
        return pl.scan_parquet(path, glob=False)

    @cached_property
    def _folder(self) -> Path:
        folder = tempfile.mkdtemp(prefix="markov-rca-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        return Path(folder)


class SpooledTable:
    def __init__(self, file: DataFile, layout: Layout, reader: TimeReader, spool: Spool) -> None:
        self.layout, self.unreadable, self.height = layout, Unreadable(), 0
        self._spool = spool  # its folder must last as long as this table
        self._batches: list[tuple[Span, pl.LazyFrame]] = []
        for raw in file.batches(layout.columns(), self.unreadable):
            written, times = layout.times(raw, reader)
            self.unreadable.add_times(written, times)
            raw, times = within(raw, times, None)
            self.height += raw.height
            if self.unreadable.rows > _ROWS_BEFORE_JUDGING:
                self.unreadable.refuse_if_most_of(self.height + self.unreadable.rows, file.names.where)
            if extent := extent_of(times):
                self._batches.append((extent, spool.keep(layout.to_events(raw, times, attributes=True))))
        self.extent = covering([extent for extent, _ in self._batches])

    def rows(self, span: Span | None, attributes: bool) -> Iterator[pl.DataFrame]:
        for extent, kept in self._batches:
            if span is None or extent.overlaps(span):
                batch = (kept if attributes else kept.select(pl.exclude(f"^{ATTRIBUTE_PREFIX}.*$"))).collect()
                yield within(batch, batch[TIMESTAMP], span)[0]

    def scope_rows(self) -> Iterator[pl.DataFrame]:
        return self.rows(None, attributes=False)
