"""The two matrices and their difference, cut down to the steps that matter."""

import math
from dataclasses import dataclass

from rich.cells import cell_len, chop_cells

from markov_rca.diagnosis.findings import Transition
from markov_rca.markov.states import EXIT_NAME, START_NAME
from markov_rca.reporting.blocks import Block, Chart, Section, Table
from markov_rca.reporting.charts.changes import is_solid
from markov_rca.reporting.data import ReportData
from markov_rca.reporting.figures import counted, percent, signed
from markov_rca.reporting.text import path_text, visible

MOST_STEPS = 14  # beside (start) and (exit)
_LONGEST_LABEL = 17
_TITLES = {"window": "This window, %", "baseline": "Baseline, %", "delta": "Difference, in points"}


@dataclass(frozen=True)
class Cell:
    text: str = ""
    tip: str = ""
    trend: str = "steady"
    depth: float = 0  # of its colour, 0 to 1


@dataclass(frozen=True)
class HeatmapDrawing:
    sources: list[str]
    targets: list[str]
    cells: list[list[Cell]]
    marked: str | None
    labels: dict[str, str]  # for the names that are too long


def heatmaps(report: ReportData) -> Section | None:
    visits = report.visits()
    steps = _steps_that_matter(report, visits)
    if not steps:
        return None
    sources, targets = [START_NAME, *steps], [*steps, EXIT_NAME]
    kept = {*sources, *targets}
    found = {
        (each.source, each.target): each for each in report.transitions if {each.source, each.target} <= kept
    }
    # Rare steps swing widely by chance, and must not wash out the real changes.
    solid = [abs(each.delta) for each in found.values() if is_solid(each)]
    deepest_change = max([*solid, 0.1])
    too_long = [step for step in steps if cell_len(visible(step)) > _LONGEST_LABEL]
    labels = {step: _numbered(step, number) for number, step in enumerate(too_long, 1)}
    charts: list[Block] = []
    for side, title in _TITLES.items():
        cells = [[_cell(found.get((a, b)), side, deepest_change) for b in targets] for a in sources]
        rows = [[source, *(cell.text for cell in row)] for source, row in zip(sources, cells, strict=True)]
        drawing = HeatmapDrawing(
            sources, targets, cells, report.cause.event if report.cause else None, labels
        )
        charts.append(Chart("heatmap", drawing, Table(["From", *targets], rows), title))
    hint = "Each row is a step, and shows where its users went next."
    if len(steps) < (total := len(visits.keys() - {START_NAME, EXIT_NAME})):
        hint += f" Of {counted(total, 'step')}, these {len(steps)} changed most or are the busiest."
    return Section("From step to step", charts, hint)


def _steps_that_matter(report: ReportData, visits: dict[str, tuple[int, int]]) -> list[str]:
    """The causes, the ends of the solid changes, then the busiest. They are returned busiest first."""
    busiest = sorted(visits, key=lambda step: (-sum(visits[step]), step))
    named = [step for cause in report.causes[:5] for step in (cause.event, cause.related_event)]
    changed = [step for each in report.transitions if is_solid(each) for step in (each.source, each.target)]
    wanted = dict.fromkeys([*named, *changed, *busiest])
    chosen = [step for step in wanted if step in visits and step not in (START_NAME, EXIT_NAME)][:MOST_STEPS]
    return [step for step in busiest if step in chosen]


def _numbered(step: str, number: int) -> str:
    """A path is known by its end, and any other name by its beginning."""
    name, room = visible(step), _LONGEST_LABEL - 3
    short = f"…{chop_cells(name[::-1], room)[0][::-1]}" if "/" in name else f"{chop_cells(name, room)[0]}…"
    return f"{number} {short}"


def _cell(change: Transition | None, side: str, deepest_change: float) -> Cell:
    if change is None:
        return Cell()
    tip = (
        f"{path_text(change.source, change.target)}: {percent(change.baseline)} ({change.baseline_count:,}) "
        f"in the baseline, {percent(change.window)} ({change.window_count:,}) now"
    )
    value = getattr(change, side)
    if side != "delta":
        return Cell(f"{value * 100:.0f}" if value > 0.005 else "·" * (value > 0), tip, depth=math.sqrt(value))
    depth = min(abs(value) / deepest_change, 1) * (1 if is_solid(change) else 0.3)
    return Cell(
        signed(value * 100) if abs(value) > 0.005 else "·", tip, "rise" if value > 0 else "fall", depth
    )
