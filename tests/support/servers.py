"""Real servers on free loopback ports, each with its data in a temporary folder."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import uuid
from pathlib import Path

import httpx

from tests.support.programs import program, skip_if_quick

__all__ = ["Influx", "Mongo", "Postgres", "Server", "free_port", "program", "wait_until"]

# One for all polling: making a client loads every trusted certificate, which takes longer than a request.
HTTP = httpx.Client(headers={"connection": "close"})


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, seconds=120, what="the condition"):
    """The condition's first true value."""
    deadline = time.monotonic() + seconds
    while True:
        began = time.monotonic()
        if value := condition():
            return value
        if began > deadline:
            raise TimeoutError(f"Waited {seconds} s for {what}")
        # A costly check must leave the cores to what it waits for.
        time.sleep(min(0.05 + 3 * (time.monotonic() - began), 3))


class Server:
    """Subclasses give `command()`. It keeps its port and data across `stop()` and `start()`."""

    stop_signal = signal.SIGTERM

    def __init__(self):
        skip_if_quick()
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.folder = Path(tempfile.mkdtemp(prefix="markov-rca-"))
        self.log = self.folder / "server.log"
        self.process = None
        self.process_options = {}

    def command(self):
        raise NotImplementedError

    def is_ready(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def answers(self, path):
        try:
            return HTTP.get(self.url + path, timeout=5).is_success
        except httpx.TransportError:
            return False

    def start(self):
        with self.log.open("ab") as log:
            command = [str(word) for word in self.command()]
            self.process = subprocess.Popen(
                command, stdout=log, stderr=log, cwd=self.folder, **self.process_options
            )
        wait_until(lambda: self.process.poll() is not None or self.is_ready(), what=type(self).__name__)
        if self.process.poll() is not None:
            raise RuntimeError(f"{type(self).__name__} did not start:\n{self.log.read_text()[-3000:]}")

    def stop(self):
        if self.process and self.process.poll() is None:
            self.process.send_signal(self.stop_signal)
            try:
                self.process.wait(30)
            except subprocess.TimeoutExpired:
                self.process.kill()
                self.process.wait()

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder, ignore_errors=True)


class Mongo(Server):
    def __init__(self, auth=False):
        super().__init__()
        self.uri = f"mongodb://127.0.0.1:{self.port}"
        self.auth = auth

    def command(self):
        return [
            *(program("mongodb"), "--bind_ip", "127.0.0.1", "--nounixsocket", "--port", self.port),
            *("--dbpath", self.folder, "--wiredTigerCacheSizeGB", 2, "--auth" if self.auth else "--noauth"),
        ]


class Influx(Server):
    def __init__(self, http_settings=""):
        """`http_settings` are more lines for the config's [http] section."""
        super().__init__()
        (self.folder / "influxdb.conf").write_text(f"""
            reporting-disabled = true
            reporting-enabled = false
            bind-address = "127.0.0.1:{free_port()}"
            [meta]
            dir = "{self.folder}/meta"
            [data]
            dir = "{self.folder}/data"
            wal-dir = "{self.folder}/wal"
            [monitor]
            store-enabled = false
            [http]
            bind-address = "127.0.0.1:{self.port}"
            {http_settings}
        """)

    def command(self):
        return [program("influxdb"), "run", "-config", self.folder / "influxdb.conf"]

    def is_ready(self):
        return self.answers("/ping")


class Postgres(Server):
    stop_signal = signal.SIGINT

    def __init__(self):
        self.programs = Path(program("postgresql")).resolve().parent
        super().__init__()
        self.url = f"postgresql+psycopg://postgres@127.0.0.1:{self.port}/postgres"
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            shutil.chown(self.folder, "nobody")
            self.process_options = {"user": "nobody"}
        initdb = [self.programs / "initdb", "-D", "data", "-U", "postgres", "-A", "trust", "-E", "UTF8", "-N"]
        subprocess.run(initdb, cwd=self.folder, check=True, capture_output=True, **self.process_options)

    def command(self):
        return [self.programs / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", self.port, "-k", "", "-F"]

    def is_ready(self):
        return self._run("pg_isready").returncode == 0

    def new_database(self):
        name = f"test_{uuid.uuid4().hex}"
        self._run("createdb", name).check_returncode()
        return self.url.removesuffix("postgres") + name

    def _run(self, tool, *words):
        address = ["-h", "127.0.0.1", "-p", str(self.port), "-U", "postgres"]
        return subprocess.run([self.programs / tool, *address, *words], capture_output=True, check=False)
