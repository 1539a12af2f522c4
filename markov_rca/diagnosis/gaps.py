"""Stretches in which nothing at all was logged. Periods are compared only over the time that both cover."""

from collections.abc import Sequence
from datetime import timedelta
from zoneinfo import ZoneInfo

import numpy as np

from markov_rca.diagnosis.evidence import BASELINE, WINDOW, Evidence
from markov_rca.diagnosis.findings import Cause, Figures, Finding, Measure
from markov_rca.diagnosis.impact import impacts_of_volume
from markov_rca.diagnosis.measures import volume_timeline
from markov_rca.markov.holes import FEWEST_EXPECTED, find_holes, holes_in, share_to_expect
from markov_rca.markov.window import Window

_TIMES_THE_LULL = 2.5
_MANY_SESSIONS = 40
_QUIETEST_DAY = 0.05  # of the usual sessions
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
    known = share_to_expect(_sessions_today(evidence)) if window is evidence.window else np.ones(len(is_hole))
    for hole in find_holes(window, references):
        minutes = slice(
            (hole.start - window.span.start) // _MINUTE, -((window.span.start - hole.end) // _MINUTE)
        )
        usual = np.array([(each.sessions_per_minute[minutes].sum(), each.sessions) for each in references])
        # On a quiet day, the lulls are as much longer as the sessions are fewer.
        around = (window.sessions + 1) / (np.median(usual[:, 1] - usual[:, 0]) + 1)
        traffic = min(around, known[minutes].mean())
        is_long = traffic * hole.length > _TIMES_THE_LULL * (lull + 1) * _MINUTE
        is_hole[minutes] = traffic * usual[:, 0].min() >= _MANY_SESSIONS or (
            is_long and traffic * np.median(usual[:, 0]) >= FEWEST_EXPECTED
        )
    return is_hole | _is_folded(window, evidence.zone)


def _sessions_today(evidence: Evidence) -> np.ndarray:
    """(minutes,) since local midnight, for each of the window's. Infinite where the log does not show."""
    lead_up = evidence.lead_up.sessions_per_minute if evidence.lead_up else np.zeros(0)
    running = np.cumsum(np.r_[0, lead_up, evidence.window.sessions_per_minute])
    start = evidence.window.span.start.astimezone(evidence.zone)
    minutes = np.arange(len(lead_up), len(running) - 1)
    midnights = minutes - (minutes - len(lead_up) + 60 * start.hour + start.minute) % (24 * 60)
    return np.where(midnights < 0, np.inf, running[minutes] - running[midnights.clip(0)])


def is_quiet_day(causes: Sequence[Cause], evidence: Evidence) -> bool:
    """Whether everyone's visits fell as the local day began, as on a holiday. A fault keeps no such hours."""
    window, baseline = evidence.window, evidence.baseline
    for cause in causes:
        if cause.kind == "traffic" and not (cause.event or cause.segment) and cause.onset:
            local, minute = cause.onset.astimezone(evidence.zone), max(evidence.minute(cause.onset), 0)
            is_at_dawn = local.hour in (23, 0) or _sessions_today(evidence)[minute] < _MANY_SESSIONS
            return bool(is_at_dawn) and _QUIETEST_DAY < window.sessions / max(baseline.sessions, 1) < 1
    return False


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
