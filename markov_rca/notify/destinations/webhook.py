"""The message as JSON, signed to the Standard Webhooks specification."""

from datetime import UTC, datetime

from standardwebhooks.webhooks import Webhook

from markov_rca.notify.destinations.http import post
from markov_rca.notify.message import Message
from markov_rca.settings.notify import WebhookDestination


def send(destination: WebhookDestination, message_id: str, message: Message) -> None:
    body = message.to_json()
    sent_at = datetime.now(UTC)  # of this attempt: receivers refuse an old signature as a replay
    headers = {"webhook-id": message_id, "webhook-timestamp": str(int(sent_at.timestamp()))}
    if destination.secret:
        signer = Webhook(destination.secret.get_secret_value())
        headers["webhook-signature"] = signer.sign(message_id, sent_at, body)
    post(destination.url.get_secret_value(), destination.timeout, body, headers)
