"""Describing a session by indicators: what it reached, its transitions, its repeats and its waits."""

from collections.abc import Iterable
from enum import IntEnum
from functools import cached_property

import numpy as np
from scipy import sparse

from markov_rca.diagnosis.conditions import Step
from markov_rca.diagnosis.sessions import Rows, Sessions
from markov_rca.markov.states import EXIT, START

SESSION = 0  # the feature that every session has
NONE = -1
_MOST_FEATURES = 350
_FEWEST_ROWS = 2.5
# A wait is in one of five classes, by the standard score of its logarithm for that transition.
_WAIT_EDGES = (-0.6, 0.3, 1.2, 2.5)
_ORDINARY, _WAIT_CLASSES = 2, len(_WAIT_EDGES) + 1
# With fewer, a transition's usual wait is its target's, or the controls would fit it too well.
_FEWEST_WAITS = 20


class Family(IntEnum):
    SESSION = 0
    REACH = 1
    TRANSITION = 2
    REPEAT = 3
    WAIT_BEFORE = 4
    WAIT_AFTER = 5
    CONDITION = 6


class Features:
    """The indicators that are common enough to tell something, or that changed most.

    `family`, `source` and `target` are (features,). A feature of one event has it as source and target.
    """

    def __init__(self, sessions: Sessions, steps: Iterable[Step]) -> None:
        self._sessions, states = sessions, len(sessions.states)
        self._centre, self._spread = _usual_waits(sessions)
        sizes = [1, states, states * states, 2 * states, *[_WAIT_CLASSES * states] * 2]
        self._offsets = np.cumsum([0, *sizes])
        self._steps = [step for step in dict.fromkeys(steps) if len(step.route) > 1 or step.property]

        keys = self._keys(sessions.rows)
        chosen = self._choose(keys, steps)
        # An edit must answer for the rare transitions and repeats that it adds, so each sort is pooled.
        pools = [self._offsets[Family.TRANSITION], self._offsets[Family.REPEAT] + 1]
        self._chosen = chosen = np.union1d(chosen, pools)
        self._column = np.full(self._offsets[-1] + 3 * len(self._steps) + 1, len(chosen), dtype=np.intp)
        self._column[pools[0] : self._offsets[Family.REPEAT]] = np.searchsorted(chosen, pools[0])
        self._column[pools[1] : self._offsets[Family.WAIT_BEFORE] : 2] = np.searchsorted(chosen, pools[1])
        self._column[chosen] = np.arange(len(chosen))
        self.family = np.searchsorted(self._offsets, chosen, side="right") - 1
        within = chosen - self._offsets[self.family]
        ends = [each for step in self._steps for each in _ends(step)]
        self.source, self.target = np.array(
            [
                _decode(Family(family), at, states, ends)
                for family, at in zip(self.family, within, strict=True)
            ]
        ).T
        is_held = self._indicators(keys, sessions.rows, len(sessions))
        session, column = np.divmod(np.flatnonzero(is_held), len(self))
        bounds = np.searchsorted(session, np.arange(len(sessions) + 1))
        self.matrix = sparse.csr_array((np.ones(len(column)), column, bounds), shape=is_held.shape)

    def __len__(self) -> int:
        return len(self.family)

    def of(self, rows: Rows, sessions: int) -> np.ndarray:
        """(sessions, features) True where the session has the feature. An edit may have added sessions."""
        return self._indicators(self._keys(rows), rows, max(sessions, rows.session.max(initial=0) + 1))

    def by_row(self, rows: Rows, weights: np.ndarray) -> np.ndarray:
        """(rows,) the sum of the weights of the features that each row gives its session."""
        total, padded = np.zeros(len(rows)), np.append(weights, 0)
        for at, keys in self._keys(rows)[1:]:
            total[at] += padded[self._column[keys]]
        return total

    def holders(self, column: int) -> np.ndarray:
        """(sessions,) 1 for those that have the feature."""
        return self.matrix @ (np.arange(len(self)) == column)

    def column(self, step: Step) -> int:
        """The feature of having made the step, or NONE."""
        column = int(self._column[key := self._key(step)])
        return column if column < len(self) and self._chosen[column] == key else NONE

    def _key(self, step: Step) -> int:
        if step.event is None:
            return SESSION
        if step in self._steps:
            return self._offsets[-1] + 3 * self._steps.index(step)
        if step.route:
            return self._offsets[Family.TRANSITION] + step.route[-1] * len(self._sessions.states) + step.event
        return self._offsets[Family.REACH] + step.event

    def _indicators(self, keys: list[tuple], rows: Rows, sessions: int) -> np.ndarray:
        is_held = np.zeros((sessions, len(self) + 1), dtype=bool)
        first = rows.session * (len(self) + 1)
        for at, key in keys:
            is_held.ravel()[first[at] + self._column[key]] = True
        return is_held[:, :-1]

    def _keys(self, rows: Rows) -> list[tuple[np.ndarray | slice, np.ndarray]]:
        """Some of the rows, and the key of the feature that each of them gives its session."""
        states, offsets, every = len(self._sessions.states), self._offsets, slice(None)
        state, previous, last = rows.state, rows.previous, np.flatnonzero(rows.is_last)
        transition = previous * states + state
        inner = np.flatnonzero(~rows.is_first)
        score = (np.log1p(rows.wait[inner]) - self._centre[transition[inner]]) / self._spread[
            transition[inner]
        ]
        wait = sum((score > edge).view(np.int8) for edge in _WAIT_EDGES)
        keys: list[tuple[np.ndarray | slice, np.ndarray]] = [
            (last, np.zeros(len(last), dtype=np.intp)),
            (every, offsets[Family.REACH] + state),
            (every, offsets[Family.TRANSITION] + transition),
            (last, offsets[Family.TRANSITION] + state[last] * states + EXIT),
            (every, offsets[Family.REPEAT] + 2 * state + (rows.copies > 1)),
            (inner, offsets[Family.WAIT_BEFORE] + _WAIT_CLASSES * state[inner] + wait),
            (inner, offsets[Family.WAIT_AFTER] + _WAIT_CLASSES * previous[inner] + wait),
        ]
        return [*keys, self._condition_keys(rows, transition)] if self._steps else keys

    def _condition_keys(self, rows: Rows, transition: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Under a step's condition, a session makes the step, or leaves, or does something else."""
        event, link, first, is_twin = self._conditions
        near = np.flatnonzero(self._is_link[transition])
        row, step = np.nonzero(transition[near, None] == link)
        is_met = (first[step] == NONE) | (rows.previous[near[row] - 1] == first[step])
        at, step = near[row[is_met]], step[is_met]
        made = rows.following[at]
        for number, each in enumerate(self._steps):
            if each.property:
                name, value = each.property
                own = np.flatnonzero(self._sessions.properties[name].codes[rows.origin] == value)
                at, made = np.append(at, own), np.append(made, rows.state[own])
                step = np.append(step, np.full(len(own), number))
        outcome = np.where(made == event[step], 0, 2 - rows.is_last[at])
        is_kept = (outcome == 0) | ~is_twin[step]
        return at[is_kept], self._offsets[-1] + (3 * step + outcome)[is_kept]

    @cached_property
    def _conditions(self) -> tuple[np.ndarray, ...]:
        """(steps,) its event, its last transition, its third event back, and if another has its condition."""
        states, conditions = len(self._sessions.states), [(each.route, each.property) for each in self._steps]
        return (
            np.array([each.event for each in self._steps]),
            np.array([route[-2] * states + route[-1] if route else NONE for route, _ in conditions]),
            np.array([route[0] if len(route) > 2 else NONE for route, _ in conditions]),
            np.array([each in conditions[:number] for number, each in enumerate(conditions)]),
        )

    @cached_property
    def _is_link(self) -> np.ndarray:
        return np.isin(np.arange(len(self._sessions.states) ** 2), self._conditions[1])

    def _choose(self, keys: list[tuple], steps: Iterable[Step]) -> np.ndarray:
        sessions, offsets = self._sessions, self._offsets
        size = offsets[-1] + 3 * len(self._steps)
        in_window = sessions.in_window[sessions.rows.session]
        every_key = np.concatenate([key for _, key in keys])
        now = np.bincount(every_key[np.concatenate([in_window[at] for at, _ in keys])], minlength=size)
        total = np.bincount(every_key, minlength=size)
        seen = np.flatnonzero(total)
        now, usual = now[seen], (total - now)[seen] * now[SESSION] / (total - now)[SESSION]
        family = np.searchsorted(offsets, seen, side="right") - 1
        within = seen - offsets[family]

        is_wait = (family == Family.WAIT_BEFORE) | (family == Family.WAIT_AFTER)
        # Being logged once says no more than being reached, unless repeats are common.
        is_redundant = (
            (family == Family.REPEAT)
            & (within % 2 == 0)
            & (total[np.minimum(seen + 1, size - 1)] < total[seen] / 4)
        )
        is_redundant |= is_wait & (within % _WAIT_CLASSES == _ORDINARY)
        volume = np.maximum(now, usual)
        worth = np.log(volume) + (now - usual) ** 2 / (now + usual + 1 + 0.1 * usual**2) / 2 - is_wait
        worth += 2 * (family == Family.REACH)
        links = [self._key(step) for step in steps]
        is_needed = (family == Family.SESSION) | (family == Family.CONDITION) | np.isin(seen, links)
        worth[is_needed] = np.inf
        fit = np.flatnonzero(is_needed | (volume >= _FEWEST_ROWS) & ~is_redundant)
        return np.sort(seen[fit[np.argsort(-worth[fit], kind="stable")[:_MOST_FEATURES]]])


def _ends(step: Step) -> list[tuple[int, int]]:
    """The source and target of a condition's three features."""
    assert step.event is not None
    source = step.route[-1] if step.route else START
    return [(source or step.event, step.event), (source, EXIT), (source, source)]


def _decode(family: Family, at: int, states: int, ends: list[tuple[int, int]]) -> tuple[int, int]:
    if family == Family.TRANSITION:
        return divmod(at, states)
    if family == Family.CONDITION:
        return ends[at]
    event = at // {Family.REPEAT: 2, Family.WAIT_BEFORE: _WAIT_CLASSES, Family.WAIT_AFTER: _WAIT_CLASSES}.get(
        family, 1
    )
    return event, event


def _usual_waits(sessions: Sessions) -> tuple[np.ndarray, np.ndarray]:
    """(states * states,) the mean and the standard deviation of log(1 + seconds) in the controls."""
    rows, states = sessions.rows, len(sessions.states)
    at = np.flatnonzero(sessions.is_control[rows.session] & ~rows.is_first)
    transition, value = rows.previous[at] * states + rows.state[at], np.log1p(rows.wait[at])
    size = np.bincount(transition, minlength=states * states).reshape(states, states)

    def means(values: np.ndarray) -> np.ndarray:
        total = np.bincount(transition, values, states * states).reshape(states, states)
        by_target = np.where(
            size.sum(axis=0) >= _FEWEST_WAITS,
            total.sum(axis=0) / size.sum(axis=0).clip(1),
            total.sum() / max(len(at), 1),
        )
        return np.where(size >= _FEWEST_WAITS, total / size.clip(1), by_target).ravel()

    centre = means(value)
    return centre, np.sqrt(means((value - centre[transition]) ** 2) + 0.15**2)
