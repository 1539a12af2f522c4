"""A fitted fault as a cause: its kind, its cost and its figures."""

from dataclasses import replace
from datetime import datetime

import numpy as np

from markov_rca.diagnosis import constants
from markov_rca.diagnosis.corroboration import is_shown, kind_borne_out
from markov_rca.diagnosis.edits import Keep
from markov_rca.diagnosis.evidence import BASELINE, LEAD_UP, WINDOW, Evidence
from markov_rca.diagnosis.findings import HARMLESS, Cause, Figures, Finding
from markov_rca.diagnosis.fit import Fit
from markov_rca.diagnosis.impact import cost_of, impacts_of
from markov_rca.diagnosis.measures import Measured, breakdown, measures, timeline, typical_paths
from markov_rca.diagnosis.null_model import NullModel
from markov_rca.diagnosis.sessions import Sessions
from markov_rca.diagnosis.subgroups import Segment, labels_of, profiles_in
from markov_rca.markov.window import ID
from markov_rca.values import MINUTE_NS

_FEWEST_EARLIER = 20


def describe(fit: Fit, final: NullModel, evidence: Evidence) -> Finding:
    sessions, fault, subgroup, timing = fit.null.sessions, fit.fault, fit.subgroup, fit.timing
    states, rows, step = sessions.states, sessions.rows, fault.step
    onset = None if fit.is_undated else timing.onset
    period, minute = sessions.period[rows.session], rows.time // MINUTE_NS
    in_segment = profiles_in(subgroup.segment, sessions)[sessions.profile][rows.session]
    is_now = (
        (period == WINDOW)
        & (minute >= (subgroup.since or 0))
        & (minute < (subgroup.until or sessions.minutes))
    )
    is_earlier = (period <= LEAD_UP) & (minute < (onset or 0))

    def both(is_counted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.flatnonzero(is_counted & is_now), np.flatnonzero(is_counted & (period == BASELINE))

    def shows(measure: Measured) -> bool:
        """Against the baseline, which for a new segment is everyone's, or the time before the onset."""
        now, before = both(measure.is_counted & in_segment)
        earlier = np.flatnonzero(measure.is_counted & in_segment & is_earlier)
        return is_shown(fit, measure, now, before if len(before) else both(measure.is_counted)[1], earlier)

    proof = next(filter(shows, measures(fault, sessions)), None)
    is_explained = proof is not None and fit.likelihood.explained >= constants.LEAST_EXPLAINED
    cost = cost_of(fit, onset or 0, final, evidence, is_edited=is_explained)
    kind = kind_borne_out(fit, cost, evidence) if proof else "other"
    own = [each for each in (fault.event, fault.related) if each is not None]
    # What it does not touch is no part of its cost, and nor is all else that has changed in a week.
    if kind in HARMLESS or (fit.is_undated and not is_explained):
        is_own = np.isin(np.arange(len(states)), own) | (fault.event is None)
        cost = replace(cost, change=cost.change * is_own, variance=cost.variance * is_own)

    strength, hit = fit.likelihood.strength * fault.share, cost.sessions
    if fault.growth or (kind == "other" and not (is_explained and step.event)):
        strength, hit = _largest_change(fit)
    # An edit that does not describe the change has no figure of its own to show.
    plain = replace(fault, kind=kind, edit=Keep())
    measure = proof if proof and (is_explained or fault.kind != "other") else measures(plain, sessions)[-1]
    is_exposed, rest = measure.is_counted & in_segment, both(measure.is_counted & ~in_segment)
    earlier, exposed = np.flatnonzero(is_exposed & is_earlier), measure.figures(*both(is_exposed))
    if kind == "dead_end" and not step.event and exposed:  # an edit may strike only some sorts of step
        strength = max(0, 1 - (1 - exposed.window) / max(1 - exposed.baseline, 1e-9))
    segment = labels_of(subgroup.segment, sessions)
    if step.property:
        segment[step.property[0]] = sessions.properties[step.property[0]].values[step.property[1]]
    route = [states[each] for each in step.route] if kind not in ("reordered", "looping") else []
    is_link = bool(route) and kind == "blocked"
    related = None if fault.related == fault.event else fault.related
    cause = Cause(
        event=None if fault.event is None else states[fault.event],
        kind="broken_link" if is_link else kind,
        segment=segment or None,
        route=route if len(route) > is_link else None,
        related_event=route[-1] if is_link else related and states[related],
        onset=None if onset is None else evidence.moment(onset),
        end=None if timing.end is None else evidence.moment(timing.end),
        course=timing.course,
        preexisting=fit.is_preexisting,
        is_solid=fit.is_solid,
        score=round(fit.score, 1),
        strength=round(strength, 2),
        sessions=round(hit),
        delay=round(exposed.window - exposed.baseline, 1) if kind == "slow" and exposed else None,
        first_seen=_first_seen(subgroup.segment, sessions, evidence),
        examples=_examples(fit, evidence),
        impact=impacts_of(cost, evidence, own[:1], kind not in HARMLESS),
        timeline=timeline(measure, np.flatnonzero(is_exposed), evidence, onset),
        breakdown=breakdown(measure, *both(measure.is_counted), subgroup.segment),
        paths=typical_paths(sessions, *both(is_exposed))
        if measure.measure.name in ("arrivals", "exits")
        else [],
    )
    return Finding(
        cause,
        measure.measure,
        exposed,
        others=measure.figures(*rest),
        other_routes=measure.figures(*both(measure.by_other_routes & in_segment))
        if measure.by_other_routes is not None
        else None,
        earlier=measure.over(earlier) if len(earlier) >= _FEWEST_EARLIER else None,
        related=Figures(evidence.window.visits[related], evidence.baseline.visits[related])
        if related
        else None,
        may_be_old=fit.may_be_old,
        is_after=fault.is_after,
        is_described=fault.kind == "other" and is_explained,
    )


def _first_seen(segment: Segment, sessions: Sessions, evidence: Evidence) -> datetime | None:
    """Of a segment that the earlier weeks lack, such as a new version, if the lead-up shows it arrive."""
    is_member = profiles_in(segment, sessions)[sessions.profile]
    if (is_member & sessions.in_weeks).any():
        return None
    first = sessions.first_minute[is_member].min()
    return (
        evidence.moment(first)
        if (sessions.first_minute[~sessions.in_weeks] < first).sum() >= _FEWEST_EARLIER
        else None
    )


def _examples(fit: Fit, evidence: Evidence) -> list[str]:
    rows = fit.null.sessions.first_rows
    ids = (
        evidence.window.sample.values(ID, rows[[each for each in fit.examples if each < len(rows)]])
        if evidence.examples
        else []
    )
    return list(dict.fromkeys(filter(None, ids)))[: evidence.examples]


def _largest_change(fit: Fit) -> tuple[float, float]:
    """Of the features of its event: as a share of the sessions that reach the event, and in sessions."""
    features, observed, expected = fit.null.features, fit.totals.observed[0], fit.totals.expected[0]
    is_own = (
        (features.source == fit.fault.event)
        | (features.target == fit.fault.event)
        | (fit.fault.event is None)
    )
    moved, reach = np.abs(observed - expected)[is_own].max(), np.maximum(observed, expected)[is_own].max()
    return moved / max(reach, 1), moved / fit.null.sessions.sampled_share[WINDOW]
