"""The core tables. Every change to a table needs a migration in `migrations/versions`."""

from datetime import UTC, datetime

import sqlalchemy as sa

metadata = sa.MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
    }
)


class UtcDateTime(sa.TypeDecorator[datetime]):
    """Aware in Python and plain UTC in the database, so that no server's zone setting matters."""

    impl = sa.DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


def storable_text(text: str) -> str:
    """PostgreSQL refuses the NUL character, and every database refuses half of a surrogate pair."""
    return text.replace("\0", "\N{REPLACEMENT CHARACTER}").encode(errors="replace").decode()


class UserText(sa.TypeDecorator[str]):
    """Text that came from outside."""

    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: sa.Dialect) -> str | None:
        return value and storable_text(value)


Id = sa.String(32)

anomalies = sa.Table(
    "anomalies",
    metadata,
    sa.Column("id", Id, primary_key=True),
    sa.Column("incident_id", Id, nullable=False, index=True),
    sa.Column("client", UserText, nullable=False),
    sa.Column("platform", UserText, nullable=False),
    sa.Column("event", UserText, nullable=False),
    sa.Column("start", UtcDateTime, nullable=False, index=True),
    sa.Column("end", UtcDateTime),
    sa.Column("confirmed_at", UtcDateTime),
    sa.Column("direction", sa.String(8)),
    sa.Column("expected", sa.Double),
    sa.Column("observed", sa.Double),
    sa.Column("previous", UserText),
    sa.Column("segment", sa.JSON),
    sa.Column("is_detected", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.Index(None, "client", "platform", "start"),
)

# The pipeline's own bookkeeping. What people see of an incident is in `reports`.
incidents = sa.Table(
    "incidents",
    metadata,
    sa.Column("id", Id, primary_key=True),
    sa.Column("client", UserText, nullable=False),
    sa.Column("platform", UserText, nullable=False),
    sa.Column("start", UtcDateTime, nullable=False),
    sa.Column("latest_end", UtcDateTime, nullable=False),  # with anomalies that still fire, when they expire
    sa.Column("merged_into", Id, index=True),
    sa.Column("is_settled", sa.Boolean, nullable=False, index=True),  # passes no longer look at it
    sa.Column("checked_at", UtcDateTime),  # when its report was last known to be up to date
    sa.Column("analysed_state", Id),  # a digest of its anomalies and window then
    sa.Column("analysed_size", sa.BigInteger),  # the rows that the source had then; late ones change it
    sa.Column("lease_token", Id),
    sa.Column("lease_until", UtcDateTime),
    sa.Column("error", UserText),  # why the last attempt failed
    sa.Column("failing_since", UtcDateTime),
    # Where the events have shown the fault beyond its anomalies. One found from other scopes has only this.
    sa.Column("followed_from", UtcDateTime),
    sa.Column("followed_until", UtcDateTime),
    sa.Column("recovery", sa.String(16)),  # as in its report
    sa.Index(None, "client", "platform", "latest_end"),
)

# One narrow row for each incident's latest report, so that lists never touch the JSON.
reports = sa.Table(
    "reports",
    metadata,
    sa.Column("incident_id", Id, sa.ForeignKey("incidents.id"), primary_key=True),
    sa.Column("client", UserText, nullable=False),
    sa.Column("platform", UserText, nullable=False),
    sa.Column("start", UtcDateTime, nullable=False, index=True),
    sa.Column("end", UtcDateTime, nullable=False),
    sa.Column("status", sa.String(16), nullable=False),
    sa.Column("merged_into", Id),
    sa.Column("verdict", sa.String(32), nullable=False),
    sa.Column("summary", UserText, nullable=False),
    sa.Column("provisional", sa.Boolean, nullable=False),
    sa.Column("anomaly_count", sa.Integer, nullable=False),
    sa.Column("cause_event", UserText),  # the first cause, under `cause_found` only
    sa.Column("cause_kind", sa.String(32)),
    sa.Column("cause_segment", UserText),
    sa.Column("impact_event", UserText),  # the impact that the report quotes, if it is real
    sa.Column("impact_change", sa.Double),
    sa.Column("impact_size", sa.Double, nullable=False),  # its absolute value, or 0
    sa.Column("stored_at", UtcDateTime, nullable=False),
    sa.Column("severity", sa.String(16)),
    sa.Column("value_lost", sa.Double),  # in `currency`: the first, if the report has several
    sa.Column("currency", UserText),
    sa.Column("shared_id", Id),
    sa.Column("mute_id", sa.Integer),
    sa.Column("news", sa.String(16), index=True),  # how it is to be announced; null once that is done
    sa.Index(None, "client", "platform", "start"),
)

report_bodies = sa.Table(
    "report_bodies",
    metadata,
    sa.Column("incident_id", Id, sa.ForeignKey("reports.incident_id", ondelete="CASCADE"), primary_key=True),
    sa.Column("body", sa.Text, nullable=False),
    sa.Column("brief", sa.Text),  # the same without its evidence
    sa.Column("transitions", sa.LargeBinary),  # null where the body has them
)

mutes = sa.Table(
    "mutes",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("client", UserText),
    sa.Column("platform", UserText),
    sa.Column("event", UserText),
    sa.Column("kind", sa.String(32)),
    sa.Column("until", UtcDateTime, nullable=False, index=True),
    sa.Column("reason", UserText, nullable=False),
    sa.Column("author", UserText),
)

passes = sa.Table(
    "passes",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("kind", sa.String(16), nullable=False),  # regular, or range (with since or until)
    sa.Column("started_at", UtcDateTime, nullable=False),
    sa.Column("finished_at", UtcDateTime),  # null while it runs, or if it was killed
    sa.Column("stored", sa.Integer, nullable=False, default=0),
    sa.Column("failed", sa.Integer, nullable=False, default=0),
    sa.Column("error", UserText),  # one line for each failure; null if all went well
)

progress = sa.Table(
    "progress",
    metadata,
    sa.Column("source", Id, primary_key=True),
    sa.Column("read_until", UtcDateTime, nullable=False),
)
