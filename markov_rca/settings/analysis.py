"""How a window is analysed."""

from datetime import timedelta

from pydantic import Field

from markov_rca.settings.base import ConfigSection, Duration
from markov_rca.values import Rank


class AnalysisSettings(ConfigSection):
    session_gap: Duration = timedelta(minutes=30)
    goals: tuple[str, ...] = ()
    value: str | None = None  # the field of a goal event that holds its worth in money
    examples: int = Field(0, ge=0, le=20)  # how many ids of affected users a cause gives
    example_url: str | None = Field(None, pattern=r"^https?://\S*\{id\}\S*$")  # where each of those ids leads
    rank: Rank = "evidence"
