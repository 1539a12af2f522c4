"""What a diagnosis says. These values are part of the report's JSON."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, NamedTuple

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
    "inserted",
    "reordered",
    "looping",
    "traffic",
    "bots",
    "data_gap",
    "other",
]
Course = Literal["step", "ramp", "intermittent"]
STOPPING: tuple[Kind, ...] = ("blocked", "broken_link", "dead_end", "error")
# Users go on as before: only the log is wrong, or their path is another.
HARMLESS: tuple[Kind, ...] = (
    "tracking_lost",
    "duplicate",
    "renamed",
    "inserted",
    "reordered",
    "looping",
    "bots",
)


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
    change: float = Field(
        description="Events gained or lost through this cause, from `since` to the window's end."
    )
    low: float = Field(description="The 95% interval of the change.")
    high: float
    share: float | None = Field(None, description="How much of the event's whole change that is, 0 to 1.")
    is_real: bool = Field(True, description="False where only the log changed, as with lost tracking.")
    since: datetime | None = Field(None, description="The onset, or the window's start if that is not known.")
    observed: float | None = Field(None, description="The event's count in the segment over that time.")
    expected: float | None = Field(None, description="What the count would have been without this cause.")
    value: float | None = Field(None, description="The change in money, where the event carries a value.")
    value_low: float | None = None
    value_high: float | None = None
    currency: str | None = Field(None, description="Of `value`: the commonest, where the events name any.")
    other_values: dict[str, float] = Field({}, description="The change in other currencies, beside `value`.")

    @property
    def is_clear(self) -> bool:
        return self.low * self.high > 0


class Change(Record):
    """The count of a goal or an alerted event, whatever moved it."""

    event: str
    is_goal: bool
    observed: int
    expected: float = Field(description="From the baseline, for the time that both logs cover.")
    low: float = Field(description="The range that ordinary variation allows.")
    high: float

    @property
    def is_beyond_chance(self) -> bool:
        """The baseline's count is as noisy as the window's."""
        return abs(self.observed - self.expected) > 2 * (self.observed + self.expected + 1) ** 0.5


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
    summary: str = Field("", description="This cause in one plain sentence.")
    segment: dict[str, str | list[str]] | None = Field(
        None, description="Who it hit: for each attribute a value, or a list of several. Null is everyone."
    )
    route: list[str] | None = Field(
        None, description="The steps before the event, if it fails only after them."
    )
    related_event: str | None = Field(
        None,
        description="The link's source, the error, the new name or step, or the rest of a swap or loop.",
    )
    onset: datetime | None = None
    end: datetime | None = Field(None, description="When it stopped, if that was clearly within the window.")
    course: Course = Field("step", description="How its strength ran from the onset.")
    preexisting: bool = Field(False, description="It differs from the baseline, but began well before.")
    is_solid: bool = Field(True, description="False for a candidate that ordinary variation could explain.")
    score: float
    strength: float | None = Field(None, description="The share of attempts that it hit, 0 to 1.")
    sessions: int | None = Field(None, description="About how many sessions of the window it hit.")
    delay: float | None = Field(None, description="Of a slow step: the seconds added to the wait.")
    first_seen: datetime | None = Field(
        None, description="When the segment appeared, if the baseline lacks it."
    )
    examples: list[str] = Field([], description="A few ids of affected users, if the config asks for them.")
    evidence: list[str] = []
    impact: list[Impact] = []
    timeline: Timeline | None = None
    breakdown: list[SegmentRow] = []
    paths: list[TypicalPath] = Field([], description="What users did instead.")


class AnomalyRole(Record):
    role: Literal["cause", "consequence", "unexplained"] = "unexplained"
    explained_share: float | None = None


@dataclass(frozen=True)
class Measure:
    """The one plain figure that shows a cause, in its timeline and its breakdown."""

    name: Literal[
        "arrivals",
        "reach",
        "entries",
        "exits",
        "repeats",
        "returns",
        "reloads",
        "wait_before",
        "wait_after",
        "followed",
        "volume",
        "sessions",
        "events",
    ]
    event: str | None = None
    sources: tuple[str, ...] = ()  # the ways in that are counted


class Figures(NamedTuple):
    window: float
    baseline: float


@dataclass(frozen=True)
class Finding:
    """A cause, with the figures that `reporting/narrative.py` writes its sentences from."""

    cause: Cause
    measure: Measure
    exposed: Figures | None = None  # the measure, among those who were hit
    others: Figures | None = None  # outside the segment
    other_routes: Figures | None = None
    earlier: float | None = None  # in the hours before the onset
    related: Figures | None = None  # the counts of the related event
    may_be_old: bool = False  # nothing shows that it was not there before the onset
    is_beside_a_fall: bool = False  # of a goal other than its event, whatever the reason
    is_after: bool = False  # the wait or the new step comes after the event
    is_described: bool = False  # of no named kind, though an edit accounts for it
    is_mix: bool = False  # of traffic: other users took the segment's place
    count: int = 0  # of the holes, or of the bots' ids
    is_swarm: bool = False

    @property
    def is_rise(self) -> bool:
        return self.exposed is not None and self.exposed.window > self.exposed.baseline


@dataclass(frozen=True)
class Diagnosis:
    verdict: Verdict
    findings: list[Finding] = field(default_factory=list)  # best first
    decisive: int = 0  # how many of them the verdict stands by
    changes: list[Change] = field(default_factory=list)
    roles: dict[str, AnomalyRole] = field(default_factory=dict)  # by alerted event
