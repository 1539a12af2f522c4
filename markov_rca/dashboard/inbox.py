"""The inbox: its filters, totals, the health of the last pass and the list of incidents."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import Any, Self
from zoneinfo import ZoneInfo

import sqlalchemy as sa
import streamlit as st
from jinja2 import Template
from markupsafe import Markup
from streamlit.delta_generator import DeltaGenerator

from markov_rca.dashboard.context import Context
from markov_rca.dashboard.markup import INBOX_TEMPLATE, show_markup
from markov_rca.dashboard.widgets import REFRESH, explaining_errors
from markov_rca.reporting import figures
from markov_rca.reporting.headline import EVERYONE, KINDS, VERDICTS, Fact
from markov_rca.reporting.page import templates
from markov_rca.reporting.text import shortened, visible
from markov_rca.store.inbox import (
    Filter,
    Order,
    Totals,
    count_incidents,
    list_incidents,
    scopes_with_incidents,
)
from markov_rca.store.passes import last_pass
from markov_rca.values import Scope

MARKS = {True: "Confirmed", False: "Marked wrong", None: ""}
_DAYS = {"Last 24 hours": 1, "Last 7 days": 7, "Last 30 days": 30}
_ORDERS: dict[str, Order] = {"Open and costly first": "urgent", "Newest first": "newest"}
_PAGE_SIZE = 50
_MOST_FAILURES = 20


@dataclass(frozen=True)
class Entry:
    id: str
    scope: Scope
    is_open: bool
    title: str
    summary: str
    began: str
    extent: str
    cost: str
    cost_event: str
    mark: str
    labels: list[str]

    @classmethod
    def of(cls, row: sa.Row[Any], zone: ZoneInfo) -> Self:
        """From a row of `store.inbox.list_incidents`."""
        kind = KINDS[row.cause_kind][0] if row.cause_kind else VERDICTS[row.verdict]
        title = ": ".join(filter(None, [kind, row.cause_event]))
        if row.cause_segment not in (None, EVERYONE):
            title += f", for {row.cause_segment}"
        length = figures.duration(row.end - row.start) + " so far" * (row.status == "open")
        events = figures.signed(row.impact_change) if row.impact_event else ""
        return cls(
            id=row.incident_id,
            scope=Scope(row.client, row.platform),
            is_open=row.status == "open",
            title=title,
            summary=row.summary,
            began=figures.moment(row.start, zone),
            extent=f"{length} · {figures.counted(row.anomaly_count, 'alert')}",
            cost=figures.money(-row.value_lost, row.currency)
            if row.value_lost
            else events or figures.NOTHING,
            cost_event=f"{events} " * bool(row.value_lost) + (row.impact_event or ""),
            mark=MARKS[row.is_right],
            labels=[
                row.severity.capitalize(),
                *["Shared"] * bool(row.shared_id),
                *["Muted"] * bool(row.mute_id),
            ],
        )


def pick_incident(entries: list[Entry], current: str | None) -> str | None:
    """A drop-down, which returns an id only when the reader picks another incident."""
    names: dict[str, str] = {}
    for each in entries:
        name = visible(f"{each.began} · {shortened(each.title, 70)}" + f" · {each.scope}" * (current is None))
        names[each.id] = f"{name} · {each.id}" if name in names.values() else name
    ids = list(names)
    index = ids.index(current) if current in names else None
    picked = st.selectbox(
        "Incident",
        ids,
        index,
        names.__getitem__,
        key=f"incident after {current}",
        placeholder="Choose one to open",
    )
    return None if picked == current else picked


@dataclass(frozen=True)
class Toolbar:
    filter: Filter
    order: Order
    state: str  # changes whenever the reader changes a control
    incident_slot: DeltaGenerator  # for the drop-down of the incidents that pass the filter


def _show_filters(scopes: list[Scope], now: datetime) -> Toolbar:
    """They keep their values while the reader looks at a report."""
    with st.container(horizontal=True, vertical_alignment="bottom"):
        client = _choose("Client", sorted({each.client for each in scopes}), width=180)
        platforms = {each.platform for each in scopes if client in (None, each.client)}
        platform = _choose("Platform", sorted(platforms), width=140)
        incident_slot = st.container()
        words = st.text_input(
            "Search",
            key="Search",
            placeholder="Event, segment or id",
            max_chars=200,
            width=200,
            persist_state="session",
        )
        with st.popover("More filters"):
            status = _choose("Status", ["open", "resolved"], str.capitalize)
            verdict = _choose("Verdict", VERDICTS, VERDICTS.__getitem__)
            period = _choose("Period", _DAYS)
            order = st.radio("Order", _ORDERS, key="Order", persist_state="session")
    if out_of_sight := list(filter(None, [status and status.capitalize(), VERDICTS.get(verdict), period])):
        st.caption(f"Only: {' · '.join(out_of_sight)}")
    since = now - timedelta(days=_DAYS[period]) if period else None
    state = repr([client, platform, status, verdict, period, words, order])
    return Toolbar(
        Filter(client, platform, status, verdict, since, words), _ORDERS[order], state, incident_slot
    )


def _choose(
    label: str, options: Iterable[str], name: Callable[[Any], str] = visible, width: int = 240
) -> Any:
    return st.selectbox(
        label, list(options), None, name, key=label, placeholder="All", width=width, persist_state="session"
    )


@st.fragment(run_every=REFRESH)
@explaining_errors()
def show_inbox(context: Context) -> None:
    now = datetime.now(UTC)
    with context.store.reading() as connection:
        scopes = scopes_with_incidents(connection)
        toolbar = _show_filters(scopes, now)
        totals = count_incidents(connection, toolbar.filter)
        listing = st.container()
        offset = _offset(totals.incidents, key=f"page of {toolbar.state}")
        rows = list_incidents(connection, toolbar.filter, toolbar.order, _PAGE_SIZE, offset)
        last = last_pass(connection)

    entries = [Entry.of(row, context.zone) for row in rows]
    with toolbar.incident_slot:
        picked = pick_incident(entries, None)
    health, is_healthy = pass_health(last, context.settings.pipeline.every, now, context.zone)
    facts = [*_totals(totals), health]
    markup = _template().render(
        facts=facts,
        alarms=[facts[0]] * bool(totals.open) + [health] * (not is_healthy),
        failures=(last.error or "").splitlines()[:_MOST_FAILURES] if last else [],
        entries=entries,
    )
    with listing:
        picked = show_markup(Markup(markup), "inbox") or picked
        if not scopes:
            st.info(
                "No incidents yet. They appear here once `markov-rca run` or `markov-rca serve` finds one."
            )
        elif not entries:
            st.info("No incident fits these filters. Clear one to see more.")
    if picked:
        st.query_params["incident"] = picked
        st.rerun()


def pass_health(
    last: sa.Row[Any] | None, every: timedelta, now: datetime, zone: ZoneInfo
) -> tuple[Fact, bool]:
    """What to say of the last pass, and whether all is well."""
    if last is None:
        return Fact("Last pass", "None yet", "start one with markov-rca serve"), False
    age = now - last.finished_at
    is_overdue = age > max(3 * every, timedelta(minutes=15))
    state = f"{last.failed:,} failed" if last.failed else "Overdue" if is_overdue else "Healthy"
    when = f"{figures.duration(age)} ago, at {figures.clock(last.finished_at, zone)}"
    return Fact("Last pass", state, when), not (last.failed or is_overdue)


def _totals(totals: Totals) -> list[Fact]:
    explained = figures.percent(totals.explained / totals.incidents if totals.incidents else None)
    confirmed = figures.percent(totals.confirmed / totals.marked if totals.marked else None)
    marks = f"{totals.confirmed:,} of {totals.marked:,} marked" if totals.marked else "none marked yet"
    return [
        Fact("Open now", f"{totals.open:,}", f"of {figures.counted(totals.incidents, 'incident')}"),
        Fact("Cause found", explained, figures.counted(totals.explained, "incident")),
        Fact("Diagnoses confirmed", confirmed, marks),
    ]


def _offset(count: int, key: str) -> int:
    pages = -(-count // _PAGE_SIZE)
    return (st.pagination(pages, key=key) - 1) * _PAGE_SIZE if pages > 1 else 0


@cache
def _template() -> Template:
    return templates().from_string(INBOX_TEMPLATE)
