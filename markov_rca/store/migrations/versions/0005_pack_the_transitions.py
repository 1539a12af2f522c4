"""A report's transitions are stored apart from its JSON. Earlier reports stay as they are."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("report_bodies", sa.Column("transitions", sa.LargeBinary(), nullable=True))
