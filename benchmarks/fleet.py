"""A pass over the fleet of `fleet_data`, with real MongoDB, InfluxDB, Prefect and webhook servers."""

import resource
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil
import yaml
from pymongo import MongoClient

from benchmarks.fleet_data import COLLECTION, HUGE, INCIDENTS, SCOPES, fill
from benchmarks.harness import print_table
from markov_rca.analysis.periods import lead_up_budget, weeks_budget
from markov_rca.settings.loading import load_settings
from markov_rca.simulation.shop import ATTRIBUTES
from markov_rca.sources.influxdb.writing import write_anomalies
from markov_rca.values import Anomaly, Scope
from tests.support.cli import COMMAND
from tests.support.orchestration import prefect_server
from tests.support.receiver import Receiver
from tests.support.servers import Influx, Mongo

RUN_FLOW = "import sys; from markov_rca.flows.passes import pass_flow; pass_flow(sys.argv[1])"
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
    influx: Influx
    receiver: Receiver

    def config(self, name: str, alerts: list[Anomaly]) -> Path:
        """With a store and alerts of its own."""
        events = {"type": "mongodb", "uri": self.mongo.uri, "database": "fleet", "collection": COLLECTION}
        settings = {
            "events": {**events, "attributes": list(ATTRIBUTES)},
            "anomalies": {"type": "influxdb", "url": self.influx.url, "database": name},
            "store": f"sqlite:///{name}.db",
            "notify": [{"type": "webhook", "url": self.receiver.url}],
        }
        path = self.folder / f"{name}.yaml"
        path.write_text(yaml.safe_dump(settings))
        write_anomalies(load_settings(path).anomalies, alerts)
        return path

    def run(self, config: Path, status: int = 0) -> Timed:
        return self.timed([*COMMAND, "run", "--config", config, "--format", "json"], status)

    def timed(self, command: list, status: int = 0, env: dict | None = None) -> Timed:
        self.receiver.calls.clear()
        before, began, peak = self._meters(), time.time(), 0
        with (self.folder / "log").open("w") as log:
            process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=log, env=env)
            while process.poll() is None:
                peak = max(peak, _resident_bytes(process))
                time.sleep(0.2)
        seconds = time.time() - began
        assert process.returncode == status, (self.folder / "log").read_text()
        told = {}
        for call in self.receiver.calls:
            report = call.json["data"]
            assert report["causes"][0]["event"] == "checkout", report["summary"]
            told[Scope(report["incident"]["client"], report["incident"]["platform"])] = call.at - began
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
                metrics["document"]["returned"],
            ]
        )


def _resident_bytes(process: psutil.Process) -> int:
    try:
        return sum(each.memory_info().rss for each in (process, *process.children()))
    except psutil.NoSuchProcess:
        return 0


def whole_passes(fleet: Fleet, alerts: list[Anomaly]) -> Timed:
    config = fleet.config("run", alerts)
    run, idle = fleet.run(config), fleet.run(config)
    with prefect_server() as server:
        env = {**server.env, "PREFECT_API_URL": f"{server.url}/api"}
        flow = fleet.timed([sys.executable, "-c", RUN_FLOW, fleet.config("flow", alerts)], env=env)
    assert [len(each.told_after) for each in (run, flow, idle)] == [INCIDENTS, INCIDENTS, 0]
    title = f"{len(SCOPES)} scopes, {INCIDENTS} incidents"
    print_table(
        [title, "Seconds", "Against `run`", "CPU seconds", "MongoDB's", "Peak MB", "Queries", "Events read"],
        [
            [
                name,
                f"{each.seconds:.1f}",
                f"{each.seconds / run.seconds:.2f}x",
                *(f"{seconds:.1f}" for seconds in (each.cpu_seconds, each.mongodb_cpu_seconds)),
                *(f"{figure:,.0f}" for figure in (each.peak_mb, each.queries, each.documents)),
            ]
            for name, each in (("`run`", run), ("The Prefect flow", flow), ("`run`, with nothing new", idle))
        ],
    )
    return run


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


def capacity(run: Timed) -> None:
    """From the measured cost of an event, for traffic spread evenly over the scopes and the day."""
    window = 1e9 / len(SCOPES) / 24 * 3
    with_its_edges = window * 4 / 3
    read = with_its_edges * (1 + np.ceil(weeks_budget(window) / window))
    read += max(lead_up_budget(window), window / 2) + window / 6
    ours, mongodb = (seconds / run.documents * read for seconds in (run.cpu_seconds, run.mongodb_cpu_seconds))
    print(
        f"At 1e9 events a day over {len(SCOPES)} scopes, a 3-hour incident has {window:,.0f} events. Its "
        f"analysis reads {read:,.0f}, in {ours:.1f} CPU seconds of ours and {mongodb:.1f} of MongoDB's.\n"
    )
    print_table(
        ["Incidents open at once", "`every`", "Cores for analysis", "Cores for MongoDB"],
        [
            [count, f"{minutes}m", *(f"{count * seconds / 60 / minutes:.1f}" for seconds in (ours, mongodb))]
            for count, minutes in ((10, 1), (100, 1), (100, 5))
        ],
    )


def main() -> None:
    with Mongo() as mongo, Influx() as influx, Receiver() as receiver, TemporaryDirectory() as folder:
        with MongoClient(mongo.uri) as client:
            alerts = fill(client.fleet)
        fleet = Fleet(Path(folder), mongo, influx, receiver)
        run = whole_passes(fleet, [each for each in alerts if each.scope in SCOPES])
        fairness(fleet, alerts)
    capacity(run)


if __name__ == "__main__":
    main()
