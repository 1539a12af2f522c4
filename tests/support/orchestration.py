"""A real Prefect server, a real Dask cluster, and commands that run until they are stopped."""

import os
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.support.servers import HTTP, Server, free_port

BIN = Path(sys.executable).parent


class Service(Server):
    """Any command, with `{port}` for a free port. It is ready when `health`, a path on that port, answers."""

    def __init__(self, *words, env=None, health=None):
        super().__init__()
        self.words, self.health = words, health
        outside = {name: value for name, value in os.environ.items() if not name.startswith("PREFECT_API")}
        self.env = {**outside, "PREFECT_HOME": str(self.folder / "prefect"), **(env or {})}
        self.process_options = {"env": self.env}

    def command(self):
        program, *rest = (str(word).replace("{port}", str(self.port)) for word in self.words)
        return [BIN / program, *rest]

    def is_ready(self):
        return self.health is None or self.answers(self.health)


def prefect_server():
    words = ("prefect", "server", "start", "--host", "127.0.0.1", "--port", "{port}", "--no-ui")
    return Service(*words, health="/api/health")


def prefect_records(address, kind, auth=None, **filters):
    """All the flow_runs, task_runs, artifacts, logs or deployments of the server at that address."""
    return (
        HTTP.post(f"{address}/api/{kind}/filter", json=filters, auth=auth, timeout=60)
        .raise_for_status()
        .json()
    )


@contextmanager
def dask_cluster(workers=2):
    """Yields the scheduler's address and the workers."""
    quiet = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:{port}")
    port = free_port()
    address = f"tcp://127.0.0.1:{port}"
    worker = ("dask", "worker", address, "--nthreads", 1, "--no-nanny", *quiet)
    with ExitStack() as stack:
        stack.enter_context(Service("dask", "scheduler", "--port", port, *quiet, health="/health"))
        yield address, [stack.enter_context(Service(*worker, health="/health")) for _ in range(workers)]
