"""Reports without their evidence, for work that looks at many of them."""

import sqlalchemy as sa

from markov_rca.reporting.context import Mute
from markov_rca.reporting.report import Report
from markov_rca.store.schema import mutes, report_bodies, reports
lazy from markov_rca.store.transitions import unpacked


def load_briefs(
    connection: sa.Connection, which: sa.ColumnElement[bool], in_full: bool = False
) -> list[Report]:
    """By start. `which` is a condition on the `reports` table."""
    text = report_bodies.c.body if in_full else sa.func.coalesce(report_bodies.c.brief, report_bodies.c.body)
    tables = reports.join(report_bodies).outerjoin(mutes, mutes.c.id == reports.c.mute_id)
    transitions = report_bodies.c.transitions if in_full else sa.null().label("transitions")
    query = (
        sa.select(text.label("text"), transitions, reports.c.shared_id, mutes)
        .select_from(tables)
        .where(which)
    )
    return [
        _parsed(row.text, row.transitions).with_incident(
            shared_id=row.shared_id, mute=row.id and Mute(**row._asdict())
        )
        for row in connection.execute(query.order_by(reports.c.start, reports.c.incident_id))
    ]


def _parsed(text: str, transitions: bytes | None) -> Report:
    report = Report.model_validate_json(text)
    if transitions is None:
        return report
    return report.model_copy(update={"transitions": unpacked(transitions)})
