"""One request to a destination, and what its answer means."""

import asyncio
import logging
import ssl
from datetime import timedelta
from functools import cache
from http import HTTPStatus

import httpx
from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry

from markov_rca.notify.destinations.errors import Refused, SendError, Unreachable

# These judge the message itself. Any other status, a 404 or 401 included, may pass with the next deploy.
_REFUSALS = {400, 410, 413, 415, 422}
_LONGEST_RETRY_AFTER_SECONDS = 24 * 3600

# httpx logs each request's URL at INFO, and a Slack URL is a secret.
logging.getLogger("httpx").setLevel(logging.WARNING)


def post(
    url: str, timeout: timedelta, body: str, headers: dict[str, str] | None = None, method: str = "POST"
) -> None:
    seconds = timeout.total_seconds()
    headers = {"content-type": "application/json", "user-agent": "markov-rca", **(headers or {})}
    client = httpx.AsyncClient(timeout=None, follow_redirects=False, verify=_trusted_certificates())
    try:
        # One deadline for the whole exchange: httpx's own restarts with each byte of a dripping answer.
        asyncio.run(asyncio.wait_for(_post(client, method, url, body, headers), seconds))
    except TimeoutError:
        raise Unreachable(f"it gave no answer within {seconds:g} s") from None
    except httpx.TransportError as error:
        is_certificate = "CERTIFICATE_VERIFY_FAILED" in str(error)
        reason = "its certificate is not trusted" if is_certificate else type(error).__name__
        raise Unreachable(f"the connection failed ({reason})") from None
    except httpx.InvalidURL:
        raise Refused("its URL is not valid") from None


async def _post(client: httpx.AsyncClient, method: str, url: str, body: str, headers: dict[str, str]) -> None:
    # Streamed and left unread, so that a huge or endless answer costs nothing.
    async with client, client.stream(method, url, content=body.encode(), headers=headers) as response:
        _judge(response)


@cache
def _trusted_certificates() -> ssl.SSLContext:
    return httpx.create_ssl_context()  # loading them takes longer than a POST


def _judge(response: httpx.Response) -> None:
    status = response.status_code
    if response.is_success:
        return
    text = f"it answered {status} {httpx.codes.get_reason_phrase(status)}".strip()
    if response.is_redirect:
        raise Refused(f"{text}, and redirects are not followed: put the final URL in the config")
    if status in _REFUSALS:
        raise Refused(text)
    if status == HTTPStatus.TOO_MANY_REQUESTS or "retry-after" in response.headers:
        raise Unreachable(text, _retry_after(response.headers.get("retry-after", "0")))
    raise SendError(text)


def _retry_after(header: str) -> timedelta:
    try:
        return timedelta(seconds=min(Retry().parse_retry_after(header), _LONGEST_RETRY_AFTER_SECONDS))
    except InvalidHeader, ValueError, OverflowError:
        return timedelta(0)
