"""The usual questions about a set of journeys, answered both by counting the sessions and by their chain."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from markov_rca.errors import InputError
from markov_rca.markov.chain import Chain
from markov_rca.markov.chain.chain import never_left
from markov_rca.markov.chain.sequences import Sequences
from markov_rca.markov.goals import likely_goal
from markov_rca.markov.states import EXIT_NAME, FIRST_EVENT, START_NAME, with_ends
from markov_rca.records import Record

_MOST_OUTCOMES = 10
_FEWEST_CONVERSIONS, _MOST_GAP = 50, 0.2  # three standard errors of a share, at the least
_DIGITS = 10  # what the solvers can vouch for


class CountedStep(Record):
    state: str
    count: int
    visited: float  # the share of the sessions that had it
    goal_from_here: float | None = None  # of the sessions that had it before any goal
    visited_given_goal: float | None = None
    conversion_without: float | None = None  # if those who came to it were lost


class SessionCounts:
    def __init__(self, sequences: Sequences, goal: str | None) -> None:
        self._all, self._goal = sequences, goal
        goals = [goal] if goal else []
        self._to_goal = sequences.cut_after(sequences.labels.mask(goals))
        self._converts = _have(self._to_goal, goals)

    def conversion_without(self, states: Sequence[str]) -> float:
        return float(np.mean(self._converts & ~_have(self._to_goal, states)))

    def step(self, state: str) -> CountedStep:
        count = np.count_nonzero(self._all.state == self._all.labels.code(state))
        step = CountedStep(state=state, count=int(count), visited=_have(self._all, [state]).mean())
        if state == self._goal or not self._converts.any():
            return step
        passed = _have(self._to_goal, [state])
        on_the_way = {
            "goal_from_here": float(self._converts[passed].mean()) if passed.any() else None,
            "visited_given_goal": float(passed[self._converts].mean()),
            "conversion_without": self.conversion_without([state]),
        }
        return step.model_copy(update=on_the_way)


def _have(sequences: Sequences, states: Sequence[str]) -> np.ndarray:
    """(sequences,) which have any of the states."""
    is_one = sequences.labels.mask(states)[sequences.state]
    return np.logical_or.reduceat(is_one, np.flatnonzero(sequences.is_first))


class ChainStep(Record):
    state: str
    steps_left: float | None = None
    long_run_share: float | None = None  # where journeys never end
    goal_from_here: float | None = None
    visited_given_goal: float | None = None
    visits_given_goal: float | None = None
    conversion_without: float | None = None


class Scenario(Record):
    moves: list[tuple[str, str, float]]
    removed: list[str]
    before: float
    after: float
    counted: float | None  # where steps are only removed, the sessions themselves can tell


class Overview(Record):
    sessions: int
    events: int
    order: int
    start: str | None
    goal: str | None
    conversion: float | None
    length: float | None  # the expected events of a journey, without the state that absorbs it
    outcomes: dict[str, float]
    counted: list[CountedStep]  # the commonest steps
    steps: list[ChainStep]  # the same ones, by the chain
    misfit: str | None  # the step about which the two disagree most, if they do
    states: list[str]
    initial: dict[str, float]
    transitions: list[dict[str, Any]]
    what_if: Scenario | None = None
    prediction: dict[str, float] | None = None
    order_scores: list[dict[str, Any]] | None = None
    notes: list[str] = []


class Explorer:
    """With no goal, it takes the state whose name reads like one, if any does."""

    def __init__(
        self,
        sequences: Sequences,
        goal: str | None = None,
        start: str | None = None,
        order: int = 1,
        absorbing: Sequence[str] = (),
        smoothing: float = 0,
    ) -> None:
        labels = sequences.labels
        self._sequences, self._start, self._smoothing = sequences, start, smoothing
        self._names = [str(name) for name in labels.names]
        self._counts = pd.Series(np.bincount(sequences.state, minlength=len(labels)), self._names)
        self._counts = self._counts.drop([START_NAME, EXIT_NAME], errors="ignore")
        self.goal = goal or likely_goal(with_ends(self._counts.index), np.pad(self._counts, (FIRST_EVENT, 0)))
        ends = labels.where(labels.mask(absorbing) | never_left(sequences.steps(1), len(labels)))
        self.chain = Chain.fit(sequences, order, ends, smoothing)
        self._counted = SessionCounts(sequences.cut_after(labels.mask(ends)), self.goal)

    @property
    def commonest(self) -> list[str]:
        return self._counts.sort_values(ascending=False, kind="stable").index.tolist()

    @cached_property
    def to_goal(self) -> Chain:
        """Journeys end at the goal. So a second purchase cannot blur the chance of a first one."""
        if self.goal is None:
            raise InputError("No state's name reads like a goal: name one with --goal.")
        return Chain.fit(
            self._sequences, self.chain.order, [*self.chain.absorbing, self.goal], self._smoothing
        )

    def overview(self, most_steps: int) -> Overview:
        chain, start = self.chain, self._start
        conversion = self.to_goal.visit_probability(self.goal, start) if self.goal else None
        ends = sorted(map(str, chain.absorbing), key=lambda end: -self._counts.get(end, np.inf))
        visits = chain.expected_visits(start).drop(START_NAME, errors="ignore") if ends else None
        shown = [state for state in self.commonest if state not in ends][:most_steps]
        counted, steps = [self._counted.step(state) for state in shown], self._steps(shown, conversion)
        return Overview(
            sessions=self._sequences.is_first.sum(),
            events=self._counts.sum(),
            order=chain.order,
            start=start,
            goal=self.goal,
            conversion=_rounded(conversion),
            length=None if visits is None else _rounded(visits.sum()),
            outcomes={
                end: round(chain.visit_probability(end, start), _DIGITS) for end in ends[:_MOST_OUTCOMES]
            },
            counted=counted,
            steps=steps,
            misfit=self._misfit(counted, steps),
            states=self._names,
            initial=likeliest(chain.predict(START_NAME) if START_NAME in self._names else chain.initial),
            transitions=chain.transitions.to_dict("records"),
        )

    def what_if(self, moves: Mapping[Any, float], remove: Sequence[str], reroute: bool = False) -> Scenario:
        result = self.to_goal.what_if(self.goal, self._start, moves=moves, remove=remove, reroute=reroute)
        return Scenario(
            moves=[(*move, probability) for move, probability in moves.items()],
            removed=list(remove),
            before=round(result.before, _DIGITS),
            after=round(result.after, _DIGITS),
            counted=None if moves or reroute or self._start else self._counted.conversion_without(remove),
        )

    def _steps(self, states: list[str], conversion: float | None) -> list[ChainStep]:
        chain, start, goal = self.chain, self._start, self.goal
        columns: dict[str, Any] = {}
        if chain.absorbing:
            columns["steps_left"] = chain.expected_steps()
        else:
            columns["long_run_share"] = chain.stationary()
        if conversion:
            to_goal, others = self.to_goal, [state for state in states if state != goal]
            passed = {state: to_goal.visit_probability(state, start, given=goal) for state in others}
            columns |= {
                "goal_from_here": to_goal.reach(goal)[others],
                "visited_given_goal": passed,
                "visits_given_goal": to_goal.expected_visits(start, given=goal),
                "conversion_without": {state: conversion * (1 - share) for state, share in passed.items()},
            }
        return [
            ChainStep(state=state, **{name: _rounded(column.get(state)) for name, column in columns.items()})
            for state in states
        ]

    def _misfit(self, counted: list[CountedStep], steps: list[ChainStep]) -> str | None:
        if self._start or not self.goal or self._counts.get(self.goal, 0) < _FEWEST_CONVERSIONS:
            return None
        gaps = {
            step.state: abs((step.visited_given_goal or 0) - (seen.visited_given_goal or 0))
            for seen, step in zip(counted, steps, strict=True)
        }
        worst = max(gaps, key=gaps.__getitem__, default=None)
        return worst if worst and gaps[worst] > _MOST_GAP else None


def likeliest(shares: pd.Series) -> dict[str, float]:
    return shares[shares > 0].sort_values(ascending=False, kind="stable").to_dict()


def _rounded(value: float | None) -> Any:
    return None if value is None else round(float(value), _DIGITS)
