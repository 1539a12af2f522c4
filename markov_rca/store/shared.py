"""Shared incidents: each fault, the incidents that have it, and the other scopes that were tested for it.

Every named cause begins as a shared incident of one member. People hear of it as shared from two scopes on.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from markov_rca.diagnosis.findings import Cause
from markov_rca.reporting.report import Report
from markov_rca.store.briefs import load_briefs
from markov_rca.store.schema import Id, UserText, UtcDateTime, metadata, reports
from markov_rca.values import Scope, Span

shared_incidents = sa.Table(
    "shared_incidents",
    metadata,
    sa.Column("id", Id, primary_key=True),
    sa.Column("fault", sa.Text, nullable=False),
    sa.Column("start", UtcDateTime, nullable=False),
    sa.Column("end", UtcDateTime, nullable=False, index=True),
    sa.Column("is_open", sa.Boolean, nullable=False, index=True),
    sa.Column("scopes", sa.Integer, nullable=False),
    sa.Column("recovered_at", UtcDateTime),  # of most of its members
)

shared_members = sa.Table(
    "shared_members",
    metadata,
    sa.Column("shared_id", Id, primary_key=True),
    sa.Column("incident_id", Id, primary_key=True, index=True),
    sa.Column("has_left", sa.Boolean, nullable=False),  # its diagnosis has changed, or it has merged
)

scope_tests = sa.Table(
    "scope_tests",
    metadata,
    sa.Column("shared_id", Id, primary_key=True),
    sa.Column("client", UserText, primary_key=True),
    sa.Column("platform", UserText, primary_key=True),
    sa.Column("tested_until", UtcDateTime, nullable=False),
    sa.Column("is_clear", sa.Boolean, nullable=False),
)


@dataclass(frozen=True)
class SharedIncident:
    id: str
    fault: Cause
    start: datetime
    end: datetime
    is_open: bool
    scopes: int
    recovered_at: datetime | None = None


def load_shared(connection: sa.Connection, which: sa.ColumnElement[bool]) -> list[SharedIncident]:
    """Those of most scopes first."""
    columns = shared_incidents.c
    query = (
        sa.select(shared_incidents).where(which).order_by(columns.scopes.desc(), columns.start, columns.id)
    )
    return [
        replace(SharedIncident(**row._asdict()), fault=Cause.model_validate_json(row.fault))
        for row in connection.execute(query)
    ]


def during(span: Span) -> sa.ColumnElement[bool]:
    columns = shared_incidents.c
    return (
        (columns.scopes > 0) & (columns.start <= span.end) & (columns.is_open | (columns.end >= span.start))
    )


def with_member(
    incident_ids: Collection[str] | sa.Select[Any], left_too: bool = False
) -> sa.ColumnElement[bool]:
    is_member = shared_members.c.incident_id.in_(incident_ids) & shared_members.c.has_left.in_(
        [False, left_too]
    )
    return shared_incidents.c.id.in_(sa.select(shared_members.c.shared_id).where(is_member))


def save_shared(connection: sa.Connection, shared: SharedIncident) -> None:
    _put(connection, shared_incidents, **vars(shared) | {"fault": shared.fault.model_dump_json()})


def set_member(connection: sa.Connection, shared_id: str, incident_id: str, has_left: bool = False) -> None:
    _put(connection, shared_members, shared_id=shared_id, incident_id=incident_id, has_left=has_left)


def member_ids(shared_id: str, have_left: bool = False) -> sa.Select[Any]:
    return sa.select(shared_members.c.incident_id).filter_by(shared_id=shared_id, has_left=have_left)


def members(connection: sa.Connection, shared_id: str, have_left: bool = False) -> list[Report]:
    return load_briefs(connection, reports.c.incident_id.in_(member_ids(shared_id, have_left)))


def label_members(connection: sa.Connection, shared_id: str) -> None:
    """Give the list rows of its members, past and present, their widest shared incident."""
    widest = (
        sa.select(shared_incidents.c.id)
        .join(shared_members, shared_members.c.shared_id == shared_incidents.c.id)
        .where(shared_members.c.incident_id == reports.c.incident_id, ~shared_members.c.has_left)
        .where(shared_incidents.c.scopes > 1)
        .order_by(shared_incidents.c.scopes.desc(), shared_incidents.c.id)
    )
    its_own = reports.c.incident_id.in_(
        sa.select(shared_members.c.incident_id).filter_by(shared_id=shared_id)
    )
    connection.execute(reports.update().where(its_own).values(shared_id=widest.limit(1).scalar_subquery()))


def save_test(
    connection: sa.Connection, shared_id: str, scope: Scope, until: datetime, is_clear: bool
) -> None:
    _put(
        connection, scope_tests, shared_id=shared_id, **scope._asdict(), tested_until=until, is_clear=is_clear
    )


def tests_of(connection: sa.Connection, shared_id: str) -> dict[Scope, sa.Row[Any]]:
    rows = connection.execute(sa.select(scope_tests).filter_by(shared_id=shared_id))
    return {Scope(row.client, row.platform): row for row in rows}


def delete_without_reports(connection: sa.Connection, cut_off: datetime) -> None:
    is_old = (shared_incidents.c.end < cut_off) & ~with_member(
        sa.select(reports.c.incident_id), left_too=True
    )
    connection.execute(shared_incidents.delete().where(is_old))
    for table in (shared_members, scope_tests):
        connection.execute(table.delete().where(table.c.shared_id.not_in(sa.select(shared_incidents.c.id))))


def _put(connection: sa.Connection, table: sa.Table, **values: Any) -> None:
    key = {column.name: values[column.name] for column in table.primary_key}
    if not connection.execute(table.update().filter_by(**key).values(values)).rowcount:
        connection.execute(table.insert().values(values))
