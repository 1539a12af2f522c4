"""The small values that every layer shares."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Literal, NamedTuple

from markov_rca.errors import InputError

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
SECOND_NS = 1_000_000_000
MINUTE_NS = 60 * SECOND_NS

# What an anomaly names in place of an event.
ALL_EVENTS = "(all events)"  # the log is silent
ANY_EVENT = "(any event)"  # users do nothing more after `previous`

Verdict = Literal["cause_found", "no_clear_cause", "insufficient_data"]
Severity = Literal["info", "warning", "critical"]
SEVERITIES: tuple[Severity, ...] = ("info", "warning", "critical")
Rank = Literal["evidence", "delta"]


class Scope(NamedTuple):
    """One client on one platform."""

    client: str = "default"
    platform: str = "default"

    def __str__(self) -> str:
        return f"{self.client}/{self.platform}"


DEFAULT_SCOPE = Scope()


@dataclass(frozen=True, order=True)
class Span:
    """The half-open stretch of time `[start, end)`, held in UTC."""

    start: datetime
    end: datetime

    def __post_init__(self) -> None:
        if self.start.tzinfo is None or self.end.tzinfo is None:
            raise TypeError("A span needs times with a zone.")
        # Python subtracts and compares times of one zone by the wall clock; UTC has no such trap.
        object.__setattr__(self, "start", self.start.astimezone(UTC))
        object.__setattr__(self, "end", self.end.astimezone(UTC))
        if self.end < self.start:
            raise InputError(
                f"The end ({self.end.isoformat()}) is before the start ({self.start.isoformat()}): swap them."
            )

    @property
    def length(self) -> timedelta:
        return self.end - self.start

    def overlaps(self, other: Span) -> bool:
        return self.start < other.end and other.start < self.end


@dataclass(frozen=True)
class Anomaly:
    """One alert, from upstream or from our own detection. It has no end while it is still firing."""

    scope: Scope
    event: str
    start: datetime
    end: datetime | None = None
    confirmed_at: datetime | None = None  # when upstream last said that it fires, if it says
    direction: Literal["down", "up"] | None = None
    expected: float | None = None
    observed: float | None = None
    # Of a conversion: `event` no longer follows `previous`, or is slow to. The figures are then of users.
    previous: str | None = None
    segment: Mapping[str, str] | None = field(default=None, hash=False)
    is_detected: bool = False  # by us, so that it is news only if the diagnosis bears it out

    def end_as_of(self, now: datetime) -> datetime | None:
        """Its end, or None if it still fires. One left unconfirmed for a day has expired."""
        if self.end is not None:
            return self.end
        expiry = (self.confirmed_at or self.start).astimezone(UTC) + timedelta(hours=24)
        return expiry if expiry <= now else None

    def span_as_of(self, now: datetime) -> Span:
        return Span(self.start, self.end_as_of(now) or max(now, self.start))


def to_ns(moment: datetime) -> int:
    return duration_ns(moment - EPOCH)


def duration_ns(duration: timedelta) -> int:
    return duration // timedelta(microseconds=1) * 1000


def from_ns(nanoseconds: int) -> datetime:
    return EPOCH + timedelta(microseconds=int(nanoseconds) // 1000)


def parse_segment(pairs: Iterable[str]) -> dict[str, list[str]]:
    """From texts such as `browser=Safari`. The values of one name are alternatives."""
    segment: dict[str, list[str]] = {}
    for text in pairs:
        name, value = (part.strip() for part in text.partition("=")[::2])
        if not value:
            raise InputError(f"The segment {text[:60]!r} has no value: write it like browser=Safari.")
        segment.setdefault(name, []).append(value)
    return segment
