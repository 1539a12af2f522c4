"""How far a log's events have arrived: where it begins and ends, and what its last hours hold."""

from bisect import bisect_left
from collections.abc import Iterator
from datetime import datetime, timedelta

import numpy as np
import polars as pl

from markov_rca.analysis.request import Request
from markov_rca.columns import EVENT, TIMESTAMP
from markov_rca.detection.counts import EVENTS, TICK, step_start
from markov_rca.detection.lag import FEWEST_OVERDUE, LONGEST_PRESUMED
from markov_rca.quality import QualityLog
from markov_rca.sources.base import EventSource
from markov_rca.values import MINUTE_NS, Scope, Span, duration_ns, from_ns, to_ns

_LAST_EVENTS = 20
_STRAY_GAP = timedelta(hours=1)


def first_event(source: EventSource, scope: Scope, span: Span) -> datetime | None:
    """The start of the span's first tick that has events."""
    ticks = _ticks_holding(source, scope, span, 1, from_the_end=False)
    return None if ticks is None else span.start + (ticks - 1) * TICK


def log_end(source: EventSource, scope: Scope, extent: Span, now: datetime) -> datetime:
    """The end of the last tick that the log covers. A few rows long after the rest have wrong dates."""
    span = Span(min(extent.start, now), min(extent.end, now))
    ticks = _ticks_holding(source, scope, span, _LAST_EVENTS, from_the_end=True)
    tail = span if ticks is None else Span(span.end - ticks * TICK, span.end)
    times = np.sort(np.concatenate([[], *(times for _, times in _read(source, scope, tail))]))[-_LAST_EVENTS:]
    if not len(times):
        return step_start(span.end, TICK)
    times = np.split(times, np.flatnonzero(np.diff(times) > duration_ns(_STRAY_GAP)) + 1)[0]
    # The next event would have come some time after the last.
    return step_start(min(from_ns(times[-1] + 5 * np.diff(times).sum() / len(times)), now), TICK)


def late_tails(source: EventSource, request: Request) -> tuple[datetime, datetime]:
    """Where the lag is not known: how far the log seems to have arrived, and how far all of its events.

    A short silence at the end of a live window may be a lag, unless the window holds nothing else, or other
    scopes are known to have fallen silent with it.
    """
    now, earliest = to_ns(request.clock), to_ns(request.span.start + TICK)
    recent = _read(source, request.scope, Span(request.clock - 2 * LONGEST_PRESUMED - TICK, request.clock))
    parts = [pl.DataFrame({EVENT: names, TIMESTAMP: times}) for names, times in recent]
    if not parts:
        return request.clock, request.clock
    rows, time, hour = pl.concat(parts), pl.col(TIMESTAMP), duration_ns(LONGEST_PRESUMED)
    ends = time.max().alias("last"), ((time > time.max() - hour).sum() / hour).alias("rate")

    def arrived(ends: pl.DataFrame, until: int, fewest: int) -> int:
        silence = until - pl.col("last")
        is_late = (silence * pl.col("rate") >= fewest) & silence.is_between(MINUTE_NS, hour + MINUTE_NS)
        return min(ends.filter(is_late, pl.col("last") >= earliest)["last"] + 1000, default=until)

    whole = arrived(rows.select(*ends), now, 5 * FEWEST_OVERDUE)  # events come in visits
    gaps = [to_ns(each.onset) for each in request.suspected if each.kind == "data_gap" and each.onset]
    if any(abs(onset - whole) <= duration_ns(TICK) for onset in gaps):
        return request.clock, request.clock
    return from_ns(whole), from_ns(arrived(rows.group_by(EVENT).agg(*ends), whole, FEWEST_OVERDUE))


def latest_counts(source: EventSource, scope: Scope, now: datetime, ticks: int) -> dict[str, np.ndarray]:
    """Each event's counts in the ticks before `now`, newest first, and their total."""
    counts = {EVENTS: np.zeros(ticks)}
    for names, times in _read(source, scope, Span(now - ticks * TICK, now)):
        ages = pl.DataFrame({EVENT: names, "age": (to_ns(now) - 1 - times) // duration_ns(TICK)})
        for name, age, count in ages.group_by(EVENT, "age").len().iter_rows():
            counts.setdefault(name, np.zeros(ticks))[age] += count
            counts[EVENTS][age] += count
    return counts


def _read(source: EventSource, scope: Scope, span: Span) -> Iterator[tuple[pl.Series, np.ndarray]]:
    for batch in source.read(scope, span, QualityLog(), attributes=False):
        events = batch.drop_nulls(EVENT)
        yield events[EVENT], events[TIMESTAMP].dt.epoch("ns").to_numpy()


def _ticks_holding(
    source: EventSource, scope: Scope, span: Span, rows: int, from_the_end: bool
) -> int | None:
    """The fewest ticks at one end of the span that hold so many rows. None if all of it has fewer."""

    def is_enough(ticks: int) -> bool:
        length = min(ticks * TICK, span.length)
        start = span.end - length if from_the_end else span.start
        return source.size(scope, Span(start, start + length)) >= rows

    most = 1
    while not is_enough(most):
        if most * TICK >= span.length:
            return None
        most *= 4
    return bisect_left(range(most), True, most // 4 + 1, key=is_enough) if most > 1 else 1
