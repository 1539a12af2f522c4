"""Did a cause begin when the report says?"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import pandas as pd

from benchmarks.accuracy.audit.causes import Sign, signs
from benchmarks.accuracy.audit.log import Log, Span, Z, asserted, shifted
from benchmarks.accuracy.sessions import DAY, HOUR, MINUTE

_IMPOSSIBLE = 1e-4  # the chance of so many sessions with no error
_MANY_SESSIONS = 10
_BEFORE = 3 * HOUR


def refuted(report: dict, log: Log) -> Iterator[str]:
    for cause in asserted(report):
        if cause["onset"] is not None:
            onset = pd.Timestamp(cause["onset"])
            if not onset < pd.Timestamp(cause["end"] or log.window[1]) <= log.window[1]:
                yield f"onset: {cause['kind']} began at {onset:%H:%M}, after its end or the window's"
                continue
            if cause["preexisting"] and onset >= log.window[0]:
                yield f"onset: {cause['kind']} is preexisting, but began at {onset:%H:%M}"
            if cause["kind"] in ("error", "renamed", "inserted") and cause["related_event"]:
                yield from _first_newcomer(cause, onset, log, report["window"]["sampled_share"])
        yield from _turn(cause, log)


def _is_open_ended(cause: dict) -> bool:
    return cause["preexisting"] or "or earlier" in cause["summary"]


def _first_newcomer(cause: dict, onset: pd.Timestamp, log: Log, sampled_share: float) -> Iterator[str]:
    """An event that was never logged before dates its cause."""
    name, members, end = cause["related_event"], log.members(cause["segment"]), log.since(cause)[1]
    is_new = log.named(name) & members
    times = log.rows["timestamp"][is_new]
    if times.empty or not min(onset, log.window[0]) - DAY <= (first := times.iloc[0]) < end:
        return
    tries = is_new | (log.named(cause["event"]) & members & log.after(cause["route"] or []))
    share = log.sessions(is_new, (first, end)) / log.sessions(tries, (first, end))
    spared = log.sessions(tries, (onset + MINUTE, first)) * sampled_share
    is_early = cause.get("course") != "ramp" and (1 - 0.9 * share) ** spared < _IMPOSSIBLE
    is_late = log.sessions(is_new, (first, onset - MINUTE)) * sampled_share >= _MANY_SESSIONS
    if is_early or (is_late and not _is_open_ended(cause)):
        yield f"onset: {cause['kind']} began at {onset:%H:%M}, but the first {name} is at {first:%H:%M}"


def _turn(cause: dict, log: Log) -> Iterator[str]:
    """The hours before an onset are healthy. Those before the window are not, if the cause is older."""
    is_old = cause["onset"] is None and cause["preexisting"]
    if not is_old and (cause["onset"] is None or _is_open_ended(cause)):
        return
    after, members = log.since(cause), log.members(cause["segment"])
    before = (after[0] - _BEFORE, after[0])
    verdicts = []
    for sign in _signs(cause, log):
        (earlier, error), (later, later_error) = (
            _shift(sign, members, each, log) for each in (before, after)
        )
        if later > Z * later_error:
            error = np.hypot(error, later_error)
            is_new, was_there = earlier + Z * error < later / 2, earlier - Z * error > later / 2
            verdicts.append(is_new if is_old else was_there and later - earlier < 2 * error)
    if verdicts and all(verdicts):
        was = "healthy" if is_old else "no different"
        yield f"onset: {cause['kind']} is misdated: all was {was} before {after[0]:%H:%M}"


def _signs(cause: dict, log: Log) -> list[Sign]:
    if cause["kind"] == "traffic" and cause["event"] is None:
        return [Sign("sessions", log.rows["opens"].to_numpy(), direction) for direction in (1, -1)]
    return signs(cause, log)


def _shift(sign: Sign, members: np.ndarray, span: Span, log: Log) -> tuple[float, float]:
    """How far the count moved its way from the baseline's week, as a share of the larger; and its error."""
    other = shifted(span, log.window[0] - log.baseline[0])
    thirds = [part for each in (span, other) for part in pairwise(pd.date_range(*each, periods=4))]
    if not all(log.count(log.everything, each) for each in thirds):  # the log does not cover them
        return np.nan, np.nan
    counts, variances = np.array([log.total(sign.measure & members, each) for each in (span, other)]).T + 1
    sizes = [1 if sign.per is None else log.count(sign.per & members, each) + 1 for each in (span, other)]
    now, then = counts / sizes
    error = min(now, then) * np.sqrt((variances / counts**2).sum())
    return sign.direction * (now - then) / max(now, then), error / max(now, then)
