"""Ranking transitions by the change that the data supports."""

from typing import Literal

import numpy as np
from scipy import special
lazy from scipy.stats import false_discovery_control

from markov_rca.diagnosis.findings import Transition
from markov_rca.markov.window import Window

_Z = float(special.ndtri(0.975))


def rank_transitions(
    window: Window, baseline: Window, rank: Literal["evidence", "delta"] = "evidence"
) -> list[Transition]:
    """Every cell that either side has, the best supported change first.

    The interval is Newcombe's for a difference of shares, and the q-value is Benjamini and Hochberg's.
    Users are the sampling unit: a cell that a few of them fill counts for fewer observations.
    """
    source, target = (window.counts + baseline.counts).nonzero()
    if not len(source):
        return []
    (count_a, share_a, size_a), (count_b, share_b, size_b) = (
        _side(each, source, target) for each in (window, baseline)
    )
    delta = share_a - share_b
    (low_a, high_a), (low_b, high_b) = _wilson(share_a, size_a), _wilson(share_b, size_b)
    low = delta - np.hypot(share_a - low_a, high_b - share_b)
    high = delta + np.hypot(high_a - share_a, share_b - low_b)
    q_value = false_discovery_control(_p_values(share_a, size_a, share_b, size_b))

    supported = np.maximum(low, -high).clip(0).round(12)
    size = np.abs(delta).round(12)
    keys = (-supported, -size) if rank == "delta" else (-size, q_value.round(12), -supported)
    order = np.lexsort((target, source, *keys))
    columns = {
        "window": share_a,
        "baseline": share_b,
        "delta": delta,
        "window_count": count_a,
        "baseline_count": count_b,
        "low": low,
        "high": high,
        "q_value": q_value,
    }
    rows = zip(*(column[order].tolist() for column in (source, target, *columns.values())), strict=True)
    names = window.states
    return [
        Transition(source=names[row[0]], target=names[row[1]], **dict(zip(columns, row[2:], strict=True)))
        for row in rows
    ]


def _side(
    window: Window, source: np.ndarray, target: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each cell's count, its share of its row, and the independent observations that the row is worth."""
    count = np.asarray(window.counts[source, target])
    total = window.visits[source]
    share = count / np.maximum(total, 1)
    return count, share, total / _design_effect(window, source, target, share)


def _design_effect(window: Window, source: np.ndarray, target: np.ndarray, share: np.ndarray) -> np.ndarray:
    """The variance of each share between users, over what independent steps would give. At least 1."""
    sample, states = window.sample, len(window.states)
    inside = sample.inside
    if not inside.any():
        return np.ones(len(source))
    users = int(sample.user.max()) + 1
    row_of_user = sample.state[inside].astype(np.int64) * users + sample.user[inside]
    rows, which, visits = np.unique(row_of_user, return_inverse=True, return_counts=True)
    pairs, used = np.unique(which * states + sample.next_state[inside], return_counts=True)
    cell = rows[pairs // states] // users * states + pairs % states

    wanted = source.astype(np.int64) * states + target
    order = np.argsort(wanted)
    place = order[np.searchsorted(wanted, cell, sorter=order)]
    totals = np.bincount(rows // users, visits, states)
    # A user who fills much of a row pulls its share towards their own, which hides how far they stray.
    leverage = (1 - (visits - 1) / totals[rows // users]) ** -2
    squares = np.bincount(place, used**2 * leverage[pairs // states], len(source))
    products = np.bincount(place, used * (visits * leverage)[pairs // states], len(source))
    row_squares = np.bincount(rows // users, visits**2 * leverage, states)[source]
    row_total = totals[source]
    between = squares - 2 * share * products + share**2 * row_squares
    independent = row_total * share * (1 - share)
    # A share of 0 or 1 shows no spread, so there the row's own clustering stands in.
    effect = np.where(
        independent > 0, between / np.maximum(independent, 1e-12), row_squares / np.maximum(row_total, 1)
    )
    return effect.clip(1, np.maximum(row_total, 1))


def _wilson(share: np.ndarray, size: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """With no observations, the interval is all of 0 to 1."""
    centre = (size * share + _Z**2 / 2) / (size + _Z**2)
    reach = _Z * np.sqrt(size * share * (1 - share) + _Z**2 / 4) / (size + _Z**2)
    return (centre - reach).clip(0, share), (centre + reach).clip(share, 1)


def _p_values(share_a: np.ndarray, size_a: np.ndarray, share_b: np.ndarray, size_b: np.ndarray) -> np.ndarray:
    """The two-proportion test, with a continuity correction for the many small cells."""
    is_testable = (size_a > 0) & (size_b > 0)
    size_a, size_b = np.where(is_testable, size_a, 1), np.where(is_testable, size_b, 1)
    pooled = (share_a * size_a + share_b * size_b) / (size_a + size_b)
    inverse = 1 / size_a + 1 / size_b
    gap = (np.abs(share_a - share_b) - inverse / 2).clip(0)
    z = gap / np.sqrt(np.maximum(pooled * (1 - pooled) * inverse, 1e-300))
    return np.where(is_testable, 2 * special.ndtr(-z), 1.0)
