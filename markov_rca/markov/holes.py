"""Telling a hole in the log from a quiet night."""

from collections.abc import Sequence
from datetime import timedelta

import numpy as np

from markov_rca.markov.window import Window
from markov_rca.values import Span

# No session at all where this many were expected happens by chance about once in 20,000 times.
FEWEST_EXPECTED = 10


def share_to_expect(sessions_today: np.ndarray) -> np.ndarray:
    """Of the usual traffic, after so many sessions since local midnight: any day may be a holiday."""
    return 1 - 6 / (sessions_today + 7)


def holes_in(is_silent: np.ndarray, expected: np.ndarray, fewest: float = FEWEST_EXPECTED) -> list[slice]:
    """The runs of silent steps in which at least `fewest` sessions were expected.

    `expected` is (steps,), or (references, steps), and then the median of the references decides.
    """
    edges = np.flatnonzero(np.diff(np.concatenate([[False], is_silent, [False]]))).reshape(-1, 2)
    running = np.pad(np.cumsum(np.atleast_2d(expected), axis=1), ((0, 0), (1, 0)))
    missed = np.median(running[:, edges[:, 1]] - running[:, edges[:, 0]], axis=0)
    return [slice(first, last) for first, last in edges[missed >= fewest].tolist()]


def find_holes(window: Window, references: Sequence[Window]) -> list[Span]:
    """The silent stretches of a window in which the same hours of other weeks were clearly busy."""
    expected = [_expected_sessions(window, each) for each in references if each.events]
    start, end = window.span.start, window.span.end
    return [
        Span(start + timedelta(minutes=hole.start), min(end, start + timedelta(minutes=hole.stop)))
        for hole in (holes_in(window.events_per_minute == 0, np.array(expected)) if expected else ())
    ]


def _expected_sessions(window: Window, reference: Window) -> np.ndarray:
    """(minutes,) the reference's, scaled down where the window is the quieter while it has data."""
    active = window.events_per_minute > 0
    usual = np.zeros(len(active))
    usual[: len(reference.sessions_per_minute)] = reference.sessions_per_minute[: len(active)]
    # A burst in the reference says nothing about this window, so no minute counts for much.
    usual = np.minimum(usual, max(1.0, 3 * np.median(usual)))
    return usual * (min(1.0, (window.sessions + 1) / (usual[active].sum() + 1)) if active.any() else 1.0)
