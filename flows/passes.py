"""The scheduled pass and the backfill."""

from contextlib import AbstractContextManager
from typing import Any

from prefect import flow, get_client, get_run_logger, task
from prefect.artifacts import create_markdown_artifact
from prefect.client.schemas.filters import ArtifactFilter
from prefect.client.schemas.sorting import ArtifactSort

from markov_rca.flows.common import cancel_missed_runs, uncached, with_retries
from markov_rca.pipeline.executors import Executor, Job, JobResult, do_job
from markov_rca.pipeline.run import choose_executor, run_pass
from markov_rca.reporting.report import Report
from markov_rca.reporting.text import markdown_text, visible
from markov_rca.settings.loading import load_settings
from markov_rca.settings.root import Settings
from markov_rca.sources.base import EventSource
from markov_rca.times import parse_range
lazy from markov_rca.pipeline.cluster import dask_workers


@flow(name="markov-rca-pass", persist_result=False)
def pass_flow(config: str) -> None:
    """Read the new anomalies, analyse their incidents, store the reports and notify.

    Args:
        config: The path of the YAML config, on the machine that runs the flow.
    """
    cancel_missed_runs()
    settings = load_settings(config)
    # A first pass may find years of history. Each run does its share, so that runs do not pile up.
    read_analyse_and_notify(settings, history_budget=settings.pipeline.every)


@flow(name="markov-rca-backfill", persist_result=False)
def backfill_flow(
    config: str, since: str, until: str | None = None, again: bool = False, notify: bool = False
) -> None:
    """Analyse and store the incidents of a past range.

    Args:
        config: The path of the YAML config, on the machine that runs the flow.
        since: The start of the range, such as 2026-06-01. A time with no zone is in the config's.
        until: Its end. By default, now.
        again: Also redo incidents that have a report.
        notify: Send messages, however old the incident. Otherwise nobody is notified.
    """
    settings = load_settings(config)
    first, last = parse_range(since, until or None, settings.zone)
    mode = "history" if notify else "quiet"
    read_analyse_and_notify(settings, since=first, until=last, mode=mode, again=again)


@task(name="pass", **with_retries)
def read_analyse_and_notify(settings: Settings, **options: Any) -> None:
    """A retry does only what is left, since the store knows what is done."""
    outcome = run_pass(settings, open_executor=_open_executor, on_report=_publish, **options)
    for warning in outcome.warnings:
        get_run_logger().warning("%s", warning)
    outcome.raise_for_failures()


@task(name="analyse", task_run_name="analyse {job.request.incident_id}", **uncached)
def analyse_incident(job: Job) -> JobResult:
    return do_job(job)


def _open_executor(
    settings: Settings, events: EventSource, analyses: int
) -> AbstractContextManager[Executor]:
    if not settings.pipeline.dask_scheduler:
        return choose_executor(settings, events, analyses)
    return dask_workers(settings.pipeline.dask_scheduler, prefect_task=analyse_incident)


def _publish(report: Report) -> None:
    incident = report.incident
    title = visible(f"{incident.client}/{incident.platform}: {report.summary}")
    get_run_logger().info("Stored %s, %s", incident.id, title)
    try:
        create_markdown_artifact(report.to_markdown(), key := f"incident-{incident.id}", markdown_text(title))
        _delete_earlier_versions(key)
    except Exception as error:  # the report is stored, and the other incidents matter more than its copy
        get_run_logger().warning("No artifact for %s: %s", incident.id, type(error).__name__)


def _delete_earlier_versions(key: str) -> None:
    """An open incident would leave one for every pass."""
    of_key = ArtifactFilter.model_validate({"key": {"any_": [key]}})
    with get_client(sync_client=True) as client:
        for each in client.read_artifacts(artifact_filter=of_key, sort=ArtifactSort.CREATED_DESC, offset=1):
            client.delete_artifact(each.id)
