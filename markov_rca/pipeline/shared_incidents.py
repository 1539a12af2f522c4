"""Finding the scopes that have one fault: by their own reports, and by testing the others for it."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from statistics import median_low

import sqlalchemy as sa

from markov_rca.diagnosis.findings import Cause
from markov_rca.notify.news import HISTORY_AFTER
from markov_rca.pipeline.recovery import DECISIVE, evidence_for, faults_in
from markov_rca.reporting.report import Report
from markov_rca.reporting.severity import harm_of
from markov_rca.reporting.shared import same_fault, same_step, typical, with_ways_in
from markov_rca.store import shared
from markov_rca.store.briefs import load_briefs
from markov_rca.store.incidents import analyse_again, incidents_during, update_incident, widen
from markov_rca.store.reports import report_of_scope
from markov_rca.store.schema import reports
from markov_rca.store.shared import SharedIncident
from markov_rca.values import Scope, Span

AT_ONCE = timedelta(hours=1)  # between onsets
_SAMPLE = 6  # scopes tested while one alone has the fault. If any has it too, all are.
_LEAST_SCORE = 6  # hundreds of healthy scopes are each tested several times, so a solid one is too little
_LONGEST_TEST = timedelta(days=1)
_TESTS_WAIT = timedelta(hours=1)
_IS_NEWS = reports.c.news.is_not(None)


def regroup(connection: sa.Connection) -> list[str]:
    """Put each fault of the newly stored reports into its shared incident.

    Returns the incidents that are due again, since most of the others with their fault have now recovered.
    """
    changed: set[str] = set()
    due: list[str] = []
    news = load_briefs(connection, _IS_NEWS)
    for report in sorted(news, key=lambda each: -max((x.score for x in each.named_causes), default=0)):
        before = shared.load_shared(connection, shared.with_member([report.incident.id]))
        after = _homes(connection, report, before)
        for each in {each.id: each for each in [*before, *after]}.values():
            if (each in before) != (each in after):
                shared.set_member(connection, each.id, report.incident.id, has_left=each not in after)
                shared.save_shared(
                    connection, replace(each, scopes=each.scopes + (1 if each in after else -1))
                )
            changed.add(each.id)
    for each in shared.load_shared(connection, shared.shared_incidents.c.id.in_(changed)):
        members = shared.members(connection, each.id)
        shared.save_shared(connection, now := _summed_up(each, members))
        if now.recovered_at and not each.recovered_at:
            due += [member.incident.id for member in members if member.incident.status == "open"]
    for shared_id in changed:
        shared.label_members(connection, shared_id)
    for incident_id in due:
        analyse_again(connection, incident_id)
    return due


def _homes(connection: sa.Connection, report: Report, before: list[SharedIncident]) -> list[SharedIncident]:
    incident, faults = report.incident, faults_in(report, [each.fault for each in before])
    if incident.merged_into:
        return []
    if not faults:  # when a fault ends or events come late, a diagnosis goes blank, and that is no news
        return [each for each in before if each.scopes > 1]
    homes = []
    for fault in faults:
        onset = fault.onset or incident.start
        near = shared.load_shared(connection, shared.during(Span(min(onset, incident.end), incident.end)))
        fitting = [each for each in before if same_step(each.fault, fault)]
        fitting += [
            each for each in near if same_fault(each.fault, fault) and abs(each.start - onset) <= AT_ONCE
        ]
        name = hashlib.sha256(repr((incident.id, fault.kind, fault.event)).encode()).hexdigest()[:12]
        own = SharedIncident(
            f"{'gap' if fault.kind == 'data_gap' else 'shared'}-{name}",
            *(fault, onset, incident.end, incident.status == "open", 0),
        )
        homes.append(max(fitting, key=lambda each: each.scopes - (each in before) / 2, default=own))
    return homes


def _summed_up(incident: SharedIncident, members: list[Report]) -> SharedIncident:
    if not members:
        return replace(incident, scopes=0, is_open=False)
    found = [
        cause.model_copy(update={"onset": cause.onset or each.incident.start})
        for each in members
        for cause in faults_in(each, [incident.fault])
        if same_step(cause, incident.fault)
    ]
    fault = typical(found) if found else incident.fault
    ends = [each.incident.recovered_at for each in members if each.incident.recovered_at]
    return replace(
        incident,
        fault=fault,
        start=fault.onset or incident.start,
        end=max(each.incident.recovered_at or each.incident.end for each in members),
        is_open=any(each.incident.status == "open" for each in members),
        scopes=len({each.incident.scope for each in members}),
        recovered_at=median_low(ends) if 2 * len(ends) >= len(members) else None,
    )


@dataclass(frozen=True)
class ScopeTest:
    shared: SharedIncident
    scope: Scope
    span: Span
    sessions: int


def due_tests(
    connection: sa.Connection, scopes: Callable[[], Sequence[Scope]], now: datetime
) -> list[ScopeTest]:
    """For the shared incidents that have news. A test is repeated as its window doubles, and at the end."""
    due = []
    # A slow pass announces before its tests are done, so the next must take them up if it is killed.
    was_news = reports.c.shared_id.is_not(None) & (reports.c.stored_at > now - _TESTS_WAIT)
    with_news = sa.select(reports.c.incident_id).where(_IS_NEWS | was_news)
    for each in shared.load_shared(connection, shared.with_member(with_news)):
        span = Span(each.start, max(each.start, min(each.end, each.start + _LONGEST_TEST)))
        if harm_of(each.fault) == "info" or not span.length:
            continue
        members, done = shared.members(connection, each.id), shared.tests_of(connection, each.id)
        hit = {member.incident.scope for member in members}
        others = [scope for scope in scopes() if scope not in hit]
        alerted = _alerted(connection, span)
        if each.scopes < 2:
            clients = {scope.client for scope in hit}
            others.sort(
                key=lambda scope: (
                    scope not in alerted,
                    scope.client not in clients,
                    _shuffled(each.id, scope),
                )
            )
            sample = others[:_SAMPLE]
            tested = (
                sample if now - each.end < HISTORY_AFTER else [scope for scope in sample if scope in alerted]
            )
        else:
            tested = others
        sessions = max(member.baseline.sessions if member.baseline else 0 for member in members)
        for scope in tested:
            if last := done.get(scope):
                is_last = each.scopes > 1 and not each.is_open
                growth = (4 if last.is_clear or each.scopes < 2 else 2) / (2 if is_last else 1)
                has_grown = span.length >= growth * (last.tested_until - span.start)
                if last.tested_until >= span.end or not (has_grown or alerted.get(scope)):
                    continue
            due.append(ScopeTest(each, scope, span, sessions))
    return due


def _alerted(connection: sa.Connection, span: Span) -> dict[Scope, bool]:
    """The scopes with an incident at the time, and whether one that has no cause waits to be announced."""
    query = sa.select(reports).filter_by(merged_into=None).where(_during(span))
    rows = sorted(
        (bool(row.news and not row.cause_kind), row.client, row.platform) for row in connection.execute(query)
    )
    return {Scope(client, platform): is_waiting for is_waiting, client, platform in rows}


def _during(span: Span) -> sa.ColumnElement[bool]:
    return (reports.c.end > span.start) & (reports.c.start < span.end)


def _shuffled(shared_id: str, scope: Scope) -> bytes:
    return hashlib.sha256(ascii((shared_id, scope)).encode()).digest()


def is_diagnosed(connection: sa.Connection, test: ScopeTest) -> bool:
    """The scope has the fault in a shared incident already, so others bear out when it began there."""
    is_own = report_of_scope(test.scope) & _during(test.span)
    own = load_briefs(connection, is_own & reports.c.shared_id.is_not(None))
    return any(
        same_fault(cause, test.shared.fault) and (cause.end or test.span.end) > test.span.start
        for report in own
        for cause in faults_in(report)
    )


def record_test(connection: sa.Connection, test: ScopeTest, report: Report | None) -> str | None:
    """Returns the id of the scope's incident, which is then due, if it has the fault."""
    fault, scope = test.shared.fault, test.scope
    evidence = evidence_for(fault, test.sessions, report) if report else 0
    shared.save_test(connection, test.shared.id, scope, test.span.end, is_clear=evidence <= -DECISIVE)
    found = (
        [each for each in with_ways_in(report).causes if _is_same(each, fault, test.span)] if report else []
    )
    own = next(iter(incidents_during(connection, scope, test.span)), None)
    # An alert of its own at the same time makes up for a small scope's want of evidence.
    if evidence <= 0 or not any(each.score >= _LEAST_SCORE or own for each in found):
        return None
    incident_id = own.id if own else _shuffled(test.shared.id, scope).hex()[:16]
    widen(connection, incident_id, scope, test.span)
    if not own and test.shared.is_open:
        update_incident(connection, incident_id, recovery="ongoing")
    analyse_again(connection, incident_id)
    shared.set_member(connection, test.shared.id, incident_id)
    return incident_id


def _is_same(cause: Cause, fault: Cause, span: Span) -> bool:
    return same_fault(cause, fault) and (cause.onset or span.start) > span.start - AT_ONCE
