"""Holding a fitted fault against the plain counts, which must bear out its kind before it is named."""

import numpy as np

from markov_rca.diagnosis import constants
from markov_rca.diagnosis.edits import Keep, Rename
from markov_rca.diagnosis.evidence import LEAD_UP, WINDOW, Evidence
from markov_rca.diagnosis.findings import HARMLESS, Kind
from markov_rca.diagnosis.fit import Fit
from markov_rca.diagnosis.impact import Cost
from markov_rca.diagnosis.measures import Measured
from markov_rca.diagnosis.subgroups import profiles_in
from markov_rca.values import MINUTE_NS

_DAY_MINUTES = 1440
_LEAST_RISE = 1.1  # of a share
_LEAST_SHOWN = 0.3  # of the strength


def is_shown(fit: Fit, measure: Measured, now: np.ndarray, *others: np.ndarray) -> bool:
    """The plain figure moved as the fault says. A share of users who get through must fall by enough."""
    fault, name = fit.fault, measure.measure.name
    compared = [each for each in others if len(each)]
    if (
        fault.kind == "traffic"
        or (isinstance(fault.edit, Keep | Rename) and fault.kind == "other")
        or not (len(now) and compared)
    ):
        return True
    if fault.event and (name == "exits" or (name in ("arrivals", "reach") and _is_removed(fit))):
        gets_through = measure.values != (name == "exits")
        most = 1 - fit.likelihood.strength * fault.share * _LEAST_SHOWN
        return any(gets_through[now].mean() < most * gets_through[each].mean() for each in compared)
    if measure.unit == "share":  # in enough of the sessions that it is said to have hit
        least = _LEAST_SHOWN * fit.hits / len(now) if fault.event else 0
        rises = [(measure.values[now].mean(), measure.values[each].mean()) for each in compared]
        return any(own > max(_LEAST_RISE * usual, usual + least) for own, usual in rises)
    return any(
        np.log1p(measure.values[now]).mean() > np.log1p(measure.values[each]).mean() for each in compared
    )


def kind_borne_out(fit: Fit, cost: Cost, evidence: Evidence) -> Kind:
    """A kind is named only if it explains most of the change, and a harmless one only if the goals held."""
    fault = fit.fault
    if _has_held(fit):
        return "other"
    # A goal that is missing from the log has held only if a later one bears that out.
    goals = [
        each for each in evidence.goal_states if each != fault.event or not _leads_to_a_goal(fit, evidence)
    ]
    if fault.kind in HARMLESS and fault.event is not None and cost.is_clear_loss(goals):
        return "error" if fault.kind == "renamed" else "other"
    return fault.kind if fit.likelihood.explained >= constants.LEAST_EXPLAINED else "other"


def _has_held(fit: Fit) -> bool:
    """The event that it would remove has as many rows as in any control at the same hours."""
    sessions, step = fit.null.sessions, fit.fault.step
    if not (step.event and _is_removed(fit)) or step.route:
        return False
    rows = sessions.rows
    period = sessions.period[rows.session]
    minute = rows.time // MINUTE_NS + _DAY_MINUTES * (period == LEAD_UP)
    is_counted = step.at(rows, sessions) & (minute >= (fit.subgroup.since or 0))
    is_counted &= minute < (fit.subgroup.until or sessions.minutes)
    is_counted &= profiles_in(fit.subgroup.segment, sessions)[sessions.profile][rows.session]
    seen = sessions.sampled_share * sessions.is_covered[:, sessions.is_covered[WINDOW]].mean(axis=1).clip(0.1)
    counts = np.bincount(period, rows.copies * is_counted, len(seen)) / seen
    return bool(counts[WINDOW] >= counts[LEAD_UP:].max() > 0)


def _is_removed(fit: Fit) -> bool:
    return fit.fault.kind in ("blocked", "error", "tracking_lost", "renamed") and not fit.fault.is_after


def _leads_to_a_goal(fit: Fit, evidence: Evidence) -> bool:
    rows = fit.null.sessions.rows
    is_goal = np.isin(rows.state, evidence.goal_states) & (rows.state != fit.fault.event)
    return bool(is_goal.any() and (rows.running(rows.state == fit.fault.event)[is_goal] > 0).mean() > 0.3)
