"""Small logs with known faults, and their diagnosis."""

from functools import cache
from zoneinfo import ZoneInfo

import pandas as pd

from markov_rca.analysis.periods import gather
from markov_rca.analysis.request import Request
from markov_rca.analysis.run import analyze
from markov_rca.settings.analysis import AnalysisSettings
from markov_rca.simulation.faults import Fault, inject
from markov_rca.simulation.shop import shop_events
from markov_rca.sources.frames import frame_source
from markov_rca.values import DEFAULT_SCOPE, Anomaly, Span

START, END = pd.Timestamp("2026-06-30 14:00Z"), pd.Timestamp("2026-06-30 18:00Z")
MINUTE, HOUR, WEEK = pd.Timedelta(minutes=1), pd.Timedelta(hours=1), pd.Timedelta(weeks=1)


@cache
def healthy_shop(seed=0):
    """About 2,500 sessions in the window, eight hours of lead-up and one earlier week."""
    earlier = shop_events(START - WEEK - HOUR, END - WEEK + HOUR, 10_000, 1000 + seed)
    return pd.concat([earlier, shop_events(START - 8 * HOUR, END + HOUR, 10_000, seed)], ignore_index=True)


def broken_shop(kind, event, start=START, events=None, **how):
    return inject(healthy_shop() if events is None else events, Fault(kind, event, start, **how))


def _asked(
    events,
    start=START,
    end=END,
    alerts=(),
    now=None,
    zone="UTC",
    suspected=(),
    alerted_segment=None,
    **settings,
):
    span, zone = Span(start.to_pydatetime(), end.to_pydatetime()), ZoneInfo(zone)
    anomalies = [
        Anomaly(DEFAULT_SCOPE, event, span.start, span.end, segment=alerted_segment) for event in alerts
    ]
    options = {"anomalies": anomalies, "now": now and now.to_pydatetime(), "suspected": suspected}
    return frame_source(events, zone), Request(
        span, zone=zone, settings=AnalysisSettings(**settings), **options
    )


def evidence_of(events, **options):
    return gather(*_asked(events, **options)).evidence


def diagnosis_of(events, **options):
    return analyze(*_asked(events, **options))


def roles(report):
    return {each.event: each.role for each in report.incident.anomalies}


def named(diagnosis):
    """The solid, new causes."""
    return [(each.kind, each.event) for each in diagnosis.causes if each.is_solid and not each.preexisting]


SECOND = pd.Timedelta(seconds=1)


def scripted(now, before, spacing=20 * SECOND, step=10 * SECOND):
    """A log written by hand: for the window and the week before, how many users take each path."""
    rows = []
    for start, paths in ((START, now), (START - WEEK, before)):
        users = sorted((number / count, path) for path, count in paths.items() for number in range(count))
        for user, (_, path) in enumerate(users):
            for place, event in enumerate(path.split()):
                rows.append((f"u{user}", event, start + user * spacing + place * step))
    return pd.DataFrame(rows, columns=["user", "event", "timestamp"])
