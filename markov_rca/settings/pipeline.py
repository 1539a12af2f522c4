"""How passes run."""

import os
from datetime import timedelta

from pydantic import Field

from markov_rca.incidents import LONGEST_INCIDENT
from markov_rca.settings.base import ConfigPath, Duration, SecretSection
from markov_rca.settings.notify import WebAddress


class PipelineSettings(SecretSection):
    every: Duration = timedelta(minutes=1)
    look_back: Duration = timedelta(hours=24)
    catch_up: Duration | None = None  # none: however old
    retention: Duration | None = None  # none: for ever
    longest_incident: Duration = Field(LONGEST_INCIDENT, le=timedelta(weeks=1))
    # One more than the cores, since each waits for the source part of the time.
    workers: int = Field(default_factory=lambda: min((os.cpu_count() or 1) + 1, 8), ge=1, le=256)
    lease: Duration = timedelta(seconds=10)
    cache_folder: ConfigPath | None = None  # none: in the user's own
    cache_mb: int = Field(2000, ge=0)
    dask_scheduler: str | None = None
    heartbeat_url: WebAddress | None = None  # called after each good pass
