"""`markov-rca detect`: the anomalies in each event's count."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from markov_rca.cli.options import OutputOption, ReadingOptions, with_reading_options
from markov_rca.errors import InputError

_FILES, _CONFIG = "With files (a config has its own)", "With a config"


class Format(StrEnum):
    table = "table"
    json = "json"
    csv = "csv"


def _text(help_text: str, metavar: str, *flags: str, panel: str | None = None) -> typer.models.OptionInfo:
    return typer.Option(*flags, help=help_text, metavar=metavar, rich_help_panel=panel)


def _flag(name: str, help_text: str) -> typer.models.OptionInfo:
    return typer.Option(name, help=help_text, rich_help_panel=_CONFIG)


@with_reading_options
def detect(
    context: typer.Context,
    reading: ReadingOptions,
    files: Annotated[
        list[Path] | None, typer.Argument(metavar="[FILE...]", help="Event files, folders or globs.")
    ] = None,
    start: Annotated[str | None, _text("Look from this time on.", "TIME", "--start", "--since")] = None,
    end: Annotated[str | None, _text("Look up to this time.", "TIME", "--end", "--until")] = None,
    client: Annotated[str | None, _text("Only this client.", "NAME")] = None,
    platform: Annotated[str | None, _text("Only this platform.", "NAME")] = None,
    detector: Annotated[str | None, _text("seasonal (the default) or prophet.", "NAME")] = None,
    step: Annotated[
        str | None, _text("Count per 5m, 10m, 15m, 20m, 30m or 1h (the default).", "LENGTH")
    ] = None,
    sensitivity: Annotated[str | None, _text("low, normal (the default) or high.", "LEVEL")] = None,
    format: Annotated[
        Format | None,
        typer.Option(
            "--format", "-f", case_sensitive=False, help="By default a table, or what --output's name says."
        ),
    ] = None,
    output: OutputOption = None,
    timezone: Annotated[str | None, _text("The site's zone. By default UTC.", "ZONE", panel=_FILES)] = None,
    holiday: Annotated[
        list[str] | None, _text("A day unlike others. Repeatable.", "DATE", panel=_FILES)
    ] = None,
    config: Annotated[
        Path | None,
        typer.Option(
            "--config",
            "-c",
            envvar="MARKOV_RCA_CONFIG",
            help="The YAML config file.",
            rich_help_panel=_CONFIG,
        ),
    ] = None,
    write: Annotated[
        bool, _flag("--write", "Also write them to the store, and to InfluxDB if it is set.")
    ] = False,
    recount: Annotated[
        bool, _flag("--recount", "Forget the stored counts, as after loading old events.")
    ] = False,
) -> None:
    """List the hours in which an event's count left its expected range.

    Give event files, or a config. With no times it looks at all of the files, or at the last four weeks of
    the config's events.
    """
    source = context.get_parameter_source("config")
    if files and (write or recount or (source and source.name == "COMMANDLINE")):
        raise InputError("Give event files or --config, not both. --write and --recount go with --config.")
    if not files and (timezone or holiday or any(value not in (None, []) for value in reading.values())):
        raise InputError("--timezone, --holiday and the reading options go with files. A config has its own.")
    if not files and not config:
        raise InputError("Give event files, or --config.")

    kind = format or (output.suffix.lower().removeprefix(".") if output else Format.table)
    if output and kind not in (Format.json, Format.csv):
        raise InputError("--output writes JSON or CSV: end its name in .json or .csv.")

    from markov_rca.cli import detecting
    from markov_rca.cli.output import check_output

    check_output(output, inputs=[*(files or ()), config])
    choices = {"detector": detector, "step": step, "sensitivity": sensitivity}
    query = detecting.Query(
        start, end, client, platform, {key: value for key, value in choices.items() if value}
    )
    if files:
        found = detecting.in_files(query, files, timezone or "UTC", holiday, reading)
    else:
        assert config is not None
        found = detecting.by_config(query, config, write, recount)
    detecting.show(found, kind, output)
