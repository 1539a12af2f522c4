"""Steps that may fail only under a condition: after certain events, or with a certain property."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from markov_rca.diagnosis import constants
from markov_rca.diagnosis.sessions import Rows, Sessions
from markov_rca.markov.states import EXIT, FIRST_EVENT, START
from markov_rca.markov.window import MISSING

_CANDIDATES = {1: 10, 2: 7, 3: 5}  # by the route's length
_PROPERTY_CANDIDATES = 3
_FEWEST_EXPECTED = 4


@dataclass(frozen=True)
class Step:
    """An event, or every event; perhaps only right after a route, or with one value of a property."""

    event: int | None
    route: tuple[int, ...] = ()
    property: tuple[str, int] | None = None

    def at(self, rows: Rows, sessions: Sessions) -> np.ndarray:
        """(rows,)"""
        if self.event is None:
            return np.ones(len(rows), dtype=bool)
        is_hit, earlier = rows.state == self.event, rows.state
        for state in reversed(self.route):
            earlier = rows.before(earlier, START)
            is_hit &= earlier == state
        if self.property:
            name, value = self.property
            is_hit &= sessions.properties[name].codes[rows.origin] == value
        return is_hit


def conditional_steps(sessions: Sessions) -> dict[Step, float]:
    """The few that fell most, each with the log of the number of such steps for each event."""
    rows, states = sessions.rows, len(sessions.states)
    is_late = rows.time >= np.median(rows.time[sessions.in_window[rows.session]])
    # The window's two halves, the controls, and the rest.
    part = np.where(sessions.in_window[rows.session], is_late, 3 - sessions.is_control[rows.session])
    following = rows.following
    steps: dict[Step, float] = {}
    route = earliest = rows.state
    history, taken = [earliest], np.bincount(following, part == 2)[following]
    for length, most in _CANDIDATES.items():
        if length > 1:
            history.insert(0, earliest := rows.before(earliest, START))
            route = _numbered(route * states + earliest)
        is_fit = (following >= FIRST_EVENT) & (following != rows.state) & (earliest != START)
        # A route that is nearly all of a shorter one says nothing more than that.
        cell = _numbered(route * states + following)
        shorter, taken = taken, np.bincount(cell, part == 2)[cell]
        examples, cost = _fallen(
            route, following, cell, part, is_fit & (taken < 0.9 * shorter), most, following == EXIT
        )
        cost += constants.ROUTE_COST * length
        steps |= {Step(int(following[at]), tuple(int(each[at]) for each in history)): cost for at in examples}
    for name, each in sessions.properties.items():
        is_named = np.array([*(value != MISSING for value in each.values), False])[each.codes]
        examples, cost = _fallen(
            rows.state,
            each.codes,
            _numbered(rows.state * (len(each.values) + 1) + each.codes),
            part,
            is_named,
            _PROPERTY_CANDIDATES,
        )
        steps |= {Step(int(rows.state[at]), (), (name, int(each.codes[at]))): cost for at in examples}
    return {step: max(constants.ROUTE_COST, cost - np.log(states)) for step, cost in steps.items()}


def _fallen(
    context: np.ndarray,
    outcome: np.ndarray,
    cell: np.ndarray,
    part: np.ndarray,
    is_fit: np.ndarray,
    most: int,
    is_exit: np.ndarray | None = None,
) -> tuple[np.ndarray, float]:
    """A row for each of the outcomes whose share of its context fell most, and the log of their number."""
    example = np.zeros(cell.max() + 1, dtype=np.intp)
    example[cell] = np.arange(len(cell))
    early, late, controls, _ = np.bincount(part * len(example) + cell, minlength=4 * len(example)).reshape(
        4, -1
    )

    def in_context(counts: np.ndarray) -> np.ndarray:
        return np.bincount(context[example], counts)[context[example]]

    def deviance(is_counted: np.ndarray | None, counts: np.ndarray, sign: int) -> np.ndarray:
        seen, usual = (
            each if is_counted is None else in_context(each * is_counted) for each in (counts, controls)
        )
        expected = (usual + 0.5) * in_context(counts) / (in_context(controls) + 1) + 1e-9
        shape = 1 / (1 / (usual + 0.5) + constants.CELL_DRIFT**2 / 2)
        value = special.xlogy(seen, seen / expected) - (shape + seen) * np.log(
            (shape + seen) / (shape + expected)
        )
        return value * (sign * (seen - expected) > 0)

    fall = np.zeros(len(example))
    for counts in (early + late, late):
        own = deviance(None, counts, -1)
        if is_exit is not None:  # those who are turned away mostly leave
            own += np.minimum(deviance(is_exit[example], counts, 1), 2 * own)
        fall = np.maximum(fall, own - constants.ONSET_COST * (counts is late))
    expected = controls * np.minimum(
        in_context(early + late) / (in_context(controls) + 1), 1.5 * (early + late).sum() / controls.sum()
    )
    fit = np.flatnonzero(
        is_fit[example]
        & (expected >= _FEWEST_EXPECTED)
        & (controls < 0.999 * in_context(controls) + (is_exit is not None) * controls)
    )
    best = fit[np.argsort(-fall[fit], kind="stable")[:most]]
    return example[best[fall[best] > 1]], float(np.log(len(fit) + 1))


def _numbered(keys: np.ndarray) -> np.ndarray:
    """The keys as 0, 1, 2, ..., in their order."""
    if keys.max() < 16 * len(keys):
        return (np.cumsum(np.bincount(keys) > 0) - 1)[keys]
    return np.unique(keys, return_inverse=True)[1]
