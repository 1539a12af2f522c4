"""The inbox or, where the URL has `?incident=ID`, that incident's report."""

from datetime import UTC, datetime
from typing import Any
from zoneinfo import ZoneInfo

import sqlalchemy as sa
import streamlit as st

from markov_rca.dashboard import access, link
from markov_rca.dashboard.context import Context
from markov_rca.dashboard.inbox import MARKS, show_inbox, title_of
from markov_rca.dashboard.muting import offer_muting
from markov_rca.dashboard.report_view import offer_downloads, show_report
from markov_rca.dashboard.widgets import REFRESH, explaining_errors
from markov_rca.errors import MarkovRcaError
from markov_rca.reporting.data import ReportedIncident
from markov_rca.reporting.figures import moment
from markov_rca.reporting.report import Report
from markov_rca.reporting.text import shortened, visible
from markov_rca.reporting.today import as_of_today
from markov_rca.store.feedback import LONGEST_NOTE, add_mark, is_about, marks_of
from markov_rca.store.inbox import Filter, list_incidents, scopes_with_incidents
from markov_rca.store.reports import find_report
from markov_rca.values import Scope, Span

_MOST_LISTED = 200
_MARK_WIDTH = 380


def show(context: Context) -> None:
    if link.get("incident").strip():
        _show_incident(context)
    else:
        show_inbox(context)


def subject(context: Context) -> dict[str, link.Choice]:
    """The choices that turn the other views on the report's scope, window and segment."""
    if not link.get("incident").strip():
        return {}
    try:
        report = _report(context)
    except MarkovRcaError:
        return {}  # `show` says why
    incident = report.incident
    place = report.shared.hit[0] if report.shared else incident
    segment = report.cause.segment if report.cause else None
    about = link.about(Scope(place.client, place.platform), Span(incident.start, incident.end), segment)
    return {**about, "source": None, "baseline": None, "goal": None}


def _report(context: Context) -> Report:
    with context.store.reading() as connection:
        return find_report(connection, link.get("incident"))


def _show_incident(context: Context) -> None:
    toolbar = st.container(horizontal=True, vertical_alignment="bottom")
    toolbar.button("← Inbox", on_click=link.change, kwargs={"incident": None, "page": link.get("page")})
    stored = _report(context)
    report, incident = as_of_today(stored, context.zone), stored.incident
    st.set_page_config(page_title=visible(f"{incident.client}/{incident.platform}: {report.summary}"))
    with toolbar:
        if not report.shared:
            _offer_other_incidents(context, incident)
            _offer_marking(context, report)
        offer_muting(context, report)
        offer_downloads(report)
    show_report(report, ["Resolved"] * (incident.status == "resolved"))
    if incident.status == "open" or report.provisional:
        _follow(context, stored)


@st.fragment(run_every=REFRESH)
@explaining_errors()
def _follow(context: Context, shown: Report) -> None:
    """Draw the page again once a pass has changed the report."""
    with context.store.reading() as connection:
        has_changed = find_report(connection, shown.incident.id) != shown
    if has_changed:
        st.rerun()


def _offer_other_incidents(context: Context, incident: ReportedIncident) -> None:
    """Choosing another client or platform opens its most urgent incident."""

    def choose(label: str, options: set[str], current: str, width: int) -> str:
        names = sorted({*options, current})
        return st.selectbox(
            label, names, names.index(current), visible, key=f"{label} of {incident.id}", width=width
        )

    with context.store.reading() as connection:
        scopes = scopes_with_incidents(connection)
        client = choose("Client", {each.client for each in scopes}, incident.client, 170)
        platform = choose(
            "Platform",
            {each.platform for each in scopes if each.client == incident.client},
            incident.platform,
            120,
        )
        if (client, platform) == (incident.client, incident.platform):
            listed = list_incidents(connection, Filter(client, platform), "newest", _MOST_LISTED)
            picked = _pick_incident([rows[0] for rows in listed], incident.id, context.zone)
        else:
            chosen = Filter(client, platform if client == incident.client else None)
            picked = next(
                (rows[0].incident_id for rows in list_incidents(connection, chosen, "urgent", 1)), None
            )
    if picked and picked != incident.id:
        link.change(incident=picked, page=link.get("page"))
        st.rerun()


def _pick_incident(rows: list[sa.Row[Any]], current: str, zone: ZoneInfo) -> str | None:
    names: dict[str, str] = {}
    for row in rows:
        name = visible(f"{moment(row.start, zone)} · {shortened(title_of(row), 70)}")
        names[row.incident_id] = f"{name} · {row.incident_id}" if name in names.values() else name
    index = list(names).index(current) if current in names else None
    key, placeholder = f"incident after {current}", "Choose one to open"
    return st.selectbox("Incident", list(names), index, names.__getitem__, key=key, placeholder=placeholder)


def _offer_marking(context: Context, report: Report) -> None:
    with context.store.reading() as connection:
        marks = marks_of(connection, report.incident.id)
    note_key = f"note on {report.incident.id}"

    # It holds the report that was on screen, even if a pass has replaced that by the time of the click.
    @explaining_errors()
    def save(is_right: bool) -> None:
        note = st.session_state[note_key]
        with context.store.transaction() as connection:
            add_mark(connection, report, is_right, note, access.account(), datetime.now(UTC))
        st.session_state[note_key] = ""

    label = MARKS[marks[0].is_right] if marks and is_about(marks[0], report) else "Right or wrong?"
    with st.popover(label):
        with st.form("mark", border=False, enter_to_submit=False, width=_MARK_WIDTH):
            st.text_area("Note", key=note_key, placeholder="What really happened?", max_chars=LONGEST_NOTE)
            with st.container(horizontal=True):
                st.form_submit_button("Diagnosis is right", on_click=save, args=[True], width="stretch")
                st.form_submit_button("Diagnosis is wrong", on_click=save, args=[False], width="stretch")
        for mark in marks:
            author = f" by {mark.author}" if mark.author else ""
            lines = [f"{MARKS[mark.is_right]}{author}, {moment(mark.marked_at, context.zone)}", mark.note]
            if not is_about(mark, report):
                lines.append(f"It then said: {mark.summary}")
            st.text("\n".join(filter(None, lines)), width=_MARK_WIDTH)
