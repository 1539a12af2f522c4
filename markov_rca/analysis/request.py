"""What to analyse."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, timedelta
from functools import cached_property
from typing import Any
from zoneinfo import ZoneInfo

from markov_rca.diagnosis.findings import Cause
from markov_rca.errors import InputError
from markov_rca.incidents import Incident
from markov_rca.journeys.visit_model import VisitModel
from markov_rca.settings.analysis import AnalysisSettings
from markov_rca.settings.root import Settings
from markov_rca.values import DEFAULT_SCOPE, Anomaly, Scope, Span

WEEKS_BACK = 4  # the earliest week that can be a baseline
LOOK_BACK = timedelta(weeks=WEEKS_BACK, days=1)  # the day allows for a change of the clocks
LONGEST_WINDOW = timedelta(weeks=1, hours=1)  # a local week, also where it ends summer time


@dataclass(frozen=True)
class Request:
    span: Span
    scope: Scope = DEFAULT_SCOPE
    zone: ZoneInfo = field(default_factory=lambda: ZoneInfo("UTC"))
    settings: AnalysisSettings = field(default_factory=AnalysisSettings)
    anomalies: Sequence[Anomaly] = ()  # the incident's own
    known_anomalies: Sequence[Anomaly] = ()  # all of the scope's, to vet baselines and the lead-up
    holidays: Sequence[date] = ()
    now: datetime | None = None
    is_complete: bool = False  # every event before `now` is known to have arrived
    incident_id: str | None = None
    baseline_start: datetime | None = None  # a baseline chosen by hand
    segment: Mapping[str, str | Sequence[str]] | None = None  # look only at events with these values
    visit_model: VisitModel | None = None
    suspected: Sequence[Cause] = ()  # found in other scopes or earlier, so they are tested without a search

    def __post_init__(self) -> None:
        if self.span.length > LONGEST_WINDOW:
            raise InputError(
                f"The window is {self.span.length / timedelta(days=1):.1f} days long, so it would overlap "
                "its own baseline. Choose a week or less."
            )

    @classmethod
    def configured(cls, settings: Settings, scope: Scope, span: Span, **fields: Any) -> Request:
        return cls(span, scope, settings.zone, settings.analysis, holidays=settings.holidays, **fields)

    def with_anomalies(self, known: Iterable[Anomaly], incident: Incident | None = None) -> Request:
        """`known` should cover `reach`. With no incident, the window's own are those that overlap it."""
        known = [each for each in known if each.scope == self.scope]
        if incident:
            return replace(self, anomalies=incident.anomalies, known_anomalies=known, incident_id=incident.id)
        own = [each for each in known if each.span_as_of(self.clock).overlaps(self.span)]
        return replace(self, anomalies=own, known_anomalies=known)

    @property
    def reach(self) -> Span:
        """All the time that the analysis may look at."""
        by_hand = self.baseline_start or self.span.start
        return Span(min(self.span.start - LOOK_BACK, by_hand), max(self.span.end, by_hand + self.span.length))

    @cached_property
    def clock(self) -> datetime:
        return (self.now or datetime.now(UTC)).astimezone(UTC)

    @property
    def is_live(self) -> bool:
        return self.span.end + self.settings.session_gap > self.clock

    @property
    def elapsed(self) -> Span:
        """The part of the window that has happened."""
        return Span(self.span.start, max(self.span.start, min(self.span.end, self.clock)))
