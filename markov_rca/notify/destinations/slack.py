"""A Block Kit message for a Slack incoming webhook."""

import html
import json
import re
from typing import Any

from markov_rca.notify.destinations.http import post
from markov_rca.notify.destinations.wording import clip, facts, lead, links
from markov_rca.notify.message import Message
from markov_rca.settings.notify import SlackDestination

# Slack's limits: characters in a section and in a field, and fields in a section.
_SECTION = 3000
_FIELD = 2000
_FIELDS = 10


def send(destination: SlackDestination, _message_id: str, message: Message) -> None:
    post(destination.url.get_secret_value(), destination.timeout, json.dumps(payload(message)))


def payload(message: Message) -> dict[str, Any]:
    fields = [_plain(f"{label}: {text}", _FIELD) for label, text in facts(message).items()]
    blocks: list[dict[str, Any]] = [
        {"type": "section", "text": _plain(lead(message), _SECTION)},
        *({"type": "section", "fields": fields[at : at + _FIELDS]} for at in range(0, len(fields), _FIELDS)),
    ]
    for label, url in links(message).items():
        link = f"<{_escaped(url, _FIELD)}|{label}>"
        blocks.append({"type": "section", "text": {"type": "mrkdwn", "text": link, "verbatim": True}})
    return {
        "text": _escaped(lead(message), _SECTION),  # what a phone shows
        "mrkdwn": False,
        "unfurl_links": False,  # event names are often URLs
        "unfurl_media": False,
        "blocks": blocks,
    }


def _plain(text: str, most: int) -> dict[str, Any]:
    return {"type": "plain_text", "text": _escaped(text, most), "emoji": False}


def _escaped(text: str, most: int) -> str:
    """Slack reads &, < and > as markup. A cut must not leave half of an entity."""
    return re.sub(r"&\w*…$", "…", clip(html.escape(text, quote=False), most))
