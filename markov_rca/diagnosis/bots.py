"""Ids that are no people: a few with floods of events, or a flood of ids with one event each."""

from dataclasses import dataclass

import numpy as np

from markov_rca.diagnosis.changepoint import rate_timing
from markov_rca.diagnosis.evidence import BASELINE, WINDOW, Evidence
from markov_rca.diagnosis.findings import Cause, Figures, Finding, Measure
from markov_rca.diagnosis.impact import impacts_of_volume
from markov_rca.diagnosis.measures import volume_timeline
from markov_rca.markov.states import FIRST_EVENT
from markov_rca.markov.window import Window
from markov_rca.values import MINUTE_NS, to_ns

_LEAST_FLOOD = 300  # events of one id, or ids of one event
_TIMES_THE_BUSIEST = 8  # a flooding id has this many times the events of the busiest hundredth of users
_MANY_EVENTS, _LARGE_SHARE = 1500, 0.25  # short of both, they are left out but not named
_LEAST_SHARE = 0.01  # of the window's events, for bots to be worth naming


@dataclass(frozen=True)
class Bots:
    users: dict[int, np.ndarray]  # by period, (users,) True for those to leave out
    finding: Finding | None


def find_bots(evidence: Evidence) -> Bots:
    volumes = {period: np.bincount(window.sample.user) for period, window in evidence.periods.items()}
    is_swarm = _has_swarm(volumes, evidence)
    users = {period: _is_flooding(volume) | is_swarm & (volume == 1) for period, volume in volumes.items()}
    (now, by_minute, error), (before, usual, _) = (
        _not_by_people(evidence.periods[each], users[each]) for each in (WINDOW, BASELINE)
    )
    events = evidence.window.events
    if now.sum() <= max(
        2 * before.sum(), min(_MANY_EVENTS, _LARGE_SHARE * events), _LEAST_SHARE * events, 6 * error
    ):
        return Bots(users, None)

    added = (now - before).clip(0)
    is_one_event = added.max() > 0.5 * added.sum()
    timing = rate_timing(
        by_minute, np.full(len(by_minute), max(usual.mean(), by_minute.mean() / 20)), 0, is_rise=True
    )
    cause = Cause(
        event=evidence.window.states[int(np.argmax(added))] if is_one_event else None,
        kind="bots",
        onset=evidence.moment(timing.onset),
        score=round(float(np.sqrt(added.sum())), 1),
        strength=round(min(1, now.sum() / events), 2),
        impact=impacts_of_volume(added, 2 * before + error**2 * now / now.sum(), evidence, is_real=False),
        timeline=volume_timeline(
            evidence.window.events_per_minute, evidence.as_long(evidence.baseline.events_per_minute), evidence
        ),
    )
    sample = evidence.window.sample
    ids = len(np.unique(sample.user[users[WINDOW][sample.user] & sample.inside]))
    # How many flooding ids there are is known only if every user was looked at.
    count = round(min(ids / sample.fraction, added.sum())) if is_swarm else ids * (sample.fraction == 1)
    return Bots(
        users,
        Finding(cause, Measure("events"), Figures(now.sum(), before.sum()), count=count, is_swarm=is_swarm),
    )


def _not_by_people(window: Window, is_bot: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """By state and by minute, with the sampling error. The exact counts show a flood, sampled or not."""
    sample = window.sample
    rows = np.flatnonzero(sample.inside & ~is_bot[sample.user])
    minute = (sample.time[rows] - to_ns(window.span.start)) // MINUTE_NS
    by_state = window.visits - np.bincount(sample.state[rows], minlength=len(window.states)) / sample.fraction
    by_state[:FIRST_EVENT] = 0
    by_minute = (
        window.events_per_minute
        - np.bincount(minute, minlength=len(window.events_per_minute)) / sample.fraction
    )
    error = np.sqrt((np.bincount(sample.user[rows]) ** 2.0).sum() * (1 - sample.fraction)) / sample.fraction
    return by_state.clip(0), by_minute.clip(0), float(error)


def _is_flooding(volume: np.ndarray) -> np.ndarray:
    returning = volume[volume > 1]
    if len(returning) < 20:
        return np.zeros(len(volume), dtype=bool)
    busiest = min(np.quantile(returning, 0.99, method="lower"), 20 * np.median(returning))
    return volume >= max(_LEAST_FLOOD, _TIMES_THE_BUSIEST * busiest)


def _has_swarm(volumes: dict[int, np.ndarray], evidence: Evidence) -> bool:
    """A fault on the second step also leaves ids with one event, but then the others are fewer by as many."""
    (single, others), (usual_single, usual_others) = (
        np.array([(volumes[period] == 1).sum(), (volumes[period] > 1).sum()])
        / evidence.periods[period].sample.fraction
        for period in (WINDOW, BASELINE)
    )
    extra = single - usual_single * max(1, others / max(usual_others, 1)) - max(0, usual_others - others)
    return bool(extra >= max(_LEAST_FLOOD, usual_single, 0.5 * usual_others))
