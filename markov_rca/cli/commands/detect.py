"""`markov-rca detect` and `markov-rca replay`: the anomalies in a log, and the messages that they lead to."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from markov_rca.cli.options import (
    OutputOption,
    ReadingOptions,
    text_option,
    with_options,
    with_reading_options,
)
from markov_rca.errors import InputError
lazy from markov_rca.cli import detecting
lazy from markov_rca.cli.output import check_output

_FILES, _CONFIG = "With files (a config has its own)", "With a config"
_FORMAT = typer.Option(
    "--format", "-f", case_sensitive=False, help="By default a table, or what --output's name says."
)


def _flag(name: str, help_text: str) -> typer.models.OptionInfo:
    return typer.Option(name, help=help_text, rich_help_panel=_CONFIG)


def _for_files(help_text: str, metavar: str, *flags: str) -> Any:
    return text_option(help_text, metavar, *flags, panel=_FILES)


_with_log_options = with_options(
    "log",
    files=Annotated[
        list[Path] | None, typer.Argument(metavar="[FILE...]", help="Event files, folders or globs.")
    ],
    start=Annotated[str | None, text_option("From this time on.", "TIME", "--start", "--since")],
    end=Annotated[str | None, text_option("Up to this time.", "TIME", "--end", "--until")],
    client=Annotated[str | None, text_option("Only this client.", "NAME")],
    platform=Annotated[str | None, text_option("Only this platform.", "NAME")],
    detector=Annotated[str | None, text_option("For counts: seasonal (the default) or prophet.", "NAME")],
    step=Annotated[
        str | None, text_option("Count per 5m, 10m, 15m, 20m, 30m or 1h (the default).", "LENGTH")
    ],
    sensitivity=Annotated[str | None, text_option("low, normal (the default) or high.", "LEVEL")],
    output=OutputOption,
    timezone=Annotated[str | None, _for_files("The site's zone. By default UTC.", "ZONE")],
    holidays=Annotated[list[str] | None, _for_files("A day unlike others. Repeatable.", "DATE", "--holiday")],
    config=Annotated[
        Path | None,
        typer.Option(
            "--config",
            "-c",
            envvar="MARKOV_RCA_CONFIG",
            help="The YAML config file.",
            rich_help_panel=_CONFIG,
        ),
    ],
)


@with_reading_options
@_with_log_options
def detect(
    context: typer.Context,
    log: dict[str, Any],
    reading: ReadingOptions,
    format: Annotated[Literal["table", "json", "csv"] | None, _FORMAT] = None,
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
    if log["files"] and (write or recount):
        raise InputError("Give event files or --config, not both. --write and --recount go with --config.")
    kind, query = _checked(context, format, ("json", "csv"), **log, **reading)

    with detecting.query(**query) as asked:
        detecting.detect(asked, write, recount, kind, log["output"])


@with_reading_options
@_with_log_options
def replay(
    context: typer.Context,
    log: dict[str, Any],
    reading: ReadingOptions,
    format: Annotated[Literal["table", "json"] | None, _FORMAT] = None,
    goal: Annotated[
        list[str] | None, _for_files("An event to count the cost in. Repeatable.", "EVENT")
    ] = None,
    value: Annotated[str | None, _for_files("The field with a goal's worth in money.", "NAME")] = None,
    anomalies: Annotated[Path | None, _for_files("Replay these alerts instead of detecting.", "FILE")] = None,
    session_gap: Annotated[str | None, _for_files("The pause that ends a session.", "LENGTH")] = None,
) -> None:
    """List the messages that live passes would have sent, and when. Nothing is stored or sent.

    Give event files, or a config. With no times it replays all of the files, or the last four weeks of the
    config's events.
    """
    analysis = {"goals": goal, "value": value, "anomalies": anomalies, "session_gap": session_gap}
    kind, query = _checked(context, format, ("json",), **log, **reading, **analysis)

    with detecting.query(**query) as asked:
        detecting.replay(asked, kind, log["output"])


def _checked(
    context: typer.Context, format: str | None, writable: tuple[str, ...], **options: Any
) -> tuple[str, dict[str, Any]]:
    """Refuse what does not go together, before any work. Returns the format, and the arguments of `query`."""
    query = {name: options.pop(name) for name in ("files", "config", "client", "platform")}
    query["times"] = options.pop("start"), options.pop("end")
    query["choices"] = {name: options.pop(name) for name in ("detector", "step", "sensitivity")}
    files, config, output = query["files"], query["config"], options.pop("output")
    source = context.get_parameter_source("config")
    if files and source and source.name == "COMMANDLINE":
        raise InputError("Give event files or --config, not both.")
    if not files and not config:
        raise InputError("Give event files, or --config.")
    if not files and any(value not in (None, []) for value in options.values()):
        raise InputError("--timezone, --holiday and the like go with files. A config has its own.")
    kind = format or (output.suffix.lower().removeprefix(".") if output else "table")
    if output and kind not in writable:
        kinds, endings = " or ".join(map(str.upper, writable)), " or ".join(f".{each}" for each in writable)
        raise InputError(f"--output writes {kinds}: end its name in {endings}.")

    check_output(output, inputs=[*(files or ()), config, options.get("anomalies")])
    return kind, query | options
