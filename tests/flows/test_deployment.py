"""docker-compose.yml and prefect.yaml. No container runs: our services' commands run natively instead."""

import json
import os
import re
import shutil
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest
from pymongo import MongoClient

from tests.support.cli import markov_rca
from tests.support.orchestration import BIN, Service, prefect_records
from tests.support.servers import Influx, Mongo, free_port, program, wait_until
from tests.support.site import Site

ROOT = Path(__file__).parents[2]
SECRETS = {
    name: f"secret{number}0123456789abcdef"
    for number, name in enumerate(re.findall(r"^(\w+)=$", (ROOT / ".env.example").read_text(), re.MULTILINE))
}


def compose_config(**env):
    words = ["--env-file", ROOT / ".env.example", "--profile", "*", "config", "--format", "json"]
    command = [program("docker-compose"), "-f", ROOT / "docker-compose.yml", *words]
    return subprocess.run(command, env={"PATH": os.environ["PATH"], **env}, capture_output=True, text=True)


@pytest.fixture(scope="module")
def services():
    done = compose_config(**SECRETS, DASK_SCHEDULER="tcp://dask-scheduler:8786")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["services"]


@pytest.mark.parametrize("secret", SECRETS)
def test_no_secret_has_a_default(secret):
    done = compose_config(**{**SECRETS, secret: ""})
    assert done.returncode != 0
    assert secret in done.stderr


def test_tags_are_pinned_ports_are_loopback_and_what_keeps_running_has_a_health_check(services):
    images = [each["image"] for each in services.values() if "build" not in each]
    images += re.findall(r"^FROM (\S+)", (ROOT / "Dockerfile").read_text(), re.MULTILINE)
    assert all(re.search(r":\d+\.\d+\.\d+", image) for image in images)
    assert {port["host_ip"] for each in services.values() for port in each.get("ports", ())} == {"127.0.0.1"}
    assert all("healthcheck" in each for each in services.values() if each["restart"] != "no")


class NativeStack:
    """The compose file's services, with its hosts, ports and paths swapped for free local ones."""

    def __init__(self, services, folder, mongo, influx):
        self.services = services
        self.ports = {port: free_port() for port in (4200, 8080, 8501, 8786, 8787, 8790, 8791)}
        self.ports |= {27017: mongo.port, 8086: influx.port}
        self.config = folder / "config.yaml"
        self._swaps = {"/etc/markov-rca": folder, "/data": folder, "/tmp": folder, "0.0.0.0": "127.0.0.1"}
        self._swaps |= {f"{host}:": "127.0.0.1:" for host in services}
        self._swaps |= {str(inside): outside for inside, outside in self.ports.items()}
        self.config.write_text(self.local((ROOT / "config/compose.yaml").read_text()))

    def local(self, text):
        # A host is known by the port after it, and a secret's digits are not a port.
        words = "|".join(
            re.escape(word) + (r"(?=\d)" if word.endswith(":") else r"\b") for word in self._swaps
        )
        return re.sub(words, lambda found: str(self._swaps[found[0]]), text)

    def service(self, name):
        given = self.services[name]
        env = {key: self.local(value) for key, value in given.get("environment", {}).items()}
        service = Service(*map(self.local, given["command"]), env=env)
        if "healthcheck" in given:
            check = [self.local(word) for word in given["healthcheck"]["test"][1:]]
            service.is_ready = lambda: subprocess.run(check, capture_output=True).returncode == 0
        else:
            service.is_ready = lambda: True
        return service

    def run_to_its_end(self, name):
        service = self.service(name)
        done = subprocess.run(service.command(), env=service.env, capture_output=True, text=True)
        shutil.rmtree(service.folder)
        assert done.returncode == 0, done.stderr


@pytest.mark.timeout(1200)
def test_the_services_commands_take_the_demo_data_to_reports(services, tmp_path):
    pytest.importorskip("prefect_dask")
    with ExitStack() as running:
        mongo, influx = running.enter_context(Mongo(auth=True)), running.enter_context(Influx())
        with MongoClient(mongo.uri) as first:
            first.admin.command("createUser", "root", pwd=SECRETS["MONGO_ROOT_PASSWORD"], roles=["root"])
        with MongoClient(mongo.uri, username="root", password=SECRETS["MONGO_ROOT_PASSWORD"]) as root:
            reader = {"pwd": SECRETS["MONGO_READER_PASSWORD"], "roles": ["readAnyDatabase"]}
            root.admin.command("createUser", "markov_rca", **reader)

        stack = NativeStack(services, tmp_path, mongo, influx)
        stack.run_to_its_end("demo-files")
        stack.run_to_its_end("demo")
        for name in ("prefect", "dask-scheduler", "dask-worker", "pipeline", "listen", "dashboard"):
            running.enter_context(stack.service(name))

        def records(kind, **filters):
            address = f"http://127.0.0.1:{stack.ports[4200]}"
            return prefect_records(address, kind, ("admin", SECRETS["PREFECT_PASSWORD"]), **filters)

        def summaries(config):
            listed = markov_rca("reports", "list", "--config", config, "--format", "json")
            found = [(each["incident"], each["verdict"]) for each in json.loads(listed.stdout)]
            # One with no alert takes its id from whichever scope with its fault was analysed first.
            return sorted(
                (own["client"], own["platform"], own["id"] * bool(own["anomalies"]), verdict)
                for own, verdict in found
            )

        expected = summaries(tmp_path / "demo/config.yaml")
        wait_until(lambda: summaries(stack.config) == expected, 500, "the demo's reports")
        kept = json.dumps(
            [records(kind) for kind in ("flow_runs", "task_runs", "logs", "deployments", "artifacts")]
        )
        assert "markov-rca-pass" in kept
        assert not any(secret in kept for secret in SECRETS.values())


def test_mongodb_is_kept_from_the_allocator_that_crashes_on_some_kernels(services):
    assert services["mongodb"]["environment"]["GLIBC_TUNABLES"] == "glibc.pthread.rseq=1"


def test_prefect_yaml_deploys_to_a_work_pool_whose_worker_runs_a_backfill(prefect, tmp_path):
    site = Site(tmp_path)
    site.alert("checkout", 14, 17)
    shutil.copy(ROOT / "prefect.yaml", tmp_path)

    def run(*words):
        env = {**prefect.env, "PREFECT_API_URL": f"{prefect.url}/api"}
        command = [BIN / "prefect", "--no-prompt", *words]
        done = subprocess.run(command, env=env, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout + done.stderr

    run("work-pool", "create", "markov-rca", "--type", "process")
    run("deploy", "--all")
    limits = {
        each["name"]: each["global_concurrency_limit"] for each in prefect_records(prefect.url, "deployments")
    }
    assert (limits["pass"]["limit"], limits["backfill"]) == (5, None)
    run("deployment", "schedule", "clear", "-y", "markov-rca-pass/pass")
    run(
        "deployment",
        "run",
        "markov-rca-backfill/backfill",
        "-p",
        f"config={site.config}",
        "-p",
        "since=2026-06-01",
    )
    output = run("worker", "start", "--pool", "markov-rca", "--run-once")
    assert len(site.stored()) == 1, output
