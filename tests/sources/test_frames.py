import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from markov_rca.errors import InputError
from markov_rca.sources.frames import frame_source
from tests.support.events import ZONE, at, read, rows

TIMES = [at("10:00"), at("10:01"), at("10:02")]
COLUMNS = {"user": ["1", "1", "2"], "event": ["a", "b", "a"], "timestamp": TIMES}
EVENTS = list(zip(*COLUMNS.values(), strict=True))
FRAME = pd.DataFrame(COLUMNS)

FRAMES = {
    "pandas": FRAME,
    "polars": pl.DataFrame(COLUMNS),
    "lazy": pl.LazyFrame(COLUMNS),
    "arrow": pa.table(COLUMNS),
    "arrow, a fixed offset": pa.table({**COLUMNS, "timestamp": pa.array(TIMES, pa.timestamp("s", "+05:30"))}),
    "objects": FRAME.astype(object),
    "categories": FRAME.astype("category"),
    "time as the index": FRAME.set_index("timestamp"),
    "whole numbers": FRAME.assign(user=[1, 1, 2]),
    "floats": FRAME.assign(user=[1.0, 1.0, 2.0]),
    "mixed ids": FRAME.assign(user=[1, "1", 2.0]),
    "a fixed offset": FRAME.assign(timestamp=FRAME["timestamp"].dt.tz_convert("+05:30")),
    "seconds": FRAME.assign(timestamp=FRAME["timestamp"].dt.as_unit("s").dt.tz_localize(None)),
    "mixed times": FRAME.assign(timestamp=[TIMES[0], "2026-06-30T12:01+02:00", TIMES[2].timestamp()]),
    "odd attributes": FRAME.assign(a=[[1], {}, None], b=pd.to_timedelta([1, 2, 3]), c=[1j, 2, 3]),
}


@pytest.mark.parametrize("name", FRAMES)
def test_every_kind_of_frame(name):
    assert rows(frame_source(FRAMES[name], ZONE)) == EVENTS


@pytest.mark.parametrize("dtype", [object, "str", "string", "category", "float"])
def test_missing_ids_of_every_dtype_are_dropped(dtype):
    frame = FRAME.assign(user=pd.Series(["1", np.nan, "2"], dtype=object).astype(dtype))
    before = frame.copy()
    events, quality = read(frame_source(frame, ZONE))
    assert (events["user"].to_list(), quality["no_user"].count) == (["1", "2"], 1)
    pd.testing.assert_frame_equal(frame, before)


def test_any_other_column_is_an_attribute():
    assert rows(frame_source(FRAME.assign(platform=[1, 2, None]), ZONE), "@platform") == [
        ("1",),
        ("2",),
        (None,),
    ]


def test_wrong_arguments():
    with pytest.raises(InputError, match="Expected a DataFrame"):
        frame_source(42, ZONE)
    with pytest.raises(InputError, match=r"Unknown option 'user_col'.*user_column"):
        frame_source(FRAME, ZONE, user_col="user")
