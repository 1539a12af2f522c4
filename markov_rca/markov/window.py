"""What is known of one stretch of a scope's log, once it has been read."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from markov_rca.quality import QualityLog
from markov_rca.values import Span


@dataclass(frozen=True)
class Attribute:
    values: tuple[str, ...]  # sorted
    codes: np.ndarray  # (events,) index into values; -1 where the event has none


@dataclass(frozen=True)
class Sample:
    """The events of whole users, in order, session after session. Every array is (events,).

    It reaches one session gap past both edges of the window; `inside` marks the window's own events.
    """

    fraction: float  # the share of users kept: 1.0 in all but huge windows
    user: np.ndarray  # 0, 1, 2, ...; means nothing outside this sample
    session: np.ndarray  # 0, 1, 2, ...
    time: np.ndarray  # nanoseconds since 1970, UTC
    state: np.ndarray
    next_state: np.ndarray  # EXIT after a session's last event
    is_first: np.ndarray  # the event opens its session
    inside: np.ndarray
    attributes: dict[str, Attribute]

    def __len__(self) -> int:
        return len(self.state)


@dataclass(frozen=True)
class Window:
    span: Span  # ends at the cut-off where the window is live
    states: tuple[str, ...]  # (start), (exit), then events
    counts: sparse.csr_array  # (states, states), exact; sources are rows
    events_per_minute: np.ndarray  # exact, from the span's start
    sessions_per_minute: np.ndarray  # sessions that began in each of those minutes
    sample: Sample
    quality: QualityLog

    @property
    def events(self) -> int:
        return int(self.events_per_minute.sum())

    @property
    def sessions(self) -> int:
        return int(self.sessions_per_minute.sum())

    @property
    def visits(self) -> np.ndarray:
        """(states,) how often each state was left: an event's volume, or the sessions for (start)."""
        return self.counts.sum(axis=1)

    def recoded(self, states: tuple[str, ...], new_code: np.ndarray) -> "Window":
        """The same window over other states; `new_code[old]` is where each of its own goes."""
        cells = self.counts.tocoo()
        counts = sparse.csr_array(
            (cells.data, (new_code[cells.row], new_code[cells.col])), shape=(len(states), len(states))
        )
        sample = replace(
            self.sample, state=new_code[self.sample.state], next_state=new_code[self.sample.next_state]
        )
        return replace(self, states=states, counts=counts, sample=sample)


def row_shares(counts: sparse.csr_array) -> sparse.csr_array:
    """Counts divided by their row's total. An empty row stays zero."""
    totals = np.repeat(counts.sum(axis=1), np.diff(counts.indptr))
    return sparse.csr_array((counts.data / totals, counts.indices, counts.indptr), shape=counts.shape)
