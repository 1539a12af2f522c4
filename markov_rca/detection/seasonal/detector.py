"""The walk through the counts: fit the model, then forecast, test and learn a few hours at a time."""

import math
from dataclasses import dataclass
from datetime import timedelta

import numpy as np

from markov_rca.detection.counts import Counts
from markov_rca.detection.ranges import HISTORY_DAYS, Departure, Ranges, days_to_judge, warm_up
from markov_rca.detection.seasonal.dispersion import TINY, count_at, score
from markov_rca.detection.seasonal.level import LEAST_VARIANCE, Forecast, Level, day_effect, latest_level
from markov_rca.detection.seasonal.model import SeasonalModel, fit_model
from markov_rca.detection.seasonal.scan import Scan, limits_of
from markov_rca.settings.detection import DetectionSettings

_RANGE = 2.6  # deviations either side, which hold about 99% of normal counts
_BLOCKS_A_DAY = 8  # the level is updated after each
_PROOF_OF_RECOVERY = 3.0  # a log-likelihood ratio
_LEANING_TO_NORMAL = 0.7  # likewise
_WEEKS, _DAYS = np.array([7, 14, 21]), np.arange(1, 5)


def seasonal_ranges(counts: Counts, has_data: np.ndarray, first: int, settings: DetectionSettings) -> Ranges:
    history = PastCounts(counts, has_data)
    days = list(days_to_judge(counts, has_data, first - warm_up(settings) // counts.step))
    if not days:
        return Ranges.blank(counts)
    fit = fit_model(history.before(days[0][0]), counts.day[days[0][0]])
    walk = _Detector(counts, history, settings, fit)
    for steps in days:
        today = counts.day[steps[0]]
        # One more day adds little to a long history, but the first day that is asked for gets them all.
        is_due = today >= fit.stale_on or steps[0] <= first <= steps[-1] or walk.has_new_normal
        if is_due and today > fit.day:
            fit = fit_model(history.before(steps[0]), today)
        walk.judge_day(fit, steps)
    return walk.ranges


@dataclass
class Episode:
    column: int
    sign: int
    first: int  # numbered as in `Scan`
    last: int  # the latest step known to belong to it
    observed: float
    expected: float
    shape: float
    recovery: float = 0.0  # the evidence that it ended at `last`

    @classmethod
    def starting(
        cls, column: int, sign: int, now: int, observed: np.ndarray, shape: np.ndarray, level: float
    ) -> Episode:
        """From the window that gave it away, at the step where the change fits best."""
        observed, shape = np.cumsum(observed[::-1]), np.cumsum(shape[::-1])
        # A stray occurrence of a new event the day before is not when it began.
        expected = (level + 0.2 * (sign > 0)) * shape
        deviance = observed * np.log((observed + TINY) / (expected + TINY)) - (observed - expected)
        back = int(np.argmax(deviance * (sign * (observed - expected) > 0)))
        return cls(column, sign, now - back, now, observed[back], level * shape[back], shape[back])

    def follow(self, now: int, observed: float, forecast: Forecast) -> None:
        """Weigh one more step: is it more like the episode, or like normal?"""
        mean, shape, dispersion = float(forecast.mean), float(forecast.shape), float(forecast.dispersion)
        if self.sign < 0:
            going_on = mean * min(max(self._ratio, 0.3), 0.55)
            normality = observed / (mean + TINY)
        else:
            surplus = (self.observed - self.expected) / self.shape * shape
            going_on = mean + min(max(surplus, 0.8 * mean), 2 * mean + 4 * dispersion * shape)
            normality = (mean + 0.1) / (observed + 0.1) * min(going_on, 1)
        variance = 5 * LEAST_VARIANCE + forecast.shape_variance
        z, z_going_on = (score(count, mean, dispersion, variance) for count in (observed, going_on))
        # Most episodes are short, so a step that could be either leans to normal.
        evidence = z_going_on * (z_going_on / 2 - z) + _LEANING_TO_NORMAL * min(normality, 1)
        self.recovery = max(self.recovery + evidence, 0)
        if self.recovery == 0:
            self.last = now
        self.observed, self.expected, self.shape = (
            self.observed + observed,
            self.expected + mean,
            self.shape + shape,
        )

    @property
    def is_over(self) -> bool:
        return self.recovery > _PROOF_OF_RECOVERY

    def could_be_drift(self, variance: float) -> bool:
        """Whether a level that had gained this much variance might have come here by itself."""
        return abs(math.log(self._ratio)) < 2 * math.sqrt(variance)

    @property
    def _ratio(self) -> float:
        return (self.observed + 1) / (self.expected + 1)


class PastCounts:
    def __init__(self, counts: Counts, has_data: np.ndarray) -> None:
        self._day, self._slot = counts.day - counts.day.min(), counts.slot
        self._values = counts.values
        self._all = np.full(
            (self._day.max() + 1, counts.steps_per_day, len(counts.events)), np.nan, np.float32
        )
        teaches = has_data & ~counts.is_holiday
        self._all[self._day[teaches], self._slot[teaches]] = counts.values[teaches]
        self._normal = self._all.copy()

    def before(self, step: int) -> np.ndarray:
        """(days, slots, events) up to the step's eve, with NaN for holes, holidays and anomalies."""
        today = self._day[step]
        return self._normal[max(today - HISTORY_DAYS, 0) : today]

    def mark(self, steps: list[int], column: int, is_normal: bool) -> None:
        cells = self._day[steps], self._slot[steps], column
        self._normal[cells] = self._all[cells] if is_normal else np.nan

    def has_precedent(self, steps: list[int], column: int, sign: int) -> bool:
        """Whether these hours went as far in every one of the last weeks, or of the last four days.

        Without this, a weekly newsletter would be flagged, and so never learned, for ever.
        """
        observed = self._values[steps, column].sum()
        for lags, least in ((_WEEKS, 1), (_DAYS, len(_DAYS))):
            days = self._day[steps] - lags[:, None]
            earlier = self._all[days[days.min(axis=1) >= 0], self._slot[steps], column].sum(axis=1)
            earlier = earlier[~np.isnan(earlier)]
            if len(earlier) >= least and (
                observed <= 1.5 * earlier.min() if sign > 0 else observed >= 0.8 * earlier.max()
            ):
                return True
        return False


class _Detector:
    def __init__(
        self, counts: Counts, history: PastCounts, settings: DetectionSettings, fit: SeasonalModel
    ) -> None:
        self.ranges = Ranges.blank(counts)
        self.has_new_normal = False  # since the day began
        self._counts, self._history, self._settings = counts, history, settings
        self._block = counts.steps_per_day // _BLOCKS_A_DAY
        self._scan = Scan(len(counts.events), counts.steps_per_day // 24, self._block)
        self._episodes: dict[int, Episode] = {}
        self._steps: list[int] = []  # those judged so far. Their places here number them in `Scan`.
        self._level_day, level = latest_level(fit)
        self._level = Level(level, fit)

    def judge_day(self, fit: SeasonalModel, steps: list[int]) -> None:
        counts, today = self._counts, self._counts.day[steps[0]]
        effect = None if counts.is_holiday[steps[0]] else day_effect(fit, self._level_day, today)
        self._level_day = today if effect else self._level_day
        self.has_new_normal = False
        self._level.begin_day(fit, effect)
        self._scan.begin_day(fit, effect.factor if effect else 1)

        cells = today % 7, counts.slot[steps]
        profile, variance, observed = fit.profile[cells], fit.variance[cells], counts.values[steps]
        limits = limits_of(fit, self._level.value * profile, self._scan.hours, self._settings.sensitivity)
        before = self._steps[-1] if self._steps else steps[0] - 1
        hours_gone = np.subtract(steps, [before, *steps[:-1]]) * (counts.step / timedelta(hours=1))
        forecasts = []
        for start in range(0, len(steps), self._block):
            block = slice(start, start + self._block)
            forecasts.append(
                self._level.forecast(profile[block], variance[block], hours_gone[block], observed[block])
            )
            self._judge(steps[block], observed[block], forecasts[-1], limits[:, block])

        day = Forecast(*map(np.concatenate, zip(*forecasts, strict=True)))
        spread = day.mean, day.dispersion, day.level_variance + day.shape_variance
        self.ranges.expected[steps] = day.mean
        self.ranges.low[steps] = count_at(-_RANGE, *spread)
        self.ranges.high[steps] = count_at(_RANGE, *spread)

    def _judge(self, steps: list[int], observed: np.ndarray, forecast: Forecast, limits: np.ndarray) -> None:
        start = len(self._steps)
        self._steps += steps
        self.ranges.departures.update({step: [] for step in steps})
        self._scan.add(observed, forecast)
        test = self._scan.test(limits)
        is_normal = np.ones(observed.shape[1], bool)
        for row in range(len(steps)) if self._episodes or test.has_departures else ():
            for episode in list(self._episodes.values()):
                is_normal[episode.column] = False
                self._follow(
                    episode, start + row, observed[row, episode.column], forecast.at(row, episode.column)
                )
            for column, sign, first in self._scan.departures(test, row):
                is_normal[column] = False
                if column not in self._episodes:
                    self._begin(column, sign, first, start + row)
        self._level.learn(observed, forecast, is_normal)

    def _begin(self, column: int, sign: int, first: int, now: int) -> None:
        if self._history.has_precedent(self._steps[first : now + 1], column, sign):
            return
        episode = Episode.starting(column, sign, now, *self._scan.between(first, now, column))
        self._episodes[column] = episode
        *_, level_before = self._scan.between(episode.first, now, column)
        self._level.reset(column, level_before)  # unlearn its first hours
        self._flag(episode, episode.first)
        self._report(episode, now)

    def _follow(self, episode: Episode, now: int, observed: float, forecast: Forecast) -> None:
        column, flagged = episode.column, episode.last + 1
        episode.follow(now, observed, forecast)
        self._flag(episode, flagged)
        age = (self._steps[now] + 1 - self._steps[episode.first]) * self._counts.step
        variance = self._level.drift(column) * (age / timedelta(hours=1))
        if episode.is_over:
            self._end(column, episode.last + 1)
        elif age >= self._settings.accept_after or episode.could_be_drift(variance):
            last_day = max(episode.first, now + 1 - self._counts.steps_per_day)
            counts, shape, _ = self._scan.between(last_day, now, column)
            self._level.reset(column, counts.sum() / shape.sum())
            self._history.mark(self._steps[episode.first : now + 1], column, is_normal=True)
            self.has_new_normal = True
            self._end(column, len(self._steps))
        self._report(episode, now)

    def _flag(self, episode: Episode, first: int) -> None:
        self._history.mark(self._steps[first : episode.last + 1], episode.column, is_normal=False)

    def _report(self, episode: Episode, now: int) -> None:
        steps, is_over = self._steps, episode.column not in self._episodes
        departure = Departure(
            episode.column, episode.sign, steps[episode.first], steps[episode.last], is_over
        )
        self.ranges.departures[steps[now]].append(departure)

    def _end(self, column: int, normal_from: int) -> None:
        del self._episodes[column]
        self._level.release(column)
        self._scan.forget_before(normal_from, column)
