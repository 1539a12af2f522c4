"""Each event's counts, and each watched conversion, with the range that was expected of them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Any, cast
from zoneinfo import ZoneInfo

import altair as alt
import numpy as np
import pandas as pd
import polars as pl
import sqlalchemy as sa
import streamlit as st
from scipy.stats import binom

from markov_rca.analysis.arrival import log_end
from markov_rca.analysis.detecting import Log, Monitor
from markov_rca.analysis.reading import within
from markov_rca.dashboard import link
from markov_rca.dashboard.context import Context
from markov_rca.dashboard.fleet import cause_name
from markov_rca.dashboard.markup import show_sections
from markov_rca.dashboard.selection import Selection, select
from markov_rca.dashboard.widgets import show_chart
from markov_rca.detection.conversions import WatchedStep
from markov_rca.detection.counts import DAY, TICK, step_start
from markov_rca.detection.evaluation import Evaluation
from markov_rca.detection.silence import has_data
from markov_rca.errors import InputError
from markov_rca.pipeline.detect import save_counts, stored_monitor
from markov_rca.quality import QualityLog
from markov_rca.reporting import figures, palette
from markov_rca.reporting.anomalies import anomaly_section
from markov_rca.reporting.blocks import Section, Table
from markov_rca.reporting.context import ChangeEvent
from markov_rca.reporting.text import markdown_text, path_text, visible
from markov_rca.sources.base import EventSource
from markov_rca.store.change_events import list_changes
from markov_rca.store.reports import list_reports
from markov_rca.values import ALL_EVENTS, ANY_EVENT, Anomaly, Scope, Span

_LONGEST = timedelta(days=92)
_LONGEST_WATCHED = timedelta(days=8)
_AROUND = timedelta(hours=12)  # drawn on each side of a window
_CHARTS, _MOST_CHARTS = 4, 12
_MOST_LABELLED = 3  # more changes are named only under the pointer


def show(context: Context) -> None:
    if (selection := select(context, timedelta(weeks=1), compares=False)) is None:
        return
    selection.check_window()
    if selection.span.length > _LONGEST:
        raise InputError(f"From and Until can be {_LONGEST.days} days apart at most.")
    step, zone, scope = context.settings.detection.step, context.zone, selection.scope
    end = step_start(log_end(selection.source, scope, selection.extent, datetime.now(UTC)), step)
    start = step_start(selection.span.start, step)
    if start >= end:
        raise InputError(
            f"Events are counted by whole steps of {figures.duration(step)}. Choose an earlier From."
        )
    period = Span(start, min(start - (start - selection.span.end) // step * step, end))
    drawn = Span(step_start(period.start - _AROUND, step), min(step_start(period.end + _AROUND, step), end))
    evaluation = _evaluated(context, selection, drawn, repr(selection))
    counts, ranges = evaluation.ranges(drawn.end)
    rows = slice(counts.index(period.start), counts.index(period.end))
    if not counts.values[rows].any():
        raise InputError(selection.why_empty())

    everything = evaluation.anomalies()
    anomalies = [_during(period, each, evaluation) for each in everything if _span(each).overlaps(period)]
    is_judged = not np.isnan(ranges.expected[rows]).all()
    st.subheader(markdown_text(_in_a_sentence(anomalies, is_judged)), anchor=False)
    st.caption(
        f"Figures are of {figures.stretch(period.start, period.end, zone)}, in whole steps of "
        f"{figures.duration(step)}. That period is shaded. The band is the expected range, orange marks an "
        "anomaly, an upright line is a deploy or other change, and gaps are holes in the log."
    )
    incidents = [] if selection.is_upload else _incidents(context, scope, period)
    if anomalies:
        _list_anomalies(context, selection, anomalies, incidents)
    if incidents:  # those of conversions, or of alerts from outside, need have no anomaly here
        _list_incidents(incidents, zone)
    changes = [] if selection.is_upload else _changes(context, scope, drawn)
    telling = [each.event for each in sorted(anomalies, key=_size, reverse=True) if each.event != ALL_EVENTS]
    causes = [each.cause_event for each in incidents if each.cause_event in counts.events]
    events = list(dict.fromkeys([*causes, *telling, *counts.events]))
    tables = {
        event: _counts(evaluation, everything, event) for event in _pick("Events", "event", events, _CHARTS)
    }
    for event, table in tables.items():
        st.markdown(f"##### {markdown_text(event)}")
        show_chart(_chart(table, period, changes, zone, ",~f"))

    st.subheader("Watched conversions", anchor=False)
    if period.length > _LONGEST_WATCHED:
        st.info("These are drawn for a week at most. Bring From and Until closer.")
    elif not (watched := _conversions(context, selection, drawn, period, repr(selection))):
        st.info("None is watched here. A conversion needs three days of history, and 20 users who made it.")
    else:
        st.caption(
            "Of the users who took a step, the share who soon took the next. The band holds 99% of such "
            "shares at the usual rate, and orange marks one below it. Those that fell furthest come first."
        )
        for name in _pick("Conversions", "conversion", list(watched), _CHARTS // 2):
            st.markdown(f"##### {markdown_text(name)}")
            show_chart(_chart(watched[name], period, changes, zone, "%"))


def _pick(label: str, name: str, options: list[str], suggested: int) -> list[str]:
    chosen = [each for each in st.query_params.get_all(name) if each in options] or options[:suggested]
    bound = link.bound(name, chosen[:_MOST_CHARTS])
    return st.multiselect(
        label, options, format_func=visible, max_selections=_MOST_CHARTS, wrap=False, **bound
    )


@dataclass
class _Segmented:
    source: EventSource
    segment: link.Segment

    def read(
        self, scope: Scope, span: Span, quality: QualityLog, *_: Any, **__: Any
    ) -> Iterator[pl.DataFrame]:
        return within(self.source.read(scope, span, quality), self.segment)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.source, name)


def _is_stored(selection: Selection) -> bool:
    """Whether these are the counts that the pipeline keeps."""
    return not (selection.is_upload or selection.segment)


def _monitor(context: Context, selection: Selection) -> Monitor:
    settings, source, now = context.settings, selection.source, datetime.now(UTC)
    if _is_stored(selection):
        return stored_monitor(context.store, settings, source, selection.scope, now)
    if selection.segment:
        source = cast(EventSource, _Segmented(source, selection.segment))
    log = Log(source, selection.scope, settings.detection.step, now)
    return Monitor(log, context.zone, settings.holidays, settings.detection)


# In these caches, `question` stands for the selection.
@st.cache_resource(ttl=timedelta(minutes=2), max_entries=4, show_spinner="Counting the events")
def _evaluated(_context: Context, _selection: Selection, span: Span, question: str) -> Evaluation:
    monitor = _monitor(_context, _selection)
    evaluation = monitor.evaluate(span)
    if _is_stored(_selection):
        with _context.store.transaction() as connection:
            save_counts(connection, _context.settings, monitor.log)
    return evaluation


@st.cache_resource(ttl=timedelta(minutes=2), max_entries=4, show_spinner="Following the conversions")
def _conversions(
    _context: Context, _selection: Selection, drawn: Span, period: Span, question: str
) -> dict[str, pd.DataFrame]:
    """Those that the watch would choose on the period's first day, with what it would learn of them."""
    monitor, step = _monitor(_context, _selection), _context.settings.detection.step
    state = monitor.begin(period.start)
    list(monitor.advance(state, state.until + TICK))
    reference = state.cusum.reference
    if not reference.conversions:
        return {}
    parts = []
    for day in monitor.log.counted(drawn):
        part = Span(max(day.day, drawn.start), min(day.day + DAY, drawn.end))
        parts.append(monitor.log.sessions(part).tally(reference.conversions, [], part, step)[..., 0])
    failures, successes = np.concatenate(parts, axis=1)
    trials, usual = failures + successes, reference.usual[:, 0]
    times = [drawn.start + number * step for number in range(len(trials))]
    inside = [period.start <= time < period.end for time in times]
    fall = np.sqrt(trials[inside].sum(axis=0) * usual) - np.sqrt(successes[inside].sum(axis=0))
    low, high = binom.interval(0.99, trials, usual)
    tables = {}
    for column in np.argsort(-fall, kind="stable"):
        users = np.where(trials[:, column] > 0, trials[:, column], np.nan)
        observed, least, most = (each[:, column] / users for each in (successes, low, high))
        table = {"time": times, "observed": observed, "expected": usual[column], "low": least, "high": most}
        flagged = np.where(observed < least, observed, np.nan)
        tables[_named(reference.conversions[column])] = pd.DataFrame({**table, "flagged": flagged})
    return tables


