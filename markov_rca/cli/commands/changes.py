"""`markov-rca changes add` and `list`."""

from datetime import UTC, datetime
from typing import Annotated
lazy from zoneinfo import ZoneInfo

import typer

from markov_rca.cli.options import ConfigOption
lazy from markov_rca.pipeline.changes import change_from
lazy from markov_rca.reporting.context import ChangeEvent
lazy from markov_rca.reporting.figures import moment
lazy from markov_rca.reporting.text import visible
lazy from markov_rca.settings.loading import load_settings
lazy from markov_rca.store import change_events
lazy from markov_rca.store.change_events import add_changes
lazy from markov_rca.store.database import open_store

group = typer.Typer(
    name="changes", help="Record and list deploys, flags and campaigns.", no_args_is_help=True
)


@group.command()
def add(
    title: Annotated[str, typer.Argument(help='What changed, such as "Release 5.2".')],
    config: ConfigOption,
    kind: Annotated[str, typer.Option(help="deploy, flag, campaign, or a word of your own.")] = "deploy",
    at: Annotated[str | None, typer.Option(metavar="TIME", help="By default, now.")] = None,
    client: Annotated[str | None, typer.Option(help="By default it concerns every client.")] = None,
    platform: Annotated[str | None, typer.Option(help="By default it concerns every platform.")] = None,
    url: Annotated[str | None, typer.Option(help="Where to read more.")] = None,
) -> None:
    """Record a change, so that the report of a fault which begins soon after names it."""
    settings = load_settings(config)
    given = {"title": title, "kind": kind, "time": at, "client": client, "platform": platform, "url": url}
    change = change_from(given, settings.zone, datetime.now(UTC))
    with open_store(settings.store) as store, store.transaction() as connection:
        add_changes(connection, [change])
    print(_line(change, settings.zone))


@group.command("list")
def list_changes(
    config: ConfigOption,
    limit: Annotated[int, typer.Option(min=1, max=10**6, help="At most this many.")] = 50,
) -> None:
    """The recorded changes, newest first."""
    settings = load_settings(config)
    with open_store(settings.store) as store, store.reading() as connection:
        changes = change_events.list_changes(connection, limit=limit)
    print("\n".join(_line(each, settings.zone) for each in changes) or "No changes are recorded.")


def _line(change: ChangeEvent, zone: ZoneInfo) -> str:
    scope = f"{change.client or '*'}/{change.platform or '*'}"
    return visible(
        f"{moment(change.time, zone)}  {scope}  {change.kind}: {change.title} {change.url or ''}"
    ).rstrip()
