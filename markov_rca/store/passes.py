"""The record of passes: their health, and how far each source of anomalies has been read."""

from datetime import datetime
from typing import Any

import sqlalchemy as sa

from markov_rca.store.schema import passes, progress

PASSES_KEPT = 10_000


def begin_pass(connection: sa.Connection, kind: str, now: datetime) -> int:
    inserted = connection.execute(passes.insert().values(kind=kind, started_at=now)).inserted_primary_key
    assert inserted is not None
    connection.execute(passes.delete().where(passes.c.id <= inserted.id - PASSES_KEPT))
    return inserted.id


def finish_pass(
    connection: sa.Connection, pass_id: int, now: datetime, stored: int, errors: list[str]
) -> None:
    connection.execute(
        passes.update()
        .where(passes.c.id == pass_id)
        .values(finished_at=now, stored=stored, failed=len(errors), error="\n".join(errors) or None)
    )


def last_pass(connection: sa.Connection) -> sa.Row[Any] | None:
    """The latest finished pass. A regular one is preferred, as only those look at every scope."""
    is_regular = sa.case((passes.c.kind == "regular", 1), else_=0)
    finished = sa.select(passes).where(passes.c.finished_at.is_not(None))
    return connection.execute(finished.order_by(is_regular.desc(), passes.c.id.desc()).limit(1)).first()


def last_pass_before(connection: sa.Connection, moment: datetime) -> datetime | None:
    """When the last regular pass began that was finished and could not know what came after the moment."""
    earlier = sa.select(sa.func.max(passes.c.started_at)).where(passes.c.started_at < moment)
    return connection.scalar(earlier.where(passes.c.kind == "regular", passes.c.finished_at.is_not(None)))


def read_progress(connection: sa.Connection, source: str) -> datetime | None:
    return connection.scalar(sa.select(progress.c.read_until).where(progress.c.source == source))


def advance_progress(connection: sa.Connection, source: str, read_until: datetime) -> None:
    """It goes back too, when a clock that was fast is set right."""
    if not connection.execute(
        progress.update().filter_by(source=source).values(read_until=read_until)
    ).rowcount:
        connection.execute(progress.insert().values(source=source, read_until=read_until))
