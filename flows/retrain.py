"""The scheduled retraining of each scope's model of visits."""

from datetime import timedelta

from prefect import flow, get_run_logger, task

from markov_rca.flows.common import cancel_missed_runs, with_retries
from markov_rca.pipeline.retrain import can_train, retrain
from markov_rca.reporting.text import visible
from markov_rca.settings.loading import load_settings
from markov_rca.settings.root import Settings


def interval(settings: Settings) -> timedelta | None:
    return settings.hidden_states.every if settings.hidden_states.enabled and can_train() else None


@flow(name="markov-rca-retrain", persist_result=False)
def retrain_flow(config: str) -> None:
    """Learn the kinds of visit of each scope whose model is missing, old or stale.

    Args:
        config: The path of the YAML config, on the machine that runs the flow.
    """
    cancel_missed_runs()
    renew_models(load_settings(config))


@task(name="retrain", **with_retries)
def renew_models(settings: Settings) -> None:
    """A retry does only what is left, since a fresh model is kept."""
    retrain(settings, lambda scope, news: get_run_logger().info("%s", visible(f"{scope}: {news}")))
