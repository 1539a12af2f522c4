"""Vendors' exports need no mapping. Each sample is one visit, in which the visitor signs in."""

import json
from datetime import date, timedelta
from datetime import time as clock
from zoneinfo import ZoneInfo

import openpyxl
import pandas as pd
import pytest
from bson import ObjectId, json_util

from markov_rca.analysis.reading import read_window
from markov_rca.errors import InputError
from markov_rca.sources.frames import frame_source
from markov_rca.sources.opening import open_files
from markov_rca.values import DEFAULT_SCOPE, Span
from tests.support.events import JUNE, ZONE, at, event, rows

STEPS = [("Home", at("14:00")), ("Sign In", at("14:01")), ("Buy", at("14:02"))]


def segment(step, name, time):
    named = {"type": "page", "name": name} if step == 0 else {"type": "track", "event": name}
    return {
        **named,
        "anonymousId": "anon" if step < 2 else None,
        "userId": "7" if step else None,
        "messageId": f"m{step}",
        "timestamp": f"{time:%Y-%m-%dT%H:%M:%S}.000Z",
        "context": {"os": {"name": "iOS"}, "ip": "10.0.0.1"},
    }


def mixpanel(step, name, time):
    ids = {"distinct_id": "7", "$user_id": "7"} if step else {"distinct_id": "$device:anon"}
    device = {"$device_id": "anon"} if step < 2 else {}
    seconds = int(time.timestamp()) * (1000 if step else 1)
    return {
        "event": name,
        "properties": {**ids, **device, "time": seconds, "$insert_id": f"m{step}", "$os": "iOS"},
    }


def amplitude(step, name, time):
    return {
        "amplitude_id": 9001,
        "device_id": "anon" if step < 2 else "laptop",
        "user_id": "7" if step else None,
        "event_type": name,
        "event_time": f"{time:%Y-%m-%d %H:%M:%S.%f}",
        "$insert_id": f"m{step}",
        "platform": "Web",
        "os_name": "iOS",
    }


def posthog(step, name, time):
    link = {"$anon_distinct_id": "anon"} if step == 1 else {}
    return {
        "uuid": f"m{step}",
        "distinct_id": "7" if step else "anon",
        "event": name,
        "timestamp": time.isoformat(),
        "properties": {**link, "$os": "iOS"},
    }


def ga4(step, name, time):
    return {
        "event_date": "20260630",
        "event_timestamp": str(int(time.timestamp()) * 10**6),
        "event_name": name,
        "user_pseudo_id": "1234567.8901234560",
        "user_id": "7" if step else None,
        "device": {"operating_system": "iOS"},
        "platform": "WEB",
    }


def snowplow(step, name, time):
    return {
        "event": "unstruct",
        "event_name": name,
        "event_id": f"m{step}",
        "domain_userid": "anon",
        "user_id": "7" if step else None,
        "collector_tstamp": "2026-06-30 15:00:00.000",
        "derived_tstamp": f"{time:%Y-%m-%d %H:%M:%S}.000",
        "platform": "web",
        "os_family": "iOS",
    }


VENDORS = [segment, mixpanel, amplitude, posthog, ga4, snowplow]


def visit(vendor):
    return [vendor(step, *each) for step, each in enumerate(STEPS)]


def assert_is_the_visit(source):
    assert rows(source, "event", "timestamp", "@os") == [(*step, "iOS") for step in STEPS]
    assert read_window(source, DEFAULT_SCOPE, JUNE, timedelta(minutes=30)).sessions == 1


@pytest.mark.parametrize("vendor", VENDORS)
def test_an_export_as_documents(stored, vendor):
    assert_is_the_visit(stored(visit(vendor), zone="Asia/Tokyo"))  # exports are in UTC, whatever the zone


@pytest.mark.parametrize("vendor", VENDORS)
def test_an_export_flattened_to_csv(tmp_path, vendor):
    pd.json_normalize(visit(vendor)).to_csv(tmp_path / "export.csv", index=False)
    assert_is_the_visit(open_files(tmp_path / "export.csv", ZONE))


@pytest.mark.parametrize("vendor", VENDORS)
def test_an_export_as_nested_parquet(tmp_path, vendor):
    pd.DataFrame(visit(vendor)).to_parquet(tmp_path / "export.parquet")
    assert_is_the_visit(open_files(tmp_path / "export.parquet", ZONE))


@pytest.mark.parametrize("vendor", [segment, mixpanel, amplitude, posthog, snowplow])
def test_an_exports_message_id_tells_redeliveries(stored, vendor):
    assert read_window(stored(visit(vendor) * 2), DEFAULT_SCOPE, JUNE, timedelta(minutes=30)).events == 3


@pytest.mark.parametrize("options", [json_util.RELAXED_JSON_OPTIONS, json_util.CANONICAL_JSON_OPTIONS])
@pytest.mark.parametrize("as_array", [False, True])
def test_mongoexport(tmp_path, options, as_array):
    documents = [{"_id": ObjectId(), **event(42, name, time)} for name, time in STEPS]
    lines = [json_util.dumps(document, json_options=options) for document in documents]
    text = json.dumps(list(map(json.loads, lines)), indent=2) if as_array else "\n".join(lines)
    (tmp_path / "dump.json").write_text(text)
    assert rows(open_files(tmp_path / "dump.json", ZONE)) == [("42", *step) for step in STEPS]


def from_csv(tmp_path, text, zone="UTC", **options):
    (tmp_path / "log.csv").write_text(text)
    return open_files(tmp_path / "log.csv", ZoneInfo(zone), **options)


