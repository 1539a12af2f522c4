"""When a fault ran: as a step, a step that ended, a ramp, or on and off."""

from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from markov_rca.diagnosis import constants
from markov_rca.diagnosis.findings import Course

_BINS = 72
_COURSES: dict[str, Course] = {
    "step": "step",
    "ended": "step",
    "ramp": "ramp",
    "intermittent": "intermittent",
}
_SPELLS = np.array([2.0, 5.0])  # the mean length of a spell on or off, in bins


@dataclass(frozen=True)
class Timing:
    """In minutes from the window's start."""

    course: Course
    onset: int
    end: int | None
    older: float  # the probability that it began before all that was read
    cost: float  # the log of the odds against the stretch from the onset to the end


def best_timing(
    support: np.ndarray,
    strengths: np.ndarray,
    log_prior: np.ndarray,
    first: int,
    older_odds: float = constants.OLD_ONSET_ODDS,
) -> Timing:
    """`support` is (strengths, minutes): the log likelihood ratio for each minute, from minute `first` on.

    Each course is scored by its marginal likelihood, and each time is the median of its posterior.
    """
    minutes = np.arange(first, first + support.shape[1])
    prior = _onset_prior(minutes)
    prior[0] = np.logaddexp(prior[0], np.log(older_odds))
    so_far = np.pad(np.cumsum(support, axis=1), ((0, 0), (1, 0)))
    begun = log_prior[:, None] + prior - so_far[:, :-1]  # add `so_far` at the end to complete a stretch

    lasting = logsumexp(begun + so_far[:, -1:], axis=0)
    scores: dict[str, float] = {"step": max(logsumexp(lasting), 0.0)}
    timings: dict[str, tuple[int, int | None]] = {"step": (_median(lasting, minutes), None)}

    end_prior = np.where((minutes >= 0) & (minutes < minutes[-1]), -np.log(minutes[-1] + 1), -np.inf)
    ends = logsumexp(np.logaddexp.accumulate(begun, axis=1) + so_far[:, 1:], axis=0) + end_prior
    if np.isfinite(ends).any():
        end = _median(ends, minutes) + 1
        onsets = logsumexp(begun + so_far[:, [end - first]], axis=0)[: end - first]
        scores["ended"], timings["ended"] = (
            logsumexp(ends) - constants.END_COST,
            (_median(onsets, minutes), end),
        )

    width = -(-(minutes[-1] + 1) // _BINS)
    edges = np.arange(max(first // width + 1, -_BINS) * width if first else 0, minutes[-1] + 1, width)
    binned = np.add.reduceat(support, edges - first, axis=1)
    bin_prior = np.logaddexp.reduceat(prior, edges - first)
    for course, fit in (("ramp", _ramp), ("intermittent", _on_and_off)):
        by_onset = fit(binned, strengths, log_prior) + bin_prior
        scores[course] = (
            logsumexp(by_onset) - constants.COURSE_COST - constants.END_COST * (fit is _on_and_off)
        )
        at = _median(by_onset, edges)
        timings[course] = (at, None)

    # A fault that only weakened is not over, and one that only wavered is no ramp.
    scores = {
        name: score - (name != "step") * constants.COURSE_SHARE * max(score, 0)
        for name, score in scores.items()
    }
    best = max(scores, key=scores.__getitem__)
    onset, until = timings[best]
    cost = constants.ONSET_COST * (onset > 0) + (constants.END_COST + constants.ONSET_COST) * (
        until is not None
    )
    older = (
        np.exp(lasting[0] - logsumexp(lasting) + np.log(older_odds) - prior[0])
        if best == "step"
        else float(onset <= first < 0)
    )
    return Timing(_COURSES[best], onset, until, float(older), cost)


def rate_support(observed: np.ndarray, expected: np.ndarray, is_rise: bool) -> tuple[np.ndarray, np.ndarray]:
    """The strengths of a change in a Poisson rate, and (strengths, ...) each count's log likelihood ratio.

    The expected counts are another period's, and as noisy, so it is binomial given their sum.
    """
    strengths = constants.STRENGTHS.clip(max=0.97)
    ratio = ((1 - strengths) ** (-1 if is_rise else 1))[:, None]
    return strengths, observed * np.log(ratio) - (observed + expected) * np.log((1 + ratio) / 2)


def rate_timing(observed: np.ndarray, expected: np.ndarray, first: int, is_rise: bool) -> Timing:
    strengths, support = rate_support(observed, expected, is_rise)
    return best_timing(support, strengths, constants.STRENGTH_PRIOR, first)


def _onset_prior(minutes: np.ndarray) -> np.ndarray:
    """Many windows open with their fault, because an alert or a person chose them so."""
    lead = constants.LATEST_ALERT_MINUTES
    density = np.select(
        [minutes < -lead, minutes < 0, minutes == 0],
        [constants.OLD_ONSET_ODDS / 1440, 0.2 / lead, 0.4],
        0.4 / max(minutes[-1], 1),
    )
    return np.log(density)


def _ramp(support: np.ndarray, strengths: np.ndarray, log_prior: np.ndarray) -> np.ndarray:
    """(onsets,) the strength climbs from nothing to its top, at the window's end or before."""
    bins = np.arange(support.shape[1])
    fine = np.linspace(0, 1, 33)
    magnitude = np.abs(strengths) / np.abs(strengths).max()
    table = np.stack([np.interp(fine, [0, *magnitude], [0, *each]) for each in support.T], axis=1)
    elapsed = (bins + 0.5 - bins[:, None]) / (len(bins) - bins[:, None])
    climbs = (elapsed / np.array([1, 0.6, 0.3])[:, None, None]).clip(0, 1)
    level = np.rint(magnitude[:, None, None, None] * climbs * (len(fine) - 1)).astype(np.intp)
    return logsumexp(
        table[level, bins].sum(axis=-1) + log_prior[:, None, None] - np.log(len(climbs)), axis=(0, 1)
    )


def _on_and_off(support: np.ndarray, strengths: np.ndarray, log_prior: np.ndarray) -> np.ndarray:
    """(onsets,) a hidden Markov chain of two states, by the backward algorithm."""
    switch = np.log(1 / _SPELLS / 1.5)[:, None]
    stay = np.log1p(-np.exp(switch))
    on = off = np.zeros((len(_SPELLS), len(strengths)))
    by_onset = []
    for each in support.T[::-1]:
        on, off = each + np.logaddexp(stay + on, switch + off), np.logaddexp(switch + on, stay + off)
        by_onset.append(on)
    return logsumexp(np.array(by_onset[::-1]) + log_prior - np.log(len(_SPELLS)), axis=(1, 2))


def _median(log_posterior: np.ndarray, minutes: np.ndarray) -> int:
    posterior = np.cumsum(np.exp(log_posterior - log_posterior.max()))
    return int(minutes[np.searchsorted(posterior, posterior[-1] / 2)])
