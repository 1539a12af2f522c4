"""Files that a reader has uploaded. Only that reader sees them, in every view, during this visit."""

import re
import shutil
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from zoneinfo import ZoneInfo

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from markov_rca.dashboard import link
from markov_rca.reporting.text import markdown_text
from markov_rca.sources.base import EventSource
from markov_rca.sources.opening import open_files

# What was chosen in one log means nothing in another.
FORGOTTEN = dict.fromkeys(("client", "platform", "start", "end", "segment", "baseline", "goal", "incident"))
_COLUMNS = ("user_column", "event_column", "time_column")
_DATES = {"": "As the file shows", "day_first": "Day first", "month_first": "Month first"}


@dataclass
class _Upload:
    folder: TemporaryDirectory[str] | None = None
    paths: list[Path] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    opened: tuple[str, EventSource] | None = None

    def close(self) -> None:
        if self.opened:
            self.opened[1].close()
        self.opened = None

    def discard(self) -> None:
        self.close()
        if self.folder:
            self.folder.cleanup()
        self.folder, self.paths, self.names = None, [], []

    def replace(self, files: list[UploadedFile]) -> None:
        self.discard()
        self.folder = TemporaryDirectory(prefix="markov-rca-")
        self.paths = [_save(file, Path(self.folder.name, str(number))) for number, file in enumerate(files)]
        self.names = [file.name for file in files]


@st.cache_resource(scope="session", on_release=_Upload.discard, show_spinner=False)
def _upload() -> _Upload:
    return _Upload()


def uploaded_events(zone: ZoneInfo) -> tuple[str, EventSource] | None:
    """Shows the controls. Returns a name that changes with the events, and the events."""
    upload = _upload()
    # The files are copied at once, since the control loses them at a change of view.
    key = f"files after {upload.folder and upload.folder.name}"

    def keep() -> None:
        is_another = bool(upload.paths)  # and not the file of a link that was opened anew
        upload.replace(st.session_state[key])
        if is_another:
            link.change(**FORGOTTEN, **dict.fromkeys((*_COLUMNS, "dates")))

    with st.container(horizontal=True, vertical_alignment="center"):
        st.file_uploader(
            f"Reading {markdown_text(', '.join(upload.names))}. Upload others in their place:"
            if upload.paths
            else "Events, with a user, an event and a time in each row: CSV, JSON, Parquet or xlsx",
            accept_multiple_files=True,
            key=key,
            on_change=keep,
        )
        with st.popover("Columns and dates"):
            for name in _COLUMNS:
                label = name.replace("_", " ").capitalize()
                st.text_input(label, placeholder="Found by name", **link.bound(name, link.get(name)))
            dates = link.get("dates") if link.get("dates") in _DATES else ""
            st.radio("Dates such as 03/04/2026", _DATES, format_func=_DATES.get, **link.bound("dates", dates))
    if not upload.paths:
        st.info(
            "Upload a log that covers the window and the same hours a week earlier. "
            "An upload lasts until this tab is closed or reloaded, and a link does not carry it."
        )
        return None

    options: dict[str, Any] = {name: link.get(name) or None for name in _COLUMNS}
    options["day_first"] = dates == "day_first" if dates else None
    name = f"{upload.paths} {options}"
    if not upload.opened or upload.opened[0] != name:
        upload.close()
        upload.opened = name, open_files(upload.paths, zone, **options)
    return upload.opened


def _save(file: UploadedFile, folder: Path) -> Path:
    folder.mkdir()
    path = folder / (re.sub(r"[^\w.-]", "_", file.name)[-60:].lstrip("._") or "events")
    file.seek(0)
    with path.open("wb") as copy:
        shutil.copyfileobj(file, copy)
    return path
