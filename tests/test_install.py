"""The project as users get it: with only its declared dependencies, and run outside the checkout."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.orchestration import Service, prefect_records
from tests.support.servers import wait_until

ROOT = Path(__file__).parents[1]
UV = shutil.which("uv") or ROOT / ".tools/uv/bin/uv"


def call(*words, **options):
    done = subprocess.run(words, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    """Both origins share it, so that the dependencies are compiled once."""
    folder = tmp_path_factory.mktemp("environment")
    call(UV, "venv", "--python", sys.executable, folder)
    return folder


def install(package, environment, folder):
    versions = folder / "versions.txt"
    call(UV, "export", "--frozen", "--no-dev", "--no-emit-project", "--no-hashes", "-o", versions, cwd=ROOT)
    call(UV, "pip", "uninstall", "--python", environment, "markov-rca", cwd=folder)
    call(UV, "pip", "install", "--python", environment, "--constraints", versions, package, cwd=folder)
    return environment / "bin/markov-rca"


def test_a_copy_from_git_has_every_file_of_the_package(tmp_path, environment):
    command = install(f"git+{ROOT.as_uri()}", environment, tmp_path)
    assert "analyze" in call(command, "--help", cwd=tmp_path)
    (package,) = environment.glob("lib/*/site-packages/markov_rca")
    committed = call("git", "ls-tree", "-r", "--name-only", "HEAD", "markov_rca", "flows", cwd=ROOT).split()
    assert [name for name in committed if not (package / name.removeprefix("markov_rca/")).exists()] == []


def test_a_wheel_runs_demo_run_and_serve(tmp_path, prefect, environment):
    call(UV, "build", "--out-dir", tmp_path / "dist", ROOT)
    (wheel,) = (tmp_path / "dist").glob("*.whl")
    command, config = install(wheel, environment, tmp_path), tmp_path / "markov-rca-demo/config.yaml"

    call(command, "demo", "--output", "demo.html", cwd=tmp_path)
    assert "<svg" in (tmp_path / "demo.html").read_text()
    alerts = config.with_name("anomalies.csv")  # the demo has analysed them all, and one will do for the rest
    header, *rows = alerts.read_text().splitlines(keepends=True)
    alerts.write_text(header + "".join(row for row in rows if row.startswith("book-shop,web")))
    fresh_store = {**os.environ, "MARKOV_RCA_STORE": "sqlite:///run.db"}
    reports = json.loads(call(command, "run", "-c", config, "-f", "json", cwd=tmp_path, env=fresh_store))
    assert len(reports) == 1

    finished = {
        "deployments": {"name": {"any_": ["wheel"]}},
        "flow_runs": {"state": {"type": {"any_": ["COMPLETED", "FAILED", "CRASHED"]}}},
    }
    env = {"PREFECT_API_URL": f"{prefect.url}/api", "MARKOV_RCA_STORE": "sqlite:///serve.db"}
    with Service(command, "serve", "--config", config, "--name", "wheel", env=env):
        runs = wait_until(lambda: prefect_records(prefect.url, "flow_runs", **finished), 240)
    assert runs[0]["state"]["type"] == "COMPLETED", runs[0]["state"]["message"]
    served = call(command, "reports", "list", "-c", config, "-f", "json", env={**os.environ, **env})
    assert len(json.loads(served)) == 1
