"""Putting events into MongoDB for a trial, so that reading them back gives the same report."""

import hashlib
from collections.abc import Iterator

import polars as pl
from bson import ObjectId
from pymongo.collection import Collection
from pymongo.errors import BulkWriteError

from markov_rca.columns import ATTRIBUTE_PREFIX, TIMESTAMP
from markov_rca.errors import InputError
from markov_rca.settings.sources import MongoEvents
from markov_rca.sources.documents import Document, nested
from markov_rca.sources.layout import CLIENT, LOADED_PREFIX, NANOSECONDS, PLATFORM, REQUIRED
from markov_rca.sources.mongodb.connection import connect, explained_errors
from markov_rca.sources.mongodb.namespaces import Namespace, namespace_of, roles_in_names
from markov_rca.sources.tables import TableSource
from markov_rca.values import Scope

_DUPLICATE_KEY = 11000
BATCH_DOCUMENTS = 20_000


def load_events(source: TableSource, settings: MongoEvents) -> int:
    """How many were new."""
    return sum(added for _, added in loaded_batches(source, settings))


def loaded_batches(source: TableSource, settings: MongoEvents) -> Iterator[tuple[Namespace, int]]:
    """Rows go in uncleaned, under the config's field names. Loading the same rows again adds nothing."""
    in_fields = [role for role in (CLIENT, PLATFORM) if role not in roles_in_names(settings)]
    index = [(_field_for(role, settings), 1) for role in (*in_fields, TIMESTAMP)]
    namespaces = {scope: namespace_of(scope, settings) for scope in source.scopes()}
    with explained_errors(settings), connect(settings) as client:
        collections = {
            namespace: client[namespace.database][namespace.collection] for namespace in namespaces.values()
        }
        for collection in collections.values():
            _refuse_if_in_use(collection)
        for collection in collections.values():
            collection.create_index(index)
        for batch in (batch for table in source.tables for batch in table.rows(None, attributes=True)):
            for names, rows in source.with_scope(batch).group_by(CLIENT, PLATFORM):
                namespace = namespaces[Scope(*map(str, names))]
                stored = _as_stored(rows.drop(roles_in_names(settings)), settings)
                for part in _with_ids(stored):
                    yield namespace, _insert(collections[namespace], part)


def _with_ids(stored: pl.DataFrame) -> Iterator[list[Document]]:
    """The same rows get the same ids, which is how the server knows them again."""
    for part in stored.iter_slices(BATCH_DOCUMENTS):
        digest = hashlib.sha256(part.write_csv().encode()).digest()[:10]
        documents = nested(part)
        for number, document in enumerate(documents):
            document["_id"] = ObjectId(digest + number.to_bytes(2))
        yield documents


def _refuse_if_in_use(collection: Collection[Document]) -> None:
    first = collection.find_one()
    if first is not None and LOADED_PREFIX + NANOSECONDS not in first:
        raise InputError(
            f"The collection {collection.full_name} holds documents that `load` did not put there, so "
            "nothing was loaded: for a trial, name another database or collection in the config."
        )


def _field_for(role: str, settings: MongoEvents) -> str:
    return getattr(settings.fields, role) or (role if role in REQUIRED else LOADED_PREFIX + role)


def _as_stored(rows: pl.DataFrame, settings: MongoEvents) -> pl.DataFrame:
    """A BSON date ends at milliseconds. The rest goes in a field of its own, or events would change order."""
    nanoseconds = rows[TIMESTAMP].dt.epoch("ns")
    stored = {LOADED_PREFIX + NANOSECONDS: nanoseconds % 10**6}
    for column in rows.with_columns((nanoseconds // 10**6).cast(pl.Datetime("ms"))):
        if not column.name.startswith(ATTRIBUTE_PREFIX):
            stored[_field_for(column.name, settings)] = column
    for column in rows:
        name = column.name.removeprefix(ATTRIBUTE_PREFIX)
        is_taken = any(
            f"{a}.".startswith(f"{b}.") for other in stored for a, b in ((name, other), (other, name))
        )
        if name != column.name and name != "_id" and not is_taken:
            stored[name] = column
    return pl.DataFrame(stored)


def _insert(collection: Collection[Document], documents: list[Document]) -> int:
    try:
        return len(collection.insert_many(documents, ordered=False).inserted_ids)
    except BulkWriteError as error:
        if any(failure["code"] != _DUPLICATE_KEY for failure in error.details["writeErrors"]):
            raise
        return int(error.details["nInserted"])
