"""Page's CUSUM on every watched conversion, for everyone and for each segment.

Each sum is the log-likelihood ratio of "at some time the rate fell to this share of its lowest normal value"
against "it did not". It needs only its last value and the new trials.
"""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

import numpy as np

from markov_rca.detection.conversions import (
    SHARES,
    Reference,
    TrialIndex,
    WatchedStep,
    fit_reference,
)
from markov_rca.detection.counts import TICK, StoredArray
from markov_rca.detection.evaluation import AnomalySoFar
from markov_rca.settings.detection import DetectionSettings
from markov_rca.values import EPOCH, Anomaly, Scope, Span

THRESHOLDS = {"low": 13.0, "normal": 10.0, "high": 7.5}
_RECOVERY = 8.0  # a sum that has fallen this far from its peak ended there
_LONGEST_LULL = timedelta(hours=24)  # so did one that has not risen for this long
_SUM, _SINCE, _EXPECTED, _OBSERVED = range(4)


@dataclass
class Alarm:
    anomaly: Anomaly  # as of the peak
    peak: float

    @property
    def conversion(self) -> WatchedStep:
        return WatchedStep(str(self.anomaly.previous), self.anomaly.event)


@dataclass
class Cusum:
    scope: Scope
    reference: Reference = field(
        default_factory=lambda: Reference([], [], np.zeros((0, 1)), np.zeros((2, 0, 1, len(SHARES))))
    )
    # (4, conversions, segments, shares): the sum, the tick in which it left zero, and the successes that were
    # expected and observed since.
    sums: StoredArray = field(default_factory=lambda: np.zeros((4, 0, 1, len(SHARES))))
    alarms: list[Alarm] = field(default_factory=list)  # one at most for each subject
    outages: list[tuple[str, Span]] = field(default_factory=list)  # the subjects of recent alarms
    accepted: dict[str, datetime] = field(default_factory=dict)  # when a subject's new normal began

    def refit(self, days: Sequence[TrialIndex], now: datetime) -> None:
        """Learn what is normal from these days. The sums of what is still watched go on."""
        oldest = days[0].span.start
        self.outages = [(subject, span) for subject, span in self.outages if span.end > oldest]
        self.accepted = {subject: since for subject, since in self.accepted.items() if since > oldest}
        # What happens on several days, as every night or weekend, is part of normal.
        dates = Counter(subject for subject, _ in {(each, span.start.date()) for each, span in self.outages})
        ignored = [(subject, span) for subject, span in self.outages if dates[subject] == 1]
        ignored += [(subject, Span(oldest, since)) for subject, since in self.accepted.items()]
        ignored += [(alarm.conversion.subject, Span(alarm.anomaly.start, now)) for alarm in self.alarms]
        old, new = (
            self.reference,
            fit_reference(days, [alarm.conversion[:2] for alarm in self.alarms], ignored),
        )

        rows = _shared(*([each._replace(horizon=0) for each in of.conversions] for of in (new, old)))
        columns = _shared([None, *new.segments], [None, *old.segments])
        sums = np.zeros((4, *new.usual.shape, len(SHARES)))
        sums[:, rows[0, :, None], columns[0]] = self.sums[:, rows[1, :, None], columns[1]]
        self.reference, self.sums = new, sums * (new.weights[0] > 0)

    def add(self, now: datetime, tally: np.ndarray, settings: DetectionSettings) -> list[AnomalySoFar]:
        """Take in the trials of the tick that ends now. Returns the anomalies that fire or just ended."""
        reference, sums, (failures, successes) = self.reference, self.sums, tally[..., None]
        sums[_SINCE][sums[_SUM] == 0] = (now - EPOCH) // TICK - 1
        sums[_SUM] += failures * reference.weights[0] + successes * reference.weights[1]
        sums[_EXPECTED] += (failures + successes) * reference.usual[..., None]
        sums[_OBSERVED] += successes
        sums *= sums[_SUM] > 0
        threshold = THRESHOLDS[settings.sensitivity]
        if not self.alarms and sums[_SUM].max(initial=0) < threshold:
            return []

        scores = sums[_SUM].copy()
        scores[:, 1:] -= np.log(scores.shape[1])  # a segment pays for being one of many
        best = scores.max(axis=(1, 2))
        firing = {alarm.conversion.subject for alarm in self.alarms}
        for row in sorted(np.flatnonzero(best >= threshold).tolist(), key=lambda row: -best[row]):
            if (subject := reference.conversions[row].subject) not in firing:
                firing.add(subject)
                self.alarms.append(Alarm(self._anomaly(row, scores[row], now), float(best[row])))
        return [self._follow(alarm, scores, now, settings.accept_after) for alarm in list(self.alarms)]

    def _follow(
        self, alarm: Alarm, scores: np.ndarray, now: datetime, accept_after: timedelta
    ) -> AnomalySoFar:
        conversions, subject = self.reference.conversions, alarm.conversion.subject
        pair = alarm.conversion[:2]
        rows = [(float(scores[row].max()), row) for row, each in enumerate(conversions) if each[:2] == pair]
        score, row = max(rows, default=(-np.inf, 0))
        if score > alarm.peak:
            alarm.anomaly, alarm.peak = self._anomaly(row, scores[row], now, alarm.anomaly.start), score
        span = alarm.anomaly.span_as_of(now)
        is_accepted = now - span.start >= accept_after
        if score > alarm.peak - _RECOVERY and now - span.end < _LONGEST_LULL and not is_accepted:
            return alarm.anomaly, True

        self.alarms.remove(alarm)
        of_subject = [each.subject == subject for each in conversions]
        self.sums[:, of_subject] = 0
        if is_accepted:
            self.reference.weights[:, of_subject] = 0  # unwatched until the next fit
            self.accepted[subject] = span.start
        else:
            self.outages.append((subject, span))
        return alarm.anomaly, False

    def _anomaly(self, row: int, scores: np.ndarray, now: datetime, start: datetime | None = None) -> Anomaly:
        conversion = self.reference.conversions[row]
        column, share = np.unravel_index(scores.argmax(), scores.shape)
        _, since, expected, observed = self.sums[:, row, column, share].tolist()
        # A trial is decided a horizon after it began.
        delay = 0 if conversion.is_timed else round(timedelta(microseconds=conversion.horizon / 1000) / TICK)
        start = start or EPOCH + (int(since) - delay) * TICK
        return Anomaly(
            self.scope,
            conversion.event,
            start,
            max(now - delay * TICK, start + TICK),
            direction="down",
            expected=round(expected, 1),
            observed=observed,
            previous=conversion.previous,
            segment=dict([self.reference.segments[column - 1]]) if column else None,
            is_detected=True,
        )


def _shared(new: Sequence[Hashable], old: Sequence[Hashable]) -> np.ndarray:
    """(2, shared) where the items that both have stand in each."""
    place = {item: index for index, item in enumerate(old)}
    return np.array([(at, place[item]) for at, item in enumerate(new) if item in place], int).reshape(-1, 2).T
