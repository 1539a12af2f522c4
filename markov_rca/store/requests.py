"""What the store adds to an analysis request."""

from dataclasses import replace

import sqlalchemy as sa

from markov_rca.analysis.request import Request
from markov_rca.incidents import Incident
from markov_rca.settings.root import Settings
from markov_rca.store.anomalies import anomalies_in
from markov_rca.store.incidents import incidents_during
from markov_rca.store.monitors import complete_until
from markov_rca.store.visit_models import load_visit_model
from markov_rca.values import ALL_EVENTS, Anomaly


def with_history(connection: sa.Connection, request: Request, incident: Incident | None = None) -> Request:
    """The request with its scope's anomalies and visit model."""
    known = anomalies_in(connection, request.scope, request.reach)
    request = request.with_anomalies(known, incident)
    request = replace(request, known_anomalies=[*known, *_followed(connection, request)])
    return replace(request, visit_model=load_visit_model(connection, request.scope))


def _followed(connection: sa.Connection, request: Request) -> list[Anomaly]:
    """A fault that outlasted its alerts, or had none, spoils a baseline as much as one under an alert."""
    return [
        Anomaly(request.scope, event, row.followed_from, row.followed_until)
        for row in incidents_during(connection, request.scope, request.reach)
        if row.followed_from and row.id != request.incident_id
        for event in sorted({ALL_EVENTS, *(each.event for each in [*row.anomalies, *request.anomalies])})
    ]


def as_arrived(connection: sa.Connection, settings: Settings, request: Request) -> Request:
    """The request as of the time up to which its scope's events are all there, if that is known."""
    until = complete_until(connection, settings, request.scope, request.clock)
    until = until or (request.clock - delay if (delay := settings.detection.delay) else None)
    return replace(request, now=until, is_complete=True) if until else request
