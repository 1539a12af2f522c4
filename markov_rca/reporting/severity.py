"""How much a report matters, from the harm that was measured."""

from collections.abc import Iterable

from markov_rca.diagnosis.findings import Cause
from markov_rca.values import SEVERITIES, Severity

_STOPS_USERS = ("blocked", "broken_link", "dead_end", "error")
_IN_THE_LOG_ONLY = ("tracking_lost", "duplicate", "renamed", "bots")


def worst(severities: Iterable[Severity]) -> Severity:
    return max(severities, key=SEVERITIES.index, default="info")


def severity_of(causes: Iterable[Cause]) -> Severity:
    return worst(map(harm_of, causes))


def harm_of(cause: Cause) -> Severity:
    if cause.kind in (*_STOPS_USERS, "data_gap", "slow"):
        return "critical"
    is_a_fall = any(each.is_real and each.high < 0 for each in cause.impact)
    return "warning" if cause.kind in _IN_THE_LOG_ONLY or is_a_fall else "info"
