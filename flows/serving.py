"""Putting the flows on a schedule, and running them until told to stop."""

import asyncio
import hashlib
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from multiprocessing import resource_tracker
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import httpx
from prefect import Flow, get_client
from prefect.client.orchestration import PrefectClient
from prefect.exceptions import ObjectNotFound
from prefect.runner import Runner
from prefect.settings import (
    PREFECT_API_AUTH_STRING,
    PREFECT_API_URL,
    get_current_settings,
    temporary_settings,
)
from prefect.types.entrypoint import EntrypointType

from markov_rca.errors import InputError, TransientError
from markov_rca.flows import detect, retrain
from markov_rca.flows.local_server import local_server, stored_credentials
from markov_rca.flows.passes import backfill_flow, pass_flow
from markov_rca.settings.root import Settings

# Runs overlap safely, and have to: one that is busy with a huge incident must not hold up the next.
RUNS_AT_ONCE = 5
_POLL_SECONDS = 3


def serve(
    config: Path, settings: Settings, name: str, port: int | None, say: Callable[[str], object]
) -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))  # until the runner takes over
    with _prefect_server(config, port, say) as address:
        try:
            asyncio.run(
                _run_flows(config, settings, name, lambda text: say(f"{text} Prefect is at {address}"))
            )
        except httpx.HTTPStatusError as error:
            raise InputError(
                f"The Prefect server at {address} answered {error.response.status_code}: check "
                "PREFECT_API_URL (it ends in /api), and PREFECT_API_KEY or PREFECT_API_AUTH_STRING."
            ) from None
        except httpx.TransportError:
            raise TransientError(
                f"The Prefect server at {address} does not answer: start it, or unset PREFECT_API_URL "
                "to have one started for you."
            ) from None


def schedules(settings: Settings) -> dict[Flow[..., Any], timedelta | None]:
    """The flows that this config needs, and how often. Those with no interval are run by hand."""
    optional = {
        detect.detect_flow: detect.interval(settings),
        retrain.retrain_flow: retrain.interval(settings),
    }
    always: dict[Flow[..., Any], timedelta | None] = {pass_flow: settings.pipeline.every, backfill_flow: None}
    return always | {flow: interval for flow, interval in optional.items() if interval}


@contextmanager
def _prefect_server(config: Path, port: int | None, say: Callable[[str], object]) -> Iterator[str]:
    prefect = get_current_settings()
    if prefect.api.url:
        parts = urlsplit(prefect.api.url)
        yield parts._replace(netloc=parts.netloc.rpartition("@")[2], query="").geturl()
        return
    say("PREFECT_API_URL is not set, so a local Prefect server is starting.")
    home = prefect.home / "markov-rca" / hashlib.sha256(bytes(config)).hexdigest()[:12]
    if chosen := prefect.server.api.auth_string or prefect.api.auth_string:
        credentials = chosen.get_secret_value()
    else:
        credentials = stored_credentials(path := home / "auth-string")
        say(f"Its user name and password are in {path}")
    with local_server(home, port, credentials) as address:
        access: dict[Any, str] = {PREFECT_API_URL: f"{address}/api", PREFECT_API_AUTH_STRING: credentials}
        os.environ.update({each.name: value for each, value in access.items()})  # for the flows' processes
        with temporary_settings(access):
            yield address


async def _run_flows(config: Path, settings: Settings, name: str, say: Callable[[str], object]) -> None:
    runner = Runner(
        name=f"markov-rca-{name}", limit=RUNS_AT_ONCE, query_seconds=_POLL_SECONDS, prefetch_seconds=0
    )
    async with get_client() as client:
        await _refuse_a_name_in_use(client, name, config)
        for flow, interval in schedules(settings).items():
            deployment_id = await runner.aadd_flow(
                flow,
                name,
                interval=interval,
                parameters={"config": str(config)},
                entrypoint_type=EntrypointType.MODULE_PATH,
            )
            if interval:  # the first run need not wait for its turn
                await client.create_flow_run_from_deployment(deployment_id)
    signal.signal(signal.SIGINT, runner.handle_sigterm)
    _keep_ctrl_c_from_the_runs()
    say(f"Serving a pass every {settings.pipeline.every.total_seconds():g} s until Ctrl-C.")
    await runner.start()


async def _refuse_a_name_in_use(client: PrefectClient, name: str, config: Path) -> None:
    """Or this config would take over the other's schedules, and nobody would watch its events."""
    with suppress(ObjectNotFound):
        other = await client.read_deployment_by_name(f"{pass_flow.name}/{name}")
        theirs = other.parameters.get("config")
        if theirs != str(config) and not other.paused:
            raise InputError(
                f"The Prefect server already runs {theirs} under the name {name!r}: choose another --name, "
                "or pause that deployment to replace it."
            )


def _keep_ctrl_c_from_the_runs() -> None:
    """The terminal signals every process, but the runs inherit this mask: only the runner stops them."""

    def stop_on_ctrl_c() -> None:
        signal.sigwait({signal.SIGINT})
        os.kill(os.getpid(), signal.SIGTERM)

    resource_tracker.ensure_running()  # or starting it would lift the mask
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    threading.Thread(target=stop_on_ctrl_c, daemon=True).start()
