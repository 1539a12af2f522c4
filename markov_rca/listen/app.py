"""The endpoints."""

import asyncio
import logging
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from typing import Any

import sqlalchemy as sa
from fastapi import FastAPI, HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect

from markov_rca.errors import InputError, MarkovRcaError
from markov_rca.incidents import anomaly_id
from markov_rca.listen import access
from markov_rca.listen.alerts import read_alerts, read_json
from markov_rca.pipeline.changes import change_from
from markov_rca.pipeline.intake import SENDER_WAIT_SECONDS, record_alerts
from markov_rca.reporting.text import visible
from markov_rca.settings.root import Settings
from markov_rca.store.change_events import add_changes
from markov_rca.store.database import Store
from markov_rca.values import Scope

_READ_SECONDS = 30
_PROBLEMS_SHOWN = 10

log = logging.getLogger(__name__)


def build_app(store: Store, settings: Settings, on_news: Callable[[set[Scope]], None]) -> FastAPI:
    app = FastAPI(openapi_url=None, redirect_slashes=False)

    @app.get("/health")
    def health() -> dict[str, str]:
        try:
            with store.transaction(SENDER_WAIT_SECONDS) as connection:
                connection.execute(sa.select(1))
        except MarkovRcaError:
            raise HTTPException(503, "The store is locked or cannot be reached.") from None
        return {"status": "ok"}

    @app.api_route("/alerts", methods=["POST", "PUT"], status_code=202)
    async def alerts(request: Request) -> dict[str, Any]:
        may_reopen = not access.may_be_replayed(settings.listen, request.headers)
        return await answer(request, partial(take, may_reopen=may_reopen))

    @app.post("/changes", status_code=202)
    async def changes(request: Request) -> dict[str, Any]:
        if access.may_be_replayed(settings.listen, request.headers):
            raise HTTPException(401, "A change needs the token, or a signature with a timestamp.")
        return await answer(request, take_changes)

    async def answer(request: Request, take: Callable[[bytes], dict[str, Any]]) -> dict[str, Any]:
        try:
            return await run_in_threadpool(take, await _authorised_body(request, settings))
        except HTTPException as refusal:
            # Senders show little of an answer, so this is where a wrong set-up is found.
            log.warning("Refused a request (%s): %s", refusal.status_code, visible(refusal.detail))
            raise

    @app.api_route("/{_path:path}", methods=["GET", "POST", "PUT"])
    def elsewhere() -> None:
        raise HTTPException(404, "POST alerts to /alerts, and deploys to /changes.")

    def take(body: bytes, may_reopen: bool) -> dict[str, Any]:
        now = datetime.now(UTC)
        try:
            received = read_alerts(body, settings, now)
        except InputError as error:
            raise HTTPException(400, str(error)) from None
        problems = [*received.problems, *received.warnings][:_PROBLEMS_SHOWN]
        if received.problems and not received.anomalies:
            raise HTTPException(400, " ".join(problems))
        for problem in problems:
            log.warning("A request had a problem. %s", visible(problem))
        try:
            on_news(record_alerts(store, settings, received.anomalies, now, may_reopen))
        except MarkovRcaError as error:
            raise _unavailable(error) from None
        stored = {
            anomaly_id(each): {
                **each.scope._asdict(),
                "event": each.event,
                "start": each.start,
                "end": each.end,
            }
            for each in received.anomalies
        }
        return {"anomalies": list(stored.values()), "problems": problems}

    def take_changes(body: bytes) -> dict[str, Any]:
        try:
            content, now = read_json(body), datetime.now(UTC)
            given = [
                change_from(each, settings.zone, now)
                for each in (content if isinstance(content, list) else [content])
            ]
        except InputError as error:
            raise HTTPException(400, str(error)) from None
        try:
            with store.transaction(SENDER_WAIT_SECONDS) as connection:
                add_changes(connection, given)
        except MarkovRcaError as error:
            raise _unavailable(error) from None
        return {"changes": given}

    return app


def _unavailable(error: MarkovRcaError) -> HTTPException:
    log.error("%s", error)
    return HTTPException(503, "The store is locked or cannot be reached: try again.", {"retry-after": "5"})


async def _authorised_body(request: Request, settings: Settings) -> bytes:
    listen, headers = settings.listen, request.headers
    if access.has_token(listen, headers):
        return await _body(request, listen.max_body)
    if listen.secret and access.claims_signature(headers):
        body = await _body(request, listen.max_body)
        if access.is_signed(listen, headers, body):
            return body
    raise HTTPException(401, "The token or signature is missing or wrong.", {"www-authenticate": "Bearer"})


async def _body(request: Request, most_bytes: int) -> bytes:
    too_large = HTTPException(413, f"The body is over {most_bytes:,} bytes (listen.max_body).")
    if int(request.headers.get("content-length", 0)) > most_bytes:
        raise too_large
    body = bytearray()
    try:
        async with asyncio.timeout(_READ_SECONDS):
            async for chunk in request.stream():
                body += chunk
                if len(body) > most_bytes:
                    raise too_large
    except TimeoutError, ClientDisconnect:
        raise HTTPException(408, "The body did not arrive whole.") from None
    return bytes(body)
