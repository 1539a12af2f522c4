"""The scheduled detection of anomalies, for the passes to analyse."""

from contextlib import closing
from datetime import timedelta

from prefect import flow, get_run_logger, task

from markov_rca.flows.common import cancel_missed_runs, with_retries
from markov_rca.pipeline.detect import detect_and_write
from markov_rca.pipeline.executors import cache_for
from markov_rca.pipeline.schedule import RunOptions
from markov_rca.settings.loading import load_settings
from markov_rca.settings.root import Settings
from markov_rca.sources.opening import open_events
from markov_rca.times import parse_range


def interval(settings: Settings) -> timedelta | None:
    return settings.detection.every


@flow(name="markov-rca-detect", persist_result=False)
def detect_flow(config: str, since: str | None = None, until: str | None = None) -> None:
    """Find anomalies in the events, and write them to InfluxDB, or to the store where there is none.

    Args:
        config: The path of the YAML config, on the machine that runs the flow.
        since: The start of a range to look at. By default, each scope goes on from the last run.
        until: The end of that range.
    """
    if since is None and until is None:
        cancel_missed_runs()
    write_detected(load_settings(config), since, until)


@task(name="detect", **with_retries)
def write_detected(settings: Settings, since: str | None, until: str | None) -> None:
    """A retry does only the scopes that failed."""
    options = RunOptions(*parse_range(since, until, settings.zone))
    with closing(open_events(settings.events, settings.zone, cache_for(settings, options))) as events:
        anomalies, outcome = detect_and_write(settings, events, options.since, options.until)
    get_run_logger().info("Anomalies written: %d", len(anomalies))
    outcome.raise_for_failures()
