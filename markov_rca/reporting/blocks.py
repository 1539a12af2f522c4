"""The parts of a report's page. They hold plain text, which each form escapes in its own way."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(frozen=True)
class Paragraph:
    text: str


@dataclass(frozen=True)
class Bullets:
    items: list[str]


@dataclass(frozen=True)
class Links:
    links: list[tuple[str, str | None]]  # each text, and the web address that it leads to


@dataclass(frozen=True)
class Table:
    columns: list[str]
    rows: list[list[str]]
    text_columns: int = 1  # the first ones; the rest hold figures
    marked: frozenset[int] = frozenset()  # rows to pick out
    bars: dict[int, list[float]] = field(default_factory=dict)  # by column: each row's length, 0 to 1
    folded_after: int | None = None  # where a page can fold, it shows this many rows at first


@dataclass(frozen=True)
class Chart:
    kind: Literal["timeline", "journey", "changes", "heatmap"]  # its module in `charts`, and its template
    drawing: Any
    twin: Table | None = None  # the same facts, for forms that cannot draw; a timeline has a sparkline
    title: str = ""


Block = Paragraph | Bullets | Links | Table | Chart


@dataclass(frozen=True)
class Section:
    title: str
    blocks: list[Block]
    hint: str = ""  # how to read it


def paired_bars(
    first_column: int, pairs: Sequence[tuple[float | None, float | None]]
) -> dict[int, list[float]]:
    """Bars for a baseline column and the one after it, on one scale."""
    longest = max(value or 0 for pair in pairs for value in pair) or 1
    return {first_column + side: [(pair[side] or 0) / longest for pair in pairs] for side in (0, 1)}
