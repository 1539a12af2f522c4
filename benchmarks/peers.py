"""The delta matrix as a good engineer would write it with other tools. Each returns {(from, to): delta}."""

from datetime import datetime, timedelta

import duckdb
import numpy as np
import pandas as pd
import polars as pl

GAP, WEEK = timedelta(minutes=30), timedelta(weeks=1)
Cells = dict[tuple[str, str], float]


def with_pandas(events: pd.DataFrame, start: datetime, end: datetime) -> Cells:
    def counts(start: datetime, end: datetime) -> pd.Series:
        rows = events[(events.timestamp >= start - GAP) & (events.timestamp < end + GAP)]
        user = pd.factorize(rows.user)[0]
        event, names = pd.factorize(rows.event, sort=True)
        time = rows.timestamp.dt.tz_localize(None).to_numpy()
        order = np.lexsort((event, time, user))
        user, event, time = user[order], event[order], time[order]
        first = np.r_[True, (user[1:] != user[:-1]) | (np.diff(time) > GAP)]
        inside = (time >= np.datetime64(start.replace(tzinfo=None))) & (
            time < np.datetime64(end.replace(tzinfo=None))
        )
        edge = len(names)
        steps = pd.DataFrame(
            {
                "source": np.r_[event[inside], np.full((inside & first).sum(), edge)],
                "target": np.r_[np.roll(np.where(first, edge, event), -1)[inside], event[inside & first]],
            }
        )
        sources, targets = dict(enumerate([*names, "(start)"])), dict(enumerate([*names, "(exit)"]))
        return steps.value_counts().rename(sources, level=0).rename(targets, level=1)

    return _delta(counts(start, end), counts(start - WEEK, end - WEEK))


def with_polars(events: pd.DataFrame, start: datetime, end: datetime) -> Cells:
    frame = pl.from_pandas(events[["user", "event", "timestamp"]]).lazy()
    user, event, time = pl.col("user"), pl.col("event"), pl.col("timestamp")

    def counts(start: datetime, end: datetime) -> pl.LazyFrame:
        first = ((user != user.shift()) | (time.diff() > GAP)).fill_null(True)
        return (
            frame.filter(time.is_between(start - GAP, end + GAP, closed="left"))
            .with_columns(user.hash(), event.cast(pl.Categorical))
            .sort("user", "timestamp", "event")
            .with_columns(first=first)
            .with_columns(target=pl.when(~pl.col("first")).then(event).shift(-1))
            .filter(time.is_between(start, end, closed="left"))
            .group_by("event", "target")
            .agg(steps=pl.len(), starts=pl.col("first").sum())
        )

    both = pl.collect_all([counts(start, end), counts(start - WEEK, end - WEEK)])
    return _delta(*(_with_starts(each.cast({pl.Categorical: pl.String}).to_pandas()) for each in both))


def with_duckdb(events: pd.DataFrame, start: datetime, end: datetime) -> Cells:
    query = """
        select event, target, count(*) as steps, count_if(first)::bigint as starts from (
            select event, timestamp,
                coalesce(timestamp - lag(timestamp) over visits > $gap, true) as first,
                if(lead(timestamp) over visits - timestamp <= $gap, lead(event) over visits, null) as target
            from events where timestamp >= $start - $gap and timestamp < $end + $gap
            window visits as (partition by user order by timestamp, event)
        ) where timestamp >= $start and timestamp < $end group by all
    """
    with duckdb.connect() as database:
        database.execute("set timezone = 'UTC'")
        database.register("events", events)
        both = [
            database.execute(query, {"start": start - back, "end": end - back, "gap": GAP}).df()
            for back in (timedelta(), WEEK)
        ]
    return _delta(*map(_with_starts, both))


def _with_starts(cells: pd.DataFrame) -> pd.Series:
    starts = pd.concat({"(start)": cells.groupby("event").starts.sum()})
    return pd.concat([starts, cells.fillna({"target": "(exit)"}).set_index(["event", "target"]).steps])


def _delta(window: pd.Series, baseline: pd.Series) -> Cells:
    now, before = (
        (counts / counts.groupby(level=0).transform("sum")).rename_axis(["from", "to"])
        for counts in (window, baseline)
    )
    return now.sub(before, fill_value=0).to_dict()
