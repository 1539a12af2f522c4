"""One healthy shop to change, and a report on it that the auditor has passed."""

from functools import cache

import numpy as np
import pandas as pd

import markov_rca
from benchmarks.accuracy.audit import audit
from benchmarks.accuracy.judging import named_causes
from benchmarks.accuracy.sessions import in_sessions, within
from markov_rca.simulation.shop import shop_events

START, END = pd.Timestamp("2026-06-30 14:00Z"), pd.Timestamp("2026-06-30 20:00Z")
SECOND, MINUTE, HOUR = pd.Timedelta(seconds=1), pd.Timedelta(minutes=1), pd.Timedelta(hours=1)
DAY, WEEK = 24 * HOUR, 168 * HOUR


@cache
def _shop():
    return in_sessions(shop_events("2026-06-22", "2026-06-30 21:00", sessions_per_day=6000))


def shop():
    """In session order, with each row's `session` and whether it `opens` it."""
    return _shop().copy()


def is_step(rows, event, since=START):
    return (rows.event == event) & (rows.timestamp >= since)


def luck(units, seed=0):
    """A uniform number for each session or user."""
    codes, distinct = pd.factorize(units)
    return np.random.default_rng(seed).random(len(distinct))[codes]


def cut(rows, hit):
    """Each session up to its first hit."""
    return rows[hit.groupby(rows.session).cumsum() == 0]


def lost(healthy, broken, goal="purchase", since=START):
    before, after = ((within(rows, since, END) & (rows.event == goal)).sum() for rows in (healthy, broken))
    return before - after


def report_on(events, start=START, end=END, goal="purchase", alert=None, **options):
    events = events.drop(columns=["session", "opens"], errors="ignore")
    if alert:
        options["anomalies"] = [{"event": alert, "start": start, "end": end}]
    report = markov_rca.analyze(events, start, end, goals=[goal], **options).to_dict()
    refuted = audit(report, events, [goal])
    assert not refuted, [*refuted, report["summary"]]
    return report


def only_cause(report):
    causes = named_causes(report)
    assert len(causes) == 1, [report["summary"], *(each["summary"] for each in causes)]
    return causes[0]


def claimed_loss(report, goal="purchase"):
    """Over all solid causes. A loss that may be none is not counted."""
    impacts = [impact for cause in report["causes"] if cause["is_solid"] for impact in cause["impact"]]
    return -sum(
        each["change"] for each in impacts if each["event"] == goal and each["is_real"] and each["high"] < 0
    )


def minutes_late(cause, onset=START):
    return (pd.Timestamp(cause["onset"]) - onset) / MINUTE
