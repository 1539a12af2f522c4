"""A pass from the command line: progress and notes on standard error, reports on standard output."""

import sys
from pathlib import Path

from rich.progress import MofNCompleteColumn

from markov_rca.cli.options import Format
from markov_rca.cli.output import check_output, print_listing, progress_bar, write_reports
from markov_rca.notify.news import Mode
from markov_rca.pipeline.run import run_pass
from markov_rca.reporting.figures import counted
from markov_rca.settings.loading import load_settings
from markov_rca.store.reports import list_row
from markov_rca.times import parse_range

_MOST_IN_FULL = 10  # more reports than this get a line each on screen


def run_and_show(
    config: Path,
    since: str | None,
    until: str | None,
    format: Format | None,
    output: Path | None,
    mode: Mode = "live",
    again: bool = False,
) -> None:
    settings = load_settings(config)
    sources = (settings.events, settings.anomalies)
    check_output(output, [config, *(getattr(source, "path", None) for source in sources)])
    first, last = parse_range(since, until, settings.zone)
    with progress_bar(MofNCompleteColumn()) as bar:
        task = bar.add_task("Analysing incidents", total=None)
        outcome = run_pass(
            settings,
            first,
            last,
            mode=mode,
            again=again,
            on_progress=lambda done, total: bar.update(task, completed=done, total=total),
        )
    if output or format not in (None, "table") or 0 < len(outcome.reports) <= _MOST_IN_FULL:
        write_reports(outcome.reports, format, output)
    elif outcome.reports:
        print_listing([list_row(report) for report in outcome.reports], settings.zone)
    for warning in outcome.warnings:
        print(f"Warning: {warning}", file=sys.stderr)
    if outcome.reports:
        print(f"Stored {counted(len(outcome.reports), 'report')}.", file=sys.stderr)
    elif not outcome.failures:
        print("Nothing new. `markov-rca reports list` shows what is stored.", file=sys.stderr)
    outcome.raise_for_failures()
