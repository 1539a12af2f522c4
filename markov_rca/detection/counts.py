"""A scope's counts: a day at a time as they are kept, and as one array with its place in the calendar."""

import base64
import io
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from functools import cached_property
from typing import Annotated, Any
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
from pydantic import PlainSerializer, PlainValidator

from markov_rca.markov.states import START_NAME
from markov_rca.values import EPOCH, Span

DAY = timedelta(days=1)
TICK = timedelta(minutes=5)  # how often conversions are tested, and the whole log is counted
STRAY_EVENTS = 5  # so few, as from devices with wrong clocks, do not make a log live
SESSIONS, EVENTS = START_NAME, ""  # the whole log's totals, under names that no event can have


@dataclass
class CountedDay:
    day: datetime  # midnight, UTC
    counted_until: datetime
    counted_at: datetime
    counts: dict[str, list[int]] = field(default_factory=dict)  # each event's by step, the totals by tick

    @property
    def events(self) -> int:
        return sum(self.counts.get(EVENTS, ()))


@dataclass(frozen=True)
class Counts:
    events: list[str]
    start: datetime  # of the first step
    step: timedelta
    values: np.ndarray  # (steps, events)
    day: np.ndarray  # (steps,) the local date, in days since 1970
    slot: np.ndarray  # (steps,) the local time of day, in steps. A clock change repeats or skips some.
    is_holiday: np.ndarray  # (steps,)
    # (steps,) in the hour that the clocks repeat. A log of local times has both hours' events in one.
    is_repeated: np.ndarray

    @classmethod
    def of(
        cls,
        days: Sequence[CountedDay],
        events: list[str],
        span: Span,
        step: timedelta,
        zone: ZoneInfo,
        holidays: Sequence[date] = (),
    ) -> Counts:
        """The steps that lie wholly in the span. `days` are consecutive, and cover it."""
        none = [0] * (DAY // step)
        table = np.array([[day.counts.get(name, none) for name in events] for day in days], float)
        values = table.reshape(len(days), len(events), len(none)).transpose(0, 2, 1)
        steps = np.arange(-((days[0].day - span.start) // step), (span.end - days[0].day) // step)
        tick = step // timedelta(microseconds=1)
        utc = pl.Series(((days[0].day - EPOCH) // step + steps) * tick).cast(pl.Datetime("us", "UTC"))
        local = utc.dt.convert_time_zone(zone.key).dt.replace_time_zone(None)
        day, slot = np.divmod(local.dt.epoch("us").to_numpy() // tick, DAY // step)
        return cls(
            events=events,
            start=-((EPOCH - span.start) // step) * step + EPOCH,
            step=step,
            values=values.reshape(len(days) * len(none), len(events))[steps],
            day=day,
            slot=slot,
            is_holiday=np.isin(day, [(each - EPOCH.date()).days for each in holidays]),
            is_repeated=local.dt.replace_time_zone(zone.key, ambiguous="null").is_null().to_numpy(),
        )

    def __len__(self) -> int:
        return len(self.values)

    @property
    def steps_per_day(self) -> int:
        return DAY // self.step

    @cached_property
    def days(self) -> list[slice]:
        """The steps of each local day."""
        starts = [0, *(np.flatnonzero(np.diff(np.maximum.accumulate(self.day))) + 1).tolist()]
        return [slice(first, last) for first, last in zip(starts, [*starts[1:], len(self)], strict=True)]

    def time(self, index: int) -> datetime:
        return self.start + int(index) * self.step

    def index(self, moment: datetime) -> int:
        return min(max((moment - self.start) // self.step, 0), len(self))


def busiest(days: Sequence[CountedDay], most: int) -> list[str]:
    totals = Counter[str]()
    for day in days:
        totals.update({name: sum(row) for name, row in day.counts.items() if name not in (SESSIONS, EVENTS)})
    return sorted(+totals, key=lambda name: (-totals[name], name))[:most]


def step_start(moment: datetime, step: timedelta) -> datetime:
    return EPOCH + (moment - EPOCH) // step * step


def is_weekend(day: Any) -> Any:
    return (day + 3) % 7 >= 5  # 1970 began on a Thursday


def median_of_known(values: np.ndarray) -> np.ndarray:
    """Along the first axis, NaN where nothing is known. Many times faster than `np.nanmedian`."""
    ordered = np.sort(values, axis=0)
    known = (~np.isnan(values)).sum(axis=0)
    places = np.indices(np.shape(known), sparse=True)
    return (ordered[(known - 1) // 2, *places] + ordered[known // 2, *places]) / 2


def _packed(array: np.ndarray) -> str:
    np.save(file := io.BytesIO(), array)
    return base64.b64encode(file.getvalue()).decode()


def _unpacked(text: str) -> np.ndarray:
    return np.load(io.BytesIO(base64.b64decode(text)))


# An array in a dataclass that Pydantic writes as JSON.
StoredArray = Annotated[np.ndarray, PlainValidator(_unpacked), PlainSerializer(_packed)]
