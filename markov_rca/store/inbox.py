"""The dashboard's lists and totals. They read the narrow `reports` table, never a report's JSON."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, NamedTuple

import sqlalchemy as sa

from markov_rca.store.feedback import feedback
from markov_rca.store.reports import BY_COST, IS_OPEN
from markov_rca.store.schema import reports
from markov_rca.values import SEVERITIES, Scope

Order = Literal["urgent", "newest"]

_HAS_CAUSE = sa.case((reports.c.verdict == "cause_found", 1), else_=0)
_SEVERITY = sa.case({name: rank for rank, name in enumerate(SEVERITIES)}, value=reports.c.severity)
_STANDS_ALONE = reports.c.merged_into.is_(None)
_MARKS = feedback.alias()
_LATEST_MARK = sa.select(sa.func.max(_MARKS.c.id)).where(_MARKS.c.incident_id == reports.c.incident_id)
_WITH_MARKS = reports.outerjoin(feedback, feedback.c.id == _LATEST_MARK.correlate(reports).scalar_subquery())


@dataclass(frozen=True)
class Filter:
    client: str | None = None
    platform: str | None = None
    status: str | None = None
    verdict: str | None = None
    since: datetime | None = None
    words: str = ""  # each must be in the summary, the client or the id

    def conditions(self) -> list[sa.ColumnElement[bool]]:
        chosen = {name: getattr(self, name) for name in ("client", "platform", "status", "verdict")}
        conditions = [_STANDS_ALONE, *(reports.c[name] == value for name, value in chosen.items() if value)]
        if self.since:
            conditions.append((reports.c.end > self.since) | (reports.c.status == "open"))
        searched = (reports.c.summary, reports.c.client, reports.c.incident_id)
        for word in self.words.split():
            conditions.append(sa.or_(*(column.icontains(word, autoescape=True) for column in searched)))
        return conditions


class Totals(NamedTuple):
    incidents: int
    open: int
    explained: int
    marked: int
    confirmed: int


def list_incidents(
    connection: sa.Connection, chosen: Filter, order: Order, limit: int, offset: int = 0
) -> list[sa.Row[Any]]:
    """Rows of `reports`, with `is_right`: the latest mark, if it is about the cause now named."""
    is_same_cause = sa.and_(
        *(feedback.c[name].is_not_distinct_from(reports.c[name]) for name in ("cause_event", "cause_kind"))
    )
    is_right = sa.case((is_same_cause, feedback.c.is_right)).label("is_right")
    query = sa.select(reports, is_right).select_from(_WITH_MARKS).where(*chosen.conditions())
    if order == "urgent":
        query = query.order_by(IS_OPEN.desc(), _SEVERITY.desc(), *BY_COST, _HAS_CAUSE.desc())
    query = query.order_by(reports.c.start.desc(), reports.c.incident_id)
    return list(connection.execute(query.limit(limit).offset(offset)))


def count_incidents(connection: sa.Connection, chosen: Filter) -> Totals:
    is_confirmed = sa.case((feedback.c.is_right, 1), else_=0)
    open_, explained, confirmed = (
        sa.func.coalesce(sa.func.sum(each), 0) for each in (IS_OPEN, _HAS_CAUSE, is_confirmed)
    )
    query = sa.select(sa.func.count(), open_, explained, sa.func.count(feedback.c.id), confirmed)
    return Totals(*connection.execute(query.select_from(_WITH_MARKS).where(*chosen.conditions())).one())


def scopes_with_incidents(connection: sa.Connection) -> list[Scope]:
    query = sa.select(reports.c.client, reports.c.platform).where(_STANDS_ALONE).distinct()
    return sorted(Scope(*row) for row in connection.execute(query))
