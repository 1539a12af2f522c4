"""What is known of one stretch of a scope's log once it has been read, and giving several the same states."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from markov_rca.markov.states import FIRST_EVENT, OTHER_NAME, with_ends
from markov_rca.quality import QualityLog
from markov_rca.values import Span

MOST_STATES = 2000
_KEPT_FOR_CHANGE = 200

MISSING = "(missing)"  # the value of an attribute that has none
ID = "(id)"  # the attribute that holds the session's id or the user's, where examples are asked for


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

    def values(self, name: str, rows: np.ndarray) -> list[str | None]:
        """An attribute's, at some rows."""
        attribute = self.attributes.get(name, Attribute((), np.full(len(self), -1)))
        return np.array([*attribute.values, None])[attribute.codes[rows]].tolist()

    def within(self, segment: Mapping[str, str | Sequence[str]]) -> np.ndarray:
        """(events,) True for those that have one of the values of each attribute."""
        is_within = np.ones(len(self), dtype=bool)
        for name, values in segment.items():
            if attribute := self.attributes.get(name):
                is_within &= np.isin([*attribute.values, MISSING], values)[attribute.codes]
        return is_within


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

    def recoded(self, states: tuple[str, ...], new_code: np.ndarray) -> Window:
        """The same window over other states; `new_code[old]` is where each of its own goes."""
        cells = self.counts.tocoo()
        counts = sparse.csr_array(
            (cells.data, (new_code[cells.row], new_code[cells.col])), shape=(len(states), len(states))
        )
        sample = replace(
            self.sample, state=new_code[self.sample.state], next_state=new_code[self.sample.next_state]
        )
        return replace(self, states=states, counts=counts, sample=sample)


def align(
    window: Window, baseline: Window, controls: Sequence[Window] = (), keep: Collection[str] = ()
) -> list[Window]:
    """Recode the window, the baseline and the controls onto one list of states.

    Above 2,000 states the rare tail becomes `(other)`. Only the window and the baseline decide what
    is rare, so the controls never change the matrices. Events in `keep` are never folded.
    """
    windows = [window, baseline, *controls]
    now, before = _volumes(window), _volumes(baseline)
    shown = now.keys() | before.keys()
    everything = set().union(*(each.states[FIRST_EVENT:] for each in windows))
    if len(shown) > MOST_STATES:
        kept = _worth_keeping(sorted(shown), now, before, keep)
    else:
        kept = everything if len(everything) <= MOST_STATES else shown

    states = with_ends(sorted(kept) + ([OTHER_NAME] if kept != everything else []))
    code_of = {name: code for code, name in enumerate(states)}
    other = len(states) - 1
    return [
        each.recoded(states, np.array([code_of.get(name, other) for name in each.states])) for each in windows
    ]


def _volumes(window: Window) -> dict[str, int]:
    """Each event that is in the window's matrix, with its count."""
    volume = np.maximum(window.visits, window.counts.sum(axis=0))
    return {window.states[code]: int(volume[code]) for code in np.flatnonzero(volume) if code >= FIRST_EVENT}


def _worth_keeping(
    names: list[str], now: dict[str, int], before: dict[str, int], keep: Collection[str]
) -> set[str]:
    """The commonest events, and those that changed most: a new error is rare, yet the whole point."""
    a, b = (np.array([side.get(name, 0) for name in names]) for side in (now, before))
    priority = (a + b).astype(float)
    change = np.abs(a - b) / np.sqrt(a + b)
    priority[np.argsort(-change, kind="stable")[:_KEPT_FOR_CHANGE]] = priority.max() + 1
    priority[[name in keep for name in names]] = np.inf
    return {names[index] for index in np.argsort(-priority, kind="stable")[: MOST_STATES - 1]}
