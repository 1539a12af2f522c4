"""The routes that sessions take, counted. Nothing here assumes a chain."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from markov_rca.markov.chain.sequences import Sequences
from markov_rca.markov.states import EXIT_NAME, START_NAME


def count_routes(sequences: Sequences, steps: int, goal: str | None = None) -> Counter[tuple[str, ...]]:
    """Each session's first steps or, of those that reach the goal, the last up to it.

    A step counts where a session first takes it, or browsing back and forth would make every route unique.
    """
    names = [str(name) for name in sequences.labels.names]
    if goal is not None:
        if goal not in names:
            return Counter()
        sequences = sequences.cut_after(sequences.labels.mask([goal]))
    rows = np.sort(np.unique(sequences.number * len(names) + sequences.state, return_index=True)[1])
    states, starts = sequences.state[rows].tolist(), np.flatnonzero(sequences.is_first[rows]).tolist()
    whole = Counter(tuple(states[a:b]) for a, b in zip(starts, [*starts[1:], len(states)], strict=False))
    routes: Counter[tuple[str, ...]] = Counter()
    for codes, count in whole.items():
        route = tuple(names[code] for code in codes)
        if goal is None:
            routes[tuple(name for name in route if name != START_NAME)[:steps]] += count
        elif route[-1] == goal:
            routes[route[-steps:]] += count
    return routes


class Onward(NamedTuple):
    """The sessions that take a step before any goal, split by whether they take another too."""

    sessions: int  # all of them, with or without the step
    converted: int
    went_on: int
    went_on_converted: int
    stayed: int
    stayed_converted: int

    @property
    def share(self) -> float:
        return self.went_on / (self.went_on + self.stayed)

    def conversion_at(self, share: float) -> float:
        """If this share went on, and each of the two groups converted as it does now."""
        gain = self.went_on_converted / max(self.went_on, 1) - self.stayed_converted / max(self.stayed, 1)
        return (self.converted + (share - self.share) * (self.went_on + self.stayed) * gain) / self.sessions


def onward(sequences: Sequences, source: str, goal: str) -> dict[str, Onward]:
    """For each step that mostly comes after `source` on the way to the goal, commonest first.

    A session that took it before counts as going on, or a step that every buyer needs would seem needless.
    """
    labels = sequences.labels
    sequences = sequences.cut_after(labels.mask([goal]))
    number, state = sequences.number, sequences.state
    is_source = state == labels.code(source)
    seen_before = np.cumsum(is_source) - is_source
    is_after = (seen_before > seen_before[sequences.is_first][number]) & ~is_source
    converts = state[sequences.is_last] == labels.code(goal)
    took = np.bincount(number, is_source) > 0
    pairs = number * len(labels) + state
    later = np.bincount(np.unique(pairs[is_after]) % len(labels), minlength=len(labels))
    session, target = np.divmod(np.unique(pairs[took[number]]), len(labels))
    went_on = np.bincount(target, minlength=len(labels))
    converted = np.bincount(target[converts[session]], minlength=len(labels))
    takers, takers_converted = int(took.sum()), int((took & converts).sum())
    return {
        str(labels.names[code]): Onward(
            sessions=len(converts),
            converted=int(converts.sum()),
            went_on=int(went_on[code]),
            went_on_converted=int(converted[code]),
            stayed=takers - int(went_on[code]),
            stayed_converted=takers_converted - int(converted[code]),
        )
        for code in np.argsort(-went_on, kind="stable")
        if 2 * later[code] > went_on[code] and labels.names[code] != EXIT_NAME
    }
