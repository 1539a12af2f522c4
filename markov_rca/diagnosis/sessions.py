"""The sessions of the window and of its controls as one table, all cut alike."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from markov_rca.diagnosis import constants
from markov_rca.diagnosis.evidence import BASELINE, LEAD_UP, WINDOW, Evidence
from markov_rca.markov.states import EXIT, START
from markov_rca.markov.window import ID, MISSING, Sample
from markov_rca.values import MINUTE_NS, SECOND_NS, duration_ns, to_ns

REPEAT_NS = 3 * SECOND_NS // 2
_REPEAT_REACH = 8  # how many events may lie between an event and its repeat
_MOST_CONTROL_EVENTS = 240_000  # more would add time, not power
_MOST_ATTRIBUTES, _MOST_VALUES, _MOST_PROPERTY_VALUES = 16, 200, 50
_FEWEST_USERS = 15  # a rarer value is never named, so that no report points at a person


@dataclass(frozen=True)
class Rows:
    """Events, session after session. Every array is (rows,)."""

    session: np.ndarray
    state: np.ndarray
    time: np.ndarray  # nanoseconds from the window's start, or from the same hour of an earlier week
    copies: np.ndarray  # how often it was logged within a moment
    origin: np.ndarray  # the row of `Sessions.rows` that it is, or that an edit put it beside

    def __len__(self) -> int:
        return len(self.state)

    def __getitem__(self, rows: np.ndarray | slice) -> Rows:
        return Rows(
            self.session[rows], self.state[rows], self.time[rows], self.copies[rows], self.origin[rows]
        )

    @cached_property
    def is_first(self) -> np.ndarray:
        is_first = np.ones(len(self), dtype=bool)
        np.not_equal(self.session[1:], self.session[:-1], out=is_first[1:])
        return is_first

    @cached_property
    def is_last(self) -> np.ndarray:
        return np.append(self.is_first[1:], True)[: len(self)]

    @cached_property
    def previous(self) -> np.ndarray:
        return self.before(self.state, START)

    @cached_property
    def following(self) -> np.ndarray:
        return np.where(self.is_last, EXIT, np.append(self.state[1:], self.state[:1]))

    @cached_property
    def wait(self) -> np.ndarray:
        """Seconds since the event before."""
        return (self.time - self.before(self.time, self.time)) / SECOND_NS

    def before(self, values: np.ndarray, at_start: np.ndarray | int) -> np.ndarray:
        """The value of the row before, within the session."""
        return np.where(self.is_first, at_start, np.concatenate([values[:1], values[:-1]]))

    def running(self, is_marked: np.ndarray) -> np.ndarray:
        """How many rows of the session are marked, up to and with each."""
        total = np.cumsum(is_marked)
        return total - np.maximum.accumulate((total - is_marked) * self.is_first)


@dataclass(frozen=True)
class Categorical:
    """The code one past the last value stands for all the values that are too rare to name."""

    values: tuple[str, ...]
    codes: np.ndarray


@dataclass(frozen=True)
class Sessions:
    """Period after period. Arrays are (sessions,)."""

    states: tuple[str, ...]
    rows: Rows
    period: np.ndarray
    is_control: np.ndarray
    attributes: dict[str, Categorical]  # of users; their codes are (sessions,)
    properties: dict[str, Categorical]  # of events, each kept until the next; their codes are (rows,)
    sampled_share: np.ndarray  # (periods,) of the users
    first_rows: np.ndarray  # (the window's sessions,) where each begins in the window's sample
    is_covered: np.ndarray  # (periods, the window's minutes) False in a hole of the log

    def __len__(self) -> int:
        return len(self.period)

    @property
    def minutes(self) -> int:
        return self.is_covered.shape[1]

    @cached_property
    def bounds(self) -> np.ndarray:
        """(sessions + 1,) where each one's rows begin."""
        return np.append(np.flatnonzero(self.rows.is_first), len(self.rows))

    @cached_property
    def entry(self) -> np.ndarray:
        return self.rows.state[self.bounds[:-1]]

    @cached_property
    def first_minute(self) -> np.ndarray:
        return self.rows.time[self.bounds[:-1]] // MINUTE_NS

    @cached_property
    def last_minute(self) -> np.ndarray:
        return self.rows.time[self.bounds[1:] - 1] // MINUTE_NS

    @cached_property
    def in_window(self) -> np.ndarray:
        return self.period == WINDOW

    @cached_property
    def in_weeks(self) -> np.ndarray:
        return self.period >= BASELINE

    @cached_property
    def is_comparable(self) -> np.ndarray:
        """It began at a time that the baseline covers too."""
        return self.is_covered[BASELINE][self.first_minute % self.minutes]

    @cached_property
    def has_day_before(self) -> bool:
        """Some of the lead-up is a control, so a change since last week is not taken for a new one."""
        return bool((self.is_control & ~self.in_weeks).sum() >= min(0.1 * self.in_window.sum(), 100))

    @cached_property
    def is_batched(self) -> np.ndarray:
        """(states,) it often shares its timestamp with other events."""
        is_tied = (self.rows.wait == 0) & ~self.rows.is_first
        ties = np.bincount(self.rows.state, is_tied | np.roll(is_tied, -1), len(self.states))
        return ties > 0.05 * np.bincount(self.rows.state, minlength=len(self.states))

    @cached_property
    def ties_are_by_name(self) -> bool:
        """Events of one timestamp come in the order of their names, unless the log numbers them."""
        rows = self.rows
        return not ((rows.wait == 0) & ~rows.is_first & (rows.state < rows.previous)).any()

    @cached_property
    def profile(self) -> np.ndarray:
        """0, 1, 2, ... Sessions of one profile agree in every attribute."""
        profile = np.zeros(len(self), dtype=np.intp)
        for attribute in self.attributes.values():
            key = profile * (len(attribute.values) + 1) + attribute.codes
            profile = (np.cumsum(np.bincount(key) > 0) - 1)[key]
        return profile

    @cached_property
    def profile_codes(self) -> dict[str, np.ndarray]:
        """(profiles,) for each attribute."""
        example = np.zeros(self.profile.max(initial=-1) + 1, dtype=np.intp)
        example[self.profile] = np.arange(len(self))
        return {name: attribute.codes[example] for name, attribute in self.attributes.items()}

    def rows_of(self, sessions: np.ndarray) -> Rows:
        """With the sessions numbered 0, 1, 2, ..."""
        lengths = self.bounds[sessions + 1] - self.bounds[sessions]
        number = np.repeat(np.arange(len(sessions)), lengths)
        at = (self.bounds[sessions] - np.cumsum(lengths) + lengths)[number] + np.arange(len(number))
        return Rows(number, self.rows.state[at], self.rows.time[at], self.rows.copies[at], at)


