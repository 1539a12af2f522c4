"""Other ways to notice a fault. Each gives the times at which it would have raised an alarm."""

import json
import subprocess
import sys
import tempfile
from datetime import timedelta
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.accuracy.sessions import in_sessions
from benchmarks.detection.cases import WEEK, Case, untouched
from markov_rca.incidents import group_anomalies
from tests.support.counts import HOUR, SiteCounts, hourly

# Its anomalies are dated back, so the log is cut ever shorter to find when the first was known.
_RELEASED = """
import bisect, json, sys, pandas as pd, markov_rca
path, start, end, event = sys.argv[1:]
events, start, end = pd.read_parquet(path), pd.Timestamp(start), pd.Timestamp(end)
if event:
    def is_flagged(hour):
        found = markov_rca.detect(events, start, hour)
        return ((found["event"] == event) & (found["direction"] == "down")).any()
    hours = pd.date_range(start.floor("h") + pd.Timedelta("1h"), end, freq="h")
    times = hours[bisect.bisect_left(hours, True, key=is_flagged):][:1] if is_flagged(hours[-1]) else []
else:
    found = markov_rca.detect(events, start, end)
    times = found["start"][~(found["start"] < found["end"].cummax().shift())]
print(json.dumps([str(each + pd.Timedelta("5min")) for each in times]))
"""


def released(case: Case, folder: Path) -> list[pd.Timestamp]:
    """The count detector of the release in the folder: on the broken event, or else each incident."""
    with tempfile.NamedTemporaryFile(suffix=".parquet") as file:
        case.events[["user", "event", "timestamp"]].to_parquet(file.name)
        words = [file.name, str(case.start), str(case.end), case.fault.event if case.fault else ""]
        printed = subprocess.check_output([sys.executable, "-c", _RELEASED, *words], cwd=folder)
    return [pd.Timestamp(each) for each in json.loads(printed)]


def prophet(case: Case) -> list[pd.Timestamp]:
    """An hour below the 99% interval of the broken event's count, or else of any event's."""
    counts = hourly(case.events)
    counts = SiteCounts(counts.table[[case.fault.event]]) if case.fault else counts
    start, end = (f"{each:%F %H:00}" for each in (case.start, case.end))
    falls = [each for each in counts.anomalies(start, end, detector="prophet") if each.direction == "down"]
    return [max(each.span.start, case.start.replace(minute=0)) + HOUR for each in group_anomalies(falls)]


def goal_cusum(case: Case, threshold: float | None = None) -> list[pd.Timestamp]:
    """Page's CUSUM for a halving of the share of sessions that reach the goal, against the week before."""
    rows = in_sessions(case.events)
    sessions = rows.assign(goal=rows["event"] == case.goals[0]).groupby("session")
    ended = sessions["goal"].any().set_axis(sessions["timestamp"].max() + timedelta(minutes=15)).sort_index()
    threshold, alarms, total, is_firing = threshold or _quiet_threshold(), [], 0.0, False
    for day, outcomes in ended[case.start - timedelta(days=1) : case.end].groupby(
        lambda time: time.floor("D")
    ):
        rate = max(ended[day - WEEK : day].mean(), 1e-6)
        for time, evidence in zip(
            outcomes.index, np.where(outcomes, np.log(0.5), np.log((1 - rate / 2) / (1 - rate))), strict=True
        ):
            total = min(max(total + evidence, 0), threshold)
            alarms += [time] * bool(total == threshold and not is_firing and time > case.start)
            is_firing = total == threshold or (is_firing and total > 0)
    return alarms


@cache
def _quiet_threshold() -> float:
    """The lowest that gives the store logs at most one alarm in two weeks, on the tuning dates."""
    logs = [log for log in untouched(is_tuning=True) if log.name != "loan_process"]
    allowed = 0.5 * sum(log.weeks for log in logs)
    return next(each for each in range(2, 50) if sum(len(goal_cusum(log, each)) for log in logs) <= allowed)
