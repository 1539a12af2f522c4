"""What a healthy window would hold: the controls' mean, and how far a window may stray from it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import linalg, sparse

from markov_rca.diagnosis import constants
from markov_rca.diagnosis.controls import like_the_window, robust_mean, shrunk_ratio, totals_by_period
from markov_rca.diagnosis.covariance import Covariance, between_sessions, residuals
from markov_rca.diagnosis.effects import Editor, Effect
from markov_rca.diagnosis.evidence import BASELINE, LEAD_UP, WINDOW
from markov_rca.diagnosis.features import SESSION, Family, Features
from markov_rca.diagnosis.sessions import Sessions
from markov_rca.diagnosis.subgroups import Grid, Subgroup
from markov_rca.markov.states import START

_MOST_BLOCKS, _BLOCK_SESSIONS = 24, 60
_EM_STEPS = 6
_LARGEST_RESIDUAL = 6


@dataclass(frozen=True)
class Totals:
    """Of some subgroups of the window. Each array has a row for each."""

    observed: np.ndarray  # (subgroups, features)
    mean: np.ndarray  # (subgroups, features) of one session
    inflation: np.ndarray  # (subgroups,) of the sampling variance, since the controls are a sample too
    precision: np.ndarray  # (subgroups, features) under 1 for a feature that fewer controls are trusted for

    @property
    def sessions(self) -> np.ndarray:
        return self.observed[:, SESSION]

    @cached_property
    def expected(self) -> np.ndarray:
        return self.mean * self.sessions[:, None]

    @cached_property
    def own_residuals(self) -> np.ndarray:
        return self.residuals(self.expected)

    def residuals(self, expected: np.ndarray) -> np.ndarray:
        return self.precision * residuals(self.observed, expected, self.expected)


@dataclass(frozen=True)
class KnownFault:
    effect: Effect
    strength: float
    is_exposed: np.ndarray  # (sessions,)
    free_change: np.ndarray  # (features,) what else happened to an exposed session, around the fault's event
    error: np.ndarray  # (directions, features) how far the residuals may still stray


@dataclass(frozen=True)
class NullModel:
    sessions: Sessions
    features: Features
    weight: np.ndarray  # (sessions,) 0 for a session that is no control
    editor: Editor  # of those controls, as the others may hold the fault already
    sampling: np.ndarray  # (features, features) as in `Covariance`, but for what the fields below add
    drift: np.ndarray
    popularity: np.ndarray  # (features, features) how each one moves as the sessions that hold another grow
    scale_prior: np.ndarray
    known: tuple[KnownFault, ...] = ()  # they stay in the mean
    fits_drift: bool = True

    @cached_property
    def covariance(self) -> Covariance:
        return self._covariance(1, 1)

    @cached_property
    def segment_covariance(self) -> Covariance:
        """The other users show most of the day's drift, and a segment's mean is corrected for that."""
        return self._covariance(constants.SEGMENT_DRIFT, constants.SEGMENT_POPULARITY)

    def _covariance(self, drift: float, popularity: float) -> Covariance:
        factors = np.vstack(
            [np.sqrt(popularity) * self._popularity_factors, *(each.error for each in self.known)]
        )
        return Covariance(self.sampling + factors.T @ factors, drift * self.drift, self.scale_prior)

    @cached_property
    def _popularity_factors(self) -> np.ndarray:
        """Events and entries come and go, with the hour or a campaign. Their controls show how much."""
        features = self.features
        is_entry, is_event = (
            (features.family == Family.TRANSITION) & (features.source == START),
            features.family == Family.REACH,
        )
        usual = np.where(is_entry, constants.ENTRY_DRIFT, constants.POPULARITY_DRIFT)[is_entry | is_event]
        factors = self.popularity[is_entry | is_event]
        return (
            self._popularity_drift(factors, usual)[:, None]
            * factors
            * np.sqrt(self.by_period[WINDOW, SESSION])
        )

    def _popularity_drift(self, factors: np.ndarray, usual: np.ndarray) -> np.ndarray:
        """(factors,) variance components, fitted by EM to how blocks of the controls differ.

        They are fitted together, so steps that rise and fall as one are not each free to fall alone.
        """
        sessions, controls = self.sessions, np.flatnonzero(self.weight)
        controls = controls[np.lexsort((sessions.last_minute[controls], sessions.period[controls]))]
        blocks = min(_MOST_BLOCKS, len(controls) // _BLOCK_SESSIONS)
        if blocks < 2 or not self.fits_drift:
            return usual
        block = np.arange(len(controls)) * blocks // len(controls)
        totals = (
            sparse.csr_array((self.weight[controls], (block, controls)), shape=(blocks, len(sessions)))
            @ self.features.matrix
        ).toarray()
        expected = totals[:, [SESSION]] * self.mean
        trust = self._estimate[2][
            sessions.period[controls[(2 * np.arange(blocks) + 1) * len(controls) // blocks // 2]]
        ]
        left = residuals(totals, expected, expected).clip(-_LARGEST_RESIDUAL, _LARGEST_RESIDUAL) * np.sqrt(
            trust
        )
        scaled = np.sqrt(len(controls) / blocks) * factors
        weights = linalg.solve(self.sampling, scaled.T, assume_a="pos", check_finite=False)
        information, pull = scaled @ weights, (left - left.mean(axis=0)) @ weights
        variance = np.full(len(usual), 0.1)
        for _ in range(_EM_STEPS):
            posterior = np.linalg.inv(information + np.diag(1 / variance))
            # MacKay's form of the update, which converges much sooner.
            known = blocks * (1 - np.diag(posterior) / variance)
            variance = (((pull @ posterior) ** 2).sum(axis=0) + usual**2) / (known + 1)
        return np.sqrt(variance + usual**2 / 2).clip(max=constants.MOST_DRIFT)

    def with_controls(self, is_control: np.ndarray) -> NullModel:
        editor = Editor(self.sessions, self.features, is_control)
        return replace(self, weight=like_the_window(self.sessions, is_control), editor=editor)

    def with_baseline_alone(self) -> NullModel:
        """To list what has changed since then, so those changes must not pass for drift."""
        alone = self.with_controls(self.sessions.period == BASELINE)
        return replace(alone, scale_prior=np.where(constants.DRIFT_SCALES < 1, 0, -np.inf), fits_drift=False)

    def given(self, fault: KnownFault) -> NullModel:
        return replace(self, known=(*self.known, fault))

    def totals(self, subgroup: Subgroup) -> Totals:
        is_member, matrix = subgroup.members(self.sessions), self.features.matrix
        in_window = is_member & self.sessions.in_window
        exposed = np.array([[(in_window & each.is_exposed).sum() for each in self.known]])
        return self._totals((in_window @ matrix)[None], ((self.weight * is_member) @ matrix)[None], exposed)

    def grid_totals(self, grid: Grid) -> Totals:
        in_window = self.sessions.in_window.astype(float)
        exposures = sparse.csr_array(
            np.array([each.is_exposed for each in self.known]).reshape(-1, len(in_window)).T
        )
        return self._totals(
            grid.feature_totals(in_window),
            grid.feature_totals(self.weight),
            grid.totals(in_window, exposures),
        )

    @cached_property
    def by_period(self) -> np.ndarray:
        """(periods, features) the window's totals, and the controls' weighted ones."""
        return totals_by_period(self.sessions, self.weight + self.sessions.in_window, self.features.matrix)

    @cached_property
    def _estimate(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return robust_mean(self.by_period, self.features)

    @property
    def mean(self) -> np.ndarray:
        return self._estimate[0]

    def _totals(self, observed: np.ndarray, controls: np.ndarray, exposed: np.ndarray) -> Totals:
        """A subgroup's mean is the controls', times its own effect there, times that of the same day."""
        all_observed, all_controls = self.by_period[WINDOW], self.by_period[LEAD_UP:].sum(axis=0)
        all_exposed = np.array([each.is_exposed.sum() for each in self.known])

        def mean_of(
            controls: np.ndarray, exposed: np.ndarray, size: np.ndarray
        ) -> tuple[np.ndarray, np.ndarray]:
            effect, variance = shrunk_ratio(
                controls, controls[:, [SESSION]] * all_controls / all_controls[SESSION]
            )
            mean = self.mean * effect
            for each, count in zip(self.known, exposed.T, strict=True):
                share = count[:, None] / np.maximum(size, 1)
                mean = (with_fault(mean, each.effect, each.strength * share) + share * each.free_change).clip(
                    0
                )
            return mean, variance * (1 - controls[:, [SESSION]] / all_controls[SESSION])

        size, rest = observed[:, [SESSION]], all_observed - observed
        mean, unsure = mean_of(controls, exposed, size)
        rest_mean, _ = mean_of(all_controls - controls, all_exposed - exposed, rest[:, [SESSION]])
        # The rest's controls are a sample too.
        dispersion = 1 + rest[:, [SESSION]] / (all_controls[SESSION] - controls[:, [SESSION]] + 1)
        today, variance = shrunk_ratio(
            rest, rest[:, [SESSION]] * rest_mean, constants.SAME_DAY_PRIOR, dispersion
        )
        mean = (mean * today**constants.SAME_DAY_POWER).clip(0, 1)
        # What is left of the rest's move may be the subgroup's too, so it is no evidence of its own.
        unsure += (
            np.minimum(variance, np.log(today) ** 2) + ((1 - constants.SAME_DAY_POWER) * np.log(today)) ** 2
        )

        inflations = 1 + size * (1 / self._estimate[1] + mean * unsure)
        inflation = np.average(inflations, axis=1, weights=mean * (1 - mean) + 1e-9)
        return Totals(observed, mean, inflation, np.sqrt(inflation[:, None] / inflations).clip(max=1.1))


def with_fault(mean: np.ndarray, effect: Effect, strength: np.ndarray | float) -> np.ndarray:
    """The mean of the sessions that are still logged."""
    edited = (mean + strength * effect.change(mean)).clip(0)
    return edited / np.maximum(edited[..., [SESSION]], 1e-3)


def fit_null_model(sessions: Sessions, features: Features) -> NullModel:
    weight = like_the_window(sessions, sessions.is_control)
    covariance, mean = between_sessions(sessions, features)
    deviation = np.sqrt(np.maximum(mean, 1e-9))
    correlation = (1 - constants.RIDGE / 2) * covariance / np.outer(deviation, deviation)
    sampling = correlation + np.diag(constants.RIDGE * (1.1 - mean) + (mean == 0))
    # When an event or an entry becomes more popular, all the sessions that hold it grow together.
    popularity = covariance / deviation
    events = constants.EVENT_DRIFT * popularity[features.family == Family.REACH]
    drift = events.T @ events + np.diag(constants.CELL_DRIFT**2 * mean * (1 - mean) ** 2)
    prior = _scale_prior(-1, constants.DRIFT_SCALE_SPREAD)
    editor = Editor(sessions, features, sessions.is_control)
    null = NullModel(sessions, features, weight, editor, sampling, drift, popularity, prior)
    prior[:] = _drift_scale(null)  # in place, so that the covariance is decomposed only once
    return null


def _drift_scale(null: NullModel) -> np.ndarray:
    """The log prior of the window's scale: about that at which each control strays from the others."""
    covariance, totals, scales = null.covariance, null.by_period, np.log(constants.DRIFT_SCALES)
    controls = LEAD_UP + np.flatnonzero(totals[LEAD_UP:, SESSION] > 0)
    if len(controls) < 2:
        return covariance.log_prior
    fit = covariance.log_prior.copy()
    for period in controls:
        others = totals.copy()
        others[WINDOW], others[period] = totals[period], 0
        mean, worth, _ = robust_mean(others, null.features)
        size = totals[period, SESSION]
        # A real change between two controls is no drift, so no one feature counts for much.
        spread = np.sqrt((1 + size / worth) * (1 + constants.CELL_DRIFT**2 * size * mean))
        own = residuals(totals[period], size * mean, size * mean).clip(-3 * spread, 3 * spread)
        variances = covariance.variances(size, 1 + size / worth[SESSION])
        fit -= ((own @ covariance.basis) ** 2 / variances + np.log(variances)).sum(axis=1) / 2 / len(controls)
    belief = np.exp((fit - fit.max()) / 2)
    return _scale_prior(np.average(scales, weights=belief), constants.DRIFT_SCALE_SPREAD)


def _scale_prior(usual: float, spread: float) -> np.ndarray:
    """A window may always be steadier than its controls, since a release between them looks like drift."""
    excess = (np.log(constants.DRIFT_SCALES) - usual) / spread
    return np.where(excess > 0, -(excess**2) / 2, excess / 4)
