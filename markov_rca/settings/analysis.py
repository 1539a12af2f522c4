"""How a window is analysed."""

from datetime import timedelta

from markov_rca.settings.base import ConfigSection, Duration
from markov_rca.values import Rank


class AnalysisSettings(ConfigSection):
    session_gap: Duration = timedelta(minutes=30)
    goals: tuple[str, ...] = ()
    rank: Rank = "evidence"
