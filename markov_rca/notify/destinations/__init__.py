"""Each `type` of destination has a module here, with a `send(destination, message_id, message)`."""

from importlib import import_module
from urllib.parse import urlencode

from markov_rca.notify.destinations.errors import Refused, SendError
from markov_rca.notify.message import Message
from markov_rca.settings.notify import Route
lazy from markov_rca.notify.destinations.apprise import open_service


def send(destination: Route, message_id: str, body: str, dashboard_url: str | None) -> None:
    """Raises SendError unless the destination took the message."""
    try:
        message = Message.model_validate_json(body)
        # Checked again here because the config may have changed while the message waited.
        if not all(map(destination.admits, message.clients)):
            raise Refused("the destination is no longer this client's")
        if dashboard_url and destination.is_internal:
            message = message.model_copy(update={"url": _link(dashboard_url, message)})
        import_module(f"{__name__}.{destination.type}").send(destination, message_id, message)
    except SendError:
        raise
    except Exception as error:  # a bug must not stop the other messages, and its text might quote the URL
        raise SendError(f"sending raised {type(error).__name__}") from None


def _link(dashboard_url: str, message: Message) -> str:
    incident = message.data.incident
    own = incident.shared_id if message.covers else None if message.test else incident.id
    shown = incident.merged_into or own
    return f"{dashboard_url}/" + f"?{urlencode({'incident': shown})}" * bool(shown)


def problem_with(destination: Route) -> str | None:
    """What is wrong with it, of the things that can be told without sending and that the config lets by."""
    if destination.type != "apprise":
        return None
    try:
        open_service(destination)
    except Refused as error:
        return str(error)
    return None
