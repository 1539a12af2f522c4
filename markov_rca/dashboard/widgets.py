"""Controls and drawing that several views share."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager

import streamlit as st
lazy import altair as alt

from markov_rca.dashboard import link
from markov_rca.errors import MarkovRcaError
from markov_rca.reporting.text import markdown_text

REFRESH = "30s"  # of the inbox, and of an open incident's report

_CONTROLS = {
    r"--(user|event|time)-column( or events\.fields\.\w+)?": r"“\1 column”",
    r"pass --day-first or --month-first( \(.*?\))?": "choose “Day first” or “Month first”",
}

logger = logging.getLogger(__name__)


@contextmanager
def explaining_errors() -> Iterator[None]:
    """Put a sentence on the page in place of a traceback."""
    try:
        yield
    except MarkovRcaError as error:
        message = str(error).replace("`", "")
        st.error(markdown_text(_about_an_upload(message) if link.get("source") else message))
    except Exception:
        logger.exception("A view failed")
        st.error("This page could not be shown. Reload it to try again; the server's log has the details.")


def _about_an_upload(message: str) -> str:
    """It has controls where a file has flags and a config."""
    advice = message
    for flags, control in _CONTROLS.items():
        advice = re.sub(flags, control, advice)
    where = " Open “Columns and dates” to set the user, event and time columns and the order of dates."
    return advice + where * (advice != message)


def show_chart(chart: alt.Chart | alt.LayerChart) -> None:
    """At full width, in the page's light or dark theme. Take its colours from `reporting.palette`."""
    st.altair_chart(
        chart.configure_legend(orient="top", title=None).configure_axis(labelLimit=240), width="stretch"
    )
