"""A flow diagram of routes: the window beside its baseline, on one scale, with the differences marked."""

from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
from math import sqrt

from markov_rca.markov.states import EXIT_NAME, START_NAME
from markov_rca.reporting.figures import percent
from markov_rca.reporting.text import path_text

STEPS = 5
_NAMED = 4  # in each column
_OTHERS = "(others)"
_WIDTH, _FILLED, _GAP, _BAR, _LABEL = 620, 170, 15, 7, 112
_LEAST_Z = 3.3  # two-sided, one in a thousand

Node = tuple[int, str]  # a column and a step


@dataclass(frozen=True)
class Routes:
    title: str
    counts: Counter[tuple[str, ...]]
    sessions: int


@dataclass(frozen=True)
class StepBar:
    x: float
    y: float
    height: float
    name: str
    tip: str


@dataclass(frozen=True)
class Band:
    path: str
    width: float
    change: str  # fall, rise or steady
    tip: str


@dataclass(frozen=True)
class Flow:
    title: str
    bars: list[StepBar]
    bands: list[Band]
    width: int = _WIDTH
    height: int = _FILLED + (_NAMED + 2) * _GAP


def draw_flows(periods: list[Routes], ends_at_goal: bool) -> list[Flow]:
    """The window is first. Sizes are shares of all of a period's sessions."""
    nodes, links = zip(
        *(_tally(each, _named(periods, ends_at_goal), ends_at_goal) for each in periods), strict=True
    )
    order = sorted(
        total := sum(nodes, Counter[Node]()),
        key=lambda node: (node[1] in (EXIT_NAME, START_NAME), node[1] == _OTHERS, -total[node], node[1]),
    )
    widest = max(each.counts.total() / each.sessions for each in periods) or 1
    flows = []
    for period, its_nodes, its_links in zip(periods, nodes, links, strict=True):
        scale = _FILLED / widest / period.sessions
        bars: dict[Node, StepBar] = {}
        filled = [_GAP / 2] * STEPS
        for node in filter(its_nodes.__contains__, order):
            (column, name), count = node, its_nodes[node]
            tip = f"{name}: {count:,} sessions, {percent(count / period.sessions)} of all"
            bars[node] = StepBar(
                column * (_WIDTH - _LABEL) / (STEPS - 1), filled[column], count * scale, name, tip
            )
            filled[column] += count * scale + _GAP
        leaving, entering = ({node: bar.y for node, bar in bars.items()} for _ in range(2))
        bands = []
        for source, target in sorted(its_links, key=lambda pair: [order.index(node) for node in pair]):
            width = its_links[source, target] * scale
            x0, y0 = bars[source].x + _BAR, leaving[source] + width / 2
            x1, y1 = bars[target].x, entering[target] + width / 2
            leaving[source] += width
            entering[target] += width
            counts = [(its[source, target], each.sessions) for its, each in zip(links, periods, strict=True)]
            shares = ", against ".join(percent(count / sessions) for count, sessions in counts)
            middle = (x0 + x1) / 2
            path = f"M{x0:.1f},{y0:.1f} C{middle:.1f},{y0:.1f} {middle:.1f},{y1:.1f} {x1:.1f},{y1:.1f}"
            tip = f"{path_text(source[1], target[1])}: {shares}{' in the baseline' * (len(counts) > 1)}"
            bands.append(Band(path, max(width, 0.4), _change(counts), tip))
        flows.append(Flow(period.title, list(bars.values()), bands))
    return flows


def _placed(route: tuple[str, ...], ends_at_goal: bool) -> list[Node]:
    return list(enumerate(route, STEPS - len(route) if ends_at_goal else 0))


def _named(periods: list[Routes], ends_at_goal: bool) -> set[Node]:
    shares: dict[Node, float] = {}
    for period in periods:
        for route, count in period.counts.items():
            for node in _placed(route, ends_at_goal):
                shares[node] = shares.get(node, 0) + count / period.sessions
    ends = {node for node in shares if node[1] in (START_NAME, EXIT_NAME)}
    ranked = sorted(shares.keys() - ends, key=lambda node: (-shares[node], node))
    return ends.union(*([node for node in ranked if node[0] == column][:_NAMED] for column in range(STEPS)))


def _tally(
    period: Routes, named: set[Node], ends_at_goal: bool
) -> tuple[Counter[Node], Counter[tuple[Node, Node]]]:
    nodes, links = Counter[Node](), Counter[tuple[Node, Node]]()
    for route, count in period.counts.items():
        placed = [node if node in named else (node[0], _OTHERS) for node in _placed(route, ends_at_goal)]
        nodes.update(dict.fromkeys(placed, count))
        links.update(dict.fromkeys(pairwise(placed), count))
    return nodes, links


def _change(counts: list[tuple[int, int]]) -> str:
    """By the two-proportion z-test."""
    if len(counts) < 2:
        return "steady"
    (now, sessions), (before, earlier) = counts
    pooled = (now + before) / (sessions + earlier)
    difference = now / sessions - before / earlier
    if abs(difference) <= _LEAST_Z * sqrt(pooled * (1 - pooled) * (1 / sessions + 1 / earlier)):
        return "steady"
    return "rise" if difference > 0 else "fall"
