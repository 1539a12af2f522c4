"""From counts to anomalies, whichever detector draws the ranges."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import chain
from pkgutil import resolve_name
from typing import Literal

import numpy as np

from markov_rca.detection.counts import Counts, runs
from markov_rca.detection.holes import Hole, find_holes
from markov_rca.detection.ranges import Detector, Ranges, has_history
from markov_rca.settings.detection import DetectionSettings
from markov_rca.values import ALL_EVENTS, Anomaly, Scope

_FEW_EVENTS = 3
# By name, so that each one's libraries load only when it is used.
_DETECTORS = {
    "seasonal": "markov_rca.detection.seasonal.detector:seasonal_ranges",
    "prophet": "markov_rca.detection.prophet:prophet_ranges",
}
_DIRECTIONS: dict[int, Literal["down", "up"]] = {-1: "down", 1: "up"}

# An event, a direction, some steps, and what was expected and observed in each of them.
_Run = tuple[str, Literal["down", "up"], slice, np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Judged:
    counts: Counts
    ranges: Ranges
    holes: list[Hole]
    silences: list[Hole]  # as much of the holes as is worth an alert

    @property
    def end(self) -> datetime:
        """Of the last step that the log covers enough of."""
        steps = len(np.trim_zeros(self.counts.exposure, "b"))
        return min(self.counts.time(steps), self.counts.span.end)

    def anomalies(self, scope: Scope, since: datetime | None = None) -> list[Anomaly]:
        """Consecutive departures in one direction, joined, by start. What lies before `since` is cut off."""
        counts, since = self.counts, since or self.counts.start
        found = []
        for event, direction, run, expected, observed in chain(self._departures(), self._silences()):
            start, end = max(counts.time(run.start), since), min(counts.time(run.stop), counts.span.end)
            if start < end:
                kept = slice(counts.index(start) - run.start, None)
                totals = round(float(expected[kept].sum()), 1), float(observed[kept].sum())
                found.append(Anomaly(scope, event, start, end, None, direction, *totals))
        return sorted(found, key=lambda anomaly: (anomaly.start, anomaly.event))

    def _departures(self) -> Iterator[_Run]:
        counts, ranges = self.counts, self.ranges
        for sign, direction in _DIRECTIONS.items():
            for column in np.flatnonzero((ranges.departure == sign).any(axis=0)):
                for run in runs(ranges.departure[:, column] == sign):
                    expected, observed = ranges.expected[run, column], counts.values[run, column]
                    yield counts.events[column], direction, run, expected, observed

    def _silences(self) -> Iterator[_Run]:
        """One anomaly stands for the whole log's silence, unless the log has only a few events to name."""
        counts = self.counts
        for hole in self.silences:
            observed = counts.values[hole.steps]
            before = counts.values[: hole.steps.start][-7 * counts.steps_per_day :].sum(axis=0)
            if len(columns := np.flatnonzero(before)) > _FEW_EVENTS:
                yield ALL_EVENTS, "down", hole.steps, hole.usual, observed.sum(axis=1)
                continue
            for column in columns:
                expected = hole.usual * before[column] / before.sum()
                yield counts.events[column], "down", hole.steps, expected, observed[:, column]


def judge(counts: Counts, first: int, settings: DetectionSettings) -> Judged:
    """Ranges and departures from step `first` on. Earlier steps may have some too."""
    holes = find_holes(counts)
    has_data = counts.exposure > 0
    for hole in holes:
        has_data[hole.steps] = False
    detector: Detector = resolve_name(_DETECTORS[settings.detector])
    can_judge, longest = has_history(counts, has_data), settings.accept_after // counts.step
    silences = [hole.head(longest) for hole in holes if hole.is_news and can_judge[hole.steps.start]]
    return Judged(counts, detector(counts, has_data, first, settings), holes, silences)
