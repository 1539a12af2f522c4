"""Changes that others recorded or injected: real incidents of a video site, and drifting processes."""

import json
from functools import cache

import numpy as np
import pandas as pd

from benchmarks.accuracy.sessions import HOUR, WEEK
from benchmarks.accuracy.truth import HARMLESS, Case, Change, Truth
from benchmarks.harness import real_data

MOST_VIEWERS = 30_000  # a minute; the viewers of larger incidents are sampled
_START = pd.Timestamp("2026-06-30 12:00", tz="UTC")
_ATTRIBUTES = ("bitrate", "cdn", "device", "isp", "p2p")


@cache
def _table(name: str) -> pd.DataFrame:
    return pd.read_parquet(real_data() / f"{name}.parquet")


def video_incidents(is_tuning: bool) -> list[int]:
    return sorted(_table("video_incidents")["incident"].unique().tolist())[is_tuning::2]


def processes(is_tuning: bool) -> list[str]:
    return sorted(_table("process_changes")["change"].unique())[is_tuning::2]


def video_case(incident: int, random: np.random.Generator) -> Case:
    """A viewer is a session: play, then stall or smooth. Each earlier minute becomes an earlier week."""
    table = _table("video_incidents")
    cells = table[table["incident"] == incident]
    kept = min(1, MOST_VIEWERS / cells.loc[cells["minutes_before"] == 0, "viewers"].sum())
    outcomes = np.concatenate([cells["stalled"], (cells["viewers"] - cells["stalled"]).clip(lower=0)])
    stalls, cell = np.divmod(np.repeat(np.arange(len(outcomes)), random.binomial(outcomes, kept)), len(cells))
    seconds = random.integers(0, 3590, len(cell)) - cells["minutes_before"].to_numpy()[cell] * 7 * 86400
    events = pd.DataFrame(
        {
            "user": np.tile(random.permutation(len(cell)), 2) + 1000,
            "event": pd.array(["stall", "smooth", "play"], dtype="str").take(np.r_[stalls * 0 + 2, stalls]),
            "timestamp": _START + pd.to_timedelta(np.r_[seconds, seconds + 5], unit="s"),
            **{name: cells[name].array.take(np.tile(cell, 2)) for name in _ATTRIBUTES if cells[name].count()},
        }
    )
    options = {"start": _START, "end": _START + HOUR, "goals": ["smooth"]}
    return Case(events, options, Truth(segments=json.loads(cells["label"].iloc[0])))


def process_case(process: str, is_change_back: bool, has_time_before: bool) -> Case:
    """A case is a session, and one begins every 24 seconds. The window's are from after the change."""
    table = _table("process_changes")
    steps = table[table["change"] == process]
    number = steps["case"] - 1000 * is_change_back
    count = 600 if has_time_before else 900
    spacing, week = 24, WEEK.total_seconds()
    began = (number * spacing - week).where(number.between(0, count - 1))
    began = began.mask(number.between(count, 899), (number - 900) * spacing)
    began = began.mask(number.between(1000, 999 + count), (number - 1000) * spacing)
    events = pd.DataFrame(
        {
            "user": "c" + steps["case"].astype("str"),
            "event": steps["event"],
            "timestamp": _START + pd.to_timedelta(began + 5 * steps["position"], unit="s"),
        }
    ).dropna()
    change = Change(frozenset({None, *steps["event"].unique()}), _START, count, kinds=HARMLESS | {"other"})
    options = {"start": _START, "end": _START + pd.Timedelta(seconds=count * spacing), "goals": ["z"]}
    return Case(events, options, Truth([change], {"z": 0}, is_harmless=True))
