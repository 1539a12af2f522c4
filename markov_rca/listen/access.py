"""Who may post alerts: whoever has the token, or can sign the body."""

import hmac
import time
from base64 import b64decode
from collections.abc import Mapping

from standardwebhooks.webhooks import Webhook, WebhookVerificationError

from markov_rca.settings.servers import ListenSettings

_GRAFANA_SIGNATURE = "x-grafana-alerting-signature"
_GRAFANA_TIMESTAMP = "x-grafana-alerting-timestamp"
_TOLERANCE_SECONDS = 300

Headers = Mapping[str, str]


def has_token(settings: ListenSettings, headers: Headers) -> bool:
    """As a bearer token, or as the password of basic authentication."""
    if settings.token is None:
        return False
    scheme, _, given = headers.get("authorization", "").encode("latin-1").partition(b" ")
    if scheme.lower() == b"basic":
        try:
            given = b64decode(given).partition(b":")[2]
        except ValueError:
            return False
    return hmac.compare_digest(given.strip(), settings.token.get_secret_value().encode())


def claims_signature(headers: Headers) -> bool:
    return "webhook-signature" in headers or _GRAFANA_SIGNATURE in headers


def may_be_replayed(settings: ListenSettings, headers: Headers) -> bool:
    """Grafana signs no time unless it is told to."""
    is_timeless = _GRAFANA_SIGNATURE in headers and _GRAFANA_TIMESTAMP not in headers
    return is_timeless and not has_token(settings, headers)


def is_signed(settings: ListenSettings, headers: Headers, body: bytes) -> bool:
    if settings.secret is None:
        return False
    secret = settings.secret.get_secret_value()
    if _GRAFANA_SIGNATURE in headers:
        return _is_signed_by_grafana(secret, headers, body)
    try:
        Webhook(secret).verify(body, dict(headers), json_parse=False)
    except WebhookVerificationError:
        return False
    return True


def _is_signed_by_grafana(secret: str, headers: Headers, body: bytes) -> bool:
    if (timestamp := headers.get(_GRAFANA_TIMESTAMP)) is not None:
        is_number = timestamp.isdecimal() and len(timestamp) <= 12
        if not is_number or abs(time.time() - int(timestamp)) > _TOLERANCE_SECONDS:
            return False
        body = f"{timestamp}:".encode() + body
    expected = hmac.new(secret.encode(), body, "sha256").hexdigest()
    return hmac.compare_digest(headers[_GRAFANA_SIGNATURE].encode("latin-1"), expected.encode())
