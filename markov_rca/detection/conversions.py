"""Conversions as Bernoulli trials: which to watch, and how often each usually succeeds.

A trial begins when a user does `previous`, having done neither it nor `event` in the last half hour. It
succeeds if `event` follows within the horizon. Unlike a count, that rate has no daily shape to learn, and
the events in between do not disturb it.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from typing import NamedTuple

import numpy as np

from markov_rca.detection.counts import StoredArray
from markov_rca.markov.states import START, START_NAME
from markov_rca.markov.window import MISSING, Window
from markov_rca.values import ANY_EVENT, Span, duration_ns, to_ns

MEMORY = timedelta(minutes=30)  # with the horizon, all that a trial needs of the log before it
LONGEST_HORIZON = timedelta(minutes=15)

_MEMORY, _LONGEST = duration_ns(MEMORY), duration_ns(LONGEST_HORIZON)
_SHORTEST = duration_ns(timedelta(minutes=1))
_NEVER = np.iinfo(np.int64).max
_MOST_EVENTS, _MOST_SEGMENTS, _VALUES_EACH = 80, 24, 5
_PREDECESSORS = 2
_HORIZON_QUANTILE = 0.95
_LEAST_SHARE = 0.05
_FEWEST_SUCCESSES = 20
_HOUR = timedelta(hours=1)
_BLOCK = 6  # hours
_UNNOTICED = duration_ns(timedelta(seconds=2))  # users do not feel a step that is this much slower
_CHANCE_PEAK = 4.5  # about the highest that a sum gets by chance in those days
SHARES = np.array([0.1, 0.4, 0.75])  # the falls that are tested for, as what is left of the rate
_LEAST_DRIFT = 0.07
_MARGIN = 1.25  # standard deviations between the usual rate and the lowest that is still normal

Segment = tuple[str, str]  # an attribute and its value


class WatchedStep(NamedTuple):
    previous: str  # may be START_NAME
    event: str  # may be ANY_EVENT
    horizon: int = _LONGEST  # nanoseconds
    # Then only users who get there are trials, and they succeed if they take no longer than the horizon.
    is_timed: bool = False

    @property
    def subject(self) -> str:
        """The step that is in trouble if this falls."""
        return f"{self.previous} {ANY_EVENT}" if self.event == ANY_EVENT else self.event


class Trials(NamedTuple):
    rows: np.ndarray  # of the event that began each
    decided: np.ndarray  # when
    succeeded: np.ndarray


class TrialIndex:
    """A window's sample, indexed to find what follows what. It knows the trials decided in `span`."""

    def __init__(self, window: Window, span: Span) -> None:
        self.window, self.span, sample = window, span, window.sample
        self._state = {name: code for code, name in enumerate(window.states)}
        self._time, self._session = sample.time, sample.session
        self._waits: dict[tuple[str, str], tuple[np.ndarray, np.ndarray]] = {}
        is_start = sample.is_first | (np.diff(sample.time, prepend=0) > _MEMORY)
        # One clock for all sessions, on which each begins long after the one before has ended.
        self._clock = np.cumsum(np.where(is_start, 2 * _MEMORY, np.diff(sample.time, prepend=0)) // 1000)
        by_state = np.argsort(sample.state, kind="stable")
        self._rows = np.split(by_state, np.cumsum(np.bincount(sample.state, minlength=len(self._state)))[:-1])
        self._rows[START] = np.flatnonzero(is_start)
        self._firsts = [
            rows[(np.diff(self._clock[rows], prepend=-_MEMORY) > _MEMORY // 1000) & sample.inside[rows]]
            for rows in self._rows
        ]

    @property
    def starts(self) -> np.ndarray:
        """The rows at which the window's sessions begin."""
        return self._firsts[START]

    def waits(self, previous: str, event: str) -> tuple[np.ndarray, np.ndarray]:
        """The row that begins each trial, and the wait from it to the event, if that ever comes."""
        if (previous, event) not in self._waits:
            rows = self._firsts[self._state[previous]] if previous in self._state else self.starts[:0]
            # A session begins just before its first event.
            began = self._clock[rows] - (previous == START_NAME and event != ANY_EVENT)
            of_event = self._rows[self._state[event]] if event in self._state else rows[:0]
            clock = np.r_[-_MEMORY, self._clock if event == ANY_EVENT else self._clock[of_event], _NEVER]
            after = np.searchsorted(clock, began, "right")
            is_trial = (began - clock[after - 1] > _MEMORY // 1000) | (event == ANY_EVENT)
            wait = np.minimum(clock[after] - began, _MEMORY // 1000) * 1000
            self._waits[previous, event] = rows[is_trial], wait[is_trial]
        return self._waits[previous, event]

    def trials(self, conversion: WatchedStep) -> Trials:
        rows, wait = self.waits(conversion.previous, conversion.event)
        if not conversion.is_timed:
            return Trials(rows, self._time[rows] + conversion.horizon, wait <= conversion.horizon)
        rows, wait = rows[wait <= _LONGEST], wait[wait <= _LONGEST]
        return Trials(rows, self._time[rows] + wait, wait <= conversion.horizon)

    def tally(
        self, conversions: Sequence[WatchedStep], segments: Sequence[Segment], span: Span, step: timedelta
    ) -> np.ndarray:
        """(failures and successes, steps, conversions, everyone and segments), by when each was decided."""
        shape = 2, -(-span.length // step), len(conversions), 1 + len(segments)
        if not conversions:
            return np.zeros(shape)
        each = [self.trials(conversion) for conversion in conversions]
        rows, decided, succeeded = map(np.concatenate, zip(*each, strict=True))
        which = np.repeat(np.arange(len(each)), [len(trials.rows) for trials in each])
        inside = (decided >= to_ns(span.start)) & (decided < to_ns(span.end))
        steps, rows = (decided[inside] - to_ns(span.start)) // duration_ns(step), rows[inside]
        cells = [everyone := np.ravel_multi_index((succeeded[inside], steps, which[inside], 0), shape)]
        for name in {name for name, _ in segments}:
            values, codes = self._attribute(name)
            place = {value: column for column, (of, value) in enumerate(segments, 1) if of == name}
            column = np.array([place.get(value, 0) for value in values])[codes[rows]]
            cells.append((everyone + column)[column > 0])
        return np.bincount(np.concatenate(cells), minlength=np.prod(shape)).reshape(shape)

    @cached_property
    def reached(self) -> Counter[str]:
        return Counter({name: len(self._firsts[code]) for name, code in self._state.items()})

    @cached_property
    def followed(self) -> tuple[Counter[tuple[str, str]], Counter[tuple[str, str]]]:
        """For pairs of the commonest events: how often the second followed the first in time, and how
        often it had come already. Close enough to their trials to choose among them."""
        names = [name for name, _ in self.reached.most_common(2 * _MOST_EVENTS)]
        parts = [self._firsts[self._state[name]] for name in names]
        kind = np.repeat(np.arange(len(names)), [len(part) for part in parts])
        clock = self._clock[np.concatenate(parts)] - (np.array(names)[kind] == START_NAME)
        kind, clock = kind[order := np.argsort(clock, kind="stable")], clock[order]
        after, before = np.zeros((2, len(names), len(names)), int)
        first = np.arange(len(clock))
        for apart in range(1, len(names)):
            first = first[first + apart < len(clock)]
            first = first[clock[first + apart] - clock[first] <= _MEMORY // 1000]
            wait, one, other = clock[first + apart] - clock[first], kind[first], kind[first + apart]
            np.add.at(after, (one, other), (wait > 0) & (wait <= _LONGEST // 1000))
            np.add.at(before, (one, other), wait == 0)
            np.add.at(before, (other, one), 1)
            if not len(first):
                break

        def named(table: np.ndarray) -> Counter[tuple[str, str]]:
            return Counter({(names[i], names[j]): int(table[i, j]) for i, j in np.argwhere(table).tolist()})

        return named(after), named(before)

    @cached_property
    def segments(self) -> Counter[Segment]:
        """The sessions that begin with each common value."""
        found: Counter[Segment] = Counter()
        for name in self.window.sample.attributes:
            values, codes = self._attribute(name)
            sizes = np.bincount(codes[self.starts] % len(values))
            found.update({(name, values[code]): int(sizes[code]) for code in np.argsort(-sizes)[:20]})
        return found

    def _attribute(self, name: str) -> tuple[list[str], np.ndarray]:
        attribute = self.window.sample.attributes.get(name)
        if attribute is None:
            return [MISSING], np.full(len(self._time), -1)
        return [*attribute.values, MISSING], attribute.codes


@dataclass(frozen=True)
class Reference:
    """What is watched, and what is normal for it."""

    conversions: list[WatchedStep]
    segments: list[Segment]
    usual: StoredArray  # (conversions, everyone and segments) the rate of success
    # (failure and success, conversions, segments, shares) what each adds to the evidence of a fall to that
    # share. It is 0 where too little is known.
    weights: StoredArray


def fit_reference(
    days: Sequence[TrialIndex], kept: Iterable[tuple[str, str]] = (), ignored: Sequence[tuple[str, Span]] = ()
) -> Reference:
    """From recent days, oldest first. The pairs in `kept` are watched whether or not they are chosen, and
    `ignored` has the stretches that say nothing of what is normal for a subject."""
    pairs = dict.fromkeys([*_telling_pairs(days), *kept])
    conversions = [each for pair in pairs for each in _with_horizons(WatchedStep(*pair), days, ignored)]
    segments, blocks = _common_segments(days), []
    for day in days:
        span = day.span
        tally = day.tally(conversions, segments, span, _HOUR)
        starts = to_ns(span.start) + duration_ns(_HOUR) * np.arange(tally.shape[1])
        for column, conversion in enumerate(conversions):
            tally[:, _is_ignored(conversion, starts, starts + duration_ns(_HOUR), ignored), column] = 0
        blocks.append(tally)
    hourly = np.concatenate(blocks, axis=1)
    failures, successes = np.add.reduceat(hourly, np.arange(0, hourly.shape[1], _BLOCK), axis=1)
    usual, lowest = _normal_rates(successes, successes + failures)
    running = np.einsum("ohcs,ocsq->hcsq", hourly, ratios := _log_likelihood_ratios(lowest)).cumsum(axis=0)
    peak = (running - np.minimum.accumulate(running.clip(max=0))).max(axis=0)
    # Where even normal days gave more evidence than independent trials would, it counts for that much less.
    overdispersion = np.maximum(peak.max(axis=-1, keepdims=True) / _CHANCE_PEAK, 1)
    return Reference(conversions, segments, usual, ratios / overdispersion)


def _log_likelihood_ratios(lowest: np.ndarray) -> np.ndarray:
    """Of a fall to each share of the lowest normal rate, against none: for a failure, and for a success."""
    rate = lowest[..., None]
    return np.array([np.log1p(-SHARES * rate) - np.log1p(-rate), np.log(SHARES) * (rate > 0)])


def _telling_pairs(days: Sequence[TrialIndex]) -> list[tuple[str, str]]:
    """Each common event with the predecessors whose trials would soonest show that it had stopped."""
    reached, after, before = Counter[str](), Counter[tuple[str, str]](), Counter[tuple[str, str]]()
    for day in days:
        reached.update(day.reached)
        after.update(day.followed[0])
        before.update(day.followed[1])
    events = sorted(+reached, key=lambda name: (-reached[name], name))[:_MOST_EVENTS]

    def information(pair: tuple[str, str]) -> float:
        trials = max(reached[pair[0]] - before[pair], 1)
        return -trials * np.log1p(-min(after[pair] / trials, 0.9))

    pairs = [(event, ANY_EVENT) for event in events]
    for event in events:
        candidates = [(each, event) for each in events if after[each, event] >= _FEWEST_SUCCESSES]
        pairs += sorted(candidates, key=information, reverse=True)[:_PREDECESSORS]
    return pairs


def _with_horizons(
    conversion: WatchedStep, days: Sequence[TrialIndex], ignored: Sequence[tuple[str, Span]]
) -> list[WatchedStep]:
    """Long enough for nearly all who ever get there, and a timed one at their median."""
    parts = []
    for day in days:
        rows, wait = day.waits(conversion.previous, conversion.event)
        began = day.window.sample.time[rows]
        parts.append(wait[(wait <= _LONGEST) & ~_is_ignored(conversion, began, began, ignored)])
    if len(waits := np.sort(np.concatenate(parts))) < _FEWEST_SUCCESSES:
        return []
    median, most = (int(waits[int(share * len(waits))]) for share in (0.5, _HORIZON_QUANTILE))
    plain = conversion._replace(horizon=max(most, _SHORTEST))
    # The wait from a session's start says more of where users land than of any step.
    is_a_step = conversion.previous != START_NAME and conversion.event != ANY_EVENT
    return [plain, conversion._replace(horizon=median + _UNNOTICED, is_timed=True)] if is_a_step else [plain]


def _is_ignored(
    conversion: WatchedStep, starts: np.ndarray, ends: np.ndarray, ignored: Sequence[tuple[str, Span]]
) -> np.ndarray:
    mask = np.zeros(len(starts), bool)
    for subject, span in ignored:
        if subject == conversion.subject:
            mask |= (starts < to_ns(span.end)) & (ends > to_ns(span.start))
    return mask


def _common_segments(days: Sequence[TrialIndex]) -> list[Segment]:
    sizes, total = sum((day.segments for day in days), Counter[Segment]()), sum(len(d.starts) for d in days)
    taken: Counter[str] = Counter()
    common = []
    for segment in sorted(sizes, key=lambda each: (-sizes[each], each)):
        if _LEAST_SHARE <= sizes[segment] / total <= 1 - _LEAST_SHARE and taken[segment[0]] < _VALUES_EACH:
            taken[segment[0]] += 1
            common.append(segment)
    return common[:_MOST_SEGMENTS]


def _normal_rates(successes: np.ndarray, trials: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From (blocks, ...). The rate drifts between blocks, by a variance found by the method of moments."""
    total, all_trials = successes.sum(axis=0), trials.sum(axis=0)
    usual = (total + 0.5) / (all_trials + 1)
    expected = trials * usual
    pearson = ((successes - expected) ** 2 / np.maximum(expected, 1e-9)).sum(axis=0)
    by_chance = (1 - usual) * ((trials > 0).sum(axis=0) - 1)
    drift = np.maximum((pearson - by_chance) / (total + 100), 0) + _LEAST_DRIFT**2
    lowest = usual * np.exp(-_MARGIN * np.sqrt(drift + (1 - usual) / (total + 0.5)))
    return usual, np.where(total >= _FEWEST_SUCCESSES, lowest, 0)
