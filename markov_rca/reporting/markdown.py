"""The report as Markdown, for a ticket or a post-mortem."""

from collections.abc import Iterator, Sequence
from itertools import chain
from urllib.parse import quote

from markov_rca.reporting import sections
from markov_rca.reporting.blocks import Block, Bullets, Chart, Links, Paragraph, Table
from markov_rca.reporting.charts.sparkline import sparklines
from markov_rca.reporting.data import ReportData
from markov_rca.reporting.headline import headline
from markov_rca.reporting.text import markdown_text

_MOST_RANKED = 500  # keeps a report under the size limit of a ticket


def to_markdown(reports: Sequence[ReportData]) -> str:
    return ("\n\n---\n\n".join("\n\n".join(_parts(report)) for report in reports) or "No incidents.") + "\n"


def _parts(report: ReportData) -> Iterator[str]:
    top = headline(report)
    yield f"# {markdown_text(': '.join(filter(None, [top.scope, top.verdict_label])))}"
    yield f"**{markdown_text(top.summary.strip())}**"
    yield "\n".join(
        f"- **{fact.label}:** {markdown_text(fact.value + f' ({fact.detail})' * bool(fact.detail))}"
        for fact in top.facts
    )
    yield from (f"> {markdown_text(warning)}" for warning in top.warnings)
    yield markdown_text(" · ".join([top.period, *top.flags, f"Incident {top.incident_id}"]))
    for section in chain.from_iterable(sections.in_full(report, _MOST_RANKED)):
        yield f"## {section.title}"
        yield from filter(None, [markdown_text(section.hint), *map(_block, section.blocks)])


def _block(block: Block) -> str:
    match block:
        case Paragraph(text):
            return markdown_text(text)
        case Bullets(items):
            return "\n".join(f"- {markdown_text(item)}" for item in items)
        case Links(links):
            return "\n".join(
                f"- [{markdown_text(text)}]({quote(url, safe=':/?#&=%+,;@')})"
                if url
                else f"- {markdown_text(text)}"
                for text, url in links
            )
        case Table(columns, rows, text_columns):
            rule = ["---" if index < text_columns else "---:" for index in range(len(columns))]
            lines = [[markdown_text(cell) for cell in row] for row in (columns, *rows)]
            lines.insert(1, rule)
            return "\n".join(f"| {' | '.join(line)} |" for line in lines)
        case Chart(drawing=drawing, twin=twin, title=title):
            if twin is None:
                return "\n".join(
                    ["```text", *(line.plain.rstrip() for line in sparklines(drawing, 80)), "```"]
                )
            return f"### {title}\n\n" * bool(title) + _block(twin)
