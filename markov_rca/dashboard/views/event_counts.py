"""Each event's counts, with the range that the detector expected of them."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import altair as alt
import numpy as np
import pandas as pd
import streamlit as st

from markov_rca.analysis.arrival import log_end
from markov_rca.dashboard.context import Context
from markov_rca.dashboard.markup import show_sections
from markov_rca.dashboard.widgets import pick_scope, pick_span, show_chart
from markov_rca.detection.counts import step_start
from markov_rca.detection.evaluation import Evaluation
from markov_rca.detection.silence import has_data
from markov_rca.errors import InputError
from markov_rca.pipeline.detect import save_counts, stored_monitor
from markov_rca.reporting import figures, palette
from markov_rca.reporting.anomalies import anomaly_section
from markov_rca.reporting.text import markdown_text, visible
from markov_rca.values import ALL_EVENTS, Anomaly, Scope, Span

_LONGEST = timedelta(days=92)
_CHARTS, _MOST_CHARTS = 4, 12


def show(context: Context) -> None:
    step = context.settings.detection.step
    controls = st.container(horizontal=True, vertical_alignment="bottom")
    with controls:
        scope = pick_scope(context.events.scopes())
    if (extent := context.events.extent(scope)) is None:
        st.info("There are no events here yet.")
        return
    end = step_start(log_end(context.events, scope, extent, datetime.now(UTC)), step)
    # The week up to the day after the incident that was last opened, or else the log's last.
    incident = st.session_state.get("span")
    until = min(end, step_start(incident.end, step) + timedelta(days=1)) if incident else end
    with controls:
        span = pick_span(Span(until - timedelta(weeks=1), until), context.zone)
    if span.length > _LONGEST:
        raise InputError(f"Choose at most {_LONGEST.days} days.")
    covered = Span(min(step_start(span.start, step), end), min(step_start(span.end, step), end))
    evaluation = _evaluated(context, scope, covered)
    counts, ranges = evaluation.ranges(covered.end)
    if not counts.values[counts.index(span.start) :].any():
        st.info("There are no events in this period.")
        return

    anomalies = evaluation.anomalies()
    is_judged = not np.isnan(ranges.expected[counts.index(span.start) :]).all()
    st.subheader(markdown_text(_in_a_sentence(anomalies, is_judged)), anchor=False)
    telling = [each.event for each in sorted(anomalies, key=_size, reverse=True) if each.event != ALL_EVENTS]
    events = list(dict.fromkeys([*telling, *counts.events]))
    chosen = st.multiselect(
        "Events", events, events[:_CHARTS], format_func=visible, max_selections=_MOST_CHARTS
    )
    st.caption(
        f"Counts per {figures.duration(step)}. The band is the expected range. Orange marks an anomaly: "
        "a count far outside the band, or a run of low or high ones. Gaps are holes in the log."
    )
    for event in chosen:
        st.markdown(f"##### {markdown_text(event)}")
        show_chart(_chart(evaluation, anomalies, event, context.zone))
    if anomalies:
        show_sections([anomaly_section(anomalies, context.zone)], "anomalies")


@st.cache_resource(ttl=timedelta(minutes=2), max_entries=4, show_spinner="Counting the events")
def _evaluated(_context: Context, scope: Scope, span: Span) -> Evaluation:
    monitor = stored_monitor(_context.store, _context.settings, _context.events, scope, datetime.now(UTC))
    evaluation = monitor.evaluate(span)
    with _context.store.transaction() as connection:
        save_counts(connection, _context.settings, monitor.log)
    return evaluation


def _size(anomaly: Anomaly) -> float:
    observed, expected = anomaly.observed or 0, anomaly.expected or 0
    return abs(observed**0.5 - expected**0.5)


def _in_a_sentence(anomalies: list[Anomaly], is_judged: bool) -> str:
    if not is_judged:
        return "There is too little history for expected ranges: they need three days."
    if not anomalies:
        return "No anomalies in this period."
    largest = max(anomalies, key=_size)
    name = "the whole log had" if largest.event == ALL_EVENTS else f"{largest.event} had"
    found = "One anomaly:" if len(anomalies) == 1 else f"{len(anomalies):,} anomalies. At worst,"
    seen = figures.counted(round(largest.observed or 0), "event")
    return f"{found} {name} {seen} where {largest.expected:,.0f} were expected."


def _chart(evaluation: Evaluation, anomalies: list[Anomaly], event: str, zone: ZoneInfo) -> alt.LayerChart:
    counts, ranges = evaluation.ranges(evaluation.span.end)
    cells = slice(counts.index(evaluation.span.start), None), counts.events.index(event)
    observed, flagged = counts.values[:, cells[1]].copy(), np.full(len(counts), np.nan)
    for anomaly in anomalies:
        span = anomaly.span_as_of(anomaly.start)
        rows = slice(counts.index(span.start), counts.index(span.end))
        if anomaly.event == event:
            flagged[rows] = observed[rows]
    observed[~has_data(counts, evaluation.totals, evaluation.silences)] = np.nan
    # The site's clock, passed off as UTC so that the reader's browser does not shift it.
    clock = (counts.day * counts.steps_per_day + counts.slot) * counts.step.seconds * 1000
    steps = pd.DataFrame(
        {
            "time": clock[cells[0]],
            "when": [figures.moment(counts.time(step), zone) for step in range(cells[0].start, len(counts))],
            "observed": observed[cells[0]],
            "flagged": flagged[cells[0]],
            **{name: getattr(ranges, name)[cells].round() for name in ("expected", "low", "high")},
        }
    )
    labels = "utcFormat(datum.value, utchours(datum.value) ? '%H:%M' : '%a %-d %b')"
    axis = alt.Axis(labelExpr=labels, tickCount=7)
    base = alt.Chart(steps, height=170).encode(
        x=alt.X("time:T", title=None, scale=alt.Scale(type="utc"), axis=axis)
    )
    details = ["when:N", "observed:Q", "expected:Q", "low:Q", "high:Q"]
    layers = [
        base.mark_area(color=palette.CALM, opacity=0.2).encode(y=alt.Y("low:Q", title=None), y2="high:Q"),
        base.mark_line(color=palette.BASELINE, strokeWidth=1, strokeDash=[3, 3]).encode(y="expected:Q"),
        base.mark_line(color=palette.CALM, strokeWidth=1.5).encode(y="observed:Q"),
        base.mark_circle(color=palette.FAULT, opacity=1, size=45).encode(y="flagged:Q"),
        base.mark_rule(opacity=0, strokeWidth=8).encode(tooltip=details),
    ]
    return alt.LayerChart(layer=layers)
