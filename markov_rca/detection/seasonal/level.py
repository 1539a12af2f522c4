"""Each event's current level: a Kalman filter with one move that the site shares and one for each event,
and a jump from one day of the week to the next."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from markov_rca.detection.counts import is_weekend, median_of_known
from markov_rca.detection.seasonal.dispersion import TINY
from markov_rca.detection.seasonal.model import SeasonalModel

_DAY_VARIANCE = 0.04**2  # no two days are quite alike
_CHANGE_VARIANCE = 0.25**2  # a large change is seldom repeated exactly
LEAST_VARIANCE = 0.05**2  # however steady a count is, a few percent are no anomaly
_ODD_DAY_VARIANCE = 0.15**2
_OWN_DRIFT, _ERRATIC_DRIFT = 0.015**2, 0.0015  # variance gained in an hour
_MOST_SITE_VARIANCE, _MOST_OWN_VARIANCE = 0.15, 0.5


@dataclass(frozen=True)
class DayEffect:
    factor: np.ndarray  # (events,)
    site_variance: float
    own_variance: np.ndarray  # (events,)


def latest_level(fit: SeasonalModel) -> tuple[int, np.ndarray]:
    """The last day with data before the fit, and the usual level of such a day."""
    day = fit.day - 1 - int(np.isnan(fit.levels).all(axis=1)[::-1].argmin())
    usual = fit.usual_levels[int(is_weekend(day))]
    return day, np.where(np.isnan(usual), fit.volume, usual)


def day_effect(fit: SeasonalModel, previous: int, today: int) -> DayEffect | None:
    """From day `previous` to `today`, or None if the past has nothing to say.

    Each earlier week has a vote, and so has the usual difference between weekdays and weekends.
    """
    levels, gap = fit.levels, today - previous
    usual_before, usual_after = (fit.usual_levels[int(is_weekend(day))] for day in (previous, today))
    weeks = np.arange(len(levels) + (today - fit.day) - 7, gap - 1, -7)
    before = np.concatenate(
        [[np.where(np.isnan(usual_before), usual_after, usual_before)], levels[weeks - gap]]
    )
    after = np.concatenate([[usual_after], levels[weeks]])
    is_known = ~np.isnan(before + after)
    can_vote = is_known.any(axis=1)
    # Saturday tells the level of a first Sunday, but nothing of its shape.
    same_weekday = levels[(fit.day - len(levels) + np.arange(len(levels))) % 7 == today % 7]
    if not can_vote.any() or (is_weekend(today) and np.isnan(same_weekday).all()):
        return None
    before, after, is_known = before[can_vote], after[can_vote], is_known[can_vote]

    site_votes = np.log(
        (after.sum(axis=1, where=is_known) + 0.1) / (before.sum(axis=1, where=is_known) + 0.1)
    )
    site = median_of_known(site_votes)
    # An event goes its own way only as far as it stands out from chance.
    dispersion = fit.dispersion.at(fit.volume) / fit.steps_per_day
    expected = before * np.exp(site_votes)[:, None]
    own_votes = np.log((after + dispersion) / (expected + dispersion))
    chance = 4 * dispersion / (after + expected + 2 * dispersion)
    own_votes *= np.maximum(1 - 3 * chance / (own_votes**2 + TINY), 0)
    if len(own_votes) == 1:  # a lone vote may only show that the event was added or dropped
        own_votes = np.vstack([own_votes, np.zeros_like(own_votes)])
    own_votes[:, ~is_known.any(axis=0)] = 0
    own = median_of_known(own_votes)
    disagreement = 2 * median_of_known((site_votes - site) ** 2)
    return DayEffect(
        np.exp(site + own),
        float(
            disagreement + (_CHANGE_VARIANCE * site**2 + 2 * _DAY_VARIANCE) / len(site_votes) + _DAY_VARIANCE
        ),
        median_of_known((own_votes - own) ** 2) + _CHANGE_VARIANCE * own**2,
    )


class Forecast(NamedTuple):
    """For a few steps in a row. Each is (steps, events)."""

    level: np.ndarray
    shape: np.ndarray
    mean: np.ndarray  # level times shape
    dispersion: np.ndarray
    level_variance: np.ndarray
    shape_variance: np.ndarray
    new_variance: np.ndarray  # what the level's variance has gained since the step before

    def at(self, row: int, column: int) -> Forecast:
        return Forecast(*(each[row, column] for each in self))


class Level:
    def __init__(self, value: np.ndarray, fit: SeasonalModel) -> None:
        self.value = value
        self._site_variance = 24 * fit.drift
        self._own_variance = fit.dispersion.at(value) / (value * fit.steps_per_day + 1) + 0.01
        self._variance_before = self._site_variance + self._own_variance
        self._is_site_held = False
        self.begin_day(fit, None)

    def begin_day(self, fit: SeasonalModel, effect: DayEffect | None) -> None:
        """A day with no effect, such as a holiday, is odd: its events are judged against each other."""
        self._fit, self._is_odd_day = fit, effect is None
        # An event that is erratic from hour to hour also wanders more from day to day.
        erratic = np.minimum((fit.dispersion.at(fit.volume) - 1) / (fit.volume + 10), 1)
        self._own_drift = _OWN_DRIFT + _ERRATIC_DRIFT * erratic * 24 / fit.steps_per_day
        if effect:
            self.value = self.value * effect.factor
            self._site_variance += effect.site_variance
            self._own_variance = self._own_variance + effect.own_variance

    def forecast(
        self, shape: np.ndarray, shape_variance: np.ndarray, hours_gone: np.ndarray, observed: np.ndarray
    ) -> Forecast:
        """`observed` counts on odd days alone, for the traffic of the whole site."""
        fit, hours = self._fit, hours_gone.cumsum()[:, None]
        site = np.minimum(self._site_variance + fit.drift * hours, _MOST_SITE_VARIANCE)
        own = np.minimum(self._own_variance + self._own_drift * hours, _MOST_OWN_VARIANCE)
        variance = site + own
        new_variance = variance - np.concatenate([self._variance_before[None], variance[:-1]])
        self._site_variance, self._own_variance, self._variance_before = site[-1, 0], own[-1], variance[-1]
        level, level_variance = self.value[None].repeat(len(shape), axis=0), variance + LEAST_VARIANCE
        if self._is_odd_day:
            ratios = ((observed + 1) / (level * shape + 1))[:, fit.covariates.columns[:7]]
            shape = shape * np.median(ratios, axis=1, keepdims=True)
            level_variance += _ODD_DAY_VARIANCE
        mean = level * shape
        return Forecast(
            level,
            shape,
            mean,
            fit.dispersion.at(mean),
            level_variance,
            shape_variance,
            new_variance,
        )

    def learn(self, observed: np.ndarray, forecast: Forecast, is_normal: np.ndarray) -> None:
        """An event that is out of its range keeps its level, but for what the rest of the site does."""
        if self._is_odd_day:
            return
        middle, shape = len(observed) // 2, forecast.shape.sum(axis=0)
        mean = forecast.level[0] * shape
        expected = mean + 0.2 * shape  # so that a level can leave zero
        chance = forecast.dispersion[middle] / expected + forecast.shape_variance[middle] / 2
        reach = 2.5 * np.sqrt(chance + forecast.level_variance[middle])
        error = np.minimum(np.maximum((observed.sum(axis=0) - mean) / expected, -reach), 1.2 * reach)

        precision = 1 / (chance + self._own_variance + 0.005)
        weight = precision * is_normal
        total, move = weight.sum(), 0.0
        self._is_site_held = total < precision.sum() / 2
        if not self._is_site_held:
            # Events share their visitors, so together they tell less than independent ones would.
            gain = self._site_variance / (self._site_variance + max(2 / total, 1 / weight.max()))
            move = gain * (weight @ error) / total
            self._site_variance *= 1 - gain
        gains = is_normal * self._own_variance / (self._own_variance + chance + self._site_variance)
        moved = self.value * (1 + move) + gains * (error - move) * expected / shape
        self.value = np.maximum(moved, 0.1 * self.value)
        self._own_variance = self._own_variance * (1 - gains)
        self._variance_before = self._site_variance + self._own_variance

    def reset(self, column: int, value: float) -> None:
        self.value[column] = value

    def release(self, column: int) -> None:
        """After being held, a level has catching up to do."""
        self._own_variance[column] += 24 * self._own_drift[column]

    def drift(self, column: int) -> float:
        """The variance that an event's level gains in each hour that it is held."""
        return self._own_drift[column] + self._is_site_held * self._fit.drift
