"""A Prefect server of our own, for when no PREFECT_API_URL names one."""

import multiprocessing
import os
import secrets
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx

from markov_rca.errors import InputError, MarkovRcaError
from markov_rca.pipeline.children import end_with_the_parent

HOST = "127.0.0.1"
USUAL_PORT = 4200
_STOP_SECONDS = 15


def stored_credentials(path: Path) -> str:
    """`admin:` and a password, made on first use, in a file that only its owner can read."""
    path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    path.touch(mode=0o600)
    if not path.read_text().strip():
        path.write_text(f"admin:{secrets.token_urlsafe(24)}\n")
    return path.read_text().strip()


@contextmanager
def local_server(home: Path, port: int | None, credentials: str) -> Iterator[str]:
    """Yields its address. Its history of runs is kept in `home`."""
    with _listening(port) as listener:
        address = f"http://{HOST}:{listener.getsockname()[1]}"
        server = multiprocessing.get_context("spawn").Process(
            target=_run, args=(listener, home, address, credentials)
        )
        server.start()
    try:
        while not _is_up(address):
            if not server.is_alive():
                raise MarkovRcaError(f"The Prefect server did not start: see above. Its data is in {home}.")
            time.sleep(0.2)
        yield address
    finally:
        server.terminate()
        server.join(_STOP_SECONDS)
        server.kill()


def _listening(port: int | None) -> socket.socket:
    try:
        return socket.create_server((HOST, port or USUAL_PORT))
    except OSError as error:
        if port:
            raise InputError(
                f"Port {port} cannot be used ({os.strerror(error.errno or 0)}): choose another."
            ) from None
        return socket.create_server((HOST, 0))


def _is_up(address: str) -> bool:
    try:
        return httpx.get(f"{address}/api/health", trust_env=False).status_code < 500
    except httpx.TransportError:
        return False


def _run(listener: socket.socket, home: Path, address: str, credentials: str) -> None:
    if hasattr(os, "setsid"):
        os.setsid()  # out of Ctrl-C's reach: it has to outlive the runner, which pauses the schedules
    end_with_the_parent()
    home.mkdir(parents=True, exist_ok=True, mode=0o700)
    os.environ.update(
        PREFECT_HOME=str(home), PREFECT_API_URL=f"{address}/api", PREFECT_SERVER_API_AUTH_STRING=credentials
    )
    for name, value in {
        "PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS": address,
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(home / "ui"),
        "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
        # A run a minute would fill the disk in the end.
        "PREFECT_SERVER_SERVICES_DB_VACUUM_ENABLED": "true",
        "PREFECT_SERVER_SERVICES_DB_VACUUM_RETENTION_PERIOD": str(7 * 24 * 3600),
        "PREFECT_SERVER_EVENTS_RETENTION_PERIOD": "P1D",  # they are most of it
    }.items():
        os.environ.setdefault(name, value)

    import uvicorn
    from prefect.server.api.server import create_app

    uvicorn.Server(uvicorn.Config(create_app(final=True), log_level="warning")).run([listener])
