"""A change in how many sessions there are, or in whose they are."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from markov_rca.diagnosis import constants
from markov_rca.diagnosis.changepoint import Timing, rate_support, rate_timing
from markov_rca.diagnosis.evidence import BASELINE, WINDOW, Evidence
from markov_rca.diagnosis.features import SESSION
from markov_rca.diagnosis.findings import Cause, Figures, Finding, Measure
from markov_rca.diagnosis.impact import impacts_of_volume
from markov_rca.diagnosis.likelihood import volume_of
from markov_rca.diagnosis.localisation import Location, locate_by
from markov_rca.diagnosis.measures import volume_timeline
from markov_rca.diagnosis.null_model import NullModel
from markov_rca.diagnosis.sessions import Sessions
from markov_rca.diagnosis.subgroups import Subgroup, labels_of, profiles_in
from markov_rca.markov.window import Window
from markov_rca.values import MINUTE_NS, to_ns

# Traffic has heavier tails than what users do, so it needs higher scores.
_WORTH_LISTING, _SOLID = 4.5, 8.0


def find_traffic(null: NullModel, evidence: Evidence) -> Finding | None:
    """Sessions that never reached the log because of a fault in `null` are not missed again."""
    sessions = null.sessions
    fall, rise = (_located(sessions, is_rise) for is_rise in (False, True))
    scores = {each: _score(null, each.subgroup) for each in (Location(Subgroup(), fall.timing), fall, rise)}
    best = max(scores, key=lambda each: scores[each] * (1 if each.subgroup != Subgroup() else 0.6))
    if scores[best] < _WORTH_LISTING:
        return None

    subgroup = best.subgroup
    now, before = _starts(sessions, subgroup)
    is_rise = now.sum() > before.sum()
    during = slice(subgroup.since, subgroup.until)
    gained = now[during].sum() - before[during].sum()
    # Where other users took the segment's place, as those of a new version do, nobody stopped coming.
    overall = np.subtract(*_starts(sessions, Subgroup()))[during].sum()
    is_mix = bool(subgroup.segment) and (
        overall < 0 or _score(null, replace(subgroup, segment=(), cost=0)) < _WORTH_LISTING
        if is_rise
        else overall / gained < 0.4 and scores[rise] >= _WORTH_LISTING / 2
    )
    segment = labels_of(subgroup.segment, sessions)
    timing, first = (
        _timing(now, before, segment, evidence, is_rise) if not subgroup.since else (best.timing, 0)
    )
    is_old = timing.onset < -constants.PREEXISTING_MINUTES or first == timing.onset < 0

    change = _change_in_events(sessions, subgroup, gained)
    error = volume_of(sessions, subgroup).error * before[during].sum() / abs(gained)
    cause = Cause(
        event=None,
        kind="traffic",
        segment=segment or None,
        onset=None if is_old else evidence.moment(timing.onset),
        end=None if timing.end is None or is_old else evidence.moment(timing.end),
        preexisting=is_old,
        is_solid=scores[best] >= _SOLID,
        score=round(scores[best], 1),
        sessions=round(abs(gained)),
        impact=[]
        if is_mix
        else impacts_of_volume(
            change, 3 * np.abs(change) + (min(error, 0.3) * change) ** 2, evidence, True, subgroup.since
        ),
        timeline=volume_timeline(now, before, evidence),
    )
    return Finding(
        cause, Measure("sessions"), Figures(now[during].sum(), before[during].sum()), is_mix=bool(is_mix)
    )


def _change_in_events(sessions: Sessions, subgroup: Subgroup, gained: float) -> np.ndarray:
    """(states,) what that many sessions hold, but no more of a count than really moved."""
    is_member, rows = subgroup.members(sessions) & sessions.is_comparable, sessions.rows
    (now, now_size), (before, before_size) = (
        (
            np.bincount(rows.state, rows.copies * is_counted[rows.session], len(sessions.states)) / share,
            is_counted.sum() / share,
        )
        for period in (WINDOW, BASELINE)
        for is_counted, share in [(is_member & (sessions.period == period), sessions.sampled_share[period])]
    )
    if gained > 0:
        return np.minimum(gained * now / max(now_size, 1), (now - before).clip(0))
    return np.maximum(gained * before / max(before_size, 1), (now - before).clip(max=0))


def _located(sessions: Sessions, is_rise: bool) -> Location:
    at = np.flatnonzero(sessions.is_comparable & np.isin(sessions.period, [WINDOW, BASELINE]))
    in_window, scale = (
        sessions.in_window[at],
        sessions.sampled_share[WINDOW] / sessions.sampled_share[BASELINE],
    )
    strengths, support = rate_support(in_window, ~in_window * scale, is_rise)
    return locate_by(
        support,
        sessions.first_minute[at],
        sessions.profile[at],
        strengths,
        constants.STRENGTH_PRIOR,
        sessions,
        Subgroup(),
        constants.TRAFFIC_DRIFT,
        constants.OLD_ONSET_ODDS if sessions.has_day_before else 1,
    )


def _score(null: NullModel, subgroup: Subgroup) -> float:
    """The least of three: against the baseline, beside everyone else, and given the known faults."""
    sessions = null.sessions
    volume, is_member = volume_of(sessions, subgroup), subgroup.members(sessions) & sessions.in_window
    unlogged = sum(
        -each.strength
        * each.effect.change(null.mean)[SESSION]
        * (is_member & each.is_exposed).sum()
        / max(is_member.sum(), 1)
        for each in null.known
    )
    now, before = (each[subgroup.since : subgroup.until].sum() + 0.5 for each in _starts(sessions, subgroup))
    changes = np.array([volume.change, volume.change - np.log1p(-min(unlogged, 0.99)), np.log(now / before)])
    return float((changes * np.sign(changes[0])).min().clip(0) ** 2 / volume.error**2 / 2 - subgroup.cost)


def _starts(sessions: Sessions, subgroup: Subgroup) -> list[np.ndarray]:
    """(minutes,) the segment's sessions in the window and in the baseline, where both are covered."""
    is_counted = profiles_in(subgroup.segment, sessions)[sessions.profile] & sessions.is_comparable
    return [
        np.bincount(
            sessions.first_minute[is_counted & (sessions.period == period)], minlength=sessions.minutes
        )
        / sessions.sampled_share[period]
        for period in (WINDOW, BASELINE)
    ]


