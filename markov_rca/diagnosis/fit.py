"""One fault in one subgroup, with its score and its timing."""

from dataclasses import dataclass

import numpy as np

from markov_rca.diagnosis import constants
from markov_rca.diagnosis.changepoint import Timing
from markov_rca.diagnosis.effects import Effect
from markov_rca.diagnosis.faults import FaultModel
from markov_rca.diagnosis.likelihood import Likelihood
from markov_rca.diagnosis.null_model import NullModel, Totals
from markov_rca.diagnosis.subgroups import Subgroup

_MAY_BE_OLD = 0.15  # a probability
_THROUGHOUT = Timing("step", 0, None, 0, 0)


@dataclass(frozen=True)
class Fit:
    effect: Effect
    subgroup: Subgroup
    null: NullModel
    totals: Totals
    likelihood: Likelihood
    score: float  # the log of the odds for it against no fault
    timing: Timing = _THROUGHOUT
    is_undated: bool = False  # it is older than the lead-up
    examples: tuple[int, ...] = ()  # sessions that it hit
    by_session: float = np.inf  # the log Bayes factor with each session as one observation

    @property
    def fault(self) -> FaultModel:
        return self.effect.fault

    @property
    def hits(self) -> float:
        """Of the window's sampled sessions."""
        return self.likelihood.strength * self.totals.expected[0, self.effect.anchor] * self.effect.hit_share

    @property
    def is_solid(self) -> bool:
        return self.score >= constants.SOLID_SCORE

    @property
    def may_be_old(self) -> bool:
        """With no day before, a change from the first minute on may be any release since last week."""
        return not self.null.sessions.has_day_before and self.timing.older > _MAY_BE_OLD

    @property
    def is_among_controls(self) -> bool:
        return self.timing.onset < -constants.LATEST_ALERT_MINUTES

    @property
    def is_preexisting(self) -> bool:
        return self.is_undated or self.timing.onset < -constants.PREEXISTING_MINUTES
