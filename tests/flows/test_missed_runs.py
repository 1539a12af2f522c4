import uuid
from datetime import UTC, datetime, timedelta

from prefect.client.base import PrefectHttpxSyncClient
from prefect.settings import PREFECT_API_URL, temporary_settings

from markov_rca.flows.common import cancel_missed_runs
from tests.support.orchestration import prefect_records


def test_a_run_cancels_those_that_were_missed_and_no_others(prefect, monkeypatch):
    name, now = uuid.uuid4().hex, datetime.now(UTC)
    # It tries again when the server answers that its database is busy.
    with PrefectHttpxSyncClient(base_url=f"{prefect.url}/api", timeout=60) as api:

        def post(path, **body):
            return api.post(path, json=body).raise_for_status().json()

        schedules = [{"schedule": {"interval": 60}, "active": True}]
        ours = post(
            "/deployments/", name=name, flow_id=post("/flows/", name=name)["id"], schedules=schedules
        )["id"]
        downtime = {"start_time": now - timedelta(minutes=10), "end_time": now + timedelta(minutes=5)}
        post(f"/deployments/{ours}/schedule", **{k: v.isoformat() for k, v in downtime.items()}, min_runs=15)
        by_hand = post(f"/deployments/{ours}/create_flow_run")["id"]

        monkeypatch.setenv("PREFECT__RUNTIME__DEPLOYMENT__ID", ours)
        with temporary_settings({PREFECT_API_URL: f"{prefect.url}/api"}):
            cancel_missed_runs()
        runs = prefect_records(prefect.url, "flow_runs", deployments={"id": {"any_": [ours]}})
        api.delete(f"/deployments/{ours}")
    cancelled = {run["id"]: run["expected_start_time"] for run in runs if run["state_type"] == "CANCELLED"}
    assert len(cancelled) in (10, 11)
    assert max(map(datetime.fromisoformat, cancelled.values())) < datetime.now(UTC)
    assert by_hand not in cancelled
