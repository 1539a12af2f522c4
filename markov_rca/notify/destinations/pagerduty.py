"""PagerDuty's Events API v2. All of an incident's events share one `dedup_key`."""

import json
from typing import Any

from markov_rca.notify.destinations.http import post
from markov_rca.notify.destinations.wording import clip, facts, lead, place
from markov_rca.notify.message import OPENED, Message
from markov_rca.notify.news import named_causes
from markov_rca.settings.notify import PagerDutyDestination

# PagerDuty's limits, in characters.
_SUMMARY = 1024
_NAME = 255


def send(destination: PagerDutyDestination, _message_id: str, message: Message) -> None:
    for event in events(destination, message):
        post(destination, json.dumps(event))


def events(destination: PagerDutyDestination, message: Message) -> list[dict[str, Any]]:
    alert = {
        "routing_key": destination.routing_key.get_secret_value(),
        "dedup_key": message.data.incident.id,
    }
    trigger = {**alert, "event_action": "trigger", **_details(destination, message)}
    resolve = {**alert, "event_action": "resolve"}
    if message.is_open:
        return [trigger]
    # One that is already over goes on the record, and must not stay open.
    return [trigger, resolve] if message.type == OPENED else [resolve]


def _details(destination: PagerDutyDestination, message: Message) -> dict[str, Any]:
    report = message.data
    payload = {
        "summary": clip(f"{lead(message)} ({place(message)})", _SUMMARY),
        "source": clip(f"{report.incident.client}/{report.incident.platform}", _NAME),
        "severity": destination.severity if message.is_open else "info",
        "timestamp": report.incident.start.isoformat(),
        "custom_details": {label: clip(text, _SUMMARY) for label, text in facts(message).items()},
    }
    for cause in named_causes(report)[:1]:
        payload["class"] = cause.kind
        if cause.event:
            payload["component"] = clip(cause.event, _NAME)
    links = [{"href": message.url, "text": "Open the report"}] if message.url else []
    return {"payload": payload, "client": "markov-rca", "links": links}
