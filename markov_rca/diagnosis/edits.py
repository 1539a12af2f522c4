"""Ways of editing sessions. Each takes their rows, and marks of those at which a fault strikes."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import Literal

import numpy as np

from markov_rca.diagnosis.sessions import Rows
from markov_rca.values import SECOND_NS

Edit = Callable[[Rows, np.ndarray], Rows]


@dataclass(frozen=True)
class Keep:
    def __call__(self, rows: Rows, is_hit: np.ndarray) -> Rows:
        return rows


@dataclass(frozen=True)
class Stop:
    """The session ends at its first hit."""

    logged: int = 0  # how many events from the hit on are still logged
    instead: int | None = None  # the event that comes in its place
    then: Literal["leave", "retry", "restart"] = "leave"
    # What becomes of the events that share the hit's timestamp, as those sent in one batch do.
    batch: Literal["split", "kept", "lost"] = "split"

    def __call__(self, rows: Rows, is_hit: np.ndarray) -> Rows:
        since_hit = rows.running(rows.running(is_hit) > 0)
        hits, is_kept = np.flatnonzero(since_hit == 1), since_hit <= self.logged
        if self.batch != "split":
            end = np.full(rows.session[-1] + 1, np.iinfo(np.int64).max - 1)
            end[rows.session[hits]] = rows.time[hits]
            is_kept = (rows.time < end[rows.session] + (self.batch == "kept")) & (~is_hit | bool(self.logged))
        parts = [rows[is_kept]]
        if self.instead is not None:
            parts.append(_copied(rows[hits], self.instead, 2.0 * self.logged))
        hits = hits[~rows.is_first[hits]]
        if self.then == "retry":
            parts += [
                _copied(rows[each], rows.previous[each], wait) for each, wait in ((hits, 8), (hits[::2], 16))
            ]
        if self.then == "restart":
            parts.append(_copied(rows[hits], rows.state[rows.is_first][rows.session[hits]], 2))
        return _merged(parts)


@dataclass(frozen=True)
class Drop:
    is_skipped: bool = False  # users do not spend its time either

    def __call__(self, rows: Rows, is_hit: np.ndarray) -> Rows:
        saved = np.cumsum(is_hit * rows.wait * SECOND_NS).astype(np.int64) if self.is_skipped else 0
        return replace(rows, time=rows.time - saved)[~is_hit]


@dataclass(frozen=True)
class Repeat:
    def __call__(self, rows: Rows, is_hit: np.ndarray) -> Rows:
        return replace(rows, copies=rows.copies * (1 + is_hit))


@dataclass(frozen=True)
class Rename:
    names: tuple[tuple[int, int], ...]  # old and new; an event with several new names takes them in turn

    def __call__(self, rows: Rows, is_hit: np.ndarray) -> Rows:
        state = rows.state.copy()
        for old in dict(self.names):
            at = np.flatnonzero(is_hit & (rows.state == old))
            state[at] = np.resize([new for each, new in self.names if each == old], len(at))
        return replace(rows, state=state)


@dataclass(frozen=True)
class Delay:
    seconds: float
    factor: float = 1.0
    is_after: bool = False

    def __call__(self, rows: Rows, is_hit: np.ndarray) -> Rows:
        is_late = rows.before(is_hit, 0) if self.is_after else is_hit
        # Real delays vary, and lie between those that are tried.
        added = (
            rows.wait * (self.factor - 1)
            + self.seconds * np.array([0.6, 0.8, 1, 1.25, 1.65])[rows.origin % 5]
        )
        return replace(rows, time=rows.time + np.cumsum(is_late * added * SECOND_NS).astype(np.int64))


@dataclass(frozen=True)
class Postpone:
    """Only the hit's own timestamp is late."""

    seconds: float

    def __call__(self, rows: Rows, is_hit: np.ndarray) -> Rows:
        return _merged([rows[~is_hit], _copied(rows[is_hit], rows.state[is_hit], self.seconds)])


@dataclass(frozen=True)
class Split:
    """From its first hit on, a session passes for another. Those are numbered after all the rest."""

    def __call__(self, rows: Rows, is_hit: np.ndarray) -> Rows:
        session = rows.session + (rows.session[-1] + 1) * (rows.running(is_hit) > 0)
        return replace(rows, session=session)[np.argsort(session, kind="stable")]


@dataclass(frozen=True)
class Retry:
    """An event comes in the hit's place. Users take the step before once more, and then get through."""

    event: int

    def __call__(self, rows: Rows, is_hit: np.ndarray) -> Rows:
        is_hit = is_hit & (rows.running(is_hit) == 1)
        tries = [_copied(rows[is_hit], self.event, 0), _copied(rows[is_hit], rows.previous[is_hit], 3)]
        return _merged([*tries, replace(rows, time=rows.time + 10 * SECOND_NS * rows.running(is_hit))])


@dataclass(frozen=True)
class Insert:
    event: int
    is_after: bool

    def __call__(self, rows: Rows, is_hit: np.ndarray) -> Rows:
        return _merged([rows, _copied(rows[is_hit], self.event, 1 if self.is_after else -1)])


@dataclass(frozen=True)
class Swap:
    """The hit and the event before it change places."""

    def __call__(self, rows: Rows, is_hit: np.ndarray) -> Rows:
        state, hits = rows.state.copy(), np.flatnonzero(is_hit)
        state[hits], state[hits - 1] = rows.state[hits - 1], rows.state[hits]
        return replace(rows, state=state)


@dataclass(frozen=True)
class Loop:
    """The last few events up to the hit are done once more, and all that follows comes later."""

    length: int

    def __call__(self, rows: Rows, is_hit: np.ndarray) -> Rows:
        hits = np.flatnonzero(is_hit)
        again, after = (
            (hits[:, None] + np.arange(1 - self.length, 1)).ravel(),
            np.repeat(hits + 1, self.length),
        )
        wait = np.insert(rows.wait, after, np.maximum(rows.wait[again], 5))
        return replace(
            rows[np.insert(np.arange(len(rows)), after, again)],
            time=np.cumsum(wait * SECOND_NS).astype(np.int64),
        )


def _copied(rows: Rows, state: np.ndarray | int, seconds: float) -> Rows:
    time = rows.time + int(seconds * SECOND_NS)
    return Rows(rows.session, np.broadcast_to(state, len(rows)), time, np.ones_like(rows.copies), rows.origin)


def _merged(parts: list[Rows]) -> Rows:
    if len(parts) == 1:
        return parts[0]
    rows = Rows(*(np.concatenate([getattr(part, each.name) for part in parts]) for each in fields(Rows)))
    return rows[np.lexsort((rows.time, rows.session))]
