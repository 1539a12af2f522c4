"""The cause's rate against the baseline's, with the onset and the alerts."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import groupby, pairwise
from zoneinfo import ZoneInfo

from markov_rca.diagnosis.findings import Timeline
from markov_rca.reporting import figures
from markov_rca.reporting.blocks import Chart, Section
from markov_rca.reporting.data import ReportData
from markov_rca.reporting.headline import audience

_MOST_LANES = 5
_MOST_STEPS = 16
_MOST_TIME_TICKS = 6
_TICK_MINUTES = (1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720, 1440, 2880, 10080)


@dataclass(frozen=True)
class Label:
    at: float
    text: str


@dataclass(frozen=True)
class Stretch:
    left: float
    right: float
    text: str
    role: str = ""


@dataclass(frozen=True)
class TimelineDrawing:
    """Heights are None where a bucket had nothing to measure."""

    buckets: list[Stretch]
    now: list[float | None]
    baseline: list[float | None]
    window: Stretch | None  # none where it fills the chart
    onset: Label | None
    marks: list[Label]  # deploys and other changes, and the recovery
    alerts: list[Stretch]
    alerts_left_out: int
    times: list[Label]
    levels: list[Label]
    highest: Label
    zone: str

    def lines(self, heights: list[float | None]) -> list[list[tuple[float, float]]]:
        """The points of each unbroken run. Few buckets are drawn as steps: a slope would blur the onset."""
        lines = []
        for is_measured, run in groupby(
            zip(self.buckets, heights, strict=True), lambda pair: pair[1] is not None
        ):
            if is_measured:
                lines.append([(x, height or 0) for bucket, height in run for x in self._across(bucket)])
        return lines

    def _across(self, bucket: Stretch) -> list[float]:
        is_step = len(self.buckets) <= _MOST_STEPS
        left, middle, right = bucket.left, (bucket.left + bucket.right) / 2, bucket.right
        onset = self.onset.at if self.onset else None
        return [left, right] if is_step else [left] * (left == onset) + [middle] + [right] * (right == onset)


def timeline(report: ReportData) -> Section | None:
    if not report.cause or not (line := report.cause.timeline) or not line.points:
        return None
    drawing = _drawing(report, line)
    hint = line.measure + f", where {audience(report.cause)}" * bool(report.cause.segment)
    return Section(
        "When it began" if drawing.onset else "Over time",
        [Chart("timeline", drawing)],
        figures.sentence(hint),
    )


def _drawing(report: ReportData, line: Timeline) -> TimelineDrawing:
    incident, zone = report.incident, report.zone
    edges = [each.start for each in line.points]
    edges.append(edges[-1] + (edges[-1] - edges[-2] if len(edges) > 1 else timedelta(minutes=1)))
    first, last = edges[0], edges[-1]

    def across(time: datetime) -> float:
        return min(max(100 * ((time - first) / (last - first)), 0), 100)

    highest = max(value or 0 for each in line.points for value in (each.window, each.baseline))
    levels = _levels(highest)

    def height(value: float | None) -> float | None:
        return None if value is None else 100 * value / levels[-1]

    window = Stretch(across(incident.start), across(incident.end), "Incident")
    tips = [
        f"{figures.moment(each.start, zone)}: {figures.measured(each.baseline, line.unit)} in the baseline, "
        f"{figures.measured(each.window, line.unit)} now"
        for each in line.points
    ]
    onset = report.cause and report.cause.onset
    marks = [(each.time, f"{each.kind.capitalize()}: {each.title}") for each in report.change_events]
    marks += [(incident.recovered_at, "Recovered")] if incident.recovered_at else []
    return TimelineDrawing(
        buckets=[
            Stretch(across(a), across(b), tip) for (a, b), tip in zip(pairwise(edges), tips, strict=True)
        ],
        now=[height(each.window) for each in line.points],
        baseline=[height(each.baseline) for each in line.points],
        window=window if window.right - window.left < 97 else None,
        onset=Label(across(onset), figures.clock(onset, zone)) if onset and first <= onset <= last else None,
        marks=[
            Label(across(time), f"{figures.clock(time, zone)} {text}")
            for time, text in sorted(marks)
            if first <= time <= last
        ],
        alerts=[
            Stretch(across(each.start), across(each.end or last), each.event, each.role)
            for each in incident.anomalies_by_role[:_MOST_LANES]
        ],
        alerts_left_out=len(incident.anomalies[_MOST_LANES:]),
        times=_times(first, last, zone, across),
        levels=[Label(100 * level / levels[-1], _level_text(level, line.unit)) for level in levels],
        highest=Label(100 * highest / levels[-1], figures.measured(highest, line.unit)),
        zone=figures.zone_label(last, zone),
    )


def _levels(highest: float) -> list[float]:
    """Round values from zero to just above the highest."""
    highest = highest or 1
    power = 10 ** math.floor(math.log10(highest / 4))
    step = next(power * factor for factor in (1, 2, 2.5, 5, 10) if 4 * power * factor >= highest * (1 - 1e-9))
    return [step * index for index in range(math.ceil(highest / step - 1e-9) + 1)]


def _level_text(level: float, unit: str) -> str:
    return f"{level * 100:g}%" if unit == "share" else figures.measured(level, unit)


def _times(
    first: datetime, last: datetime, zone: ZoneInfo, across: Callable[[datetime], float]
) -> list[Label]:
    """Round times of the local clock. Midnight is written as its date."""
    steps = [timedelta(minutes=minutes) for minutes in _TICK_MINUTES]
    step = next((each for each in steps if (last - first) / each <= _MOST_TIME_TICKS), steps[-1])
    time = first.astimezone(zone).replace(hour=0, minute=0, second=0, microsecond=0)
    labels = {}  # by position: a time that the clocks skip falls on the one after it
    while time <= last:
        if time >= first:
            text = f"{time:%H:%M}" if time.hour or time.minute else f"{time.day} {time:%b}"
            labels[across(time)] = text
        time += step
    return [Label(at, text) for at, text in labels.items()]