def build_sessions(evidence: Evidence, is_covered: np.ndarray, bots: Mapping[int, np.ndarray]) -> Sessions:
    """A window's edges and holes cut sessions short, so the controls are cut at the same places.

    For that, the lead-up is divided into stretches of the window's length. `bots` marks users by period.
    """
    periods, length = evidence.periods, duration_ns(evidence.window.span.length)
    controls = sum(len(each.sample) for period, each in periods.items() if period != WINDOW)
    control_share = min(1.0, _MOST_CONTROL_EVENTS / max(controls, 1))
    holes_so_far = np.cumsum(~is_covered[WINDOW])
    sampled_share = np.ones(len(is_covered))
    parts, kept = [], []
    for number, window in periods.items():
        sample, share = window.sample, 1.0 if number == WINDOW else control_share
        sampled_share[number] = sample.fraction * share
        time = sample.time - to_ns((evidence.window if number == LEAD_UP else window).span.start)
        stretch, offset = np.divmod(time, length)
        minute = offset // MINUTE_NS
        # Users are numbered by a hash, so the first of them are a fair sample.
        is_kept = (
            sample.inside
            & (time < length)
            & (sample.user < share * len(bots[number]))
            & ~bots[number][sample.user]
        )
        rows, copies = _without_repeats(sample, np.flatnonzero(is_kept & is_covered[WINDOW][minute]))
        opens = np.ones(len(rows), dtype=bool)
        opens[1:] = np.diff([sample.session[rows], stretch[rows], holes_so_far[minute[rows]]]).any(axis=0)
        parts.append((opens, sample.state[rows], time[rows], copies, np.full(opens.sum(), number)))
        kept.append((sample, rows, opens))

    opens, state, time, copies, period = (np.concatenate(column) for column in zip(*parts, strict=True))
    table = Rows(np.cumsum(opens) - 1, state, time, copies, np.arange(len(state)))
    is_control = (period >= BASELINE) | (period == LEAD_UP) & _is_calm(time[table.is_last], evidence)
    attributes, properties = _attributes_and_properties(kept, {ID, evidence.value})
    in_window = period[table.session] == WINDOW
    attributes = _most_changed(attributes, table.session, table, in_window)
    properties = _most_changed(properties, table.origin, table, in_window)
    for attribute in attributes.values():
        # A new version cannot vouch for itself: what is wrong with it was wrong from its first session.
        in_weeks, in_lead_up = (
            np.bincount(attribute.codes, each, len(attribute.values) + 1)
            for each in (period >= BASELINE, period == LEAD_UP)
        )
        is_new = in_weeks * (period == LEAD_UP).sum() < 0.05 * in_lead_up * (period >= BASELINE).sum()
        is_control &= (
            (period != LEAD_UP)
            | ~is_new[attribute.codes]
            | (in_lead_up[is_new].sum() > 0.9 * in_lead_up.sum())
        )
    states, first_rows = evidence.window.states, kept[WINDOW][1][kept[WINDOW][2]]
    return Sessions(
        states, table, period, is_control, attributes, properties, sampled_share, first_rows, is_covered
    )


