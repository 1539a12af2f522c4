from contextlib import closing
from datetime import datetime, timedelta

import polars as pl
import pytest
from bson import ObjectId
from pymongo import MongoClient
from pymongo.errors import OperationFailure

from markov_rca.analysis.request import Request
from markov_rca.analysis.run import analyze
from markov_rca.errors import InputError, TransientError
from markov_rca.quality import QualityLog
from markov_rca.settings.sources import MongoEvents
from markov_rca.simulation.faults import Fault, inject
from markov_rca.simulation.shop import shop_events
from markov_rca.sources.frames import frame_source
from markov_rca.sources.mongodb import collection, queries
from markov_rca.sources.mongodb.connection import explained_errors
from markov_rca.sources.mongodb.loading import load_events
from markov_rca.sources.opening import open_events, open_files
from markov_rca.values import DEFAULT_SCOPE, Scope, Span
from tests.support.events import JUNE, ZONE, at, event, in_mongodb, mongo_client, new_name, read, rows
from tests.support.servers import Mongo, free_port

SCOPES = [Scope("acme", "ios"), Scope("acme", "web"), Scope("big_co", "web")]
FLEET = [event("u", str(scope), "10:00", **scope._asdict()) for scope in SCOPES]


def source_of(documents):
    return frame_source(documents, ZONE, client_column="client", platform_column="platform")


@pytest.mark.parametrize(
    "names",
    [
        {"database": "PREFIX_{client}", "collection": "{platform}"},
        {"database": "PREFIX", "collection": "{client}_{platform}"},
        {"database": "PREFIX", "collection": "events.{client}", "fields": {"platform": "context.os"}},
        {"database": "PREFIX", "collection": "events", "fields": {"client": "a.id", "platform": "a.os"}},
        {"database": "PREFIX", "collection": "events"},
    ],
)
def test_scopes_in_databases_collections_or_fields(mongod, names):
    database = names["database"].replace("PREFIX", new_name())
    settings = MongoEvents(uri=mongod.uri, **{**names, "database": database})
    assert load_events(source_of(FLEET), settings) == 3
    with closing(open_events(settings, ZONE)) as source:
        assert source.scopes() == SCOPES
        for scope in SCOPES:
            assert rows(source, "event", scope=scope) == [(str(scope),)]
            assert source.size(scope, JUNE) == 1
        with pytest.raises(InputError, match="big_co"):
            read(source, scope=Scope("big_co", "android"))


def test_a_scope_field_may_be_a_number_an_object_id_or_missing(mongod):
    id_ = ObjectId()
    documents = [
        event("u", name, "10:00", client=client) for name, client in [("a", 26), ("b", id_), ("c", None)]
    ]
    with closing(open_events(in_mongodb(mongod, documents), ZONE)) as source:
        found = {scope.client: rows(source, "event", scope=scope) for scope in source.scopes()}
    assert found == {"26": [("a",)], str(id_): [("b",)], "default": [("c",)]}


def test_a_collection_of_other_data_is_no_scope(mongod):
    settings = in_mongodb(mongod, [event("u", "home", "10:00")])
    with mongo_client(mongod) as client:
        client[settings.database].users.insert_one({"user": "u", "created_at": at("10:00")})
    with closing(open_events(settings.model_copy(update={"collection": "{platform}"}), ZONE)) as source:
        assert source.scopes() == [Scope("default", "events")]


@pytest.mark.parametrize("client", ["admin", "local", "a.b", "a/b", "$x"])
def test_an_alerts_client_cannot_name_the_servers_own_data(mongod, client):
    settings = MongoEvents(uri=mongod.uri, database="{client}", collection="{platform}")
    with pytest.raises(InputError, match="cannot be a MongoDB collection"):
        read(settings, scope=Scope(client, "web"))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"collection": "evnts"}, "no collection .*evnts.*that database has 'events'"),
        ({"database": "nowhere"}, "no collection 'nowhere.events'; its databases are"),
        ({"fields": {"user": "userId"}}, "no column or field 'userId'.*events.fields.user"),
        ({"fields": {"timestamp": "user"}}, "mostly unreadable"),
        ({"client": "acme"}, "no events of 'default/default', only of 'acme/default'"),
    ],
)
def test_a_wrong_name_is_no_quiet_week(mongod, change, cause):
    database = in_mongodb(mongod, [event("u", "home", "10:00")]).database
    settings = MongoEvents(**{"uri": mongod.uri, "database": database, "collection": "events", **change})
    with pytest.raises(InputError, match=cause):
        read(settings, Span(at("01:00"), at("02:00")))


