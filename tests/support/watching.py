"""Logs that arrive as time passes, and live passes over them."""

import json
from contextlib import closing
from datetime import timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import sqlalchemy as sa

from markov_rca.detection.counts import TICK
from markov_rca.pipeline.detect import detect_anomalies
from markov_rca.pipeline.schedule import RunOptions
from markov_rca.pipeline.work import work_on_incidents
from markov_rca.sources.frames import frame_source
from markov_rca.store.database import open_store
from markov_rca.store.incidents import mark_due
from markov_rca.store.outbox import outbox
from markov_rca.values import Span


def in_office_hours(events, share_outside, has_weekends=False):
    """Only some of the sessions that begin outside 09:00 to 17:00 on a working day."""
    events = events.sort_values(["user", "timestamp"])
    is_first = events["user"].ne(events["user"].shift()) | (
        events["timestamp"].diff() > timedelta(minutes=30)
    )
    session = is_first.cumsum()
    began = events["timestamp"].groupby(session).transform("first")
    is_open = began.dt.hour.between(9, 16) & ((began.dt.day_of_week < 5) | has_weekends)
    is_kept = np.random.default_rng(0).random(session.max() + 1)[session] < share_outside
    return events[is_open | is_kept].sort_values("timestamp")


class Arriving:
    """A source that has each event only from its time of arrival on. It notes what is read."""

    def __init__(self, events, lag=timedelta()):
        arrival = (events["timestamp"] + lag).dt.as_unit("ns").astype("int64")
        self._source = frame_source(events.assign(arrival=arrival.astype(str)), ZoneInfo("UTC"))
        self.now, self.spans = None, []

    def read(self, scope, span, quality, attributes=True):
        self.spans.append(span)
        for batch in self._source.read(scope, span, quality):
            has_arrived = pl.col("@arrival").cast(pl.Int64) < pd.Timestamp(self.now).value
            yield batch.filter(has_arrived).drop("@arrival")

    def size(self, scope, span):
        return self._source.size(scope, Span(min(span.start, self.now), min(span.end, self.now)))

    def extent(self, scope):
        whole = self._source.extent(scope)
        return Span(whole.start, min(whole.end, self.now))

    def __getattr__(self, name):
        return getattr(self._source, name)


def live_messages(settings, source, start, end):
    """The webhook bodies that a pass every five minutes leaves for the config's one destination."""

    def fail(_scope, error):
        raise error

    with closing(open_store(settings.store)) as store:
        for now in pd.date_range(start, end, freq=TICK).to_pydatetime():
            source.now, options = now, RunOptions(fixed_now=now)
            detect_anomalies(settings, store, source, None, None, now, on_failure=fail)
            with store.transaction() as connection:
                mark_due(connection, Span(start, now + TICK), analysed_too=False)
            work_on_incidents(store, settings, source, options=options).raise_for_failures()
        with store.reading() as connection:
            return [
                json.loads(body)
                for body in connection.scalars(sa.select(outbox.c.body).order_by(outbox.c.number))
            ]
