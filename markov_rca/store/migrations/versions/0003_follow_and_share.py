"""Recovery, severity, shared incidents, mutes and change events. Shared data gaps become shared incidents."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

_ID = sa.String(length=32)
_GAP = '{"event": null, "kind": "data_gap", "summary": "", "score": 0}'
_NEW_COLUMNS: dict[str, dict[str, sa.types.TypeEngine]] = {
    "incidents": {"followed_from": sa.DateTime(), "followed_until": sa.DateTime(), "recovery": sa.String(16)},
    "reports": {
        "severity": sa.String(16),
        "value_lost": sa.Double(),
        "currency": sa.Text(),
        "shared_id": _ID,
        "mute_id": sa.Integer(),
        "news": sa.String(16),
    },
    "report_bodies": {"brief": sa.Text()},
    "outbox": {"shared_id": _ID},
}


def upgrade() -> None:
    for table, columns in _NEW_COLUMNS.items():
        for name, kind in columns.items():
            op.add_column(table, sa.Column(name, kind, nullable=True))
    op.create_index("ix_reports_news", "reports", ["news"])
    op.create_index("ix_outbox_shared_id", "outbox", ["shared_id"])
    op.create_table(
        "mutes",
        sa.Column("id", sa.Integer(), primary_key=True),
        *(sa.Column(name, sa.Text()) for name in ("client", "platform", "event", "author")),
        sa.Column("kind", sa.String(length=32)),
        sa.Column("until", sa.DateTime(), nullable=False, index=True),
        sa.Column("reason", sa.Text(), nullable=False),
    )
    op.create_table(
        "change_events",
        sa.Column("id", _ID, primary_key=True),
        sa.Column("time", sa.DateTime(), nullable=False, index=True),
        *(sa.Column(name, sa.Text(), nullable=False) for name in ("title", "kind")),
        *(sa.Column(name, sa.Text()) for name in ("client", "platform", "url")),
    )
    op.create_table(
        "shared_incidents",
        sa.Column("id", _ID, primary_key=True),
        sa.Column("fault", sa.Text(), nullable=False),
        sa.Column("start", sa.DateTime(), nullable=False),
        sa.Column("end", sa.DateTime(), nullable=False, index=True),
        sa.Column("is_open", sa.Boolean(), nullable=False, index=True),
        sa.Column("scopes", sa.Integer(), nullable=False),
        sa.Column("recovered_at", sa.DateTime()),
    )
    op.create_table(
        "shared_members",
        sa.Column("shared_id", _ID, primary_key=True),
        sa.Column("incident_id", _ID, primary_key=True, index=True),
        sa.Column("has_left", sa.Boolean(), nullable=False),
    )
    op.create_table(
        "scope_tests",
        sa.Column("shared_id", _ID, primary_key=True),
        sa.Column("client", sa.Text(), primary_key=True),
        sa.Column("platform", sa.Text(), primary_key=True),
        sa.Column("tested_until", sa.DateTime(), nullable=False),
        sa.Column("is_clear", sa.Boolean(), nullable=False),
    )
    _move_gaps()


def _move_gaps() -> None:
    """So that a gap which people were told is open still resolves, under the id that they know."""
    op.execute(
        "INSERT INTO shared_members SELECT DISTINCT gap_id, incident_id, FALSE "
        "FROM gap_members WHERE gap_id IS NOT NULL"
    )
    op.execute(
        sa.text(
            'INSERT INTO shared_incidents SELECT gap_id, :fault, MIN(start), MAX("end"), '
            "MAX(CASE WHEN is_open THEN 1 ELSE 0 END) = 1, COUNT(DISTINCT incident_id), NULL "
            "FROM gap_members WHERE gap_id IS NOT NULL GROUP BY gap_id"
        ).bindparams(fault=_GAP)
    )
    op.execute(
        "UPDATE outbox SET shared_id = incident_id WHERE incident_id IN (SELECT id FROM shared_incidents)"
    )
    op.execute(
        "UPDATE reports SET news = 'history' "
        "WHERE incident_id IN (SELECT incident_id FROM outbox WHERE state = 'held')"
    )
    op.execute("DELETE FROM outbox WHERE state = 'held'")
    op.drop_table("gap_members")
