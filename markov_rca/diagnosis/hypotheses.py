"""Which faults are worth trying on a window, and how likely each is beforehand."""

from collections.abc import Container, Hashable, Iterable, Iterator
from difflib import SequenceMatcher

import numpy as np
lazy from scipy.optimize import linear_sum_assignment

from markov_rca.diagnosis import faults
from markov_rca.diagnosis.conditions import Step
from markov_rca.diagnosis.evidence import BASELINE, LEAD_UP, WINDOW
from markov_rca.diagnosis.faults import FaultModel
from markov_rca.diagnosis.features import NONE, SESSION, Family
from markov_rca.diagnosis.null_model import NullModel, Totals
from markov_rca.markov.states import EXIT, FIRST_EVENT, START

_FEWEST_REACHED = 4
_MOST_RISERS, _MOST_DISPLACED, _MOST_RENAMED = 2, 5, 150
_MOST_STRAYED = 8
_MISFIT = 40  # a sum of squared residuals
_RISEN = 3.0  # a residual


def reached_events(null: NullModel) -> dict[int, float]:
    """Those that enough sessions should reach, each with the share of them that go on from it."""
    features, controls = null.features, null.by_period[LEAD_UP:]
    most = null.by_period[WINDOW, SESSION] * (controls / np.maximum(controls[:, [SESSION]], 1)).max(axis=0)
    is_exit = (features.family == Family.TRANSITION) & (features.target == EXIT)
    exits = np.bincount(features.source, most * is_exit, len(null.sessions.states))
    reach = np.flatnonzero((features.family == Family.REACH) & (most >= _FEWEST_REACHED))
    going_on = (1 - exits[features.target[reach]] / most[reach]).clip(0)
    return dict(zip(features.target[reach].tolist(), going_on.tolist(), strict=True))


def single_faults(
    null: NullModel, totals: Totals, costs: np.ndarray, steps: Iterable[Step], hinted: Container[int]
) -> Iterator[FaultModel]:
    """Each kind at the events whose own features of its sort stray most, and all at the hinted events."""
    features, reached = null.features, reached_events(null)
    excess = (np.abs(_deviances(totals)) - 1).clip(0)
    events = np.array([*reached], dtype=np.intp)
    touches = (features.source[:, None] == events) | (features.target[:, None] == events)

    def strayed(*families: Family) -> set[int]:
        by_event = excess @ (touches & np.isin(features.family, families)[:, None]) - costs[:, None]
        return set(events[np.argsort(-by_event.max(axis=0), kind="stable")[:_MOST_STRAYED]].tolist())

    of_paths = strayed(Family.REACH, Family.TRANSITION) | strayed(Family.REACH)
    places = {"slow": strayed(Family.WAIT_BEFORE, Family.WAIT_AFTER), "duplicate": strayed(Family.REPEAT)}
    for step in [*map(Step, reached), *steps]:
        yield from (
            each
            for each in faults.plain_faults(step, reached.get(step.event or 0, 0))
            if step != Step(step.event)
            or step.event in hinted
            or step.event in places.get(each.kind, of_paths)
            if each.kind != "traffic" or features.column(Step(step.event, (START,))) != NONE
        )
    yield from faults.site_wide_faults()


def paired_faults(null: NullModel, totals: Totals, costs: np.ndarray) -> Iterator[FaultModel]:
    """Those that involve an event or a transition which became commoner."""
    features = null.features
    rise = _deviances(totals) - costs[:, None]
    subgroup, rise = rise.argmax(axis=0), rise.max(axis=0)
    risen = [each for each in np.argsort(-rise, kind="stable").tolist() if rise[each] > _RISEN**2 / 2]

    # An old page that users are sent to may be reached by hardly more of them, so a way into it counts too.
    risers: dict[int, int] = {}
    for each in sorted(
        (each for each in risen if features.family[each] <= Family.TRANSITION),
        key=lambda each: -rise[each] * (3 if features.family[each] == Family.REACH else 1),
    ):
        if (
            features.target[each] >= FIRST_EVENT
            and features.source[each] != START
            and (features.source[each] != features.target[each])
            == (features.family[each] == Family.TRANSITION)
        ):
            risers.setdefault(features.column(Step(int(features.target[each]))), subgroup[each])
    for column, at in [each for each in risers.items() if each[0] != NONE][:_MOST_RISERS]:
        yield from _faults_with(null, column, totals.observed[at], totals.expected[at])
    for column in [
        each
        for each in risen
        if features.family[each] == Family.TRANSITION and features.source[each] == START
    ][:_MOST_RISERS]:
        if features.target[column] >= FIRST_EVENT:
            yield from faults.surges(int(features.target[column]))
    is_inner = (features.family == Family.TRANSITION) & (features.source != START) & (features.target != EXIT)
    for column in [each for each in risen if is_inner[each]][: 3 * _MOST_RISERS]:
        if features.source[column] >= FIRST_EVENT:
            yield from faults.faults_of_order(int(features.target[column]), int(features.source[column]))
    if len(names := _new_names(null, totals)) > 1:
        yield faults.renaming(names)


def fallen_events(null: NullModel, totals: Totals, costs: np.ndarray) -> list[int]:
    """The events that fewer sessions reach. Each is tried in every way, as users may react in any."""
    is_reach = null.features.family == Family.REACH
    fall = (-_deviances(totals) - costs[:, None]).max(axis=0)[is_reach]
    return [
        int(null.features.target[is_reach][at])
        for at in np.argsort(-fall, kind="stable")[:_MOST_RISERS]
        if fall[at] > _RISEN**2 / 2
    ]


