"""Options that several commands share, and those of every command that reads event files."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

Format = Literal["table", "json", "markdown", "html", "csv"]

ConfigOption = Annotated[
    Path, typer.Option("--config", "-c", envvar="MARKOV_RCA_CONFIG", help="The YAML config file.")
]
TimezoneOption = Annotated[
    str,
    typer.Option("--timezone", help="The site's zone, such as Europe/Paris. Times with no zone are in it."),
]
FormatOption = Annotated[
    Format | None,
    typer.Option(
        "--format", "-f", case_sensitive=False, help="By default a table, or what --output's name says."
    ),
]
TableOrJsonOption = Annotated[Literal["table", "json"], typer.Option("--format", "-f", case_sensitive=False)]
SinceOption = Annotated[
    str | None, typer.Option(metavar="TIME", help="Only incidents that reach past this time.")
]
UntilOption = Annotated[
    str | None, typer.Option(metavar="TIME", help="Only incidents that began before this time.")
]
OutputOption = Annotated[Path | None, typer.Option("--output", "-o", help="Write to this file.")]
ReadingOptions = dict[str, Any]

_PANEL = "Reading files"
_COLUMNS = {
    "user": "The column with the user's id. Usual names and known exports need no option.",
    "event": "The column with the event's name.",
    "time": "The column with the event's time.",
    "known_user": "The column with the signed-in id, which joins a visit across a sign-in.",
    "session": "The column with a session id, used instead of the session gap.",
    "sequence": "The column with a number that orders events of one timestamp.",
    "message_id": "The column with an id that tells a redelivered event.",
    "client": "The column with the client.",
    "platform": "The column with the platform.",
}


def _option(name: str, kind: Any, flags: str, help_text: str, **more: Any) -> inspect.Parameter:
    option = typer.Option(flags, help=help_text, rich_help_panel=_PANEL, show_default=False, **more)
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind | None, option]
    )


_OPTIONS = [
    *(
        _option(f"{role}_column", str, f"--{role.replace('_', '-')}-column", help_text, metavar="NAME")
        for role, help_text in _COLUMNS.items()
    ),
    _option("attributes", list[str], "--attribute", "A column to look for segments in. Default: all others."),
    _option("day_first", bool, "--day-first/--month-first", "How to read a date such as 03/04/2026."),
]


def with_reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """Put the options in place of the command's `reading` parameter, which gets them for `open_files`."""

    @wraps(command)
    def with_options(**arguments: Any) -> None:
        reading = {option.name: arguments.pop(option.name) for option in _OPTIONS}
        command(**arguments, reading=reading)

    own = [p for p in inspect.signature(command).parameters.values() if p.name != "reading"]
    with_options.__signature__ = inspect.Signature([*own, *_OPTIONS])  # type: ignore[attr-defined]
    with_options.__annotations__ = {parameter.name: parameter.annotation for parameter in [*own, *_OPTIONS]}
    return with_options
