"""The neighbourhood of the fault, drawn from top to bottom on a grid three steps wide.

Row 0 holds the ways in; row 1 the broken step, and where users went instead; row 2 the ways out; row 3 the
later steps that suffered.
"""

from dataclasses import dataclass
from itertools import chain

from markov_rca.diagnosis.findings import Cause, Transition
from markov_rca.markov.states import EXIT_NAME
from markov_rca.reporting.blocks import Chart, Section, Table
from markov_rca.reporting.charts.changes import is_solid
from markov_rca.reporting.data import ReportData
from markov_rca.reporting.figures import percent
from markov_rca.reporting.headline import KINDS, NOT_BREAKAGES, ONLY_IN_THE_LOG
from markov_rca.reporting.text import path_text

MIDDLE, RIGHT, LEFT = 1, 2, 0
_SMALLEST_SHARE = 0.05  # of the broken step's traffic, for a way to be drawn


@dataclass(frozen=True)
class Node:
    row: int
    column: int
    name: str
    note: str
    role: str = ""


@dataclass(frozen=True)
class Edge:
    """It runs from a column of one row to a column of the next."""

    row: int
    start: int
    end: int
    text: str = ""
    trend: str = "later"
    weight: float = 0  # 0 to 1


@dataclass(frozen=True)
class JourneyDrawing:
    nodes: list[Node]
    edges: list[Edge]
    tags: dict[str, str]  # by role


def journey(report: ReportData) -> Section | None:
    cause = report.cause
    if not cause or not any(each.target == cause.event != each.source for each in report.transitions):
        return None
    graph = _Graph(report, cause)
    rows = [
        [path_text(way.source, way.target), percent(way.baseline), percent(way.window)] for way in graph.ways
    ]
    twin = Table(["Step", "Baseline", "Now"], rows, marked=frozenset({0}))
    whose = "all users" if cause.segment or cause.route else "users"
    hint = f"Counts of events and shares of {whose} over the whole window, baseline → now."
    tags = {"cause": KINDS[cause.kind][0].lower(), "consequence": "knock-on", "detour": "instead"}
    chart = Chart("journey", JourneyDrawing(graph.nodes, graph.edges, tags), twin)
    return Section("Where it changed" if cause.kind in NOT_BREAKAGES else "Where it broke", [chart], hint)


class _Graph:
    def __init__(self, report: ReportData, cause: Cause) -> None:
        self.nodes: list[Node] = []
        self.edges: list[Edge] = []
        self.ways: list[Transition] = []
        self._cause, self._transitions, self._visits = cause, report.transitions, report.visits()
        self._broken = str(cause.event)
        self._least = _SMALLEST_SHARE * max(self._visits[self._broken])
        alerted = [each.event for each in report.incident.anomalies if each.role == "consequence"]
        lost = [each.event for each in cause.impact if each.high < 0 and each.is_real]
        self._consequences = [step for step in dict.fromkeys(lost + alerted) if step in self._visits]
        self._add_ways_in()
        self._add_ways_out()

    def _add_ways_in(self) -> None:
        cause = self._cause
        link, stand_in = (
            (cause.related_event, None) if cause.kind == "broken_link" else (None, cause.related_event)
        )
        link = cause.route[-1] if cause.route else link
        ways = [each for each in self._transitions if each.target == self._broken != each.source]
        main, *others = sorted(
            ways, key=lambda way: (way.source != link, not _has_fallen(way), -_traffic(way))
        )
        self._add_node(0, MIDDLE, main.source)
        self._add_node(1, MIDDLE, self._broken, "cause")
        self._add_edge(0, MIDDLE, MIDDLE, main)

        detours = [
            each
            for each in self._transitions
            if each.source == main.source and each.target != self._broken and each.delta > 0 > main.delta
            if (is_solid(each) or each.target == stand_in) and cause.kind not in NOT_BREAKAGES
        ]
        detours.sort(key=lambda way: (way.target != stand_in, -way.delta))
        others = [way for way in others if _traffic(way) >= self._least]
        # A side holds a detour or another way in, never both, so that no lines cross.
        for column, way in zip((RIGHT, LEFT), chain(detours[:1], others, detours[1:]), strict=False):
            if way.target == self._broken:
                self._add_node(0, column, way.source)
                self._add_edge(0, column, MIDDLE, way)
            else:
                self._add_target(1, column, way, "detour")

    def _add_ways_out(self) -> None:
        ways = [each for each in self._transitions if each.source == self._broken]
        ways = sorted((way for way in ways if _traffic(way) >= self._least), key=_traffic, reverse=True)
        onward = [way for way in ways if way.target not in (EXIT_NAME, self._broken)]
        main = min(onward, key=lambda way: way.target not in self._consequences, default=None)
        ways.sort(key=lambda way: (way is not main, not is_solid(way)))
        for column, way in zip((MIDDLE, RIGHT, LEFT), ways, strict=False):
            self._add_target(2, column, way, "consequence" * (way.target in self._consequences))
        shown = {node.name for node in self.nodes}
        later = [step for step in self._consequences if step not in shown and main][:3]
        later.sort(key=lambda step: -self._visits[step][0])  # a funnel's order
        for column, step in zip((LEFT, MIDDLE, RIGHT)[len(later) < 3 :], later, strict=False):
            self._add_node(3, column, step, "consequence")
            self.edges.append(Edge(2, MIDDLE, column))

    def _add_target(self, row: int, column: int, way: Transition, role: str) -> None:
        if way.target in (way.source, EXIT_NAME):
            leaving = "the log stops" if self._cause.kind in ONLY_IN_THE_LOG else "users leave"
            note = leaving if way.target == EXIT_NAME else "the same step again"
            self.nodes.append(Node(row, column, way.target, note, role if role == "detour" else ""))
        else:
            self._add_node(row, column, way.target, role)
        self._add_edge(row - 1, MIDDLE, column, way)

    def _add_node(self, row: int, column: int, step: str, role: str = "") -> None:
        self.nodes.append(Node(row, column, step, "{:,} → {:,}".format(*self._visits[step]), role))

    def _add_edge(self, row: int, start: int, end: int, way: Transition) -> None:
        trend = "steady" if not is_solid(way) else "rise" if way.delta > 0 else "fall"
        before, now = percent(way.baseline), percent(way.window)
        had_visits, has_visits = self._visits[way.source]
        text = (
            f"{before} → {now}"
            if had_visits and has_visits
            else f"now {now}"
            if has_visits
            else f"was {before}"
        )
        self.edges.append(Edge(row, start, end, text, trend, max(way.baseline, way.window)))
        self.ways.append(way)


def _has_fallen(way: Transition) -> bool:
    return way.delta < 0 and is_solid(way)


def _traffic(way: Transition) -> int:
    return max(way.baseline_count, way.window_count)
