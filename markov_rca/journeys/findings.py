"""What the report says of whole journeys."""

from markov_rca.records import Record


class Conversion(Record):
    goal: str
    window: float
    baseline: float


class VisitKind(Record):
    name: str
    typical_events: list[str]
    window_share: float
    baseline_share: float


class VisitKindMove(Record):
    source: str
    target: str
    window: float
    baseline: float


class Journeys(Record):
    window_length: float
    baseline_length: float
    conversions: list[Conversion] = []
    visit_kinds: list[VisitKind] = []
    visit_kind_moves: list[VisitKindMove] = []
    notes: list[str] = []
