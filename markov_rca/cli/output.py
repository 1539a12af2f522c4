"""What commands show: reports in full or a row each, and progress."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from rich import box
from rich.console import Console
from rich.progress import Progress, ProgressColumn
from rich.table import Table
from rich.text import Text

from markov_rca.cli.options import Format
from markov_rca.errors import InputError
from markov_rca.reporting.figures import duration, money
from markov_rca.reporting.formats import render, render_file
from markov_rca.reporting.report import Report
from markov_rca.reporting.terminal import print_reports
from markov_rca.reporting.text import visible

_FORMAT_OF_SUFFIX: dict[str, Format] = {".json": "json", ".md": "markdown", ".html": "html", ".csv": "csv"}
_PIPED_WIDTH = 1000  # so that a row stays on one line for grep


def check_output(output: Path | None, inputs: Sequence[Path | None] = ()) -> None:
    """Before the work, so that a slip costs neither the wait nor a file."""
    if output is None:
        return
    if output.is_dir() or not output.parent.is_dir():
        raise InputError(f"Cannot write {output}: name a file in a folder that exists.")
    if output.exists() and any(path and path.exists() and output.samefile(path) for path in inputs):
        raise InputError(f"{output} is also an input, and would be overwritten: choose another name.")


def write_reports(
    reports: Sequence[Report], format: Format | None = None, output: Path | None = None
) -> None:
    format = format or _FORMAT_OF_SUFFIX.get(output.suffix.lower() if output else "", "table")
    if output is not None:
        write_output(render_file(reports, format), output)
    elif format == "table":
        print_reports(reports, Console())
    else:
        write_output(render(reports, format).encode(), None)


def write_output(content: bytes, output: Path | None) -> None:
    if output is None:
        sys.stdout.buffer.write(content)
        return
    try:
        output.write_bytes(content)
    except OSError as error:
        raise InputError(f"Cannot write {output}: {error.strerror}.") from None


def print_listing(rows: Sequence[Mapping[str, Any]], zone: ZoneInfo, has_more: bool = False) -> None:
    """`rows` are of the store's `reports` table."""
    console = Console()
    if not rows:
        console.print("No reports. `markov-rca run` makes them.")
        return
    if not console.is_terminal:
        console.width = _PIPED_WIDTH
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, header_style="dim")
    table.add_column("Incident", no_wrap=True, min_width=16)
    for title in (f"Start ({zone.key})", "Length", "Scope", "Severity", "Status", "Lost", "Summary"):
        table.add_column(title, overflow="fold")
    for row in rows:
        cells = (
            row["incident_id"],
            _local(row["start"], zone),
            duration(row["end"] - row["start"]),
            f"{row['client']}/{row['platform']}",
            row["severity"],
            "merged" if row["merged_into"] else row["status"] + ", muted" * bool(row.get("mute_id")),
            money(row["value_lost"], row["currency"]) if row["value_lost"] else "",
            f"Merged into {row['merged_into']}."
            if row["merged_into"]
            else row["summary"] + f" Part of {row.get('shared_id')}." * bool(row.get("shared_id")),
        )
        table.add_row(*(Text(visible(cell)) for cell in cells))
    console.print(table)
    if has_more:
        console.print("There are more: raise --limit.")


def _local(moment: datetime, zone: ZoneInfo) -> str:
    return f"{moment.astimezone(zone):%Y-%m-%d %H:%M}"


def progress_bar(*columns: ProgressColumn) -> Progress:
    """On standard error, and only for a person at a terminal."""
    return Progress(
        *Progress.get_default_columns(),
        *columns,
        console=Console(stderr=True),
        transient=True,
        disable=not sys.stderr.isatty(),
    )


def track[T](items: Iterable[T], description: str, total: float | None = None) -> Iterable[T]:
    with progress_bar() as bar:
        yield from bar.track(items, total, description=description)
