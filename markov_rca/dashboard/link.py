"""The reader's choices. They are held in the URL and nowhere else, so every page has a link."""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from typing import Any
from urllib.parse import urlencode

import streamlit as st

from markov_rca.values import Scope, Span

Choice = str | datetime | Sequence[str] | None
Segment = Mapping[str, str | Sequence[str]]

_SUGGESTED = "suggested"


def begin_page() -> None:
    st.session_state[_SUGGESTED] = {}


def get(name: str) -> str:
    return st.query_params.get(name, "")


def suggest(**choices: Choice) -> None:
    """What the page shows for lack of a choice. It enters the URL as soon as the reader chooses anything."""
    st.session_state[_SUGGESTED] |= {name: value for name, value in choices.items() if not get(name)}


def change(**choices: Choice) -> None:
    st.query_params.from_dict(_with({**st.session_state.get(_SUGGESTED, {}), "page": None, **choices}))


def to(view: str, **choices: Choice) -> str:
    """The address of a view, with the present choices but for these."""
    query = urlencode(_with(choices), doseq=True, safe=":")
    return f"./{'' if view == 'incidents' else view}{'?' * bool(query)}{query}"


def to_incident(incident_id: str) -> str:
    return to("incidents", incident=incident_id)


def about(scope: Scope, span: Span, segment: Segment | None = None) -> dict[str, Choice]:
    """The choices that turn any view on these events."""
    pairs = [
        f"{name} = {value}"
        for name, values in (segment or {}).items()
        for value in ([values] if isinstance(values, str) else values)
    ]
    return {**scope._asdict(), "start": span.start, "end": span.end, "segment": pairs, "page": None}


def bound(
    name: str, shown: Any, choices: Callable[[Any], Mapping[str, Choice]] | None = None
) -> dict[str, Any]:
    """The arguments that make a widget show `shown`, and write what the reader makes of it to the URL."""
    key = f"{name} on {st.session_state['view']}"
    if key not in st.session_state or st.session_state[key] != shown:
        st.session_state[key] = shown

    def on_change() -> None:
        value = st.session_state[key]
        change(**(choices(value) if choices else {name: value}))

    return {"key": key, "on_change": on_change}


def _with(choices: Mapping[str, Choice]) -> dict[str, list[str]]:
    merged = {name: st.query_params.get_all(name) for name in st.query_params} | {
        name: _texts(value) for name, value in choices.items()
    }
    return {name: values for name, values in merged.items() if values}


def _texts(value: Choice) -> list[str]:
    if isinstance(value, datetime):
        return [value.isoformat().replace("+00:00", "Z")]
    return [] if not value else [value] if isinstance(value, str) else list(value)
