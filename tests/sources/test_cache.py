"""Reading MongoDB through the cache gives what reading it afresh does."""

import os
import time
from contextlib import closing
from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from markov_rca.analysis.request import Request
from markov_rca.analysis.run import analyze
from markov_rca.quality import QualityLog
from markov_rca.settings.sources import MongoEvents
from markov_rca.simulation.faults import Fault, inject
from markov_rca.simulation.shop import shop_events
from markov_rca.sources import cache as caching
from markov_rca.sources.cache import Cache
from markov_rca.sources.ids import with_hashed_ids
from markov_rca.sources.opening import open_events
from markov_rca.values import DEFAULT_SCOPE, Span
from tests.support.events import ZONE, at, event, in_mongodb, mongo_client, new_name

MORNING = Span(at("09:00"), at("12:00"))
VISITS = [
    event(f"user-{number % 40}", "home", at("09:00") + timedelta(seconds=5 * number), order=f"order-{number}")
    for number in range(2_000)
]


@pytest.fixture
def cache(tmp_path):
    return Cache(tmp_path / "cache", 10**9)


def read(where, cache, span=MORNING, attributes=True):
    quality = QualityLog()
    with closing(open_events(where, ZONE, cache)) as source:
        batches = [
            with_hashed_ids(each).with_columns(pl.col("timestamp").dt.epoch("ns"))
            for each in source.read(DEFAULT_SCOPE, span, quality, attributes)
        ]
    return sorted(repr(sorted(row.items())) for each in batches for row in each.to_dicts()), quality


def fetched(mongod, where, cache, span=MORNING):
    """How many documents a read takes from the server."""
    with mongo_client(mongod) as client, closing(open_events(where, ZONE, cache)) as source:
        source.size(DEFAULT_SCOPE, span)  # takes the sample
        database = client[where.database]
        database.system.profile.drop()
        database.command("profile", 2)
        list(source.read(DEFAULT_SCOPE, span, QualityLog()))
        database.command("profile", 0)
        return sum(call.get("docsExamined", 0) for call in database.system.profile.find())


MOMENTS = st.integers(0, 3 * 3600 * 1000).map(lambda ms: at("09:00") + timedelta(milliseconds=ms))
SPELLINGS = [lambda time: time, lambda time: time.timestamp(), lambda time: time.isoformat()]
ARRIVALS = st.lists(
    st.builds(
        lambda user, name, time, spelled: event(user, name, spelled(time), order="o"),
        st.sampled_from(["a", "b", "42.0", "null", None]),
        st.sampled_from(["home", "/item/12345", "", "mail a@b.example"]),
        MOMENTS | st.sampled_from([at("10:00"), at("11:00") - timedelta(milliseconds=1)]),
        st.sampled_from(SPELLINGS[:1] * 8 + SPELLINGS[1:]),
    ),
    max_size=6,
)


@settings(max_examples=15)
@given(st.lists(st.tuples(ARRIVALS, MOMENTS, MOMENTS, st.booleans(), st.booleans()), min_size=3, max_size=6))
def test_any_arrivals_and_reads_in_any_order(mongod, tmp_path, monkeypatch, steps):
    monkeypatch.setattr(caching, "_WORTH_A_COUNT", 2)
    where, cache = in_mongodb(mongod, VISITS[::20]), Cache(tmp_path / new_name(), 10**9)
    with mongo_client(mongod) as client:
        for arrivals, one, other, attributes, loses_a_file in steps:
            if arrivals:
                client[where.database].events.insert_many([dict(each) for each in arrivals])
            for file in sorted(cache.folder.glob("*"), key=os.path.getsize)[:loses_a_file]:
                file.unlink()
            span = Span(*sorted([one, other]))
            assert read(where, cache, span, attributes) == read(where, None, span, attributes)
        client.drop_database(where.database)


@settings(max_examples=2, phases=[Phase.generate])
@given(st.integers(0, 1000))
def test_incremental_analyses_equal_fresh_ones_though_events_come_late(mongod, cache, seed):
    days = [shop_events(at("11:00", day), at("17:00", day), 4_000, seed=seed + day) for day in (23, 30)]
    days[1] = inject(days[1], Fault("blocked", "checkout", at("14:00"), segment={"browser": "Safari"}))
    log = pl.concat(map(pl.from_pandas, days))
    random = np.random.default_rng(seed)
    lag = random.exponential(40, len(log)) * (random.random(len(log)) < 0.1)
    arrival = log["timestamp"] + pl.Series(lag * 60e3).cast(pl.Duration("ms"))
    arrival[np.flatnonzero(random.random(len(log)) < 0.002)] = at("15:30")  # some of last week's too
    passes = [at("15:00"), at("15:01"), at("15:45")]
    where = in_mongodb(mongod, log.filter(arrival < passes[0]).to_dicts())
    for before, now in zip([passes[0], *passes], passes, strict=False):
        if new := log.filter(arrival >= before, arrival < now).to_dicts():
            with mongo_client(mongod) as client:
                client[where.database].events.insert_many(new)
        reports = []
        for each in (cache, None):
            with closing(open_events(where, ZONE, each)) as source:
                reports.append(analyze(source, Request(Span(at("14:00"), now), now=now)))
        assert reports[0] == reports[1]
    assert reports[0].causes and any(cache.folder.iterdir())


