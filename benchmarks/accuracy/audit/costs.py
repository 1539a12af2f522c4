"""Is each loss one that the counts allow, and was nothing lost where a report says so?"""

import re
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pandas as pd

from benchmarks.accuracy.audit.log import Log, Span, Z, asserted
from benchmarks.accuracy.sessions import in_segment

_NOTHING_LOST = re.compile(r"\b(nothing|none|no \w+)\b[\w ]{0,20}\blost\b|\bno (\w+ )?loss\b", re.IGNORECASE)


def refuted(report: dict, log: Log) -> Iterator[str]:
    causes, by_event = asserted(report), defaultdict(list)
    for cause in causes:
        for impact in cause["impact"]:
            by_event[impact["event"]].append(impact)
            yield from _size(cause, impact, log)
            yield from _observed(cause, impact, log, report["window"]["sampled_share"])
    for event, impacts in by_event.items():
        yield from _together(event, impacts, log)
    for cause in causes:
        if _NOTHING_LOST.search(cause["summary"]):
            for goal in log.goals:
                # Another cause may own the loss.
                if not any(each["change"] < 0 and each["is_real"] for each in by_event.get(goal, [])):
                    yield from _nothing_lost(cause, goal, causes, log)


def _counted(impact: dict, log: Log) -> Span:
    return pd.Timestamp(impact.get("since") or log.window[0]), log.window[1]


def _size(cause: dict, impact: dict, log: Log) -> Iterator[str]:
    """The end of its interval that is nearest to nothing must be within reach of some comparison."""
    event, change = impact["event"], impact["change"]
    if not impact["low"] <= change <= impact["high"]:
        yield f"cost: {change:+,.0f} {event} is outside its own interval"
    whole = _counted(impact, log)
    # The rest of the window only adds noise, and what other causes did.
    spans = {whole, (max(whole[0], log.since(cause)[0]), whole[1])}
    found = [each for span in spans for each in log.comparisons(log.named(event), span, cause["segment"])]
    if found and impact["high"] < min(0, (best := min(found, key=lambda each: each.least)).least):
        yield f"cost: {cause['kind']} took {-change:,.0f} {event}, but that came to {best}"
    if found and impact["low"] > max(0, (best := max(found, key=lambda each: each.most)).most):
        yield f"cost: {cause['kind']} added {change:,.0f} {event}, but that came to {best}"


def _observed(cause: dict, impact: dict, log: Log, sampled_share: float) -> Iterator[str]:
    if (observed := impact.get("observed")) is None:
        return
    segment, visits = cause["segment"], log.named(impact["event"])
    by_row = in_segment(log.rows, segment).to_numpy()
    counts = [log.count(visits & each, _counted(impact, log)) for each in (by_row, log.members(segment))]
    _, variance = log.total(visits & log.members(segment), _counted(impact, log))
    noise = Z * np.sqrt(variance * (1 / sampled_share - 1)) + 0.5
    if not min(counts) - noise <= observed <= max(counts) + noise:
        yield f"observed: {impact['event']} was logged {counts[0]:,} times, not {observed:,.0f}"
    if impact.get("expected") is not None and -impact["change"] > impact["expected"] + 1:
        yield f"cost: {-impact['change']:,.0f} {impact['event']} lost, of {impact['expected']:,.0f} expected"


def _together(event: str, impacts: list[dict], log: Log) -> Iterator[str]:
    """No loss counts twice."""
    if (shares := sum(each["share"] or 0 for each in impacts)) > 1.01:
        yield f"shares: the causes explain {shares:.0%} of the change in {event}"
    if len(impacts) > 1:
        span = min(_counted(each, log) for each in impacts)
        best = min(log.comparisons(log.named(event), span), key=lambda each: each.least, default=None)
        if best and sum(each["high"] for each in impacts) < min(0, best.least):
            lost = -sum(each["change"] for each in impacts)
            yield f"cost: the causes took {lost:,.0f} {event} between them, but that came to {best}"


def _nothing_lost(cause: dict, goal: str, causes: list[dict], log: Log) -> Iterator[str]:
    """A goal's new name counts as the goal. One that is not logged cannot be counted."""
    of_the_goal = [each for each in causes if each["event"] in (goal, None)]
    new_names = [each["related_event"] for each in of_the_goal if each["kind"] == "renamed"]
    if None in new_names or any(each["kind"] == "tracking_lost" for each in of_the_goal):
        return
    found = log.comparisons(log.named(goal, *new_names), log.since(cause), cause["segment"])
    if found and (best := max(found, key=lambda each: each.most)).most < 0:
        yield f"nothing lost: {cause['event'] or 'every step'} is {cause['kind']}, but {goal} came to {best}"
