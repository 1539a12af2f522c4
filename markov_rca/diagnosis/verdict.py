"""What the findings come to: which of them answer the incident, and each alert's part in it."""

from dataclasses import replace

import numpy as np

from markov_rca.diagnosis import constants
from markov_rca.diagnosis.evidence import Evidence
from markov_rca.diagnosis.findings import STOPPING, AnomalyRole, Cause, Change, Diagnosis, Finding, Impact
from markov_rca.markov.states import state_name
from markov_rca.values import Verdict


def conclude(findings: list[Finding], changes: list[Change], evidence: Evidence) -> Diagnosis:
    """A solid cause decides if it is new and more than a ripple, or if it explains what was alerted."""
    fallen = {
        each.event
        for each in changes
        if each.is_goal and each.observed < each.expected - 2 * each.expected**0.5
    }
    findings = [
        replace(each, is_beside_a_fall=bool(fallen - {each.cause.event}))
        for each in _without_dilution(findings, evidence)
    ]
    alerted = {state_name(each.event) for each in evidence.anomalies} & set(evidence.window.states)
    halved = {
        each.event for each in changes if each.is_goal and each.observed < min(each.low, each.expected / 2)
    }

    def explains(cause: Cause, events: set[str]) -> bool:
        enough = [
            (each.share or 0) >= (constants.LEAST_SHARE if each.event == cause.event else 0.5)
            for each in cause.impact
            if each.event in events and _is_noticeable(each, evidence)
        ]
        return bool(events) and 2 * sum(enough) >= len(events)

    def is_decisive(finding: Finding) -> bool:
        cause = finding.cause
        # A step that still stops users is the answer, though it broke hours before the window.
        is_loss = (
            any(each.is_real and each.high < 0 for each in cause.impact)
            and cause.event
            and (cause.strength or 0) >= 0.5
        )
        is_stopped = (
            is_loss
            and cause.preexisting
            and (explains(cause, halved) or (cause.kind in STOPPING and cause.onset is not None))
        )
        return cause.is_solid and (
            explains(cause, alerted)
            or is_stopped
            or (not cause.preexisting and _is_material(finding, evidence))
        )

    def rank(finding: Finding) -> tuple:
        cause = finding.cause
        # An old change may explain more of the gap to the baseline, but the alert is about what is new.
        is_alerted = cause.event in alerted and not cause.preexisting
        return (
            not is_decisive(finding),
            not (is_alerted or explains(cause, alerted)),
            cause.preexisting,
            -_weight(cause),
        )

    if any(map(is_decisive, findings)):  # beside an answer, ripples are only noise
        findings = [
            each
            for each in findings
            if is_decisive(each) or each.cause.preexisting or not each.cause.is_solid
        ]
    ranked = _sharing_one_total(sorted(findings, key=rank))
    decisive = [each.cause for each in ranked if is_decisive(each)]
    verdict: Verdict = "cause_found" if decisive else "no_clear_cause"
    if not evidence.window.events or (
        not decisive and min(evidence.window.sessions, evidence.baseline.sessions) < constants.FEWEST_SESSIONS
    ):
        verdict = "insufficient_data"
    return Diagnosis(verdict, ranked, len(decisive), changes, _roles(decisive, evidence))


def _without_dilution(findings: list[Finding], evidence: Evidence) -> list[Finding]:
    """A surge's visitors may behave in any way. So beside one, users were stopped only if a count fell."""
    if not any(
        each.cause.kind == "traffic"
        and each.cause.is_solid
        and each.is_rise
        and not (each.is_mix or each.cause.preexisting)
        for each in findings
    ):
        return findings
    now, before = evidence.window.visits, evidence.baseline.visits
    fallen = {evidence.window.states[each] for each in np.flatnonzero(now < before - np.sqrt(2 * before))}
    return [
        each
        for each in findings
        if each.cause.kind not in ("blocked", "broken_link", "dead_end", "tracking_lost", "other")
        or fallen & {each.cause.event, *(impact.event for impact in each.cause.impact if impact.change < 0)}
    ]


def _is_material(finding: Finding, evidence: Evidence) -> bool:
    """Campaigns and new features come and go, so a change that breaks nothing must be large to count."""
    cause = finding.cause
    if finding.may_be_old:
        # What was there in all the time before the window too, and stops nobody, is no news.
        was_there = cause.onset is not None and cause.onset < evidence.window.span.start
        least = (
            constants.UNDATED_CHANGE_SCORE
            if _is_like_a_release(cause) or not cause.event
            else constants.UNDATED_SCORE
        )
        if cause.score < least or (was_there and cause.kind not in (*STOPPING, "slow")):
            return False
    if cause.kind == "traffic":
        now, before = evidence.window.sessions, evidence.baseline.sessions
        has_moved = cause.event is None or (
            now / before > constants.LEAST_TRAFFIC_RATIO
            if finding.is_rise
            else now / before < 1 / constants.LEAST_TRAFFIC_RATIO
        )
        return has_moved and not finding.is_mix and (cause.sessions or 0) >= constants.LEAST_STRENGTH * now
    if _is_like_a_release(cause) and cause.score < constants.CHANGE_SCORE:
        return False
    return (
        cause.kind in ("error", "bots", "data_gap")
        or cause.event is None
        or (cause.strength or 0) >= constants.LEAST_STRENGTH
    )


def _weight(cause: Cause) -> float:
    """A broken step goes before what is commoner and does less harm, unless that is far surer."""
    if cause.kind in ("traffic", "bots", "data_gap"):
        return min(cause.score, constants.TRAFFIC_RANK)
    return cause.score * (constants.OTHER_RANK if cause.kind == "other" else 1)


def _is_like_a_release(cause: Cause) -> bool:
    return cause.kind in ("other", "inserted", "reordered", "looping")


def _sharing_one_total(findings: list[Finding]) -> list[Finding]:
    """Each cause explains a share of what those before it left."""
    left: dict[str, float] = {}
    shared = []
    for finding in findings:
        impacts = []
        for each in finding.cause.impact:
            if each.share and finding.cause.is_solid:
                each = each.model_copy(
                    update={"share": round(min(each.share, left.setdefault(each.event, 1)), 3)}
                )
                left[each.event] -= each.share or 0
            impacts.append(each)
        shared.append(replace(finding, cause=finding.cause.model_copy(update={"impact": impacts})))
    return shared


def _roles(causes: list[Cause], evidence: Evidence) -> dict[str, AnomalyRole]:
    roles = {}
    for event in {anomaly.event for anomaly in evidence.anomalies}:
        name = state_name(event)
        clear = [
            each
            for cause in causes
            for each in cause.impact
            if each.event == name and _is_noticeable(each, evidence)
        ]
        share = round(min(1.0, sum(each.share or 0 for each in clear)), 3)
        if any(cause.event == name for cause in causes):
            roles[event] = AnomalyRole(role="cause", explained_share=share or None)
        elif name not in evidence.window.states and any(
            cause.kind in ("data_gap", "traffic", "dead_end") for cause in causes
        ):
            roles[event] = AnomalyRole(role="consequence")  # an alert on the whole log
        elif share >= constants.LEAST_SHARE:
            roles[event] = AnomalyRole(role="consequence", explained_share=share)
        else:
            roles[event] = AnomalyRole()
    return roles


def _is_noticeable(impact: Impact, evidence: Evidence) -> bool:
    """A ripple that is lost in the event's own noise set off no alert."""
    usual = evidence.baseline.visits[evidence.window.states.index(impact.event)]
    return impact.is_clear and bool(abs(impact.change) >= min(0.1 * usual, 3 * np.sqrt(usual)))
