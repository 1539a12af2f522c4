"""A pass over the fleet of `fleet_data`, with real MongoDB, InfluxDB, Prefect and webhook servers."""

import resource
import shutil
import sys
import time
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil
import yaml
from pymongo import MongoClient

from benchmarks.fleet_data import COLLECTION, HUGE, INCIDENTS, SCOPES, WINDOW_EVENTS, fill, held_back
from benchmarks.harness import print_table
from markov_rca.settings.loading import load_settings
from markov_rca.simulation.shop import ATTRIBUTES
from markov_rca.sources.influxdb.writing import write_anomalies
from markov_rca.values import Anomaly, Scope
from tests.support.cli import COMMAND
from tests.support.orchestration import prefect_server
from tests.support.receiver import Receiver
from tests.support.servers import Influx, Mongo

RUN_FLOW = "import sys; from markov_rca.flows.passes import pass_flow; pass_flow(sys.argv[1])"
RUN_AT = """import sys
from datetime import datetime
from markov_rca.pipeline.run import run_pass
from markov_rca.settings.loading import load_settings
outcome = run_pass(load_settings(sys.argv[1]), now=datetime.fromisoformat(sys.argv[2]))
outcome.raise_for_failures()
print(*(report.model_dump_json() for report in outcome.reports), sep="\\n")"""
BESIDE_THE_HUGE_ONE = 10


@dataclass(frozen=True)
class Timed:
    seconds: float
    peak_mb: float
    told_after: dict[Scope, float]  # seconds from the start to each scope's message
    cpu_seconds: float
    mongodb_cpu_seconds: float
    queries: float
    documents: float


@dataclass(frozen=True)
class Fleet:
    folder: Path
    mongo: Mongo
    influx: Influx | None
    receiver: Receiver

    def config(self, name: str, alerts: list[Anomaly] | None, **pipeline: int) -> Path:
        """With a store, a cache and alerts of its own. With none, it detects."""
        events = {"type": "mongodb", "uri": self.mongo.uri, "database": "fleet", "collection": COLLECTION}
        settings = {
            "events": {**events, "attributes": list(ATTRIBUTES)},
            "anomalies": {"type": "influxdb", "url": self.influx.url, "database": name}
            if alerts
            else {"type": "detect"},
            "store": f"sqlite:///{name}.db",
            "pipeline": {"cache_folder": f"{name}-cache", **pipeline},
            "notify": [{"type": "webhook", "url": self.receiver.url}],
        }
        path = self.folder / f"{name}.yaml"
        path.write_text(yaml.safe_dump(settings))
        if alerts:
            write_anomalies(load_settings(path).anomalies, alerts)
        return path

    def run(self, config: Path, status: int = 0) -> Timed:
        return self.timed([*COMMAND, "run", "--config", config, "--format", "json"], status)

    def run_at(self, config: Path, now: datetime) -> Timed:
        return self.timed([sys.executable, "-c", RUN_AT, config, now.isoformat()])

    def timed(self, command: list, status: int = 0, env: dict | None = None) -> Timed:
        self.receiver.calls.clear()
        before, began, peak = self._meters(), time.time(), 0
        with (self.folder / "log").open("w") as log, (self.folder / "output").open("w") as output:
            process = psutil.Popen(command, stdout=output, stderr=log, env=env)
            while process.poll() is None:
                peak = max(peak, _resident_bytes(process))
                time.sleep(0.2)
        seconds = time.time() - began
        assert process.returncode == status, (self.folder / "log").read_text()
        told = {}
        for call in self.receiver.calls:
            report = call.json["data"]
            for each in call.json.get("covers") or [report["incident"]]:
                told.setdefault(Scope(each["client"], each["platform"]), call.at - began)
        return Timed(seconds, peak / 1e6, told, *(self._meters() - before))

    def _meters(self) -> np.ndarray:
        with MongoClient(self.mongo.uri) as client:
            metrics = client.admin.command("serverStatus")["metrics"]
        return np.array(
            [
                sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]),
                sum(psutil.Process(self.mongo.process.pid).cpu_times()[:2]),
                sum(
                    metrics["commands"][name]["total"] for name in ("find", "aggregate", "count", "distinct")
                ),
                metrics["queryExecutor"]["scannedObjects"],
            ]
        )


