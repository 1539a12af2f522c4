"""Ids, names and clocks as they really come, through a file and through MongoDB."""

from datetime import UTC, datetime, timedelta
from uuid import UUID
from zoneinfo import ZoneInfo

import pytest
from bson import Decimal128, Int64, ObjectId

from markov_rca.analysis.comparison import compare
from markov_rca.analysis.reading import read_window
from markov_rca.analysis.request import Request
from markov_rca.errors import InputError
from markov_rca.sources import limits
from markov_rca.values import DEFAULT_SCOPE, Span
from tests.support.events import at, event, read, rows

GAP = timedelta(minutes=30)


def window_of(source):
    return read_window(source, DEFAULT_SCOPE, Span(at("00:00"), at("23:00")), GAP)


def test_one_user_in_three_spellings(stored):
    ids = [42, "42", 42.0, "42.0", Int64(42), Decimal128("42")]
    source = stored(event(id_, "home", f"10:0{minute}") for minute, id_ in enumerate(ids))
    assert rows(source, "user") == [("42",)] * 6


def test_object_ids_and_uuids_are_ids(stored):
    oid, uuid = ObjectId("66b0c1e2f3a4b5c6d7e8f901"), UUID("3f2b8c1e-4d5a-4b6c-8d7e-9f0a1b2c3d4e")
    ids = [oid, str(oid), uuid, str(uuid)]
    source = stored(event(id_, "home", f"10:0{minute}") for minute, id_ in enumerate(ids))
    assert rows(source, "user") == [(str(id_),) for id_ in ids]


def test_leading_zeros_make_another_user(stored):
    source = stored([event("007", "home", "10:00"), event("7", "home", "10:01"), event(7, "cart", "10:02")])
    assert rows(source, "user") == [("007",), ("7",), ("7",)]


def test_odd_names_are_ordinary_events(stored):
    names = ["NA", "null", "None", "(exit)", "(start)", "a->b", "café", "購入", "404", "<!channel>"]
    window = window_of(stored(event("u", name, f"10:0{minute}") for minute, name in enumerate(names)))
    assert (window.events, window.sessions) == (10, 1)
    assert len(set(window.states)) == 12
    assert {"NA", "null", "a->b", "café", "購入"} < set(window.states)


def test_missing_ids_are_dropped_and_counted(stored):
    missing = [None, "", "undefined", "[object Object]", "null", float("nan"), {}, str(UUID(int=0))]
    documents = [event(id_, "ghost", "10:00") for id_ in missing] + [event("u", "home", "10:00")] * 3
    events, quality = read(stored([*documents, {"event": "ghost", "timestamp": at("10:00")}]))
    assert events["event"].to_list() == ["home"] * 3
    assert quality["no_user"].count == 9


def test_the_nil_uuid_is_no_id_among_uuids(stored):
    source = stored([event(str(UUID(int=number)), "home", "10:00") for number in range(3)])
    assert len(rows(source)) == 2


def test_a_field_that_is_always_empty_is_an_error(stored):
    with pytest.raises(InputError, match=r"no usable user.*events.fields.user"):
        read(stored([event(None, "home", "10:00")] * 20))


def segment(name, clock, anonymous=None, user=None, kind="track"):
    named = {"event": name} if name else {}
    return {"type": kind, **named, "anonymousId": anonymous, "userId": user, "timestamp": at(clock)}


def test_signing_in_keeps_the_session(stored):
    visit = [
        segment("home", "10:00", "a"),
        segment("login", "10:01", "a", "7"),
        segment("pay", "10:02", user="7"),
    ]
    assert window_of(stored(visit)).sessions == 1


def test_an_identify_row_links_the_ids_from_any_batch(stored, monkeypatch):
    monkeypatch.setattr(limits, "BATCH_ROWS", 1)
    monkeypatch.setattr("markov_rca.sources.files.json_objects._BATCH_CHARACTERS", 1)
    monkeypatch.setattr("markov_rca.sources.mongodb.collection._BATCH_DOCUMENTS", 1)
    link = segment(None, "10:01", "a", "7", "identify")
    window = window_of(stored([segment("home", "10:00", "a"), link, segment("pay", "10:02", user="7")]))
    assert (window.events, window.sessions) == (2, 1)


def test_redelivered_events_count_once(stored):
    documents = [event("u", "home", "10:00", message_id="m1"), event("u", "cart", "10:01", message_id="m2")]
    window = window_of(stored([*documents, documents[1], event("u", "cart", "10:02", message_id="m2")]))
    assert window.events == 2
    assert window.quality.entries["redelivered"].count == 2


def test_repeats_without_a_message_id_stay(stored):
    assert window_of(stored([event("u", "home", "10:00")] * 2)).events == 2


