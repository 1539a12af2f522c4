"""Any other service, by its Apprise URL."""

import logging
import re

from apprise import Apprise, AppriseAsset, NotifyFormat, NotifyType

from markov_rca.notify.destinations.errors import Refused, Unreachable
from markov_rca.notify.destinations.wording import clip, facts, lead, links, title
from markov_rca.notify.message import Message
from markov_rca.settings.notify import Route

_LINE = 400

# Their log lines quote URLs, which hold the secrets.
logging.getLogger("apprise").disabled = True
logging.getLogger("urllib3.connectionpool").setLevel(logging.ERROR)


def send(destination: Route, _message_id: str, message: Message) -> None:
    was_taken = open_service(destination).notify(
        title=_inert(title(message)),
        body=body(message),
        notify_type=NotifyType.FAILURE if message.is_open else NotifyType.SUCCESS,
        body_format=NotifyFormat.TEXT,  # Apprise then escapes it for services that read HTML or Markdown
        timeout=destination.timeout.total_seconds(),
    )
    if not was_taken:
        raise Unreachable("the service did not take the message (`apprise -vv -b test URL` shows why)")


def open_service(destination: Route) -> Apprise:
    asset = AppriseAsset(
        app_id="markov-rca",
        app_desc="markov-rca",
        async_mode=False,
        http_redirects=False,
        interpret_emojis=False,
        image_url_mask="",  # or readers' apps would fetch an icon from a third party
        image_url_logo="",
    )
    service = Apprise(asset=asset)
    if not service.add(destination.url.get_secret_value()):
        raise Refused("Apprise does not know this kind of URL, or a part of it is missing")
    return service


def body(message: Message) -> str:
    # The links come second, because Apprise cuts the end off to fit each service's limit.
    details = [_inert(f"{label}: {text}") for label, text in facts(message).items()]
    return "\n".join(filter(None, [_inert(lead(message)), *links(message).values(), *details]))


def _inert(text: str) -> str:
    """A zero-width space stops `@everyone`, `<!channel>` and `[text](url)` from working in any chat."""
    return re.sub(r"[@<\]]", "\\g<0>\u200b", clip(text, _LINE))
