"""Input past a limit is refused under a cap of 2.5 GB, of which the libraries reserve 1.4 GB unused."""

import gzip
import subprocess
import sys
import zipfile

import polars as pl
import pytest

from markov_rca.errors import InputError
from markov_rca.sources import limits
from markov_rca.sources.frames import frame_source
from markov_rca.sources.opening import open_files, read_anomaly_file
from tests.support.cli import COMMAND
from tests.support.events import ZONE, at, event, read

HEADER = b"user,event,timestamp\n"
MEGABYTE = 2**20


def unclosed_quote(path):
    path.write_bytes(HEADER + b'u,"home' + b"u,home,2026-06-30 14:00\n" * 2_000_000)


def endless_line(path):
    path.write_bytes(b'{"user": "u"}\n{"event": "' + b"x" * 40 * MEGABYTE)


def one_long_row(path):
    path.write_bytes(
        b"user_pseudo_id,event_name,timestamp,unread_id\nu,home,2026-06-30," + b"x" * 17 * MEGABYTE
    )


def one_long_row_of_many_lines(path):
    path.write_bytes(b"note," + HEADER + b'"' + b"xxx\n" * (17 * MEGABYTE // 4) + b'",u,home,2026-06-30\n')


def too_many_columns(path):
    path.write_bytes(b"a," * 50_000 + HEADER)


def packed_zeros(path):
    path.write_bytes(gzip.compress(bytes(20 * MEGABYTE)) * 50)


def huge_workbook(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("xl/worksheets/sheet1.xml", "<sheet/>")
        archive.filelist[0].file_size = 2 * limits.MAX_WORKBOOK_BYTES - 2


def one_huge_name_many_times(path):
    names = pl.Series(["x" * MEGABYTE]).cast(pl.Categorical).gather([0] * 100_000)
    pl.DataFrame({"user": "u", "event": names, "timestamp": at("14:00")}).write_parquet(path)


def too_many_names(path):
    names = pl.select(pl.format("event {}", pl.int_range(limits.MAX_NAMES + 1))).to_series()
    pl.DataFrame({"user": "u", "event": names, "timestamp": at("14:00")}).write_parquet(path)


@pytest.mark.skipif(sys.platform != "linux", reason="the memory cap is Linux's")
@pytest.mark.parametrize(
    ("write", "name"),
    [
        (unclosed_quote, "a.csv"),
        (endless_line, "a.jsonl"),
        (one_long_row, "a.csv"),
        (one_long_row_of_many_lines, "a.csv"),
        (too_many_columns, "a.csv"),
        (packed_zeros, "a.csv.gz"),
        (huge_workbook, "a.xlsx"),
        (one_huge_name_many_times, "a.parquet"),
        (too_many_names, "a.parquet"),
    ],
)
def test_refused_under_a_memory_cap(tmp_path, write, name):
    write(tmp_path / name)
    capped = ["sh", "-c", 'ulimit -d 2500000 && exec "$@"', "sh", *COMMAND]
    window = ["--start", "2026-06-30T14:00", "--end", "2026-06-30T15:00"]
    run = subprocess.run(
        [*capped, "analyze", tmp_path / name, *window], capture_output=True, text=True, check=False
    )
    assert (run.returncode, run.stderr.count("\n")) == (2, 1), run.stderr
    assert "limit" in run.stderr


def test_too_many_rows(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROWS", 2)
    monkeypatch.setattr(limits, "MAX_ANOMALIES", 2)
    (tmp_path / "events.csv").write_bytes(HEADER + b"u,home,2026-06-30 14:00\n" * 3)
    (tmp_path / "alerts.csv").write_bytes(b"event,start,end\n" + b"home,2026-06-30 14:00,\n" * 3)
    for source in (
        frame_source([event("u", "home", "14:00")] * 3, ZONE),
        open_files(tmp_path / "events.csv", ZONE),
    ):
        with pytest.raises(InputError, match=r"over 2 .* the limit"):
            read(source)
    with pytest.raises(InputError, match="over 2 anomalies"):
        read_anomaly_file(tmp_path / "alerts.csv", ZONE)


@pytest.mark.parametrize(("others", "taken"), [(61, 64), (300, 16)])
def test_of_a_wide_table_the_likeliest_attributes_are_read_and_the_rest_are_noted(others, taken):
    flags = {f"flag_{number}": "on" for number in range(others)}
    row = event("u", "home", "10:00", order_id="o", **flags, user_country="DE", browser="Safari")
    events, quality = read(frame_source(pl.DataFrame([row]), ZONE))
    assert {"@browser", "@user_country", "@flag_0"} < set(events.columns)
    assert events.width == 3 + taken and ("@order_id" in events.columns) == (others == 61)
    assert sum(each.count for each in quality.values()) == others + 3 - taken
    assert "@flag_60" in read(frame_source(pl.DataFrame([row]), ZONE, attributes=["flag_60"]))[0].columns
