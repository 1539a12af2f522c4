"""What every view works with. One server has one context, shared by all who visit it."""

import shlex
import time
from functools import cached_property
from pathlib import Path
from typing import Any, cast
from zoneinfo import ZoneInfo

from markov_rca.settings.root import Settings
from markov_rca.settings.sources import FileEvents
from markov_rca.sources.base import EventSource
from markov_rca.store.database import Store, open_store
from markov_rca.values import Scope
lazy from markov_rca.sources.files.paths import find_files
lazy from markov_rca.sources.opening import open_events

_SCOPES_KEPT_SECONDS = 60


class Context:
    """The store and the events open on first use, so one that is down spoils only the views that need it."""

    def __init__(self, settings: Settings, config: Path) -> None:
        self.settings, self.config = settings, config
        self._events: tuple[object, EventSource] | None = None

    @property
    def zone(self) -> ZoneInfo:
        return self.settings.zone

    def command(self, words: str) -> str:
        """As the reader can paste it, from any folder."""
        return f"markov-rca {words} --config {shlex.quote(str(self.config))}"

    @cached_property
    def store(self) -> Store:
        return open_store(self.settings.store)

    @property
    def events(self) -> EventSource:
        """A source of files holds what they had when it opened, so it is replaced when they change."""
        where = self.settings.events
        files = find_files([where.path]) if isinstance(where, FileEvents) else []
        version = [(file, file.stat().st_mtime_ns, file.stat().st_size) for file in files]
        if self._events is None or self._events[0] != version:
            self._events = version, cast(EventSource, _Remembering(open_events(where, self.zone)))
        return self._events[1]


class _Remembering:
    """A source that keeps its scopes for a while: every click lists them, at a query for each collection."""

    def __init__(self, source: EventSource) -> None:
        self._source = source
        self._scopes: list[Scope] = []
        self._listed_at = 0.0

    def scopes(self) -> list[Scope]:
        if not self._scopes or time.monotonic() - self._listed_at > _SCOPES_KEPT_SECONDS:
            self._scopes, self._listed_at = self._source.scopes(), time.monotonic()
        return self._scopes

    def __getattr__(self, name: str) -> Any:
        return getattr(self._source, name)