SECONDS = int(at("14:00").timestamp())
SPELLINGS = [
    at("14:00"),
    "2026-06-30T14:00:00Z",
    "2026-06-30T14:00:00.000+00:00",
    "2026-06-30 14:00:00 UTC",
    "2026-06-30T16:00:00+02:00",
    "2026-07-01T03:00:00+1300",
    "2026-06-30T03:00:00-11:00",
    "2026-06-30 14:00",
    "30/06/2026 14:00",
    "June 30, 2026 2:00 PM",
    "Tue, 30 Jun 2026 14:00:00 GMT",
    "Tue Jun 30 2026 16:00:00 GMT+0200 (Central European Summer Time)",
    SECONDS,
    float(SECONDS),
    SECONDS * 10**3,
    SECONDS * 10**6,
    SECONDS * 10**9,
    str(SECONDS),
    str(SECONDS * 10**6),
]


def test_mixed_times_are_all_read(stored):
    source = stored(event(f"u{number}", "home", time) for number, time in enumerate(SPELLINGS))
    one_second = Span(at("14:00"), at("14:00:01"))
    events, quality = read(source, one_second)
    assert events["timestamp"].to_list() == [at("14:00")] * len(SPELLINGS)
    assert not quality
    assert not rows(source, span=Span(at("13:00"), at("14:00")))


@pytest.mark.parametrize("time", SPELLINGS, ids=str)
def test_the_extent_in_each_spelling(stored, time):
    extent = stored([event("u", "home", time)]).extent(DEFAULT_SCOPE)
    assert extent == Span(at("14:00"), at("14:00:00.000001"))


def test_the_extent_of_text_that_offsets_put_out_of_order(stored):
    times = [
        "2026-06-20T01:00:00Z",
        "2026-06-20T05:00:00+09:00",
        "2026-06-25T01:00:00-08:00",
        "2026-06-25T02:00:00Z",
    ]
    extent = stored(event("u", "home", time) for time in times).extent(DEFAULT_SCOPE)
    assert extent == Span(at("20:00", day=19), at("09:00:00.000001", day=25))


def test_times_with_no_zone_are_in_the_configured_one(stored):
    documents = [event("a", "home", "2026-06-30 16:00:00"), event("b", "home", at("14:00"))]
    assert rows(stored(documents, zone="Europe/Paris"), "timestamp") == [(at("14:00"),)] * 2


def test_ambiguous_dates_name_the_option_that_settles_them(stored):
    documents = [event("u", "home", "03/06/2026 10:00")]
    with pytest.raises(InputError, match=r"'03/06/2026 10:00' is ambiguous.*day_first"):
        read(stored(documents))
    assert rows(stored(documents, day_first=True), "timestamp") == [(at("10:00", day=3),)]


@pytest.mark.parametrize("day", ["2026-03-29", "2026-10-25", "2026-04-01", "2026-11-01"])
def test_a_clock_change_compares_the_same_local_hours(stored, day):
    """Each hour has its own event, at local times with no zone, so a shift would show in the delta."""
    zone, midnight = ZoneInfo("Europe/Paris"), datetime.fromisoformat(day)
    times = [midnight + timedelta(days=days, hours=hour, minutes=10) for days in (-7, 0) for hour in range(9)]
    source = stored((event(str(t), f"hour {t.hour}", str(t)) for t in times), zone=zone.key)
    span = Span(midnight.replace(hour=1, tzinfo=zone), midnight.replace(hour=6, tzinfo=zone))
    result = compare(source, Request(span, zone=zone, now=datetime(2030, 1, 1, tzinfo=UTC)))
    assert {name for name in result.window.index if "hour" in name} == {f"hour {h}" for h in range(1, 6)}
    assert (result.delta == 0).all(axis=None)


def test_a_few_unreadable_rows_are_skipped_and_counted(stored):
    bad = ["yesterday-ish", None, 17, True, datetime(9999, 1, 1, tzinfo=UTC), "2026-06-30T25:61:00Z"]
    documents = [event("u", "home", "10:00")] * 10 + [event("u", "lost", time) for time in bad]
    events, quality = read(stored(documents))
    assert events["event"].to_list() == ["home"] * 10
    assert quality["unreadable"].count == 6
    assert quality["unreadable"].example


@pytest.mark.parametrize("time", ["soon", 86_400, None])
def test_mostly_unreadable_rows_are_an_error(stored, time):
    with pytest.raises(InputError, match="mostly unreadable"):
        read(stored([event("u", "home", "10:00")] + [event("u", "home", time)] * 3))


def test_rules_group_rename_and_ignore(stored):
    names = ["/order/8841?ref=x", "/blog/a", "/blog/b", "ping", "Old Cart", "home"]
    rules = {"ignore": ["pi*"], "rename": {"Old Cart": "cart"}, "group": {"blog": ["/blog/*"]}}
    source = stored((event("u", name, f"10:0{minute}") for minute, name in enumerate(names)), names=rules)
    events, quality = read(source)
    assert events["event"].to_list() == ["/order/{id}", "blog", "blog", "cart", "home"]
    assert {kind: line.count for kind, line in quality.items()} == {
        "urls_folded": 1,
        "renamed": 3,
        "ignored": 1,
    }


def test_an_overlong_field_is_refused(stored):
    with pytest.raises(InputError, match="limit is 65,536"):
        read(stored([event("u", "x" * 70_000, "10:00")]))
