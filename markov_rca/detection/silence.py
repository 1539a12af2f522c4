"""Stretches in which the whole log is silent. They are missing data, and say nothing about any one event."""

from dataclasses import dataclass

import numpy as np

from markov_rca.detection.counts import STRAY_EVENTS, TICK, Counts, is_weekend
from markov_rca.markov.holes import FEWEST_EXPECTED, holes_in, share_to_expect

_FEWEST = 2 * FEWEST_EXPECTED  # every scope is tested every five minutes
_STRAY_SHARE = 0.05
_HOLIDAY_TRAFFIC = 0.05
_LEAD_UP = 12  # ticks


@dataclass(frozen=True)
class Silence:
    """In ticks. All but its end is known from the ticks so far, so a later look tells the same."""

    ticks: slice
    usual: np.ndarray  # the log's events in each of them
    unusual_from: int  # the first at which it was too long for chance on an ordinary day
    news_from: int | None  # likewise, on such a day as this; None if the log is as silent every week


def find_silences(totals: Counts) -> list[Silence]:
    """`totals` has the sessions and the events of each tick."""
    sessions, events = totals.values.T
    usual_sessions, usual_events = (_usual(totals) * ~totals.is_repeated[:, None]).T
    usual_sessions *= np.where(totals.is_holiday, _HOLIDAY_TRAFFIC, 1)
    is_silent = events <= np.minimum(_STRAY_SHARE * usual_events, STRAY_EVENTS)
    today = share_to_expect(np.concatenate([[], *(np.cumsum(sessions[day]) for day in totals.days)]))
    silences = []
    for hole in holes_in(is_silent, usual_sessions, _FEWEST):
        missed = np.cumsum(usual_sessions[hole])
        lead_up = slice(max(hole.start - _LEAD_UP, 0), hole.start)
        traffic = min((sessions[lead_up].sum() + 5) / (usual_sessions[lead_up].sum() + 5), 1)
        expected = np.cumsum(np.minimum(traffic, today[hole]) * usual_sessions[hole])
        expected = np.minimum(expected, _in_earlier_weeks(totals, hole))
        # What are strays on a weekday may be all the traffic of a weekend.
        is_news = expected >= _FEWEST + 4 * np.cumsum(sessions[hole])
        news_from = hole.start + int(is_news.argmax()) if is_news.any() else None
        silences.append(
            Silence(hole, usual_events[hole], hole.start + int((missed < _FEWEST).sum()), news_from)
        )
    return silences


def has_data(counts: Counts, totals: Counts, silences: list[Silence]) -> np.ndarray:
    """(steps,) those that had shown no sign of missing data by their end."""
    width, offset = counts.step // TICK, (counts.start - totals.start) // TICK
    starts = offset + width * np.arange(len(counts))
    mask, is_heard = ~counts.is_repeated, counts.values.any(axis=1)
    for silence in silences:
        first, last = silence.ticks.start, silence.ticks.stop
        mask &= (
            is_heard | (starts < first) | (starts + width > last) | (starts + width <= silence.unusual_from)
        )
        if silence.news_from is not None:
            mask &= (starts >= last) | (starts + width <= silence.news_from)
    return mask


def _usual(totals: Counts) -> np.ndarray:
    """(ticks, 2) the mean at that time of day over the last seven days with data, without the largest."""
    usual = np.zeros(totals.values.shape)
    past: list[np.ndarray] = []
    for day in totals.days:
        slots = totals.slot[day]
        if len(past) > 1:
            week = np.array(past[-7:])
            usual[day] = ((week.sum(axis=0) - week.max(axis=0)) / (len(week) - 1))[slots]
        if totals.values[day, 1].sum() > max(_STRAY_SHARE / 5 * usual[day, 1].sum(), STRAY_EVENTS):
            past.append(np.zeros((totals.steps_per_day, 2)))
            past[-1][slots] = totals.values[day]
    return usual


def _in_earlier_weeks(totals: Counts, hole: slice) -> np.ndarray:
    """The running total of sessions in the hole's ticks, in the busiest of the four weeks before."""
    ticks = np.arange(hole.start, hole.stop)
    earlier = ticks - np.arange(1, 5)[:, None] * 7 * totals.steps_per_day
    sessions = np.where(earlier < 0, 0, totals.values[earlier.clip(0), 0])
    # In its first week, a site may be closed at the weekend.
    sessions[0, (earlier[0] < 0) & ~is_weekend(totals.day[ticks])] = np.inf
    return sessions.cumsum(axis=1).max(axis=0)
