"""Files that a reader has uploaded. The URL names them by a random key, so they last through a reload."""

import re
import secrets
import shutil
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Timer
from typing import Any
from zoneinfo import ZoneInfo

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from markov_rca.dashboard import link
from markov_rca.reporting.figures import duration
from markov_rca.reporting.text import markdown_text
from markov_rca.sources.base import EventSource
from markov_rca.sources.opening import open_files

KEPT = timedelta(hours=12)  # after the last use
# What was chosen in one log means nothing in another.
FORGOTTEN = dict.fromkeys(("client", "platform", "start", "end", "segment", "baseline", "goal", "incident"))
_COLUMNS = ("user_column", "event_column", "time_column")
_DATES = {"": "As the file shows", "day_first": "Day first", "month_first": "Month first"}

uploads: dict[str, Upload] = {}


class Upload:
    def __init__(self, files: list[UploadedFile]) -> None:
        self.key, self.names = secrets.token_urlsafe(16), [file.name for file in files]
        self._folder = TemporaryDirectory(prefix="markov-rca-")
        self.paths = [_save(file, Path(self._folder.name, str(number))) for number, file in enumerate(files)]
        self._timer: Timer | None = None
        uploads[self.key] = self
        self.keep()

    def keep(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = timer = Timer(KEPT.total_seconds(), self.delete)
        timer.daemon = True
        timer.start()

    def delete(self) -> None:
        if self._timer:
            self._timer.cancel()
        uploads.pop(self.key, None)
        self._folder.cleanup()
        _opened.clear()


def uploaded_events(zone: ZoneInfo) -> tuple[str, EventSource] | None:
    """Shows the controls. Returns a name that changes with the events, and the events."""
    upload = uploads.get(link.get("upload"))
    control = f"files after {link.get('upload')}"

    def replace(files: list[UploadedFile]) -> None:
        if upload:  # otherwise these may be the files of the link, given again
            upload.delete()
            link.begin_page()  # what the page suggested came from the old files
            link.change(**FORGOTTEN, **dict.fromkeys((*_COLUMNS, "dates")))
        link.change(upload=Upload(files).key if files else None)

    with st.container(horizontal=True, vertical_alignment="bottom"):
        st.file_uploader(
            f"Reading {markdown_text(', '.join(upload.names))}. Upload others in their place:"
            if upload
            else "Events, with a user, an event and a time in each row: CSV, JSON, Parquet or xlsx",
            accept_multiple_files=True,
            key=control,
            on_change=lambda: replace(st.session_state[control]),
        )
        with st.popover("Columns and dates"):
            for name in _COLUMNS:
                label = name.replace("_", " ").capitalize()
                st.text_input(label, placeholder="Found by name", **link.bound(name, link.get(name)))
            dates = link.get("dates") if link.get("dates") in _DATES else ""
            st.radio("Dates such as 03/04/2026", _DATES, format_func=_DATES.get, **link.bound("dates", dates))
        if upload:
            st.button("Delete the upload", on_click=replace, args=[[]])
    if not upload:
        st.info(
            (
                "This link's upload has been deleted. Upload the same files to go on from here."
                if link.get("upload")
                else "Upload a log that covers the window and the same hours a week earlier."
            )
            + f" Whoever has the page's link can see it, until it has been unused for {duration(KEPT)}"
            " or the dashboard restarts."
        )
        return None

    upload.keep()
    options: dict[str, Any] = {name: link.get(name) or None for name in _COLUMNS}
    options["day_first"] = dates == "day_first" if dates else None
    name = f"{upload.key} {options}"
    return name, _opened(name, upload.paths, zone, options)


@st.cache_resource(max_entries=4, show_spinner=False)
def _opened(name: str, _paths: list[Path], _zone: ZoneInfo, _options: dict[str, Any]) -> EventSource:
    return open_files(_paths, _zone, **_options)


def _save(file: UploadedFile, folder: Path) -> Path:
    folder.mkdir()
    path = folder / (re.sub(r"[^\w.-]", "_", file.name)[-60:].lstrip("._") or "events")
    file.seek(0)
    with path.open("wb") as copy:
        shutil.copyfileobj(file, copy)
    return path
