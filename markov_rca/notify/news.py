"""What is worth telling a destination, given what it has heard."""

import json
import zlib
from datetime import datetime, timedelta
from typing import Literal, NamedTuple

from markov_rca.notify.message import OPENED, RESOLVED, UPDATED, MessageType
from markov_rca.reporting.report import Report
from markov_rca.settings.notify import Route
from markov_rca.store.outbox import LastMessage
from markov_rca.values import SEVERITIES

# How a report is to be announced, from the least to the most eager.
#   quiet: only to close what people heard open, as in a backfill.
#   known: to those who have heard of it, since it was over already when the others passed it by.
#   live: unless it has been over for a day.
#   missed: in one message with the others that came and went while no pass ran.
#   history: however old it is.
Mode = Literal["quiet", "known", "live", "missed", "history"]
HISTORY_AFTER = timedelta(days=1)
# A diagnosis that keeps changing its mind must not page on every pass.
_MESSAGES_UNSPACED = 4
_SPACING = timedelta(minutes=15)
_GROWTH_WORTH_TELLING = 4  # times as many incidents as were last told


class Gist(NamedTuple):
    """What a message said, less its figures, which always drift."""

    incidents: int
    diagnosis: int  # a digest
    severity: int
    is_ongoing: int

    def __str__(self) -> str:
        return ":".join(map(str, self))


def gist_of(report: Report) -> Gist:
    # A shared incident's kind and segment go by vote, so they drift too.
    causes = sorted(
        json.dumps(each.event if report.shared else [each.event, each.kind, each.segment], sort_keys=True)
        for each in report.named_causes
    )
    return Gist(
        len(report.shared.hit) if report.shared else 1,
        zlib.crc32(json.dumps([report.verdict, causes]).encode()),
        SEVERITIES.index(report.severity),
        int(report.incident.recovery == "ongoing"),
    )


def _has_changed(heard: LastMessage, report: Report) -> bool:
    is_open, causes = report.incident.status == "open", report.named_causes
    if heard.gist.count(":") != len(Gist._fields) - 1:  # an earlier release's, which cannot be compared
        return is_open
    told, now = Gist(*map(int, heard.gist.split(":"))), gist_of(report)
    has_grown = now.incidents >= _GROWTH_WORTH_TELLING * told.incidents or now.incidents > told.incidents == 1
    if has_grown or now.severity > told.severity or now.is_ongoing > told.is_ongoing:
        return True
    # Another diagnosis is not worth telling of what is about to resolve, nor again and again of what is mild.
    is_ending = report.incident.recovery == "pending" or (causes and all(each.end for each in causes))
    matters = SEVERITIES[told.severity] == "critical" or heard.messages == 1
    return now.diagnosis != told.diagnosis and matters and not (is_open and is_ending)


def admits(destination: Route, client: str, platform: str) -> bool:
    return destination.admits(client) and (not destination.platforms or platform in destination.platforms)


def wants(destination: Route, report: Report) -> bool:
    """A shared report is made of the scopes that the destination admits, so only its totals are judged."""
    kinds = {each.kind for each in report.named_causes}
    verdicts = {report.verdict, "cause_found" if kinds else report.verdict}
    has_no_price = report.severity == "critical" and bool(kinds & {"data_gap", "slow"})
    return (
        (bool(report.shared) or admits(destination, *report.incident.scope))
        and SEVERITIES.index(report.severity) >= SEVERITIES.index(destination.min_severity)
        and (not destination.verdicts or not verdicts.isdisjoint(destination.verdicts))
        and (has_no_price or _costs_enough(destination, report))
    )


def _costs_enough(destination: Route, report: Report) -> bool:
    """A loss whose value is not known, or is in a currency that has no limit, is not held back."""
    cost, least = report.cost, destination.min_value
    if cost.most_events < destination.min_impact:
        return False
    if not least or not cost.money:
        return not least or cost.most_events > 0
    return any(
        each.amount >= (least.get(each.unit, 0) if isinstance(least, dict) else least) for each in cost.money
    )


def news_for(
    destination: Route, heard: LastMessage | None, report: Report, now: datetime, mode: Mode, was_muted: bool
) -> MessageType | None:
    """`was_muted`: a mute has silenced it at some time since `heard`."""
    incident = report.incident
    is_open = incident.status == "open"
    # Whoever was told of an open incident is told of its end, whatever the filters and mutes say by then.
    if heard and heard.is_open and not is_open:
        return RESOLVED

    is_history = not is_open and now - incident.end >= HISTORY_AFTER
    if mode == "quiet" or incident.merged_into or incident.mute or (is_history and mode in ("known", "live")):
        return None
    if heard and heard.is_open == is_open:
        is_too_soon = is_open and heard.messages >= _MESSAGES_UNSPACED and abs(now - heard.at) < _SPACING
        return (
            UPDATED if (is_open and was_muted) or (not is_too_soon and _has_changed(heard, report)) else None
        )
    return OPENED if mode != "known" and wants(destination, report) else None
