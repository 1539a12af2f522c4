"""Prophet as a detector: a model for each event, refitted daily. Each step outside its interval departs."""

import logging
from threading import Lock
from typing import Any

import numpy as np
import pandas as pd

from markov_rca.detection.counts import Counts
from markov_rca.detection.ranges import HISTORY_DAYS, Departure, Ranges, days_to_judge
from markov_rca.errors import InputError
from markov_rca.settings.detection import DetectionSettings

_INTERVALS = {"low": 0.999, "normal": 0.99, "high": 0.8}  # 0.8 is Prophet's own default
_GLOBAL_RANDOM = Lock()


def prophet_ranges(counts: Counts, has_data: np.ndarray, first: int, settings: DetectionSettings) -> Ranges:
    ranges = Ranges.blank(counts)
    tail = (1 - _INTERVALS[settings.sensitivity]) / 2
    for steps in days_to_judge(counts, has_data, first):
        for column in range(len(counts.events)):
            draws = forecast_draws(counts, has_data, steps, column).clip(0)
            low, middle, high = np.quantile(draws, [tail, 0.5, 1 - tail], axis=1)
            ranges.expected[steps, column] = middle
            ranges.low[steps, column], ranges.high[steps, column] = low, high
    signs = (counts.values > np.ceil(ranges.high)).astype(int) - (counts.values < np.floor(ranges.low))
    began: dict[tuple[int, int], int] = {}
    for step in np.flatnonzero(~np.isnan(ranges.expected[:, 0])).tolist():
        out = [(column, sign) for column, sign in enumerate(signs[step].tolist()) if sign]
        began = {key: began.get(key, step) for key in out if not counts.is_holiday[step]}
        ranges.departures[step] = [Departure(*key, first, step, False) for key, first in began.items()]
    return ranges


def forecast_draws(counts: Counts, has_data: np.ndarray, steps: list[int], column: int) -> np.ndarray:
    """(steps, draws) from the forecast of a model fitted to the weeks before the steps."""
    past = np.arange(max(steps[0] - HISTORY_DAYS * counts.steps_per_day, 0), steps[0])
    past = past[(has_data & ~counts.is_holiday)[past]]
    if not counts.values[past, column].any():
        return np.zeros((len(steps), 1))
    # Prophet knows no zones, so it is given the local clock's time.
    clock = pd.to_datetime((counts.day * counts.steps_per_day + counts.slot) * counts.step.seconds, unit="s")
    has_a_week = past[-1] - past[0] >= 7 * counts.steps_per_day - 1
    model = _prophet_class()(
        daily_seasonality=True, weekly_seasonality=bool(has_a_week), yearly_seasonality=False
    )
    model.fit(pd.DataFrame({"ds": clock[past], "y": counts.values[past, column]}), seed=0)

    times, place = np.unique(clock[steps], return_inverse=True)  # an hour repeats when the clocks go back
    # Prophet draws from NumPy's global generator, and the same counts must give the same anomalies.
    with _GLOBAL_RANDOM:
        state = np.random.get_state()  # noqa: NPY002
        np.random.seed(0)  # noqa: NPY002
        draws = model.predictive_samples(pd.DataFrame({"ds": times}))["yhat"]
        np.random.set_state(state)  # noqa: NPY002
    return draws[place]


def _prophet_class() -> Any:
    for name in ("cmdstanpy", "prophet", "prophet.plot"):  # they log each fit, and that plots need Plotly
        logging.getLogger(name).disabled = True
    try:
        from prophet import Prophet
    except ImportError:
        raise InputError(
            'The prophet detector needs its extra: run pip install ".[prophet]" in markov-rca\'s folder.'
        ) from None
    return Prophet
