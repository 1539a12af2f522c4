"""The controls that Analyze, Event counts and Journeys share: whose events, when, and against what."""

from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from markov_rca.analysis.request import Request
from markov_rca.columns import ATTRIBUTE_PREFIX
from markov_rca.dashboard import link
from markov_rca.dashboard.context import Context
from markov_rca.dashboard.uploads import FORGOTTEN, uploaded_events
from markov_rca.errors import InputError
from markov_rca.markov.window import MISSING
from markov_rca.quality import QualityLog
from markov_rca.reporting.figures import either, stretch
from markov_rca.reporting.text import visible
from markov_rca.settings.analysis import AnalysisSettings
from markov_rca.sources.base import EventSource
from markov_rca.store.requests import with_history
from markov_rca.times import parse_time
from markov_rca.values import Scope, Span, parse_segment

_SOURCES = {"": "Configured events", "upload": "Upload a file"}
_MOST_VALUES = 50
_MOST_GOALS = 500


@dataclass(frozen=True)
class Selection:
    name: str  # stands for the source
    scope: Scope
    span: Span
    segment: dict[str, list[str]]
    source: EventSource = field(repr=False)
    extent: Span = field(repr=False)
    zone: ZoneInfo = field(repr=False)
    controls: DeltaGenerator = field(repr=False)  # for a view to add its own

    @property
    def is_upload(self) -> bool:
        return bool(link.get("source"))

    @property
    def reach(self) -> str:
        return f"The events run from {stretch(self.extent.start, self.extent.end, self.zone)}."

    def check_window(self) -> None:
        if self.span.start >= datetime.now(UTC):
            raise InputError(f"The window is in the future. {self.reach} Change From and Until.")
        if not self.span.overlaps(self.extent):
            side = "before the log begins" if self.span.start < self.extent.start else "after the log ends"
            raise InputError(f"The window is {side}. {self.reach} Change From and Until.")

    def why_empty(self) -> str:
        if self.segment and self.source.size(self.scope, self.span):
            who = ", ".join(f"{name} = {either(values)}" for name, values in self.segment.items())
            return f"Nobody in this window has {who}. Change or clear Segment."
        return f"The log has no events in this window. {self.reach} Change From and Until."

    def settings(self, context: Context) -> AnalysisSettings:
        """The config's goals and fields are not an upload's."""
        settings = AnalysisSettings() if self.is_upload else context.settings.analysis
        return settings.model_copy(update={"goals": (goal,)}) if (goal := link.get("goal")) else settings

    def request(self, context: Context) -> Request:
        request = Request.configured(
            context.settings, self.scope, self.span, baseline_start=self._baseline(), segment=self.segment
        )
        request = replace(request, settings=self.settings(context))
        if self.is_upload:
            return request
        with context.store.reading() as connection:
            return with_history(connection, request)

    def _baseline(self) -> datetime | None:
        if not (text := link.get("baseline").strip()):
            return None
        start = parse_time(text, self.zone)
        if ":" in text:
            return start
        day, hour = start.astimezone(self.zone).date(), self.span.start.astimezone(self.zone).timetz()
        return datetime.combine(day, hour).astimezone(UTC)


def select(context: Context, length: timedelta, compares: bool = True) -> Selection | None:
    """With no window in the URL, the log's last `length`. None while an upload is awaited."""
    zone, origin = context.zone, "upload" if link.get("source") else ""
    st.radio(
        "Events from",
        _SOURCES,
        format_func=_SOURCES.get,
        horizontal=True,
        label_visibility="collapsed",
        **link.bound("source", origin, lambda value: {**FORGOTTEN, "source": value}),
    )
    events = uploaded_events(zone) if origin else ("configured", context.events)
    if events is None:
        return None
    name, source = events
    controls = st.container(horizontal=True, vertical_alignment="bottom")
    with controls:
        scope = _pick_scope(source.scopes())
        extent = source.extent(scope) if scope in source.scopes() else None
    if extent is None:
        raise InputError(f"There are no events of {scope}. Choose another Client.")
    # Kept for the visit, or new events would move it under the reader's hand.
    latest = st.session_state.setdefault(f"last {length} of {name} {scope}", _last(length, extent))
    start, end = (
        parse_time(link.get(edge), zone) if link.get(edge) else getattr(latest, edge)
        for edge in ("start", "end")
    )
    link.suggest(**scope._asdict(), start=start, end=end)
    segments, goals = _choices(source, name, scope, latest)
    with controls:
        _pick_time("From", "start", start, zone)
        _pick_time("Until", "end", end, zone)
        pairs = _pick_segment(segments)
        if compares:
            _pick_baseline_and_goal(goals)
    if end <= start:
        raise InputError("Until is not after From: change one of them.")
    return Selection(name, scope, Span(start, end), parse_segment(pairs), source, extent, zone, controls)


