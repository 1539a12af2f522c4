"""The frame around every view: sign-in, navigation and errors."""

from functools import partial
from importlib import import_module
from pathlib import Path

import streamlit as st

from markov_rca.dashboard import access, link
from markov_rca.dashboard.context import Context
from markov_rca.dashboard.markup import show_template
from markov_rca.dashboard.widgets import explaining_errors

# Each view's module, which is also its URL, and its title. A module loads when its view is first opened.
VIEWS = {
    "incidents": "Incidents",
    "analyze": "Analyze",
    "event_counts": "Event counts",
    "journeys": "Journeys",
}
_ICON = Path(__file__).with_name("icon.svg").read_text()


def show(context: Context) -> None:
    st.set_page_config(page_title="markov-rca", page_icon=_ICON, layout="wide")
    pages = {
        name: st.Page(
            partial(_show_view, name, context), title=title, url_path=name, default=name == "incidents"
        )
        for name, title in VIEWS.items()
    }
    # Streamlit's own bar would drop the URL's choices at each change of view.
    page = st.navigation([*pages.values(), st.Page(st.logout, url_path="sign_out")], position="hidden")
    if access.is_admitted(context.settings.dashboard.allow):
        access.restore_link(pages)
        page.run()
    else:
        access.show_gate(page.url_path)


def _show_view(name: str, context: Context) -> None:
    st.session_state["view"] = name
    link.begin_page()
    with explaining_errors():
        view = import_module(f"markov_rca.dashboard.views.{name}")
        _show_bar(name, view.subject(context) if name == "incidents" else {})
        _rerun_on_reconnecting()
        view.show(context)


def _show_bar(current: str, subject: dict[str, link.Choice]) -> None:
    """From a report, the other views open on its `subject`."""
    links = [(title, link.to(name, **subject), name == current) for name, title in VIEWS.items()]
    links[0] = (VIEWS["incidents"], link.to("incidents", incident=None), current == "incidents")
    if current != "incidents" and link.get("incident"):
        links.append(("← Back to the report", link.to("incidents"), False))
    if access.account():
        links.append(("Sign out", "./sign_out", False))
    show_template("bar", links=links)


@st.fragment(run_every="1h")
def _rerun_on_reconnecting() -> None:
    """Only a page with a timer does. Any other would keep buttons that the server no longer knows."""
