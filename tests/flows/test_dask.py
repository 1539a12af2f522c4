"""A real `dask scheduler` and two `dask worker` processes."""

import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from markov_rca.pipeline.run import run_pass
from markov_rca.store.database import open_store
from markov_rca.store.reports import load_report
from tests.support.orchestration import BIN, dask_cluster, prefect_records
from tests.support.servers import free_port, wait_until
from tests.support.site import Site

distributed = pytest.importorskip("distributed")
cluster = pytest.importorskip("markov_rca.pipeline.cluster")

BACKFILL = (
    "import sys; from markov_rca.flows.passes import backfill_flow; backfill_flow(sys.argv[1], '2026-01-01')"
)


@pytest.fixture
def site(tmp_path):
    site = Site(tmp_path)
    for hour in range(2, 18, 2):
        site.alert("checkout", hour, hour + 1)
    return site


def kill_a_busy_worker(address, workers):
    with distributed.Client(address, set_as_default=False) as client:
        busy = wait_until(lambda: [worker for worker, jobs in client.processing().items() if jobs])[0]
    next(each for each in workers if busy in each.log.read_text()).process.kill()


def test_a_flow_on_dask_gives_the_single_process_reports_although_a_worker_is_killed(site, prefect):
    alone = site.run()
    with dask_cluster() as (address, workers):
        site.configure(store="sqlite:///dask.db", pipeline={"dask_scheduler": address})
        env = {**prefect.env, "PREFECT_API_URL": f"{prefect.url}/api"}
        with subprocess.Popen([BIN / "python", "-c", BACKFILL, site.config], env=env) as flow:
            kill_a_busy_worker(address, workers)
        assert flow.returncode == 0
        tasks = {"task_runs": {"name": {"any_": [f"analyse {each.incident.id}" for each in alone]}}}
        wait_until(lambda: len(prefect_records(prefect.url, "task_runs", **tasks)) >= len(alone))
    with open_store(site.settings.store) as store, store.reading() as connection:
        assert [load_report(connection, each.incident.id) for each in alone] == alone


def test_a_pass_spreads_over_the_workers_and_one_failure_is_one_scope_s(site):
    alone = site.run()
    site.alert("checkout", 2, 3, client="zenith")
    with dask_cluster() as (address, _), distributed.Client(address, set_as_default=False) as client:
        site.configure(store="sqlite:///dask.db", pipeline={"dask_scheduler": address})
        outcome = run_pass(site.settings)
        assert [
            count > 0 for count in client.run(lambda dask_worker: dask_worker.state.executed_count).values()
        ] == [True] * 2
    assert outcome.reports == alone
    assert [str(each.scope) for each in outcome.failures] == ["zenith/web"]


def test_a_cluster_that_loses_every_worker_fails_the_pass_and_loses_no_incident(site, monkeypatch):
    monkeypatch.setattr(cluster, "WORKERS_RETURN_SECONDS", 1)
    with dask_cluster(workers=1) as (address, workers), ThreadPoolExecutor(1) as pool:
        site.configure(pipeline={"dask_scheduler": address})
        running = pool.submit(run_pass, site.settings)
        kill_a_busy_worker(address, workers)
        assert running.result().failure_lines == [
            "The Dask cluster has no workers: start some with `dask worker`."
        ]
    site.configure(pipeline={})
    site.run()
    assert len(site.stored()) == 8


def test_a_scheduler_that_is_down_is_named(site, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 1)
    site.configure(pipeline={"dask_scheduler": f"tcp://127.0.0.1:{free_port()}"})
    outcome = run_pass(site.settings)
    assert outcome.may_pass
    assert "does not answer" in outcome.failure_lines[0]
