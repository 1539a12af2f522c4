"""Putting the same documents behind a file and behind a real MongoDB, and reading them back."""

import uuid
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import polars as pl
from bson import json_util
from pymongo import MongoClient

from markov_rca.quality import QualityLog
from markov_rca.settings.sources import FileEvents, MongoEvents
from markov_rca.sources.opening import open_events
from markov_rca.values import DEFAULT_SCOPE, Span

ZONE = ZoneInfo("UTC")
JUNE = Span(datetime(2026, 6, 1, tzinfo=UTC), datetime(2026, 7, 1, tzinfo=UTC))


def at(clock, day=30):
    return datetime.fromisoformat(f"2026-06-{day:02}T{clock}Z")


def event(user, name, time, **more):
    return {"user": user, "event": name, "timestamp": at(time) if _is_clock(time) else time, **more}


def _is_clock(time):
    return isinstance(time, str) and time[2:3] == ":"


def new_name():
    return f"t{uuid.uuid4().hex[:12]}"


def mongo_client(server):
    return MongoClient(server.uri, uuidRepresentation="standard")


def in_mongodb(server, documents, index="timestamp", **reading):
    """The settings of a new collection that holds the documents."""
    settings = MongoEvents(uri=server.uri, database=new_name(), collection="events", **reading)
    with mongo_client(server) as client:
        collection = client[settings.database].events
        collection.insert_many([dict(document) for document in documents])
        if index:
            collection.create_index(index)
    return settings


def in_file(folder, documents, **reading):
    """The settings of a new file that holds the documents, as mongoexport writes them."""
    path = folder / f"{new_name()}.json"
    options = json_util.RELAXED_JSON_OPTIONS.with_options(uuid_representation=4)
    path.write_text("".join(json_util.dumps(each, json_options=options) + "\n" for each in documents))
    return FileEvents(path=path, **reading)


def read(source, span=JUNE, scope=DEFAULT_SCOPE, zone=ZONE):
    """From a source or its settings: the events in order of time, and the quality log's entries by kind."""
    if isinstance(source, FileEvents | MongoEvents):
        source = open_events(source, zone)
    quality = QualityLog()
    in_ns = pl.col("timestamp").dt.cast_time_unit("ns")
    batches = [batch.with_columns(in_ns).drop_nulls("event") for batch in source.read(scope, span, quality)]
    if not batches:
        return pl.DataFrame(schema=["user", "event", "timestamp"]), quality.entries
    events = pl.concat(batches, how="diagonal")
    return events.select(sorted(events.columns)).sort("timestamp", "user", "event"), quality.entries


def rows(source, *columns, **where):
    return read(source, **where)[0].select(columns or ("user", "event", "timestamp")).rows()
