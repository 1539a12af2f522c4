"""An event source over tables: DataFrames, Parquet files and text files that have been parsed."""

from collections.abc import Callable, Iterator, Sequence
from datetime import timedelta
from functools import cached_property
from threading import Lock
from typing import Protocol

import polars as pl

from markov_rca.columns import TIMESTAMP
from markov_rca.quality import QualityLog
from markov_rca.settings.sources import Reading
from markov_rca.sources.base import unknown_scope
from markov_rca.sources.cleaning import Unreadable, clean, note_skipped
from markov_rca.sources.field_names import listed
from markov_rca.sources.layout import CLIENT, PLATFORM, Layout
from markov_rca.values import Scope, Span, from_ns, to_ns

_NS_PER_TICK = {"ms": 10**6, "us": 10**3, "ns": 1}


class EventTable(Protocol):
    layout: Layout
    unreadable: Unreadable
    height: int  # readable rows

    @property
    def extent(self) -> Span | None: ...

    def rows(self, span: Span | None, attributes: bool) -> Iterator[pl.DataFrame]:
        """The span's rows, or all that have a time, not yet cleaned."""

    def scope_rows(self) -> Iterator[pl.DataFrame]:
        """All rows that have a time, with at least that and the scope's columns."""


class TableSource:
    def __init__(
        self,
        open_tables: Callable[[], Sequence[EventTable]],
        reading: Reading,
        where: str,
        skipped: Sequence[str] = (),
    ) -> None:
        self.skipped = skipped  # the names of files, once the tables are open
        self._open_tables, self._reading, self._where = open_tables, reading, where
        self._tables: Sequence[EventTable] | None = None
        self._lock = Lock()

    @property
    def tables(self) -> Sequence[EventTable]:
        """Opened on first use, so that a pass with nothing to analyse parses nothing."""
        with self._lock:
            if self._tables is None:
                self._tables = self._open_tables()
            return self._tables

    def scopes(self) -> list[Scope]:
        return sorted(self._extents)

    def extent(self, scope: Scope) -> Span | None:
        if self._extents and scope not in self._extents:
            raise unknown_scope(scope, self.scopes(), self._where)
        return self._extents.get(scope)

    def read(
        self, scope: Scope, span: Span, quality: QualityLog, attributes: bool = True
    ) -> Iterator[pl.DataFrame]:
        for table in self.tables:
            table.unreadable.note_on(quality)
        note_skipped(self.skipped, quality)
        unread = list(dict.fromkeys(name for table in self.tables for name in table.layout.unread))
        text = "columns of a wide table were not read: list the attributes to choose others"
        quality.add("unread_columns", text, len(unread), listed(unread, 6))
        return clean(self._rows(scope, span, attributes), self._reading.names, quality, self.sample)

    def size(self, scope: Scope, span: Span) -> int:
        return sum(map(len, self._rows(scope, span, attributes=False)))

    def ping(self) -> None:
        """There is no server."""

    def sample(self) -> pl.DataFrame:
        return next(batch for table in self.tables for batch in table.rows(None, attributes=False))

    def close(self) -> None:
        self._tables = None  # their temporary files go with them

    def with_scope(self, batch: pl.DataFrame) -> pl.DataFrame:
        """With both scope columns, filled in where the rows do not say."""
        return batch.with_columns(
            pl.col(role).replace("", None).fill_null(name) if role in batch else pl.lit(name).alias(role)
            for role, name in zip((CLIENT, PLATFORM), self._unnamed_scope, strict=True)
        )

    @property
    def _unnamed_scope(self) -> Scope:
        return Scope(self._reading.client, self._reading.platform)

    def _rows(self, scope: Scope, span: Span, attributes: bool) -> Iterator[pl.DataFrame]:
        is_known = False
        for table in self.tables:
            if not _has_scopes(table) and scope != self._unnamed_scope:
                continue
            for batch in table.rows(span, attributes):
                if _has_scopes(table):
                    batch = self.with_scope(batch).filter(**scope._asdict()).drop(CLIENT, PLATFORM)
                if batch.height:
                    is_known = True
                    yield batch
        if not is_known:
            self.extent(scope)

    @cached_property
    def _extents(self) -> dict[Scope, Span]:
        found: dict[Scope, list[Span | None]] = {}
        for table in self.tables:
            if not _has_scopes(table):
                found.setdefault(self._unnamed_scope, []).append(table.extent)
                continue
            for batch in table.scope_rows():
                for names, rows in (
                    self.with_scope(batch).select(CLIENT, PLATFORM, TIMESTAMP).group_by(CLIENT, PLATFORM)
                ):
                    found.setdefault(Scope(*map(str, names)), []).append(extent_of(rows[TIMESTAMP]))
        return {scope: extent for scope, spans in found.items() if (extent := covering(spans))}


def within(frame: pl.DataFrame, times: pl.Series, span: Span | None) -> tuple[pl.DataFrame, pl.Series]:
    """The rows whose time is in the span, and those times."""
    keep = rows_in(times, span)
    return (frame[keep], times[keep]) if isinstance(keep, slice) else (frame.filter(keep), times.filter(keep))


def rows_in(times: pl.Series, span: Span | None) -> slice | pl.Series:
    if span is None:
        return times.is_not_null()
    tick = _NS_PER_TICK[times.dtype.time_unit]  # type: ignore[attr-defined]
    start, end = (min(max(-(-to_ns(edge) // tick), 0), 2**63 - 1) for edge in (span.start, span.end))
    ticks = times.to_physical()
    if not ticks.has_nulls() and ticks.is_sorted():  # as most logs are, and then nothing is copied
        return slice(ticks.search_sorted(start, "left"), ticks.search_sorted(end, "left"))
    return ticks.is_between(start, end, closed="left")


def extent_of(times: pl.Series) -> Span | None:
    if times.null_count() == len(times):
        return None
    tick, ticks = _NS_PER_TICK[times.dtype.time_unit], times.to_physical()  # type: ignore[attr-defined]
    first, last = (from_ns(int(edge) * tick) for edge in (ticks.min(), ticks.max()))  # type: ignore[arg-type]
    return Span(first, last + timedelta(microseconds=1))


def covering(spans: Sequence[Span | None]) -> Span | None:
    known = [span for span in spans if span]
    return Span(min(span.start for span in known), max(span.end for span in known)) if known else None


def _has_scopes(table: EventTable) -> bool:
    return CLIENT in table.layout.roles or PLATFORM in table.layout.roles