def test_only_what_is_new_late_or_beside_a_deletion_is_read_again(mongod, cache, monkeypatch):
    monkeypatch.setattr(caching, "_WORTH_A_COUNT", 200)
    where = in_mongodb(mongod, VISITS[:1_900])
    assert [fetched(mongod, where, cache) for _ in range(2)] == [1_900, 0]
    with mongo_client(mongod) as client:
        events = client[where.database].events
        events.insert_many([dict(each) for each in VISITS[1_900:]])
        assert fetched(mongod, where, cache) == 100
        events.insert_one(event("late", "cart", "09:40", order="o"))
        assert 0 < fetched(mongod, where, cache) <= 200
        events.delete_one({"order": "order-1000"})
        events.insert_one(event("new", "cart", "11:59", order="o"))
        assert 0 < fetched(mongod, where, cache) <= 201
    assert read(where, cache) == read(where, None)


@pytest.mark.parametrize("kind", ["collection", "view", "series"])
def test_a_collection_that_is_made_again_is_read_again(mongod, cache, kind):
    where = MongoEvents(
        uri=mongod.uri, database=new_name(), collection="view" if kind == "view" else "events"
    )
    for name in ("home", "cart"):
        with mongo_client(mongod) as client:
            client.drop_database(where.database)
            database = client[where.database]
            options = {"timeseries": {"timeField": "timestamp"}} if kind == "series" else {}
            database.create_collection("events", **options).create_index("timestamp")
            database.create_collection("view", viewOn="events", pipeline=[])
            database.events.insert_many([each | {"event": name} for each in VISITS[:50]])
        assert read(where, cache) == read(where, None)
    assert len(list(cache.folder.iterdir())) == 2


def test_an_edit_in_place_shows_once_the_file_has_expired_however_often_it_grew(mongod, cache):
    where = in_mongodb(mongod, VISITS[:50])
    read(where, cache)
    (file,) = cache.folder.iterdir()
    os.utime(file, (since := int(time.time()) - 3600, since))
    with mongo_client(mongod) as client:
        client[where.database].events.update_many({}, {"$set": {"event": "cart"}})
        client[where.database].events.insert_one(dict(VISITS[50]))
    read(where, cache)
    assert file.stat().st_mtime == since
    os.utime(file, (0, time.time() - caching.LIFETIME.total_seconds()))
    assert read(where, cache) == read(where, None)


def test_the_files_are_private_and_hold_no_id(mongod, cache, monkeypatch):
    saved, save = [], cache.save
    monkeypatch.setattr(
        cache, "save", lambda key, table, since: (saved.append(table), save(key, table, since))
    )
    read(in_mongodb(mongod, VISITS), cache)
    assert [table.schema["user"] for table in saved] == [pl.UInt64] * 3
    assert cache.folder.stat().st_mode & 0o777 == 0o700
    for file in cache.folder.iterdir():
        assert file.stat().st_mode & 0o777 == 0o600
        assert b"order" not in file.read_bytes()


def test_broken_files_and_a_folder_that_cannot_be_made_change_nothing(mongod, cache):
    where = in_mongodb(mongod, VISITS)
    fresh = read(where, cache)
    files = sorted(cache.folder.iterdir())
    for file, content in zip(files, [b"", files[1].read_bytes()[:-9], files[0].read_bytes()], strict=True):
        file.write_bytes(content)
    assert read(where, cache) == fresh == read(where, Cache(files[0] / "under a file", 10**9))


def test_the_folder_stays_within_its_size_and_keeps_the_files_of_others(mongod, cache):
    where = in_mongodb(mongod, VISITS)
    fresh = read(where, cache)
    size = sum(file.stat().st_size for file in cache.folder.iterdir())
    (notes := cache.folder / "notes.txt").touch()
    assert read(where, Cache(cache.folder, size // 2)) == fresh
    assert 0 < sum(file.stat().st_size for file in cache.folder.iterdir()) <= size // 2
    assert notes.exists()
