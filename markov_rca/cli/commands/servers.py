"""The commands that run until they are stopped: `serve`, `listen` and `dashboard`."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from markov_rca.cli.options import ConfigOption
from markov_rca.errors import InputError
lazy from markov_rca.dashboard.context import Context
lazy from markov_rca.dashboard.server import serve as serve_dashboard
lazy from markov_rca.flows import serving
lazy from markov_rca.listen.server import serve as serve_alerts
lazy from markov_rca.settings.loading import load_settings
lazy from markov_rca.settings.root import Settings
lazy from markov_rca.store.database import open_store

HostOption = Annotated[str | None, typer.Option(help="The address to listen on. By default 127.0.0.1.")]


def serve(
    config: ConfigOption,
    name: Annotated[
        str,
        typer.Option(help="The deployments' name. Configs that share a Prefect server each need their own."),
    ] = "default",
    port: Annotated[
        int | None,
        typer.Option(min=1, max=65535, help="For the local Prefect server. Default: 4200, if free."),
    ] = None,
) -> None:
    """Run passes on a schedule, as Prefect flows.

    It uses the server at PREFECT_API_URL, or starts one of its own on 127.0.0.1.
    """
    if not name.replace("-", "").replace("_", "").isalnum():
        raise InputError("--name may hold letters, digits, - and _.")
    settings = load_settings(config)
    open_store(settings.store).close()  # a wrong `store` is told now, and not by every run

    serving.serve(config.resolve(), settings, name, port, lambda text: typer.echo(text, err=True))


def listen(
    config: ConfigOption,
    host: HostOption = None,
    port: Annotated[int | None, typer.Option(min=1, max=65535, help="By default 8787.")] = None,
) -> None:
    """Take alerts from Alertmanager, Grafana or plain JSON, and analyse each at once."""
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("markov_rca").setLevel(logging.INFO)
    serve_alerts(_with_address(config, "listen", host, port))


def dashboard(
    config: ConfigOption,
    host: HostOption = None,
    port: Annotated[int | None, typer.Option(min=1, max=65535, help="By default 8501.")] = None,
) -> None:
    """Open the incidents, their reports and ad-hoc analysis in a browser."""
    serve_dashboard(Context(_with_address(config, "dashboard", host, port), Path(config).resolve()))


def _with_address(config: Path, section: str, host: str | None, port: int | None) -> Settings:
    settings = load_settings(config)
    given = {name: value for name, value in {"host": host, "port": port}.items() if value}
    return settings.model_copy(update={section: getattr(settings, section).model_copy(update=given)})
