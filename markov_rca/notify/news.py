"""What is worth telling a destination, given what it has heard."""

import hashlib
import json
from datetime import datetime, timedelta
from typing import Literal

from markov_rca.diagnosis.findings import Cause
from markov_rca.notify.message import OPENED, RESOLVED, UPDATED, MessageType
from markov_rca.reporting.headline import main_impact
from markov_rca.reporting.report import Report
from markov_rca.settings.notify import Route
from markov_rca.store.outbox import LastMessage

# quiet: a backfill, which only closes what people heard open. history: one that was asked to notify.
Mode = Literal["live", "quiet", "history"]
HISTORY_AFTER = timedelta(days=1)
# A diagnosis that keeps changing its mind must not page on every pass.
_MESSAGES_UNSPACED = 4
_SPACING = timedelta(minutes=15)


def named_causes(report: Report) -> list[Cause]:
    """The causes that the report stands by, without the candidates and the old changes."""
    if report.verdict != "cause_found":
        return []
    return report.causes[:1] + [each for each in report.causes[1:] if each.is_solid and not each.preexisting]


def gist_of(report: Report) -> str:
    """Changes only when the diagnosis does materially. Figures always drift, so none is in it."""
    causes = sorted(
        json.dumps([each.event, each.kind, each.segment], sort_keys=True) for each in named_causes(report)
    )
    return hashlib.sha256(json.dumps([report.verdict, causes]).encode()).hexdigest()[:16]


def is_data_gap(report: Report) -> bool:
    if report.cause:
        return report.cause.kind == "data_gap"
    return report.window.events == 0 or any(each.kind == "data_gap" for each in report.causes[:1])


def size_of_impact(report: Report) -> float:
    """The cost that the report quotes, in events gained or lost. Lost tracking costs nothing."""
    impact = main_impact(report)
    return abs(impact.change) if impact and impact.is_real else 0


def wants(destination: Route, report: Report) -> bool:
    return (
        destination.admits(report.incident.client)
        and (not destination.platforms or report.incident.platform in destination.platforms)
        and (not destination.verdicts or report.verdict in destination.verdicts)
        and size_of_impact(report) >= destination.min_impact
    )


def news_for(
    destination: Route,
    heard: LastMessage | None,
    previous: Report | None,
    report: Report,
    now: datetime,
    mode: Mode,
) -> MessageType | None:
    incident = report.incident
    is_open = incident.status == "open"
    if not destination.admits(incident.client):
        return None
    # Whoever was told of an open incident is told of its end, whatever the filters say by then.
    if heard and heard.is_open and not is_open:
        return RESOLVED

    is_history = not is_open and now - incident.end >= HISTORY_AFTER
    if mode == "quiet" or incident.merged_into or (is_history and mode != "history"):
        return None
    if heard and heard.is_open == is_open:
        is_too_soon = is_open and heard.messages >= _MESSAGES_UNSPACED and now - heard.at < _SPACING
        return None if is_too_soon or heard.gist == gist_of(report) else UPDATED
    if not wants(destination, report):
        return None
    # It had ended before this destination was added, or a backfill stored it.
    was_passed_over = previous and previous.incident.status != "open" and wants(destination, previous)
    return None if was_passed_over and not is_open and mode == "live" else OPENED