def _timing(
    now: np.ndarray,
    before: np.ndarray,
    segment: Mapping[str, str | Sequence[str]],
    evidence: Evidence,
    is_rise: bool,
) -> tuple[Timing, int]:
    """With the hours before the window held against those before the baseline; and their first minute."""
    minutes = 0
    if evidence.lead_up and evidence.baseline_lead_up:
        earlier = [_starts_in(each, segment) for each in (evidence.lead_up, evidence.baseline_lead_up())]
        minutes = min(map(len, earlier))
        now, before = (
            np.concatenate([lead[len(lead) - minutes :], own])
            for lead, own in zip(earlier, (now, before), strict=True)
        )
    timing = rate_timing(now, before, -minutes, is_rise)
    # An onset in the first moments of what can be seen only says that the change is at least that old.
    return replace(timing, onset=-minutes) if timing.onset < -0.7 * minutes else timing, -minutes


def _starts_in(window: Window, segment: Mapping[str, str | Sequence[str]]) -> np.ndarray:
    """(minutes,) the segment's sessions, from the first minute that has any event."""
    sample = window.sample
    at = np.flatnonzero(sample.is_first & sample.inside & sample.within(segment))
    minute = (sample.time[at] - to_ns(window.span.start)) // MINUTE_NS
    starts = np.bincount(minute, minlength=len(window.events_per_minute)) / sample.fraction
    return starts[len(starts) - len(np.trim_zeros(window.events_per_minute, "f")) :]
