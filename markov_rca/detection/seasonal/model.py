"""The daily and weekly shape and the dispersion, fitted to the last weeks.

The past is (days, slots, events): up to yesterday, and NaN where there is nothing to learn from. Days are
counted from 1970, and a weekday is that number modulo 7.
"""

from dataclasses import dataclass

import numpy as np

from markov_rca.detection.counts import is_weekend, median_of_known
from markov_rca.detection.seasonal.dispersion import TINY, Dispersion, score

_MOST_COVARIATES = 10
_LEAST_DRIFT, _MOST_DRIFT = 0.015**2, 0.1**2


@dataclass(frozen=True)
class Covariates:
    """Events that move together. A dip that an event's covariates do not share is more telling."""

    columns: np.ndarray  # the busiest events
    weights: np.ndarray  # (covariates, events), with none on an event itself
    spread: np.ndarray  # (events,) of what the covariates leave unexplained

    @classmethod
    def fit(cls, scores: np.ndarray, volume: np.ndarray) -> Covariates:
        """A ridge regression of each event's past scores, (steps, events), on the busiest events'."""
        columns = np.argsort(-volume)[:_MOST_COVARIATES]
        scores = scores / np.sqrt((scores**2).sum(axis=0) + 1)
        correlation = scores[:, columns].T @ scores
        identity = np.eye(len(columns))
        inverse = np.linalg.inv(correlation[:, columns] + (0.1 + 20 / (len(scores) + 1)) * identity)
        weights = inverse @ correlation
        weights[:, columns] = identity - inverse / np.diag(inverse)  # each on the others alone
        return cls(columns, weights, np.sqrt(np.maximum(1 - (weights * correlation).sum(axis=0), 0.1)))

    def unexplained(self, scores: np.ndarray) -> np.ndarray:
        """Scores, (..., events), given the covariates'. One that is in trouble explains only so much."""
        return (
            scores - np.minimum(np.maximum(scores[..., self.columns], -3), 3) @ self.weights
        ) / self.spread


@dataclass(frozen=True)
class SeasonalModel:
    day: int  # the first that it is for
    stale_on: int
    profile: np.ndarray  # (weekdays, slots, events) about 1 on each day's average
    variance: np.ndarray  # (weekdays, slots, events)
    dispersion: Dispersion
    levels: np.ndarray  # (days, events) each past day's mean count, NaN if most of it is unknown
    usual_levels: np.ndarray  # (2, events) of the last weekdays and weekend days, NaN if none was seen
    volume: np.ndarray  # (events,) the mean count of late
    drift: float  # the variance that the whole site's level gains in an hour
    covariates: Covariates

    @property
    def steps_per_day(self) -> int:
        return self.profile.shape[1]


