"""Events from MongoDB. Nothing here writes: the role `read` is enough."""

import time
from collections.abc import Iterator
from threading import Lock
from zoneinfo import ZoneInfo

import polars as pl
from pymongo import MongoClient

from markov_rca.columns import EVENT
from markov_rca.errors import InputError
from markov_rca.quality import QualityLog
from markov_rca.settings.sources import MongoEvents
from markov_rca.sources.base import unknown_scope
from markov_rca.sources.cache import Cache
from markov_rca.sources.cleaning import clean
from markov_rca.sources.documents import Document
from markov_rca.sources.field_names import MissingFieldError
from markov_rca.sources.mongodb.collection import EventCollection, sample_of
from markov_rca.sources.mongodb.connection import connect, explained_errors
from markov_rca.sources.mongodb.namespaces import (
    Namespace,
    find_namespaces,
    missing_namespace,
    namespace_of,
    require_namespace,
    roles_in_names,
)
from markov_rca.sources.mongodb.queries import ScopeQueries
from markov_rca.values import Scope, Span

_FIELDS_FRESH_SECONDS = 600  # a long-running process notices new fields after this


class MongoSource:
    def __init__(self, settings: MongoEvents, zone: ZoneInfo, cache: Cache | None = None) -> None:
        self.settings, self._zone, self._cache = settings, zone, cache
        self._client: MongoClient[Document] | None = None
        self._collections: dict[Namespace, tuple[float, EventCollection]] = {}
        self._lock = Lock()

    @property
    def client(self) -> MongoClient[Document]:
        with self._lock:
            if self._client is None:
                self._client = connect(self.settings)
            return self._client

    def scopes(self) -> list[Scope]:
        """Collections that fit the names but have no event field, such as `users`, are passed over."""
        scopes: list[Scope] = []
        failures: list[InputError] = []
        with explained_errors(self.settings):
            for namespace, named in self.namespaces():
                try:
                    events = self.collection(namespace)
                except MissingFieldError as error:
                    if error.role == EVENT:
                        failures.append(error)
                    else:
                        scopes.append(named)  # reading it will say what is wrong
                except InputError:
                    scopes.append(named)
                else:
                    scopes += events.scopes(named) if events else []
        if failures and not scopes:
            raise failures[0]
        return sorted(set(scopes))

    def extent(self, scope: Scope) -> Span | None:
        with explained_errors(self.settings):
            events = self._holder(scope)
            return ScopeQueries(events, scope).extent() if events else None

    def read(
        self, scope: Scope, span: Span, quality: QualityLog, attributes: bool = True
    ) -> Iterator[pl.DataFrame]:
        with explained_errors(self.settings):
            if events := self._holder(scope):
                batches = ScopeQueries(events, scope).rows(span, quality, attributes, self._cache)
                yield from clean(batches, self.settings.names, quality, lambda: events.sample_rows)

    def size(self, scope: Scope, span: Span) -> int:
        with explained_errors(self.settings):
            events = self._holder(scope)
            return ScopeQueries(events, scope).size(span) if events else 0

    def ping(self) -> None:
        with explained_errors(self.settings):
            self.client.admin.command("ping")

    def close(self) -> None:
        if self._cache:
            self._cache.trim()
        with self._lock:
            if self._client is not None:
                self._client.close()
            self._client, self._collections = None, {}

    def namespaces(self) -> list[tuple[Namespace, Scope]]:
        if found := list(find_namespaces(self.client, self.settings)):
            return found
        raise missing_namespace(
            self.client, Namespace(self.settings.database, self.settings.collection), self.settings
        )

    def collection(self, namespace: Namespace) -> EventCollection | None:
        """None if it exists but is empty."""
        sampled_at, events = self._collections.get(namespace, (0.0, None))
        if events is None or time.monotonic() - sampled_at > _FIELDS_FRESH_SECONDS:
            collection = self.client[namespace.database][namespace.collection]
            if not (sample := sample_of(collection, self.settings)):
                require_namespace(self.client, namespace, self.settings)
                return None
            events = EventCollection(collection, sample, self.settings, self._zone)
            self._collections[namespace] = (time.monotonic(), events)
        return events

    def _holder(self, scope: Scope) -> EventCollection | None:
        """The scope's collection. Another scope's events must not stand in for those it lacks."""
        events = self.collection(namespace_of(scope, self.settings))
        if events is None:
            return None
        in_names = roles_in_names(self.settings)
        unnamed = {role: getattr(self.settings, role) for role in Scope._fields if role not in in_names}
        named = scope._replace(**unnamed)
        fits = all(getattr(scope, role) == unnamed[role] for role in unnamed.keys() - events.scope_fields)
        if not fits or (events.scope_fields and not ScopeQueries(events, scope).has_events()):
            raise unknown_scope(scope, events.scopes(named), events.where)
        return events
