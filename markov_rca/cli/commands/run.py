"""`markov-rca run`, `backfill` and `retrain`: one round of the pipeline's work."""

from typing import Annotated

import typer

from markov_rca.cli.options import ConfigOption, FormatOption, OutputOption, SinceOption, UntilOption
lazy from markov_rca.cli.passes import run_and_show
lazy from markov_rca.pipeline import retrain as retraining
lazy from markov_rca.reporting.text import visible
lazy from markov_rca.settings.loading import load_settings


def run(
    config: ConfigOption,
    since: SinceOption = None,
    until: UntilOption = None,
    format: FormatOption = None,
    output: OutputOption = None,
) -> None:
    """One pass: read anomalies, analyse, store and notify.

    It goes on from where the last pass stopped, and prints the reports that are new or have changed.
    """
    run_and_show(config, since, until, format, output)


def backfill(
    config: ConfigOption,
    since: Annotated[str, typer.Option(metavar="TIME", help="The start of the range.")],
    until: UntilOption = None,
    again: Annotated[bool, typer.Option("--again", help="Also redo incidents that have a report.")] = False,
    notify: Annotated[
        bool, typer.Option("--notify", help="Send messages, however old the incident.")
    ] = False,
    format: FormatOption = None,
    output: OutputOption = None,
) -> None:
    """Analyse and store the incidents of a past range, and notify nobody."""
    run_and_show(config, since, until, format, output, "history" if notify else "quiet", again)


def retrain(
    config: ConfigOption,
    again: Annotated[bool, typer.Option("--again", help="Also replace models that still fit.")] = False,
) -> None:
    """Learn the kinds of visit of each scope whose model is missing, old or stale."""
    retraining.retrain(load_settings(config), lambda scope, news: print(visible(f"{scope}: {news}")), again)
