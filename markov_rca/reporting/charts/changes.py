"""The largest rises and falls, as bars with their intervals."""

from dataclasses import dataclass

from markov_rca.diagnosis.findings import Transition
from markov_rca.reporting.blocks import Chart, Section, Table
from markov_rca.reporting.data import ReportData
from markov_rca.reporting.figures import percent, points
from markov_rca.reporting.text import path_text

CHANGE_COLUMNS = ["Baseline", "Now", "Points", "95% interval"]


@dataclass(frozen=True)
class Bar:
    step: str
    cells: list[str]  # under CHANGE_COLUMNS
    end: float
    near: float  # the ends of the interval
    far: float
    is_solid: bool


@dataclass(frozen=True)
class ChangesDrawing:
    """Rises and falls both run to the right, on one scale, so that they can be compared."""

    trend: str
    zero: float
    bars: list[Bar]


def falls(report: ReportData) -> Section | None:
    return _section(report, "fall", report.falls)


def rises(report: ReportData) -> Section | None:
    return _section(report, "rise", report.rises)


def change_cells(change: Transition) -> list[str]:
    interval = f"{points(change.low)} to {points(change.high)}"
    return [percent(change.baseline), percent(change.window), points(change.delta), interval]


def is_solid(change: Transition) -> bool:
    return change.q_value < 0.05


def _section(report: ReportData, trend: str, changes: list[Transition]) -> Section | None:
    if not changes:
        return None
    reach = [0, *(size for each in report.falls + report.rises for size in _sizes(each))]
    least, most = min(reach), max(reach)

    def across(size: float) -> float:
        return 100 * (size - least) / (most - least)

    bars = []
    for each in changes:
        end, near, far = map(across, _sizes(each))
        bars.append(
            Bar(path_text(each.source, each.target), change_cells(each), end, near, far, is_solid(each))
        )
    twin = Table(["Step", *CHANGE_COLUMNS], [[bar.step, *bar.cells] for bar in bars])
    chart = Chart("changes", ChangesDrawing(trend, across(0), bars), twin)
    return Section(
        f"Biggest {trend}s",
        [chart],
        "Of all users at one step, over the whole window, the share who went on to the next.",
    )


def _sizes(change: Transition) -> tuple[float, float, float]:
    if change.delta > 0:
        return change.delta, change.low, change.high
    return -change.delta, -change.high, -change.low
