"""Which namespace (database and collection) holds a scope's events."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from pymongo import MongoClient

from markov_rca.errors import InputError
from markov_rca.settings.sources import MongoEvents
from markov_rca.sources.documents import Document
from markov_rca.sources.field_names import listed
from markov_rca.sources.mongodb.connection import server_name
from markov_rca.values import Scope

_PLACEHOLDER = re.compile(r"\{(client|platform)\}")
_NO_DATABASE_NAME = re.compile(r'^(admin|config|local|.{64,})$|[/\\. "$\0]')
_NO_COLLECTION_NAME = re.compile(r"^system\.|^\.|\.$|\.\.|[$\0]")


class Namespace(NamedTuple):
    database: str
    collection: str

    def __str__(self) -> str:
        return f"{self.database}.{self.collection}"


def roles_in_names(settings: MongoEvents) -> set[str]:
    return set(_PLACEHOLDER.findall(settings.database + settings.collection))


def namespace_of(scope: Scope, settings: MongoEvents) -> Namespace:
    """Scopes come from alerts, so none may lead to the server's own data."""
    namespace = Namespace(
        *(name.format(**scope._asdict()) for name in (settings.database, settings.collection))
    )
    if (
        not all(namespace)
        or _NO_DATABASE_NAME.search(namespace[0])
        or _NO_COLLECTION_NAME.search(namespace[1])
    ):
        raise InputError(
            f"{str(namespace)[:120]!r} cannot be a MongoDB collection of events: "
            "check the client and platform, events.database and events.collection."
        )
    return namespace


def find_namespaces(
    client: MongoClient[Document], settings: MongoEvents
) -> Iterator[tuple[Namespace, Scope]]:
    """The collections that fit the config's names, each with the scope that its name gives."""
    unnamed = Scope(settings.client, settings.platform)
    is_fixed = not _PLACEHOLDER.search(settings.database)
    for database in [settings.database] if is_fixed else _databases(client):
        if (named := _names_in(database, settings.database)) is None or _NO_DATABASE_NAME.search(database):
            continue
        pattern = settings.collection.format(**{"client": "{client}", "platform": "{platform}", **named})
        for collection in _collections(client, database):
            if (more := _names_in(collection, pattern)) is not None:
                yield Namespace(database, collection), unnamed._replace(**named, **more)


def require_namespace(client: MongoClient[Document], namespace: Namespace, settings: MongoEvents) -> None:
    if namespace.collection not in _collections(client, namespace.database):
        raise missing_namespace(client, namespace, settings)


def missing_namespace(
    client: MongoClient[Document], namespace: Namespace, settings: MongoEvents
) -> InputError:
    is_pattern = _PLACEHOLDER.search(namespace.database) or _NO_DATABASE_NAME.search(namespace.database)
    if not is_pattern and (collections := _collections(client, namespace.database)):
        there = f"that database has {listed(collections)}"
    else:
        there = f"its databases are {listed(_databases(client)) or 'all empty'}"
    fix = "check events.database and events.collection"
    if roles_in_names(settings):
        fix += ", and that anomalies name the same client and platform"
    return InputError(f"{server_name(settings)} has no collection {str(namespace)[:120]!r}; {there}: {fix}.")


def _databases(client: MongoClient[Document]) -> list[str]:
    found = client.list_databases(nameOnly=True, authorizedDatabases=True)
    return sorted(each["name"] for each in found if not _NO_DATABASE_NAME.search(each["name"]))


def _collections(client: MongoClient[Document], database: str) -> list[str]:
    names = client[database].list_collection_names(authorizedCollections=True)
    return sorted(name for name in names if not _NO_COLLECTION_NAME.search(name))


def _names_in(name: str, pattern: str) -> dict[str, str] | None:
    """In `acme_corp_web` and `{client}_{platform}`, the client is the greedy one."""
    pieces = _PLACEHOLDER.split(pattern)
    roles = pieces[1::2]
    groups = ["(.+)" if role == "client" else "([^_.-]+|.+?)" for role in roles]
    regex = "".join(re.escape(text) + group for text, group in zip(pieces[::2], [*groups, ""], strict=True))
    match = re.fullmatch(regex, name)
    return match and dict(zip(roles, match.groups(), strict=True))
