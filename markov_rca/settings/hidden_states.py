"""The hidden Markov model of each scope."""

from datetime import timedelta

from pydantic import Field

from markov_rca.settings.base import ConfigSection, Duration


class HiddenStateSettings(ConfigSection):
    enabled: bool = True  # takes effect where the `hmm` extra is installed
    every: Duration = timedelta(days=1)
    renew_after: Duration = timedelta(weeks=1)
    history: Duration = Field(timedelta(weeks=4), le=timedelta(days=366))
    most_kinds: int = Field(5, ge=1, le=12)
    steady_baseline: bool = True  # has no effect, but the configs of 0.1.0 may set it
