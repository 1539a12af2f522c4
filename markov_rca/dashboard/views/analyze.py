"""Ad-hoc analysis of any window, in the configured events or in an uploaded file. Nothing is stored."""

import re
import shutil
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from zoneinfo import ZoneInfo

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from markov_rca.analysis.request import Request
from markov_rca.analysis.run import analyze
from markov_rca.columns import ATTRIBUTE_PREFIX
from markov_rca.dashboard.context import Context
from markov_rca.dashboard.report_view import offer_downloads, show_report
from markov_rca.dashboard.widgets import pick_scope, pick_span, pick_time
from markov_rca.errors import InputError
from markov_rca.quality import QualityLog
from markov_rca.reporting.figures import stretch
from markov_rca.reporting.text import visible
from markov_rca.sources.base import EventSource
from markov_rca.sources.opening import open_files
from markov_rca.store.requests import with_history
from markov_rca.values import Scope, Span

_CONFIGURED, _UPLOADED = "Configured events", "Upload a file"
_SUGGESTED_LENGTH = timedelta(hours=6)
_MOST_VALUES = 50
_DAY_FIRST = {"As the file shows": None, "Day first": True, "Month first": False}


def show(context: Context) -> None:
    top = st.container(horizontal=True, horizontal_alignment="distribute", vertical_alignment="center")
    origin = top.radio("Events", [_CONFIGURED, _UPLOADED], horizontal=True, label_visibility="collapsed")
    events = (_CONFIGURED, context.events) if origin == _CONFIGURED else _uploaded_events(context.zone)
    if events is None:
        st.info("Upload a log that covers the window and the same hours a week earlier.")
        return
    name, source = events

    with st.container(horizontal=True, vertical_alignment="bottom"):
        scope = pick_scope(source.scopes())
        if (extent := _extent(source, name, scope)) is None:
            raise InputError(f"There are no events of {scope}.")
        # Kept, or new events would reset the times that the reader has chosen.
        kept_as = "span" if origin == _CONFIGURED else f"span in {name}"
        suggested = st.session_state.setdefault(kept_as, _last_hours(extent))
        span = pick_span(suggested, context.zone)
        help = "Leave it empty for the nearest earlier week that is fit."
        baseline_start = pick_time("Baseline from", None, context.zone, help)
        segment = _pick_segment(_segments(source, name, scope, suggested))
        is_asked = st.button("Analyze", type="primary")

    question = (name, scope, span, baseline_start, segment)
    if is_asked:
        request = Request.configured(
            context.settings, scope, span, baseline_start=baseline_start, segment=segment
        )
        with st.spinner("Analysing"):
            if origin == _CONFIGURED:
                with context.store.reading() as connection:
                    request = with_history(connection, request)
            report = analyze(source, request)
        st.session_state["answer"] = question, report
    answered, answer = st.session_state.get("answer", (None, None))
    if answered == question:
        with top:
            offer_downloads(answer)
        show_report(answer)
    else:
        reach = stretch(extent.start, extent.end, context.zone)
        st.info(f"Choose a window of up to a week, then Analyze. The events run from {reach}.")


def _last_hours(extent: Span) -> Span:
    end = min(extent.end + timedelta(seconds=59), datetime.now(UTC)).replace(second=0, microsecond=0)
    return Span(end - _SUGGESTED_LENGTH, end)


def _pick_segment(segments: list[tuple[str, str]]) -> dict[str, str] | None:
    offered = {visible(f"{attribute} = {value}"): (attribute, value) for attribute, value in segments}
    segment: dict[str, str] = {}
    for text in st.multiselect(
        "Segment",
        list(offered),
        key="segment",
        placeholder="Everyone",
        accept_new_options=True,
        select_all=False,
    ):
        attribute, value = offered.get(text) or (part.strip() for part in text.partition("=")[::2])
        if not value or attribute in segment:
            raise InputError("Give each attribute of the segment one value, like browser = Safari.")
        segment[attribute] = value
    return segment or None


# In these caches, `name` stands for the source.
@st.cache_data(ttl="1m", show_spinner="Reading the events")
def _extent(_source: EventSource, name: str, scope: Scope) -> Span | None:
    return _source.extent(scope)


@st.cache_data(ttl="10m", max_entries=100, show_spinner=False)
def _segments(_source: EventSource, name: str, scope: Scope, span: Span) -> list[tuple[str, str]]:
    """Each attribute's commonest values in one batch of events. Others can be typed."""
    batch = next((each for each in _source.read(scope, span, QualityLog()) if len(each)), None)
    return [
        (column.name.removeprefix(ATTRIBUTE_PREFIX), value)
        for column in (batch.get_columns() if batch is not None else [])
        if column.name.startswith(ATTRIBUTE_PREFIX)
        for value in column.drop_nulls().value_counts(sort=True)[:_MOST_VALUES, 0]
    ]


@dataclass(frozen=True)
class _Upload:
    source: EventSource
    folder: TemporaryDirectory[str]


def _uploaded_events(zone: ZoneInfo) -> tuple[str, EventSource] | None:
    """A name that changes with the events, and the events. Only this reader sees them, during this visit."""
    with st.container(horizontal=True, vertical_alignment="center"):
        files = st.file_uploader(
            "Events, with a user, an event and a time in each row: CSV, JSON, Parquet or xlsx",
            accept_multiple_files=True,
        )
        with st.popover("Columns and dates"):
            options: dict[str, Any] = {
                f"{role}_column": st.text_input(f"{role.capitalize()} column", placeholder="Found by name")
                or None
                for role in ("user", "event", "time")
            }
            options["day_first"] = _DAY_FIRST[st.radio("Dates such as 03/04/2026", list(_DAY_FIRST))]

    if not files:
        return None
    name = f"{[file.file_id for file in files]} {options}"
    return name, _opened(name, files, zone, options).source


def _discard(upload: _Upload) -> None:
    upload.source.close()
    upload.folder.cleanup()


# Streamlit leaves an argument that begins with an underscore out of the cache's key; `name` stands for them.
@st.cache_resource(scope="session", max_entries=1, on_release=_discard, show_spinner=False)
def _opened(name: str, _files: list[UploadedFile], _zone: ZoneInfo, _options: dict[str, Any]) -> _Upload:
    folder = TemporaryDirectory(prefix="markov-rca-")
    paths = [_save(file, Path(folder.name, str(number))) for number, file in enumerate(_files)]
    return _Upload(open_files(paths, _zone, **_options), folder)


def _save(file: UploadedFile, folder: Path) -> Path:
    folder.mkdir()
    path = folder / (re.sub(r"[^\w.-]", "_", file.name)[-60:].lstrip("._") or "events")
    file.seek(0)
    with path.open("wb") as copy:
        shutil.copyfileobj(file, copy)
    return path
