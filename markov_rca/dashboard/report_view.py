"""A report on the page, with its downloads."""

from collections.abc import Sequence
from functools import partial

import streamlit as st

from markov_rca.dashboard import link
from markov_rca.dashboard.markup import show_markup
from markov_rca.reporting.formats import FORMATS, render_file
from markov_rca.reporting.page import to_fragment
from markov_rca.reporting.report import Report
from markov_rca.reporting.text import visible

_MOST_RANKED = 15
_SHARES = ["baseline", "window", "delta", "low", "high"]
_FIGURES = {
    "baseline": ("Baseline", "%.1f%%"),
    "window": ("Now", "%.1f%%"),
    "delta": ("Points", "%+.1f"),
    "low": ("At least", "%+.1f"),
    "high": ("At most", "%+.1f"),
    "baseline_count": ("Baseline count", "localized"),
    "window_count": ("Count now", "localized"),
    "q_value": ("q-value", "%.3f"),
}


def show_report(report: Report, flags: Sequence[str] = ()) -> None:
    hit = report.shared.hit if report.shared else []
    others = [each.id for each in report.earlier_incidents] + [each.id for each in hit]
    others += filter(None, [report.incident.merged_into, report.incident.shared_id])
    links = {each: link.to_incident(each) for each in others}
    show_markup(to_fragment(report, _MOST_RANKED, flags), "report", links)
    if len(report.transitions) > _MOST_RANKED and st.toggle("Show every step, in a table to sort and search"):
        frame = report.to_frame()[["from", "to", *_FIGURES]]
        frame[["from", "to"]] = frame[["from", "to"]].map(visible)
        frame[_SHARES] *= 100
        columns = {
            name: st.column_config.NumberColumn(label, format=form)
            for name, (label, form) in _FIGURES.items()
        }
        st.dataframe(frame, hide_index=True, column_config={"from": "From", "to": "To", **columns})


def offer_downloads(report: Report) -> None:
    """Each file is made when it is asked for."""
    with st.popover("Download"):
        for name, form in FORMATS.items():
            st.download_button(
                form.label,
                partial(render_file, [report], name),
                file_name=f"incident-{report.incident.id}{form.suffix}",
                mime=form.media_type,
                on_click="ignore",
                width="stretch",
            )
