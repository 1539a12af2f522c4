"""Reading one stretch of a log into a Window: exact counts, and a bounded sample of whole users."""

import operator
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta
from functools import partial, reduce
from math import ceil

import numpy as np
import polars as pl

from markov_rca import columns
from markov_rca.analysis.coding import Coder
from markov_rca.analysis.identities import Identities
from markov_rca.analysis.spill import Spill, by_user, stack
from markov_rca.errors import InputError
from markov_rca.markov.counting import Tally, is_inside, tally
from markov_rca.markov.sessions import OrderedEvents, cut_sessions
from markov_rca.markov.window import Attribute, Sample, Window
from markov_rca.quality import QualityLog
from markov_rca.sources.base import EventSource
from markov_rca.sources.layout import listed
from markov_rca.values import Scope, Span, duration_ns

SAMPLE_EVENTS = 250_000
_PART_EVENTS = 150_000  # a part's arrays stay in the processor's cache, and its rows fit one word each
_NO_EVENTS = pl.DataFrame(
    schema={columns.USER: pl.String, columns.EVENT: pl.String, columns.TIMESTAMP: pl.Datetime("us", "UTC")}
)


def read_window(
    source: EventSource,
    scope: Scope,
    span: Span,
    gap: timedelta,
    cut_off: datetime | None = None,
    sample_events: int = SAMPLE_EVENTS,
    segment: Mapping[str, str] | None = None,
) -> Window:
    """Reads one session gap past both edges, so that an edge invents no starts or exits.

    Nothing from `cut_off` on is read. With `sample_events=0` only the counts are made.
    """
    reach = span.end + gap if cut_off is None else max(span.start, min(span.end + gap, cut_off))
    span = Span(span.start, min(span.end, reach))
    quality, coder, identities = QualityLog(), Coder(), Identities()
    with Spill() as spill:
        spill.add(coder.encode(_NO_EVENTS))
        read = source.read(scope, Span(span.start - gap, reach), quality, bool(sample_events or segment))
        batches = map(identities.learn_from, read)
        for batch in _within(batches, segment) if segment else batches:
            spill.add(coder.encode(batch))

        states, state_of_code = coder.states()
        order = partial(_in_order, state_of_code=state_of_code, gap=gap)
        fraction = min(1.0, sample_events / max(spill.rows, 1))
        tallies, sampled = [], []
        for group in spill.groups(identities.apply_to):
            group = _without_redeliveries(group, quality)
            sampled.append(_sampled(group, fraction))
            parts = by_user(group.drop(_attribute_names(group)), ceil(len(group) / _PART_EVENTS) or 1)
            with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
                counted = pool.map(lambda part: tally(order(part), span, len(states)), parts)
                tallies.append(reduce(operator.add, counted))

    quality.add("linked_ids", "visitor ids were joined to a signed-in id", len(identities))
    total: Tally = reduce(operator.add, tallies)
    sample = _sample(stack(sampled), fraction, span, order)
    return Window(
        span, states, total.transitions, total.events_per_minute, total.sessions_per_minute, sample, quality
    )


def _within(batches: Iterable[pl.DataFrame], segment: Mapping[str, str]) -> Iterator[pl.DataFrame]:
    wanted = {columns.ATTRIBUTE_PREFIX + name: value for name, value in segment.items()}
    seen: set[str] | None = None
    for batch in batches:
        seen = {*(seen or ()), *_attribute_names(batch)}
        if wanted.keys() <= set(batch.columns):
            yield batch.filter(pl.col(name) == value for name, value in wanted.items())
    if seen is not None and (unknown := wanted.keys() - seen):
        missing, known = (
            listed(name.removeprefix(columns.ATTRIBUTE_PREFIX) for name in sorted(names))
            for names in (unknown, seen)
        )
        raise InputError(f"The events have no attribute {missing}{f', only {known}' if known else ''}.")


def _without_redeliveries(events: pl.DataFrame, quality: QualityLog) -> pl.DataFrame:
    if columns.MESSAGE_ID not in events.columns:
        return events
    message = pl.col(columns.MESSAGE_ID)
    is_repeated = events.select(message.is_not_null() & message.is_duplicated()).to_series()
    repeated = events.filter(is_repeated)
    # In a chat app, one message's id is on several different events.
    delivery = [columns.USER, columns.MESSAGE_ID, columns.EVENT]
    earliest = repeated.sort(columns.TIMESTAMP).unique(delivery, keep="first")
    quality.add(
        "redelivered", "events repeated a message id and were counted once", len(repeated) - len(earliest)
    )
    return stack([events.filter(~is_repeated), earliest]).drop(columns.MESSAGE_ID)


def _sampled(events: pl.DataFrame, fraction: float) -> pl.DataFrame:
    return events if fraction == 1 else events.filter(pl.col(columns.USER) < int(fraction * 2**64))


def _attribute_names(events: pl.DataFrame) -> list[str]:
    return sorted(name for name in events.columns if name.startswith(columns.ATTRIBUTE_PREFIX))


def _in_order(
    events: pl.DataFrame, carried: Sequence[np.ndarray] = (), *, state_of_code: np.ndarray, gap: timedelta
) -> OrderedEvents:
    def optional(name: str, missing: float) -> np.ndarray | None:
        return events[name].fill_null(missing).to_numpy() if name in events.columns else None

    return cut_sessions(
        events[columns.USER].to_numpy(),
        events[columns.TIMESTAMP].to_numpy(),
        state_of_code[events[columns.EVENT].to_numpy()],
        duration_ns(gap),
        session=optional(columns.SESSION, 0),
        sequence=optional(columns.SEQUENCE, np.inf),
        carried=carried,
    )


def _sample(events: pl.DataFrame, fraction: float, span: Span, order: partial[OrderedEvents]) -> Sample:
    texts = [events[name] for name in _attribute_names(events) if events[name].count()]
    values = [text.drop_nulls().unique().sort() for text in texts]
    codes = events.select(
        (pl.col(known.name).cast(pl.Enum(known)).to_physical().cast(pl.Int64) + 1).fill_null(0)
        for known in values
    )
    ordered = order(events, [column.to_numpy() for column in codes])
    return Sample(
        fraction=fraction,
        user=ordered.user,
        session=np.cumsum(ordered.is_first) - 1,
        time=ordered.time,
        state=ordered.state,
        next_state=ordered.next_state,
        is_first=ordered.is_first,
        inside=is_inside(ordered.time, span),
        attributes={
            known.name.removeprefix(columns.ATTRIBUTE_PREFIX): Attribute(tuple(known), code - 1)
            for known, code in zip(values, ordered.carried, strict=True)
        },
    )