def test_dotted_paths_views_and_time_series(mongod):
    documents = [{"meta": {"who": "u", "os": "iOS"}, "what": "home", "at": at("10:00")}] * 150
    fields = {"user": "meta.who", "event": "what", "timestamp": "at"}
    settings = in_mongodb(mongod, documents, index=None, fields=fields)
    with mongo_client(mongod) as client:
        database = client[settings.database]
        database.create_collection("view", viewOn="events", pipeline=[])
        database.create_collection("series", timeseries={"timeField": "at", "metaField": "meta"})
        database.series.insert_many([dict(document) for document in documents])
    for name in ("events", "view", "series"):
        found = rows(settings.model_copy(update={"collection": name}), "user", "@meta.os")
        assert found == [("u", "iOS")] * 150


@pytest.mark.parametrize("as_stored", [lambda time: time, lambda time: time.timestamp()])
@pytest.mark.parametrize("few", [1_000, 50])
def test_reading_in_slices_loses_and_repeats_nothing(mongod, monkeypatch, as_stored, few):
    monkeypatch.setattr(queries, "_SLICE_DOCUMENTS", 100)
    monkeypatch.setattr(collection, "FEW", few)
    times = [at("10:00") + timedelta(milliseconds=step) for step in range(700)]
    settings = in_mongodb(mongod, [event("u", "home", as_stored(time)) for time in times])
    found = rows(settings, "timestamp", span=Span(times[50], times[651]))
    assert found == [(time,) for time in times[50:651]]


def test_a_slice_too_large_for_one_document_is_read_whole(mongod):
    settings = in_mongodb(mongod, [event("u", "home", "10:00", note="long " * 10_000)] * 400)
    assert len(rows(settings)) == 400


@pytest.mark.parametrize("name", ["series", "view of series", "sparse", "view of sparse"])
def test_a_read_touches_only_its_span_and_finds_a_field_added_later(mongod, name):
    times = [at("00:00", day=1) + timedelta(minutes=10 * step) for step in range(4_000)]
    documents = [
        event("u", "home", t, meta={"platform": "web"}, **({"os": "iOS"} if t.day > 27 else {}))
        for t in times
    ]
    settings = MongoEvents(
        uri=mongod.uri, database=new_name(), collection=name, fields={"platform": "meta.platform"}
    )
    scope, span = Scope("default", "web"), Span(at("10:00", day=28), at("12:00", day=28))
    with mongo_client(mongod) as client, closing(open_events(settings, ZONE)) as source:
        database, base = client[settings.database], name.rpartition(" ")[2]
        if base == "series":
            database.create_collection(base, timeseries={"timeField": "timestamp", "metaField": "meta"})
        else:
            database[base].create_index("timestamp", sparse=True)
        if name != base:
            database.create_collection(name, viewOn=base, pipeline=[{"$project": {"_id": 0}}])
        database[base].insert_many(documents)
        source.size(scope, span)  # takes the sample
        database.command("profile", 2)
        assert (
            rows(source, "@os", scope=scope, span=span)
            == [("iOS",)] * source.size(scope, span)
            == [("iOS",)] * 12
        )
        assert source.extent(scope).start == times[0]
        examined = sum(call.get("docsExamined", 0) for call in database.system.profile.find())
    assert 0 < examined < 200  # of 4,000 documents, or 667 buckets


def test_a_read_waits_for_an_election():
    class Member(Mongo):
        def command(self):
            return [*super().command(), "--replSet", "one"]

    with Member() as server, MongoClient(server.uri, directConnection=True) as direct:
        member = {"_id": 0, "host": server.uri.removeprefix("mongodb://")}
        config = {"_id": "one", "members": [member], "settings": {"electionTimeoutMillis": 500}}
        direct.admin.command("replSetInitiate", config)
        server.uri += "/?replicaSet=one&heartbeatFrequencyMS=500"
        settings = in_mongodb(server, [event("u", "home", "10:00")])
        direct.admin.command("replSetStepDown", 4, force=True)
        assert len(rows(settings)) == 1


