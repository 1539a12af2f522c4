"""Conditions on stored values. MongoDB compares only within a type, so each type needs its own."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any
from uuid import UUID

from bson import Binary, ObjectId

from markov_rca.sources.documents import Document
from markov_rca.times import EPOCH_SECONDS, TICKS_PER_SECOND
from markov_rca.values import EPOCH, SECOND_NS, Span, to_ns

ALL_TIME = Span(EPOCH, datetime(2200, 1, 1, tzinfo=UTC))
WIDEST_OFFSET = timedelta(hours=14)
_IN_UTC = re.compile(r"T\d\d:\d\d.*(Z|\+00:00)$")
_OTHER_TYPES = ("object", "bool", "objectId", "timestamp", "binData")


def dates_in(span: Span) -> Document:
    """A date counts as its whole millisecond, as `load` keeps the rest in another field."""
    end = span.end + timedelta(microseconds=999)
    return {"$gte": max(span.start, ALL_TIME.start), "$lt": min(end, ALL_TIME.end)}


def numbers_in(span: Span) -> dict[int, Document]:
    """For each unit of epoch numbers, by its ticks per second."""
    start, end = (
        min(max(to_ns(edge), EPOCH_SECONDS[0] * SECOND_NS), EPOCH_SECONDS[1] * SECOND_NS)
        for edge in (span.start, span.end)
    )

    def in_ticks(nanoseconds: int, ticks: int) -> float:
        whole, rest = divmod(nanoseconds * ticks, SECOND_NS)
        return whole + rest / SECOND_NS if rest else whole

    return {
        ticks: {"$gte": in_ticks(start, ticks), "$lt": in_ticks(end, ticks)} for ticks in TICKS_PER_SECOND
    }


def texts_in(span: Span) -> list[Document]:
    """ISO and epoch text sort by time, so of those only what may be in the span. Other text, all of it."""
    first_day, last_day = span.start - WIDEST_OFFSET, span.end + WIDEST_OFFSET
    start, end = (to_ns(edge) // SECOND_NS for edge in (span.start, span.end))
    conditions: list[Document] = [
        {"$gte": f"{span.start:%Y-%m-%dT%H:%M}", "$lt": f"{span.end:%Y-%m-%dT%H:%M}~"},
        {"$gte": f"{first_day:%Y-%m-%d}", "$lt": f"{last_day:%Y-%m-%d}~", "$not": _IN_UTC},
        {"$gte": str(start), "$lt": f"{end}~"},
    ]
    edges = ["", *(edge for block in sorting_texts(span.start.year) for edge in block.values())]
    between = [{"$gte": low, "$lt": high} for low, high in zip(edges[::2], edges[1::2], strict=False)]
    return [*conditions, *between, {"$gte": edges[-1]}]


def sorting_texts(year: int) -> list[Document]:
    """The ranges, in order, that hold the epoch and ISO text of the years around this one."""
    epochs = [(f"{lead}0", f"{lead}:") for lead in range(14, 19)]
    years = range(max(year - 8, 2000), max(year + 8, 2000))
    isos = [(f"{each}-{low}", f"{each}-{high}") for each in years for low, high in (("0", "1"), ("10", "13"))]
    return [{"$gte": low, "$lt": high} for low, high in (*epochs, *isos)]


def no_dates(with_missing: bool) -> list[Document]:
    """A sparse index cannot find a missing value, so asking for one would scan the collection."""
    if with_missing:
        return [{"$not": {"$gte": ALL_TIME.start}}, {"$gte": ALL_TIME.end}]
    return [{"$gte": ""}, {"$gte": 0}, *no_times(with_missing)]


def no_times(with_missing: bool) -> list[Document]:
    """Values other than text that cannot be a time."""
    edges = [edge for unit in numbers_in(ALL_TIME).values() for edge in unit.values()]
    return [
        *([{"$eq": None}] if with_missing else []),
        *({"$type": name} for name in _OTHER_TYPES),
        {"$lt": ALL_TIME.start},
        {"$gte": ALL_TIME.end},
        {"$eq": float("nan")},
        {"$lt": edges[0]},
        *({"$gte": low, "$lt": high} for low, high in zip(edges[1::2], edges[2::2], strict=False)),
        {"$gte": edges[-1]},
    ]


def any_of(field: str, conditions: list[Document]) -> Document:
    return {"$or": [{field: condition} for condition in conditions]}


def stored_as(name: str, is_default: bool) -> Document:
    """Every value that reads as this client's or platform's name."""
    values: list[Any] = [name, *([None, ""] if is_default else [])]
    if re.fullmatch(r"0|-?[1-9][0-9]{0,17}", name):
        values.append(int(name))
    if ObjectId.is_valid(name):
        values.append(ObjectId(name))
    with suppress(ValueError):
        values += [Binary(UUID(name).bytes, subtype) for subtype in (3, 4)]
    return {"$in": values}
