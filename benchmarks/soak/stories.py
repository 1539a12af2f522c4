"""What monitoring writes during the soak: false alarms that open, grow, merge and end, and shared faults."""

import random
from collections import deque
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from markov_rca.values import Anomaly, Scope

_APART = timedelta(hours=2)
_PER_SCOPE = 9
_AT_A_TIME = 3
_REACH = _APART * (_PER_SCOPE + 1)  # within a day, so that every incident is news

Story = list[list[Anomaly]]  # the writes, in order, that end as one resolved incident


_BROKEN_STEPS = ("checkout", "add_to_cart", "payment", "search")


@dataclass(frozen=True)
class Outage:
    """One step is blocked in four scopes: two with alerts, one that is also muted, and one with no alert."""

    event: str
    start: datetime
    end: datetime  # the events after this come late, so that it seems to go on until they do

    @property
    def scopes(self) -> list[Scope]:
        return [Scope(f"{self.event}-{role}", "web") for role in ("first", "second", "muted", "silent")]

    @property
    def alerts(self) -> list[Anomaly]:
        return [Anomaly(scope, self.event, self.start, self.end) for scope in self.scopes[:3]]

    @property
    def firing(self) -> list[Anomaly]:
        return list(map(_firing, self.alerts))


def outages(now: datetime, rounds: int) -> list[Outage]:
    start, end = now - timedelta(hours=12), now - timedelta(hours=6)
    return [Outage(event, start, end) for event in _BROKEN_STEPS[: 1 + rounds // 60]]


class Monitoring:
    def __init__(self, now: datetime, rounds: int, chance: random.Random) -> None:
        self.scopes = [Scope(f"client{number}", "web") for number in range(_AT_A_TIME + rounds // _PER_SCOPE)]
        self.begun: list[Story] = []
        self._chance = chance
        self._starts = {
            scope: deque(now - _REACH + slot * _APART for slot in range(_PER_SCOPE)) for scope in self.scopes
        }
        self._under_way: dict[Scope, deque[list[Anomaly]]] = {}

    def next_writes(self) -> list[Anomaly]:
        """A scope has one story at a time, because what still fires would swallow the next."""
        self._under_way = {scope: writes for scope, writes in self._under_way.items() if writes}
        idle = [scope for scope, starts in self._starts.items() if starts and scope not in self._under_way]
        if idle and len(self._under_way) < _AT_A_TIME:
            scope = self._chance.choice(idle)
            self.begun.append(self._chance.choice(stories(scope, self._starts[scope].popleft())))
            self._under_way[scope] = deque(self.begun[-1])
        return [each for writes in self._under_way.values() for each in writes.popleft()]

    def last_writes(self) -> list[Anomaly]:
        return [each for writes in self._under_way.values() for write in writes for each in write if each.end]


def stories(scope: Scope, start: datetime) -> list[Story]:
    first, joining, apart = (
        Anomaly(scope, event, start + timedelta(minutes=begins), start + timedelta(minutes=ends))
        for event, begins, ends in [("cart", 0, 30), ("checkout", 20, 60), ("payment", 50, 80)]
    )
    return [
        [[first, joining]],  # already over
        [[_firing(first)], [], [first]],
        [[_firing(first)], [_firing(joining)], [first], [], [joining]],
        [[first], [_firing(apart)], [], [joining, apart]],  # two incidents, until one anomaly joins them
    ]


def _firing(anomaly: Anomaly) -> Anomaly:
    return replace(anomaly, end=None)
