"""Engineers' marks on diagnoses. All are kept, and an incident's latest is the one that counts."""

from datetime import datetime
from typing import Any

import sqlalchemy as sa

from markov_rca.errors import InputError
from markov_rca.reporting.report import Report
from markov_rca.store.reports import list_row
from markov_rca.store.schema import Id, UserText, UtcDateTime, metadata

LONGEST_NOTE = 2000

feedback = sa.Table(
    "feedback",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("incident_id", Id, sa.ForeignKey("incidents.id"), nullable=False, index=True),
    sa.Column("is_right", sa.Boolean, nullable=False),
    sa.Column("note", UserText, nullable=False),
    sa.Column("author", UserText),  # null without sign-in
    sa.Column("marked_at", UtcDateTime, nullable=False),
    # What was judged, since the diagnosis of a live incident can change afterwards.
    sa.Column("summary", UserText, nullable=False),
    sa.Column("cause_event", UserText),
    sa.Column("cause_kind", sa.String(32)),
    sa.Column("cause_segment", UserText),
)
JUDGED = ("cause_event", "cause_kind", "cause_segment")


def add_mark(
    connection: sa.Connection, report: Report, is_right: bool, note: str, author: str | None, now: datetime
) -> None:
    if len(note) > LONGEST_NOTE:
        raise InputError(f"A note can have {LONGEST_NOTE:,} characters at most.")
    for last in marks_of(connection, report.incident.id)[:1]:
        is_same = (last.is_right, last.author) == (is_right, author) and is_about(last, report)
        if is_same and note.strip() in ("", last.note):  # as after a double click
            return
    mark = {"is_right": is_right, "note": note.strip(), "author": author, "marked_at": now}
    connection.execute(
        feedback.insert().values(
            incident_id=report.incident.id, summary=report.summary, **mark, **_cause(report)
        )
    )


def marks_of(connection: sa.Connection, incident_id: str) -> list[sa.Row[Any]]:
    """Newest first."""
    return list(
        connection.execute(
            feedback.select().filter_by(incident_id=incident_id).order_by(feedback.c.id.desc())
        )
    )


def is_about(mark: sa.Row[Any], report: Report) -> bool:
    """Whether the report still names the cause that was marked."""
    return all(getattr(mark, column) == value for column, value in _cause(report).items())


def _cause(report: Report) -> dict[str, str | None]:
    row = list_row(report)
    return {name: row[name] for name in JUDGED}
