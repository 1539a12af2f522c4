"""The picture of a period: incidents over time by client, and their totals by cause."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from math import ceil
from typing import Any
from zoneinfo import ZoneInfo

import sqlalchemy as sa

from markov_rca.dashboard import link
from markov_rca.reporting import figures
from markov_rca.reporting.headline import KINDS, VERDICTS
from markov_rca.values import SEVERITIES

_MOST_CLIENTS, _MOST_CAUSES, _MOST_CELLS = 6, 5, 56
_CELL_HOURS = (1, 3, 6, 12, 24)
_OTHERS = "Other causes"

Rows = Sequence[sa.Row[Any]]


@dataclass(frozen=True)
class Lane:
    name: str
    address: str | None
    cells: list[tuple[str, str]]  # the worst severity, and a tip


@dataclass(frozen=True)
class Fleet:
    period: str
    lanes: list[Lane]
    ticks: list[str]
    causes: list[tuple[str, int, str]]  # with their incidents and their cost


def picture(rows: Rows, since: datetime | None, now: datetime, zone: ZoneInfo) -> Fleet:
    """From the rows of `store.inbox.incident_outlines`."""
    start = since or min(row.start for row in rows)
    end = now if since else max(row.end for row in rows)
    first = start.astimezone(zone).replace(hour=0, minute=0, second=0, microsecond=0).astimezone(start.tzinfo)
    least = (end - first) / timedelta(hours=_MOST_CELLS)
    width = timedelta(hours=next((each for each in _CELL_HOURS if each >= least), 24 * ceil(least / 24)))
    edges = [first + number * width for number in range(4 * max(ceil((end - first) / width / 4), 1) + 1)]
    labels = [figures.moment(edge, zone) for edge in edges]

    def lane(name: str, address: str | None, some: Rows) -> Lane:
        cells = [Counter[str]() for _ in edges[1:]]
        for row in some:
            begins = max((row.start - first) // width, 0)
            for cell in cells[begins : max(ceil((row.end - first) / width), begins + 1)]:
                cell[row.severity] += 1
        drawn = [
            (max(cell, key=SEVERITIES.index), f"From {label}: {_listed(cell)}") if cell else ("", "")
            for cell, label in zip(cells, labels, strict=False)
        ]
        return Lane(name, address, drawn)

    by_client, by_cause = defaultdict(list), defaultdict(list)
    for row in rows:
        by_client[row.client].append(row)
        by_cause[cause_name(row.verdict, row.cause_kind, row.cause_event)].append(row)
    clients = sorted(by_client, key=lambda name: (_gravity(by_client[name]), name))
    lanes = [
        lane(name, link.to("incidents", client=name, page=None), by_client[name])
        for name in clients[:_MOST_CLIENTS]
    ]
    if rest := clients[_MOST_CLIENTS:]:
        lanes.append(lane(f"{len(rest):,} more", None, [row for name in rest for row in by_client[name]]))
    causes = sorted(by_cause.items(), key=lambda each: (_gravity(each[1]), each[0]))
    if others := [row for _, some in causes[_MOST_CAUSES:] for row in some]:
        causes[_MOST_CAUSES:] = [(_OTHERS, others)]
    ticks = [edge.astimezone(zone) for edge in edges[:: len(edges) // 4]]
    return Fleet(
        figures.stretch(start, max(start, end), zone),
        lanes,
        [f"{tick.day} {tick:%b}" + f" {tick:%H:%M}" * (width < timedelta(hours=12)) for tick in ticks],
        [(name, len({row.key for row in some}), _lost(some)) for name, some in causes],
    )


def cause_name(verdict: Any, kind: Any, event: str | None) -> str:
    return ": ".join(filter(None, [KINDS[kind][0] if kind else VERDICTS[verdict], event]))


def _lost(rows: Rows) -> str:
    """The money lost in each currency, and the commonest event lost."""
    money, events = defaultdict[str | None, float](float), defaultdict[str, list[float]](list)
    for row in rows:
        if row.value_lost:
            money[row.currency] += row.value_lost
        if row.impact_event and row.impact_change < 0:
            events[row.impact_event].append(row.impact_change)
    event = max(events, key=lambda name: len(events[name]), default=None)
    amounts = [figures.money(amount, currency) for currency, amount in money.items()]
    return ", ".join(amounts + ([f"{-sum(events[event]):,.0f} {event}"] if event else []))


def _gravity(rows: Rows) -> tuple[int, int, float]:
    lost = sum(min(row.impact_change or 0, 0) for row in rows)
    return -sum(row.status == "open" for row in rows), -sum(row.severity == "critical" for row in rows), lost


def _listed(severities: Counter[str]) -> str:
    return ", ".join(f"{severities[name]:,} {name}" for name in reversed(SEVERITIES) if severities[name])