def _named(conversion: WatchedStep) -> str:
    name = path_text(conversion.previous, "anything" if conversion.event == ANY_EVENT else conversion.event)
    return name + ", at the usual pace" * conversion.is_timed


def _changes(context: Context, scope: Scope, span: Span) -> list[ChangeEvent]:
    with context.store.reading() as connection:
        changes = list_changes(connection, span)
    return [x for x in changes if x.client in (None, scope.client) and x.platform in (None, scope.platform)]


def _span(anomaly: Anomaly) -> Span:
    return anomaly.span_as_of(anomaly.start)


def _during(period: Span, anomaly: Anomaly, evaluation: Evaluation) -> Anomaly:
    """The part of it that is in the period."""
    start, end = max(anomaly.start, period.start), min(_span(anomaly).end, period.end)
    counts, ranges = evaluation.ranges(evaluation.span.end)
    if anomaly.event not in counts.events:
        return anomaly
    cells = slice(counts.index(start), counts.index(end)), counts.events.index(anomaly.event)
    expected = ranges.expected[cells]
    observed = counts.values[cells][~np.isnan(expected)].sum()
    return replace(
        anomaly, start=start, end=end, expected=float(np.nansum(expected)), observed=float(observed)
    )


def _incidents(context: Context, scope: Scope, span: Span) -> list[sa.Row[Any]]:
    with context.store.reading() as connection:
        rows = list_reports(connection, span.start, span.end, **scope._asdict())
    return [row for row in rows if not row.merged_into]


