"""A file as people save it gives the same events as a clean one."""

import bz2
import gzip
import json
import lzma
import zipfile

import openpyxl
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from markov_rca.errors import InputError
from markov_rca.quality import QualityLog
from markov_rca.sources.documents import to_frame
from markov_rca.sources.json_columns import read_objects
from markov_rca.sources.opening import open_files
from markov_rca.values import Scope, Span
from tests.support.events import ZONE, at, event, read, rows

CLEAN = "user,event,timestamp\n007,NA,2026-06-03 14:00:00\n7,café,2026-06-30 14:00:00\n"
EVENTS = [("007", "NA", at("14:00", day=3)), ("7", "café", at("14:00"))]
OBJECTS = [event(user, name, time.isoformat()) for user, name, time in EVENTS]
LINES = "".join(json.dumps(each) + "\n" for each in OBJECTS)


def dated(first, second):
    return CLEAN.replace("2026-06-03 14:00:00", first).replace("2026-06-30 14:00:00", second)


SAVED = {
    "clean.csv": CLEAN,
    "semicolons.csv": CLEAN.replace(",", ";"),
    "tabs.tsv": CLEAN.replace(",", "\t"),
    "crlf.csv": CLEAN.replace("\n", "\r\n"),
    "bom.csv": CLEAN.encode("utf-8-sig"),
    "utf16.csv": CLEAN.encode("utf-16"),
    "windows.csv": CLEAN.encode("cp1252"),
    "header.csv": CLEAN.replace("user,event,timestamp", " User ID , EVENT,Time Stamp"),
    "blank_rows.csv": "\n" + CLEAN.replace("\n", "\n\n,,\n"),
    "title.csv": "Export;;\nJune, all users\n" + CLEAN.replace(",", ";"),
    "day_first.csv": dated("03/06/2026 14:00", "30/06/2026 14:00"),
    "month_first.csv": dated("6/3/2026 2:00 PM", "6/30/2026 2:00 PM"),
    "dots.csv": dated("03.06.2026 14:00:00", "30.06.2026 14:00:00"),
    "serial_days.csv": dated("46176.58333", "46203.5833333333"),
    "serial_dates_and_clocks.csv": dated("46176,14:00", "46203,14:00").replace("timestamp", "date,time"),
    "lines.jsonl": LINES,
    "no_suffix": LINES,
    "array.json": json.dumps(OBJECTS, indent=2),
    "envelope.json": json.dumps({"events": OBJECTS}),
    "packed.csv.gz": gzip.compress(CLEAN.encode()),
    "packed.jsonl.bz2": bz2.compress(LINES.encode()),
    "packed.csv.xz": lzma.compress(CLEAN.encode()),
    "packed.csv.zst": pa.compress(CLEAN.encode(), "zstd", asbytes=True),
}


@pytest.fixture
def saved(tmp_path):
    def save(content, name="events.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return open_files(tmp_path / name, ZONE, **options)

    return save


@pytest.mark.parametrize("name", SAVED)
def test_however_it_was_saved(saved, name):
    events, quality = read(saved(SAVED[name], name))
    assert events.select("user", "event", "timestamp").rows() == EVENTS
    assert not quality


def test_a_workbook_with_a_cover_sheet_and_a_title(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Monthly export"])
    sheet = book.create_sheet()
    cells = [("007", "NA", EVENTS[0][2].replace(tzinfo=None)), (7, "café", "2026-06-30 14:00")]
    for row in [["Events"], [], ["User", "Event", "Timestamp"], *cells]:
        sheet.append(row)
    book.save(tmp_path / "events.xlsx")
    assert rows(open_files(tmp_path / "events.xlsx", ZONE)) == EVENTS


def test_a_folder_a_glob_and_a_zip(tmp_path):
    (tmp_path / "log/june").mkdir(parents=True)
    (tmp_path / "log/_SUCCESS").write_text("done")
    (tmp_path / "log/a.jsonl").write_text(json.dumps(OBJECTS[0]))
    pl.DataFrame(OBJECTS[1:]).write_parquet(tmp_path / "log/june/b.parquet")
    with zipfile.ZipFile(tmp_path / "log.zip", "w") as archive:
        archive.writestr("inner/events.csv", CLEAN)
    for paths in (["log"], ["log/**/*"], ["log", "log/a.jsonl"], ["log.zip"]):
        assert rows(open_files([tmp_path / path for path in paths], ZONE)) == EVENTS


def test_other_columns_are_named_by_options(saved):
    text = CLEAN.replace("user,event,timestamp", "who,what,when")
    with pytest.raises(InputError, match=r"only 'who', 'what', 'when'.*--user-col.*--event-col.*--time-col"):
        read(saved(text))
    with pytest.raises(InputError, match=r"field 'user' or 'wen', only") as refusal:
        read(saved(text, event_column="what", time_column="wen"))
    assert "--event-column" not in str(refusal.value)
    assert rows(saved(text, user_column="who", event_column="what", time_column="when")) == EVENTS


def test_ambiguous_dates_are_not_guessed(saved):
    text = dated("03/06/2026 14:00", "04/06/2026 14:00")
    with pytest.raises(InputError, match=r"ambiguous.*--day-first or --month-first"):
        read(saved(text))
    assert rows(saved(text, day_first=True))[0] == EVENTS[0]


def test_a_later_file_settles_the_order_of_day_and_month(tmp_path):
    for day in ("03", "30"):
        (tmp_path / f"{day}.csv").write_text(f"user,event,timestamp\nu,home,{day}/06/2026 14:00\n")
    assert rows(open_files(tmp_path, ZONE), "timestamp") == [(time,) for *_, time in EVENTS]


@pytest.mark.parametrize(
    ("name", "content", "first"),
    [
        ("a.csv", CLEAN + "u,home,2026-06-30,oops\n", "row 4 of a.csv"),
        ("a.jsonl", 'er":1}\n' + LINES, "line 1 of"),
    ],
)
def test_a_broken_row_is_skipped_and_shown(saved, name, content, first):
    events, quality = read(saved(content, name))
    assert (len(events), quality["unreadable"].count) == (2, 1)
    assert first in quality["unreadable"].example


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "", "holds no events"),
        ("a.csv", "user,event,timestamp\n", "holds no events"),
        ("a.csv", "user,User,event,time stamp,TimeStamp\n", "two columns"),
        ("a.csv.gz", SAVED["packed.csv.gz"][:-20], "check that the file is whole"),
        ("a.parquet", b"PAR1 and then nothing", "check that the file is whole"),
        ("a.xlsx", b"PK\x03\x04 and then nothing", "as a workbook"),
        ("a.json", SAVED["array.json"][:-30], "not valid JSON"),
        ("a.json", SAVED["array.json"][:-1], "not valid JSON"),
        ("a.png", b"\x89PNG\r\n\x1a\n" + bytes(100), "a.png is n"),
    ],
)
def test_a_bad_file_names_its_cause(saved, name, content, cause):
    with pytest.raises(InputError, match=cause):
        read(saved(content, name))


