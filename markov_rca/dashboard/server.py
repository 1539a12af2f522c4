"""Starting Streamlit, set up so that it reports to nobody and answers only where it was asked to."""

import socket
import sys
from importlib import import_module
from ipaddress import ip_address
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from streamlit import net_util
from streamlit.web import bootstrap

from markov_rca.dashboard import access
from markov_rca.dashboard.context import Context
from markov_rca.errors import InputError
from markov_rca.reporting import palette
from markov_rca.settings.servers import DashboardSettings

_SCRIPT = Path(__file__).with_name("script.py")
_LOOPBACK_NAMES = ["localhost", "127.0.0.1", "::1"]
_EVERY_INTERFACE = ("0.0.0.0", "::")

context: Context  # of the server that this process runs


def serve(served: Context) -> None:
    """Returns when the server is stopped."""
    global context
    context = served
    settings = served.settings.dashboard
    options = _streamlit_options(settings)
    options["secrets.files"] = [
        str(folder / ".streamlit" / "secrets.toml")
        for folder in (Path.home(), Path.cwd(), served.config.parent)
    ]
    bootstrap.load_config_options(options)
    # When a page of another site connects, Streamlit asks an outside service for this machine's address.
    # No option turns that off.
    net_util.get_external_ip = net_util.get_internal_ip = lambda: None  # type: ignore[assignment]
    access.check_set_up(settings.allow)
    if settings.allow:
        access.complete_claims_at_sign_in()
    is_local = _try_address(settings.host, settings.port)

    host = "127.0.0.1" if settings.host in _EVERY_INTERFACE else settings.host
    address = f"[{host}]" if ":" in host else host
    print(f"The dashboard is at http://{address}:{settings.port} (Ctrl+C stops it).", flush=True)
    if not is_local and not settings.allow:
        print(
            "Anyone who can reach this port sees every client. `dashboard.allow` requires sign-in.",
            file=sys.stderr,
        )
    import_module("markov_rca.dashboard.views.incidents")  # so that the first visitor does not wait for it
    bootstrap.run(str(_SCRIPT), False, [], options)


def _streamlit_options(settings: DashboardSettings) -> dict[str, Any]:
    return {
        "server.address": settings.host,
        "server.port": settings.port,
        "server.allowedHosts": _allowed_hosts(settings),
        "server.corsAllowedOrigins": [settings.url] if settings.url else [],
        "server.headless": True,
        "server.fileWatcherType": "none",
        "server.enableAgentApi": False,
        "browser.gatherUsageStats": False,
        "global.developmentMode": False,
        "client.allowedOrigins": [],
        "client.disableDataExport": True,  # a table's own CSV export would let a name run as a formula
        "client.showErrorDetails": "none",
        "client.showErrorLinks": "false",
        "client.toolbarMode": "viewer",
        "logger.hideWelcomeMessage": True,
        "logger.level": "warning",
        "runner.magicEnabled": False,
        "runner.postScriptGC": False,  # a full collection after every click, which is most of its time
        "theme.baseFontSize": 15,
        "theme.paddingTop": "1rem",
        "theme.light.primaryColor": palette.CALM,
        "theme.dark.primaryColor": palette.CALM,
    }


def _allowed_hosts(settings: DashboardSettings) -> list[str]:
    """The names it answers to, so that another site cannot read it by pointing its own name here."""
    if settings.host in _EVERY_INTERFACE and not settings.url:
        return ["*"]
    return [*_LOOPBACK_NAMES, settings.host, *filter(None, [urlsplit(settings.url or "").hostname])]


def _try_address(host: str, port: int) -> bool:
    """Whether only this machine can reach it."""
    try:
        with socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        ) as probe:
            return ip_address(probe.getsockname()[0]).is_loopback
    except OSError as error:
        reason = str(error.strerror).partition(" (")[0]
        raise InputError(
            f"Cannot listen on {host}:{port}: {reason}. Choose another --port or --host."
        ) from None
