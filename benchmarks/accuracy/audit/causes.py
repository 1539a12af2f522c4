"""Did what a cause says happen: did its step fall, its new name appear, its waits grow?"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from benchmarks.accuracy.audit.log import EXIT, Comparison, Log, Z, asserted

_FALLING = ("blocked", "broken_link", "error", "tracking_lost", "renamed")
_ABSENT = 0.05  # of a name's count, at most, before it was new
_DRIFT = 0.05  # of a count, from week to week
_QUICK = 1.5  # seconds, for a repeat to be a duplicate


@dataclass(frozen=True)
class Sign:
    """A count that must have moved, if the cause is true."""

    text: str
    measure: np.ndarray
    direction: int
    per: np.ndarray | None = None


def refuted(report: dict, log: Log) -> Iterator[str]:
    for cause in asserted(report):
        yield from _moved(cause, log)
        yield from _newcomer(cause, log)
        if cause["kind"] in ("blocked", "tracking_lost", "renamed") and cause["event"] and not cause["route"]:
            yield from _held(cause, log)


def signs(cause: dict, log: Log) -> list[Sign]:
    """Any one of them bears the cause out."""
    kind, event = cause["kind"], cause["event"]
    route = cause["route"] or [cause["related_event"]] * (kind == "broken_link")
    visits = log.named(event) if event else log.everything
    if route:
        visits = visits & log.after(route)
    goes_on = Sign(
        "steps after it", visits & ~log.named(EXIT, cause["related_event"], column="next"), -1, visits
    )
    if kind in _FALLING and event:
        ways_in = log.rows.loc[visits, "previous"].value_counts().index[:1]
        count = Sign("its count", visits, -1, log.after(route, back=0) if route else log.named(*ways_in))
        # An error may also follow its step.
        return [count, goes_on] if kind == "error" else [count]
    if kind == "dead_end":
        return [goes_on]
    if kind == "duplicate":
        is_quick = log.rows.groupby(["session", "event"])["timestamp"].diff().dt.total_seconds() <= _QUICK
        return [Sign("its quick repeats", visits & is_quick.to_numpy(), 1, visits)]
    if kind == "looping":
        return [Sign("its repeats", visits & log.rows.duplicated(["session", "event"]).to_numpy(), 1, visits)]
    if kind == "slow":
        return [_long_waits(log, visits, side) for side in ("wait", "next_wait")]
    if kind == "other" and "unusually common" in cause["summary"]:
        return [Sign("its count", visits, 1)]
    return []


def _long_waits(log: Log, visits: np.ndarray, side: str) -> Sign:
    waits = log.rows[side]
    usual = waits.iloc[log.part(log.baseline)][visits[log.part(log.baseline)]].median()
    is_long = (waits > np.nan_to_num(usual)).to_numpy()
    return Sign("its long waits", visits & is_long, 1, visits & waits.notna().to_numpy())


def _moved(cause: dict, log: Log) -> Iterator[str]:
    found = [
        (sign, each)
        for sign in signs(cause, log)
        for each in log.comparisons(sign.measure, log.since(cause), cause["segment"], sign.per)
    ]
    if found and not any(_bears_out(cause, sign, each) for sign, each in found):
        sign, best = max(found, key=lambda pair: pair[0].direction * pair[1].change / pair[1].error)
        yield f"step: {cause['event'] or 'every step'} is {cause['kind']}, but {sign.text} came to {best}"


def _bears_out(cause: dict, sign: Sign, comparison: Comparison) -> bool:
    """It moved the right way; and if it fell, by half of the stated strength, give or take noise."""
    moved = sign.direction * comparison.change
    # Only a steady fault is at its strength all the time.
    share = (cause["strength"] or 0) / (2 if cause.get("course", "step") == "step" else 4)
    return moved > 0 and (sign.direction > 0 or moved + Z * comparison.error >= share * comparison.expected)


def _held(cause: dict, log: Log) -> Iterator[str]:
    """A step whose count is as high as ever is not missing. A new name takes only the old one's count."""
    event, kind, span = cause["event"], cause["kind"], log.since(cause)
    found = log.plain_comparisons(log.named(event), span, cause["segment"])
    if found and (best := min(found, key=lambda each: each.change)).observed >= max(1, best.expected):
        yield f"step: {event} is {kind}, but its count came to {best}"
    if kind == "renamed":
        found = log.comparisons(log.named(event, cause["related_event"]), span, cause["segment"])
        if found and (best := min(found, key=lambda each: each.least)).least > _DRIFT * best.expected:
            yield f"new name: {event} is renamed, but both names came to {best}"


def _newcomer(cause: dict, log: Log) -> Iterator[str]:
    kind, name, span = cause["kind"], cause["related_event"], log.since(cause)
    if kind == "renamed" and name is None:
        names = [set(log.during(each)["event"].unique()) for each in (span, log.baseline)]
        if names[0] <= names[1]:
            yield "new name: events are renamed, but no name is new"
    elif kind in ("renamed", "inserted", "error") and name is not None:
        found = log.comparisons(log.named(name), span, cause["segment"])
        least = min(found, key=lambda each: each.expected, default=None)
        if least and least.expected >= least.observed * (_ABSENT if kind == "renamed" else 1):
            yield f"new name: {cause['event']} is {kind}, but {name} came to {least}"
