"""The short form, for a terminal or a pipe. All text goes through `Text`, so none is read as Rich markup."""

from collections.abc import Iterator, Sequence
from itertools import chain

from rich.cells import cell_len
from rich.console import Console, Group, RenderableType
from rich.padding import Padding
from rich.rule import Rule
from rich.segment import Segment, Segments
from rich.table import Table as RichTable
from rich.text import Text

from markov_rca.reporting import palette, sections
from markov_rca.reporting.blocks import Block, Bullets, Chart, Links, Paragraph, Section, Table
from markov_rca.reporting.charts.sparkline import sparklines
from markov_rca.reporting.data import ReportData
from markov_rca.reporting.headline import Headline, headline
from markov_rca.reporting.text import visible

_WIDEST = 110
_INDENT = 2
_NARROWEST_NAMES = 16
_WIDEST_TEXT = 28  # in any column but the first, when room is short
_PLAIN_SIGNS = str.maketrans("→·–…▲▁▂▃▄▅▆▇", ">|-~^_.,:=*#")


def print_reports(reports: Sequence[ReportData], console: Console | None = None) -> None:
    console = console or Console()
    width = min(console.width, _WIDEST)
    parts: list[RenderableType] = []
    for report in reports:
        parts += ["", ""] * bool(parts) + [*_headline(headline(report)), *_evidence(report, width - _INDENT)]
    lines = _lines(console, parts or ["No incidents."], width)
    # A terminal shows the end of what was printed, and the answer must not have scrolled away.
    if console.is_terminal and len(lines) > console.height - 2:
        lines += _lines(console, ["", Rule(style="dim"), *_recap(reports)], width)
    console.print(Segments(chain.from_iterable(lines)), crop=False)


def print_sections(written: Sequence[Section], console: Console | None = None) -> None:
    """With their hints, for output that has no longer form to turn to."""
    console = console or Console()
    width = min(console.width, _WIDEST)
    parts = [part for section in written for part in _section(section, width - _INDENT, with_hint=True)]
    console.print(Segments(chain.from_iterable(_lines(console, parts[1:], width))), crop=False)


def _lines(console: Console, parts: list[RenderableType], width: int) -> list[list[Segment]]:
    """With no trailing spaces, and only characters that the output can hold."""
    lines = []
    for line in console.render_lines(Group(*parts), console.options.update_width(width), pad=False):
        end = cell_len("".join(segment.text for segment in line).rstrip())
        kept = Segment.adjust_line_length(line, end)
        lines.append(
            [*(Segment(_writable(text, console.encoding), style) for text, style, _ in kept), Segment.line()]
        )
    return lines


def _writable(text: str, encoding: str) -> str:
    if encoding.startswith("utf"):
        return text
    return text.translate(_PLAIN_SIGNS).encode(encoding, "backslashreplace").decode(encoding)


def _headline(top: Headline) -> Iterator[RenderableType]:
    yield _about(top)
    yield from ("", _text(top.summary, "bold"), "")
    facts = _grid(gap=2)
    for number, fact in enumerate(top.facts):
        is_fault = number == 0 and top.verdict == "cause_found"
        value = _text(fact.value, f"bold {palette.FAULT}" if is_fault else "bold")
        facts.add_row(fact.label, Text.assemble(value, _text(f"  ({fact.detail})" if fact.detail else "")))
    yield _indented(facts)
    for warning in top.warnings:
        yield from ("", _text(f"Note: {warning}", palette.FAULT))


def _about(top: Headline) -> Text:
    colour = palette.FAULT if top.verdict == "cause_found" else palette.CALM
    about = " · ".join(filter(None, [top.scope, top.period, *top.flags]))
    return Text.assemble((top.verdict_label.upper(), f"bold reverse {colour}"), "  ", _text(about))


def _recap(reports: Sequence[ReportData]) -> Iterator[RenderableType]:
    if len(reports) == 1:
        yield from _headline(headline(reports[0]))
        return
    yield Text(f"{len(reports)} incidents", "bold")
    for top in map(headline, reports):
        yield from (_about(top), _indented(_text(top.summary)))


def _evidence(report: ReportData, width: int) -> Iterator[RenderableType]:
    for section in sections.in_short(report):
        yield from _section(section, width, with_hint=_needs_hint(section))
    more = "The evidence is in each scope's own." if report.shared else "The charts are in --format html."
    yield from ("", _text(f"Incident {report.incident.id}. {more}", "dim"))


def _section(section: Section, width: int, with_hint: bool) -> Iterator[RenderableType]:
    yield from ("", _text(section.title, "bold"))
    if with_hint and section.hint:
        yield _indented(_text(section.hint, "dim"))
    yield from (_indented(_block(block, width)) for block in section.blocks)


def _needs_hint(section: Section) -> bool:
    """Where the hint is all that says what the figures measure."""
    block = section.blocks[0]
    return (
        block.kind == "timeline"
        if isinstance(block, Chart)
        else isinstance(block, Table) and bool(block.bars)
    )


def _block(block: Block, width: int) -> RenderableType:
    match block:
        case Paragraph(text):
            return _text(text)
        case Bullets(items):
            bullets = _grid(gap=1)
            for item in items:
                bullets.add_row("-", _text(item))
            return bullets
        case Links(links):
            return _block(Bullets([f"{text} {url or ''}" for text, url in links]), width)
        case Table():
            return _table(block, width)
        case Chart(drawing=drawing, twin=twin):
            return _table(twin, width) if twin else Group(*sparklines(drawing, width))


def _table(table: Table, width: int) -> RichTable:
    """Short of room, headings and text wrap; at worst, columns on the right are left out."""
    columns = list(zip(table.columns, *table.rows, strict=True))

    def fits(widths: list[int], first: int) -> bool:
        return min(widths[0], first) + sum(each + 2 for each in widths[1:]) <= width

    widths = [max(map(cell_len, column)) for column in columns]
    if not fits(widths, 2 * _NARROWEST_NAMES):
        widths = [max(map(cell_len, [*title.split(), *cells])) for title, *cells in columns]
        widths[1 : table.text_columns] = [min(each, _WIDEST_TEXT) for each in widths[1 : table.text_columns]]
    while len(widths) > 2 and not fits(widths, _NARROWEST_NAMES):
        widths.pop()
    kept = len(widths)
    drawn = RichTable(box=None, pad_edge=False, header_style="dim")
    drawn.add_column(_text(table.columns[0]), overflow="fold")
    for index in range(1, kept):
        is_text = index < table.text_columns
        drawn.add_column(
            _text(table.columns[index]),
            justify="left" if is_text else "right",
            overflow="fold",
            width=widths[index],
        )
    for index, row in enumerate(table.rows):
        drawn.add_row(*map(_text, row[:kept]), style="bold" if index in table.marked else None)
    return drawn


def _grid(gap: int) -> RichTable:
    grid = RichTable.grid(padding=(0, gap, 0, 0))
    grid.add_column(no_wrap=True)
    grid.add_column(overflow="fold")
    return grid


def _indented(part: RenderableType) -> Padding:
    return Padding(part, (0, 0, 0, _INDENT), expand=False)


def _text(text: str, style: str = "") -> Text:
    return Text(visible(text), style)
