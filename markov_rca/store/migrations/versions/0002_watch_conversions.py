"""Anomalies of conversions, and what detection carries from one pass to the next."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("anomalies", sa.Column("previous", sa.Text(), nullable=True))
    op.add_column("anomalies", sa.Column("segment", sa.JSON(), nullable=True))
    op.add_column(
        "anomalies", sa.Column("is_detected", sa.Boolean(), nullable=False, server_default=sa.false())
    )
    op.create_table(
        "monitors",
        sa.Column("series", sa.String(length=32), nullable=False),
        sa.Column("checked_at", sa.DateTime(), nullable=False),
        sa.Column("complete_until", sa.DateTime(), nullable=True),
        sa.Column("state", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("series", name=op.f("pk_monitors")),
    )
