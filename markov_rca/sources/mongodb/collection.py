"""One collection of events: its fields, its index, and its documents as tables."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any
from zoneinfo import ZoneInfo

import polars as pl
import pyarrow as pa
from pymongo.collection import Collection
from pymongo.errors import OperationFailure

from markov_rca.columns import TIMESTAMP
from markov_rca.errors import InputError
from markov_rca.settings.sources import MongoEvents
from markov_rca.sources.cleaning import Unreadable, refuse_if_unusable
from markov_rca.sources.documents import Document, as_text, field_paths, packed_keys, text_series, values_at
from markov_rca.sources.layout import CLIENT, PLATFORM, FieldNames, find_layout
from markov_rca.sources.mongodb.filters import stored_as
from markov_rca.sources.mongodb.namespaces import roles_in_names
from markov_rca.sources.timestamps import TimeReader
from markov_rca.sources.vendors import RECEIVED
from markov_rca.values import Scope

_OLDEST, _NEWEST = 100, 300
_BATCH_DOCUMENTS = 5_000


def sample_of(collection: Collection[Document]) -> list[Document]:
    """The oldest and the newest documents, since fields come and go over the years."""
    oldest = collection.find(limit=_OLDEST).to_list()
    if len(oldest) < _OLDEST:
        return oldest
    is_plain = not collection.options().keys() & {"viewOn", "timeseries"}
    return oldest + collection.find(sort=[("$natural", -1)] if is_plain else None, limit=_NEWEST).to_list()


class EventCollection:
    def __init__(
        self, collection: Collection[Document], sample: list[Document], settings: MongoEvents, zone: ZoneInfo
    ) -> None:
        self.collection, self.sample, self._settings = collection, sample, settings
        self.where = f"The collection {collection.full_name}"
        in_fields = {CLIENT, PLATFORM} - roles_in_names(settings)
        names = FieldNames(field_paths(sample), self.where, is_sample=True)
        self.layout = find_layout(names, settings, in_fields, is_surely_log=False)
        self.time_field = self.layout.time_field
        self.scope_fields = {
            role: self.layout.roles[role][0] for role in (CLIENT, PLATFORM) if role in self.layout.roles
        }
        self.is_indexed = has_index(collection, list(self.scope_fields.values()), self.time_field)
        self._reader = TimeReader(zone, settings.day_first)
        self._packed = packed_keys(sample)
        self._dotted_keys = {key for document in sample for key in document if "." in key}

        self.unreadable_in_sample = Unreadable()
        if self.time_field.partition(".")[0] in self._packed:
            raise InputError(
                f"{self.where} has its time inside JSON text, where no query reaches: store a date."
            )
        raw = self._columns(sample, False, {})
        self.sample_rows = self.to_events(raw, False, self.unreadable_in_sample)
        # Mixpanel's local epoch numbers: a span's events are stored up to a zone's offset away from it.
        self.is_shifted = RECEIVED in self.layout.roles and not self.sample_rows[TIMESTAMP].equals(
            self._reader.read(raw[self.time_field])
        )
        self.unreadable_in_sample.refuse_if_most_of(len(sample), self.where)
        refuse_if_unusable(self.sample_rows)

    def of_scope(self, scope: Scope) -> Document:
        return {
            field: stored_as(getattr(scope, role), getattr(scope, role) == getattr(self._settings, role))
            for role, field in self.scope_fields.items()
        }

    def scopes(self, named: Scope) -> list[Scope]:
        """`named` has what the collection's name says. Only equality lets the index skip ahead."""
        found: list[tuple[Scope, Document]] = [(named, {})]
        for role, field in self.scope_fields.items():
            default = getattr(self._settings, role)
            found = [
                (scope._replace(**{role: as_text(value) or default}), {**query, field: {"$eq": value}})
                for scope, query in found
                for value in self._values(field, query)
            ]
        return sorted({scope for scope, _ in found})

    def fetch(self, query: Document, attributes: bool, **options: Any) -> Iterator[pl.DataFrame]:
        """The layout's fields of the matching documents, for `to_events`. `options` are those of `find`."""
        projection, keys = self._projection(self.layout.columns(attributes))
        with self.collection.find(query, projection, batch_size=_BATCH_DOCUMENTS, **options) as cursor:
            while documents := cursor.to_list(_BATCH_DOCUMENTS):
                yield self._columns(documents, attributes, keys)

    def to_events(self, raw: pl.DataFrame, attributes: bool, unreadable: Unreadable) -> pl.DataFrame:
        """With a null time where that is unreadable."""
        written, times = self.layout.times(raw, self._reader)
        unreadable.add_times(written, times)
        return self.layout.to_events(raw, times, attributes)

    def can_name(self, field: str) -> bool:
        """A query's paths cannot lead to a key that has a dot or a leading $, nor into JSON text or pairs."""
        is_packed = field.partition(".")[0] in self._packed
        return not is_packed and field not in self._dotted_keys and ".$" not in f".{field}"

    def _projection(self, fields: list[str]) -> tuple[Document | None, dict[str, str]]:
        """With the key that each field comes under. The server flattens, as nested objects decode slowly."""
        projection: Document = {"_id": 0}
        keys = {field: field for field in fields}
        for number, field in enumerate(fields):
            if field in self._dotted_keys or field.startswith("$"):
                return None, {field: field for field in fields}
            if "." in field and self.can_name(field):
                keys[field] = f"_{number}"
                projection[keys[field]] = f"${field}"
            else:
                projection[field.partition(".")[0]] = 1
        return projection, keys

    def _columns(self, documents: list[Document], attributes: bool, keys: dict[str, str]) -> pl.DataFrame:
        found: dict[str, list[Any]] = {}
        return pl.DataFrame(
            (_time_series if field == self.time_field else text_series)(
                field, values_at(documents, keys.get(field, field), found)
            )
            for field in self.layout.columns(attributes)
        )

    def _values(self, field: str, query: Document) -> list[Any]:
        values = self.collection.distinct(field, query)
        is_missing = None not in values and self.collection.find_one({**query, field: None}, {"_id": 1})
        return [*values, None] if is_missing else values


def _time_series(name: str, values: list[Any]) -> pl.Series:
    kinds = set(map(type, values))
    if kinds == {datetime}:
        return pl.Series(name, pa.array(values, pa.timestamp("ms")).view(pa.timestamp("ms", "UTC")))
    if all(issubclass(kind, int) and kind is not bool for kind in kinds):
        return pl.Series(name, pa.array(values, pa.int64()))
    return text_series(name, [v.replace(tzinfo=UTC) if type(v) is datetime else v for v in values])


def has_index(collection: Collection[Document], scope_fields: Sequence[str], time_field: str) -> bool | None:
    """Whether one has the time after nothing but scope fields. None if that cannot be told, as of a view."""
    try:
        indexes = collection.index_information().values()
    except OperationFailure:
        return None
    for index in indexes:
        rest = [(field, kind) for field, kind in index["key"] if field not in scope_fields]
        is_whole = not index.keys() & {"partialFilterExpression", "hidden"}
        if is_whole and rest[:1] in ([(time_field, 1)], [(time_field, -1)]):
            return True
    return None if "timeseries" in collection.options() else False
