"""Stretches in which nothing at all was logged. Periods are compared only over the time that both cover."""

from datetime import timedelta
from zoneinfo import ZoneInfo

import numpy as np

from markov_rca.diagnosis.evidence import BASELINE, WINDOW, Evidence
from markov_rca.diagnosis.findings import Cause, Figures, Finding, Measure
from markov_rca.diagnosis.impact import impacts_of_volume
from markov_rca.diagnosis.measures import volume_timeline
from markov_rca.markov.holes import find_holes, holes_in
from markov_rca.markov.window import Window

_TIMES_THE_LULL = 2.5
_MANY_SESSIONS = 40
_MINUTE = timedelta(minutes=1)


def coverage(evidence: Evidence) -> np.ndarray:
    """(periods, the window's minutes) False in a hole, and past the end of a period that is shorter."""
    weeks = {period: each for period, each in evidence.periods.items() if period >= BASELINE}
    is_covered = np.ones((max(weeks) + 1, len(evidence.window.events_per_minute)), dtype=bool)
    is_covered[WINDOW] = ~_is_hole(evidence.window, list(weeks.values()), evidence)
    for period, week in weeks.items():
        others = [evidence.window, *(each for each in weeks.values() if each is not week)]
        is_covered[period] = evidence.as_long(~_is_hole(week, others, evidence))
    return is_covered


def _is_hole(window: Window, references: list[Window], evidence: Evidence) -> np.ndarray:
    """Where work comes in batches, lulls are long. A hole is longer still, or would have been busy."""
    lull = np.median([_longest_silence(each.events_per_minute) for each in references])
    is_hole = np.zeros(len(window.events_per_minute), dtype=bool)
    for hole in find_holes(window, references):
        minutes = slice(
            (hole.start - window.span.start) // _MINUTE, -((window.span.start - hole.end) // _MINUTE)
        )
        expected = min(each.sessions_per_minute[minutes].sum() for each in references)
        is_hole[minutes] = hole.length > _TIMES_THE_LULL * (lull + 1) * _MINUTE or expected >= _MANY_SESSIONS
    return is_hole | _is_folded(window, evidence.zone)


def _is_folded(window: Window, zone: ZoneInfo) -> np.ndarray:
    """The two hours that the clocks show alike, if a log of local times has put all their events in one."""
    counts, start = window.events_per_minute, window.span.start
    if (
        len(
            {
                (start + hours * 60 * _MINUTE).astimezone(zone).utcoffset()
                for hours in (-1, len(counts) // 60 + 2)
            }
        )
        == 1
    ):
        return np.zeros(len(counts), dtype=bool)
    local = [(start + minute * _MINUTE).astimezone(zone) for minute in range(len(counts))]
    is_twice = np.array(
        [each.replace(fold=0).utcoffset() != each.replace(fold=1).utcoffset() for each in local]
    )
    is_second = np.array([each.fold for each in local], dtype=bool)
    return is_twice & is_second.any() & ~counts[is_second].any() & counts[~is_second].any()


def _longest_silence(per_minute: np.ndarray) -> int:
    return int(np.diff(np.flatnonzero(np.concatenate([[1], per_minute, [1]]))).max()) - 1


def find_gap(evidence: Evidence, is_hole: np.ndarray) -> Finding | None:
    """The window's longest hole stands for them all."""
    is_hole = is_hole & ~_is_folded(evidence.window, evidence.zone)
    if not is_hole.any():
        return None
    window, baseline = evidence.window, evidence.baseline
    usual = evidence.as_long(baseline.events_per_minute)
    holes = holes_in(is_hole, usual, 0)
    longest, expected = max(holes, key=lambda hole: hole.stop - hole.start), int(usual[is_hole].sum())
    missing = baseline.visits * expected / max(baseline.events, 1)
    cause = Cause(
        event=None,
        kind="data_gap",
        onset=evidence.moment(longest.start),
        end=evidence.moment(longest.stop) if longest.stop < len(is_hole) else None,
        score=round(float(np.sqrt(expected)), 1),
        strength=round(float(is_hole.mean()), 2),
        impact=impacts_of_volume(-missing, 2 * missing + (0.1 * missing) ** 2, evidence, is_real=False),
        timeline=volume_timeline(window.events_per_minute, usual, evidence),
    )
    return Finding(cause, Measure("events"), Figures(0, expected), count=len(holes))
