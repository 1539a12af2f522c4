"""How much likelier the window's totals are with a fault than without: the log Bayes factor."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from markov_rca.diagnosis import constants
from markov_rca.diagnosis.covariance import residuals
from markov_rca.diagnosis.effects import Effect
from markov_rca.diagnosis.evidence import BASELINE, WINDOW
from markov_rca.diagnosis.features import SESSION, Family, Features
from markov_rca.diagnosis.null_model import NullModel, Totals
from markov_rca.diagnosis.sessions import Sessions
from markov_rca.diagnosis.subgroups import Subgroup

_EDIT_CELLS, _FREE_CELLS = 16, 32
_NOISE = 6  # a squared residual
_TAIL = 4  # degrees of freedom of the number of sessions


@dataclass(frozen=True)
class Likelihood:
    """Of one fault in one subgroup."""

    log_bayes_factor: float
    strength: float
    strength_error: float
    explained: float  # the share of the change around its event that the edit accounts for
    error: np.ndarray  # (directions, features) how far the residuals may still stray, once it is in the mean


@dataclass(frozen=True)
class Volume:
    """The log of how many sessions a subgroup has, over how many it should have."""

    change: float = 0.0
    error: float = np.inf

    def log_likelihood(self, logged_share: np.ndarray) -> np.ndarray:
        return -(_TAIL + 1) / 2 * np.log1p(((self.change - np.log(logged_share)) / self.error) ** 2 / _TAIL)


def volume_of(sessions: Sessions, subgroup: Subgroup) -> Volume:
    """Against the baseline, and beside the rest of the window. The other weeks show how far it strays."""
    is_member, periods = subgroup.members(sessions), len(sessions.is_covered)
    minute, changes = sessions.first_minute % sessions.minutes, []
    for period in range(BASELINE, periods):
        is_covered = sessions.is_covered[period][minute]
        own, rest = (
            np.bincount(sessions.period, is_covered & each, periods)[[WINDOW, period]]
            for each in (is_member, ~is_member)
        )
        scale = sessions.sampled_share[WINDOW] / sessions.sampled_share[period]
        today = (rest[0] + constants.SAME_DAY_PRIOR) / (rest[1] * scale + constants.SAME_DAY_PRIOR)
        changes.append(np.log((own[0] + 2) / (own[1] * scale * today + 2)))
        if period == BASELINE:
            noise = 1.5 * (1 / (own + 2)).sum()
    drift = max(constants.TRAFFIC_DRIFT**2, np.var(changes, ddof=len(changes) > 1))
    return Volume(changes[0], float(np.sqrt(min(noise, 1.5 / (own[1] + 2) + 0.1) + drift)))


def screen(null: NullModel, totals: Totals, is_segment: np.ndarray, effects: Sequence[Effect]) -> np.ndarray:
    """(2, subgroups, effects) quick log likelihood ratios, with each effect taken as linear in its strength.

    The first uses the covariance. The second takes each feature alone, so it forgives a partly wrong edit.
    """
    size, whole, left = totals.sessions, totals.mean[0], totals.own_residuals.astype(np.float32)
    shifts = _shift(whole, np.stack([effect.change(whole) for effect in effects]), size[0]).astype(np.float32)
    covariance = null.covariance
    density = _log_density(left[0] @ covariance.basis, covariance.variances(size[0], totals.inflation[0]))
    scale = np.argmax(density / 4 + covariance.log_prior)
    scores, information = np.empty((2, 2, len(size), len(effects)))

    def add(at: tuple, residual: np.ndarray, shift: np.ndarray, variance: np.ndarray) -> None:
        inverse = 1 / variance.astype(np.float32)
        scores[at], information[at] = (residual * inverse) @ shift.T, inverse @ (shift**2).T

    for rows in filter(np.any, (~is_segment, is_segment)):
        own = null.segment_covariance if rows is is_segment else covariance
        variances = own.variances(size[rows], totals.inflation[rows], scale)
        add((0, rows), left[rows] @ own.basis, shifts @ own.basis, variances)
    drift = constants.CELL_DRIFT**2 * np.where(is_segment, constants.SEGMENT_DRIFT, 1)
    add((1,), left, shifts, 2 * totals.inflation[:, None] + drift[:, None] * totals.expected)

    anchors = [effect.anchor for effect in effects]
    exposure = np.sqrt(totals.expected[:, anchors] / (totals.expected[0, anchors] + 1e-9))
    scores, information = scores * exposure, information * exposure**2
    strength = (scores / (information + 1e-9)).clip(constants.STRENGTHS[0], 1.2)
    return strength * scores - strength**2 * information / 2 + _strength_prior(strength, effects)


def _strength_prior(strength: np.ndarray, effects: Sequence[Effect]) -> np.ndarray:
    """(..., effects) by the share of attempts that are hit. A surge in traffic is as likely at any size."""
    share = np.array([effect.fault.share for effect in effects])
    is_surge = np.array([effect.fault.growth > 0 for effect in effects])
    # A release renames an event for all who have it, so a small share is doubly unlikely.
    power = np.array([1 + (effect.fault.kind == "renamed") for effect in effects])
    prior = (
        np.interp(strength * share, constants.STRENGTHS, constants.STRENGTH_PRIOR)
        - constants.STRENGTH_PRIOR[-1]
    )
    return np.where(is_surge, -np.log(len(constants.STRENGTHS)), power * prior + constants.STRENGTH_PRIOR[-1])


def _shift(mean: np.ndarray, change: np.ndarray, sessions: float) -> np.ndarray:
    """(effects, features) of the residuals, for each unit of strength."""
    edited = mean + 0.6 * change
    return (
        residuals(sessions * edited / edited[:, [SESSION]].clip(1e-3), sessions * mean, sessions * mean) / 0.6
    )


def likelihoods(
    null: NullModel, totals: Totals, subgroup: Subgroup, effects: Sequence[Effect]
) -> list[Likelihood]:
    """Summed over the strength, the scale of the drift, and how far users stray from the edit."""
    covariance = null.segment_covariance if subgroup.segment else null.covariance
    size, mean, volume = totals.sessions[0], totals.mean[0], volume_of(null.sessions, subgroup)
    variances = covariance.variances(size, totals.inflation[0]).astype(np.float32)
    healthy = totals.own_residuals[0]
    without = _summed(
        _log_density(healthy.astype(np.float32) @ covariance.basis, variances) + covariance.log_prior
    )
    without += volume.log_likelihood(np.ones(1))[0]

    changes = np.stack([effect.change(mean) for effect in effects])
    means = (mean + constants.STRENGTHS[:, None] * changes[:, None]).clip(0)
    logged = np.maximum(means[..., SESSION], 1e-3)
    left = totals.residuals(size * means / logged[..., None]).astype(np.float32)
    rotated = (left.reshape(-1, len(mean)) @ covariance.basis).reshape(left.shape)
    strength_prior = _strength_prior(constants.STRENGTHS[:, None], effects).T
    priors = volume.log_likelihood(logged) + strength_prior - without
    fits = _log_density(rotated, variances) + covariance.log_prior + priors[..., None]

    # Each of the features that an edit moves most may be off by a share of its move.
    moved = size * (means / logged[..., None] - mean)
    # The error is a factor, so a move that did not happen at all is not excused by its own size.
    seen = (totals.observed[0] - size * mean) * np.sign(moved)
    excused = np.sqrt(np.abs(moved) * seen.clip(constants.LEAST_SEEN * np.abs(moved), np.abs(moved)))
    shifts = (
        totals.precision
        * np.sign(moved)
        * excused
        * _slope(np.maximum(size * mean + moved, size * mean / 3), size * mean)
    )
    shifts = shifts.astype(np.float32)
    moved_most = np.argsort(-np.abs(shifts[:, len(constants.STRENGTHS) // 2]), axis=1, kind="stable")[
        :, :_EDIT_CELLS
    ]
    strays = constants.EDIT_ERROR * np.take_along_axis(shifts, moved_most[:, None], axis=2)
    strayed = _with_error(rotated, covariance.basis[moved_most], strays, variances)
    by_strength = _summed(fits + np.logaddexp(strayed, np.log(constants.EXACT_ODDS))) - np.log1p(
        constants.EXACT_ODDS
    )
    named, every = _summed(by_strength), np.arange(len(effects))
    best = by_strength.argmax(axis=1)

    # Or anything may have happened around its event.
    around = np.stack([_free_change(null.features, totals, effect) for effect in effects])
    spread = np.hypot(around, constants.EDIT_ERROR * shifts[every, best])
    importance = np.minimum(spread, np.maximum(np.abs(healthy), np.abs(left[every, best])))
    cells = np.argsort(-importance, axis=1, kind="stable")[:, :_FREE_CELLS]
    strays = np.take_along_axis(spread, cells, axis=1)
    free = _with_error(
        rotated[every, best, None], covariance.basis[cells], strays[:, None].astype(np.float32), variances
    )
    free = _summed(fits[every, best] + free[:, 0]) + named - by_strength[every, best]
    free[[effect.fault.event is None for effect in effects]] = -np.inf

    # A partly wrong edit would pass for a weak one under the covariance, so here each feature speaks alone.
    alone = totals.inflation[0] + constants.COUNT_DRIFT**2 * totals.expected[0]
    marginal = -np.take_along_axis(left**2 / alone, moved_most[:, None], axis=2).sum(axis=2) / 2

    results = []
    for at, effect in enumerate(effects):
        belief, strength = np.exp((marginal[at] - marginal[at].max()) / 4), _peak(marginal[at])
        error = np.zeros((len(cells[at]) + 1, len(mean)))
        error[np.arange(len(cells[at])), cells[at]], error[-1] = (
            strays[at],
            constants.EDIT_ERROR * shifts[at, best[at]],
        )
        results.append(
            Likelihood(
                float(np.logaddexp(named[at], free[at] + np.log(constants.FREE_CHANGE_ODDS))),
                strength,
                float(np.sqrt(np.average((constants.STRENGTHS - strength) ** 2, weights=belief))),
                _explained(null.features, effect, healthy, left[at, best[at]], around[at] > 0),
                error,
            )
        )
    return results


def _explained(
    features: Features, effect: Effect, before: np.ndarray, after: np.ndarray, is_around: np.ndarray
) -> float:
    """Of the squared residuals around the event that stand out from noise. Waits count only if slow."""
    if effect.fault.event is None:
        return 1.0
    is_wait = (features.family == Family.WAIT_BEFORE) | (features.family == Family.WAIT_AFTER)
    is_counted = (
        is_around & (features.family != Family.CONDITION) & (~is_wait | (effect.fault.kind == "slow"))
    )
    is_counted[effect.anchor] = True
    whole, left = ((each[is_counted] ** 2 - _NOISE).clip(0).sum() for each in (before, after))
    return float(1 - left / (whole + _NOISE**2))


def _peak(log_likelihood: np.ndarray) -> float:
    """The top of the parabola through the best strength and its neighbours."""
    best = log_likelihood.argmax()
    first = int(np.clip(best - 1, 0, len(log_likelihood) - 3))
    (a, b, c), (low, middle, high) = constants.STRENGTHS[first : first + 3], log_likelihood[first : first + 3]
    rise = (middle - low) / (b - a)
    bend = ((high - middle) / (c - b) - rise) / (c - a)
    return float(np.clip((a + b - rise / bend) / 2, a, c) if bend < 0 else constants.STRENGTHS[best])


def _summed(log_values: np.ndarray) -> np.ndarray:
    return np.logaddexp.reduce(log_values, axis=-1)


def _log_density(rotated: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """(..., scales)"""
    return -(rotated**2 @ (1 / variances).T + np.log(variances).sum(axis=1)).astype(float) / 2


def _with_error(
    rotated: np.ndarray, cells: np.ndarray, spread: np.ndarray, variances: np.ndarray
) -> np.ndarray:
    """(effects, strengths, scales) what the log density gains as some features vary more (Woodbury).

    `cells` is their rows of the basis, (effects, cells, features). `spread` is (effects, strengths, cells).
    """
    scaled = cells[:, None] / variances[:, None]
    precision = (scaled @ cells[:, None].swapaxes(-1, -2)).astype(float)
    pull = (scaled @ rotated[:, None].swapaxes(-1, -2)).transpose(0, 3, 1, 2) * spread[:, :, None]
    size = spread.shape[-1]
    # Bordered by the pull, one Cholesky factor gives both the determinant and the quadratic form.
    bordered = np.empty((*pull.shape[:-1], size + 1, size + 1))
    bordered[..., :size, :size] = (
        np.eye(size) + precision[:, None] * (spread[..., None] * spread[..., None, :])[:, :, None]
    )
    bordered[..., size, :size] = bordered[..., :size, size] = pull
    bordered[..., size, size] = 1 + 2 * (pull.astype(float) ** 2).sum(axis=-1)
    factor = np.linalg.cholesky(bordered)
    diagonal = np.diagonal(factor, axis1=-2, axis2=-1)[..., :size]
    return (factor[..., size, :size] ** 2 / 2 - np.log(diagonal)).sum(axis=-1)


def _free_change(features: Features, totals: Totals, effect: Effect) -> np.ndarray:
    """(features,) the spread of a free change in the event's own, and in where its users go instead."""
    fault, expected = effect.fault, totals.expected[0]
    is_step = features.family == Family.TRANSITION
    is_way_in = is_step & (features.target == fault.event)
    ways_in = np.bincount(features.source, expected * is_way_in) / (expected[is_way_in].sum() + 1e-9)
    is_own = (features.source == fault.event) | (features.target == fault.event)
    is_related = (features.source == fault.related) | (features.target == fault.related)
    is_own |= is_related & (expected[is_related].sum() < totals.observed[0, is_related].sum() / 2)
    volume = np.maximum(expected, totals.observed[0]) + constants.PSEUDOCOUNT
    displaced = expected[effect.anchor] * effect.removed[effect.anchor] * ways_in[features.source] * is_step
    # The wait after it is also the wait before the next step.
    ways_out = np.bincount(features.target, expected * (is_step & (features.source == fault.event)))
    is_own |= (features.family == Family.WAIT_BEFORE) & (ways_out[features.target] > ways_out.sum() / 2)
    return (
        constants.FREE_CHANGE
        * np.where(is_own, volume, np.minimum(volume, displaced))
        * _slope(volume, expected)
    )


def _slope(expected: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """How far one more session moves a residual."""
    return np.sqrt(
        (constants.DISPERSION + usual)
        / (constants.DISPERSION + expected)
        / (expected + constants.PSEUDOCOUNT)
    )
