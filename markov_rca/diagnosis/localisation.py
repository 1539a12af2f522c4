"""For whom and since when: how much each session speaks for a fault, summed by segment and by minute."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from markov_rca.diagnosis import constants
from markov_rca.diagnosis.changepoint import Timing, best_timing
from markov_rca.diagnosis.controls import shrunk_ratio
from markov_rca.diagnosis.effects import Effect
from markov_rca.diagnosis.evidence import LEAD_UP
from markov_rca.diagnosis.features import SESSION
from markov_rca.diagnosis.null_model import NullModel
from markov_rca.diagnosis.segments import best_segment
from markov_rca.diagnosis.sessions import Sessions
from markov_rca.diagnosis.subgroups import Subgroup, profiles_in
from markov_rca.values import MINUTE_NS

_MOST_EXAMPLES = 20
_TINY = 1e-6
_QUANTILES = (0.05, 0.35, 0.65, 0.95)


@dataclass(frozen=True)
class Location:
    subgroup: Subgroup
    timing: Timing
    clearest: tuple[int, ...] = ()  # the observations that speak most for it
    log_bayes_factor: float = 0.0  # of the window's part, with each session counted as one observation


def locate(null: NullModel, effect: Effect | None, weights: np.ndarray, guess: Subgroup) -> Location:
    sessions = null.sessions
    recent = np.count_nonzero(sessions.period <= LEAD_UP)  # they come first
    support, ordinary = _support(null, effect, weights, guess, recent)
    minute = _telling_minute(null, weights, recent)
    return locate_by(
        support,
        minute,
        sessions.profile[:recent],
        constants.STRENGTHS,
        constants.STRENGTH_PRIOR,
        sessions,
        guess,
        ordinary,
        # With no day before, or against the baseline alone, a change is as likely to be old as new.
        constants.OLD_ONSET_ODDS if sessions.has_day_before and null.fits_drift else 1,
    )


def locate_by(
    support: np.ndarray,
    minute: np.ndarray,
    profile: np.ndarray,
    strengths: np.ndarray,
    log_prior: np.ndarray,
    sessions: Sessions,
    guess: Subgroup,
    ordinary: float,
    older_odds: float,
) -> Location:
    """`support` is (strengths, observations), each of a minute and a profile. Segment and time take turns.

    `ordinary` is the strength that drift alone can seem to have.
    """
    first = min(int(minute.min()), 0)

    def summed(key: np.ndarray, is_counted: np.ndarray, size: int) -> np.ndarray:
        at = np.flatnonzero(is_counted)
        return (sparse.csr_array((np.ones(len(at)), (key[at], at)), shape=(size, len(key))) @ support.T).T

    def segment_during(since: int | None, until: int | None) -> tuple:
        is_during = (minute >= max(since or 0, 0)) & (minute < (until or sessions.minutes))
        by_profile = summed(profile, is_during, sessions.profile.max() + 1)
        options = [best_segment(by_profile, log_prior, sessions, strengths > min(2 * ordinary, 0.5))]
        if guess.segment and not guess.cost:  # a suspected one needs no search
            options.append((guess.segment, 0.0))
        return max(
            options,
            key=lambda each: (
                np.logaddexp.reduce(by_profile @ profiles_in(each[0], sessions) + log_prior) - each[1]
            ),
        )

    segment, cost = segment_during(guess.since, guess.until)
    for _ in range(2):
        by_minute = summed(minute - first, profiles_in(segment, sessions)[profile], sessions.minutes - first)
        timing = best_timing(by_minute, strengths, log_prior, first, older_odds)
        # It began no earlier than its segment did.
        timing = (
            replace(timing, onset=max(timing.onset, first + int(by_minute.any(axis=0).argmax())))
            if timing.onset < 0
            else timing
        )
        before, (segment, cost) = segment, segment_during(timing.onset, timing.end)
        if segment == before:
            break
    since = timing.onset if timing.onset > 0 else None
    is_hit = (
        profiles_in(segment, sessions)[profile]
        & (minute >= (since or 0))
        & (minute < (timing.end or sessions.minutes))
    )
    clearest = np.flatnonzero(is_hit & (support[-1] > 0))
    clearest = clearest[np.argsort(-support[-1, clearest], kind="stable")[:_MOST_EXAMPLES]]
    gain = np.logaddexp.reduce(support @ is_hit + log_prior)
    return Location(
        Subgroup(segment, since, timing.end, cost + timing.cost),
        timing,
        tuple(clearest.tolist()),
        float(gain),
    )


def _support(
    null: NullModel, effect: Effect | None, weights: np.ndarray, guess: Subgroup, count: int
) -> tuple[np.ndarray, float]:
    """(strengths, the first sessions) the log likelihood ratio of each one's score, taken in classes.

    With it, the strength at which the fault moves no class by more than drift does.
    """
    sessions, features = null.sessions, null.features
    score, is_seen = features.matrix @ weights, guess.members(sessions) & sessions.in_window
    ends = [score[is_seen & (score != 0)]]
    if effect:
        examples = null.editor.examples(effect.anchor)
        size = len(examples.sessions)
        edited = features.of(null.editor.edit(effect.fault, examples.rows), size)[:size]
        before, after, is_logged = score[examples.sessions], edited @ weights, edited[:, SESSION]
        is_moved = np.abs(after - before) > _TINY
        ends = [before[is_moved], after[is_moved & is_logged]]
    quantiles = [
        np.quantile(each, _QUANTILES, method="lower") for each in (*ends, score[score != 0]) if len(each)
    ]
    edges = np.unique([-2 * _TINY, 0, *np.ravel(quantiles)]) + _TINY  # those that say nothing are a class
    classes, own = len(edges) + 1, np.searchsorted(edges, score)

    healthy = _healthy_classes(null, own, classes)
    if effect:
        moves = np.zeros((classes, classes + 1))  # the last column is for sessions that leave the log
        np.add.at(
            moves, (own[examples.sessions], np.where(is_logged, np.searchsorted(edges, after), classes)), 1
        )
        can_be_hit = features.holders(effect.anchor)
        lost = np.bincount(own, null.weight * can_be_hit, classes) / (
            np.bincount(own, null.weight, classes) + 1e-9
        )
        lost, onward = lost * moves.any(axis=1), moves[:, :-1] / moves.sum(axis=1, keepdims=True).clip(1)
    else:  # with no edit to go by, the window shows which classes gave way to which
        usual = healthy[sessions.profile[is_seen]].sum(axis=0)
        excess = np.bincount(own[is_seen], minlength=classes) - usual
        lost, onward = (-excess / usual).clip(0), excess.clip(0) / (excess.clip(0).sum() + 1e-9)
        lost /= lost.max() + 1e-9
    by_profile, healthy = healthy, healthy[sessions.profile[:count]]
    if effect and effect.fault.where != "entry":
        # Where users come in changes with the hour, and the day before holds hours that the weeks lack.
        early = np.flatnonzero(sessions.last_minute < -constants.LATEST_ALERT_MINUTES)
        shares = healthy[early] * _entry_effects(null, own, by_profile)[sessions.entry[early]]
        healthy[early] = shares / shares.sum(axis=1, keepdims=True)
    gain = healthy @ (lost[:, None] * (onward - np.eye(classes)))
    at = np.arange(count), own[:count]
    ratio, kept = (gain[at] / healthy[at]).clip(-1), gain.sum(axis=1)
    # Some sessions are odd under any model, so none can settle the matter alone.
    strength = (1 - constants.OUTLIERS) * constants.STRENGTHS[:, None]
    support = np.log1p(strength * ratio.clip(max=1 / constants.OUTLIERS)) - np.log1p(strength * kept)
    return support, constants.CELL_DRIFT / max(1, (gain.sum(axis=0) / healthy.sum(axis=0)).max())


def _healthy_classes(null: NullModel, own: np.ndarray, classes: int) -> np.ndarray:
    """(profiles, classes) shares in the controls: everyone's, times each value's effect and their own."""
    sessions = null.sessions
    profiles = sessions.profile.max() + 1
    counts = np.bincount(sessions.profile * classes + own, null.weight, profiles * classes).reshape(
        profiles, classes
    )
    size = counts.sum(axis=1, keepdims=True)
    shares = np.tile((counts.sum(axis=0) + 0.5) / (size.sum() + 0.5 * classes), (profiles, 1))
    for codes in (*sessions.profile_codes.values(), np.arange(profiles)):
        by_value = sparse.csr_array((np.ones(profiles), (codes, np.arange(profiles))))
        shares *= shrunk_ratio(by_value @ counts, by_value @ (shares * size))[0][codes]
        shares /= shares.sum(axis=1, keepdims=True)
    return shares


def _entry_effects(null: NullModel, own: np.ndarray, healthy: np.ndarray) -> np.ndarray:
    """(states, classes) among the controls that began at each event, observed over expected by profile."""
    sessions = null.sessions

    def by_entry(key: np.ndarray, size: int) -> sparse.coo_array:
        return sparse.coo_array((null.weight, (sessions.entry, key)), shape=(len(sessions.states), size))

    expected = by_entry(sessions.profile, len(healthy)) @ healthy
    return (by_entry(own, healthy.shape[1]).toarray() + 0.5) / (expected + 0.5)


def _telling_minute(null: NullModel, weights: np.ndarray, count: int) -> np.ndarray:
    """For each of the first sessions, the minute of the event that says most for the fault or against it."""
    bounds = null.sessions.bounds
    rows = null.sessions.rows[: bounds[count]]
    says = np.abs(null.features.by_row(rows, weights))
    is_strongest = says >= 0.8 * np.maximum.reduceat(says, bounds[:count])[rows.session]
    return (
        np.minimum.reduceat(np.where(is_strongest, rows.time, np.iinfo(np.int64).max), bounds[:count])
        // MINUTE_NS
    )
