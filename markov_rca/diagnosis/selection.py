"""Forward selection. Each fault that is found stays in the mean, so its consequences are no second cause."""

from dataclasses import replace
from math import inf

from markov_rca.diagnosis import constants
from markov_rca.diagnosis.evidence import BASELINE
from markov_rca.diagnosis.fit import Fit
from markov_rca.diagnosis.null_model import KnownFault, NullModel, with_fault
from markov_rca.diagnosis.search import Search

_MOST_FAULTS = 5
_FAINTEST_CANDIDATE = -2.0


def select_faults(search: Search) -> tuple[list[Fit], NullModel]:
    """The new faults, or else the closest candidates, then the old changes; and the model with the new."""
    sessions = search.null.sessions
    found, rest, null = _forward(search, search.null, constants.SOLID_SCORE)
    fits = [_dated(search, fit) for fit in found]
    known = tuple(map(_known, fits))
    if all(fit.is_preexisting for fit in fits):
        fits += [fit for fit in rest if fit.score > _FAINTEST_CANDIDATE and not fit.is_preexisting]
    if (sessions.is_control & (sessions.period != BASELINE)).any():
        # What the other controls share with the window may still differ from the baseline, and be alerted.
        older, _, _ = _forward(search, replace(null.with_baseline_alone(), known=known), constants.OLD_SCORE)
        fits += [fit for fit in older if fit.is_among_controls and fit.score >= _least_score_if_old(fit)]
    return fits, null


def _least_score_if_old(fit: Fit) -> float:
    """Drift adds up over a week, and most of all looks like a little change at every step."""
    if fit.fault.event is None:
        return constants.UNDATED_CHANGE_SCORE if fit.is_undated else constants.DRIFT_SCORE
    is_known = not fit.is_undated and fit.likelihood.explained >= constants.LEAST_EXPLAINED
    return constants.OLD_SCORE if is_known else constants.DRIFT_SCORE


def _forward(search: Search, null: NullModel, least: float) -> tuple[list[Fit], list[Fit], NullModel]:
    """The faults that reach the score, the best of the rest, and the model that holds the former."""
    found: list[Fit] = []
    for _ in range(_MOST_FAULTS):
        ranked = search.ranked(null, least / 2 if null.known or least > constants.SOLID_SCORE else None)
        # What a fault's edit gets wrong adds up over all the steps, so it could pass for a fault of them all.
        floor = constants.SITE_WIDE_SHARE * max((each.score for each in found), default=-inf)
        ranked = [each for each in ranked if each.fault.event or each.score > floor]
        if not ranked or (best := _first_of_two(search, ranked)).score < least:
            return found, ranked, null
        found.append(best)
        null = _given(best)
        # Users react in more ways than the edits know, so a strong fault leaves traces beside it.
        least = max(least, constants.NEXT_SCORE, constants.NEXT_SHARE * best.score)
    return found, [], null


def _first_of_two(search: Search, ranked: list[Fit]) -> Fit:
    """The best fault, unless two of single steps explain more together.

    Two can pass for one of every step, and on a small site each can pass the other off as drift.
    """
    best, single = ranked[0], next((each for each in ranked if each.fault.event), None)
    if not single or single.by_session < 2 * constants.DRIFT_SCORE or (best.fault.event and best.is_solid):
        return best
    both = single.score + next(
        (each.score for each in search.ranked(_given(single), 0) if each.fault.event), 0
    )
    return (
        replace(single, score=max(single.score, both / 2))
        if both > max(best.score, 2 * constants.NEXT_SCORE)
        else best
    )


def _given(fit: Fit) -> NullModel:
    return fit.null.given(_known(fit))


def _known(fit: Fit) -> KnownFault:
    sessions, strength, error = fit.null.sessions, fit.likelihood.strength, fit.likelihood.error
    if fit.likelihood.explained < constants.LEAST_EXPLAINED:  # the edit is no guide to what else it does
        strength *= max(fit.likelihood.explained, 0)
    left = fit.totals.observed[0] / fit.totals.sessions[0] - with_fault(
        fit.totals.mean[0], fit.effect, strength
    )
    free = (error[:-1] ** 2).sum(axis=0)
    is_exposed = fit.subgroup.members(sessions) & sessions.in_window
    return KnownFault(fit.effect, strength, is_exposed, left * free / (free + 2), error)


def _dated(search: Search, fit: Fit) -> Fit:
    """A fault that began among the controls is looked for again, against those before it."""
    sessions, onset = fit.null.sessions, fit.timing.onset
    if sessions.has_day_before and not fit.is_among_controls:
        # Where it has run for hours, the day before makes it look ordinary, and so hides its onset.
        onset = search.relocated(fit, fit.null.with_controls(sessions.in_weeks), 2 * fit.score).timing.onset
    if onset >= -constants.LATEST_ALERT_MINUTES:
        return fit
    null = fit.null.with_controls(sessions.in_weeks | sessions.is_control & (sessions.last_minute < onset))
    is_same = [
        each
        for each in search.ranked(null, 0)
        if each.is_among_controls
        and (
            each.fault.event == fit.fault.event
            or (abs(each.timing.onset - onset) < 60 and not fit.is_undated)
        )
    ]
    return max([fit, *is_same], key=lambda each: each.score)
