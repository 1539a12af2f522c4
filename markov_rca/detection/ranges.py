"""What a detector of counts is asked, and what it answers."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from typing import NamedTuple, Protocol

import numpy as np

from markov_rca.detection.counts import Counts
from markov_rca.settings.detection import DetectionSettings

HISTORY_DAYS = 28
_LEAST_DAYS = 2.5  # nothing is judged until there is this much to go by


class Departure(NamedTuple):
    """An event's steps out of range, as known after one of them."""

    column: int
    sign: int  # -1 down, 1 up
    first: int
    last: int
    is_over: bool


@dataclass(frozen=True)
class Ranges:
    expected: np.ndarray  # (steps, events), and NaN where the step was not judged
    low: np.ndarray
    high: np.ndarray
    departures: dict[int, list[Departure]]  # after each step that was judged

    @classmethod
    def blank(cls, counts: Counts) -> Ranges:
        expected, low, high = np.full((3, *counts.values.shape), np.nan)
        return cls(expected, low, high, {})


class Detector(Protocol):
    def __call__(
        self, counts: Counts, has_data: np.ndarray, first: int, settings: DetectionSettings
    ) -> Ranges:
        """Judge each step that has data, from `first` on or earlier, by what came before it."""


def warm_up(settings: DetectionSettings) -> timedelta:
    """How far before the first step of interest an anomaly that reaches it, and its lead-up, may begin."""
    return settings.accept_after + timedelta(days=2)


def days_to_judge(counts: Counts, has_data: np.ndarray, first: int) -> Iterator[list[int]]:
    """The steps that have data, for each local day from that of step `first` on that has enough history."""
    taught = np.r_[0, np.cumsum(has_data & ~counts.is_holiday)] / counts.steps_per_day
    for day in counts.days:
        oldest = max(day.start - HISTORY_DAYS * counts.steps_per_day, 0)
        if day.stop > first and taught[day.start] - taught[oldest] >= _LEAST_DAYS and has_data[day].any():
            yield (day.start + np.flatnonzero(has_data[day])).tolist()