def test_a_missing_path_is_an_error(tmp_path):
    with pytest.raises(InputError, match="no file or folder"):
        open_files(tmp_path / "*.csv", ZONE)


def test_scopes_never_mix(saved):
    source = saved("user,event,timestamp,client,platform\nu,a,2026-06-30,acme,web\nu,b,2026-06-30,acme,ios\n")
    assert source.scopes() == [Scope("acme", "ios"), Scope("acme", "web")]
    assert rows(source, "event", scope=Scope("acme", "ios")) == [("b",)]
    with pytest.raises(InputError, match="no events of 'other/web', only of 'acme/ios'"):
        read(source, scope=Scope("other", "web"))


def test_folders_that_name_the_client(tmp_path):
    events = pl.DataFrame([event("u", name, "10:00", client=name, day=30) for name in ("a b", "c")])
    events.to_pandas().to_parquet(tmp_path / "log", partition_cols=["client", "day"])
    source = open_files(tmp_path / "log", ZONE)
    assert source.scopes() == [Scope("a b"), Scope("c")]
    assert read(source, scope=Scope("a b"))[0].rows() == [("a b", at("10:00"), "u")]


def test_text_past_the_memory_budget_reads_the_same(saved, monkeypatch):
    monkeypatch.setattr("markov_rca.sources.files.events.MEMORY_BYTES", 0)
    assert rows(saved(CLEAN)) == EVENTS


@pytest.mark.parametrize("zone", ["Europe/Paris", "+05:30"])
def test_parquet_reads_only_the_row_groups_and_columns_needed(tmp_path, zone):
    """The other bytes are wiped, so touching them would fail."""
    path = tmp_path / "events.parquet"
    times = pa.array([time for *_, time in EVENTS], pa.timestamp("us", zone))
    table = pa.table({"user": ["007", "7"], "event": ["NA", "café"], "timestamp": times, "note": ["a", "b"]})
    pq.write_table(table, path, row_group_size=1)
    metadata = pq.read_metadata(path)
    with path.open("r+b") as file:
        for group, column in [(0, 0), (0, 1), (0, 2), (0, 3), (1, 3)]:
            chunk = metadata.row_group(group).column(column)
            file.seek(chunk.dictionary_page_offset or chunk.data_page_offset)
            file.write(b"\xff" * chunk.total_compressed_size)
    source, last_day = open_files(path, ZONE), Span(at("00:00"), at("23:00"))
    assert source.scopes() == [Scope()]
    [batch] = source.read(Scope(), last_day, QualityLog(), attributes=False)
    assert batch.select("event", "timestamp").rows() == [("café", at("14:00"))]
    with pytest.raises(InputError, match="Cannot read"):
        read(source, last_day)


