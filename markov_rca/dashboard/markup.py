"""Showing our own HTML. `st.html` would strip the charts, and a frame would not follow the theme."""

import re
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import streamlit as st
from jinja2 import Template
from markupsafe import Markup

from markov_rca.reporting.blocks import Section
from markov_rca.reporting.page import styles, templates
from markov_rca.reporting.text import visible

_FOLDER = Path(__file__).parent
_CELL = re.compile(r'(?<=<td class="text">)[^<]+|(?<= )[\w-]+(?=\.</p>)')


def show_markup(markup: Markup, key: str, links: Mapping[str, str] | None = None) -> None:
    """A table's cell or a paragraph's last word leads to the address that `links` has for it."""
    addresses = {str(Markup.escape(visible(text))): address for text, address in (links or {}).items()}

    def linked(cell: re.Match[str]) -> str:
        address = addresses.get(cell[0])
        return f'<a href="{Markup.escape(address)}">{cell[0]}</a>' if address else cell[0]

    _component()(data=_CELL.sub(linked, str(markup)), key=key)


def show_sections(sections: list[Section], key: str, links: Mapping[str, str] | None = None) -> None:
    """Side by side where there is room, and styled as in a report."""
    inner = Markup(templates().get_template("sections.html.j2").render(groups=[sections]))
    show_markup(Markup('<div class="mrca">{}</div>').format(inner), key, links)


def show_template(name: str, key: str = "", **values: Any) -> None:
    show_markup(Markup(_template(name).render(**values)), key or name)


@cache
def _template(name: str) -> Template:
    return templates().from_string((_FOLDER / "templates" / f"{name}.html.j2").read_text(encoding="utf-8"))


@st.cache_resource(show_spinner=False)
def _component() -> Callable[..., Any]:
    return st.components.v2.component(
        "markov_rca.markup",
        html="<div id='holder'></div>",
        css=f"{styles()}\n{(_FOLDER / 'templates' / 'dashboard.css').read_text(encoding='utf-8')}",
        js=(_FOLDER / "markup.js").read_text(encoding="utf-8"),
    )
