"""Keeping each scope's model of visits up to date."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.util import find_spec

from markov_rca.analysis.journeys import FEWEST_VISITS, like_the_latest, stretches
from markov_rca.errors import InputError, TransientError
from markov_rca.journeys.staleness import why_stale
from markov_rca.pipeline.outcome import Failure, Outcome, explained
from markov_rca.settings.root import Settings
from markov_rca.settings.sources import DetectedAnomalies
from markov_rca.sources.base import EventSource
from markov_rca.sources.opening import open_anomalies, open_events
from markov_rca.store.anomalies import anomalies_in
from markov_rca.store.database import Store, open_store
from markov_rca.store.visit_models import StoredModel, load_stored_model, save_visit_model
from markov_rca.values import Anomaly, Scope, Span
lazy from markov_rca.journeys.training import train


def can_train() -> bool:
    return find_spec("hmmlearn") is not None


def retrain(
    settings: Settings, say: Callable[[Scope, str], object], again: bool = False, now: datetime | None = None
) -> None:
    """Train each model that is missing, old or stale, and `say` what became of it.

    A scope that fails delays no other: the failures are raised at the end.
    """
    if not settings.hidden_states.enabled:
        raise InputError("Kinds of visit are turned off: set hidden_states.enabled to true.")
    if not can_train():
        raise InputError("Learning kinds of visit needs hmmlearn: install markov-rca with its `hmm` extra.")
    now = now or datetime.now(UTC)
    outcome = Outcome(has_ever_worked=False)
    with open_store(settings.store) as store, closing(open_events(settings.events, settings.zone)) as events:
        spans: dict[Scope, Span] = {}

        def find_history(scope: Scope) -> None:
            if extent := events.extent(scope):
                end = min(extent.end, now - settings.analysis.session_gap)  # later visits may still go on
                spans[scope] = Span(min(end, max(extent.start, end - settings.hidden_states.history)), end)

        def renew(scope: Scope) -> None:
            say(scope, trainer.renew(scope, spans[scope], again))
            outcome.has_ever_worked = True

        outcome.failures += _for_each(events.scopes(), find_history)
        trainer = _Trainer(settings, store, events, _upstream_anomalies(settings, spans.values(), now), now)
        outcome.failures += _for_each(spans, renew)
    outcome.raise_for_failures()


@dataclass(frozen=True)
class _Trainer:
    settings: Settings
    store: Store
    events: EventSource
    upstream: Sequence[Anomaly]
    now: datetime

    def renew(self, scope: Scope, span: Span, again: bool) -> str:
        options = self.settings.hidden_states
        with self.store.reading() as connection:
            stored = None if again else load_stored_model(connection, scope)
            anomalies = anomalies_in(connection, scope, span)
        if stored and stored.learnt_until >= span.end:
            return "kept its model: there are no new events"

        anomalies += [anomaly for anomaly in self.upstream if anomaly.scope == scope]
        alerts = [anomaly.span_as_of(self.now) for anomaly in anomalies]
        history = stretches(self.events, scope, span, self.settings.analysis.session_gap, alerts)
        latest = next(history, None)
        if latest is None or latest.count < FEWEST_VISITS:
            return (
                f"too little to learn from: {latest.count if latest else 0} of {FEWEST_VISITS} clean visits"
            )
        stale = stored and why_stale(stored.model, latest)
        if stored and not stale and span.end - stored.learnt_until < options.renew_after:
            return "kept its model: it still fits"

        model = train(like_the_latest([latest, *history]), options.most_kinds)
        with self.store.transaction() as connection:
            save_visit_model(connection, scope, StoredModel(model, span.end))
        learnt = f"learnt {', '.join(kind.name for kind in model.kinds)} from {model.visits:,} visits"
        return f"{learnt}; the old model was stale: {stale}" if stale else learnt


def _for_each(scopes: Iterable[Scope], work: Callable[[Scope], None]) -> list[Failure]:
    failures = []
    for scope in scopes:
        try:
            work(scope)
        except TransientError:  # a server is down, and every other scope would wait for it too
            raise
        except Exception as error:
            failures.append(Failure(scope, explained(error)))
    return failures


def _upstream_anomalies(settings: Settings, spans: Iterable[Span], now: datetime) -> list[Anomaly]:
    """The store may not know them yet: a first retraining can come before the first pass."""
    if not settings.anomalies or isinstance(settings.anomalies, DetectedAnomalies):
        return []
    with closing(open_anomalies(settings.anomalies, settings.zone)) as source:
        since = min((span.start for span in spans), default=now)
        return source.read(since, now, on_bad=lambda _scope, _error: None)  # the passes report those
