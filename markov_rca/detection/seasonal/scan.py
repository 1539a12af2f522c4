"""The scan statistic: the last hours' counts, over windows of several lengths, against the level before."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from markov_rca.detection.seasonal.dispersion import TINY, score
from markov_rca.detection.seasonal.level import Forecast
from markov_rca.detection.seasonal.model import SeasonalModel

_HOURS = np.array([1, 2, 3, 4, 6, 12, 24, 48])
_LEAST_CHANGE = 0.75  # a drop to this share, or a rise by its inverse
_MOST_HELP = 1.2  # that covariates may add to a score
_OBSERVED, _SHAPE, _DISPERSION, _SHAPE_VARIANCE, _NEW_VARIANCE = range(5)
# For drops, then rises. A busy event's limit lies between the two bounds, as high as still catches
# three hours at this multiple of the usual count nineteen times in twenty.
_TO_CATCH, _LOWEST, _HIGHEST = np.array([[0.4, 1.8], [2.25, 2.5], [3.6, 4.0]])[..., None, None]
_KEY_HOURS, _MARGIN = 3, 1.7
_STRICT, _RARE = 4.2, 4.7
_BUSY = 44  # events an hour
_CAUTION = {"low": 1.0, "normal": 0.0, "high": -0.5}


class ScanResult(NamedTuple):
    """Of the windows that end at each of the latest steps."""

    first: np.ndarray  # (steps, windows) where each begins
    observed: np.ndarray  # (steps, windows, events)
    expected: np.ndarray
    excess: np.ndarray  # of the score over its limit

    @property
    def has_departures(self) -> bool:
        return self.excess.max() > 0


class Scan:
    """Running sums in a ring. Steps are numbered as they are added, so a window reaches across a hole."""

    def __init__(self, events: int, steps_per_hour: int, most_added: int) -> None:
        self._widths = np.array(sorted({1, 2, *(_HOURS * steps_per_hour)}))
        self.hours = self._widths / steps_per_hour
        self._ring = self._widths[-1] + most_added + 1
        self._sums = np.zeros((5, self._ring, events))
        self._levels, self._variances = np.zeros((2, self._ring, events))
        self._floor = np.zeros(events, int)
        self._size = 0

    def begin_day(self, fit: SeasonalModel, factor: np.ndarray | float) -> None:
        """`factor` is what the levels have just been multiplied by."""
        self._covariates = fit.covariates
        self._sums -= self._sums[:, [self._size % self._ring]]
        self._sums[_SHAPE : _DISPERSION + 1] /= factor
        self._sums[_SHAPE_VARIANCE] /= factor**2
        self._levels *= factor

    def add(self, observed: np.ndarray, forecast: Forecast) -> None:
        rows, shape = np.arange(self._size, self._size + len(observed) + 1) % self._ring, forecast.shape
        self._levels[rows[:-1]], self._variances[rows[:-1]] = forecast.level, forecast.level_variance
        terms = [
            observed,
            shape,
            shape * forecast.dispersion,
            shape**2 * forecast.shape_variance,
            forecast.new_variance,
        ]
        self._sums[:, rows[1:]] = self._sums[:, rows[0], None] + np.array(terms).cumsum(axis=1)
        self._size += len(observed)

    def test(self, limits: np.ndarray) -> ScanResult:
        """`limits` are for the steps that were added last."""
        ends = np.arange(self._size - limits.shape[1], self._size)[:, None] + 1
        first = np.maximum(ends - self._widths, 0)
        at, latest = first % self._ring, self._sums.take(ends % self._ring, axis=1)
        totals = latest[:_NEW_VARIANCE] - self._sums[:_NEW_VARIANCE].take(at, axis=1)
        observed, shape, dispersion, shape_variance = totals
        shape += TINY
        expected = self._levels.take(at, axis=0) * shape
        gained = latest[_NEW_VARIANCE] - self._sums[_NEW_VARIANCE].take(at + 1, axis=0, mode="wrap")
        z = score(
            observed,
            expected,
            dispersion / shape,
            self._variances.take(at, axis=0) + gained / 2 + shape_variance / shape**2,
        )
        # A change that the covariates do not share need not be quite as large.
        size = np.abs(z)
        helped = np.minimum(np.maximum(np.sign(z) * self._covariates.unexplained(z), size), size + _MOST_HELP)
        return ScanResult(first, observed, expected, helped - np.where(z < 0, *limits))

    def departures(self, test: ScanResult, row: int) -> Iterator[tuple[int, int, int]]:
        """Each departing event's column, its direction, and the first step of its most telling window."""
        first, observed, expected, excess = (each[row] for each in test)
        if excess.max() <= 0:
            return
        is_large = np.minimum(observed, expected) < _LEAST_CHANGE * np.maximum(observed, expected)
        excess = excess * (is_large & (first[:, None] >= self._floor))
        for column in np.flatnonzero(excess.max(axis=0) > 0):
            best = excess[:, column].argmax()
            yield int(column), 1 if observed[best, column] > expected[best, column] else -1, int(first[best])

    def between(self, first: int, last: int, column: int) -> tuple[np.ndarray, np.ndarray, float]:
        """One event's counts and shape in these steps, both included, and its level just before."""
        rows = np.arange(first, last + 2) % self._ring
        observed, shape = np.diff(self._sums[: _SHAPE + 1, rows, column])
        return observed, shape, self._levels[rows[0], column]

    def forget_before(self, first: int, column: int) -> None:
        self._floor[column] = first


def limits_of(fit: SeasonalModel, mean: np.ndarray, window_hours: np.ndarray, sensitivity: str) -> np.ndarray:
    """(2, steps, windows, events) for drops and rises, from the counts expected in (steps, events)."""
    steps_per_hour = fit.steps_per_day // 24
    expected = _KEY_HOURS * steps_per_hour * mean
    reached = np.abs(score(_TO_CATCH * expected, expected, fit.dispersion.at(mean), 0.01 + 4 * fit.drift))
    busy = (reached / fit.covariates.spread - _MARGIN).clip(_LOWEST, _HIGHEST)
    # Rare events and quiet hours are many, and matter less.
    rarity = np.log2(_BUSY / (np.minimum(fit.volume, mean) * steps_per_hour + TINY)).clip(0, 1)
    limits = (busy + rarity * (_RARE - busy))[:, :, None]
    # Short windows gather flukes and long ones the model's own errors, so both must show more.
    hours = window_hours[:, None]
    length = np.log(hours / _KEY_HOURS)
    limits = np.where(hours >= 2 * _KEY_HOURS, _STRICT + 0.6 * length, limits + 0.4 * abs(length))
    inexperience = 0.12 * max(7 - len(fit.levels), 0)  # in a log's first week, even the noise is a guess
    return np.maximum(limits, _STRICT * (hours <= 1)) + (inexperience + _CAUTION[sensitivity])
