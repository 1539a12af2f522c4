"""What a healthy window would hold: the controls' mean, and how far a window may stray from it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import linalg, sparse

from markov_rca.diagnosis import constants
from markov_rca.diagnosis.effects import Effect
from markov_rca.diagnosis.evidence import BASELINE, LEAD_UP, WINDOW
from markov_rca.diagnosis.features import SESSION, Family, Features
from markov_rca.diagnosis.sessions import Sessions
from markov_rca.diagnosis.subgroups import Grid, Subgroup
from markov_rca.markov.states import START

_AGES = np.array([0, 1, 1.6, 2.6, 3.6, 4.6])  # by period: its variance from the window, as the lead-up's is 1
_COVARIANCE_SESSIONS = 12_000
_MOST_BLOCKS, _BLOCK_SESSIONS = 24, 60
_EM_STEPS = 6
_LARGEST_RESIDUAL = 6
_LARGEST_REWEIGHTING = 4


def residuals(observed: np.ndarray, expected: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """Negative binomial deviance residuals, scaled to Poisson standard deviations near `usual`.

    Counts drift by a factor, so a fall to a tenth is far more telling than a rise by as many.
    """
    observed, expected, usual = (
        np.maximum(each, 0) + constants.PSEUDOCOUNT for each in (observed, expected, usual)
    )
    gap, shape = observed - expected, constants.DISPERSION
    deviance = observed * np.log1p(gap / expected) - (observed + shape) * np.log1p(gap / (expected + shape))
    return np.sign(gap) * np.sqrt(2 * deviance.clip(0) * (1 + usual / shape))


@dataclass(frozen=True)
class Covariance:
    """Of the residuals of N sessions: `sampling + N * scale * drift`, for each of the drift's scales."""

    sampling: np.ndarray
    drift: np.ndarray
    log_prior: np.ndarray  # (scales,)

    @cached_property
    def _decomposed(self) -> tuple[np.ndarray, np.ndarray]:
        values, vectors = linalg.eigh(self.drift, self.sampling, check_finite=False)
        return values.clip(0), np.ascontiguousarray(vectors, dtype=np.float32)

    @property
    def basis(self) -> np.ndarray:
        """(features, features) residuals times this are independent, whatever N and the scale."""
        return self._decomposed[1]

    def variances(self, sessions: np.ndarray | float, inflation: np.ndarray | float) -> np.ndarray:
        """(..., scales, features) along the basis."""
        drift = np.multiply.outer(np.multiply.outer(sessions, constants.DRIFT_SCALES), self._decomposed[0])
        return drift + np.expand_dims(inflation, (-1, -2))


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

    @property
    def expected(self) -> np.ndarray:
        return self.mean * self.sessions[:, None]

    def residuals(self, expected: np.ndarray | None = None) -> np.ndarray:
        usual = self.expected
        return self.precision * residuals(self.observed, usual if expected is None else expected, usual)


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
    sampling: np.ndarray  # (features, features) as in `Covariance`, but for what the fields below add
    drift: np.ndarray
    popularity: np.ndarray  # (features, features) how each one moves as the sessions that hold another grow
    scale_prior: np.ndarray
    known: tuple[KnownFault, ...] = ()  # they stay in the mean
    fits_drift: bool = True

    @cached_property
    def covariance(self) -> Covariance:
        """Events and entries come and go, with the hour or a campaign. Their controls show how much."""
        features = self.features
        is_entry, is_event = (
            (features.family == Family.TRANSITION) & (features.source == START),
            features.family == Family.REACH,
        )
        usual = np.where(is_entry, constants.ENTRY_DRIFT, constants.POPULARITY_DRIFT)[is_entry | is_event]
        factors = self.popularity[is_entry | is_event]
        factors = (
            self._popularity_drift(factors, usual)[:, None]
            * factors
            * np.sqrt(self.by_period[WINDOW, SESSION])
        )
        factors = np.vstack([factors, *(each.error for each in self.known)])
        return Covariance(self.sampling + factors.T @ factors, self.drift, self.scale_prior)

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

    def with_fitted_scale(self) -> "NullModel":
        self.scale_prior[:] = _drift_scale(self)
        return self

    def with_controls(self, is_control: np.ndarray) -> "NullModel":
        return replace(self, weight=_like_the_window(self.sessions, is_control))

    def with_baseline_alone(self) -> "NullModel":
        """To list what has changed since then, so those changes must not pass for drift."""
        alone = self.with_controls(self.sessions.period == BASELINE)
        return replace(alone, scale_prior=np.where(constants.DRIFT_SCALES < 1, 0, -np.inf), fits_drift=False)

    def given(self, fault: KnownFault) -> "NullModel":
        return replace(self, known=(*self.known, fault))

    def totals(self, subgroup: Subgroup) -> Totals:
        is_member, matrix = subgroup.members(self.sessions), self.features.matrix
        in_window = is_member & self.sessions.in_window
        exposed = np.array([[(in_window & each.is_exposed).sum() for each in self.known]])
        return self._totals((in_window @ matrix)[None], ((self.weight * is_member) @ matrix)[None], exposed)

    def grid_totals(self, grid: Grid) -> Totals:
        in_window, matrix = self.sessions.in_window.astype(float), self.features.matrix
        exposures = sparse.csr_array(
            np.array([each.is_exposed for each in self.known]).reshape(-1, len(in_window)).T
        )
        return self._totals(
            grid.totals(in_window, matrix),
            grid.totals(self.weight, matrix),
            grid.totals(in_window, exposures),
        )

    @cached_property
    def by_period(self) -> np.ndarray:
        """(periods, features) the window's totals, and the controls' weighted ones."""
        return _by_period(self.sessions, self.weight + self.sessions.in_window, self.features.matrix)

    @cached_property
    def _estimate(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return _robust_mean(self.by_period, self.features)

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
        unsure += np.minimum(variance, np.log(today) ** 2)

        inflations = 1 + size * (1 / self._estimate[1] + mean * unsure)
        inflation = np.average(inflations, axis=1, weights=mean * (1 - mean) + 1e-9)
        return Totals(observed, mean, inflation, np.sqrt(inflation[:, None] / inflations).clip(max=1.1))


def shrunk_ratio(
    observed: np.ndarray,
    expected: np.ndarray,
    prior_size: float = constants.SEGMENT_PRIOR,
    dispersion: np.ndarray | float = 1.0,
) -> tuple[np.ndarray, np.ndarray]:
    """With its relative variance. A group is like everyone else until its counts clearly say otherwise."""
    larger = np.maximum(observed, expected)
    excess = ((observed - expected) ** 2 - 3 * dispersion * larger - 1).clip(0) / (expected + 1) ** 2
    # One that differs in many ways may well differ in the rest.
    common = np.average(excess.clip(max=1), axis=-1, weights=expected / (expected + 10) + 1e-9, keepdims=True)
    prior = dispersion / (1 / prior_size + excess + common)
    return (observed + prior) / (expected + prior), dispersion / (observed + prior)


def with_fault(mean: np.ndarray, effect: Effect, strength: np.ndarray | float) -> np.ndarray:
    """The mean of the sessions that are still logged."""
    edited = (mean + strength * effect.change(mean)).clip(0)
    return edited / np.maximum(edited[..., [SESSION]], 1e-3)


def fit_null_model(sessions: Sessions, features: Features) -> NullModel:
    weight = _like_the_window(sessions, sessions.is_control)
    covariance, mean = _between_sessions(sessions, features)
    deviation = np.sqrt(np.maximum(mean, 1e-9))
    correlation = (1 - constants.RIDGE / 2) * covariance / np.outer(deviation, deviation)
    sampling = correlation + np.diag(constants.RIDGE * (1.1 - mean) + (mean == 0))
    # When an event or an entry becomes more popular, all the sessions that hold it grow together.
    popularity = covariance / deviation
    events = constants.EVENT_DRIFT * popularity[features.family == Family.REACH]
    drift = events.T @ events + np.diag(constants.CELL_DRIFT**2 * mean * (1 - mean) ** 2)
    prior = _scale_prior(-1, constants.DRIFT_SCALE_SPREAD)
    return NullModel(sessions, features, weight, sampling, drift, popularity, prior).with_fitted_scale()


def _between_sessions(sessions: Sessions, features: Features) -> tuple[np.ndarray, np.ndarray]:
    """The covariance within periods, and the mean. Only the window shows how new features go together."""
    stride = (
        np.where(sessions.in_window, sessions.in_window.sum(), (~sessions.in_window).sum())
        * 2
        // _COVARIANCE_SESSIONS
        + 1
    )
    is_used = (sessions.in_window | sessions.is_control) & (np.arange(len(sessions)) % stride == 0)
    matrix, totals = features.matrix[is_used], _by_period(sessions, is_used.astype(float), features.matrix)
    scatter = (matrix.T @ matrix).toarray() - totals.T @ (totals / np.maximum(totals[:, [SESSION]], 1))
    return scatter / is_used.sum(), totals.sum(axis=0) / is_used.sum()


def own_drift(
    totals: np.ndarray, size: np.ndarray, usual: np.ndarray | float, most: np.ndarray | float
) -> np.ndarray:
    """(columns,) the relative deviation of each count per session between the periods, beyond chance.

    It is taken from each period to the next, so that a slow trend or one release counts for little.
    """
    totals, size = totals[size > 0], size[size > 0, None]
    pooled = (totals[1:] + totals[:-1] + 1) / (size[1:] + size[:-1])
    noise = (1 / size[1:] + 1 / size[:-1]) / pooled
    excess = ((np.diff(totals / size, axis=0) / pooled) ** 2 - noise * (1 - pooled).clip(0)) / 2
    worth = 1 / (1 + 10 * noise) ** 2
    variance = ((worth * np.minimum(excess, most**2)).sum(axis=0) + usual**2) / (worth.sum(axis=0) + 1)
    return np.sqrt(np.maximum(variance, usual**2 / 4))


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
        mean, worth, _ = _robust_mean(others, null.features)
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


def _by_period(sessions: Sessions, weight: np.ndarray, matrix: sparse.csr_array) -> np.ndarray:
    return (weight * (sessions.period == np.arange(len(sessions.is_covered))[:, None])) @ matrix


def _robust_mean(totals: np.ndarray, features: Features) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(features,) the mean of one session, and how many control sessions it is worth.

    Where the controls disagree, the latest is believed, unless another is much more like the window.
    """
    periods = LEAD_UP + np.flatnonzero(totals[LEAD_UP:, SESSION] > 0)
    size = totals[:, [SESSION]] + 1e-9
    shares = totals / size
    is_of_event = (features.family == Family.REACH) | (features.family == Family.REPEAT)

    def by_event(values: np.ndarray, is_telling: np.ndarray) -> np.ndarray:
        largest = np.zeros(max(features.source.max(), features.target.max()) + 1)
        np.maximum.at(largest, features.target[is_telling], values[is_telling])
        return np.maximum(largest[features.source], largest[features.target])

    def distance(a: int, b: int) -> np.ndarray:
        pooled = (totals[a] + totals[b]) / (size[a] + size[b])
        variance = (1 - pooled) * (
            pooled * (1 / size[a] + 1 / size[b]) + (constants.CELL_DRIFT * pooled) ** 2
        )
        own = (shares[a] - shares[b]) ** 2 / (variance + 1e-12)
        return np.maximum(own, by_event(own, is_of_event))

    limit = constants.DISAGREEMENT
    costs = [
        np.minimum(distance(WINDOW, int(period)), limit)
        + (period != periods[0])
        * limit
        * (0.5 + by_event(totals[period] == 0, features.family == Family.REACH))
        for period in periods
    ]
    believed = np.argmin(costs, axis=0)
    distances = np.zeros((len(periods), len(periods), len(features)))
    for a, b in zip(*np.triu_indices(len(periods), 1), strict=True):
        distances[a, b] = distances[b, a] = distance(periods[a], periods[b])
    trust = 1 / (1 + (distances[:, believed, np.arange(len(features))] / limit) ** 4)
    pooled = totals[periods].sum(axis=0) / size[periods].sum()
    age = _AGES[np.minimum(periods, len(_AGES) - 1), None]
    # A period that differs from the window all over is no guide to it. A fault moves only a few features.
    both = (totals[periods] + totals[WINDOW] + 1) / (size[periods] + size[WINDOW])
    noise = (1 / size[periods] + 1 / size[WINDOW]) / both
    excess = ((shares[periods] - shares[WINDOW]) / both) ** 2 - noise * (1 - both)
    unlike = np.average(
        excess.clip(max=0.1 + 4 * noise), axis=1, weights=1 / (1 + 20 * noise) ** 2, keepdims=True
    ).clip(0)
    drift = age * constants.CELL_DRIFT**2 / 2 + constants.UNLIKENESS * unlike
    weight = trust / (1 / size[periods] + drift * np.maximum(pooled, 10 / size[WINDOW]))
    weight /= weight.sum(axis=0)
    worth = 1 / (weight**2 / size[periods]).sum(axis=0)
    worth[SESSION] = np.median(worth)
    return (
        (weight * shares[periods]).sum(axis=0),
        worth,
        np.insert(trust, 0, 0, axis=0)[np.searchsorted(periods, np.arange(len(totals)), side="right")],
    )


def _like_the_window(sessions: Sessions, is_control: np.ndarray) -> np.ndarray:
    """Raking: weights that give each period the window's mix of users, so that a new mix is no fault."""
    period, periods = sessions.period, len(sessions.is_covered)
    weight = (is_control | sessions.in_window).astype(float)
    counted = np.bincount(period, weight, periods)
    for attribute in sessions.attributes.values():
        values = len(attribute.values) + 1
        key = period * values + attribute.codes
        counts = np.bincount(key, weight, periods * values).reshape(periods, values)
        expected = counts.sum(axis=1, keepdims=True) * counts[WINDOW] / counts[WINDOW].sum()
        ratio = (expected + constants.SEGMENT_PRIOR) / (counts + constants.SEGMENT_PRIOR)
        weight *= ratio.clip(1 / _LARGEST_REWEIGHTING**2, _LARGEST_REWEIGHTING).ravel()[key]
    return weight * is_control * (counted / np.maximum(np.bincount(period, weight, periods), 1e-9))[period]
