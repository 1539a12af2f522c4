"""From counted days to the anomalies of counts and of silence, whichever detector draws the ranges."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime, timedelta
from functools import cached_property
from pkgutil import resolve_name
from zoneinfo import ZoneInfo

import numpy as np

from markov_rca.detection.counts import DAY, EVENTS, SESSIONS, STRAY_EVENTS, TICK, CountedDay, Counts, busiest
from markov_rca.detection.lag import PATIENCE
from markov_rca.detection.ranges import HISTORY_DAYS, Detector, Ranges, warm_up
from markov_rca.detection.silence import Silence, find_silences, has_data
from markov_rca.settings.detection import DetectionSettings
from markov_rca.values import ALL_EVENTS, Anomaly, Scope, Span

MOST_EVENTS = 2000
_FEW_EVENTS = 3
# By name, so that each one's libraries load only when it is used.
_DETECTORS = {
    "seasonal": "markov_rca.detection.seasonal.detector:seasonal_ranges",
    "prophet": "markov_rca.detection.prophet:prophet_ranges",
}

AnomalySoFar = tuple[Anomaly, bool]  # as far as it is known to reach, and whether it goes on


def history_needed(settings: DetectionSettings) -> timedelta:
    return timedelta(days=HISTORY_DAYS + 1) + warm_up(settings)


@dataclass(frozen=True)
class Evaluation:
    """Of a span's counts. What it says of a moment depends on nothing later, wherever the span ends."""

    scope: Scope
    days: Sequence[CountedDay]  # consecutive, from `history_needed` before the span
    span: Span
    zone: ZoneInfo
    holidays: Sequence[date]
    settings: DetectionSettings
    _judged: dict[tuple[str, ...], tuple[Counts, Ranges]] = field(default_factory=dict)

    @cached_property
    def totals(self) -> Counts:
        """From the log's first event that is no stray."""
        first = next((day for day in self.days if day.events > STRAY_EVENTS), None)
        start = first.day + int(np.flatnonzero(first.counts[EVENTS])[0]) * TICK if first else self.span.end
        covered = Span(min(start, self.span.end), self.span.end)
        return Counts.of(self.days, [SESSIONS, EVENTS], covered, TICK, self.zone, self.holidays)

    @cached_property
    def silences(self) -> list[Silence]:
        return find_silences(self.totals)

    def ranges(self, end: datetime) -> tuple[Counts, Ranges]:
        """For the events that are known by then."""
        new = [name for name, since in self._new_events.items() if since <= end]
        if (events := tuple(self._old_events + new)) not in self._judged:
            settings, covered = self.settings, Span(self.totals.start, self.span.end)
            counts = Counts.of(self.days, list(events), covered, settings.step, self.zone, self.holidays)
            mask = has_data(counts, self.totals, self.silences)
            for day in self.days:
                if day.events <= STRAY_EVENTS and day.day + DAY <= self.span.start:
                    mask[counts.index(day.day) : counts.index(day.day + DAY)] = False
            detector: Detector = resolve_name(_DETECTORS[settings.detector])
            is_empty = not (events and len(counts))
            ranges = (
                Ranges.blank(counts)
                if is_empty
                else detector(counts, mask, counts.index(self.span.start), settings)
            )
            self._judged[events] = counts, ranges
        return self._judged[events]

    def anomalies(self) -> list[Anomaly]:
        """All that touch the span, as known at its end, by start."""
        counts, ranges = self.ranges(self.span.end)
        findings = [
            each for step in sorted(ranges.departures) for each in self._findings(counts, ranges, step)
        ]
        for silence in self.silences:
            last = min(silence.ticks.stop, silence.ticks.start + self.settings.accept_after // TICK)
            findings += self.silence(min(self.totals.time(last + 1), self.span.end))
        latest = {(each.start, each.event): each for each, _ in findings}
        return [
            each for _, each in sorted(latest.items()) if each.span_as_of(each.start).end > self.span.start
        ]

    def departures(self, end: datetime) -> list[AnomalySoFar] | None:
        """As known after the step that ends then. None if it could not be judged."""
        counts, ranges = self.ranges(end)
        step = (end - counts.start) // counts.step - 1
        return self._findings(counts, ranges, step) if step in ranges.departures else None

    def _findings(self, counts: Counts, ranges: Ranges, step: int) -> list[AnomalySoFar]:
        found = []
        for column, sign, first, last, is_over in ranges.departures[step]:
            expected = ranges.expected[first : last + 1, column]
            anomaly = Anomaly(
                self.scope,
                counts.events[column],
                counts.time(first),
                counts.time(last + 1),
                direction="up" if sign > 0 else "down",
                expected=round(float(np.nansum(expected)), 1),
                observed=float(counts.values[first : last + 1, column][~np.isnan(expected)].sum()),
                is_detected=True,
            )
            found.append((anomaly, not is_over))
        return found

    def silence(self, end: datetime) -> list[AnomalySoFar]:
        """As known after the tick that ends then. It may only be a backlog until it has lasted or ended."""
        now, longest = (end - self.totals.start) // TICK, self.settings.accept_after // TICK
        for silence in self.silences:
            first, last = silence.ticks.start, min(silence.ticks.stop, silence.ticks.start + longest)
            sure = silence.news_from
            if sure is not None and sure < last and min(sure + PATIENCE // TICK, last) < now <= last + 1:
                ticks = slice(first, min(now, last))
                anomaly = Anomaly(
                    self.scope,
                    ALL_EVENTS,
                    self.totals.time(ticks.start),
                    self.totals.time(ticks.stop),
                    direction="down",
                    expected=round(float(silence.usual[: ticks.stop - first].sum()), 1),
                    observed=float(self.totals.values[ticks, 1].sum()),
                    is_detected=True,
                )
                return [(each, now <= last) for each in self._by_event(anomaly)]
        return []

    def _by_event(self, silence: Anomaly) -> list[Anomaly]:
        """One anomaly stands for the whole log, unless it has only a few events to name."""
        if not 0 < len(self._old_events) <= _FEW_EVENTS:
            return [silence]
        sizes = [
            sum(sum(day.counts.get(name, ())) for day in self._earlier_days) for name in self._old_events
        ]
        shares = np.array(sizes) / sum(sizes)
        return [
            replace(silence, event=name, expected=round(share * (silence.expected or 0), 1), observed=0.0)
            for name, share in zip(self._old_events, shares.tolist(), strict=True)
        ]

    @cached_property
    def _earlier_days(self) -> list[CountedDay]:
        return [day for day in self.days if day.day + DAY <= self.span.start]

    @cached_property
    def _old_events(self) -> list[str]:
        return busiest(self._earlier_days, MOST_EVENTS)

    @cached_property
    def _new_events(self) -> dict[str, datetime]:
        """When each of the others had come often enough to judge, earliest first."""
        later, step, old = self.days[len(self._earlier_days) :], self.settings.step, set(self._old_events)
        names = [name for name in busiest(later, 2 * MOST_EVENTS) if name not in old]
        counts = Counts.of(later, names, Span(later[0].day, self.span.end), step, self.zone)
        steps = (counts.values.cumsum(axis=0) <= STRAY_EVENTS).sum(axis=0)
        found = sorted((counts.time(at + 1), name) for at, name in zip(steps, names, strict=True))
        return {name: since for since, name in found[: MOST_EVENTS // 10]}
