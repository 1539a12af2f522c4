"""Reading the anomalies that a pass has to know of, from where the last one stopped."""

import hashlib
from contextlib import closing

from markov_rca.analysis.request import LOOK_BACK
from markov_rca.errors import InputError, MarkovRcaError
from markov_rca.pipeline.intake import take_in, with_known_starts
from markov_rca.pipeline.outcome import Failure
from markov_rca.pipeline.planning import Remit
from markov_rca.settings.root import Settings
from markov_rca.settings.sources import DetectedAnomalies, InfluxAnomalies
from markov_rca.sources.base import EventSource
from markov_rca.sources.opening import open_anomalies
from markov_rca.store.database import Store
from markov_rca.store.incidents import wake
from markov_rca.store.passes import advance_progress, read_progress
from markov_rca.values import EPOCH, Anomaly, Scope, Span


def read_anomalies(store: Store, settings: Settings, events: EventSource, remit: Remit) -> list[Failure]:
    """Store them, and mark the incidents within the remit as due. Returns what could not be read."""
    now, source = remit.now(), settings.anomalies
    failures: list[Failure] = []

    def on_bad_alert(scope: Scope, error: MarkovRcaError) -> None:
        failures.append(Failure(None, InputError(f"{scope}: {error}")))

    anomalies: list[Anomaly] = []
    if isinstance(source, DetectedAnomalies):
        from markov_rca.pipeline.detect import detect_anomalies

        anomalies = detect_anomalies(
            settings,
            store,
            events,
            remit.since,
            remit.until,
            now,
            on_failure=lambda scope, error: failures.append(Failure(scope, error)),
        )
    elif source:
        span = _span_to_read(store, settings, remit)
        with closing(open_anomalies(source, settings.zone)) as opened:
            anomalies = opened.read(span.start, span.end, on_bad_alert)

    with store.transaction() as connection:
        if isinstance(source, InfluxAnomalies) and source.format == "levels":
            anomalies = with_known_starts(connection, anomalies)
        take_in(connection, anomalies, now, settings.pipeline.longest_incident, is_wanted=False)
        wake(connection, remit.span(settings), analysed_too=remit.again or not remit.is_regular)
        if key := _progress_key(settings, remit):
            advance_progress(connection, key, now)
    return failures


def _span_to_read(store: Store, settings: Settings, remit: Remit) -> Span:
    wanted, longest = remit.span(settings), settings.pipeline.longest_incident
    if key := _progress_key(settings, remit):
        with store.reading() as connection:
            if read_until := read_progress(connection, key):
                return Span(min(read_until, remit.now()) - settings.pipeline.look_back, wanted.end)
    # Beyond the range lie the rest of the incidents at its edges, and what makes a baseline unfit.
    since = max(wanted.start - longest - LOOK_BACK, EPOCH)
    return Span(since, max(since, wanted.end + longest if remit.until else wanted.end))


def _progress_key(settings: Settings, remit: Remit) -> str | None:
    """Progress is kept for a server only. Files are parsed whole anyway, so no row of theirs is too late."""
    source = settings.anomalies
    if not remit.is_regular or not isinstance(source, InfluxAnomalies):
        return None
    identity = [source.url, source.database, source.retention_policy, source.measurement, source.format]
    return hashlib.sha256(repr(identity).encode()).hexdigest()[:32]
