"""Weighing the control periods, and the groups within them, to say what is usual."""

import numpy as np
from scipy import sparse

from markov_rca.diagnosis import constants
from markov_rca.diagnosis.evidence import LEAD_UP, WINDOW
from markov_rca.diagnosis.features import SESSION, Family, Features
from markov_rca.diagnosis.sessions import Sessions

_AGES = np.array([0, 1, 1.6, 2.6, 3.6, 4.6])  # by period: its variance from the window, as the lead-up's is 1
_LARGEST_REWEIGHTING = 4


def like_the_window(sessions: Sessions, is_control: np.ndarray) -> np.ndarray:
    """Raking: weights that give each period the window's mix of users, so that a new mix is no fault."""
    period, periods = sessions.period, len(sessions.is_covered)
    weight = (is_control | sessions.in_window).astype(float)
    counted = np.bincount(period, weight, periods)
    for attribute in sessions.attributes.values():
        values = len(attribute.values) + 1
        key = period * values + attribute.codes
        counts = np.bincount(key, weight, periods * values).reshape(periods, values)
        expected = counts.sum(axis=1, keepdims=True) * counts[WINDOW] / counts[WINDOW].sum()
        ratio = (expected + constants.SEGMENT_PRIOR) / (counts + constants.SEGMENT_PRIOR)
        weight *= ratio.clip(1 / _LARGEST_REWEIGHTING**2, _LARGEST_REWEIGHTING).ravel()[key]
    return weight * is_control * (counted / np.maximum(np.bincount(period, weight, periods), 1e-9))[period]


def totals_by_period(sessions: Sessions, weight: np.ndarray, matrix: sparse.csr_array) -> np.ndarray:
    return (weight * (sessions.period == np.arange(len(sessions.is_covered))[:, None])) @ matrix


def robust_mean(totals: np.ndarray, features: Features) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(features,) the mean of one session, and how many control sessions it is worth.

    Where the controls disagree, the latest is believed, unless another is much more like the window.
    """
    periods = LEAD_UP + np.flatnonzero(totals[LEAD_UP:, SESSION] > 0)
    size = totals[:, [SESSION]] + 1e-9
    shares = totals / size
    is_of_event = (features.family == Family.REACH) | (features.family == Family.REPEAT)

    def by_event(values: np.ndarray, is_telling: np.ndarray) -> np.ndarray:
        largest = np.zeros(max(features.source.max(), features.target.max()) + 1)
        np.maximum.at(largest, features.target[is_telling], values[is_telling])
        return np.maximum(largest[features.source], largest[features.target])

    def distance(a: int, b: int) -> np.ndarray:
        pooled = (totals[a] + totals[b]) / (size[a] + size[b])
        variance = (1 - pooled) * (
            pooled * (1 / size[a] + 1 / size[b]) + (constants.CELL_DRIFT * pooled) ** 2
        )
        own = (shares[a] - shares[b]) ** 2 / (variance + 1e-12)
        return np.maximum(own, by_event(own, is_of_event))

    limit = constants.DISAGREEMENT
    costs = [
        np.minimum(distance(WINDOW, int(period)), limit)
        + (period != periods[0])
        * limit
        * (0.5 + by_event(totals[period] == 0, features.family == Family.REACH))
        for period in periods
    ]
    distances = np.zeros((len(periods), len(periods), len(features)))
    for a, b in zip(*np.triu_indices(len(periods), 1), strict=True):
        distances[a, b] = distances[b, a] = distance(periods[a], periods[b])
    # An old week that is like the window may have had the same fault, so two newer ones outvote it.
    is_newer_week = (periods[:, None] > periods) & (periods > LEAD_UP)
    outvoted = ((distances > limit) & is_newer_week[..., None]).sum(axis=1)
    believed = np.argmin(costs + 0.3 * limit * outvoted, axis=0)
    trust = 1 / (1 + (distances[:, believed, np.arange(len(features))] / limit) ** 4)
    pooled = totals[periods].sum(axis=0) / size[periods].sum()
    age = _AGES[np.minimum(periods, len(_AGES) - 1), None]
    # A period that differs from the window all over is no guide to it. A fault moves only a few features.
    both = (totals[periods] + totals[WINDOW] + 1) / (size[periods] + size[WINDOW])
    noise = (1 / size[periods] + 1 / size[WINDOW]) / both
    excess = ((shares[periods] - shares[WINDOW]) / both) ** 2 - noise * (1 - both)
    unlike = np.average(
        excess.clip(max=0.1 + 4 * noise), axis=1, weights=1 / (1 + 20 * noise) ** 2, keepdims=True
    ).clip(0)
    drift = age * constants.CELL_DRIFT**2 / 2 + constants.UNLIKENESS * unlike
    weight = trust / (1 / size[periods] + drift * np.maximum(pooled, 10 / size[WINDOW]))
    weight /= weight.sum(axis=0)
    worth = 1 / (weight**2 / size[periods]).sum(axis=0)
    worth[SESSION] = np.median(worth)
    return (
        (weight * shares[periods]).sum(axis=0),
        worth,
        np.insert(trust, 0, 0, axis=0)[np.searchsorted(periods, np.arange(len(totals)), side="right")],
    )


def shrunk_ratio(
    observed: np.ndarray,
    expected: np.ndarray,
    prior_size: float = constants.SEGMENT_PRIOR,
    dispersion: np.ndarray | float = 1.0,
) -> tuple[np.ndarray, np.ndarray]:
    """With its relative variance. A group is like everyone else until its counts clearly say otherwise."""
    larger = np.maximum(observed, expected)
    excess = ((observed - expected) ** 2 - 3 * dispersion * larger - 1).clip(0) / (expected + 1) ** 2
    # One that differs in many ways may well differ in the rest.
    common = np.average(excess.clip(max=1), axis=-1, weights=expected / (expected + 10) + 1e-9, keepdims=True)
    prior = dispersion / (1 / prior_size + excess + common)
    return (observed + prior) / (expected + prior), dispersion / (observed + prior)


def own_drift(
    totals: np.ndarray, size: np.ndarray, usual: np.ndarray | float, most: np.ndarray | float
) -> np.ndarray:
    """(columns,) the relative deviation of each count per session between the periods, beyond chance.

    It is taken from each period to the next, so that a slow trend or one release counts for little.
    """
    totals, size = totals[size > 0], size[size > 0, None]
    pooled = (totals[1:] + totals[:-1] + 1) / (size[1:] + size[:-1])
    noise = (1 / size[1:] + 1 / size[:-1]) / pooled
    excess = ((np.diff(totals / size, axis=0) / pooled) ** 2 - noise * (1 - pooled).clip(0)) / 2
    worth = 1 / (1 + 10 * noise) ** 2
    variance = ((worth * np.minimum(excess, most**2)).sum(axis=0) + usual**2) / (worth.sum(axis=0) + 1)
    return np.sqrt(np.maximum(variance, usual**2 / 4))
