"""Each scope's model of visits, as versioned JSON."""

from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa
from pydantic import ValidationError

from markov_rca.journeys.visit_model import VisitModel
from markov_rca.store.schema import UserText, UtcDateTime, metadata
from markov_rca.values import Scope

visit_models = sa.Table(
    "visit_models",
    metadata,
    sa.Column("client", UserText, primary_key=True),
    sa.Column("platform", UserText, primary_key=True),
    sa.Column("learnt_until", UtcDateTime, nullable=False),
    sa.Column("body", sa.Text, nullable=False),
)


@dataclass(frozen=True)
class StoredModel:
    model: VisitModel
    learnt_until: datetime  # the end of the history that it learnt from


def save_visit_model(connection: sa.Connection, scope: Scope, stored: StoredModel) -> None:
    connection.execute(visit_models.delete().filter_by(**scope._asdict()))
    row = {**scope._asdict(), "learnt_until": stored.learnt_until, "body": stored.model.model_dump_json()}
    connection.execute(visit_models.insert(), row)


def load_stored_model(connection: sa.Connection, scope: Scope) -> StoredModel | None:
    """A model of another version counts as none: reports go on without it, and retraining replaces it."""
    row = connection.execute(visit_models.select().filter_by(**scope._asdict())).first()
    try:
        return StoredModel(VisitModel.model_validate_json(row.body), row.learnt_until) if row else None
    except ValidationError:
        return None


def load_visit_model(connection: sa.Connection, scope: Scope) -> VisitModel | None:
    stored = load_stored_model(connection, scope)
    return stored.model if stored else None