def _list_incidents(incidents: list[sa.Row[Any]], zone: ZoneInfo) -> None:
    rows = [
        [
            cause_name(x.verdict, x.cause_kind, x.cause_event),
            figures.stretch(x.start, x.end, zone),
            x.incident_id,
        ]
        for x in incidents
    ]
    table = Table(["Cause", "When", "Incident"], rows, text_columns=3, folded_after=_CHARTS + 1)
    links = {each.incident_id: link.to_incident(each.incident_id) for each in incidents}
    show_sections([Section("Incidents in this period", [table])], "incidents", links)


def _list_anomalies(
    context: Context, selection: Selection, anomalies: list[Anomaly], incidents: list[sa.Row[Any]]
) -> None:
    """Each leads to its incident or, if it has none, to an analysis of its hours."""
    section, links = anomaly_section(anomalies, context.zone), {}
    table = cast(Table, section.blocks[0])
    for row, anomaly in zip(table.rows, anomalies, strict=True):
        span = _span(anomaly)
        own = next((x for x in incidents if span.overlaps(Span(x.start, x.end))), None)
        text = f"Incident {own.incident_id}" if own else f"Analyze {row[2]} from {row[1]}"
        hours = link.about(selection.scope, span, selection.segment)
        links[text] = link.to_incident(own.incident_id) if own else link.to("analyze", **hours)
        row.insert(table.text_columns, text)
    table.columns.insert(table.text_columns, "Look into it")
    table = replace(table, text_columns=table.text_columns + 1, folded_after=_CHARTS + 1)
    show_sections([replace(section, blocks=[table])], "anomalies", links)


def _size(anomaly: Anomaly) -> float:
    observed, expected = anomaly.observed or 0, anomaly.expected or 0
    return abs(observed**0.5 - expected**0.5)


