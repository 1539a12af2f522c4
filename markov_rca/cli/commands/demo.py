"""`markov-rca demo`: the whole job on simulated shops."""

import shlex
import shutil
import sys
from pathlib import Path
from typing import Annotated

import typer

from markov_rca.cli.options import FormatOption, OutputOption
lazy from markov_rca.cli.output import check_output, write_reports
lazy from markov_rca.demo.folder import prepare
lazy from markov_rca.pipeline.run import run_pass
lazy from markov_rca.settings.loading import load_settings
lazy from markov_rca.store.database import open_store
lazy from markov_rca.store.reports import find_report
lazy from markov_rca.values import EPOCH


def demo(
    folder: Annotated[Path, typer.Option(help="Where to leave the data and config.")] = Path(
        "markov-rca-demo"
    ),
    format: FormatOption = None,
    output: OutputOption = None,
) -> None:
    """Simulate some shops with outages, run the pipeline on them and print a report."""
    check_output(output)
    config = prepare(folder)
    settings = load_settings(config)
    outcome = run_pass(settings, since=EPOCH, mode="quiet", again=True)
    outcome.raise_for_failures()
    reports = sorted(outcome.reports, key=lambda report: -len(report.incident.anomalies))
    is_on_screen = output is None and format in (None, "table")
    shown, widest = reports, reports[0].incident if reports else None
    if is_on_screen and widest:
        with open_store(settings.store) as store, store.reading() as connection:
            shown = [find_report(connection, widest.shared_id or widest.id)]
    write_reports(shown, format, output)
    typer.echo(_next_steps(config, len(reports), widest.id[:6] if widest else "ID"), err=not is_on_screen)


def _next_steps(config: Path, incidents: int, example: str) -> str:
    # `make demo` runs it from an environment that is not on the PATH.
    is_off_path = not shutil.which("markov-rca") and Path(sys.argv[0]).stem == "markov-rca"
    command = shlex.quote(sys.argv[0]) if is_off_path else "markov-rca"
    option = f"--config {shlex.quote(str(config))}"
    return (
        f"The demo has {incidents} incidents. Its events, alerts and config are in {config.parent}/. Next:\n"
        f"  {command} dashboard {option}\n"
        f"  {command} reports list {option}\n"
        f"  {command} reports show {example} {option}"
    )