def _last(length: timedelta, extent: Span) -> Span:
    end = min(extent.end + timedelta(seconds=59), datetime.now(UTC)).replace(second=0, microsecond=0)
    return Span(end - length, end)


def _pick_scope(scopes: list[Scope]) -> Scope:
    if not scopes:
        raise InputError("There are no events yet. Check `events` in the config, or choose Upload a file.")
    client = link.get("client") or min(scopes).client
    platforms = sorted(each.platform for each in scopes if each.client == client) or [link.get("platform")]
    platform = link.get("platform") if link.get("platform") in platforms else platforms[0]
    clients = sorted({client, *(each.client for each in scopes)})
    st.selectbox("Client", clients, format_func=visible, width=150, **link.bound("client", client))
    st.selectbox("Platform", platforms, format_func=visible, width=110, **link.bound("platform", platform))
    return Scope(client, platform)


def _pick_time(label: str, name: str, time: datetime, zone: ZoneInfo) -> None:
    local = time.astimezone(zone).replace(tzinfo=None, second=0, microsecond=0)
    limits: dict[str, Any] = {"min_value": datetime(1899, 1, 1), "max_value": datetime(2201, 1, 1)}  # noqa: DTZ001
    st.datetime_input(
        f"{label} ({zone.key})",
        format="YYYY-MM-DD",
        step=60,
        width=170,
        **limits,
        **link.bound(name, local, lambda value: {name: value and value.replace(tzinfo=zone).astimezone(UTC)}),
    )


def _pick_segment(offered: list[str]) -> list[str]:
    chosen = st.query_params.get_all("segment")
    st.multiselect(
        "Segment",
        list(dict.fromkeys([*offered, *chosen])),
        placeholder="Everyone",
        accept_new_options=True,
        select_all=False,
        width=max(220, min(135 * len(chosen) + 85, 490)),
        wrap=False,  # or it shrinks on losing the focus, and moves what the reader is clicking
        **link.bound("segment", chosen),
    )
    return chosen


def _pick_baseline_and_goal(goals: list[str]) -> None:
    st.text_input(
        "Baseline from",
        placeholder="Nearest fit week",
        help="A date such as 2026-06-23, for the window's hours on that day, or a date and a time.",
        width=145,
        **link.bound("baseline", link.get("baseline")),
    )
    goal = link.get("goal") or None
    st.selectbox(
        "Goal",
        sorted({*goals, *filter(None, [goal])}),
        None,
        visible,
        placeholder="Automatic",
        accept_new_options=True,
        width=150,
        **link.bound("goal", goal),
    )


# Streamlit leaves an argument that begins with an underscore out of the cache's key; `name` stands for it.
@st.cache_data(ttl="10m", max_entries=100, show_spinner=False)
def _choices(_source: EventSource, name: str, scope: Scope, span: Span) -> tuple[list[str], list[str]]:
    """The commonest segments and events in one batch of events. Others can be typed."""
    batch = next((each for each in _source.read(scope, span, QualityLog()) if len(each)), None)
    if batch is None:
        return [], []
    segments = [
        f"{column.name.removeprefix(ATTRIBUTE_PREFIX)} = {value}"
        for column in batch.get_columns()
        if column.name.startswith(ATTRIBUTE_PREFIX) and column.count()
        if column.n_unique() <= max(_MOST_VALUES, column.count() / 2)  # not prices or ids
        for value in column.fill_null(MISSING).value_counts(sort=True)[:_MOST_VALUES, 0]
    ]
    return segments, list(batch["event"].value_counts(sort=True)[:_MOST_GOALS, 0])
