"""Whole sessions, as a model of visits learns from them and judges them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from markov_rca.markov.window import Window
from markov_rca.values import Span, to_ns

EVENTS_READ = 20_000  # of a period, in an analysis: enough for a share, and done in milliseconds
LONGEST_VISIT = 100  # events; what goes on longer is mostly a robot, and would outweigh many people


@dataclass(frozen=True)
class Visits:
    names: tuple[str, ...]
    event: np.ndarray  # (events,) index into names, visit after visit
    is_first: np.ndarray  # (events,)

    def __len__(self) -> int:
        return len(self.event)

    @property
    def count(self) -> int:
        return int(self.is_first.sum())

    @property
    def event_counts(self) -> dict[str, int]:
        counts = np.bincount(self.event, minlength=len(self.names))
        return {self.names[code]: int(counts[code]) for code in np.flatnonzero(counts)}

    def coded(self, names: Sequence[str], unknown: int) -> np.ndarray:
        """(events,) each one's index in other names."""
        code_of = {name: code for code, name in enumerate(names)}
        return np.array([code_of.get(name, unknown) for name in self.names], dtype=np.int64)[self.event]


def visits_in(
    window: Window, most_events: int, avoiding: Sequence[Span] = (), longest: int = LONGEST_VISIT
) -> Visits:
    """The sessions that begin in the window and touch none of the spans, evenly thinned to the limit."""
    sample = window.sample
    first = np.flatnonzero(sample.is_first)
    length = np.diff(first, append=len(sample))
    is_kept = sample.inside[first]
    for span in avoiding:
        is_kept &= (sample.time[first] >= to_ns(span.end)) | (
            sample.time[first + length - 1] < to_ns(span.start)
        )
    first, length = first[is_kept], length[is_kept].clip(max=longest)
    if length.sum() > most_events:
        chosen = np.linspace(0, len(first) - 1, len(first) * most_events // length.sum()).astype(int)
        first, length = first[chosen], length[chosen]
    rows = np.repeat(first - (np.cumsum(length) - length), length) + np.arange(length.sum())
    return Visits(window.states, sample.state[rows], sample.is_first[rows])


def joined(parts: Sequence[Visits]) -> Visits:
    names = tuple(sorted({name for part in parts for name in part.event_counts}))
    event = np.concatenate([part.coded(names, -1) for part in parts])
    is_first = np.concatenate([part.is_first for part in parts])
    return Visits(names, event, is_first)
