"""The timeline in block characters."""

from rich.text import Text

from markov_rca.reporting import palette
from markov_rca.reporting.charts.timeline import Label, TimelineDrawing

_BLOCKS = "▁▂▃▄▅▆▇"  # with no full block, which would touch the line above
_MARGIN = 10
_WIDEST = 60


def sparklines(drawing: TimelineDrawing, width: int) -> list[Text]:
    scale = f"  0 to {drawing.highest.text}"
    width = max(min(width - _MARGIN - len(scale), _WIDEST), 8)
    onset = min(int(drawing.onset.at * width / 100), width - 1) if drawing.onset else 0
    top = drawing.highest.at or 1
    now = Text(_blocks(drawing.now, top, width))
    now.stylize(palette.FAULT, onset)
    lines = [
        Text.assemble(
            "Baseline".ljust(_MARGIN), (_blocks(drawing.baseline, top, width), "dim"), (scale, "dim")
        ),
        Text.assemble("Now".ljust(_MARGIN), now),
        Text(drawing.zone[: _MARGIN - 1].ljust(_MARGIN) + _axis(drawing.times, width), "dim"),
    ]
    if drawing.onset:
        words = f"began {drawing.onset.text}"
        mark = f"{words} ▲" if onset > width / 2 else f"▲ {words}"
        lines.insert(2, Text(" " * (_MARGIN + onset - mark.index("▲")) + mark, "bold"))
    return lines


def _blocks(heights: list[float | None], top: float, width: int) -> str:
    """Each character stands for the mean of the buckets under it."""
    blocks = ""
    for column in range(width):
        first = column * len(heights) // width
        under = heights[first : max((column + 1) * len(heights) // width, first + 1)]
        known = [height for height in under if height is not None]
        blocks += _BLOCKS[round(sum(known) / len(known) / top * (len(_BLOCKS) - 1))] if known else " "
    return blocks


def _axis(times: list[Label], width: int) -> str:
    axis = ""
    for time in times:
        start = max(int(time.at * width / 100) - len(time.text) // 2, 0)
        if not axis or start > len(axis):
            axis = axis.ljust(start) + time.text
    return axis
