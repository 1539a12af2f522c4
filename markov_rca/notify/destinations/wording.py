"""A message in plain words, for the destinations that people read. Nothing here is escaped."""

from markov_rca.notify.message import OPENED, RESOLVED, Message
from markov_rca.notify.news import named_causes
from markov_rca.reporting import figures
from markov_rca.reporting.headline import headline
from markov_rca.reporting.text import visible

_MOST_LISTED = 8


def lead(message: Message) -> str:
    """The one-sentence cause, after a word on the incident's state unless it has just opened."""
    incident = message.data.incident
    if message.test:
        state = ""
    elif incident.merged_into:
        state = f"Merged into incident {incident.merged_into}, which carries on. "
    elif message.type == RESOLVED:
        state = "Resolved: "
    elif message.type == OPENED:
        state = "" if message.is_open else "Already over: "
    else:
        state = "Updated: " if message.is_open else "Updated, after it ended: "
    return state + message.data.summary


def place(message: Message) -> str:
    if message.covers:
        return _listing(sorted({f"{each.client}/{each.platform}" for each in message.covers}))
    return f"{message.data.incident.client}/{message.data.incident.platform}"


def facts(message: Message) -> dict[str, str]:
    """Labelled lines, none of them empty."""
    report, incident = message.data, message.data.incident
    top = headline(report)
    answers = top.facts if report.cause and not (message.covers or message.test) else []
    lines = {
        "Where": place(message),
        "When": f"from {figures.moment(incident.start, report.zone)}" if message.is_open else top.period,
        **{fact.label: fact.value + (f" ({fact.detail})" if fact.detail else "") for fact in answers},
        "Also": " ".join(cause.summary for cause in named_causes(report)[1:]),
        "Note": "" if incident.merged_into else " ".join(top.warnings),
        "Alerts": _listing(list(dict.fromkeys(each.event for each in incident.anomalies))),
        "Incident": incident.id + (" (provisional report)" if report.provisional else ""),
    }
    return {label: text for label, text in lines.items() if text}


def clip(text: str, most: int) -> str:
    """On one line, in at most so many bytes, which keeps to a limit however a service counts."""
    encoded = visible(text).encode()
    return encoded.decode() if len(encoded) <= most else encoded[: most - 3].decode(errors="ignore") + "…"


def _listing(items: list[str]) -> str:
    more = len(items) - _MOST_LISTED
    return ", ".join(items[:_MOST_LISTED]) + (f" and {more} more" if more > 0 else "")
