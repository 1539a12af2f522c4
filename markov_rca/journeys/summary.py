"""Conversion, journey length and the kinds of visit, window against baseline."""

import numpy as np

from markov_rca.diagnosis.evidence import Evidence
from markov_rca.journeys.findings import Conversion, Journeys, VisitKind, VisitKindMove
from markov_rca.journeys.staleness import why_unfit
from markov_rca.journeys.visit_model import VisitModel, kind_shares
from markov_rca.journeys.visits import EVENTS_READ, Visits, visits_in
from markov_rca.markov.goals import likely_goal
from markov_rca.markov.states import EXIT_NAME
from markov_rca.markov.window import Window

_MOST_MOVES = 5
_CLEAR_SHIFT = 3  # standard errors


def summarise(evidence: Evidence, visit_model: VisitModel | None = None) -> Journeys | None:
    """None where either side has no session."""
    window, baseline = evidence.window, evidence.baseline
    if not (window.sample.inside.any() and baseline.sample.inside.any()):
        return None
    goals = evidence.goals or tuple(filter(None, [likely_goal(baseline.states, baseline.visits)]))
    journeys = Journeys(
        window_length=_length(window),
        baseline_length=_length(baseline),
        conversions=[
            Conversion(goal=goal, window=_conversion(window, goal), baseline=_conversion(baseline, goal))
            for goal in goals
            if goal in window.states
        ],
        notes=[f"The goal {goal} occurs in neither period." for goal in goals if goal not in window.states],
    )
    return _with_kinds(journeys, evidence, visit_model) if visit_model else journeys


def _length(window: Window) -> float:
    """Events over the sessions that began: what the edges cut off at one end, they let in at the other."""
    return window.events / (window.sessions or _count_sessions(window, window.sample.inside))


def _conversion(window: Window, goal: str) -> float:
    """Only the window's own events count, so that a purchase after the mend does not hide the outage."""
    inside = window.sample.inside
    reached = inside & (window.sample.state == window.states.index(goal))
    return _count_sessions(window, reached) / _count_sessions(window, inside)


def _count_sessions(window: Window, events: np.ndarray) -> int:
    return int(np.count_nonzero(np.diff(window.sample.session[events], prepend=-1)))


def _with_kinds(journeys: Journeys, evidence: Evidence, model: VisitModel) -> Journeys:
    if reason := why_unfit(model, evidence):
        note = f"Kinds of visit are left out, because their model does not fit this period: {reason}."
        return journeys.model_copy(update={"notes": [*journeys.notes, note]})
    now, before = (visits_in(side, EVENTS_READ) for side in (evidence.window, evidence.baseline))
    if not (now and before):
        return journeys
    kinds, moves = shifts(model, now, before)
    return journeys.model_copy(update={"visit_kinds": kinds, "visit_kind_moves": moves})


def shifts(
    model: VisitModel, window: Visits, baseline: Visits
) -> tuple[list[VisitKind], list[VisitKindMove]]:
    now, before = model.expected_moves(window), model.expected_moves(baseline)
    kinds = [
        VisitKind(
            name=kind.name, typical_events=kind.typical_events, window_share=share, baseline_share=usual
        )
        for kind, share, usual in zip(model.kinds, kind_shares(now), kind_shares(before), strict=True)
    ]

    events, earlier_events = (moves.sum(axis=1, keepdims=True).clip(min=1) for moves in (now, before))
    share, earlier_share = now / events, before / earlier_events
    pooled = (now + before + 1) / (events + earlier_events + 2)
    shift = np.abs(share - earlier_share) / np.sqrt(pooled * (1 - pooled) * (1 / events + 1 / earlier_events))
    np.fill_diagonal(shift, 0)  # staying is only what the other moves leave
    names = [*(kind.name for kind in model.kinds), EXIT_NAME]
    clearest = sorted(map(tuple, np.argwhere(shift > _CLEAR_SHIFT)), key=lambda cell: -shift[cell])
    moves = [
        VisitKindMove(
            source=names[cell[0]], target=names[cell[1]], window=share[cell], baseline=earlier_share[cell]
        )
        for cell in clearest[:_MOST_MOVES]
    ]
    return kinds, moves
