"""A steadier baseline for scopes with little traffic."""

from dataclasses import replace

import numpy as np

from markov_rca.diagnosis.evidence import Evidence
from markov_rca.journeys.staleness import why_unfit
from markov_rca.journeys.visit_model import Examples, VisitModel, kind_shares
from markov_rca.journeys.visits import EVENTS_READ, joined, visits_in
from markov_rca.markov.states import EXIT
from markov_rca.markov.window import Sample
from markov_rca.values import to_ns

THIN_WEEKS = 10_000  # events in the same hours of the earlier weeks, all told
_LARGEST_REWEIGHTING = 2


def steadied(evidence: Evidence, model: VisitModel | None) -> Evidence:
    """With one more earlier week, made of the model's visits in the mix of kinds that these hours have.

    A few visits are enough to tell that mix, though far too few to tell every transition.
    """
    weeks = (evidence.baseline, *evidence.earlier_weeks)
    if not (model and model.examples) or sum(week.events for week in weeks) >= THIN_WEEKS:
        return evidence
    seen = joined([visits_in(week, EVENTS_READ) for week in weeks])
    if not seen or why_unfit(model, evidence):
        return evidence
    learnt = np.array([kind.share for kind in model.kinds]).clip(min=1e-6)
    wanted = (kind_shares(model.expected_moves(seen)) / learnt).clip(max=_LARGEST_REWEIGHTING)

    code_of = {name: code for code, name in enumerate(evidence.baseline.states)}
    states = np.array([code_of.get(name, -1) for name in model.events])
    sample = _drawn(model.examples, wanted / wanted.max(), states, to_ns(evidence.baseline.span.start))
    # The model knows what visits are like and not how many are due, so the volumes stay the baseline's.
    return replace(
        evidence, earlier_weeks=(*evidence.earlier_weeks, replace(evidence.baseline, sample=sample))
    )


def _drawn(examples: Examples, chance_by_kind: np.ndarray, states: np.ndarray, start: int) -> Sample:
    """Events that none of the periods has are left out, since they have no state."""
    is_drawn = np.random.default_rng(0).random(len(examples.kinds)) < chance_by_kind[examples.kinds]
    visit, state = np.repeat(np.arange(len(is_drawn)), examples.lengths), states[examples.events]
    rows = np.flatnonzero(is_drawn[visit] & (state >= 0))
    state, is_first = state[rows], np.diff(visit[rows], prepend=-1) != 0
    session = np.cumsum(is_first) - 1
    return Sample(
        fraction=1.0,
        user=session,
        session=session,
        time=start + np.array(examples.milliseconds)[rows] * 10**6,
        state=state,
        next_state=np.roll(np.where(is_first, EXIT, state), -1),
        is_first=is_first,
        inside=np.ones(len(rows), dtype=bool),
        attributes={},
    )
