"""The Python functions.

`events` is a DataFrame (pandas, Polars or Arrow) with `user`, `event` and `timestamp`, in which any other
column is an attribute, or the path of a file, folder or glob. Times are text, datetimes or epoch numbers;
those with no zone are in `timezone`. `reading` takes `user_column=`, `time_column=`, `session_column=`,
`day_first=`, `names=` and the other options in docs/data.md.
"""

from collections.abc import Mapping, Sequence
from datetime import timedelta, tzinfo
from typing import Any

lazy import pandas as pd

from markov_rca.analysis.one_off import Time, one_off
from markov_rca.settings.base import typed
from markov_rca.settings.detection import DetectionSettings
from markov_rca.times import parse_range
lazy from markov_rca.analysis import comparison, run
lazy from markov_rca.analysis.comparison import Comparison
lazy from markov_rca.pipeline.replay import replay_call
lazy from markov_rca.reporting.anomalies import anomaly_frame
lazy from markov_rca.reporting.report import Report
lazy from markov_rca.values import Rank


def compare(
    events: Any,
    start: Time,
    end: Time,
    *,
    timezone: str | tzinfo = "UTC",
    now: Time | None = None,
    session_gap: timedelta | str | None = None,
    **reading: Any,
) -> Comparison:
    """The matrices of `[start, end)` and of the same local hours a week earlier, and their difference."""
    with one_off(events, start, end, timezone=timezone, now=now, session_gap=session_gap, **reading) as call:
        return comparison.compare(call.source, call.only_request())


def analyze(
    events: Any,
    start: Time | None = None,
    end: Time | None = None,
    *,
    anomalies: Any = None,
    timezone: str | tzinfo = "UTC",
    now: Time | None = None,
    goals: Sequence[str] | None = None,
    rank: Rank | None = None,
    **options: Any,
) -> Report:
    """Name the cause of what changed in `[start, end)`, or in the one incident that `anomalies` make up.

    `anomalies` is a DataFrame, a list of dicts or a file, with `event`, `start` and `end`. `goals` are the
    events to count the cost in. `options` takes `value`, the field that holds a goal's worth in money,
    `session_gap`, `holidays`, `baseline_start`, `segment`, `client`, `platform` and the reading options.
    """
    options |= {"anomalies": anomalies, "timezone": timezone, "now": now, "goals": goals, "rank": rank}
    with one_off(events, start, end, **options) as call:
        return run.analyze(call.source, call.only_request())


def analyze_incidents(events: Any, anomalies: Any = None, **options: Any) -> list[Report]:
    """A report for each incident, with the options of `analyze`. With no anomalies, it detects them first."""
    with one_off(events, anomalies=anomalies, **options) as call:
        return [run.analyze(call.source, request) for request in call.requests()]


def detect(
    events: Any,
    start: Time | None = None,
    end: Time | None = None,
    *,
    timezone: str | tzinfo = "UTC",
    detection: Mapping[str, Any] | None = None,
    **options: Any,
) -> pd.DataFrame:
    """The anomalies in counts and conversions, judged against their past. `detection` is as in the config."""
    settings = typed(DetectionSettings, **detection or {})
    with one_off(events, start, end, timezone=timezone, **options) as call:
        return anomaly_frame(call.detected(settings))


def replay(
    events: Any,
    start: Time | None = None,
    end: Time | None = None,
    *,
    detection: Mapping[str, Any] | None = None,
    **options: Any,
) -> list[dict[str, Any]]:
    """The webhook bodies that live passes would have sent from `start` to `end`.

    It takes the options of `analyze`. Each `timestamp` is the simulated time of sending. Nothing is stored
    or sent.
    """
    settings = typed(DetectionSettings, **detection or {})
    with one_off(events, **options) as call:
        times = parse_range(start, end, call.zone, options.get("day_first"))
        return [each.body for each in replay_call(call, settings, *times).messages]
