"""A Dask cluster as the executor. Its workers read the events themselves, and send back only reports."""

from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import partial

from markov_rca.errors import InputError, MarkovRcaError
from markov_rca.pipeline.executors import Executor, Job, JobResult, do_job
from markov_rca.pipeline.outcome import OutageError

try:
    import distributed
except ImportError:
    raise InputError("pipeline.dask_scheduler needs the `dask` extra: install markov-rca[dask].") from None

CONNECT_SECONDS = 10
WORKERS_RETURN_SECONDS = 30


@contextmanager
def dask_workers(address: str, prefect_task: Callable[[Job], JobResult] | None = None) -> Iterator[Executor]:
    """With `prefect_task`, each job is a task run of the flow."""
    connect = distributed.Client
    if prefect_task:
        from prefect_dask import PrefectDaskClient as connect
    try:
        client = connect(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except OSError:
        raise OutageError(
            f"The Dask scheduler at {address} does not answer: start it, or correct pipeline.dask_scheduler."
        ) from None
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"pipeline.dask_scheduler cannot be used: {error}") from None
    with client:
        _wait_for_a_worker(client, CONNECT_SECONDS)
        # One more than the cluster runs at once, so that a worker's next job is waiting for it.
        yield Executor(sum(client.nthreads().values()) + 1, partial(_do, client, prefect_task or do_job))


def _do(client: distributed.Client, work: Callable[[Job], JobResult], job: Job) -> JobResult:
    try:
        future = client.submit(work, job, pure=False)
        while True:  # Dask gives a dead worker's job to another, but would wait for ever if none is left
            with suppress(TimeoutError):
                result: JobResult = future.result(timeout=5)
                return result
            _wait_for_a_worker(client, WORKERS_RETURN_SECONDS)
    except distributed.KilledWorker:
        raise MarkovRcaError(
            "Each Dask worker that took the incident died, most likely for lack of memory."
        ) from None
    except CancelledError, OSError, distributed.client.ClosedClientError:
        raise OutageError("The connection to the Dask scheduler was lost: see its log.") from None


def _wait_for_a_worker(client: distributed.Client, seconds: int) -> None:
    try:
        client.wait_for_workers(1, timeout=seconds)
    except TimeoutError:
        raise OutageError("The Dask cluster has no workers: start some with `dask worker`.") from None
