"""Finding or fetching the real programs that tests and benchmarks run.

`python -m tests.support.programs` fetches the missing ones from conda-forge and Debian.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

# Under root, PostgreSQL runs as `nobody`, who may not be able to read the checkout.
TOOLS = Path("/var/cache/markov-rca") if os.geteuid() == 0 else Path(__file__).resolve().parents[2] / ".tools"

# name: (executable, where it comes from, package)
PROGRAMS = {
    "mongodb": ("mongod", "conda-forge", "mongodb"),
    "postgresql": ("initdb", "conda-forge", "postgresql"),
    "docker-compose": ("docker-compose", "conda-forge", "docker-compose"),
    "influxdb": ("influxd", "debian", "influxdb"),
    "alertmanager": ("prometheus-alertmanager", "debian", "prometheus-alertmanager"),
    "gnumeric": ("ssconvert", "debian, installed", "gnumeric"),
    "chromium": ("chromium-headless-shell", "debian, installed", "chromium-headless-shell"),
}


def skip_if_quick():
    if os.environ.get("QUICK_TESTS"):
        pytest.skip("`make quick` starts no server and no command")


def find(name):
    folders = [TOOLS / name / "bin", TOOLS / name / "usr/bin", os.environ["PATH"]]
    return shutil.which(PROGRAMS[name][0], path=os.pathsep.join(map(str, folders)))


def program(name):
    """The program's path. Without it a test is skipped, or fails under CI=true."""
    skip_if_quick()
    if path := find(name):
        return path
    reason = f"{PROGRAMS[name][0]} is not installed, and `make test` could not fetch it ({PROGRAMS[name][1]})"
    if os.environ.get("CI") == "true":
        pytest.fail(reason)
    pytest.skip(reason)


def fetch(name):
    _, origin, package = PROGRAMS[name]
    if origin == "conda-forge":
        conda = next(filter(shutil.which, ["micromamba", "mamba", "conda"]), "micromamba")
        channel = ["--override-channels", "-c", "conda-forge"]
        subprocess.run([conda, "create", "-qy", "-p", TOOLS / name, *channel, package], check=True)
    elif origin == "debian":
        # Unpacked and not installed, so that no service starts.
        with tempfile.TemporaryDirectory() as folder:
            subprocess.run(["apt-get", "-qq", "download", package], cwd=folder, check=True)
            subprocess.run(["dpkg", "-x", next(Path(folder).glob("*.deb")), TOOLS / name], check=True)
    else:
        subprocess.run(["apt-get", "-qqy", "--no-install-recommends", "install", package], check=True)


def fetch_missing():
    missing = [name for name in PROGRAMS if not find(name)]
    TOOLS.mkdir(exist_ok=True)
    if missing and shutil.which("apt-get") and os.geteuid() == 0:
        subprocess.run(["apt-get", "-qq", "update"], check=False)
    for name in missing:
        print(f"Fetching {name}", file=sys.stderr)
        try:
            fetch(name)
        except (OSError, subprocess.CalledProcessError) as error:
            print(f"Could not fetch {name}, so its tests will be skipped: {error}", file=sys.stderr)


if __name__ == "__main__":
    fetch_missing()
