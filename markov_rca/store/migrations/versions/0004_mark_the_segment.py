"""A mark remembers the segment that was judged."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("feedback", sa.Column("cause_segment", sa.Text(), nullable=True))
    op.execute(
        "UPDATE feedback SET cause_segment = "
        "(SELECT cause_segment FROM reports WHERE reports.incident_id = feedback.incident_id) "
        "WHERE cause_kind IS NOT NULL"
    )
