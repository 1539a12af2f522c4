"""Writing the messages that newly stored reports call for.

Shared incidents come first, and are put together for each destination from the scopes that it may see. An
incident is then told on its own only where no shared message covers all of its faults.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import get_args

import sqlalchemy as sa

from markov_rca.notify.message import OPENED, RESOLVED, MessageType, fitted_message
from markov_rca.notify.news import HISTORY_AFTER, Mode, admits, gist_of, news_for
from markov_rca.reporting.report import Report
from markov_rca.reporting.severity import harm_of, worst
from markov_rca.reporting.shared import missed_report, narrowed, same_step, shared_report
from markov_rca.settings.notify import Route, WebhookDestination
from markov_rca.settings.root import Settings
from markov_rca.store import outbox, shared
from markov_rca.store.briefs import load_briefs
from markov_rca.store.destinations import register
from markov_rca.store.incidents import has_unanalysed
from markov_rca.store.mutes import current_mute, mute_for, mutes_after
from markov_rca.store.outbox import LastMessage
from markov_rca.store.reports import OWN, load_report, with_context
from markov_rca.store.schema import reports
from markov_rca.store.shared import SharedIncident
from markov_rca.values import EPOCH


def most_eager(modes: Iterable[Mode | None]) -> Mode:
    return max(filter(None, modes), key=get_args(Mode).index, default="quiet")


def announce(connection: sa.Connection, settings: Settings, now: datetime) -> None:
    """Call it in a transaction: the messages are written, and the reports marked as told, together."""
    is_due: sa.ColumnElement[bool] = reports.c.news.is_not(None)
    since = now - settings.pipeline.catch_up if settings.pipeline.catch_up else EPOCH
    if has_unanalysed(connection, since, now - HISTORY_AFTER):  # more may have been missed
        is_due &= reports.c.news != "missed"
    if settings.notify:
        register(connection, settings.notify)
        due = sa.select(reports.c.incident_id, reports.c.news).where(is_due)
        announcer = _Announcer(connection, settings, now, {row[0]: row[1] for row in connection.execute(due)})
        due_ids = due.with_only_columns(reports.c.incident_id)
        for each in shared.load_shared(connection, shared.with_member(due_ids, left_too=True)):
            announcer.tell_shared(each)
        for report in load_briefs(connection, is_due | reports.c.incident_id.in_(announcer.covered)):
            announcer.tell_single(report)
        announcer.tell_missed()
    connection.execute(reports.update().where(is_due).values(news=None))


class _Announcer:
    def __init__(
        self, connection: sa.Connection, settings: Settings, now: datetime, modes: dict[str, Mode]
    ) -> None:
        self._connection, self._routes, self._now, self._modes = connection, settings.notify, now, modes
        # By incident and address: the shared incidents that stand for it, and the ids they are told by.
        self.covered: dict[str, dict[str, list[tuple[SharedIncident, str]]]] = defaultdict(
            lambda: defaultdict(list)
        )
        self._missed: dict[str, list[Report]] = defaultdict(list)

    def tell_shared(self, incident: SharedIncident) -> None:
        connection, heard = self._connection, outbox.heard_of(self._connection, shared_id=incident.id)
        if incident.scopes < 2 and not heard:
            return
        members = [
            self._muted(narrowed(each, incident.fault)) for each in shared.members(connection, incident.id)
        ]
        former = shared.members(connection, incident.id, have_left=True)
        tests = shared.tests_of(connection, incident.id)
        told_alone = {
            each.incident.id: outbox.heard_of(connection, incident_id=each.incident.id) for each in members
        }
        told_to: dict[str, set[str]] = defaultdict(set)
        for route in self._in_turn(heard):
            last = heard.get(route.key)
            own = [
                each
                for each in members
                if admits(route, *each.incident.scope) and each.incident.id not in told_to[route.address]
            ]
            if not own:
                gone = [each for each in former if admits(route, *each.incident.scope)]
                if last and last.is_open and gone:
                    report = shared_report(incident.id, incident.fault, gone, {})
                    self._queue(route, RESOLVED, _merged(report, gone[0].incident.id), last.incident_id)
                continue
            if not last and len({each.incident.scope for each in own if not each.incident.mute}) < 2:
                continue
            # One that was told before others joined it carries on as the shared one, and pages nobody anew.
            alone = filter(None, (told_alone[each.incident.id].get(route.key) for each in own))
            last = last or max(
                (each for each in alone if not each.shared_id), key=lambda each: each.is_open, default=None
            )
            is_clear = {scope: row.is_clear for scope, row in tests.items() if admits(route, *scope)}
            report = shared_report(incident.id, incident.fault, own, is_clear)
            mode = most_eager(self._modes.get(each.incident.id) for each in [*own, *former])
            told_as = last.incident_id if last else incident.id
            if self._tell(route, last, report, mode, told_as, own) or (last and last.shared_id):
                for each in own:
                    told_to[route.address].add(each.incident.id)
                    self.covered[each.incident.id][route.address].append((incident, told_as))

    def tell_single(self, report: Report) -> None:
        incident_id = report.incident.id
        heard = outbox.heard_of(self._connection, incident_id=incident_id)
        lent = {key for key, last in heard.items() if last.shared_id}
        if lent:
            heard = {key: last for key, last in heard.items() if key not in lent}
            heard |= outbox.heard_of(self._connection, incident_id=incident_id + OWN)
        told: set[str] = set()
        for route in self._in_turn(heard):
            if route.address in told or not route.admits(report.incident.client):
                continue
            last, told_as = heard.get(route.key), incident_id + OWN * (route.key in lent)
            covering = self.covered[incident_id][route.address]
            if covering and _is_all_of(report, [each for each, _ in covering]):
                if last and last.is_open:
                    self._queue(route, RESOLVED, _merged(report, covering[0][1]), told_as)
            elif (
                self._tell(route, last, report, self._modes.get(incident_id, "quiet"), told_as, [report])
                or last
            ):
                told.add(route.address)

    def tell_missed(self) -> None:
        for route in self._routes:
            if missed := self._missed[route.key]:
                digest = hashlib.sha256(" ".join(each.incident.id for each in missed).encode()).hexdigest()
                report = missed_report(f"missed-{digest[:12]}", missed)
                self._queue(route, OPENED, report, report.incident.id)

    def _in_turn(self, heard: Mapping[str, LastMessage]) -> list[Route]:
        """Several entries may lead to one place. The one that began to tell carries on alone."""
        return sorted(self._routes, key=lambda route: route.key not in heard)

    def _muted(self, report: Report) -> Report:
        return report.with_incident(mute=current_mute(self._connection, report, self._now))

    def _tell(
        self,
        route: Route,
        last: LastMessage | None,
        report: Report,
        mode: Mode,
        told_as: str,
        parts: list[Report],
    ) -> bool:
        since = mutes_after(self._connection, last.at) if last else []
        lapsed = [each for each in since if each.until <= self._now]
        was_muted = any(mute_for(lapsed, each) for each in parts if each.incident.status == "open")
        news = news_for(route, last, report, self._now, mode, was_muted)
        if news == OPENED and mode == "missed" and report.incident.status != "open":
            self._missed[route.key].append(report)
        elif news:
            self._queue(route, news, report, told_as, was_muted)
        return bool(news)

    def _queue(
        self, route: Route, news: MessageType, brief: Report, told_as: str, was_muted: bool = False
    ) -> None:
        whole = None if brief.shared else load_report(self._connection, brief.incident.id)
        report = whole.model_copy(update={"incident": brief.incident}) if whole else brief
        if report.shared and report.incident.shared_id:
            report = with_context(self._connection, report)
        report = (report if route.is_internal else _for_client(report)).with_incident(id=told_as)
        most_bytes = route.max_body if isinstance(route, WebhookDestination) else 0
        outbox.queue(
            self._connection,
            destination=route.key,
            incident_id=told_as,
            shared_id=brief.incident.shared_id if brief.shared else None,
            type=news,
            is_open=report.incident.status == "open",
            gist=str(gist_of(report)),
            found_at=self._now,
            body=fitted_message(news, report, self._now, most_bytes, was_muted).to_json(),
        )


def _is_all_of(report: Report, covering: list[SharedIncident]) -> bool:
    """Whether the shared incidents tell all the harm that the report does."""
    if not report.named_causes:
        return True
    own = [each for each in report.named_causes if not any(same_step(each, one.fault) for one in covering)]
    explained = worst(map(harm_of, report.named_causes))
    return worst(map(harm_of, own)) == "info" and (report.severity != "critical" or explained == "critical")


def _merged(report: Report, survivor: str) -> Report:
    return report.with_incident(status="resolved", merged_into=survivor, recovery=None)


def _for_client(report: Report) -> Report:
    """With nothing of other clients, of our own notes, or of our own tools."""
    changes = [each.model_copy(update={"url": None}) for each in report.change_events if each.client]
    examples = [each.model_copy(update={"url": None}) for each in report.examples]
    report = report.with_incident(shared_id=None, mute=None)
    return report.model_copy(update={"change_events": changes, "examples": examples})
