"""Ad-hoc analysis of any window, in the configured events or in an uploaded file. Nothing is stored."""

from datetime import timedelta

import streamlit as st

from markov_rca.analysis.one_off import OneOff
from markov_rca.analysis.request import Request
from markov_rca.analysis.run import analyze
from markov_rca.dashboard import link
from markov_rca.dashboard.context import Context
from markov_rca.dashboard.markup import show_sections
from markov_rca.dashboard.report_view import offer_downloads, show_report
from markov_rca.dashboard.selection import Selection, select
from markov_rca.errors import InputError
from markov_rca.reporting.blocks import Section, Table
from markov_rca.reporting.figures import counted, stretch
from markov_rca.reporting.report import Report
from markov_rca.reporting.text import shortened
from markov_rca.store.reports import with_context

_SUGGESTED_LENGTH = timedelta(hours=6)


def show(context: Context) -> None:
    if (selection := select(context, _SUGGESTED_LENGTH)) is None:
        return
    selection.controls.button("Analyze", type="primary", on_click=_ask_again)
    if link.get("start"):
        selection.check_window()
        report = _answer(context, selection)
        with selection.controls:
            offer_downloads(report)
        show_report(report)
        return
    st.info(f"Choose a window of up to a week, or Analyze the last six hours. {selection.reach}")
    if selection.is_upload:
        _list_incidents(context, selection)


def _ask_again() -> None:
    st.session_state.pop("answer", None)
    link.change()


def _answer(context: Context, selection: Selection) -> Report:
    question = repr([selection, link.get("baseline"), link.get("goal")])
    if st.session_state.get("answer", [None])[0] != question:
        with st.spinner("Analysing"):
            request = selection.request(context)
            if selection.is_upload:
                request = request.with_anomalies(
                    each for found in _incidents(context, selection) for each in found.anomalies
                )
            st.session_state["answer"] = question, analyze(selection.source, request)
    report: Report = st.session_state["answer"][1]
    if not selection.is_upload:
        with context.store.reading() as connection:
            report = with_context(connection, report)
    # With no events at all, a window inside the log is a data gap, and the report says so.
    is_gap = report.baseline and not (
        selection.segment and selection.source.size(selection.scope, selection.span)
    )
    if not report.window.events and not is_gap:
        raise InputError(selection.why_empty())
    return report


def _incidents(context: Context, selection: Selection) -> list[Request]:
    """Those that `markov-rca analyze FILE` finds."""
    key = f"incidents in {selection.name} {selection.scope}"
    if key not in st.session_state:
        client, platform = selection.scope
        settings = selection.settings(context)
        with st.spinner("Looking for anomalies"):
            found = OneOff(selection.source, context.zone, settings, client=client, platform=platform)
            st.session_state[key] = found.requests()
    return list(st.session_state[key])


def _list_incidents(context: Context, selection: Selection) -> None:
    found = {stretch(x.span.start, x.span.end, context.zone): x for x in _incidents(context, selection)}
    if not found:
        st.info("No anomaly was found in this log. Finding any takes three days of events before it.")
        return
    rows = [
        [when, shortened(", ".join(dict.fromkeys(anomaly.event for anomaly in each.anomalies)), 200)]
        for when, each in found.items()
    ]
    title, table = f"{counted(len(rows), 'incident')} in this log", Table(["When", "Anomalies of"], rows, 2)
    links = {when: link.to("analyze", **link.about(each.scope, each.span)) for when, each in found.items()}
    show_sections([Section(title, [table], "Choose one to see its cause.")], "found", links)
