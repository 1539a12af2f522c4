"""How much a report matters, from the harm that was measured."""

from collections.abc import Iterable, Sequence

from markov_rca.diagnosis.findings import STOPPING, Cause, Change
from markov_rca.values import SEVERITIES, Severity

BADLY_SLOWED_SECONDS = 10  # about when people give up waiting for a page
_IN_THE_LOG_ONLY = ("tracking_lost", "duplicate", "renamed", "bots")


def worst(severities: Iterable[Severity]) -> Severity:
    return max(severities, key=SEVERITIES.index, default="info")


def severity_of(
    causes: Sequence[Cause], changes: Sequence[Change], has_unexplained_fall: bool, is_quiet_day: bool
) -> Severity:
    goals = {each.event for each in changes if each.is_goal}
    unnamed = (impact for cause in causes if cause.kind == "other" for impact in cause.impact)
    if fallen_goals(causes, changes, is_quiet_day) or any(
        each.event in goals and each.is_real and each.high < 0 for each in unnamed
    ):
        return "critical"
    harms = list(map(harm_of, causes))
    if goals and all(each.observed > each.high for each in changes if each.is_goal):
        # A crowd that only looks lowers every rate, so it takes more than that to say that users are stopped.
        is_mild = [each.kind in STOPPING and (each.strength or 1) < 0.75 for each in causes]
        harms = ["warning" if mild else harm for harm, mild in zip(harms, is_mild, strict=True)]
    return worst([*harms, "warning" if has_unexplained_fall else "info"])


def harm_of(cause: Cause) -> Severity:
    """What the cause shows by itself."""
    if cause.kind == "slow":
        return "critical" if cause.delay is None or cause.delay >= BADLY_SLOWED_SECONDS else "warning"
    if cause.kind in STOPPING:  # unless users get past it
        return "warning" if cause.impact and not any(each.is_real for each in cause.impact) else "critical"
    if cause.kind == "data_gap":
        return "critical"
    is_a_fall = any(each.is_real and each.high < 0 for each in cause.impact)
    return "warning" if cause.kind in _IN_THE_LOG_ONLY or is_a_fall else "info"


def fallen_goals(
    causes: Sequence[Cause], changes: Sequence[Change], is_quiet_day: bool = False
) -> list[Change]:
    """Those that are clearly down, even with the events that only the log, or a holiday, has lost."""
    excused = [
        each
        for cause in causes
        for each in cause.impact
        if not each.is_real or (is_quiet_day and cause.kind == "traffic")
    ]

    def count(goal: Change) -> float:
        return goal.observed - sum(min(each.change, 0) for each in excused if each.event == goal.event)

    return [each for each in changes if each.is_goal and count(each) < each.low]
