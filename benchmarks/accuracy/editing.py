"""Editing the sessions of a healthy log, for the shapes of change."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.accuracy.faults import NEUTRAL_NAMES, draw_onset, pick, strict_funnel
from benchmarks.accuracy.logs import Healthy, Unfit
from benchmarks.accuracy.sessions import WEEK, in_sessions, within
from benchmarks.accuracy.truth import Case, Change, case_of

LEAST_TOUCHED = 100  # sessions
SECOND = pd.Timedelta(seconds=1)


class Editor:
    """`rows` is the recent log in session order, with each row's event `back1`. A hit is a mask of them."""

    def __init__(self, healthy: Healthy, random: np.random.Generator) -> None:
        self.healthy, self.random = healthy, random
        self.onset = draw_onset(healthy, random)
        self.share = random.uniform(0.5, 1)
        self.new_name = self.pick(*NEUTRAL_NAMES)
        self._read()

    def _read(self) -> None:
        rows = in_sessions(self.healthy.recent)
        self.rows = rows.assign(back1=rows["event"].shift().mask(rows["opens"]))
        self.wait = rows["timestamp"].diff().dt.total_seconds().mask(rows["opens"], 0)
        self.age = self.running(self.wait)

    def pick(self, *options: Any) -> Any:
        return pick(self.random, *options)

    def rewrite(self, edit: Any) -> None:
        """Make `edit(events)` part of the healthy log, in every week."""
        log = pd.concat([self.healthy.earlier, self.healthy.recent], keys=["earlier", "recent"])
        log = edit(log)
        self.healthy = replace(self.healthy, earlier=log.loc["earlier"], recent=log.loc["recent"])
        self._read()

    def add_attribute(self, name: str, shares: dict[str | None, float]) -> None:
        def edit(log: pd.DataFrame) -> pd.DataFrame:
            user, users = pd.factorize(log["user"])
            value = self.random.choice(len(shares), len(users), p=list(shares.values()))
            return log.assign(**{name: pd.array(list(shares), dtype="str").take(value[user])})

        self.rewrite(edit)

    @property
    def is_on(self) -> pd.Series:
        return self.rows["timestamp"] >= self.onset

    @property
    def is_seen(self) -> pd.Series:
        """After the onset, and in the window."""
        return within(self.rows, max(self.onset, self.healthy.start), self.healthy.end)

    def step(self, among: Any = True, share: float | None = None, is_goal: bool | None = None) -> str:
        """An event that enough sessions reach, mostly after their first moment, and that is not new."""
        seen = self.rows[self.is_seen]
        reach = self.rows[self.is_seen & among].groupby("event")["session"].nunique()
        firsts = seen.drop_duplicates(["session", "event"])
        is_inner = (self.age[firsts.index] > 0).groupby(firsts["event"]).mean() >= 0.6
        usual = self._last_week()["event"].value_counts(normalize=True)
        is_steady = (seen["event"].value_counts(normalize=True) / usual).between(0.5, 2)
        names = [
            name
            for name in reach.index[reach * (share or self.share) >= 1.1 * LEAST_TOUCHED]
            if is_inner[name] and is_steady[name] and is_goal in (None, name in self.healthy.goals)
        ]
        if not names:
            raise Unfit
        return self.pick(*names)

    def link(self) -> tuple[str, str, pd.Series]:
        """Two events that enough sessions take one after the other, and the hits on the second."""
        is_apart = (self.wait > 0) & (self.rows["back1"] != self.rows["event"])
        reach = self.rows[self.is_seen & is_apart].groupby(["back1", "event"])["session"].nunique()
        links = reach.index[reach >= 1.1 * LEAST_TOUCHED]
        if links.empty:
            raise Unfit
        first, second = self.pick(*links)
        return first, second, self.hits(second, 1) & is_apart & (self.rows["back1"] == first)

    def hits(self, event: str | None, share: Any = None) -> pd.Series:
        """The event's rows from the onset, in a share of sessions. The share may differ by row."""
        luck = self.random.random(self.rows["session"].iloc[-1] + 1)[self.rows["session"]]
        is_event = True if event is None else self.rows["event"] == event
        return self.is_on & is_event & (luck < (self.share if share is None else share))

    def chance(self, share: float) -> np.ndarray:
        return self.random.random(len(self.rows)) < share

    def running(self, amount: pd.Series) -> pd.Series:
        """The running total within each session."""
        return amount.groupby(self.rows["session"]).cumsum()

    def first(self, hit: pd.Series) -> pd.Series:
        return hit & (self.running(hit) == 1)

    def cut(self, hit: pd.Series) -> pd.DataFrame:
        """Each session up to its first hit."""
        return self.rows[self.running(hit) == 0]

    def delayed(self, seconds: pd.Series) -> pd.DataFrame:
        """Each row, and the rest of its session, that much later."""
        return later(self.rows, self.running(seconds))

    def like(self, event: str) -> frozenset[str | None]:
        return strict_funnel(self.rows[self.is_seen], event)

    def neighbours(self, event: str, side: str) -> set[str]:
        """The event `before` or `after` it in at least half of its visits, if there is one."""
        own, other = ("event", "back1") if side == "before" else ("back1", "event")
        shares = self.rows.loc[self.is_seen & (self.rows[own] == event), other].value_counts(normalize=True)
        return set(shares.index[shares >= 0.5])

    def exposed(self, event: str | None) -> pd.DataFrame:
        return self.rows[self.is_seen & self.hits(event, 1)].drop_duplicates("user")

    def case(
        self,
        parts: list[pd.DataFrame],
        hit: pd.Series,
        events: Any,
        kinds: Any = None,
        *,
        is_loss: bool = False,
        is_harmless: bool = False,
        alert: str | None = None,
        **expected: Any,
    ) -> Case:
        touched = self.rows.loc[hit & self.is_seen, "session"].nunique()
        if touched < LEAST_TOUCHED:
            raise Unfit
        change = Change(frozenset(events), self.onset, touched, kinds=kinds and frozenset(kinds), **expected)
        recent = pd.concat(parts, ignore_index=True).sort_values("timestamp", kind="stable")
        return case_of(self.healthy, recent, [change], is_loss=is_loss, is_harmless=is_harmless, alert=alert)

    def _last_week(self) -> pd.DataFrame:
        """The latest earlier week that has data."""
        earlier, start, end = self.healthy.earlier, self.healthy.start, self.healthy.end
        weeks = (earlier[within(earlier, start - WEEK * back, end - WEEK * back)] for back in range(1, 5))
        return next(week for week in weeks if len(week))


def later(rows: pd.DataFrame, seconds: Any) -> pd.DataFrame:
    shift = np.round(np.asarray(seconds, dtype=float) * 1000).astype("timedelta64[ms]")
    return rows.assign(timestamp=rows["timestamp"] + shift)
