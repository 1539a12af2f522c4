"""One collection of events: its fields, its index, and its documents as tables."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import cached_property
from importlib.metadata import version
from typing import Any
from zoneinfo import ZoneInfo

import polars as pl
import pyarrow as pa
from pymongo.collection import Collection
from pymongo.database import Database
from pymongo.errors import OperationFailure

from markov_rca.columns import TIMESTAMP
from markov_rca.errors import InputError
from markov_rca.settings.sources import MongoEvents
from markov_rca.sources.cleaning import Unreadable, refuse_if_unusable
from markov_rca.sources.documents import Document, as_text, field_paths, packed_keys, text_series, values_at
from markov_rca.sources.field_names import FieldNames
from markov_rca.sources.layout import CLIENT, PLATFORM
from markov_rca.sources.mongodb.filters import stored_as
from markov_rca.sources.mongodb.namespaces import roles_in_names
from markov_rca.sources.recognition import find_layout
from markov_rca.sources.timestamps import TimeReader
from markov_rca.sources.vendors import RECEIVED
from markov_rca.values import Scope

_OLDEST, _NEWEST = 100, 300
_BATCH_DOCUMENTS = 5_000
FEW = 70_000  # documents
_RELEASES = version("markov-rca"), pl.__version__  # Polars' hashes may change with its release


def sample_of(collection: Collection[Document], settings: MongoEvents) -> list[Document]:
    """The oldest and the newest documents, since fields come and go over the years."""
    oldest = collection.find(limit=_OLDEST).to_list()
    if len(oldest) < _OLDEST:
        return oldest
    if not collection.options().keys() & {"viewOn", "timeseries"}:
        return oldest + collection.find(sort=[("$natural", -1)], limit=_NEWEST).to_list()
    # These have no order of their own. A view may sort without its index, so recent days are tried first.
    time, now = (
        find_layout(_names(collection, oldest), settings, is_surely_log=False).time_field,
        datetime.now(UTC),
    )
    has_dates = datetime in map(type, values_at(oldest, time, {}))
    recent = [{time: {"$gte": now - timedelta(hours=8**power)}} for power in range(5) if has_dates]
    tries = (collection.find(query, sort=[(time, -1)], limit=_NEWEST).to_list() for query in [*recent, {}])
    return oldest + next(filter(None, tries), [])


def _names(collection: Collection[Document], sample: list[Document]) -> FieldNames:
    return FieldNames(field_paths(sample), f"The collection {collection.full_name}", is_sample=True)


class EventCollection:
    def __init__(
        self, collection: Collection[Document], sample: list[Document], settings: MongoEvents, zone: ZoneInfo
    ) -> None:
        self.collection, self.sample, self._settings = collection, sample, settings
        in_fields = {CLIENT, PLATFORM} - roles_in_names(settings)
        names = _names(collection, sample)
        self.where = names.where
        self.layout = find_layout(names, settings, in_fields, is_surely_log=False)
        self.time_field = self.layout.time_field
        self.scope_fields = {
            role: self.layout.roles[role][0] for role in (CLIENT, PLATFORM) if role in self.layout.roles
        }
        self._lineage = _lineage(collection.database, collection.name)
        is_series = any("timeseries" in each["options"] for each in self._lineage)
        indexes = _time_indexes(collection, list(self.scope_fields.values()), self.time_field)
        # None where that cannot be told, as of a view. A time series is kept in order of time anyway.
        self.is_indexed = None if indexes is None or (is_series and not indexes) else bool(indexes)
        self.finds_missing_times = self.is_indexed is False or any(not i.get("sparse") for i in indexes or ())
        # A time series allows nothing else, and looking for something else would unpack every bucket.
        times = values_at(sample, self.time_field, {})
        self.sampled_dates = sorted(time for time in times if type(time) is datetime)
        self.has_only_dates = is_series and len(self.sampled_dates) == len(times)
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

    @cached_property
    def identity(self) -> str | None:
        """For the cache. The UUID is new when a collection is made again, and only its readers know it.

        None where counts cannot vouch for rows: with no index they are slow, and shifted times are not ours.
        """
        has_uuid = any("uuid" in each.get("info", ()) for each in self._lineage)
        if not has_uuid or self.is_indexed is False or self.is_shifted:
            return None
        layout, settings = self.layout, self._settings
        fields = layout.roles.items(), layout.attributes.items(), self._packed, self._dotted_keys
        config = settings.model_dump_json(), settings.uri.get_secret_value(), self._reader.zone.key
        return repr((_RELEASES, self._lineage, config, layout.vendor, [sorted(map(str, f)) for f in fields]))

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

    def fetch_few(self, query: Document, attributes: bool) -> Iterator[pl.DataFrame]:
        """The same, if they may fit one document. A list for each field decodes in a third of the time."""
        fields = self.layout.columns(attributes)
        lists = {f"_{at}": {"$push": {"$ifNull": [f"${field}", None]}} for at, field in enumerate(fields)}
        stages: list[Document] = [{"$match": query}, {"$limit": FEW + 1}, {"$group": {"_id": None, **lists}}]
        found = None
        if all(map(self.can_name, fields)):
            with suppress(OperationFailure):  # over 16 MB. `fetch` meets any other failure again.
                found = self.collection.aggregate(stages).to_list()
        if found is None or any(len(each["_0"]) > FEW for each in found):
            yield from self.fetch(query, attributes)
        else:
            yield from (self._table(zip(fields, map(each.get, lists), strict=True)) for each in found)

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
        fields = self.layout.columns(attributes)
        return self._table((field, values_at(documents, keys.get(field, field), found)) for field in fields)

    def _table(self, columns: Iterable[tuple[str, Any]]) -> pl.DataFrame:
        return pl.DataFrame(
            (_time_series if field == self.time_field else text_series)(field, values)
            for field, values in columns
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


def _time_indexes(
    collection: Collection[Document], scope_fields: Sequence[str], time_field: str
) -> list[Mapping[str, Any]] | None:
    """Those that have the time after nothing but scope fields. None if they cannot be listed."""
    try:
        indexes = collection.index_information().values()
    except OperationFailure:
        return None
    return [
        index
        for index in indexes
        if not index.keys() & {"partialFilterExpression", "hidden"}
        and [key for key in index["key"] if key[0] not in scope_fields][:1]
        in ([(time_field, 1)], [(time_field, -1)])
    ]


def _lineage(database: Database[Document], name: str) -> list[Mapping[str, Any]]:
    """How the server lists a collection, and of a view or a series, those that hold its documents."""
    listed = next(database.list_collections(filter={"name": name}), None)
    if listed is None:
        return []
    options = listed["options"]
    base = options.get("viewOn", f"system.buckets.{name}" if "timeseries" in options else name)
    return [
        listed,
        *(_lineage(database, base) if base != name and "uuid" not in listed.get("info", ()) else ()),
    ]
