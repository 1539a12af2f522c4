"""Everything that a diagnosis may look at."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from zoneinfo import ZoneInfo

import numpy as np

from markov_rca.diagnosis.findings import Cause
from markov_rca.markov.goals import likely_goal
from markov_rca.markov.states import state_name
from markov_rca.markov.window import Window
from markov_rca.values import Anomaly, Span

WINDOW, LEAD_UP, BASELINE = 0, 1, 2  # the periods; older weeks follow


@dataclass(frozen=True)
class Evidence:
    """All the windows share one list of states. The baseline has data; the window may be empty."""

    window: Window
    baseline: Window
    zone: ZoneInfo
    earlier_weeks: tuple[Window, ...] = ()  # the same hours of other fit weeks, nearest first
    lead_up: Window | None = None  # up to 24 hours, ending where the window starts; may have holes
    lead_up_anomalies: tuple[Span, ...] = ()  # the parts of the lead-up that had an alert
    anomalies: tuple[Anomaly, ...] = ()  # the incident's own
    goals: tuple[str, ...] = ()
    value: str | None = None  # the attribute that holds a goal's value in money
    examples: int = 0  # how many ids of affected users to give
    suspected: tuple[Cause, ...] = ()  # found elsewhere or earlier, so they are tested without a search
    # The hours before the baseline. Only a change in traffic needs them, so they are read on demand.
    baseline_lead_up: Callable[[], Window] | None = None

    @cached_property
    def periods(self) -> dict[int, Window]:
        lead_up = {} if self.lead_up is None else {LEAD_UP: self.lead_up}
        weeks = dict(enumerate([self.baseline, *self.earlier_weeks], start=BASELINE))
        return {WINDOW: self.window} | lead_up | weeks

    def moment(self, minute: int) -> datetime:
        return self.window.span.start + timedelta(minutes=int(minute))

    def minute(self, moment: datetime) -> int:
        """Counted from the window's start."""
        return (moment - self.window.span.start) // timedelta(minutes=1)

    def as_long(self, per_minute: np.ndarray) -> np.ndarray:
        """As the window. A week with a change of the clocks in it can be an hour longer or shorter."""
        minutes = len(self.window.events_per_minute)
        return np.pad(per_minute[:minutes], (0, max(0, minutes - len(per_minute))))

    def state_of(self, event: str | None) -> int | None:
        return self._codes.get(state_name(event)) if event else None

    @cached_property
    def goal_states(self) -> list[int]:
        """Where no goal is given, the event whose name reads most like one."""
        goals = self.goals or [likely_goal(self.baseline.states, self.baseline.visits)]
        return list(dict.fromkeys(filter(None, map(self.state_of, goals))))

    @cached_property
    def alerted_states(self) -> list[int]:
        events = sorted({anomaly.event for anomaly in self.anomalies})
        return list(filter(None, map(self.state_of, events)))

    @cached_property
    def _codes(self) -> dict[str, int]:
        return {name: code for code, name in enumerate(self.window.states)}
