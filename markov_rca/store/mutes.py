"""Mutes, and which reports they silence."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, get_args

import sqlalchemy as sa

from markov_rca.diagnosis.findings import Kind
from markov_rca.errors import InputError
from markov_rca.reporting.context import Mute
from markov_rca.reporting.report import Report
from markov_rca.reporting.severity import harm_of, worst
from markov_rca.store.briefs import load_briefs
from markov_rca.store.incidents import analyse_again
from markov_rca.store.schema import mutes, reports

LONGEST_REASON = 500


def add_mute(connection: sa.Connection, now: datetime, until: datetime, reason: str, **fields: Any) -> Mute:
    if not any(fields.get(name) for name in ("client", "platform", "event", "kind")):
        raise InputError("Name the client, platform, event or kind to mute.")
    if "" in fields.values():  # as from a shell variable that is not set, which must not come to mean all
        raise InputError("The client, platform, event or kind is blank: name one, or leave it out.")
    if fields.get("kind") not in (None, *get_args(Kind)):
        raise InputError(f"There is no kind {fields['kind']!r}: choose from {', '.join(get_args(Kind))}.")
    if until <= now:
        raise InputError("The mute would be over already: give a time in the future.")
    if not 0 < len(reason.strip()) <= LONGEST_REASON:
        raise InputError(f"Give a reason, of {LONGEST_REASON} characters at most.")
    values = {"until": until, "reason": reason.strip(), **fields}
    key = connection.execute(mutes.insert().values(values)).inserted_primary_key
    assert key is not None
    relabel(connection, now)
    return Mute(id=key.id, **values)


def end_mute(connection: sa.Connection, mute_id: int, now: datetime) -> bool:
    """False if it was not in force."""
    if mute_id not in {each.id for each in mutes_after(connection, now)}:
        return False
    connection.execute(mutes.update().filter_by(id=mute_id).values(until=now))
    relabel(connection, now)
    return True


def count_silenced(connection: sa.Connection, mute: Mute) -> int:
    return sum(bool(mute_for([mute], each)) for each in load_briefs(connection, reports.c.status == "open"))


def mutes_after(connection: sa.Connection, moment: datetime) -> list[Mute]:
    """Those that last longest come first."""
    query = sa.select(mutes).where(mutes.c.until > moment).order_by(mutes.c.until.desc(), mutes.c.id)
    return [Mute(**row._asdict()) for row in connection.execute(query)]


def current_mute(connection: sa.Connection, report: Report, now: datetime) -> Mute | None:
    """What ended under a mute stays muted, unless it has been reported unmuted since."""
    incident = report.incident
    last_free = sa.select(reports.c.stored_at).filter_by(incident_id=incident.id, mute_id=None)
    since = (
        now if incident.status == "open" else max(incident.end, connection.scalar(last_free) or incident.end)
    )
    return mute_for(mutes_after(connection, min(since, now)), report)


def mute_for(candidates: Sequence[Mute], report: Report) -> Mute | None:
    """A report is muted only if all that it says is: a different fault gets through."""
    incident, causes = report.incident, report.named_causes
    here = [
        each
        for each in candidates
        if each.client in (None, incident.client) and each.platform in (None, incident.platform)
    ]

    def muting(event: str | None, kind: str | None) -> Mute | None:
        return next(
            (each for each in here if each.event in (None, event) and each.kind in (None, kind)), None
        )

    found = [muting(each.event, each.kind) for each in causes]
    explained = worst(map(harm_of, causes))
    if not causes or worst([explained, report.severity]) != explained:  # there is harm with no cause
        unexplained = [each.event for each in incident.anomalies if not causes or each.role == "unexplained"]
        found += [muting(event, None) for event in unexplained] or [muting(None, None)]
    return min(filter(None, found), key=lambda each: each.until) if all(found) else None


def has_lapsed(connection: sa.Connection, now: datetime) -> bool:
    """Whether an open incident has outlasted its mute."""
    is_stale = (reports.c.mute_id == mutes.c.id) & (reports.c.status == "open") & (mutes.c.until <= now)
    return bool(connection.scalar(sa.select(sa.exists().where(is_stale))))


def relabel(connection: sa.Connection, now: datetime) -> None:
    """Bring the open incidents in line with the mutes. The next pass announces those that are free again."""
    in_force = mutes_after(connection, now)
    for report in load_briefs(connection, reports.c.status == "open"):
        mute, incident = mute_for(in_force, report), report.incident
        if mute != incident.mute:
            connection.execute(
                reports.update().filter_by(incident_id=incident.id).values(mute_id=mute and mute.id)
            )
            if mute is None:
                analyse_again(connection, incident.id)
