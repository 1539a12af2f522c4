"""The report as HTML: a file that stands alone, or a part of a notebook or the dashboard."""

from collections.abc import Sequence
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from markov_rca.reporting import palette, sections
from markov_rca.reporting.blocks import Table
from markov_rca.reporting.data import ReportData
from markov_rca.reporting.headline import headline
from markov_rca.reporting.text import shortened, visible

_MOST_RANKED_IN_NOTEBOOK = 200  # a notebook saves its outputs


def to_html(reports: Sequence[ReportData]) -> str:
    parts = [(headline(report), to_fragment(report, most_ranked=None)) for report in reports]
    return templates().get_template("page.html.j2").render(parts=parts, styles=styles())


def to_notebook(report: ReportData) -> str:
    return f"<style>{styles()}</style>{to_fragment(report, _MOST_RANKED_IN_NOTEBOOK)}"


def to_fragment(report: ReportData, most_ranked: int | None, flags: Sequence[str] = ()) -> Markup:
    """It needs `styles()`, and takes its text colour from the page around it, light or dark."""
    template = templates().get_template("report.html.j2")
    top = headline(report)
    top.flags.extend(flags)
    return Markup(template.render(top=top, groups=sections.in_full(report, most_ranked)))


@cache
def styles() -> Markup:
    sheets = [templates().get_template(name).render(palette=palette) for name in ("report.css", "charts.css")]
    return Markup("\n".join(sheets))


@cache
def templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("markov_rca.reporting"),
        autoescape=True,
        finalize=_shown,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters.update(shortened=shortened, rows=_rows)
    return environment


def _rows(table: Table, first: int, last: int | None) -> Markup:
    """Outside the template, which would take seconds over a large site's 100,000 transitions."""
    escaped = cache(lambda cell: f"{escape(visible(cell))}</td>")
    plain = ['<td class="text">' if n < table.text_columns else "<td>" for n in range(len(table.columns))]
    lines = []
    for index, row in enumerate(table.rows[first:last], first):
        tags = plain.copy()
        for column, lengths in table.bars.items():
            tags[column] = f'<td class="bar" style="--length:{lengths[index]:.1%}">'
        cells = "".join([tag + escaped(cell) for tag, cell in zip(tags, row, strict=True)])
        lines.append(f'<tr class="marked">{cells}</tr>' if index in table.marked else f"<tr>{cells}</tr>")
    return Markup("\n".join(lines))


def _shown(value: object) -> object:
    if isinstance(value, float):
        return round(value, 2)
    return visible(value) if type(value) is str else value
