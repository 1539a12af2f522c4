"""A message in plain words, for the destinations that people read. Nothing here is escaped."""

from markov_rca.notify.message import OPENED, RESOLVED, Message
from markov_rca.reporting import figures, status
from markov_rca.reporting.cost import in_words
from markov_rca.reporting.headline import headline
from markov_rca.reporting.sections.context import change_lines, first_seen
from markov_rca.reporting.severity import harm_of
from markov_rca.reporting.text import shortened, visible

_MOST_LISTED = 8
_MOST_LINKED = 5
_LONGEST_PLACE = 80


def title(message: Message) -> str:
    """The severity and the client, which is all that a locked phone shows."""
    incident, clients = message.data.incident, sorted({each.client for each in message.covers})
    where = str(incident.scope)
    if len(clients) > 1:
        where = f"{len(clients)} clients"
    elif clients and incident.platform == "*":
        where = f"{clients[0]}, {len({each.platform for each in message.covers})} platforms"
    return f"{message.data.severity.upper()} {shortened(where, _LONGEST_PLACE)}"


def lead(message: Message) -> str:
    """The title, a word on the incident's state unless it has just opened, and the one-sentence cause."""
    report = message.data
    gravest = max(report.named_causes, key=lambda each: harm_of(each) == "critical", default=None)
    sentence = gravest.summary if gravest and gravest is not report.named_causes[0] else report.summary
    return f"{title(message)}: {_state(message)}{sentence}"


def _state(message: Message) -> str:
    incident = message.data.incident
    if incident.merged_into:
        return f"Merged into incident {incident.merged_into}, which carries on. "
    if message.test or incident.id.startswith("missed-"):
        return ""
    if message.type == RESOLVED:
        closed = {
            "accepted": "Not recovered, and accepted as the new normal. ",
            "unknown": "Closed, with no sign of recovery. ",
        }
        return closed.get(incident.recovery or "", "Resolved. ")
    if message.type == OPENED:
        return "" if message.is_open else "Already over. "
    if message.was_muted:
        return "Its mute has ended, and it is still open. "
    if incident.recovery == "ongoing":
        return "The fault goes on, though no alert is firing. "
    return "Updated. " if message.is_open else "Updated, after it ended. "


def facts(message: Message) -> dict[str, str]:
    """Labelled lines, none of them empty."""
    report, incident, shared = message.data, message.data.incident, message.data.shared
    top, zone = headline(report), report.zone
    answers = top.facts if report.cause and not (message.covers or message.test) else []
    hit = (
        [f"{each.client}/{each.platform}" + f": {each.cost}" * bool(each.cost) for each in shared.hit]
        if shared
        else []
    )
    earlier = [f"{figures.day(each.start, zone)} ({each.id})" for each in report.earlier_incidents]
    lines = {
        "Where": _listing(hit) or str(incident.scope),
        "Not hit": _listing(shared.not_hit if shared else []),
        "Too small to tell": _listing(shared.undecided if shared else []),
        "When": f"from {figures.moment(incident.start, zone)}" if message.is_open else top.period,
        **{fact.label: fact.value + (f" ({fact.detail})" if fact.detail else "") for fact in answers},
        "Lost so far" if message.is_open else "Lost in all": in_words(report.cost),
        "Recovery": status.recovery(report) * bool(incident.recovered_at),
        "What changed": " ".join(map(figures.sentence, [*change_lines(report), *first_seen(report)])),
        "Before": _listing(earlier),
        "Also": " ".join(cause.summary for cause in report.named_causes[1:]),
        "Note": "" if incident.merged_into else " ".join(top.warnings),
        "Alerts": _listing(list(dict.fromkeys(each.event for each in incident.anomalies))),
        "Incident": incident.id + (" (provisional report)" if report.provisional else ""),
    }
    return {label: text for label, text in lines.items() if text}


def links(message: Message) -> dict[str, str]:
    """By their labels, which hold none of the users' text."""
    examples = {f"Example {n}": each.url for n, each in enumerate(message.data.examples[:_MOST_LINKED], 1)}
    return {label: url for label, url in {"Open the report": message.url, **examples}.items() if url}


def clip(text: str, most: int) -> str:
    """On one line, in at most so many bytes, which keeps to a limit however a service counts."""
    encoded = visible(text).encode()
    return encoded.decode() if len(encoded) <= most else encoded[: most - 3].decode(errors="ignore") + "…"


def _listing(items: list[str]) -> str:
    more = len(items) - _MOST_LISTED
    return ", ".join(items[:_MOST_LISTED]) + (f" and {more} more" if more > 0 else "")
