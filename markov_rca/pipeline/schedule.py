"""Which incidents a pass works on, and in what order."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from math import log

from markov_rca.incidents import CLOCK_SKEW, Incident, incident_of
from markov_rca.notify.news import HISTORY_AFTER, Mode
from markov_rca.settings.root import Settings
from markov_rca.store.database import Store
from markov_rca.store.incidents import StoredIncident, unsettled_incidents
from markov_rca.values import EPOCH, Scope, Span

# Looking for late events costs a query for each incident, so in a large fleet they take turns.
MOST_RECHECKS = 24
_GROWTH = 1.25  # of a detected incident's window, from one analysis to the next


@dataclass(frozen=True)
class RunOptions:
    """What one pass is asked to do."""

    since: datetime | None = None
    until: datetime | None = None
    mode: Mode = "live"
    again: bool = False  # analyse even what is up to date
    fixed_now: datetime | None = None
    history_budget: timedelta | None = None  # after this long, old incidents are left for the next pass

    @property
    def is_regular(self) -> bool:
        return self.since is None and self.until is None

    def now(self) -> datetime:
        return (self.fixed_now or datetime.now(UTC)).astimezone(UTC)

    def span(self, settings: Settings) -> Span:
        now, catch_up = self.now(), settings.pipeline.catch_up
        if self.is_regular:
            return Span(now - catch_up if catch_up else EPOCH, now + CLOCK_SKEW)
        asked = Span(self.since or EPOCH, self.until or max(now, self.since or now) + CLOCK_SKEW)
        return Span(min(asked.start, now + CLOCK_SKEW), min(asked.end, now + CLOCK_SKEW))


@dataclass(frozen=True)
class DueIncident:
    """A stored incident as it stands at one moment."""

    row: StoredIncident
    incident: Incident
    now: datetime
    is_live: bool

    @classmethod
    def of(cls, row: StoredIncident, settings: Settings, now: datetime) -> "DueIncident":
        incident = incident_of(row.id, row.anomalies, now, settings.pipeline.longest_incident)
        return cls(row, incident, now, incident.span.end + settings.analysis.session_gap > now)

    @property
    def state(self) -> str:
        """A digest of all that a report depends on, apart from the events."""
        anomalies = [
            (each.event, each.start, each.end_as_of(self.now), each.direction)
            for each in self.incident.anomalies
        ]
        span: object = self.incident.span
        if self.incident.is_detected and self.incident.is_open:
            # Whatever else breaks raises an anomaly, so a few more minutes of the same can wait.
            span = int(log(self.incident.span.length / timedelta(minutes=1) + 1, _GROWTH))
        described = repr((anomalies, span, self.incident.is_open, self.is_live))
        return hashlib.sha256(described.encode()).hexdigest()[:32]

    @property
    def has_changed(self) -> bool:
        return self.state != self.row.analysed_state

    def is_over_for(self, duration: timedelta) -> bool:
        return (
            not self.incident.is_open and not self.is_live and self.now - self.incident.span.end >= duration
        )

    @property
    def is_history(self) -> bool:
        return self.is_over_for(HISTORY_AFTER)


def plan(
    store: Store, settings: Settings, options: RunOptions, scopes: Collection[Scope] | None
) -> list[DueIncident]:
    with store.reading() as connection:
        unsettled = unsettled_incidents(connection, options.span(settings))
    now = options.now()
    due = [DueIncident.of(row, settings, now) for row in unsettled]
    due = [each for each in due if scopes is None or each.incident.scope in scopes]
    if options.again or not options.is_regular:
        return due
    due = [each for each in due if each.has_changed or not (each.incident.is_detected and each.is_live)]
    rechecks = [each for each in due if not each.has_changed and not each.row.failing_since]
    rechecks.sort(key=lambda each: each.row.checked_at or EPOCH)
    not_this_time = {each.incident.id for each in rechecks[MOST_RECHECKS:]}
    return [each for each in due if each.incident.id not in not_this_time]


class FairQueue:
    """Clients take turns, and one that already occupies a worker goes last. News comes before history."""

    def __init__(self, due: Iterable[DueIncident]) -> None:
        self._of_client: dict[str, list[DueIncident]] = defaultdict(list)
        self._turns: Counter[str] = Counter()
        for each in sorted(due, key=_urgency, reverse=True):
            self.put_first(each)

    def __len__(self) -> int:
        return sum(map(len, self._of_client.values()))

    def put_first(self, due: DueIncident) -> None:
        self._of_client[due.incident.scope.client].append(due)

    def take(self, running: Iterable[DueIncident]) -> DueIncident:
        busy = Counter(each.incident.scope.client for each in running)

        def claim_to_be_next(client: str) -> tuple[object, ...]:
            kind, age = _urgency(self._of_client[client][-1])
            return busy[client], kind, self._turns[client], age

        client = min(filter(self._of_client.get, self._of_client), key=claim_to_be_next)
        self._turns[client] += 1
        return self._of_client[client].pop()


def _urgency(due: DueIncident) -> tuple[tuple[bool, ...], timedelta]:
    """The least is the most urgent."""
    kind = (
        due.is_history,
        bool(due.row.failing_since),
        not due.has_changed,
        bool(due.row.analysed_state),
    )
    return kind, due.now - due.incident.span.end
