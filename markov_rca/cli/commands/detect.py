"""`markov-rca detect` and `markov-rca replay`: the anomalies in a log, and the messages that they lead to."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from markov_rca.cli.options import OutputOption, ReadingOptions, with_reading_options
from markov_rca.errors import InputError

_FILES, _CONFIG = "With files (a config has its own)", "With a config"
_FORMAT_HELP = "By default a table, or what --output's name says."


def _text(help_text: str, metavar: str, *flags: str, panel: str | None = None) -> typer.models.OptionInfo:
    return typer.Option(*flags, help=help_text, metavar=metavar, rich_help_panel=panel)


def _flag(name: str, help_text: str) -> typer.models.OptionInfo:
    return typer.Option(name, help=help_text, rich_help_panel=_CONFIG)


_Files = Annotated[
    list[Path] | None, typer.Argument(metavar="[FILE...]", help="Event files, folders or globs.")
]
_Start = Annotated[str | None, _text("From this time on.", "TIME", "--start", "--since")]
_End = Annotated[str | None, _text("Up to this time.", "TIME", "--end", "--until")]
_Client = Annotated[str | None, _text("Only this client.", "NAME")]
_Platform = Annotated[str | None, _text("Only this platform.", "NAME")]
_Detector = Annotated[str | None, _text("For counts: seasonal (the default) or prophet.", "NAME")]
_Step = Annotated[str | None, _text("Count per 5m, 10m, 15m, 20m, 30m or 1h (the default).", "LENGTH")]
_Sensitivity = Annotated[str | None, _text("low, normal (the default) or high.", "LEVEL")]
_Timezone = Annotated[str | None, _text("The site's zone. By default UTC.", "ZONE", panel=_FILES)]
_Holiday = Annotated[list[str] | None, _text("A day unlike others. Repeatable.", "DATE", panel=_FILES)]
_Config = Annotated[
    Path | None,
    typer.Option(
        "--config", "-c", envvar="MARKOV_RCA_CONFIG", help="The YAML config file.", rich_help_panel=_CONFIG
    ),
]


@with_reading_options
def detect(
    context: typer.Context,
    reading: ReadingOptions,
    files: _Files = None,
    start: _Start = None,
    end: _End = None,
    client: _Client = None,
    platform: _Platform = None,
    detector: _Detector = None,
    step: _Step = None,
    sensitivity: _Sensitivity = None,
    format: Annotated[
        Literal["table", "json", "csv"] | None,
        typer.Option("--format", "-f", case_sensitive=False, help=_FORMAT_HELP),
    ] = None,
    output: OutputOption = None,
    timezone: _Timezone = None,
    holiday: _Holiday = None,
    config: _Config = None,
    write: Annotated[
        bool, _flag("--write", "Also write them to the store, and to InfluxDB if it is set.")
    ] = False,
    recount: Annotated[
        bool, _flag("--recount", "Forget the stored counts, as after loading old events.")
    ] = False,
) -> None:
    """List the anomalies: counts out of range, steps that users fail or are slow to take, and silences.

    Give event files, or a config. With no times it looks at all of the files, or at the last four weeks of
    the config's events.
    """
    if files and (write or recount):
        raise InputError("Give event files or --config, not both. --write and --recount go with --config.")
    options = {"timezone": timezone, "holidays": holiday, **reading}
    kind = _checked(context, files, config, options, format, output, ("json", "csv"))

    from markov_rca.cli import detecting

    choices = {"detector": detector, "step": step, "sensitivity": sensitivity}
    with detecting.query(
        files, config, (start, end), choices, client=client, platform=platform, **options
    ) as asked:
        detecting.detect(asked, write, recount, kind, output)


@with_reading_options
def replay(
    context: typer.Context,
    reading: ReadingOptions,
    files: _Files = None,
    start: _Start = None,
    end: _End = None,
    client: _Client = None,
    platform: _Platform = None,
    detector: _Detector = None,
    step: _Step = None,
    sensitivity: _Sensitivity = None,
    format: Annotated[
        Literal["table", "json"] | None,
        typer.Option("--format", "-f", case_sensitive=False, help=_FORMAT_HELP),
    ] = None,
    output: OutputOption = None,
    goal: Annotated[
        list[str] | None, _text("An event to count the cost in. Repeatable.", "EVENT", panel=_FILES)
    ] = None,
    value: Annotated[
        str | None, _text("The field with a goal's worth in money.", "NAME", panel=_FILES)
    ] = None,
    anomalies: Annotated[
        Path | None, _text("Replay these alerts instead of detecting.", "FILE", panel=_FILES)
    ] = None,
    session_gap: Annotated[
        str | None, _text("The pause that ends a session.", "LENGTH", panel=_FILES)
    ] = None,
    timezone: _Timezone = None,
    holiday: _Holiday = None,
    config: _Config = None,
) -> None:
    """List the messages that live passes would have sent, and when. Nothing is stored or sent.

    Give event files, or a config. With no times it replays all of the files, or the last four weeks of the
    config's events.
    """
    options = {
        "timezone": timezone,
        "holidays": holiday,
        "goals": goal,
        "session_gap": session_gap,
        **reading,
    }
    options |= {"anomalies": anomalies, "value": value}
    kind = _checked(context, files, config, options, format, output, ("json",))

    from markov_rca.cli import detecting

    choices = {"detector": detector, "step": step, "sensitivity": sensitivity}
    with detecting.query(
        files, config, (start, end), choices, client=client, platform=platform, **options
    ) as asked:
        detecting.replay(asked, kind, output)


def _checked(
    context: typer.Context,
    files: list[Path] | None,
    config: Path | None,
    file_options: dict[str, Any],
    format: str | None,
    output: Path | None,
    writable: tuple[str, ...],
) -> str:
    """Refuse what does not go together, before any work. Returns the format."""
    source = context.get_parameter_source("config")
    if files and source and source.name == "COMMANDLINE":
        raise InputError("Give event files or --config, not both.")
    if not files and not config:
        raise InputError("Give event files, or --config.")
    if not files and any(value not in (None, []) for value in file_options.values()):
        raise InputError("--timezone, --holiday and the like go with files. A config has its own.")
    kind = format or (output.suffix.lower().removeprefix(".") if output else "table")
    if output and kind not in writable:
        kinds, endings = " or ".join(map(str.upper, writable)), " or ".join(f".{each}" for each in writable)
        raise InputError(f"--output writes {kinds}: end its name in {endings}.")

    from markov_rca.cli.output import check_output

    check_output(output, inputs=[*(files or ()), config, file_options.get("anomalies")])
    return kind
