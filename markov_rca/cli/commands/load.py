"""`markov-rca load`: files into MongoDB and InfluxDB, for a trial."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated
lazy from collections import Counter

import typer

from markov_rca.cli.options import ConfigOption, ReadingOptions, with_reading_options
from markov_rca.errors import InputError
lazy from markov_rca.cli.output import track
lazy from markov_rca.settings.loading import load_settings
lazy from markov_rca.settings.sources import InfluxAnomalies, MongoEvents
lazy from markov_rca.sources.influxdb.writing import write_anomalies
lazy from markov_rca.sources.mongodb.loading import BATCH_DOCUMENTS, loaded_batches
lazy from markov_rca.sources.opening import open_files, read_anomaly_file
lazy from markov_rca.sources.tables import TableSource
lazy from markov_rca.values import Anomaly, Scope


@with_reading_options
def load(
    config: ConfigOption,
    reading: ReadingOptions,
    files: Annotated[
        list[Path] | None, typer.Argument(metavar="[FILE...]", help="Event files, folders or globs.")
    ] = None,
    events: Annotated[list[Path] | None, typer.Option(help="The same as FILE. Repeatable.")] = None,
    anomalies: Annotated[Path | None, typer.Option(help="A file of alerts: event, start, end.")] = None,
    client: Annotated[str | None, typer.Option(help="The client, where the files name none.")] = None,
    platform: Annotated[str | None, typer.Option(help="The platform, where the files name none.")] = None,
) -> None:
    """Put event files into the config's MongoDB and alerts into its InfluxDB, for a trial.

    Loading the same files again adds nothing. A collection that holds other data is left alone.
    """
    paths = [*(files or ()), *(events or ())]
    if not paths and not anomalies:
        raise InputError("There is nothing to load: give event files, --anomalies FILE, or both.")
    settings = load_settings(config)
    if paths and not isinstance(settings.events, MongoEvents):
        raise InputError(f"Events are loaded into MongoDB, but events.type in {config} is not mongodb.")
    if anomalies and not isinstance(settings.anomalies, InfluxAnomalies):
        raise InputError(f"Alerts are loaded into InfluxDB, but anomalies.type in {config} is not influxdb.")

    # All files are read before anything is written, so that a bad one leaves no half-loaded trial.
    scope = Scope(client or settings.events.client, platform or settings.events.platform)
    alerts = read_anomaly_file(anomalies, settings.zone, reading["day_first"]) if anomalies else []
    reading |= {**scope._asdict(), "value": settings.analysis.value}
    source = open_files(paths, settings.zone, **reading) if paths else None
    if source and isinstance(settings.events, MongoEvents):
        _load_events(source, settings.events)
    # Alerts go last, or a running pipeline would analyse half a log.
    if anomalies and isinstance(settings.anomalies, InfluxAnomalies):
        write_anomalies(settings.anomalies, [_in_scope(alert, scope) for alert in alerts])
        print(f"Wrote {len(alerts):,} anomalies to the measurement {settings.anomalies.measurement}.")


def _in_scope(alert: Anomaly, scope: Scope) -> Anomaly:
    named = {role: name for role, name in alert.scope._asdict().items() if name != "default"}
    return replace(alert, scope=scope._replace(**named))


def _load_events(source: TableSource, settings: MongoEvents) -> None:
    rows = sum(table.height for table in source.tables)
    added: Counter[str] = Counter()
    for place, count in track(loaded_batches(source, settings), "Loading", rows / BATCH_DOCUMENTS):
        added[str(place)] += count
    for name, count in sorted((+added).items()):
        print(f"Added {count:,} events to {name}.")
    if rows > added.total():
        print(f"{rows - added.total():,} events were there already.")
    for unreadable in (table.unreadable for table in source.tables if table.unreadable.rows):
        print(f"Skipped {unreadable.rows:,} unreadable rows. The first is {unreadable.first}.")
