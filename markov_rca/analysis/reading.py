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
from markov_rca.analysis.identities import Identities
from markov_rca.analysis.spill import Spill, by_user, stack
from markov_rca.errors import InputError
from markov_rca.markov.counts import count_transitions, is_inside
from markov_rca.markov.sessions import OrderedEvents, cut_sessions
from markov_rca.markov.sorting import dense_codes
from markov_rca.markov.states import FIRST_EVENT, state_name, with_ends
from markov_rca.markov.window import ID, MISSING, Attribute, Sample, Window
from markov_rca.quality import QualityLog
from markov_rca.sources.base import EventSource
from markov_rca.sources.field_names import listed
from markov_rca.sources.ids import with_hashed_ids
from markov_rca.values import Scope, Span, duration_ns

SAMPLE_EVENTS = 250_000
_PART_EVENTS = 150_000  # a part's arrays stay in the processor's cache, and its rows fit one word each
_NO_EVENTS = pl.DataFrame(
    schema={columns.USER: pl.UInt64, columns.EVENT: pl.String, columns.TIMESTAMP: pl.Datetime("us", "UTC")}
)


def read_window(
    source: EventSource,
    scope: Scope,
    span: Span,
    gap: timedelta,
    cut_off: datetime | None = None,
    sample_events: int = SAMPLE_EVENTS,
    segment: Mapping[str, str | Sequence[str]] | None = None,
    keeps_ids: bool = False,
) -> Window:
    """Reads one session gap past both edges, so that an edge invents no starts or exits.

    Nothing from `cut_off` on is read. With `sample_events=0` only the counts are made.
    """
    reach = span.end + gap if cut_off is None else max(span.start, min(span.end + gap, cut_off))
    span = Span(span.start, min(span.end, reach))
    quality, encoder = QualityLog(), _Encoder()
    identities = Identities(quality, gap)
    with Spill() as spill:
        spill.add(encoder.encode(_NO_EVENTS))
        read = source.read(scope, Span(span.start - gap, reach), quality, bool(sample_events or segment))
        batches = map(
            identities.learn_from, map(with_hashed_ids, map(_with_ids, read) if keeps_ids else read)
        )
        for batch in within(batches, segment) if segment else batches:
            spill.add(encoder.encode(batch))

        states, state_of_code = encoder.states()
        cut = partial(_cut, state_of_code=state_of_code, gap=gap)
        count = partial(count_transitions, span=span, states=len(states))
        fraction = min(1.0, sample_events / max(spill.rows, 1))
        counts, sampled = [], []
        for group in spill.groups(identities.apply_to):
            chosen, rest = _split_sample(_without_redeliveries(group, quality), fraction)
            sampled.append(chosen)
            with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
                parts = by_user(rest, ceil(len(rest) / _PART_EVENTS) or 1)
                counts.append(reduce(operator.add, pool.map(lambda part: count(cut(part)), parts)))

    quality.add("linked_ids", "visitor ids were joined to a signed-in id", len(identities))
    events = stack(sampled)
    attributes = _attributes(events)
    ordered = cut(events, [each.codes + 1 for each in attributes.values()])  # the sort takes no negatives
    sample = Sample(
        fraction=fraction,
        user=ordered.user,
        session=np.cumsum(ordered.is_first) - 1,
        time=ordered.time,
        state=ordered.state,
        next_state=ordered.next_state,
        is_first=ordered.is_first,
        inside=is_inside(ordered.time, span),
        attributes={
            name: Attribute(attribute.values, codes - 1)
            for (name, attribute), codes in zip(attributes.items(), ordered.carried, strict=True)
        },
    )
    total = reduce(operator.add, counts, count(ordered))
    return Window(
        span, states, total.transitions, total.events_per_minute, total.sessions_per_minute, sample, quality
    )


