"""The events behind a report, and what a count in them would have been with nothing wrong."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from benchmarks.accuracy.sessions import DAY, WEEK, in_segment, in_sessions

Z = 3.0  # standard errors: noise alone goes that far one way once in 700
START, EXIT = "(start)", "(exit)"
Span = tuple[pd.Timestamp, pd.Timestamp]
_SMALLEST_REFERENCE = 0.25  # of the period that it stands for


@dataclass(frozen=True)
class Comparison:
    observed: float
    expected: float
    error: float  # of their difference

    @classmethod
    def of(cls, now: tuple[int, float], then: tuple[int, float], scale: float) -> Comparison:
        """From two counts with their variances. Even a count of none is unsure by one."""
        return cls(now[0], scale * then[0], np.sqrt(now[1] + 1 + scale**2 * (then[1] + 1)))

    @property
    def change(self) -> float:
        return self.observed - self.expected

    @property
    def least(self) -> float:
        return self.change - Z * self.error

    @property
    def most(self) -> float:
        return self.change + Z * self.error

    def __str__(self) -> str:
        return f"{self.observed:,.0f} against {self.expected:,.0f} ± {self.error:,.0f}"


class Log:
    """`rows` are in time order. A measure is a mask of them: the rows that it counts."""

    def __init__(self, events: pd.DataFrame, report: dict, goals: Sequence[str]) -> None:
        self.goals = list(goals)
        self.window = span_of(report["window"])
        self.baseline = span_of(report["baseline"]) if report["baseline"] else None
        rows = in_sessions(events)
        name = rows["event"].astype("category")
        name = name.cat.add_categories([START, EXIT])
        closes = rows["opens"].shift(-1, fill_value=True)
        wait = rows["timestamp"].diff().dt.total_seconds().mask(rows["opens"])
        rows = rows.assign(
            event=name,
            previous=name.shift().mask(rows["opens"], START),
            next=name.shift(-1).mask(closes, EXIT),
            wait=wait,
            next_wait=wait.shift(-1),
        )
        self.rows = rows.sort_values("timestamp", kind="stable")
        self._session = self.rows["session"].to_numpy()
        self.everything = np.ones(len(rows), dtype=bool)

    def part(self, span: Span) -> slice:
        return slice(*self.rows["timestamp"].searchsorted([each.ceil("us") for each in span]))

    def during(self, span: Span) -> pd.DataFrame:
        return self.rows.iloc[self.part(span)]

    def named(self, *names: str | None, column: str = "event") -> np.ndarray:
        return self.rows[column].isin(names).to_numpy()

    def after(self, route: Sequence[str], back: int = 1) -> np.ndarray:
        """The rows that the route leads to, or with `back=0` those that end it."""
        ordered = self.rows[["session", "event", "previous"]].sort_index()
        is_reached = pd.Series(True, index=ordered.index)
        for steps, name in enumerate(reversed(route), start=back):
            earlier = ordered.shift(max(steps - 1, 0))
            is_reached &= earlier["previous" if steps else "event"] == name
            is_reached &= earlier["session"] == ordered["session"]
        return is_reached[self.rows.index].to_numpy()

    def members(self, segment: dict | None) -> np.ndarray:
        """The rows of the sessions that have a row in the segment: an attribute may be one step's alone."""
        if not segment:
            return self.everything
        return np.isin(self._session, self._session[in_segment(self.rows, segment)])

    def count(self, measure: np.ndarray, span: Span) -> int:
        return int(measure[self.part(span)].sum())

    def sessions(self, measure: np.ndarray, span: Span) -> int:
        return len(self._by_session(measure, span))

    def total(self, measure: np.ndarray, span: Span, among: int | None = None) -> tuple[int, float]:
        """A count and its variance. Sessions are independent, and their number is Poisson or is `among`."""
        counts = self._by_session(measure, span)
        return counts.sum(), (counts**2).sum() - (counts.sum() ** 2 / among if among else 0)

    def against(self, measure: np.ndarray, span: Span, other: Span, scale: float = 1) -> Comparison:
        return Comparison.of(self.total(measure, span), self.total(measure, other), scale)

    def weeks_before(self, span: Span) -> list[Span]:
        """The same hours of the baseline's week, and of the other earlier weeks that have events."""
        lags = [self.window[edge] - self.baseline[edge] for edge in (0, 1)]
        spans = [shifted(span, lag) for lag in dict.fromkeys([*lags, *(WEEK * n for n in (1, 2, 3, 4))])]
        return [each for each in spans if self.count(self.everything, each)]

    def plain_comparisons(self, measure: np.ndarray, span: Span, segment: dict | None) -> list[Comparison]:
        """The segment's count in the span, against the same hours of earlier weeks and of the day before."""
        members = self.members(segment)
        own = measure & members
        found = [self.against(own, span, each) for each in self._alike(span) if self.count(members, each)]
        if found and span[0] < self.window[0]:  # the log may hold only the window's hours of earlier weeks
            length = (span[1] - span[0]) / (self.baseline[1] - self.baseline[0])
            found.append(self.against(own, span, self.baseline, length))
        return found

    def comparisons(
        self, measure: np.ndarray, span: Span, segment: dict | None = None, per: np.ndarray | None = None
    ) -> list[Comparison]:
        """The segment's count in the span, against each thing that it may fairly be held against.

        Those are the plain comparisons, and others that are scaled by sessions or by the rows `per`: with the
        same hours, with the day up to the span, and with the other users in it.
        """
        found, members = self.plain_comparisons(measure, span, segment), self.members(segment)
        own = measure & members
        spans = [self.baseline, *self._alike(span), (span[0] - DAY, span[0])]
        references = [(members, each) for each in spans]
        if segment:
            references += [(self.everything, each) for each in spans] + [(~members, span)]
        for size, unit in [(self.sessions, self.everything), *([] if per is None else [(self.count, per)])]:
            now = size(unit & members, span)
            for users, other in references:
                then = size(unit & users, other)
                if then and (then >= _SMALLEST_REFERENCE * now or other == self.baseline):
                    among = (now, then) if size == self.sessions else (None, None)
                    totals = self.total(own, span, among[0]), self.total(measure & users, other, among[1])
                    found.append(Comparison.of(*totals, now / then))
        return found

    def since(self, cause: dict) -> Span:
        """The time that a cause is said to have lasted."""
        start, end = (
            pd.Timestamp(cause["onset"] or self.window[0]),
            pd.Timestamp(cause["end"] or self.window[1]),
        )
        return (start, end) if start < end else self.window

    def _alike(self, span: Span) -> list[Span]:
        return [*self.weeks_before(span), shifted(span, DAY * np.ceil((span[1] - span[0]) / DAY))]

    def _by_session(self, measure: np.ndarray, span: Span) -> np.ndarray:
        part = self.part(span)
        return np.unique(self._session[part][measure[part]], return_counts=True)[1]


def span_of(period: dict) -> Span:
    return pd.Timestamp(period["start"]), pd.Timestamp(period["end"])


def shifted(span: Span, lag: pd.Timedelta) -> Span:
    return span[0] - lag, span[1] - lag


def asserted(report: dict) -> list[dict]:
    """A candidate claims nothing."""
    return [each for each in report["causes"] if each["is_solid"]]