_VALUES = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(-(2**63), 2**63),
    st.integers(0, 10**15).map(float),
    st.text(st.characters(exclude_categories=["Cs"], exclude_characters="{[")),
    st.sampled_from(
        [[1], {}, {"$date": {"$numberLong": "12"}}, {"$date": 12}, {"$oid": "ab"}, "[object Object]"]
    ),
)


@given(
    st.lists(
        st.fixed_dictionaries({}, optional={"a": _VALUES, "b": st.fixed_dictionaries({"$c": _VALUES})}),
        min_size=1,
    )
)
def test_json_reads_the_same_by_block_as_by_row(objects):
    lines = [json.dumps(each) + "\n" for each in objects]
    assert read_objects(lines, ["a", "b.$c"]).rows() == to_frame(objects, ["a", "b.$c"]).rows()


@given(
    st.lists(st.text('[]{},"\\ a\n', max_size=6), min_size=1, max_size=3),
    st.integers(1, 60),
    st.sampled_from([None, 2]),
)
def test_an_array_is_split_wherever_a_block_ends(tmp_path_factory, notes, block, indent):
    objects = [event("u", "home", f"2026-06-30T14:00:00.{i:03}", note=f"<{n}>") for i, n in enumerate(notes)]
    path = tmp_path_factory.mktemp("array") / "events.json"
    path.write_text(json.dumps(objects, indent=indent))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("markov_rca.sources.files.json_objects._BATCH_CHARACTERS", block)
        assert rows(open_files(path, ZONE), "@note") == [(each["note"],) for each in objects]


@pytest.mark.parametrize("is_zipped", [False, True])
def test_what_lies_in_a_folder_is_read_or_named_as_skipped(tmp_path, is_zipped):
    header, first, second = CLEAN.splitlines(keepends=True)
    contents = {"a.txt": header + first, "part-0000": header + second, "README.txt": "Hello.", "a.bak": CLEAN}
    (tmp_path / "log").mkdir()
    with zipfile.ZipFile(tmp_path / "log.zip", "w") as archive:
        for name, text in contents.items():
            archive.writestr(name, text)
            (tmp_path / "log" / name).write_text(text)
    events, quality = read(open_files(tmp_path / ("log.zip" if is_zipped else "log"), ZONE))
    assert events.select("user", "event", "timestamp").rows() == EVENTS
    assert quality["skipped_files"].count == 2
    assert "README.txt" in quality["skipped_files"].example


def test_valid_utf8_is_never_taken_for_windows_text(saved):
    text = f"user,event,timestamp,note\nu,café,2026-06-30,{'掂艾幅镰' * 10}\n"
    assert rows(saved(text), "event") == [("café",)]


@pytest.mark.parametrize("name", ["log.jsonl", "log.parquet"])
def test_a_field_that_only_the_last_rows_have_is_found(tmp_path, name):
    properties = ['{"plan": "free"}'] * 2_500 + ['{"os": "iOS"}']
    log = pl.DataFrame({"user": "u", "event": "home", "timestamp": "2026-06-30", "properties": properties})
    log.write_ndjson(tmp_path / "log.jsonl")
    log.write_parquet(tmp_path / "log.parquet", row_group_size=1_000)
    assert ("iOS",) in rows(open_files(tmp_path / name, ZONE), "@properties.os")


def test_a_log_goes_on_over_sheets_and_a_filtered_copy_adds_nothing(tmp_path):
    book = openpyxl.Workbook()
    for objects in (OBJECTS[:1], OBJECTS[1:], OBJECTS[:1]):
        sheet = book.create_sheet()
        for row in [OBJECTS[0], *(each.values() for each in objects)]:
            sheet.append(list(row))
    book.save(tmp_path / "events.xlsx")
    assert rows(open_files(tmp_path / "events.xlsx", ZONE)) == EVENTS


def test_a_copy_of_a_file_is_named_and_not_counted(tmp_path):
    (tmp_path / "events.csv").write_bytes(CLEAN.encode())
    (tmp_path / "events.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    events, notes = read(open_files(tmp_path, ZONE))
    assert (len(events), notes["skipped_files"].count) == (2, 1)


def test_ids_that_a_spreadsheet_rounded_are_refused(saved):
    with pytest.raises(InputError, match="rounded the ids"):
        rows(saved(CLEAN.replace("007,", "1.2E+17,").replace("\n7,", "\n1.23457E+17,")))


@pytest.mark.parametrize(
    "lines",
    [
        [{"data": {"events": OBJECTS}}],
        [{"sessions": [{"user": u, "events": [{"name": e, "time": t.isoformat()}]} for u, e, t in EVENTS]}],
        [{"user": u, "event": e, "ts": t.isoformat(), "items": [{"sku": 1}]} for u, e, t in EVENTS],
    ],
    ids=["an answer in an answer", "sessions", "an event's own items"],
)
def test_events_are_told_from_what_holds_them(saved, lines):
    assert rows(saved("\n".join(map(json.dumps, lines)), "events.json")) == EVENTS
