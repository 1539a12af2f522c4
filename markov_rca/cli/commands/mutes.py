"""`markov-rca mutes add`, `list` and `remove`."""

from datetime import UTC, datetime
from typing import Annotated

import typer

from markov_rca.cli.options import ConfigOption
from markov_rca.errors import InputError
lazy from markov_rca.reporting.status import mute_line
lazy from markov_rca.settings.loading import load_settings
lazy from markov_rca.store.database import open_store
lazy from markov_rca.store.mutes import add_mute, count_silenced, end_mute, mutes_after
lazy from markov_rca.times import parse_deadline

group = typer.Typer(name="mutes", help="Silence a client, event or kind for a while.", no_args_is_help=True)


@group.command()
def add(
    config: ConfigOption,
    until: Annotated[str, typer.Option(metavar="TIME", help="A time, or a length such as 4h or 2d.")],
    reason: Annotated[str, typer.Option(help="Shown beside each incident that it silences.")],
    client: Annotated[str | None, typer.Option(help="Only this client.")] = None,
    platform: Annotated[str | None, typer.Option(help="Only this platform.")] = None,
    event: Annotated[str | None, typer.Option(help="Only faults of this event.")] = None,
    kind: Annotated[str | None, typer.Option(help="Only faults of this kind, such as tracking_lost.")] = None,
) -> None:
    """Send no message about what fits all the options given. It is still analysed and listed."""
    settings, now = load_settings(config), datetime.now(UTC)
    end = parse_deadline(until, settings.zone, now)
    with open_store(settings.store) as store, store.transaction() as connection:
        mute = add_mute(
            connection, now, end, reason, client=client, platform=platform, event=event, kind=kind
        )
        silenced = count_silenced(connection, mute)
    print(f"{mute_line(mute, settings.zone)}\nOpen incidents that it silences: {silenced}.")


@group.command("list")
def list_mutes(config: ConfigOption) -> None:
    """The mutes that are in force."""
    settings = load_settings(config)
    with open_store(settings.store) as store, store.reading() as connection:
        lines = [mute_line(each, settings.zone) for each in mutes_after(connection, datetime.now(UTC))]
    print("\n".join(lines) or "Nothing is muted.")


@group.command()
def remove(
    number: Annotated[int, typer.Argument(help="As `mutes list` shows it.")], config: ConfigOption
) -> None:
    """End a mute now. The next pass announces what it silenced and is still open."""
    with open_store(load_settings(config).store) as store, store.transaction() as connection:
        if not end_mute(connection, number, datetime.now(UTC)):
            raise InputError(f"No mute {number} is in force: see `markov-rca mutes list`.")
    print(f"Mute {number} has ended.")
