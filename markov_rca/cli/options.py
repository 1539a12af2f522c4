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

Command = Callable[..., None]


def text_option(help_text: str, metavar: str, *flags: str, panel: str | None = None) -> Any:
    return typer.Option(*flags, help=help_text, metavar=metavar, rich_help_panel=panel, show_default=False)


def with_options(group: str, **options: Any) -> Callable[[Command], Command]:
    """Put these options, given by their types, in place of the parameter that gets them as a dict."""
    added = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
        for name, kind in options.items()
    ]

    def decorate(command: Command) -> Command:
        @wraps(command)
        def gathering(**arguments: Any) -> None:
            gathered = {name: arguments.pop(name) for name in options}
            command(**arguments, **{group: gathered})

        own = [each for each in inspect.signature(command).parameters.values() if each.name != group]
        gathering.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
        gathering.__annotations__ = {each.name: each.annotation for each in [*own, *added]}
        return gathering

    return decorate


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
_ATTRIBUTES, _DATES = (
    "A column to look for segments in. Default: all others.",
    "How to read a date such as 03/04/2026.",
)

# The parameter `reading` gets them for `open_files`.
with_reading_options = with_options(
    "reading",
    **{
        f"{role}_column": Annotated[str | None, text_option(text, "NAME", panel=_PANEL)]
        for role, text in _COLUMNS.items()
    },
    attributes=Annotated[list[str] | None, text_option(_ATTRIBUTES, "NAME", "--attribute", panel=_PANEL)],
    day_first=Annotated[bool | None, text_option(_DATES, "", "--day-first/--month-first", panel=_PANEL)],
)
