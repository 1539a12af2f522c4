"""What a diagnosis says. These values are part of the report's JSON."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from markov_rca.records import Record
from markov_rca.values import Verdict

Kind = Literal[
    "blocked",
    "broken_link",
    "dead_end",
    "error",
    "tracking_lost",
    "duplicate",
    "renamed",
    "slow",
    "traffic",
    "bots",
    "data_gap",
    "other",
]


class Transition(Record):
    source: str = Field(alias="from")
    target: str = Field(alias="to")
    window: float = Field(description="The share of the source's visits that went to the target.")
    baseline: float
    delta: float
    window_count: int
    baseline_count: int
    low: float = Field(description="The 95% interval of the delta.")
    high: float
    q_value: float = Field(description="The p-value, corrected for testing every transition.")


class Impact(Record):
    event: str
    change: float = Field(description="Events gained or lost in the window through this cause.")
    low: float = Field(description="The 95% interval of the change.")
    high: float
    share: float | None = Field(None, description="How much of the event's whole change that is, 0 to 1.")
    is_real: bool = Field(True, description="False where only the log changed, as with lost tracking.")


class TimelinePoint(Record):
    start: datetime
    window: float | None
    baseline: float | None


class Timeline(Record):
    measure: str = Field(description="What the points are, in plain words: an axis title.")
    unit: Literal["share", "count", "seconds"]
    points: list[TimelinePoint]


class SegmentRow(Record):
    attribute: str
    value: str
    sessions: int
    window: float | None = Field(description="The timeline's measure, for these users.")
    baseline: float | None
    is_affected: bool


class TypicalPath(Record):
    steps: list[str]
    sessions: int
    share: float
    baseline_share: float


class Cause(Record):
    event: str | None = Field(description="The step that broke; null for a cause that has none.")
    kind: Kind
    summary: str = Field(description="This cause in one plain sentence.")
    segment: dict[str, str] | None = Field(None, description="Who it hit; null is everyone.")
    route: list[str] | None = Field(
        None, description="The steps before the event, if it fails only after them."
    )
    related_event: str | None = Field(None, description="The link's source, the error, or the new name.")
    onset: datetime | None = None
    end: datetime | None = Field(None, description="When it stopped, if that was clearly within the window.")
    preexisting: bool = Field(False, description="It differs from the baseline, but began well before.")
    is_solid: bool = Field(True, description="False for a candidate that ordinary variation could explain.")
    score: float
    strength: float | None = Field(None, description="The share of attempts that it hit, 0 to 1.")
    evidence: list[str] = []
    impact: list[Impact] = []
    timeline: Timeline | None = None
    breakdown: list[SegmentRow] = []
    paths: list[TypicalPath] = Field([], description="What users did instead.")


class AnomalyRole(Record):
    role: Literal["cause", "consequence", "unexplained"] = "unexplained"
    explained_share: float | None = None


class Diagnosis(Record):
    verdict: Verdict
    summary: str
    causes: list[Cause] = []
    roles: dict[str, AnomalyRole] = {}  # by alerted event
