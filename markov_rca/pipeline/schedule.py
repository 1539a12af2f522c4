"""Which incidents a pass works on, and in what order."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

from markov_rca.incidents import CLOCK_SKEW, Incident, incident_of
from markov_rca.notify.news import HISTORY_AFTER, Mode
from markov_rca.settings.root import Settings
from markov_rca.store.database import Store
from markov_rca.store.incidents import FOLLOWED, StoredIncident, unsettled_incidents
from markov_rca.values import EPOCH, Anomaly, Scope, Span

# Looking for late events costs a query for each incident, so in a large fleet they take turns.
MOST_RECHECKS = 24
_EVENTS_A_MINUTE = 250_000  # a window of more is not analysed on every pass
_SHORTEST_REST, _LONGEST_REST = timedelta(minutes=9), timedelta(minutes=15)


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
    accepted_at: datetime

    @classmethod
    def of(cls, row: StoredIncident, settings: Settings, now: datetime) -> DueIncident:
        accept_after = settings.detection.accept_after
        edges = [row.followed_from, row.followed_until] if row.followed_from and row.followed_until else []
        if row.anomalies:
            incident = incident_of(row.id, row.anomalies, now, accept_after)
        else:
            incident = Incident(
                row.id, Scope(row.client, row.platform), (), Span(*sorted(edges)), is_open=False
            )
        edges += [incident.span.start, incident.span.end]
        accepted_at = min(edges) + accept_after
        span = Span(min(edges), min(max(edges), accepted_at))
        return cls(
            row,
            replace(incident, span=span),
            now,
            span.end + settings.analysis.session_gap > now,
            accepted_at,
        )

    @property
    def is_recent(self) -> bool:
        return self.now < self.accepted_at

    @property
    def is_growing(self) -> bool:
        return self.incident.is_open and self.is_recent

    @property
    def is_watched(self) -> bool:
        """Upstream's alert has outlasted it. Our own detection needs no watching: it raises new anomalies."""
        return self.incident.is_open and not (self.is_recent or self.incident.is_detected)

    @property
    def is_under_way(self) -> bool:
        """Time alone brings news of it."""
        return self.is_growing or self.is_watched or self.row.recovery in FOLLOWED

    @property
    def state(self) -> str:
        """A digest of all that a report depends on, apart from the events and the time."""
        is_open = self.incident.is_open

        def end(anomaly: Anomaly) -> datetime | None:
            """That a rise of ours has ended is no news while others fire."""
            is_idle = is_open and anomaly.is_detected and anomaly.direction == "up"
            return None if is_idle else anomaly.end_as_of(self.now)

        anomalies = [
            (each.event, each.start, end(each), each.direction)
            for each in self.incident.anomalies
            if self.is_recent or not is_open  # or its window is closed to what they do
        ]
        span = self.incident.span.start if self.is_growing else self.incident.span
        described = repr((anomalies, span, is_open, self.is_live))
        return hashlib.sha256(described.encode()).hexdigest()[:32]

    @property
    def has_changed(self) -> bool:
        checked_at = self.row.checked_at
        if checked_at is None or self.state != self.row.analysed_state:
            return True
        return self.is_under_way and self.now - checked_at > self.rest

    @property
    def rest(self) -> timedelta:
        """How long an incident that is under way waits between analyses."""
        span, checked_at = self.incident.span, self.row.checked_at or self.now
        if self.is_watched:
            return _SHORTEST_REST
        if not self.incident.is_detected:
            return min(timedelta(minutes=(self.row.analysed_size or 0) // _EVENTS_A_MINUTE), _LONGEST_REST)
        # Whatever else breaks raises an anomaly, so more of the same can wait.
        if self.is_growing:
            falls = [
                each.start for each in self.incident.anomalies if not each.end and each.direction != "up"
            ]
            return (checked_at - max(falls)) / 4 if falls else checked_at - span.start
        return max((checked_at - span.end) / 4, min(span.length / 12, 4 * _LONGEST_REST), _SHORTEST_REST)

    def is_over_for(self, duration: timedelta) -> bool:
        is_over = not (self.incident.is_open or self.is_under_way or self.is_live)
        return is_over and self.now - self.incident.span.end >= duration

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
    due = [each for each in due if each.has_changed or not (each.is_under_way and each.rest)]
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
