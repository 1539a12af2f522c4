"""Invented counts, without any events behind them."""

from dataclasses import dataclass, replace
from datetime import timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from markov_rca.detection.counts import DAY, EVENTS, SESSIONS, TICK, CountedDay
from markov_rca.detection.evaluation import Evaluation, history_needed
from markov_rca.settings.detection import DetectionSettings
from markov_rca.values import DEFAULT_SCOPE, Span

HOUR = timedelta(hours=1)
MEANS = {"home": 1000, "product": 400, "search": 200, "cart": 100, "checkout": 60, "refund": 3, "help": 0.3}


def at(text):
    return pd.Timestamp(text, tz="UTC").to_pydatetime()


def site_counts(
    start="2026-06-01",
    days=29,
    seed=0,
    means=MEANS,
    spread=0.08,
    daily=0.03,
    weekend=0.8,
    zone="UTC",
    step=HOUR,
):
    """Gamma-Poisson counts, busiest at 15:00 local time. `spread` and `daily` are relative deviations."""
    random = np.random.default_rng(seed)
    times = pd.date_range(start, periods=timedelta(days=days) // step, freq=step, tz="UTC")
    local = times.tz_convert(zone)
    shape = 1 + 0.7 * np.cos(2 * np.pi * (local.hour + local.minute / 60 - 15) / 24)
    shape *= np.where(local.day_of_week >= 5, weekend, 1)
    shape *= random.lognormal(0, daily, days + 2)[pd.factorize(local.date)[0]]
    rates = np.outer(shape, list(means.values())) * (step / HOUR)
    counts = random.poisson(rates * random.gamma(spread**-2, spread**2, rates.shape))
    return SiteCounts(pd.DataFrame(counts, times, list(means)), step, zone)


def hourly(events):
    table = events.groupby([events["timestamp"].dt.floor("h"), events["event"].astype(str)]).size()
    return SiteCounts(table.unstack(fill_value=0).asfreq("h", fill_value=0))


@dataclass(frozen=True)
class SiteCounts:
    table: pd.DataFrame  # a row for each step, a column for each event
    step: timedelta = HOUR
    zone: str = "UTC"
    silences: tuple = ()  # so that they can begin and end within a step

    def scaled(self, events, start, hours, factor, seed=0):
        """Thinned or swollen from `start`, which need not be on a step's edge. No events means all."""
        start = at(start) if isinstance(start, str) else start
        begun = np.asarray((self.table.index - start) / self.step)
        overlap = (np.minimum(begun + 1, hours * HOUR / self.step) - np.maximum(begun, 0)).clip(0, 1)[:, None]
        table, random = self.table.copy(), np.random.default_rng(seed)
        names = [events] if isinstance(events, str) else events or list(table)
        if factor < 1:
            table[names] = random.binomial(table[names], 1 - overlap * (1 - factor))
        else:
            table[names] += random.poisson(table[names] * overlap * (factor - 1))
        silence = ((start, start + hours * HOUR),) if events is None and factor == 0 else ()
        return replace(self, table=table, silences=self.silences + silence)

    def until(self, end):
        return replace(self, table=self.table[self.table.index < end])

    def anomalies(self, start=None, end="2100-01-01", holidays=(), **settings):
        settings = DetectionSettings(step=self.step, **settings)
        first, last = self.table.index[[0, -1]].to_pydatetime()
        span = Span(at(start) if start else first, min(at(end), last + self.step))
        days = pd.date_range(pd.Timestamp(span.start - history_needed(settings)).floor("D"), span.end)
        counted = [self._counted(day.to_pydatetime()) for day in days]
        return Evaluation(DEFAULT_SCOPE, counted, span, ZoneInfo(self.zone), holidays, settings).anomalies()

    def _counted(self, day):
        table = self.table.reindex(pd.date_range(day, periods=DAY // self.step, freq=self.step), fill_value=0)
        ticks = pd.date_range(day, periods=DAY // TICK, freq=TICK)
        is_heard = np.ones(len(ticks), bool)
        for start, end in self.silences:
            is_heard &= (ticks < start) | (ticks + TICK > end)
        weights = is_heard.reshape(len(table), -1) + 1e-9
        random = np.random.default_rng(day.toordinal())
        events = random.multinomial(table.sum(axis=1), weights / weights.sum(axis=1, keepdims=True)).ravel()
        totals = {EVENTS: events.tolist(), SESSIONS: random.binomial(events, 0.2).tolist()}
        return CountedDay(day, day + DAY, day, table.to_dict("list") | totals)