def _in_a_sentence(anomalies: list[Anomaly], is_judged: bool) -> str:
    if not is_judged:
        return "There is too little history for expected ranges: they need three days."
    if not anomalies:
        return "No event's count is anomalous in this period."
    largest = max(anomalies, key=_size)
    name = "the whole log had" if largest.event == ALL_EVENTS else f"{largest.event} had"
    found = "One anomaly:" if len(anomalies) == 1 else f"{len(anomalies):,} anomalies. At worst,"
    length = figures.duration(_span(largest).length)
    seen = figures.counted(round(largest.observed or 0), "event")
    return f"{found} {name} {seen} in {length}, where {largest.expected:,.0f} were expected."


def _counts(evaluation: Evaluation, anomalies: list[Anomaly], event: str) -> pd.DataFrame:
    counts, ranges = evaluation.ranges(evaluation.span.end)
    rows, column = slice(counts.index(evaluation.span.start), None), counts.events.index(event)
    observed, flagged = counts.values[:, column].copy(), np.full(len(counts), np.nan)
    observed[~has_data(counts, evaluation.totals, evaluation.silences)] = np.nan
    for span in (_span(each) for each in anomalies if each.event == event):
        steps = slice(counts.index(span.start), counts.index(span.end))
        flagged[steps] = observed[steps]
    return pd.DataFrame(
        {
            "time": [counts.time(step) for step in range(rows.start, len(counts))],
            "observed": observed[rows],
            "flagged": flagged[rows],
            **{name: getattr(ranges, name)[rows, column].round() for name in ("expected", "low", "high")},
        }
    )


def _chart(
    steps: pd.DataFrame, period: Span, changes: list[ChangeEvent], zone: ZoneInfo, form: str
) -> alt.LayerChart:
    def clock(time: datetime) -> float:
        """The site's clock, passed off as UTC so that the reader's browser does not shift it."""
        return time.astimezone(zone).replace(tzinfo=UTC).timestamp() * 1000

    steps = steps.assign(
        time=[clock(time) for time in steps["time"]], when=[figures.moment(x, zone) for x in steps["time"]]
    )
    labels = "utcFormat(datum.value, utchours(datum.value) ? '%H:%M' : '%a %-d %b')"
    x = alt.X("time:T", title=None, scale=alt.Scale(type="utc"), axis=alt.Axis(labelExpr=labels, tickCount=7))
    y = alt.Y("low:Q", title=None, axis=alt.Axis(format=form, minExtent=45))
    base = alt.Chart(steps, height=170).encode(x=x)
    shade = alt.Chart(pd.DataFrame({"time": [clock(period.start)], "end": [clock(period.end)]}))
    figure = ".0%" if form == "%" else ","
    details = [alt.Tooltip(f"{name}:Q", format=figure) for name in ("observed", "expected", "low", "high")]
    layers = [
        shade.mark_rect(color=palette.BASELINE, opacity=0.1).encode(x=x, x2="end:T"),
        base.mark_area(color=palette.CALM, opacity=0.2).encode(y=y, y2="high:Q"),
        base.mark_line(color=palette.BASELINE, strokeWidth=1, strokeDash=[3, 3]).encode(y="expected:Q"),
        base.mark_line(color=palette.CALM, strokeWidth=1.5).encode(y="observed:Q"),
        base.mark_circle(color=palette.FAULT, opacity=1, size=45).encode(y="flagged:Q"),
        base.mark_rule(opacity=0, strokeWidth=8).encode(tooltip=[alt.Tooltip("when:N"), *details]),
    ]
    if changes:
        made = [(clock(x.time), visible(f"{x.kind}: {x.title}"), 8 + 12 * n) for n, x in enumerate(changes)]
        table = pd.DataFrame(made, columns=["time", "change", "height"])
        rules = alt.Chart(table).encode(x=x, tooltip="change:N")
        layers.append(rules.mark_rule(color=palette.BASELINE, strokeWidth=2))
        if len(changes) <= _MOST_LABELLED:
            names = rules.mark_text(align="right", dx=-4, limit=160, color=palette.BASELINE)
            layers.append(names.encode(text="change:N", y=alt.Y("height:Q", scale=None)))
    return alt.LayerChart(layer=layers)