def _resident_bytes(process: psutil.Process) -> int:
    try:
        return sum(each.memory_info().rss for each in (process, *process.children()))
    except psutil.NoSuchProcess:
        return 0


def print_passes(title: str, passes: dict[str, Timed]) -> None:
    print_table(
        [title, "Seconds", "CPU seconds", "MongoDB's", "Peak MB", "Queries", "Documents read"],
        [
            [
                name,
                *(f"{seconds:.1f}" for seconds in (each.seconds, each.cpu_seconds, each.mongodb_cpu_seconds)),
                *(f"{figure:,.0f}" for figure in (each.peak_mb, each.queries, each.documents)),
            ]
            for name, each in passes.items()
        ],
    )


def open_incidents(fleet: Fleet, alerts: list[Anomaly]) -> None:
    """A first pass, and the next a minute later. Its reports must be the same without the cache."""
    now = alerts[0].end - timedelta(minutes=10)
    incidents = len({each.scope for each in alerts})
    firing, later = [replace(each, end=None) for each in alerts], now + timedelta(minutes=1)
    config, uncached = fleet.config("open", firing), fleet.config("uncached", firing, cache_mb=0)
    with (
        MongoClient(fleet.mongo.uri) as client,
        held_back(client.fleet, SCOPES[: len(WINDOW_EVENTS)], now) as arrive_until,
    ):
        first = fleet.run_at(config, now)
        shutil.copy(fleet.folder / "open.db", fleet.folder / "uncached.db")
        arrive_until(later)
        second, reports = fleet.run_at(config, later), (fleet.folder / "output").read_text()
        afresh = fleet.run_at(uncached, later)
    assert reports == (fleet.folder / "output").read_text() and len(reports.splitlines()) == incidents
    passes = {"The first pass": first, "A minute later": second, "The same, with no cache": afresh}
    print_passes(f"{incidents} open incidents", passes)
    cached = sum(each.stat().st_size for each in fleet.folder.glob("open-cache/*"))
    print(f"The cache holds {cached / 1e6:.0f} MB.\n")


def past_incidents(fleet: Fleet, alerts: list[Anomaly]) -> None:
    config = fleet.config("run", alerts)
    run, idle = fleet.run(config), fleet.run(config)
    with prefect_server() as server:
        env = {**server.env, "PREFECT_API_URL": f"{server.url}/api"}
        flow = fleet.timed([sys.executable, "-c", RUN_FLOW, fleet.config("flow", alerts)], env=env)
    assert [len(each.told_after) for each in (run, flow, idle)] == [INCIDENTS, INCIDENTS, 0]
    passes = {"`run`": run, "The Prefect flow": flow, "`run`, with nothing new": idle}
    print_passes(f"{INCIDENTS} incidents that have ended", passes)


def fairness(fleet: Fleet, alerts: list[Anomaly]) -> None:
    watched = SCOPES[:BESIDE_THE_HUGE_ONE]
    few = [each for each in alerts if each.scope in watched]
    trouble = [each for each in alerts if each.scope not in SCOPES]
    alone = fleet.run(fleet.config("alone", few))
    troubled = fleet.run(fleet.config("troubled", trouble + few), status=1)

    def waits(timed: Timed) -> list[str]:
        return [
            f"{wait:.1f}" for wait in np.quantile([timed.told_after[each] for each in watched], [0, 0.5, 1])
        ]

    print_table(
        [f"Seconds to the message, {len(watched)} incidents", "First", "Median", "Last", "The huge one"],
        [
            ["Alone", *waits(alone), ""],
            ["Beside a failing client and a huge one", *waits(troubled), f"{troubled.told_after[HUGE]:.1f}"],
        ],
    )


def main() -> None:
    with Mongo() as mongo, Influx() as influx, Receiver() as receiver, TemporaryDirectory() as folder:
        with MongoClient(mongo.uri) as client:
            alerts = fill(client.fleet)
        fleet = Fleet(Path(folder), mongo, influx, receiver)
        for passes in (open_incidents, past_incidents):
            passes(fleet, [each for each in alerts if each.scope in SCOPES])
        fairness(fleet, alerts)


if __name__ == "__main__":
    main()
