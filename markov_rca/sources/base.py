"""What the rest of the product asks of a source."""

from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from typing import Protocol

import polars as pl

from markov_rca.errors import InputError
from markov_rca.quality import QualityLog
from markov_rca.sources.field_names import listed
from markov_rca.values import Anomaly, Scope, Span

OnBadAnomaly = Callable[[Scope, InputError], None]


class EventSource(Protocol):
    """Safe to share between threads."""

    def scopes(self) -> list[Scope]:
        """Every scope that has events."""

    def extent(self, scope: Scope) -> Span | None:
        """From the scope's first event to just after its last, or None if it has none."""

    def read(
        self, scope: Scope, span: Span, quality: QualityLog, attributes: bool = True
    ) -> Iterator[pl.DataFrame]:
        """The span's cleaned events, in bounded batches of the table in `markov_rca.columns`."""

    def size(self, scope: Scope, span: Span) -> int:
        """The span's rows before cleaning: a cheap way to notice that late events have arrived."""

    def ping(self) -> None:
        """Raises within seconds if the server is down."""

    def close(self) -> None: ...


class AnomalySource(Protocol):
    def read(self, since: datetime, until: datetime, on_bad: OnBadAnomaly | None = None) -> list[Anomaly]:
        """All scopes' anomalies that touch the range, those that began earlier or still fire included.

        A malformed one is an error, unless `on_bad` takes it so that the other scopes can go on.
        """

    def close(self) -> None: ...


def unknown_scope(scope: Scope, known: Sequence[Scope], where: str) -> InputError:
    return InputError(
        f"{where} has no events of {str(scope)[:80]!r}, only of {listed(known) or 'nobody'}: give "
        "anomalies and events the same client and platform, with events.fields.client and "
        "events.fields.platform (or events.client and events.platform, if all events are one scope's)."
    )
