"""The control that mutes an incident's fault, or ends its mute."""

from datetime import UTC, datetime, timedelta

import streamlit as st

from markov_rca.dashboard import access
from markov_rca.dashboard.context import Context
from markov_rca.dashboard.widgets import explaining_errors
from markov_rca.reporting.report import Report
from markov_rca.reporting.status import mute_line
from markov_rca.store.mutes import LONGEST_REASON, add_mute, end_mute, mute_for, mutes_after

_HOURS = {"1 hour": 1, "4 hours": 4, "1 day": 24, "3 days": 72, "1 week": 168}
_WIDTH = 380


def offer_muting(context: Context, report: Report) -> None:
    key, choices = f"mute of {report.incident.id}", _choices(report)
    with context.store.reading() as connection:
        mutes = mutes_after(connection, datetime.now(UTC))
    # A resolved incident keeps the mute that it ended under, so that need not be the one in force.
    mute = report.incident.mute if report.incident.mute in mutes else mute_for(mutes, report)

    @explaining_errors()
    def save() -> None:
        what, length, reason = (st.session_state[f"{name} {key}"] for name in ("what", "length", "reason"))
        now = datetime.now(UTC)
        until = now + timedelta(hours=_HOURS[length])
        with context.store.transaction() as connection:
            in_force = [dict(each).items() for each in mutes_after(connection, until - timedelta(minutes=1))]
            for fields in choices[what]:
                if not any(fields.items() <= each for each in in_force):  # as after a double click
                    add_mute(connection, now, until, reason, author=access.account(), **fields)

    @explaining_errors()
    def end(mute_id: int) -> None:
        with context.store.transaction() as connection:
            end_mute(connection, mute_id, datetime.now(UTC))

    with st.popover("Muted" if mute else "Mute"):
        if mute:
            st.text(mute_line(mute, context.zone), width=_WIDTH)
            st.button("End this mute", on_click=end, args=[mute.id])
            return
        with st.form(key, border=False, width=_WIDTH):
            st.radio("Send no messages about", choices, key=f"what {key}")
            st.radio("For", _HOURS, 1, key=f"length {key}", horizontal=True)
            st.text_input(
                "Reason", key=f"reason {key}", placeholder="A fix is on its way", max_chars=LONGEST_REASON
            )
            st.form_submit_button("Mute", on_click=save, type="primary")


def _choices(report: Report) -> dict[str, list[dict[str, str | None]]]:
    """The mutes that each choice adds. The narrowest is first."""
    client, platform = (None if name == "*" else name for name in report.incident.scope)
    faults: list[tuple[str | None, str | None]] = [(each.event, each.kind) for each in report.named_causes]
    faults = faults or [
        (event, None) for event in dict.fromkeys(each.event for each in report.incident.anomalies)
    ]
    here, everywhere = {"client": client, "platform": platform}, {"client": None, "platform": None}
    choices = {
        "This fault, for this client and platform": [
            here | {"event": x, "kind": y} for x, y in faults if client
        ],
        "This fault, for every client": [everywhere | {"event": x, "kind": y} for x, y in faults],
        "Anything, for this client": [everywhere | {"client": client, "event": None, "kind": None}]
        * bool(client),
    }
    return {label: mutes for label, mutes in choices.items() if mutes}
