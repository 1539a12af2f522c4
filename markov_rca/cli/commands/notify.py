"""`markov-rca notify list`, `resend` and `test`."""

import json
from collections.abc import Sequence
from typing import Annotated, Any
lazy from concurrent.futures import ThreadPoolExecutor
lazy from zoneinfo import ZoneInfo

import typer

from markov_rca.cli.options import ConfigOption, TableOrJsonOption
from markov_rca.errors import InputError, MarkovRcaError
lazy from markov_rca.notify.delivery import resend_messages, send_test
lazy from markov_rca.reporting.figures import counted, moment
lazy from markov_rca.settings.loading import load_settings
lazy from markov_rca.settings.notify import Route
lazy from markov_rca.settings.root import Settings
lazy from markov_rca.store import outbox
lazy from markov_rca.store.database import open_store

ToOption = Annotated[str | None, typer.Option("--to", help="Only the destination with this name.")]
_LISTED = ("id", "found_at", "destination", "incident_id", "type", "state", "attempts", "error")

group = typer.Typer(
    name="notify", help="List and resend messages, and test destinations.", no_args_is_help=True
)


@group.command("list")
def list_messages(
    config: ConfigOption,
    everything: Annotated[bool, typer.Option("--all", help="Delivered messages too.")] = False,
    to: ToOption = None,
    incident: Annotated[str | None, typer.Option(help="Only the messages about this incident id.")] = None,
    limit: Annotated[int, typer.Option(min=1, help="At most this many, newest first.")] = 100,
    format: TableOrJsonOption = "table",
) -> None:
    """List the messages that have failed or still wait."""
    settings = load_settings(config)
    states = () if everything else (outbox.PENDING, outbox.FAILED)
    with open_store(settings.store) as store, store.reading() as connection:
        rows = outbox.list_messages(connection, states, limit, destination=to, incident_id=incident)
    if to and not rows:
        _chosen(settings, to)
    if format == "json":
        listed = [{name: getattr(row, name) for name in _LISTED} for row in rows]
        print(json.dumps(listed, indent=2, default=lambda moment: moment.isoformat()))
    elif rows:
        _print_messages(rows, settings.zone)
    else:
        print("No messages." if everything else "No message has failed or is waiting.")


@group.command()
def resend(
    config: ConfigOption,
    ids: Annotated[list[str] | None, typer.Argument(help="By default, all that failed or wait.")] = None,
    to: ToOption = None,
) -> None:
    """Send undelivered messages now, under the ids they had."""
    settings = load_settings(config)
    _chosen(settings, to)
    with open_store(settings.store) as store:
        delivery = resend_messages(store, settings, ids or (), to)
    print(f"Delivered: {delivery.sent}.")
    if delivery.problems:
        raise MarkovRcaError(" ".join(delivery.problems))


@group.command()
def test(config: ConfigOption, to: ToOption = None) -> None:
    """Send each destination a test message."""
    settings = load_settings(config)
    routes = _chosen(settings, to)
    with ThreadPoolExecutor(16) as pool:
        problems = list(pool.map(lambda route: send_test(settings, route), routes))
    for route, problem in zip(routes, problems, strict=True):
        print(f"{route.key}: {f'failed, as {problem}' if problem else 'delivered'}")
    if any(problems):
        raise typer.Exit(1)


def _chosen(settings: Settings, name: str | None) -> Sequence[Route]:
    if not settings.notify:
        raise InputError("The config has no destination: add one under `notify`.")
    routes = [route for route in settings.notify if name in (None, route.key)]
    if not routes:
        known = ", ".join(route.key for route in settings.notify)
        raise InputError(f"No destination is named {name!r}. The config has {known}.")
    return routes


def _print_messages(rows: Sequence[Any], zone: ZoneInfo) -> None:
    """Two plain lines each, so that an id is never cut or wrapped."""
    for row in rows:
        outcome = f"{row.state} after {counted(row.attempts, 'attempt')}" if row.attempts else row.state
        print(f"{row.id}  {outcome}{f': {row.error}' if row.error else ''}")
        print(f"  {row.type} {row.incident_id} to {row.destination}, {moment(row.found_at, zone)}")
