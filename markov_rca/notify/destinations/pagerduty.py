"""PagerDuty's Events API v2. All of an incident's alerts share one `dedup_key`.

An alert of any severity pages, unless the service is set otherwise. So what needs nobody is a change event.
"""

import json
import re
from typing import Any

from markov_rca.notify.destinations.http import post
from markov_rca.notify.destinations.wording import clip, facts, lead, links
from markov_rca.notify.message import RESOLVED, Message
from markov_rca.settings.notify import PagerDutyDestination

# PagerDuty's limits, in characters.
_SUMMARY = 1024
_NAME = 255


def send(destination: PagerDutyDestination, _message_id: str, message: Message) -> None:
    report, url = message.data, destination.url.get_secret_value()
    payload: dict[str, Any] = {
        "summary": clip(lead(message), _SUMMARY),
        "source": clip(str(report.incident.scope), _NAME),
        "timestamp": report.incident.start.isoformat(),
        "custom_details": {label: clip(text, _SUMMARY) for label, text in facts(message).items()},
    }
    linked = [{"href": url, "text": label} for label, url in links(message).items()]
    event: dict[str, Any] = {"payload": payload, "links": linked}
    if message.type == RESOLVED:
        event = {"event_action": "resolve", "dedup_key": report.incident.id}
    elif message.is_open and report.severity != "info":
        event |= {"event_action": "trigger", "dedup_key": report.incident.id, "client": "markov-rca"}
        payload["severity"] = destination.severity or report.severity
        for cause in report.named_causes[:1]:
            payload |= {"class": cause.kind} | (
                {"component": clip(cause.event, _NAME)} if cause.event else {}
            )
    else:
        url = re.sub(r"/enqueue/?$", "/change/enqueue", url)
    post(
        url,
        destination.timeout,
        json.dumps({"routing_key": destination.routing_key.get_secret_value(), **event}),
    )