def _is_calm(time: np.ndarray, evidence: Evidence) -> np.ndarray:
    """Outside the lead-up's alerts, and the time before any alert in which its fault may already run."""
    start, lead = to_ns(evidence.window.span.start), constants.LATEST_ALERT_MINUTES * MINUTE_NS
    is_calm = time < -lead
    for alert in evidence.lead_up_anomalies:
        is_calm &= (time < to_ns(alert.start) - start - lead) | (time >= to_ns(alert.end) - start)
    return is_calm


def _without_repeats(sample: Sample, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows that repeat no event of a moment before, and how often each was logged."""
    time, session, state = sample.time[rows], sample.session[rows], sample.state[rows]
    first = np.arange(len(rows))
    near = np.flatnonzero((np.diff(time) <= REPEAT_NS) & (np.diff(session) == 0)) + 1
    for back in range(1, _REPEAT_REACH + 1):
        near = near[near >= back]
        near = near[(time[near] - time[near - back] <= REPEAT_NS) & (session[near] == session[near - back])]
        repeats = near[state[near] == state[near - back]]
        first[repeats] = repeats - back
    while (first[first] != first).any():
        first = first[first]
    copies = np.bincount(first, minlength=len(rows))
    return rows[copies > 0], copies[copies > 0]


def _attributes_and_properties(
    kept: list[tuple[Sample, np.ndarray, np.ndarray]], unwanted: set[str | None]
) -> tuple[dict[str, Categorical], dict[str, Categorical]]:
    """An attribute is known from a session's start and stays. A property comes with a step."""
    sizes: dict[str, int] = {}
    for sample, _, _ in kept:
        sizes |= {name: max(len(each.values), sizes.get(name, 0)) for name, each in sample.attributes.items()}
    attributes, properties = {}, {}
    for name in sorted(sizes.keys() - unwanted):
        if _describes_users(next(sample for sample, _, _ in kept if name in sample.attributes), name):
            attributes[name] = _categorical(name, [(sample, rows[opens]) for sample, rows, opens in kept])
        elif sizes[name] <= _MOST_PROPERTY_VALUES:
            properties[name] = _categorical(name, [(sample, rows) for sample, rows, _ in kept])
    return {name: each for name, each in attributes.items() if np.ptp(each.codes)}, properties


def _most_changed(
    columns: dict[str, Categorical], at: np.ndarray, rows: Rows, in_window: np.ndarray
) -> dict[str, Categorical]:
    """Of too many, those with the value whose share of some event differs most from the controls'.

    `at` is where each row finds its code, and `in_window` is by row too.
    """

    def change(name: str) -> float:
        shape = (2, rows.state.max() + 1, len(columns[name].values) + 1)
        cell = np.ravel_multi_index((in_window, rows.state, columns[name].codes[at]), shape)
        before, now = np.bincount(cell, minlength=np.prod(shape)).reshape(shape)
        expected = (
            (before + now) * now.sum(axis=1, keepdims=True) / (before + now + 1e-9).sum(axis=1, keepdims=True)
        )
        return float(((now - expected) ** 2 / (expected + 5)).max())

    if len(columns) <= _MOST_ATTRIBUTES:
        return columns
    return {name: columns[name] for name in sorted(sorted(columns, key=change)[-_MOST_ATTRIBUTES:])}


def _describes_users(sample: Sample, name: str) -> bool:
    codes, is_first = sample.attributes[name].codes[:20_000], sample.is_first[:20_000]
    known = np.flatnonzero(codes >= 0)
    is_same_session = np.diff(sample.session[known], prepend=-1) == 0
    changes = (is_same_session[1:] & (np.diff(codes[known]) != 0)).sum()
    come_late = (~is_same_session & ~is_first[known]).sum()
    return bool(changes <= 0.1 * is_same_session.sum() and come_late <= 0.3 * (~is_same_session).sum())


def _categorical(name: str, periods: list[tuple[Sample, np.ndarray]]) -> Categorical:
    """The value at each of the rows, or else the last one of its session before it."""
    code_of, codes, users = {MISSING: 0}, [], []
    for sample, rows in periods:
        own = np.zeros(len(rows), dtype=np.intp)
        if attribute := sample.attributes.get(name):
            latest = rows
            if (attribute.codes[rows] < 0).any():
                is_set = (attribute.codes >= 0) | sample.is_first
                latest = np.maximum.accumulate(np.arange(len(sample)) * is_set)[rows]
            recoded = [code_of.setdefault(value, len(code_of)) for value in attribute.values]
            own = np.array([*recoded, 0])[attribute.codes[latest]]
        codes.append(own)
        users.append(own[(np.diff(sample.user[rows], prepend=-1) != 0) | (np.diff(own, prepend=-1) != 0)])
    counts, names = np.bincount(np.concatenate(users), minlength=len(code_of)), list(code_of)
    commonest = np.argsort(-counts, kind="stable")[:_MOST_VALUES]
    named = sorted(commonest[counts[commonest] >= _FEWEST_USERS].tolist(), key=names.__getitem__)
    final = np.full(len(names), len(named))
    final[named] = np.arange(len(named))
    return Categorical(tuple(names[code] for code in named), final[np.concatenate(codes)])
