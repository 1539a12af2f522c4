"""How late a scope's events arrive, learned by looking at the same ticks again and again.

What a later look adds to a tick was missing at each earlier one. That gives the share of each event that is
still missing at each age, as in a reporting triangle, and needs no time of arrival in the log.
"""

from dataclasses import dataclass, field
from datetime import datetime, timedelta

import numpy as np

from markov_rca.detection.counts import EVENTS, TICK, StoredArray
from markov_rca.values import EPOCH

LONGEST_LAG = timedelta(hours=3)
LONGEST_PRESUMED = timedelta(hours=1)
PATIENCE = timedelta(minutes=30)  # a silence this far past the usual lag is no longer taken for a backlog

_AGES = LONGEST_LAG // TICK
_MOST_EVENTS = 200
_MISSING_SHARE, _FEWEST_MISSING = 0.1, 3  # less than this disturbs no test
_HALF_LIFE = timedelta(days=2)
FEWEST_OVERDUE, _FEWEST_HELD = 4, 50  # events, for a silence to be a lag, and a backlog


def _no_rows() -> np.ndarray:
    return np.zeros((0, _AGES))


@dataclass
class Lag:
    """Arrays are (events, ages), and age 0 is the tick that had just ended at the look."""

    first_look: datetime = EPOCH
    last_look: datetime = EPOCH
    last_backlog: datetime = EPOCH
    events: list[str] = field(default_factory=list)  # the first stands for all of them
    seen: StoredArray = field(default_factory=_no_rows)  # at the last look
    arrived: StoredArray = field(default_factory=_no_rows)  # summed over looks
    missing: StoredArray = field(default_factory=_no_rows)
    looks: list[datetime] = field(default_factory=list)
    presumed: list[tuple[timedelta, datetime]] = field(default_factory=list)  # a lag, and until when
    has_grown: bool = False  # between two looks that were close together

    def look(self, now: datetime, counts: dict[str, np.ndarray]) -> None:
        """`counts` has each event's latest ticks, newest first, and their total. `now` is a tick's end."""
        is_followed = self._follow(counts)
        gone, ages = min((now - self.last_look) // TICK, _AGES), len(counts[EVENTS])
        before = np.pad(self.seen, ((0, 0), (gone, 0)))[:, :_AGES]
        self.seen = before.copy()
        self.seen[:, :ages] = [counts.get(name, np.zeros(ages)) for name in self.events]
        added = (self.seen - before).clip(0) * is_followed[:, None]

        self.looks = [each for each in self.looks if now - each < LONGEST_LAG]
        self.has_grown |= bool(self.looks and added.any() and before.any())
        long_ago = slice(gone, gone + LONGEST_PRESUMED // TICK + 1)
        if self.seen[0, 0] and not before[0, long_ago].any() and added[0, long_ago].sum() >= _FEWEST_HELD:
            # A long backlog has cleared. That says nothing of the usual lag, unless it happens again.
            self.looks = self.looks if now - self.last_backlog < _HALF_LIFE else []
            self.last_backlog = now
        kept = 0.5 ** ((now - self.last_look) / _HALF_LIFE)
        self.arrived, self.missing = self.arrived * kept + self.seen, self.missing * kept
        for age in ((now - each) // TICK for each in self.looks):
            self.missing[:, : _AGES - age] += added[:, age:]

        if self.first_look == EPOCH:
            self.first_look = now
            self.presumed = [(lag * TICK, now + wait * TICK) for lag, wait in map(overdue, self.seen) if lag]
        self.looks.append(now)
        self.last_look = now

    def _follow(self, counts: dict[str, np.ndarray]) -> np.ndarray:
        """Give the busiest events a row each. Returns the rows of which all is known."""
        known = dict(zip(self.events, self.arrived.sum(axis=1), strict=True))
        weight = {name: known.get(name, 0) + np.sum(counts.get(name, 0)) for name in {*known, *counts}}
        events = sorted(weight, key=lambda name: (name != EVENTS, -weight[name], name))[:_MOST_EVENTS]
        rows = np.array([self.events.index(name) if name in known else -1 for name in events])
        tables = np.pad([self.seen, self.arrived, self.missing], ((0, 0), (0, 1), (0, 0)))
        self.events, (self.seen, self.arrived, self.missing) = events, tables[:, rows]
        return (rows >= 0) | (len(known) < _MOST_EVENTS)

    @property
    def usual(self) -> timedelta:
        """Of the slowest event, since a diagnosis needs them all."""
        is_late = self.missing >= np.maximum(_MISSING_SHARE * (self.missing + self.arrived), _FEWEST_MISSING)
        learned = len(np.trim_zeros(is_late.any(axis=0), "b")) * TICK
        return max([learned, *(lag for lag, until in self.presumed if self.last_look < until)])

    def complete_until(self, least: timedelta) -> datetime:
        """The end of the last tick whose events should all be there, and are."""
        age = -(-max(self.usual, least) // TICK)
        totals = self.seen[0, ::-1]
        # Events that come hourly look like a silence, until that has been seen once.
        is_new = self.last_look - self.first_look < 2 * LONGEST_PRESUMED
        while is_backlog(totals[: max(_AGES - age, 0)], LONGEST_PRESUMED + TICK if is_new else PATIENCE):
            age += 1
        return self.last_look - age * TICK


def overdue(counts: np.ndarray) -> tuple[int, int]:
    """At a single look, a short silence at the end of an event's counts (newest first) may be its lag.

    Returns that lag or 0, and how long it would take late events to show themselves, both in ticks.
    """
    silent = len(counts) - len(np.trim_zeros(counts, "f"))
    if not 0 < silent <= LONGEST_PRESUMED // TICK:
        return 0, 0
    rate = counts[silent : silent + 12].mean()
    # The last tick that has events may lack some too.
    lag = silent + int(counts[silent] < rate / 2)
    return (lag, int(np.ceil(2 * FEWEST_OVERDUE / rate))) if silent * rate >= FEWEST_OVERDUE else (0, 0)


def is_backlog(totals: np.ndarray, patience: timedelta = PATIENCE) -> bool:
    """Whether a log with these events in its latest ticks has just stopped short, and may yet catch up."""
    if totals[-1:].any():
        return False
    heard = np.trim_zeros(totals, "b")
    silent = len(totals) - len(heard)
    return 0 < silent <= patience // TICK and silent * heard[-6:].sum() / 6 >= _FEWEST_HELD
