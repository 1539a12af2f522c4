"""The public face of a Markov chain: names in, labelled answers out."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from markov_rca.errors import InputError
from markov_rca.markov.chain.consistency import Consistency, check
from markov_rca.markov.chain.count_tables import read_counts
from markov_rca.markov.chain.passage import Passage, closed_classes, long_run_shares
from markov_rca.markov.chain.sequences import (
    NO_STATE,
    Labels,
    SomeSequences,
    State,
    Steps,
    encode,
    encode_for_fitting,
    listed,
)
from markov_rca.markov.chain.transitions import estimate
from markov_rca.markov.chain.walk import Walk, walk_of
from markov_rca.markov.chain.what_if import WhatIf, rerouted, with_moves
from markov_rca.markov.states import START_NAME

_MOST_MATRIX_CELLS = 200_000_000
_MOST_STEPS_AHEAD = 1_000_000
_MOST_SAMPLED_STATES = 50_000_000

States = State | Iterable[State]


class Chain:
    """A Markov chain of any order. Make one with `fit` or `from_counts`.

    Where a method takes `start`, leaving it out starts from the initial distribution.
    """

    def __init__(
        self, labels: Labels, steps: Steps, entries: np.ndarray, absorbing: States | None, smoothing: float
    ) -> None:
        if not (isinstance(smoothing, int | float | np.number) and 0 <= smoothing < np.inf):
            raise InputError(f"Smoothing must be a number that is 0 or more, not {smoothing!r}.")
        self._labels, self._entries = labels, entries
        self._absorbs = never_left(steps, len(labels)) if absorbing is None else labels.mask(absorbing)
        self._is_exact = not _are_counts(steps)
        can_be_entered = np.array([name != START_NAME for name in labels.names])
        self._table = estimate(steps, self._absorbs, float(smoothing) * can_be_entered)
        self.states, self.absorbing = labels.names, labels.where(self._absorbs)
        self.order = self._table.contexts.order

    @classmethod
    def fit(
        cls, sequences: SomeSequences, order: int = 1, absorbing: States | None = None, smoothing: float = 0
    ) -> Chain:
        """The maximum-likelihood chain of the sequences as given: no state is added.

        By default the states that are never left absorb. A sequence ends at its first absorbing state.
        """
        coded = encode_for_fitting(sequences)
        if absorbing is not None:
            absorbing = coded.labels.where(ends := coded.labels.mask(absorbing))
            coded = coded.cut_after(ends)
        entries = np.bincount(coded.state[coded.is_first], minlength=len(coded.labels))
        return cls(coded.labels, coded.steps(order), entries, absorbing, smoothing)

    @classmethod
    def from_counts(
        cls,
        counts: Any,
        absorbing: States | None = None,
        smoothing: float = 0,
        states: Sequence[State] | None = None,
    ) -> Chain:
        """From counts or probabilities: a DataFrame of sources by targets, a dict, or an array with `states`.

        Journeys are taken to begin at `(start)`, or else where states are left more often than entered.
        """
        labels, steps = read_counts(counts, states)
        left, entered = (
            np.bincount(end, steps.count, len(labels)) for end in (steps.history[:, 0], steps.target)
        )
        entries = (left - entered).clip(min=0) * _are_counts(steps)
        if START_NAME in labels.code_of:
            entries = labels.mask(START_NAME)
        return cls(labels, steps, entries, absorbing, smoothing)

    def __repr__(self) -> str:
        ends = listed(self.absorbing) or "none"
        return f"Chain({len(self.states):,} states, order {self.order}, absorbing: {ends})"

    @property
    def matrix(self) -> pd.DataFrame:
        """Sources by targets. Above order 1, a row is a history that was seen, oldest state first."""
        history = self._table.contexts.history
        contexts = np.flatnonzero(history[:, -1] != NO_STATE)
        if len(contexts) * len(self.states) > _MOST_MATRIX_CELLS:
            raise InputError(f"The matrix has over {_MOST_MATRIX_CELLS:,} cells: use `transitions` instead.")
        index = self._labels.index("from")
        if self.order > 1:
            contexts = contexts[np.lexsort(history[contexts].T)]
            lags = [f"lag {lag}" for lag in range(self.order, 0, -1)]
            index = pd.MultiIndex.from_arrays([index[lag] for lag in history[contexts].T[::-1]], names=lags)
        return pd.DataFrame(self._table.rows(contexts), index, self._labels.index("to"), copy=False)

    @property
    def transitions(self) -> pd.DataFrame:
        """The one-step moves that were seen: from, to, count and probability."""
        cells, names = self._table.counts[: len(self.states)].tocoo(), self._labels.index("state")
        probability = self._table.probabilities(Steps(cells.row[:, None], cells.col, cells.data))
        count = cells.data if self._is_exact else cells.data.astype(np.int64)
        return pd.DataFrame(
            {"from": names[cells.row], "to": names[cells.col], "count": count, "probability": probability}
        )

    @property
    def initial(self) -> pd.Series:
        return self._labels.series(self._first_shares(None), "probability")

    def predict(self, history: States, steps: int = 1) -> pd.Series:
        """The state `steps` after the history. Of a history never seen, the longest known ending is used."""
        latest = self._labels.codes(history)[::-1]
        if not len(latest):
            return self.distribution(_whole(steps, "steps", 1, _MOST_STEPS_AHEAD) - 1)
        context = self._table.contexts.find(latest[None, :])
        self._refuse_unused(latest[0])
        if steps == 1:
            return self._labels.series(self._table.rows(context)[0], "probability")
        return self._ahead(np.bincount(context).astype(float), steps)

    def distribution(self, steps: int, start: State | None = None) -> pd.Series:
        """Where a journey is after so many steps."""
        return self._ahead(self._first_shares(start), steps)

    def stationary(self) -> pd.Series:
        """The share of its time that a very long journey spends in each state."""
        walk = self._walk
        classes = closed_classes(walk.matrix)
        if len(classes) > 1:
            places = listed([self.states[walk.state[nodes[0]]] for nodes in classes])
            raise InputError(
                f"There is no single stationary distribution: a journey stays for ever at or around one of "
                f"{places}. `absorption()` says how likely each end is."
            )
        shares = walk.by_state(long_run_shares(walk.matrix, classes[0]))
        return self._labels.series(shares / shares.sum(), "probability")

    def absorption(self) -> pd.DataFrame:
        """From each state (rows), the probability of ending in each absorbing state (columns)."""
        passage, walk, rows = self._to_the_end, self._walk, self._is_transient
        ends = [passage.payoff(walk.state == end)[: len(rows)][rows] for end in np.flatnonzero(self._absorbs)]
        if unreached := [name for name, chance in zip(self.absorbing, ends, strict=True) if not chance.any()]:
            warnings.warn(f"No state leads to {listed(unreached)}: it is unreachable.", stacklevel=2)
        index, columns = self._labels.index("from", rows), self._labels.index("to", self._absorbs)
        return pd.DataFrame(np.column_stack(ends).clip(max=1), index, columns)

    def expected_steps(self) -> pd.Series:
        """From each state, the expected number of moves until any absorbing state."""
        steps = self._to_the_end.total(~self._walk.is_hub)
        return self._labels.series(steps[: len(self.states)], "steps", self._is_transient)

    def expected_visits(self, start: State | None = None, given: State | None = None) -> pd.Series:
        """How often each state is visited, the start included: until the end, or on the way to `given`."""
        first = self._walk.starting(self._first_shares(start))
        if given is None:
            visits = self._to_the_end.visits(first)
        else:
            chance = self._chance_of_outcome(given, start)
            visits = self._walk.until(self._labels.mask([given])).visits(first) * chance / (first @ chance)
        return self._labels.series(self._walk.by_state(visits), "visits", self._is_transient)

    def visit_probability(
        self, state: State, start: State | None = None, given: State | None = None
    ) -> float:
        """The probability of at least one visit to `state`: in any journey, or on the way to `given`."""
        walk, visited = self._walk, self._labels.mask([state])
        first = walk.starting(self._first_shares(start))
        if given is None:
            return float(first @ walk.chance_of(visited))
        chance = self._chance_of_outcome(given, start)
        both = walk.until(visited | self._labels.mask([given])).payoff(chance * walk.at(visited))
        return min(1.0, float(first @ both / (first @ chance)))

    def reach(self, goal: State) -> pd.Series:
        """From each state, the probability of ever reaching `goal`, which need not absorb."""
        chance = self._walk.chance_of(self._labels.mask([goal]))
        return self._labels.series(chance[: len(self.states)], "probability")

    def what_if(
        self,
        goal: State,
        start: State | None = None,
        *,
        moves: Mapping[tuple[State, State], float] | None = None,
        remove: States = (),
        reroute: bool = False,
    ) -> WhatIf:
        """The probability of reaching `goal` if `moves` had these probabilities, or steps were removed.

        Those who would have gone to a removed step are lost, or with `reroute` take their other moves.
        """
        table = with_moves(self._table, self._labels, self._absorbs, moves or {})
        walk, removed = walk_of(table) if moves else self._walk, self._labels.mask(remove)
        if reroute:
            walk = rerouted(walk, table, removed)
        chance = walk.chance_of(self._labels.mask([goal]) & ~removed, before=removed)
        after = walk.starting(self._first_shares(start)) @ chance
        return WhatIf(self.visit_probability(goal, start), float(after))

    def sample(
        self, count: int = 1, length: int | None = None, start: State | None = None, seed: int | None = None
    ) -> list[list[State]]:
        """Random sequences, each until it is absorbed or has `length` states."""
        shares, random = self._first_shares(start), np.random.default_rng(seed)
        if length is None and not self.absorbing:
            raise InputError("The chain has no absorbing state, so a sequence never ends: give a `length`.")
        most = np.inf if length is None else _whole(length, "length", 1, _MOST_SAMPLED_STATES)
        usual = length or 1 + self.expected_visits(start).sum()
        _whole(count, "count", 1, int(_MOST_SAMPLED_STATES / usual))
        drawn = self._walk.sample(random.choice(len(shares), count, p=shares), self._absorbs, most, random)
        names = np.fromiter(self.states, np.object_)
        return [names[codes].tolist() for codes in drawn]

    def log_likelihood(self, sequence: Iterable[State]) -> float:
        """The natural log of the probability of the sequence, given its first state."""
        steps = encode([sequence]).recoded(self._labels).steps(self.order)
        with np.errstate(divide="ignore"):
            return float(np.log(self._table.probabilities(steps)).sum())

    def consistency(self, sequences: SomeSequences) -> Consistency:
        """Test whether the sequences' moves could have come from this chain. New states count against it."""
        return check(self._table, self._labels, self._absorbs, encode(sequences), self._is_exact)

    @cached_property
    def _walk(self) -> Walk:
        return walk_of(self._table)

    @cached_property
    def _is_used(self) -> np.ndarray:
        """False for a state that no journey enters or leaves, as on one side of a comparison."""
        return (self._table.shares.sum(axis=1) + self._table.spread)[: len(self.states)] > 0

    @property
    def _is_transient(self) -> np.ndarray:
        return self._is_used & ~self._absorbs

    @cached_property
    def _to_the_end(self) -> Passage:
        if not self.absorbing:
            raise InputError(
                "The chain has no absorbing state, so its journeys never end. Name the ends with `absorbing`."
            )
        passage = self._walk.until(self._absorbs)
        if (trapped := (self._walk.by_state(~passage.arrives) > 0) & self._is_used).any():
            raise InputError(
                f"The absorbing states ({listed(self.absorbing)}) are unreachable from "
                f"{listed(self._labels.where(trapped))}. Make those absorb too, or add smoothing."
            )
        return passage

    def _first_shares(self, start: State | None) -> np.ndarray:
        if start is not None:
            self._refuse_unused(self._labels.code(start))
            return self._labels.mask([start]).astype(float)
        if not self._entries.any():
            raise InputError("The counts do not show where journeys begin: give a `start`.")
        return self._entries / self._entries.sum()

    def _refuse_unused(self, state: int) -> None:
        if not self._is_used[state]:
            raise InputError(
                f"No move from {self.states[state]!r} was seen, so what follows it is not known."
            )

    def _chance_of_outcome(self, given: State, start: State | None) -> np.ndarray:
        chance = self._walk.chance_of(self._labels.mask([given]))
        if not self._first_shares(start) @ chance[: len(self.states)]:
            origin = "where journeys begin" if start is None else repr(start)
            raise InputError(f"{given!r} is unreachable from {origin}, so there is no journey to look at.")
        return chance

    def _ahead(self, shares: np.ndarray, steps: int) -> pd.Series:
        shares = self._walk.advance(self._walk.starting(shares), _whole(steps, "steps", 0, _MOST_STEPS_AHEAD))
        return self._labels.series(self._walk.by_state(shares), "probability")


def never_left(steps: Steps, states: int) -> np.ndarray:
    """A mask of the states that are entered, and never left for another."""
    source = steps.history[:, 0]
    is_left = np.bincount(source[source != steps.target], minlength=states) > 0
    return ~is_left & (np.bincount(steps.target, minlength=states) > 0)


def _are_counts(steps: Steps) -> bool:
    return not (steps.count % 1).any()


def _whole(value: int, name: str, least: int, most: int) -> int:
    if not (isinstance(value, int | np.integer) and least <= value <= most):
        raise InputError(f"`{name}` must be a whole number from {least} to {most:,}, not {value!r}.")
    return value
