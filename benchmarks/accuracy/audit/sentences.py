"""What the sentences say: their numbers, times and traffic figures, and what they pass over."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from benchmarks.accuracy.audit.log import Log, Span, Z, asserted, shifted
from benchmarks.accuracy.sessions import DAY, GAP, MINUTE

_NUMBER = r"(?<![\w.,:])(\d[\d,]*)"
_ROUNDING = 0.05
_CLEAR_FALL = 0.25  # of the expected count
_SESSIONS_IN_A_HOLE = 20


def refuted(report: dict, log: Log) -> Iterator[str]:
    causes = asserted(report)
    yield from _numbers(report["summary"], report["causes"], report, log)
    for cause in causes:
        yield from _numbers(cause["summary"], [cause], report, log)
        yield from _clocks(cause, report, log)
        yield from _evidence(cause, log)
        if cause["kind"] == "traffic":
            yield from _traffic(cause, log)
        if cause["kind"] == "data_gap" and "no events" in cause["summary"] and cause["onset"]:
            onset = pd.Timestamp(cause["onset"]).ceil("min")
            if count := log.count(log.members(cause["segment"]), (onset, onset + MINUTE)):
                yield f"gap: the minute from {onset:%H:%M} has {count:,} events"
    if report["verdict"] == "cause_found" and not (report["causes"] and report["causes"][0]["is_solid"]):
        yield "verdict: a cause is found, but the first is not solid"
    if report["verdict"] == "no_clear_cause":
        yield from _passed_over(report, log)


def _number(text: str) -> float:
    return float(text.replace(",", ""))


def _numbers(text: str, causes: list[dict], report: dict, log: Log) -> Iterator[str]:
    """A count of an event is one of the report's fields for it, or its count in a period."""
    for event in {each["from"] for each in report["transitions"] if each["from"] in text}:
        name = re.escape(event)
        impacts = [each for cause in causes for each in cause["impact"] if each["event"] == event]
        fields = [*impacts, *(each for each in report["incident"]["anomalies"] if each["event"] == event)]
        known = [
            abs(each.get(key) or 0)
            for each in fields
            for key in ("change", "low", "high", "expected", "observed")
        ]
        known += [
            abs(each["observed"] - each["expected"])
            for each in fields
            if each.get("expected") and each.get("observed") is not None
        ]
        known += [log.count(log.named(event), span) for span in (log.window, log.baseline)]
        known += [abs(known[-1] - known[-2])]
        for pattern in (rf"{_NUMBER} (?:fewer |more )?{name} events", rf" in {name}, about {_NUMBER} events"):
            for number in map(_number, re.findall(pattern, text)):
                if not any(abs(number - each) <= 1 + _ROUNDING * each for each in known):
                    yield f"sentence: {number:,.0f} {event} is none of the report's figures"
        for share, way in re.findall(
            rf"explains (all|\d+)%? of the (drop|fall|rise) in {name}[,.;](?!\S)", text
        ):
            share = 1 if share == "all" else int(share) / 100
            if not any(abs(share - (each["share"] or 0)) <= 0.011 for each in impacts):
                yield f"sentence: no cause explains {share:.0%} of the change in {event}"
            found = log.comparisons(log.named(event), log.window)
            if all(each.change <= 0 if way == "rise" else each.change >= 0 for each in found):
                yield f"sentence: there is no {way} in {event}"


def _clocks(cause: dict, report: dict, log: Log) -> Iterator[str]:
    moments = [cause["onset"], cause["end"], *(each.get("since") for each in cause["impact"])]
    moments += [] if cause["onset"] else [log.window[0]]
    known = {f"{pd.Timestamp(each).tz_convert(report['timezone']):%H:%M}" for each in moments if each}
    for clock in re.findall(r"(?:since|from) (?:about |\w{3} )*(\d\d:\d\d)", cause["summary"]):
        if clock not in known:
            yield f"sentence: {clock} is not the onset of {cause['kind']}"


def _evidence(cause: dict, log: Log) -> Iterator[str]:
    against = rf", against {_NUMBER} in the baseline"
    for text in cause["evidence"]:
        if match := re.match(rf"(.+) was logged {_NUMBER} times{against}", text):
            measure = log.named(match[1])
        elif match := re.match(rf"(){_NUMBER} sessions began in the window{against}", text):
            measure = log.rows["opens"].to_numpy()
        else:
            continue
        counts = [log.count(measure, span) for span in (log.window, log.baseline)]
        if counts != [_number(match[2]), _number(match[3])]:
            yield f"sentence: the counts are {counts[0]:,} and {counts[1]:,}, in {text!r}"


def _traffic(cause: dict, log: Log) -> Iterator[str]:
    """The stated change in sessions lies among those against the earlier weeks and the day before."""
    match = re.search(r"\b(up|down) (?:by |about )*(\d[\d,.]*)(%|-fold)", cause["summary"])
    if not match:
        return
    sign, size = 1 if match[1] == "up" else -1, _number(match[2])
    stated = size**sign if match[3] == "-fold" else 1 + sign * size / 100
    begins = log.rows["opens"].to_numpy() & log.members(cause["segment"])
    if cause["event"]:
        begins &= log.named(cause["event"])
    since = log.since(cause)
    counts = [
        _covered(begins, span, other, log)
        for span in {since, (max(since[0], log.window[0]), max(since[1], log.window[0]))}
        for other in (*log.weeks_before(span), shifted(span, DAY))
    ]
    counts = np.array([each for each in counts if sum(each)]).reshape(-1, 2) + 0.5
    if not len(counts):
        return
    ratios = counts[:, 0] / counts[:, 1]
    reach = np.exp(Z * np.sqrt((1 / counts).sum(axis=1)))
    if not (ratios / reach).min() - 0.01 <= stated <= (ratios * reach).max() * (1 + _ROUNDING):
        yield f"traffic: it is {match[0]}, but sessions are {ratios.min():.2f} to {ratios.max():.2f} of usual"


def _covered(begins: np.ndarray, span: Span, other: Span, log: Log) -> tuple[int, int]:
    """The sessions of both periods, outside the holes of the earlier."""
    now, lag = log.count(begins, span), span[0] - other[0]
    if not log.count(log.everything, other):
        return 0, 0
    times = pd.concat([pd.Series(other[:1]), log.during(other)["timestamp"], pd.Series(other[1:])])
    times = times.reset_index(drop=True)
    for last in np.flatnonzero(times.diff() > GAP):
        hole = (times[last - 1] + lag, times[last] + lag)
        if log.sessions(log.everything, hole) >= _SESSIONS_IN_A_HOLE:
            now -= log.count(begins, hole)
    return now, log.count(begins, other)


def _passed_over(report: dict, log: Log) -> Iterator[str]:
    """With no cause, the summary still names an alerted event or a goal that clearly fell."""
    alerted = [each["event"] for each in report["incident"]["anomalies"]]
    fallen = {}
    for event in dict.fromkeys([*alerted, *log.goals]):
        visits = log.named(event)
        found = [log.against(visits, log.window, each) for each in log.weeks_before(log.window)]
        if event not in alerted:  # nobody asked about it, so any comparison may clear it
            found = log.comparisons(visits, log.window)
        if found and all(each.most < 0 and each.change < -_CLEAR_FALL * each.expected for each in found):
            fallen[event] = found[0]
    is_stated = any(event in report["summary"] for event in fallen)
    if fallen and (not is_stated or "nothing stands out" in report["summary"].lower()):
        event, comparison = next(iter(fallen.items()))
        yield f"nothing stands out: {event} came to {comparison}"