def fit_model(past: np.ndarray, today: int) -> SeasonalModel:
    is_known = ~np.isnan(past)
    raw = np.where(is_known, past, 0)
    days_ago = np.cumsum(is_known.any(axis=1)[::-1], axis=0)[::-1, None]
    recency = is_known * (0.9 ** (days_ago - 1.0)).astype(past.dtype)

    # A burst or an outage that nothing flagged may bend the fit only so far from the medians.
    rough = is_known * _median_profile(past).astype(past.dtype)
    exposure = rough.sum(axis=1, keepdims=True) + TINY
    fitted = raw.sum(axis=1, keepdims=True) / exposure * rough
    scatter = Dispersion.fit(raw, fitted, recency)
    reach = 1.5 * np.sqrt(scatter.at(fitted))
    values = np.sqrt(raw).clip(np.sqrt(fitted) - reach, np.sqrt(fitted + 1) + reach) ** 2
    levels = values.sum(axis=1, keepdims=True) / exposure
    volume = (recency * values).sum(axis=(0, 1)) / (recency.sum(axis=(0, 1)) + TINY)
    dispersion = scatter.at(volume)

    daily, variance = _adjustment(values.sum(axis=0), (levels * is_known).sum(axis=0), dispersion)
    daily /= daily.mean(axis=0)
    fitted = is_known * levels * daily.astype(past.dtype)
    days = np.arange(today - len(past), today)
    by_weekday = (days % 7 == np.arange(7)[:, None]).astype(past.dtype)
    observed, expected = (np.tensordot(by_weekday, each, 1) for each in (values, fitted))
    weekly, weekly_variance = _adjustment(observed, expected, 2 * dispersion)

    scatter = Dispersion.fit(raw, fitted, recency)
    scores = score(values, fitted, scatter.at(fitted), 0)[is_known.any(axis=2)]
    levels = np.where(is_known.mean(axis=1) >= 0.5, levels[:, 0], np.nan).astype(float)
    has_level = ~np.isnan(levels).all(axis=1)
    kinds = (levels[has_level & (is_weekend(days) == kind)][-5:] for kind in (False, True))
    return SeasonalModel(
        day=today,
        stale_on=today + max(has_level.sum() // 4, 1),
        profile=daily * weekly,
        variance=variance + weekly_variance / 2,
        dispersion=scatter,
        levels=levels,
        usual_levels=np.array([median_of_known(each) if len(each) else volume * np.nan for each in kinds]),
        volume=volume.astype(float),
        drift=_drift(values, is_known * daily, dispersion),
        covariates=Covariates.fit(scores, volume),
    )


def _median_profile(past: np.ndarray) -> np.ndarray:
    middle = median_of_known(past)
    mean = np.nansum(middle, axis=0) / ((~np.isnan(middle)).sum(axis=0) + TINY)
    middle = np.where(np.isnan(middle), mean, middle)
    site = middle.sum(axis=1, keepdims=True) + 1
    profile = middle + 2 * site / site.mean()  # a rare event's medians are all zero
    return profile / profile.mean(axis=0)


def _adjustment(
    observed: np.ndarray, expected: np.ndarray, dispersion: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Observed over expected, (..., slots, events), and its variance: the site's part, then each event's."""
    totals = expected.reshape(-1, len(dispersion)).sum(axis=0)
    # One visit moves several events.
    site_dispersion = 2 * (dispersion @ totals) / (totals.sum() + TINY) + TINY
    site, site_variance = _shrunk(
        observed.sum(axis=-1)[..., None], expected.sum(axis=-1)[..., None], site_dispersion
    )
    own, variance = _shrunk(observed, expected * site, dispersion)
    return site * own, site_variance / 2 + variance


def _shrunk(
    observed: np.ndarray, expected: np.ndarray, dispersion: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """From broad strokes to fine, keeping only what stands out from the noise."""
    factor, variance = np.ones(observed.shape), np.zeros(observed.shape)
    hour, slots = observed.shape[-2] // 24, np.arange(observed.shape[-2])
    apart = np.abs(slots[:, None] - slots)
    for width in sorted({7 * hour, 3 * hour, hour, 1}, reverse=True):
        around = (apart <= width // 2).astype(float)
        count, mean = around @ observed, around @ (expected * factor)
        deviance = (count - mean) ** 2 / (
            1.3 * dispersion * (np.maximum(mean, (count + mean) / 2) + 1)
        ) + TINY
        # James-Stein shrinkage over the day, unless the slot stands out by itself.
        shrinkage = np.maximum(1 - np.minimum(1 / deviance.mean(axis=-2, keepdims=True), 6 / deviance), 0)
        factor *= 1 + shrinkage * (count - mean) / (mean + 0.5)
        variance = np.maximum(variance, 2 * shrinkage * dispersion / (count + mean + 2 * dispersion))
    return factor, variance


def _drift(values: np.ndarray, profile: np.ndarray, dispersion: np.ndarray) -> float:
    """From the change between one half of a day and the next, less what chance explains."""
    halves = (2 * len(values), -1, values.shape[2])
    counts, exposure = values.reshape(halves).sum(axis=1) + 1, profile.reshape(halves).sum(axis=1)
    chance = dispersion / counts[1:] + dispersion / counts[:-1]
    weight = (exposure[1:] > 0) * (exposure[:-1] > 0) / (chance + 0.005)
    is_known = weight.any(axis=1)
    if not is_known.any():
        return _LEAST_DRIFT
    weight = weight[is_known] / weight[is_known].sum(axis=1, keepdims=True)
    changes = (weight * np.diff(np.log(counts / (exposure + TINY)), axis=0)[is_known]).sum(axis=1) ** 2
    typical = np.minimum(changes, 9 * median_of_known(changes)).mean()  # weekends begin with a jump
    explained = median_of_known((weight * chance[is_known]).sum(axis=1)) / 2
    # The means of two adjacent 12 hours of a random walk differ by 8 hours' variance.
    return min(max(float(typical - explained) / 8, _LEAST_DRIFT), _MOST_DRIFT)
