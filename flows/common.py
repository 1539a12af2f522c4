"""What the flows' tasks share."""

import logging
from datetime import UTC, datetime
from typing import Any

from prefect import get_client
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.filters import DeploymentFilter, FlowRunFilter
from prefect.runtime import deployment
from prefect.states import Cancelled, State

from markov_rca.errors import MarkovRcaError, TransientError


def cancel_missed_runs() -> None:
    """After downtime every missed run is due at once. This one does the work of all."""
    if not deployment.id:
        return
    ours = DeploymentFilter.model_validate({"id": {"any_": [deployment.id]}})
    overdue = FlowRunFilter.model_validate(
        {"state": {"type": {"any_": ["SCHEDULED"]}}, "expected_start_time": {"before_": datetime.now(UTC)}}
    )
    with get_client(sync_client=True) as client:
        for run in client.read_flow_runs(deployment_filter=ours, flow_run_filter=overdue):
            if run.auto_scheduled:  # one that a person asked for may have other parameters
                client.set_flow_run_state(run.id, Cancelled(message="Missed: another run does its work."))


def _is_transient(_task: Any, _run: Any, state: State[Any]) -> bool:
    return isinstance(state.result(raise_on_failure=False), TransientError)


def _without_traceback(record: logging.LogRecord) -> bool:
    """Our own errors name the cause and the fix, which a traceback would only bury."""
    if record.exc_info and isinstance(record.exc_info[1], MarkovRcaError):
        record.exc_info = None
    return True


for _name in ("prefect.task_runs", "prefect.flow_runs"):
    logging.getLogger(_name).addFilter(_without_traceback)

# The store is the only record of what is done, so Prefect neither hashes inputs nor keeps results.
uncached: dict[str, Any] = {"cache_policy": NO_CACHE, "persist_result": False}
with_retries: dict[str, Any] = {
    **uncached,
    "retries": 2,
    "retry_delay_seconds": [5, 15],
    "retry_condition_fn": _is_transient,
}
