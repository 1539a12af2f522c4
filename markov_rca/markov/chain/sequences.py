"""States and sequences as numbers, and the steps in them."""

from collections.abc import Hashable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import chain

import numpy as np
import pandas as pd

from markov_rca.errors import InputError

State = Hashable
MOST_ORDER = 10
NO_STATE = -1


class Labels:
    def __init__(self, names: Iterable[State]) -> None:
        self.names = tuple(names)
        self.code_of = {name: code for code, name in enumerate(self.names)}

    def __len__(self) -> int:
        return len(self.names)

    def code(self, state: State) -> int:
        if not isinstance(state, Hashable):
            raise InputError(f"Give one state, not a {type(state).__name__}.")
        if state not in self.code_of:
            close = get_close_matches(str(state), [str(name) for name in self.names], n=1)
            hint = f"Did you mean {close[0]!r}?" if close else f"The states are {listed(self.names)}."
            raise InputError(f"Unknown state {state!r}. {hint}")
        return self.code_of[state]

    def codes(self, states: State | Iterable[State]) -> np.ndarray:
        """One state, or several in order."""
        is_one = isinstance(states, str) or not isinstance(states, Iterable)
        if is_one or (isinstance(states, tuple) and states in self.code_of):
            return np.array([self.code(states)])  # type: ignore[arg-type]
        return np.array([self.code(state) for state in states], dtype=np.int64)  # type: ignore[union-attr]

    def mask(self, states: State | Iterable[State]) -> np.ndarray:
        return np.isin(np.arange(len(self)), self.codes(states))

    def where(self, mask: np.ndarray) -> tuple[State, ...]:
        return tuple(self.names[code] for code in np.flatnonzero(mask))

    def index(self, name: str, mask: np.ndarray | None = None) -> pd.Index:
        return pd.Index(self.names if mask is None else self.where(mask), name=name, tupleize_cols=False)

    def series(self, values: np.ndarray, name: str, mask: np.ndarray | None = None) -> pd.Series:
        return pd.Series(values if mask is None else values[mask], self.index("state", mask), name=name)


def listed(states: Sequence[State], most: int = 8) -> str:
    more = f" and {len(states) - most:,} more" if len(states) > most else ""
    return ", ".join(map(repr, states[:most])) + more


@dataclass(frozen=True)
class Steps:
    """Each move of some sequences, with what came before it."""

    history: np.ndarray  # (steps, order): the latest state first; NO_STATE before the sequence began
    target: np.ndarray  # (steps,)
    count: np.ndarray  # (steps,)

    def __len__(self) -> int:
        return len(self.target)

    def where(self, mask: np.ndarray) -> Steps:
        return Steps(self.history[mask], self.target[mask], self.count[mask])

    def shortened(self, order: int) -> Steps:
        return Steps(self.history[:, :order], self.target, self.count)

    def merged(self) -> Steps:
        """Each distinct step once, with its total count."""
        group = self.target
        for column in self.history.T:
            group = pd.factorize(group * (column.max(initial=0) + 2) + column + 1)[0]
        example = np.zeros(group.max(initial=-1) + 1, dtype=np.int64)
        example[group] = np.arange(len(group))
        return Steps(self.history[example], self.target[example], np.bincount(group, self.count))


@dataclass(frozen=True)
class Sequences:
    labels: Labels
    state: np.ndarray  # (events,) sequence after sequence
    is_first: np.ndarray  # (events,)

    @property
    def is_last(self) -> np.ndarray:
        return np.roll(self.is_first, -1)

    @property
    def number(self) -> np.ndarray:
        """(events,) which sequence each is in."""
        return np.cumsum(self.is_first) - 1

    def steps(self, order: int) -> Steps:
        if not isinstance(order, int | np.integer) or not 1 <= order <= MOST_ORDER:
            raise InputError(f"The order must be a whole number from 1 to {MOST_ORDER}, not {order!r}.")
        arrivals = np.flatnonzero(~self.is_first)
        depth = arrivals - np.flatnonzero(self.is_first)[self.number[arrivals]]
        lags = [
            np.where(depth >= lag, self.state.take(arrivals - lag, mode="clip"), NO_STATE)
            for lag in range(1, order + 1)
        ]
        return Steps(np.array(lags).T, self.state[arrivals], np.ones(len(arrivals)))

    def cut_after(self, ends: np.ndarray) -> Sequences:
        """Each sequence up to its first state in the mask `ends`."""
        is_end = ends[self.state]
        ends_before = np.cumsum(is_end) - is_end
        keep = ends_before == ends_before[self.is_first][self.number]
        return Sequences(self.labels, self.state[keep], self.is_first[keep])

    def recoded(self, labels: Labels) -> Sequences:
        return Sequences(labels, labels.codes(list(self.labels.names))[self.state], self.is_first)


SomeSequences = Iterable[Iterable[State]] | Sequences


def encode(sequences: SomeSequences) -> Sequences:
    """The states are numbered in sorted order."""
    if isinstance(sequences, Sequences):
        return sequences
    rows = _rows(sequences)
    lengths = np.array([len(row) for row in rows], dtype=np.int64)
    try:
        flat = np.fromiter(chain.from_iterable(rows), object, lengths.sum())
        state, names = pd.factorize(flat, sort=True)
    except TypeError:
        raise InputError("A state must be one value, such as a name or a number.") from None
    if (state < 0).any():
        raise InputError("A sequence holds a missing value (None or NaN): drop it, or give it a name.")
    is_first = np.zeros(len(state), dtype=bool)
    is_first[(np.cumsum(lengths) - lengths)[lengths > 0]] = True
    return Sequences(Labels(names), state, is_first)


def encode_for_fitting(sequences: SomeSequences) -> Sequences:
    coded = encode(sequences)
    if coded.is_first.all():
        raise InputError("There is no transition to learn from: give a sequence of two states or more.")
    return coded


def _rows(sequences: Iterable[Iterable[State]]) -> list[list[State]]:
    misshapen = InputError("Give a list of sequences, such as [['home', 'cart'], ['home']], even for one.")
    if isinstance(sequences, str | Mapping | pd.DataFrame) or not isinstance(sequences, Iterable):
        raise misshapen
    given, rows = list(sequences), []
    for row in given:
        if isinstance(row, np.ndarray | pd.Series):
            row = row.tolist()
        if type(row) is not list:
            # Several texts are more likely one sequence of names than sequences of letters.
            is_name = isinstance(row, str) and len(given) > 1
            if is_name or isinstance(row, Mapping | Set) or not isinstance(row, Iterable):
                raise misshapen
            row = list(row)
        rows.append(row)
    return rows
