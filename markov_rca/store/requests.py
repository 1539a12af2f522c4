"""What the store adds to an analysis request."""

from dataclasses import replace

import sqlalchemy as sa

from markov_rca.analysis.request import Request
from markov_rca.incidents import Incident
from markov_rca.store.anomalies import anomalies_in
from markov_rca.store.visit_models import load_visit_model


def with_history(connection: sa.Connection, request: Request, incident: Incident | None = None) -> Request:
    """The request with its scope's anomalies and visit model."""
    request = request.with_anomalies(anomalies_in(connection, request.scope, request.reach), incident)
    return replace(request, visit_model=load_visit_model(connection, request.scope))
