"""`markov-rca demo`: the whole job on simulated shops."""

import shlex
import shutil
import sys
from pathlib import Path
from typing import Annotated

import typer

from markov_rca.cli.options import FormatOption, OutputOption


def demo(
    folder: Annotated[Path, typer.Option(help="Where to leave the data and config.")] = Path(
        "markov-rca-demo"
    ),
    format: FormatOption = None,
    output: OutputOption = None,
) -> None:
    """Simulate some shops with outages, run the pipeline on them and print a report."""
    from markov_rca.cli.output import check_output, write_reports
    from markov_rca.demo.folder import prepare
    from markov_rca.pipeline.run import run_pass
    from markov_rca.settings.loading import load_settings
    from markov_rca.values import EPOCH

    check_output(output)
    config = prepare(folder)
    outcome = run_pass(load_settings(config), since=EPOCH, mode="quiet", again=True)
    outcome.raise_for_failures()
    reports = sorted(outcome.reports, key=lambda report: -len(report.incident.anomalies))
    is_on_screen = output is None and format in (None, "table")
    write_reports(reports[:1] if is_on_screen else reports, format, output)
    typer.echo(_next_steps(config, len(reports)), err=not is_on_screen)


def _next_steps(config: Path, incidents: int) -> str:
    # `make demo` runs it from an environment that is not on the PATH.
    is_off_path = not shutil.which("markov-rca") and Path(sys.argv[0]).stem == "markov-rca"
    command = shlex.quote(sys.argv[0]) if is_off_path else "markov-rca"
    option = f"--config {shlex.quote(str(config))}"
    return (
        f"The demo has {incidents} incidents. Its events, alerts and config are in {config.parent}/. Next:\n"
        f"  {command} dashboard {option}\n"
        f"  {command} reports list {option}"
    )