def test_ga4s_batch_numbers_order_the_events_of_one_instant(stored):
    places = {"z": (1782828000123, 9, 30), "y": (1782828000123, 10, 0), "x": (1782828000123, 10, 1)}
    places["w"] = (1782828000124, 1, 0)
    keys = ("batch_page_id", "batch_ordering_id", "batch_event_index")
    source = stored(
        ga4(0, name, at("14:00")) | dict(zip(keys, at_, strict=True)) for name, at_ in places.items()
    )
    window = read_window(source, DEFAULT_SCOPE, JUNE, timedelta(minutes=30))
    assert [window.states[state] for state in window.sample.state] == list(places)


@pytest.mark.parametrize(
    "header",
    [
        "anonymous_id,event,timestamp",
        "device_id,event_type,event_time",
        "distinct_id,event,timestamp",
        "distinct_id,name,time",
        "customer_id,action,occurred_at",
    ],
)
def test_a_name_that_a_vendor_uses_too_does_not_make_times_utc(tmp_path, header):
    source = from_csv(tmp_path, f"{header}\na,home,2026-06-30 23:00\n", "Asia/Tokyo")
    assert rows(source) == [("a", "home", at("14:00"))]


@pytest.mark.parametrize("hours_ahead", [0, -7])
def test_mixpanels_epoch_numbers_may_count_the_projects_clock(stored, hours_ahead):
    documents = visit(mixpanel)
    for document, (_, time) in zip(documents, STEPS, strict=True):
        seconds = int(time.timestamp())
        document["properties"] |= {
            "time": seconds + 3600 * hours_ahead,
            "mp_processing_time_ms": seconds * 1000 + 4321,
        }
    source = stored(documents, zone="America/Los_Angeles")
    assert rows(source, "event", "timestamp", span=Span(at("14:00"), at("15:00"))) == STEPS


def test_the_first_id_that_has_a_value_counts(tmp_path):
    text = "user_id,customer_id,event,time\n,c,home,2026-06-30 14:00\nu,c,cart,2026-06-30 14:01\n"
    assert rows(from_csv(tmp_path, text), "user") == [("c",), ("u",)]


def test_segments_pages_table_has_its_message_id_in_id(tmp_path):
    row = "m1,a,,2026-06-30 14:00:00,https://shop.example/cart?x=1,/cart\n"
    source = from_csv(tmp_path, "id,anonymous_id,user_id,timestamp,url,path\n" + row * 2, "Asia/Tokyo")
    assert rows(source, "event", "timestamp", "message_id") == [("/cart", at("14:00"), "m1")] * 2


def test_a_named_event_column_is_taken_as_it_is(tmp_path):
    text = "user_id,event,time,url\nu,page_view,2026-06-30 14:00,https://shop.example/p/7\n"
    assert rows(from_csv(tmp_path, text), "event") == [("/p/{id}",)]
    assert rows(from_csv(tmp_path, text, event_column="event"), "event") == [("page_view",)]


@pytest.mark.parametrize("vendor", [segment, mixpanel, posthog])
def test_money_and_a_steps_own_properties_are_attributes(stored, vendor):
    documents = visit(vendor)
    documents[-1].setdefault("properties", {}).update(revenue=12345.67, currency="EUR", method="wallet")
    assert rows(stored(documents), "@revenue", "@currency", "@method")[-1] == ("12345.67", "EUR", "wallet")


def test_the_date_and_the_time_in_columns_of_their_own(tmp_path, stored):
    expected = [("u", "home", at("14:00:30"))]
    assert rows(from_csv(tmp_path, "User,Event,Date,Time\nu,home,30/06/2026,2:00:30 PM\n")) == expected
    assert (
        rows(stored([{"user": "u", "event": "home", "date": "2026-06-30", "time": "14:00:30"}])) == expected
    )
    typed = {"user": "u", "event": "home", "event_date": date(2026, 6, 30), "event_time": clock(14, 0, 30)}
    pd.DataFrame([typed]).to_parquet(tmp_path / "log.parquet")
    book = openpyxl.Workbook()
    for row in (typed.keys(), typed.values()):
        book.active.append(list(row))
    book.save(tmp_path / "log.xlsx")
    for name in ("log.parquet", "log.xlsx"):
        assert rows(open_files(tmp_path / name, ZONE)) == expected
    assert rows(frame_source(pd.DataFrame([typed]), ZONE)) == expected


@pytest.mark.parametrize("name", ["log.jsonl", "log.json", "log.parquet"])
def test_a_session_a_row_with_its_events_nested(tmp_path, name):
    events = [{"type": step, "ts": int(time.timestamp())} for step, time in STEPS]
    sessions = pd.DataFrame(
        {"session": ["s", "t"], "start_time": "2026-06-30", "os": "iOS", "events": [events, []]}
    )
    if name.endswith("parquet"):
        sessions.to_parquet(tmp_path / name)
    else:
        sessions.to_json(tmp_path / name, orient="records", lines=name.endswith("l"))
    assert_is_the_visit(open_files(tmp_path / name, ZONE))


def test_ga4s_parameters_as_bigquerys_console_saves_them(tmp_path):
    pairs = [{"key": "page_location", "value": {"string_value": "https://shop.example/cart"}}]
    row = ga4(0, "page_view", at("14:00")) | {"event_params": json.dumps({"event_params": pairs}, indent=2)}
    assert rows(from_csv(tmp_path, pd.json_normalize([row]).to_csv(index=False)), "event") == [("/cart",)]


def test_peoples_names_are_no_events(tmp_path):
    text = "id,anonymous_id,name,email,timestamp,received_at\nm,a,A B,a@b.example,2026-06-30,2026-06-30\n"
    with pytest.raises(InputError, match="no column or field 'event'"):
        rows(from_csv(tmp_path, text))
