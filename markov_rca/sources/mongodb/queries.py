"""One scope's events in a collection: reading a span, sizing it, and finding the first and the last."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from datetime import UTC, datetime, timedelta
from functools import cached_property
from itertools import pairwise
from math import ceil
from typing import Any

import polars as pl

from markov_rca.columns import ATTRIBUTE_PREFIX, TIMESTAMP
from markov_rca.quality import QualityLog
from markov_rca.sources import limits
from markov_rca.sources.cache import Cache, CachedLog
from markov_rca.sources.cleaning import Unreadable
from markov_rca.sources.documents import Document
from markov_rca.sources.layout import CLIENT, PLATFORM
from markov_rca.sources.mongodb import filters
from markov_rca.sources.mongodb.collection import FEW, EventCollection
from markov_rca.sources.tables import covering, extent_of, within
from markov_rca.values import Scope, Span

_SLICE_DOCUMENTS = 10_000
_CURSORS = 3

Stream = Iterator[pl.DataFrame]


class ScopeQueries:
    def __init__(self, events: EventCollection, scope: Scope) -> None:
        self._events, self._collection, self._time = events, events.collection, events.time_field
        self._of_scope = events.of_scope(scope)

    def has_events(self) -> bool:
        return self._exists({})

    def rows(self, span: Span, quality: QualityLog, attributes: bool, cache: Cache | None) -> Stream:
        """The span's events, not yet cleaned. Those whose time is text are never cached."""
        stored, unreadable, streams = self._as_stored(span), Unreadable(), []
        if cache and (cached := self._through(cache, span)) is not None:
            cached = cached if attributes else cached.select(pl.exclude(f"^{ATTRIBUTE_PREFIX}.*$"))
            yield within(cached, cached[TIMESTAMP], span)[0]
        else:
            streams += self._streams([stored], attributes)
        if self._has_more_than_dates:
            streams.append(self._texts(stored, attributes))
            self._count_timeless(unreadable)
        yield from self._rows(streams, span, attributes, unreadable)
        if unreadable.rows:
            unreadable.refuse_if_most_of(self._collection.estimated_document_count(), self._events.where)
            unreadable.note_on(quality)

    def size(self, span: Span) -> int:
        texts = sum(map(len, self._text_rows(span))) if self._has_more_than_dates else 0
        return texts + self._count(self._as_stored(span))

    def extent(self) -> Span | None:
        found = [self._ends_of(filters.dates_in(filters.ALL_TIME), self._events.sampled_dates)]
        if is_mixed := self._has_more_than_dates:
            found += map(self._ends_of, filters.numbers_in(filters.ALL_TIME).values())
        if is_mixed and self._exists({self._time: {"$type": "string"}}):
            found += self._ends_of_texts()
        return covering(found)

    def _through(self, cache: Cache, span: Span) -> pl.DataFrame | None:
        def fetch(spans: list[Span]) -> Stream:
            return self._rows(self._streams(spans, True), None, True, Unreadable())

        if not (identity := self._events.identity):
            return None
        columns = len(self._events.layout.columns())
        return CachedLog(cache, f"{identity} {self._of_scope}", columns, self._count, fetch).rows(span)

    def _ranges(self, span: Span) -> list[Document]:
        return [
            filters.dates_in(span),
            *(filters.numbers_in(span).values() if self._has_more_than_dates else ()),
        ]

    def _streams(self, spans: list[Span], attributes: bool) -> list[Stream]:
        ranges = (each for span in spans for each in self._ranges(span))
        return [stream for each in ranges for stream in self._sliced(each, attributes)]

    def _count(self, span: Span) -> int:
        return sum(
            self._collection.count_documents(self._of_scope | {self._time: r}) for r in self._ranges(span)
        )

    def _as_stored(self, span: Span) -> Span:
        margin = filters.WIDEST_OFFSET * self._events.is_shifted
        return Span(span.start - margin, span.end + margin)

    def _ends_of(self, condition: Document, seen: Sequence[datetime] = ()) -> Span | None:
        """A view may sort without its index, so at first only what lies beyond the times `seen` is sorted."""
        ends = []
        for order, beyond, known in ((1, "$lte", seen[:1]), (-1, "$gte", seen[-1:])):
            for bound in (*({self._time: {beyond: time}} for time in known), {}):
                query = {"$and": [{self._time: condition}, bound]}
                if (row := self._first(query, Unreadable(), sort=[(self._time, order)])) is not None:
                    ends.append(extent_of(row[TIMESTAMP]))
                    break
        return covering(ends)

    def _ends_of_texts(self) -> list[Span | None]:
        """Offsets put text out of order by hours, so the text around the seeming ends is read too."""
        now = datetime.now(UTC)
        rough = covering([self._ends_of(block) for block in filters.sorting_texts(now.year)]) or Span(
            now, now
        )
        day = timedelta(days=1)
        around = (Span(rough.start - day, rough.start), Span(rough.end, rough.end + day))
        tables = self._rows([self._texts(span, False) for span in around], None, False, Unreadable())
        return [rough if rough.length else None, *(extent_of(table[TIMESTAMP]) for table in tables)]

    def _text_rows(self, span: Span) -> Stream:
        return self._rows([self._texts(span, False)], span, False, Unreadable())

    def _rows(
        self, streams: list[Stream], span: Span | None, attributes: bool, unreadable: Unreadable
    ) -> Stream:
        for raw in _joined(_interleaved(streams)):
            table = self._events.to_events(raw, attributes, unreadable)
            yield within(table.drop(CLIENT, PLATFORM, strict=False), table[TIMESTAMP], span)[0]

    def _texts(self, span: Span, attributes: bool) -> Stream:
        return self._events.fetch(
            self._of_scope | filters.any_of(self._time, filters.texts_in(span)), attributes
        )

    def _sliced(self, condition: Document, attributes: bool) -> list[Stream]:
        """A range in parts that can be read side by side. With no index, each would be a full scan."""
        events, whole = self._events, self._of_scope | {self._time: condition}
        size = None if events.is_indexed is False else self._collection.count_documents(whole)
        if size is None or (size > FEW and not events.is_indexed):
            return [events.fetch(whole, attributes)]
        slices = ceil(size / (_SLICE_DOCUMENTS if events.is_indexed else FEW))
        low, high = condition["$gte"], condition["$lt"]
        edges = [*(low + (high - low) // slices * part for part in range(slices)), high]
        return [
            events.fetch_few(self._of_scope | {self._time: {"$gte": start, "$lt": end}}, attributes)
            for start, end in pairwise(edges)
        ]

    @cached_property
    def _has_more_than_dates(self) -> bool:
        others = filters.any_of(self._time, filters.no_dates(self._events.finds_missing_times))
        return not self._events.has_only_dates and self._exists(others)

    def _count_timeless(self, unreadable: Unreadable) -> None:
        query = filters.any_of(self._time, filters.no_times(self._events.finds_missing_times))
        if self._first(query, unreadable) is not None:
            unreadable.add(self._collection.count_documents(self._of_scope | query) - 1, None)

    def _exists(self, query: Document) -> bool:
        only_the_index = {self._time: 1, "_id": 0} if self._events.can_name(self._time) else None
        return self._collection.find_one(self._of_scope | query, only_the_index) is not None

    def _first(self, query: Document, unreadable: Unreadable, **options: Any) -> pl.DataFrame | None:
        found = list(self._events.fetch(self._of_scope | query, False, limit=1, **options))
        return self._events.to_events(found[0], False, unreadable) if found else None


def _interleaved(streams: Sequence[Stream]) -> Stream:
    """Every stream's tables as they come. No stream runs more than one table ahead of the reader."""
    # The server fetches one cursor's batch while we decode another's.
    waiting = list(streams)
    with ThreadPoolExecutor(_CURSORS) as pool:
        running: dict[Future[pl.DataFrame | None], Stream] = {}
        while waiting or running:
            while waiting and len(running) < _CURSORS:
                stream = waiting.pop(0)
                running[pool.submit(next, stream, None)] = stream
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                stream = running.pop(future)
                if (table := future.result()) is not None:
                    running[pool.submit(next, stream, None)] = stream
                    yield table


def _joined(tables: Iterable[pl.DataFrame]) -> Stream:
    """Fewer, larger tables: each one costs the later steps a few milliseconds, whatever its size."""
    held: list[pl.DataFrame] = []
    for table in tables:
        if held and (table.schema != held[0].schema or sum(map(len, held)) >= limits.BATCH_ROWS // 5):
            yield pl.concat(held, rechunk=True)
            held = []
        held.append(table)
    if held:
        yield pl.concat(held, rechunk=True)
