"""The real parts that the soak runs on: MongoDB, InfluxDB, the store, a receiver, and passes as processes."""

import json
import multiprocessing
import os
import sys
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from multiprocessing.process import BaseProcess
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
import sqlalchemy as sa

from benchmarks.soak.relay import Relay
from benchmarks.soak.stories import Outage
from markov_rca.cli import main
from markov_rca.settings.loading import load_settings
from markov_rca.simulation.faults import Fault, inject
from markov_rca.simulation.shop import shop_events
from markov_rca.sources.frames import frame_source
from markov_rca.sources.mongodb.loading import load_events
from markov_rca.store.database import open_store
from markov_rca.store.schema import passes
from markov_rca.values import Scope
from tests.support.receiver import SECRET, Receiver
from tests.support.servers import Influx, Mongo, wait_until

# Each pass is forked from a process that has the libraries loaded, which would be half of its time.
_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload(
    [__name__, "markov_rca.pipeline.run", "markov_rca.sources.influxdb.writing"]
)


def _run_command(config: Path, log: Path) -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    os.dup2(os.open(log, os.O_WRONLY | os.O_APPEND | os.O_CREAT), 2)
    sys.argv = ["markov-rca", "run", "--config", str(config)]
    main()


def exit_status(process: BaseProcess) -> int | None:
    process.join()
    return process.exitcode


class Stage:
    """Everything that it starts ends with the stack."""

    def __init__(self, stack: ExitStack, store_url: str | None) -> None:
        self._stack = stack
        self.logs: dict[Scope, pd.DataFrame] = {}  # as they are in the end
        self._late: dict[Scope, pd.DataFrame] = {}
        folder = Path(stack.enter_context(TemporaryDirectory()))
        self.log, self._config = folder / "passes.log", folder / "config.yaml"
        self.receiver = stack.enter_context(Receiver())
        self.mongo = stack.enter_context(Relay(stack.enter_context(Mongo()), b"projection"))
        self.influx = stack.enter_context(Relay(stack.enter_context(Influx()), b"SELECT"))
        mongo, influx = f"mongodb://127.0.0.1:{self.mongo.port}", f"http://127.0.0.1:{self.influx.port}"
        config = {
            "events": {"type": "mongodb", "uri": mongo, "database": "{client}", "collection": "{platform}"},
            "anomalies": {"type": "influxdb", "url": influx, "database": "monitoring"},
            "store": store_url or "sqlite:///rca.db",
            "pipeline": {"lease": "2s"},
            "notify": [{"type": "webhook", "url": self.receiver.url, "secret": SECRET, "timeout": "1s"}],
        }
        self._config.write_text(json.dumps(config))
        self.settings = load_settings(self._config)
        self.store = stack.enter_context(open_store(self.settings.store))

    def load_shop(self, scope: Scope, now: datetime, outage: Outage | None = None) -> None:
        events = shop_events(
            now - timedelta(days=8), now + timedelta(hours=6), 3000 if outage else 1000, len(self.logs)
        )
        is_unread = events["timestamp"].between(now - timedelta(days=6), now - timedelta(days=2))
        events = self.logs[scope] = events.loc[~is_unread, ["user", "event", "timestamp"]]
        if outage:
            numbered = events.assign(number=range(len(events)))
            early, whole = (
                inject(numbered, Fault("blocked", outage.event, outage.start, end))
                for end in (None, outage.end)
            )
            self.logs[scope] = whole
            self._late[scope] = whole[~whole["number"].isin(early["number"])].drop(columns="number")
            events = early.drop(columns="number")
        self._load(scope, events)

    def load_late_events(self, scope: Scope) -> None:
        self._load(scope, self._late.pop(scope))

    def _load(self, scope: Scope, events: pd.DataFrame) -> None:
        load_events(frame_source(events, self.settings.zone, **scope._asdict()), self.settings.events)

    def start_pass(self) -> BaseProcess:
        process = _PROCESSES.Process(target=_run_command, args=(self._config, self.log))
        process.start()
        self._stack.callback(process.kill)
        return process

    def pass_at_work(self) -> tuple[BaseProcess, int]:
        """With its number, once it has begun: a kill while Python starts would test nothing."""
        latest = sa.select(sa.func.max(passes.c.id))
        before, process = self.ask(latest), self.start_pass()
        wait_until(lambda: self.ask(latest) != before or not process.is_alive())
        return process, self.ask(latest)

    def has_finished(self, pass_id: int) -> bool:
        return bool(self.ask(sa.select(passes.c.finished_at).filter_by(id=pass_id)))

    def lease_holders(self, table: sa.Table) -> set[str]:
        with self.store.reading() as connection:
            leased = sa.select(table.c.lease_token).where(table.c.lease_until > datetime.now(UTC))
            return set(connection.scalars(leased))

    def ask(self, query: sa.Select[Any]) -> Any:
        with self.store.reading() as connection:
            return connection.scalar(query)
