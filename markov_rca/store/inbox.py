"""The dashboard's lists and totals. They read the narrow `reports` table, never a report's JSON."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, NamedTuple

import sqlalchemy as sa

from markov_rca.reporting.headline import KINDS, VERDICTS
from markov_rca.store.feedback import JUDGED, feedback
from markov_rca.store.reports import BY_COST, IS_OPEN
from markov_rca.store.schema import anomalies, reports
from markov_rca.values import SEVERITIES, Scope

Order = Literal["urgent", "newest"]

_HAS_CAUSE = sa.case((reports.c.verdict == "cause_found", 1), else_=0)
_SEVERITY = sa.case({name: rank for rank, name in enumerate(SEVERITIES)}, value=reports.c.severity)
_STANDS_ALONE = reports.c.merged_into.is_(None)
_MARKS = feedback.alias()
_LATEST_MARK = sa.select(sa.func.max(_MARKS.c.id)).where(_MARKS.c.incident_id == reports.c.incident_id)
# An incident's latest mark, if it is about the cause now named.
_WITH_MARKS = reports.outerjoin(
    feedback,
    sa.and_(
        feedback.c.id == _LATEST_MARK.correlate(reports).scalar_subquery(),
        *(feedback.c[name].is_not_distinct_from(reports.c[name]) for name in JUDGED),
    ),
)
_SEARCHED = (
    "summary",
    "client",
    "platform",
    "incident_id",
    "shared_id",
    "status",
    "severity",
    "cause_event",
    "cause_segment",
    "impact_event",
)


@dataclass(frozen=True)
class Filter:
    client: str | None = None
    platform: str | None = None
    status: str | None = None
    verdict: str | None = None
    since: datetime | None = None
    words: str = ""  # each must be in what a row shows, or in one of its alerts
    severity: str | None = None

    @property
    def key(self) -> sa.ColumnElement[str]:
        """What makes one entry of the list: a shared incident does, unless one client is chosen."""
        own = reports.c.incident_id
        return own if self.client else sa.func.coalesce(reports.c.shared_id, own)

    def conditions(self) -> list[sa.ColumnElement[bool]]:
        chosen = {
            name: getattr(self, name) for name in ("client", "platform", "status", "verdict", "severity")
        }
        conditions = [_STANDS_ALONE, *(reports.c[name] == value for name, value in chosen.items() if value)]
        if self.since:
            conditions.append((reports.c.end > self.since) | (reports.c.status == "open"))
        return conditions + [_shows(word) for word in self.words.replace("=", " ").split()]


def _shows(word: str) -> sa.ColumnElement[bool]:
    word = word.strip(":,") or word
    alerted = (anomalies.c.event, anomalies.c.previous, sa.cast(anomalies.c.segment, sa.Text))
    is_alerted = sa.or_(*(column.icontains(word, autoescape=True) for column in alerted))
    verdicts = [name for name, label in VERDICTS.items() if word.lower() in label.lower()]
    return sa.or_(
        *(reports.c[name].icontains(word, autoescape=True) for name in _SEARCHED),
        reports.c.cause_kind.in_(
            [kind for kind, (label, _) in KINDS.items() if word.lower() in label.lower()]
        ),
        reports.c.cause_kind.is_(None) & reports.c.verdict.in_(verdicts),
        reports.c.incident_id.in_(sa.select(anomalies.c.incident_id).where(is_alerted)),
    )


class IncidentCounts(NamedTuple):
    incidents: int
    open: int
    explained: int
    marked: int
    confirmed: int


def list_incidents(
    connection: sa.Connection, chosen: Filter, order: Order, limit: int, offset: int = 0
) -> list[list[sa.Row[Any]]]:
    """For each entry, its rows of `reports`, most urgent first, with `is_right` from their marks."""
    most, total = sa.func.max, sa.func.sum
    keys = sa.select(chosen.key).where(*chosen.conditions()).group_by(chosen.key)
    if order == "urgent":
        has_no_money, currency, _, events = BY_COST
        money = total(sa.func.coalesce(reports.c.value_lost, 0)).desc()
        cost = sa.func.min(has_no_money), most(currency), money, total(events)
        keys = keys.order_by(most(IS_OPEN).desc(), most(_SEVERITY).desc(), *cost, most(_HAS_CAUSE).desc())
    keys = keys.order_by(sa.func.min(reports.c.start).desc(), chosen.key).limit(limit).offset(offset)
    entries: dict[str, list[sa.Row[Any]]] = {key: [] for key in connection.scalars(keys)}
    query = sa.select(reports, feedback.c.is_right, chosen.key.label("key")).select_from(_WITH_MARKS)
    query = query.where(*chosen.conditions(), chosen.key.in_(entries))
    for row in connection.execute(
        query.order_by(IS_OPEN.desc(), _SEVERITY.desc(), *BY_COST, reports.c.incident_id)
    ):
        entries[row.key].append(row)
    return list(filter(None, entries.values()))


def count_incidents(connection: sa.Connection, chosen: Filter) -> IncidentCounts:
    """Of entries. Marks are counted scope by scope, as they are made."""
    entries = (
        sa.func.count(sa.distinct(sa.case((each, chosen.key))))
        for each in (sa.true(), reports.c.status == "open", reports.c.verdict == "cause_found")
    )
    query = sa.select(
        *entries, sa.func.count(feedback.c.id), sa.func.count(sa.case((feedback.c.is_right, 1)))
    )
    return IncidentCounts._make(
        connection.execute(query.select_from(_WITH_MARKS).where(*chosen.conditions())).one()
    )


def incident_outlines(connection: sa.Connection, chosen: Filter) -> list[sa.Row[Any]]:
    """Every row that fits, with only what a picture of them needs."""
    names = ("client", "start", "end", "status", "severity", "verdict", "cause_kind", "cause_event")
    cost = reports.c["impact_event", "impact_change", "value_lost", "currency"]
    query = sa.select(chosen.key.label("key"), *reports.c[names], *cost)
    return list(connection.execute(query.where(*chosen.conditions())))


def scopes_with_incidents(connection: sa.Connection) -> list[Scope]:
    query = sa.select(reports.c.client, reports.c.platform).where(_STANDS_ALONE).distinct()
    return sorted(Scope(*row) for row in connection.execute(query))
