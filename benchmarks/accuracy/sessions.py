"""Sessions in plain pandas, as docs/concepts.md defines them."""

import numpy as np
import pandas as pd

MINUTE, HOUR, DAY, WEEK = (pd.Timedelta(minutes=minutes) for minutes in (1, 60, 1440, 10080))
GAP = 30 * MINUTE
MISSING = "(missing)"


def in_sessions(events: pd.DataFrame) -> pd.DataFrame:
    """The rows by user, time and name, each with its `session` and whether it `opens` it."""
    user, name = pd.factorize(events["user"])[0], pd.factorize(events["event"], sort=True)[0]
    time = events["timestamp"].dt.tz_localize(None).to_numpy()
    order = np.lexsort((name, time, user))
    opens = np.ones(len(order), dtype=bool)
    opens[1:] = (np.diff(user[order]) != 0) | (np.diff(time[order]) > GAP)
    return events.iloc[order].reset_index(drop=True).assign(session=opens.cumsum(), opens=opens)


def within(rows: pd.DataFrame, start: pd.Timestamp, end: pd.Timestamp) -> pd.Series:
    return (rows["timestamp"] >= start) & (rows["timestamp"] < end)


def in_segment(rows: pd.DataFrame, segment: dict | None) -> pd.Series:
    """Each attribute of `segment` has a value or a list of them."""
    is_member = pd.Series(True, index=rows.index)
    for name, wanted in (segment or {}).items():
        values = listed(wanted)
        column = rows[name] if name in rows else pd.Series(None, index=rows.index, dtype="str")
        is_member &= column.astype("str").isin(values) | (column.isna() & (MISSING in values))
    return is_member


def listed(values: str | list[str]) -> list[str]:
    return values if isinstance(values, list) else [values]
