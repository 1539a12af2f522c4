"""The inbox or, where the URL has `?incident=ID`, that incident's report."""

import streamlit as st

from markov_rca.dashboard.context import Context
from markov_rca.dashboard.entries import Entry, pick_incident
from markov_rca.dashboard.inbox import show_inbox
from markov_rca.dashboard.marking import offer_marking
from markov_rca.dashboard.report_view import offer_downloads, show_report
from markov_rca.dashboard.widgets import REFRESH, explaining_errors
from markov_rca.reporting.data import ReportedIncident
from markov_rca.reporting.report import Report
from markov_rca.reporting.text import markdown_text, visible
from markov_rca.store.inbox import Filter, list_incidents, scopes_with_incidents
from markov_rca.store.reports import find_report, load_report
from markov_rca.values import Scope, Span

_MOST_LISTED = 200


def show(context: Context) -> None:
    if incident_id := st.query_params.get("incident", "").strip():
        _show_incident(context, incident_id)
    else:
        show_inbox(context)


def _show_incident(context: Context, incident_id: str) -> None:
    toolbar = st.container(horizontal=True, vertical_alignment="bottom")
    toolbar.button("← Inbox", on_click=st.query_params.clear)
    with context.store.reading() as connection:
        report = find_report(connection, incident_id)
    incident = report.incident
    st.set_page_config(page_title=visible(f"{incident.client}/{incident.platform}: {report.summary}"))
    # The other views open on this incident's scope and window.
    st.session_state["scope"] = Scope(incident.client, incident.platform)
    st.session_state["span"] = Span(incident.start, incident.end)
    with toolbar:
        _offer_other_incidents(context, incident)
        offer_marking(context, report)
        offer_downloads(report)
    if incident.merged_into:
        st.button(
            f"Open {markdown_text(incident.merged_into)}, which took this incident over",
            type="primary",
            on_click=st.query_params.update,
            kwargs={"incident": incident.merged_into},
        )
    show_report(report)
    if incident.status == "open" or report.provisional:
        _follow(context, report)


@st.fragment(run_every=REFRESH)
@explaining_errors()
def _follow(context: Context, shown: Report) -> None:
    """Draw the page again once a pass has changed the report."""
    with context.store.reading() as connection:
        has_changed = load_report(connection, shown.incident.id) != shown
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
            rows = list_incidents(connection, Filter(client, platform), "newest", _MOST_LISTED)
            picked = pick_incident([Entry.of(row, context.zone) for row in rows], incident.id)
        else:
            chosen = Filter(client, platform if client == incident.client else None)
            picked = next((row.incident_id for row in list_incidents(connection, chosen, "urgent", 1)), None)
    if picked:
        st.query_params["incident"] = picked
        st.rerun()
