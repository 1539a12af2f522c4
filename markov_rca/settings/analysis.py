"""How a window is analysed."""

from datetime import timedelta
from typing import Literal

from markov_rca.settings.base import ConfigSection, Duration


class AnalysisSettings(ConfigSection):
    session_gap: Duration = timedelta(minutes=30)
    goals: tuple[str, ...] = ()
    rank: Literal["evidence", "delta"] = "evidence"