def free_changes(null: NullModel, totals: Totals, taken: Container[Hashable]) -> list[FaultModel]:
    """At the events around which the whole window fits worst."""
    features, states = null.features, len(null.sessions.states)
    misfit = (2 * np.abs(_deviances(totals)[0]) - 1) * (features.family <= Family.TRANSITION)
    by_event = np.bincount(features.target, misfit, states) + np.bincount(
        features.source, misfit * (features.source != features.target), states
    )
    events = [
        each
        for each in np.argsort(-by_event, kind="stable").tolist()
        if each >= FIRST_EVENT and each not in taken
    ]
    return [faults.free_change(each) for each in events[:3] if by_event[each] > _MISFIT]


def events_before(null: NullModel, leading: list[FaultModel]) -> set[int]:
    """A step that users fail to reach looks much like a dead end before it."""
    features, events = null.features, {each for fault in leading for each in fault.step.route}
    for fault in (each for each in leading if each.kind == "blocked" and not each.step.route):
        ways = null.mean * (features.family == Family.TRANSITION) * (features.target == fault.event)
        events.update(features.source[ways > 0.3 * ways.sum()].tolist())
    return events


def _deviances(totals: Totals) -> np.ndarray:
    """(subgroups, features) of each feature alone, below zero for a fall."""
    standard = totals.own_residuals / np.sqrt(
        (totals.inflation[:, None] + 0.005 * totals.expected) * (1.1 - totals.mean)
    )
    return np.sign(standard) * standard**2 / 2


def is_new(null: NullModel, observed: np.ndarray, column: int) -> bool:
    """A name that the controls all but lack, and not by chance."""
    controls = null.by_period[LEAD_UP:].sum(axis=0)
    expected = controls[SESSION] * observed[column] / observed[SESSION]
    return bool(controls[column] <= 0.02 * expected and min(expected, observed[column]) >= _FEWEST_REACHED)


def _faults_with(
    null: NullModel, column: int, observed: np.ndarray, expected: np.ndarray
) -> Iterator[FaultModel]:
    """For the events that users reach by the same ways as the riser, that lead to it, or that it leads to."""
    features, states = null.features, len(null.sessions.states)
    other, is_step = int(features.target[column]), features.family == Family.TRANSITION
    is_step &= features.source != features.target
    excess = (observed - expected).clip(0) * is_step
    came = np.bincount(features.source, excess * (features.target == other), states)
    went = np.bincount(features.target, excess * (features.source == other), states)
    usual, lack = expected * is_step, (expected - observed).clip(0) * is_step
    alike = np.bincount(features.target, np.sqrt(came[features.source] * usual), states)
    alike = alike / np.sqrt(np.bincount(features.target, usual, states) + came.sum() + 1e-9)
    gave_way = np.bincount(features.target, np.minimum(came[features.source], lack), states)
    is_reach = features.family == Family.REACH
    fell = np.bincount(
        features.target,
        is_reach * (expected - observed).clip(0) / np.sqrt(expected + 0.01 * expected**2 + 1),
        states,
    )

    def top(values: np.ndarray, most: int) -> list[int]:
        order = np.argsort(-values, kind="stable").tolist()
        return [each for each in order if each >= FIRST_EVENT and each != other and values[each] > 0][:most]

    events = dict.fromkeys([*top(alike, 3), *top(gave_way, 2), *top(fell, 3), *top(came, 1), *top(went, 1)])
    weeks, new = null.by_period[BASELINE:].sum(axis=0), is_new(null, observed, column)
    has_risen = observed[column] - expected[column] > max(0.5 * came.sum(), 2 * np.sqrt(expected[column]))
    is_page = not new and (
        not has_risen
        or weeks[is_step & (features.source == other) & (features.target == EXIT)].sum()
        < 0.75 * weeks[column]
    )
    for event in events:
        # Users who reach the step after it sooner were not sent there instead: the event is just missing.
        if (
            usual[features.source == event]
            @ np.where(features.target[features.source == event] == other, 1, -1)
            > 0
        ):
            continue
        yield from (
            each
            for each in faults.faults_with(Step(event), other, new, is_page)
            if has_risen or each.kind != "inserted"
        )


def _new_names(null: NullModel, totals: Totals) -> list[tuple[int, int]]:
    """Each new name matched with one that fell, by their spelling and their volume."""
    features, states = null.features, null.sessions.states
    observed, expected = totals.observed[0], totals.expected[0]
    reach = np.flatnonzero(features.family == Family.REACH)
    reach = reach[np.argsort(-np.abs(observed - expected)[reach], kind="stable")]
    new = [
        each for each in reach if observed[each] >= 2 * _FEWEST_REACHED and is_new(null, observed, int(each))
    ][:_MOST_RENAMED]
    if len(new) < 2:
        return []
    # An event that is renamed loses as much as the new names have, or a like share of itself if all are.
    lack = expected - observed
    share = np.average((lack / (expected + 1))[reach].clip(0), weights=lack[reach].clip(0) ** 2 + 1e-9)
    old = [
        each
        for each in reach
        if lack[each] > max(0.4 * share * expected[each], 1.5 * np.sqrt(expected[each]))
    ][:_MOST_RENAMED]
    if not old:
        return []
    spelling = [
        [
            SequenceMatcher(None, *(states[features.target[each]].lower() for each in (a, b))).quick_ratio()
            for b in new
        ]
        for a in old
    ]
    volume = np.abs(np.log((expected - observed)[old, None] + 3) - np.log(observed[new] + 3))
    cost = volume - 12 * np.array(spelling)
    # One to one, but for a new name that is much more like one that is taken.
    before, after = linear_sum_assignment(cost)
    best = cost.argmin(axis=0)
    best[after] = np.where(cost[before, after] < cost.min(axis=0)[after] + 3, before, best[after])
    return [(int(features.target[old[a]]), int(features.target[b])) for a, b in zip(best, new, strict=True)]