@pytest.mark.parametrize(
    ("code", "said", "error", "cause"),
    [
        (8000, "bad auth : Authentication failed.", InputError, "user name or password"),
        (8000, "user is not allowed to do action [find] on [a.b]", InputError, "denied access.*role `read`"),
        (16500, "Request rate is large. RetryAfterMs=40", TransientError, "try again"),
    ],
)
def test_what_atlas_and_cosmos_mean_by_their_codes(code, said, error, cause):
    with pytest.raises(error, match=cause), explained_errors(MongoEvents(database="a", collection="b")):
        raise OperationFailure(said, code, {"errmsg": said})


def report(source, start, end):
    return analyze(source, Request(Span(start, end), now=end + timedelta(days=1))).to_dict()


def test_a_loaded_log_gives_the_report_of_its_file(mongod, tmp_path):
    days = [shop_events(at("12:00", day), at("17:00", day), 6_000, seed=day) for day in (23, 30)]
    fault = Fault("blocked", "checkout", at("14:00"), segment={"browser": "Safari"})
    events = pl.concat(pl.from_pandas(inject(day, fault) if day is days[1] else day) for day in days)
    # Steps within one millisecond, in an order that their names would reverse.
    quick = [event("q", name, at("14:30") + timedelta(microseconds=i)) for i, name in enumerate("zyx")]
    pl.concat([events, pl.DataFrame(quick)], how="diagonal_relaxed").write_parquet(tmp_path / "log.parquet")
    files = open_files(tmp_path / "log.parquet", ZONE)
    settings = MongoEvents(uri=mongod.uri, database=new_name(), collection="e", fields={"user": "userId"})
    assert load_events(files, settings) == len(events) + 3
    assert load_events(files, settings) == 0
    with closing(open_events(settings, ZONE)) as source:
        assert report(source, at("14:00"), at("16:00")) == report(files, at("14:00"), at("16:00"))
        assert source.extent(DEFAULT_SCOPE) == files.extent(DEFAULT_SCOPE)


def test_the_real_log_gives_the_report_of_its_file(mongod, real_data, tmp_path):
    days = pl.col("timestamp").dt.strftime("%m-%d").is_in(["11-06", "11-13"])
    pl.read_parquet(real_data / "store_events.parquet").filter(days).write_parquet(tmp_path / "log.parquet")
    files = open_files(tmp_path / "log.parquet", ZONE)
    settings = MongoEvents(uri=mongod.uri, database=new_name(), collection="events")
    load_events(files, settings)
    day = [datetime.fromisoformat(f"2020-11-{day}T00:00Z") for day in (13, 14)]
    with closing(open_events(settings, ZONE)) as source:
        assert report(source, *day) == report(files, *day)


def test_load_leaves_a_collection_in_use_alone(mongod):
    settings = in_mongodb(mongod, [event("u", "home", "10:00")])
    with pytest.raises(InputError, match="nothing was loaded"):
        load_events(source_of(FLEET), settings)
    assert len(rows(settings)) == 1


@pytest.mark.parametrize(
    ("uri", "error", "cause"),
    [
        ("mongodb://me:hunter2@127.0.0.1:PORT/?serverSelectionTimeoutMS=100", TransientError, "Cannot reach"),
        ("mongodb://me:hunter2@x@127.0.0.1:PORT", InputError, "percent-encoded"),
        ("me:hunter2@127.0.0.1:PORT/x y", InputError, "malformed"),
    ],
)
def test_no_secret_is_in_a_connection_error(uri, error, cause):
    with pytest.raises(error, match=cause) as raised:
        read(MongoEvents(uri=uri.replace("PORT", str(free_port())), database="a", collection="b"))
    assert "hunter2" not in str(raised.value)


def test_passwords_the_read_role_and_a_restart():
    with Mongo() as server:
        database = in_mongodb(server, [event("u", "home", "10:00")] * 70_000, index=None).database
        with mongo_client(server) as client:
            client.admin.command("createUser", "me", pwd="hunter2", roles=[{"role": "read", "db": database}])
        server.stop()
        server.auth = True
        server.start()

        def opened(credentials):
            uri = server.uri.replace("//", f"//{credentials}")
            return closing(
                open_events(MongoEvents(uri=uri, database=database, collection="{platform}"), ZONE)
            )

        for credentials, cause in [("me:hunter3@", "user name or password"), ("", "denied access")]:
            with opened(credentials) as source, pytest.raises(InputError, match=cause):
                source.scopes()
        with opened("me:hunter2@") as source:
            (scope,) = source.scopes()
            assert source.size(scope, JUNE) == 70_000
            batches = source.read(scope, JUNE, QualityLog())
            next(batches)
            server.stop()
            with pytest.raises(TransientError):
                list(batches)
