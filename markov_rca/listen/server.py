"""Running the receiver, the analyses and the delivery of messages in one process."""

import logging
import signal
import socket
import threading
from contextlib import suppress

import uvicorn

from markov_rca.errors import InputError
from markov_rca.listen.app import build_app
from markov_rca.listen.worker import Worker
from markov_rca.notify.dispatcher import Dispatcher
from markov_rca.settings.root import Settings
from markov_rca.settings.servers import ListenSettings
from markov_rca.store.database import open_store

log = logging.getLogger(__name__)


def serve(settings: Settings) -> None:
    """Returns on Ctrl-C or SIGTERM."""
    if not (settings.listen.token or settings.listen.secret):
        raise InputError(
            "`listen` needs a token or a signing secret. Make one with `openssl rand -hex 24`, "
            "and put it in the environment variable MARKOV_RCA_LISTEN__TOKEN."
        )
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    stopping = threading.Event()
    with (
        suppress(KeyboardInterrupt),
        _bound(settings.listen) as listener,
        open_store(settings.store) as store,
        Dispatcher(store, settings) as dispatcher,
    ):
        worker = Worker(store, settings, dispatcher.wake)
        worker.start(stopping)
        config = uvicorn.Config(
            build_app(store, settings, worker.ask_for),
            log_level="warning",
            access_log=False,
            server_header=False,
            ws="none",
            timeout_graceful_shutdown=5,
        )
        host = settings.listen.host
        log.info(
            "Listening on http://%s:%s/alerts", f"[{host}]" if ":" in host else host, settings.listen.port
        )
        try:
            uvicorn.Server(config).run([listener])
        finally:
            stopping.set()


def _bound(listen: ListenSettings) -> socket.socket:
    family = socket.AF_INET6 if ":" in listen.host else socket.AF_INET
    try:
        listener = socket.create_server((listen.host, listen.port), family=family, backlog=1024)
    except OSError as error:
        reason = str(error.strerror).partition(" (")[0]
        raise InputError(
            f"Cannot listen on {listen.host}, port {listen.port}: {reason}. Choose another --host or --port."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # connections inherit it
    return listener
