"""Every form of a report, by name. Each is imported when asked for, so that a command loads only its own."""

import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass

lazy from rich.console import Console

from markov_rca.errors import InputError
from markov_rca.reporting.data import ReportData
lazy from markov_rca.reporting.markdown import to_markdown
lazy from markov_rca.reporting.page import to_html
lazy from markov_rca.reporting.spreadsheet import to_csv
lazy from markov_rca.reporting.terminal import print_reports


@dataclass(frozen=True)
class Writer:
    label: str
    suffix: str
    media_type: str
    write: Callable[[Sequence[ReportData]], str]
    encoding: str = "utf-8"


def _json(reports: Sequence[ReportData]) -> str:
    return f"[{','.join(report.model_dump_json(indent=2) for report in reports)}]\n"


def _table(reports: Sequence[ReportData]) -> str:
    output = io.StringIO()
    print_reports(reports, Console(file=output, width=80, force_terminal=False, force_jupyter=False))
    return output.getvalue()


def _markdown(reports: Sequence[ReportData]) -> str:
    return to_markdown(reports)


def _html(reports: Sequence[ReportData]) -> str:
    return to_html(reports)


def _csv(reports: Sequence[ReportData]) -> str:
    return to_csv(reports)


FORMATS = {
    "html": Writer("Web page", ".html", "text/html", _html),
    "markdown": Writer("Markdown", ".md", "text/markdown", _markdown),
    # Without a byte order mark, Excel garbles every name that is not ASCII.
    "csv": Writer("CSV", ".csv", "text/csv", _csv, encoding="utf-8-sig"),
    "json": Writer("JSON", ".json", "application/json", _json),
    "table": Writer("Plain text", ".txt", "text/plain", _table),
}


def render(reports: Sequence[ReportData], format: str) -> str:
    if format not in FORMATS:
        raise InputError(f"There is no format {format!r}: choose from {', '.join(FORMATS)}.")
    return FORMATS[format].write(reports)


def render_file(reports: Sequence[ReportData], format: str) -> bytes:
    """The bytes to save or download."""
    return render(reports, format).encode(FORMATS[format].encoding)
