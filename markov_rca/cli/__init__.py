"""The `markov-rca` command."""

import sys
from typing import Annotated, Any
lazy from importlib.metadata import version

import typer

from markov_rca.cli.commands import (
    analyze,
    chain,
    changes,
    check,
    demo,
    detect,
    load,
    mutes,
    notify,
    reports,
    run,
    servers,
)
from markov_rca.errors import MarkovRcaError

_COMMANDS_UNDER: dict[str, list[Any]] = {
    "Start here": [demo.demo],
    "On files, with no config": [analyze.analyze, detect.detect, detect.replay, chain.chain],
    "Set up": [check.check, load.load, reports.schema],
    "Run": [run.run, run.backfill, servers.serve, servers.listen, run.retrain],
    "See the results": [servers.dashboard, reports.group, notify.group],
    "On call": [mutes.group, changes.group],
}


def build_app() -> typer.Typer:
    app = typer.Typer(
        help="Find which step broke, for whom, since when and at what cost.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,  # they would print local variables, secrets among them
    )
    app.callback()(_common_options)
    for heading, commands in _COMMANDS_UNDER.items():
        for command in commands:
            if isinstance(command, typer.Typer):
                app.add_typer(command, rich_help_panel=heading)
            else:
                app.command(rich_help_panel=heading)(command)
    return app


def _print_version(is_asked: bool) -> None:
    if is_asked:
        typer.echo(version("markov-rca"))
        raise typer.Exit


def _common_options(
    _version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    try:
        build_app()(prog_name="markov-rca")
    except MarkovRcaError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