def _with_ids(batch: pl.DataFrame) -> pl.DataFrame:
    """Ids are hashed, so a copy goes along as an attribute: the session's if it has one, else the user's."""
    ids = [name for name in (columns.SESSION, columns.USER) if name in batch.columns]
    return batch.with_columns(pl.coalesce(ids).alias(columns.ATTRIBUTE_PREFIX + ID))


def within(
    batches: Iterable[pl.DataFrame], segment: Mapping[str, str | Sequence[str]]
) -> Iterator[pl.DataFrame]:
    """The events that have, for each attribute, its value or one of its values."""
    wanted = {
        columns.ATTRIBUTE_PREFIX + name: [values] if isinstance(values, str) else list(values)
        for name, values in segment.items()
    }
    seen: set[str] | None = None
    for batch in batches:
        seen = {*(seen or ()), *_attribute_names(batch)}
        yield batch.filter(
            (pl.col(name).cast(pl.String) if name in batch.columns else pl.lit(MISSING))
            .fill_null(MISSING)
            .is_in(values)
            for name, values in wanted.items()
        )
    if seen is not None and (unknown := wanted.keys() - seen):
        missing, known = (
            listed(name.removeprefix(columns.ATTRIBUTE_PREFIX) for name in sorted(names))
            for names in (unknown, seen)
        )
        raise InputError(
            f"The events have no attribute {missing}{f', only {known}' if known else ''}. "
            "If the log has that field, list it with --attribute or events.attributes."
        )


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


def _split_sample(events: pl.DataFrame, fraction: float) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The sampled users' events, and the others', which are only counted and so need no attributes."""
    bare = events.drop(_attribute_names(events))
    if fraction in (0, 1):
        return (events, bare.clear()) if fraction else (events.clear(), bare)
    is_sampled = events[columns.USER] < int(fraction * 2**64)
    return events.filter(is_sampled), bare.filter(~is_sampled)


def _attribute_names(events: pl.DataFrame) -> list[str]:
    return sorted(name for name in events.columns if name.startswith(columns.ATTRIBUTE_PREFIX))


def _cut(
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


def _attributes(events: pl.DataFrame) -> dict[str, Attribute]:
    texts = [events[name] for name in _attribute_names(events) if events[name].count()]
    values = [text.drop_nulls().unique().sort() for text in texts]
    codes = events.select(
        pl.col(known.name).cast(pl.Enum(known)).to_physical().cast(pl.Int64).fill_null(-1) for known in values
    )
    return {
        known.name.removeprefix(columns.ATTRIBUTE_PREFIX): Attribute(tuple(known), column.to_numpy())
        for known, column in zip(values, codes, strict=True)
    }


class _Encoder:
    """Names become codes and times become nanoseconds."""

    def __init__(self) -> None:
        self._names = pl.Categorical(pl.Categories.random())
        self._events = pl.Series(columns.EVENT, [], self._names)

    def encode(self, batch: pl.DataFrame) -> pl.DataFrame:
        return batch.with_columns(self._codes(batch[columns.EVENT]), pl.col(columns.TIMESTAMP).dt.epoch("ns"))

    def _codes(self, events: pl.Series) -> pl.Series:
        """Only one row of each name is looked up as text."""
        in_batch = dense_codes(events.hash().to_numpy())
        example = np.empty(in_batch.max(initial=-1) + 1, dtype=np.uint32)
        example[in_batch] = np.arange(len(events), dtype=np.uint32)
        names = events.gather(example).cast(self._names)
        self._events = pl.concat([self._events, names]).unique()
        return pl.Series(columns.EVENT, names.to_physical().to_numpy()[in_batch])

    def states(self) -> tuple[tuple[str, ...], np.ndarray]:
        """The states in the order of their names, and for each code given out, its state."""
        events = self._events.cast(pl.String)
        order = events.arg_sort()
        codes = self._events.to_physical().gather(order).to_numpy()
        state_of_code = np.zeros(codes.max(initial=0) + 1, dtype=np.int64)
        state_of_code[codes] = np.arange(len(codes)) + FIRST_EVENT
        return with_ends(state_name(event) for event in events.gather(order)), state_of_code
