"""A report's fields. Every format is written from these, and `Report` adds the methods that call them."""

from datetime import datetime
from typing import Literal
from zoneinfo import ZoneInfo

from pydantic import Field, computed_field

from markov_rca.diagnosis.findings import AnomalyRole, Cause, Change, Impact, Transition
from markov_rca.journeys.findings import Journeys
from markov_rca.records import Record
from markov_rca.reporting.context import ChangeEvent, EarlierIncident, Link, Mute, Recovery, Shared
from markov_rca.reporting.severity import severity_of
from markov_rca.values import Rank, Scope, Severity, Verdict

TOP_CHANGES = 5


class ReportedAnomaly(AnomalyRole):
    event: str
    start: datetime
    end: datetime | None = Field(description="Null while it is still firing.")
    direction: Literal["down", "up"] | None = Field(
        None, description="These three are the alert's own, or else from the window and the baseline."
    )
    expected: float | None = None
    observed: float | None = None
    previous: str | None = Field(
        None, description="In an alert on a conversion, the step before. The figures are then of users."
    )
    segment: dict[str, str] | None = None


class ReportedIncident(Record):
    id: str
    client: str
    platform: str
    start: datetime
    end: datetime
    status: Literal["open", "resolved"] = "resolved"
    merged_into: str | None = None
    anomalies: list[ReportedAnomaly] = []
    recovery: Recovery | None = Field(None, description="What the events show of the fault's end.")
    recovered_at: datetime | None = None
    shared_id: str | None = Field(None, description="The shared incident, if other scopes have this fault.")
    mute: Mute | None = Field(None, description="Why nobody is told of it.")

    @property
    def scope(self) -> Scope:
        return Scope(self.client, self.platform)

    @property
    def anomalies_by_role(self) -> list[ReportedAnomaly]:
        """The cause's first, then its consequences."""
        roles = ["cause", "consequence", "unexplained"]
        return sorted(self.anomalies, key=lambda each: (roles.index(each.role), each.start))


class Period(Record):
    start: datetime
    end: datetime
    events: int
    sessions: int
    sampled_share: float = Field(1.0, description="The share of users that the diagnosis looked at.")


class PassedOverWeek(Record):
    weeks_back: int
    start: datetime
    reason: str


class Baseline(Period):
    weeks_back: int | None = Field(description="Null for a baseline that was chosen by hand.")
    is_fit: bool
    reason: str = Field(description="Why this baseline, in a sentence.")
    passed_over: list[PassedOverWeek] = []


class QualityNote(Record):
    period: Literal["window", "baseline"]
    kind: str
    count: int
    text: str = Field(description="Reads after the count.")
    example: str | None = None


class ReportData(Record):
    schema_version: Literal[1] = 1
    incident: ReportedIncident
    verdict: Verdict
    summary: str
    past_summary: str | None = Field(None, description="The summary as it reads once the incident is over.")
    provisional: bool = Field(False, description="The window is live, so more events may change the report.")
    timezone: str
    filter: dict[str, str] | None = Field(None, description="Only events with these values were analysed.")
    causes: list[Cause] = Field([], description="Best first.")
    changes: list[Change] = Field([], description="The count of each goal and alerted event.")
    shortfalls: list[Impact] = Field([], description="Of each goal below its range, with its value in money.")
    quiet_day: bool = Field(False, description="Everyone's visits fell as the day began, as on a holiday.")
    window: Period
    baseline: Baseline | None = Field(description="Null where no earlier week has data.")
    earlier_weeks: list[Period] = Field([], description="Before the baseline: they show what is usual.")
    journeys: Journeys | None = None
    quality: list[QualityNote] = []
    rank: Rank = "evidence"
    transitions: list[Transition] = Field(
        [], description="Every cell of both matrices that is not zero, ranked."
    )
    change_events: list[ChangeEvent] = Field([], description="Those just before the onset, nearest first.")
    earlier_incidents: list[EarlierIncident] = Field([], description="With the same fault, newest first.")
    examples: list[Link] = Field([], description="To a few of the sessions or users that were hit.")
    shared: Shared | None = Field(None, description="Only in the report of a shared incident.")

    @computed_field(description="From the harm that was measured.")  # type: ignore[prop-decorator]
    @property
    def severity(self) -> Severity:
        if self.shared:
            return self.shared.severity
        fallen = {each.event for each in self.changes if each.observed < each.low}
        # Other visitors take other paths, so a change in traffic accounts for a fall in a conversion.
        is_mix = any(each.kind == "traffic" for each in self.named_causes)
        alerts = (each for each in self.incident.anomalies if not (each.previous and is_mix))
        unexplained = (each for each in alerts if each.role == "unexplained")
        has_fall = any(each.direction == "down" or each.event in fallen for each in unexplained)
        return severity_of(self.named_causes, self.changes, has_fall, self.quiet_day)

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)

    @property
    def cause(self) -> Cause | None:
        """The cause that the verdict names. Under other verdicts, `causes` holds only candidates."""
        return self.causes[0] if self.verdict == "cause_found" and self.causes else None

    @property
    def named_causes(self) -> list[Cause]:
        """The causes that the report stands by, without the candidates and the old changes."""
        if self.verdict != "cause_found":
            return [each for each in self.causes[:1] if each.kind == "data_gap" and each.is_solid]
        return self.causes[:1] + [each for each in self.causes[1:] if each.is_solid and not each.preexisting]

    @property
    def rises(self) -> list[Transition]:
        return [each for each in self.transitions if each.delta > 0][:TOP_CHANGES]

    @property
    def falls(self) -> list[Transition]:
        return [each for each in self.transitions if each.delta < 0][:TOP_CHANGES]

    def visits(self) -> dict[str, tuple[int, int]]:
        """How often each state was visited: in the baseline, and in the window."""
        visits: dict[str, tuple[int, int]] = {}
        for each in self.transitions:
            before, now = visits.get(each.source, (0, 0))
            visits[each.source] = (before + each.baseline_count, now + each.window_count)
            visits.setdefault(each.target, (0, 0))
        return visits
