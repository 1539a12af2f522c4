"""The built-in anomaly detector."""

from datetime import timedelta
from typing import Literal

from pydantic import Field, field_validator

from markov_rca.settings.base import ConfigSection, Duration

_STEP_MINUTES = (5, 10, 15, 20, 30, 60)


class DetectionSettings(ConfigSection):
    detector: Literal["seasonal", "prophet"] = "seasonal"
    step: Duration = timedelta(hours=1)
    sensitivity: Literal["low", "normal", "high"] = "normal"
    accept_after: Duration = Field(timedelta(days=4), le=timedelta(days=7))
    delay: Duration = timedelta()  # the least lag to allow for, whatever has been learned
    every: Duration | None = None  # `serve` runs the detection flow this often; none: not at all

    @field_validator("step")
    @classmethod
    def _divides_the_hour(cls, step: timedelta) -> timedelta:
        if step / timedelta(minutes=1) not in _STEP_MINUTES:
            raise ValueError("choose 5m, 10m, 15m, 20m, 30m or 1h")
        return step
