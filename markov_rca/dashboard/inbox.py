"""The inbox: its filters, totals, the health of the last pass and the list of incidents."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Any, Self
from zoneinfo import ZoneInfo

import sqlalchemy as sa
import streamlit as st

from markov_rca.dashboard import link
from markov_rca.dashboard.context import Context
from markov_rca.dashboard.fleet import cause_name, picture
from markov_rca.dashboard.markup import show_template
from markov_rca.dashboard.widgets import REFRESH, explaining_errors
from markov_rca.reporting import figures
from markov_rca.reporting.cost import in_words
from markov_rca.reporting.headline import EVERYONE, VERDICTS, Fact, headline
from markov_rca.reporting.report import Report
from markov_rca.reporting.status import mute_line
from markov_rca.reporting.text import visible
from markov_rca.reporting.today import as_of_today
from markov_rca.store.briefs import load_briefs
from markov_rca.store.inbox import (
    Filter,
    IncidentCounts,
    Order,
    count_incidents,
    incident_outlines,
    list_incidents,
    scopes_with_incidents,
)
from markov_rca.store.mutes import mutes_after
from markov_rca.store.passes import last_pass
from markov_rca.store.reports import find_report
from markov_rca.store.schema import reports
from markov_rca.values import SEVERITIES, Scope

MARKS = {True: "Confirmed", False: "Marked wrong", None: ""}
_DAYS = {"1": "Last 24 hours", "7": "Last 7 days", "30": "Last 30 days"}
_PAGE_SIZE = 50
_MOST_FAILURES = 20
_MOST_NAMED = 6


@dataclass(frozen=True)
class Entry:
    id: str
    who: tuple[str, str]
    is_open: bool
    severity: str
    title: str
    summary: str
    began: str
    extent: str
    cost: str
    cost_detail: str
    labels: list[str]

    @classmethod
    def of(cls, rows: Sequence[sa.Row[Any]], report: Report) -> Self:
        """From an entry of `store.inbox.list_incidents`, and the report that it leads to."""
        row, scopes = rows[0], list(dict.fromkeys(Scope(each.client, each.platform) for each in rows))
        start, end, is_open = min(x.start for x in rows), max(x.end for x in rows), row.status == "open"
        alerts = figures.counted(sum(each.anomaly_count for each in rows), "alert")
        cost = next((each.value for each in headline(report).facts if each.label == "Cost"), figures.NOTHING)
        events = in_words(report.cost.model_copy(update={"money": []}))
        who, summary = (row.client, row.platform), report.summary
        if is_shared := len(rows) > 1:
            clients = figures.counted(len({each.client for each in scopes}), "client")
            who = clients, figures.counted(len(scopes), "scope")
            summary = f"One fault hit {', '.join(map(str, scopes[:_MOST_NAMED]))}"
            summary += f" and {len(scopes) - _MOST_NAMED:,} more." if scopes[_MOST_NAMED:] else "."
        labels = ["Shared" * bool(row.shared_id), "Muted" * all(each.mute_id for each in rows)]
        return cls(
            id=report.incident.id,
            who=who,
            is_open=is_open,
            severity=max((each.severity for each in rows), key=SEVERITIES.index),
            title=title_of(row),
            summary=summary,
            began=figures.moment(start, report.zone),
            extent=f"{figures.duration(end - start)}{' so far' * is_open} · {alerts}",
            cost=cost,
            cost_detail=events * any(each.low > 0 for each in report.cost.money),
            labels=list(filter(None, [*labels, "" if is_shared else MARKS[row.is_right]])),
        )


def title_of(row: sa.Row[Any]) -> str:
    whom = f", for {row.cause_segment}" * (row.cause_segment not in (None, EVERYONE))
    return cause_name(row.verdict, row.cause_kind, row.cause_event) + whom


def show_inbox(context: Context) -> None:
    with context.store.reading() as connection:
        scopes = scopes_with_incidents(connection)
    if not scopes:
        st.info(
            "No incidents yet. They appear here once a pass finds one. Run one pass, or keep them running:"
        )
        st.code(f"{context.command('run')}\n{context.command('serve')}", language=None, wrap_lines=True)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        client = _choose("Client", "client", _names([each.client for each in scopes], "client"), 170)
        platform = _choose(
            "Platform", "platform", _names([each.platform for each in scopes], "platform"), 160
        )
        days = _choose("Period", "days", _DAYS, 160)
        words = link.get("words")[:200]
        st.text_input(
            "Search", placeholder="Event, segment or id", max_chars=200, **link.bound("words", words)
        )
        with st.popover("More filters"):
            status = _choose("Status", "status", {"open": "Open", "resolved": "Resolved"})
            severity = _choose("Severity", "severity", {x: x.capitalize() for x in reversed(SEVERITIES)})
            verdict = _choose("Verdict", "verdict", dict(VERDICTS.items()))
            is_newest = _choose("Order", "order", {"newest": "Newest first"}, unset="Urgent first")
    if out_of_sight := list(filter(None, [status, severity, VERDICTS.get(verdict)])):
        st.caption(f"Only: {' · '.join(each.capitalize() for each in out_of_sight)}")
    chosen = Filter(client, platform, status, verdict, None, words, severity)
    _show_list(
        context, chosen, days and timedelta(days=int(days)), "newest" if is_newest else "urgent", bool(scopes)
    )


def _names(present: list[str], name: str) -> dict[str, str]:
    return {each: visible(each) for each in sorted({*present, link.get(name)} - {""})}


def _choose(label: str, name: str, options: Mapping[Any, str], width: int = 240, unset: str = "All") -> Any:
    chosen = link.get(name) if link.get(name) in options else None
    st.selectbox(
        label,
        list(options),
        None,
        lambda x: options.get(x, ""),
        placeholder=unset,
        width=width,
        **link.bound(name, chosen),
    )
    return chosen


@st.fragment(run_every=REFRESH)
@explaining_errors()
def _show_list(
    context: Context, chosen: Filter, period: timedelta | None, order: Order, has_any: bool
) -> None:
    now, zone = datetime.now(UTC), context.zone
    chosen = replace(chosen, since=now - period if period else None)
    with context.store.reading() as connection:
        totals = count_incidents(connection, chosen)
        pages = max(-(-totals.incidents // _PAGE_SIZE), 1)
        page = min(max(int(link.get("page")[:9]), 1), pages) if link.get("page").isdecimal() else 1
        listed = list_incidents(connection, chosen, order, _PAGE_SIZE, (page - 1) * _PAGE_SIZE)
        entries = _entries(connection, listed, zone)
        outlines = incident_outlines(connection, chosen)
        last, mutes = last_pass(connection), mutes_after(connection, now)

    health, is_healthy = pass_health(last, context.settings.pipeline.every, now, zone)
    facts = [*_totals(totals), health]
    near = sorted({1, pages, *range(max(page - 2, 1), min(page + 2, pages) + 1)})
    show_template(
        "inbox",
        facts=facts,
        alarms=[facts[0]] * bool(totals.open) + [health] * (not is_healthy),
        failures=(last.error or "").splitlines()[:_MOST_FAILURES] if last else [],
        mutes=[mute_line(each, zone) for each in mutes],
        fleet=picture(outlines, chosen.since, now, zone) if outlines else None,
        entries=entries,
        address=link.to_incident,
        pages=[(each, link.to("incidents", page=str(each)), each == page) for each in near if pages > 1],
    )
    if has_any and not listed:
        st.info("No incident fits these filters. Clear one to see more.")


def _entries(connection: sa.Connection, listed: list[list[sa.Row[Any]]], zone: ZoneInfo) -> list[Entry]:
    own = load_briefs(connection, reports.c.incident_id.in_([rows[0].incident_id for rows in listed]))
    briefs = {each.incident.id: each for each in own}
    found = (
        find_report(connection, rows[0].key) if rows[1:] else briefs[rows[0].incident_id] for rows in listed
    )
    return [Entry.of(rows, as_of_today(report, zone)) for rows, report in zip(listed, found, strict=True)]


def pass_health(
    last: sa.Row[Any] | None, every: timedelta, now: datetime, zone: ZoneInfo
) -> tuple[Fact, bool]:
    """What to say of the last pass, and whether all is well."""
    if last is None:
        return Fact("Last pass", "None yet", "the pipeline has not run on this store"), False
    age = now - last.finished_at
    is_overdue = age > max(3 * every, timedelta(minutes=15))
    state = f"{last.failed:,} failed" if last.failed else "Overdue" if is_overdue else "Healthy"
    when = f"{figures.duration(age)} ago, at {figures.clock(last.finished_at, zone)}"
    return Fact("Last pass", state, when), not (last.failed or is_overdue)


def _totals(totals: IncidentCounts) -> list[Fact]:
    explained = figures.percent(totals.explained / totals.incidents if totals.incidents else None)
    confirmed = figures.percent(totals.confirmed / totals.marked if totals.marked else None)
    marks = f"{totals.confirmed:,} of {totals.marked:,} marked" if totals.marked else "none marked yet"
    return [
        Fact("Open now", f"{totals.open:,}", f"of {figures.counted(totals.incidents, 'incident')}"),
        Fact("Cause found", explained, figures.counted(totals.explained, "incident")),
        Fact("Diagnoses confirmed", confirmed, marks),
    ]
