"""Counting the transitions that belong to a window."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from markov_rca.markov.sessions import OrderedEvents
from markov_rca.markov.states import START
from markov_rca.values import MINUTE_NS, Span, to_ns

_DENSE_CELLS = 1 << 18


@dataclass(frozen=True)
class TransitionCounts:
    """The exact counts of some whole users. Those of different users add up."""

    transitions: sparse.csr_array
    events_per_minute: np.ndarray
    sessions_per_minute: np.ndarray

    def __add__(self, other: TransitionCounts) -> TransitionCounts:
        return TransitionCounts(
            self.transitions + other.transitions,
            self.events_per_minute + other.events_per_minute,
            self.sessions_per_minute + other.sessions_per_minute,
        )


def is_inside(time: np.ndarray, span: Span) -> np.ndarray:
    return (time >= to_ns(span.start)) & (time < to_ns(span.end))


def count_transitions(events: OrderedEvents, span: Span, states: int) -> TransitionCounts:
    """A transition belongs to the window that holds its source event; (start) goes with the first."""
    inside = is_inside(events.time, span)
    opening = np.flatnonzero(inside & events.is_first)
    cells = np.concatenate(
        [(events.state * states + events.next_state)[inside], START * states + events.state[opening]]
    )
    start = to_ns(span.start)
    minutes = -((start - to_ns(span.end)) // MINUTE_NS)
    minute = (events.time - start) // MINUTE_NS
    return TransitionCounts(
        _count_cells(cells, states),
        np.bincount(minute[inside], minlength=minutes),
        np.bincount(minute[opening], minlength=minutes),
    )


def _count_cells(cells: np.ndarray, states: int) -> sparse.csr_array:
    if states * states <= _DENSE_CELLS:
        counts = np.bincount(cells)
        seen = np.flatnonzero(counts)
        counts = counts[seen]
    else:
        seen, counts = np.unique(cells, return_counts=True)
    return sparse.csr_array((counts, np.divmod(seen, states)), shape=(states, states), dtype=np.int64)


def row_shares(counts: sparse.csr_array) -> sparse.csr_array:
    """Counts divided by their row's total. An empty row stays zero."""
    totals = np.repeat(counts.sum(axis=1), np.diff(counts.indptr))
    return sparse.csr_array((counts.data / totals, counts.indices, counts.indptr), shape=counts.shape)
