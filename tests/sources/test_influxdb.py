from contextlib import closing
from dataclasses import replace
from datetime import timedelta

import httpx
import pytest

from markov_rca.errors import InputError, TransientError
from markov_rca.settings.sources import InfluxAnomalies
from markov_rca.sources.influxdb.client import Influx as Client
from markov_rca.sources.influxdb.client import TooWideError
from markov_rca.sources.influxdb.writing import write_anomalies
from markov_rca.sources.opening import open_anomalies
from markov_rca.values import Anomaly, Scope, to_ns
from tests.support.events import ZONE, at, new_name
from tests.support.later_influx import LaterInflux
from tests.support.servers import Influx, free_port

WEB = Scope("acme", "web")
TAGS = "client=acme,platform=web"


def ms(clock, day=30):
    return to_ns(at(clock, day)) // 10**6


def holding(server, points, **settings):
    """The settings of a new database with the points: each is line protocol and a time in milliseconds."""
    database = new_name()
    httpx.post(f"{server.url}/query", params={"q": f"CREATE DATABASE {database}"}).raise_for_status()
    lines = "\n".join(f"{line} {time}" for line, time in points)
    httpx.post(
        f"{server.url}/write", params={"db": database, "precision": "ms"}, content=lines
    ).raise_for_status()
    return InfluxAnomalies(url=server.url, database=database, **settings)


def read(settings, since="12:00", until="18:00", **options):
    with closing(open_anomalies(settings, ZONE)) as source:
        return source.read(at(since), at(until), **options)


def test_those_that_touch_the_range(influxd):
    points = [
        (f"anomalies,{TAGS},event=over end={ms('11:00')}i", ms("10:00")),
        (f"anomalies,{TAGS},event=earlier end={ms('13:00')}i", ms("10:00", day=10)),
        (f"anomalies,{TAGS},event=firing end=0i", ms("11:00")),
        (f"anomalies,event=unscoped end={ms('15:00')}i", ms("14:00")),
        (f"anomalies,{TAGS},event=later end=0i", ms("19:00")),
    ]
    assert read(holding(influxd, points)) == [
        Anomaly(WEB, "earlier", at("10:00", day=10), at("13:00")),
        Anomaly(WEB, "firing", at("11:00")),
        Anomaly(Scope(), "unscoped", at("14:00"), at("15:00")),
    ]


@pytest.mark.parametrize("end", [ms("15:00"), f"{ms('15:00') // 1000}i", '"2026-06-30T17:00:00+02:00"'])
def test_other_names_and_types(influxd, end):
    points = [
        (f'my\\ "alerts",shop=acme,source_name=web name="a b",began={ms("14:00")},to={end}', ms("20:00"))
    ]
    fields = {"event": "name", "start": "began", "end": "to", "client": "shop"}
    settings = holding(influxd, points, measurement='my "alerts"', fields=fields)
    assert read(settings) == [Anomaly(WEB, "a b", at("14:00"), at("15:00"))]


def test_an_alert_closed_under_another_tag_is_one_anomaly(influxd):
    ends = {"resolved": ms("15:00"), "triggered": 0}
    points = [(f"anomalies,event=a,status={status} end={end}i", ms("14:00")) for status, end in ends.items()]
    assert read(holding(influxd, points)) == [Anomaly(Scope(), "a", at("14:00"), at("15:00"))]


def test_writing_again_updates_and_never_repeats(influxd):
    settings = InfluxAnomalies(url=influxd.url, database=new_name())
    names = ['a, "b"=c', "購入", "NA", "back\\slash", "end\\", "a\tb", "a\nb", "a\\,b", "a\\tb"]
    firing = [
        Anomaly(WEB, name, at("14:00:00.000123"), None, at("14:30"), "down", 120.5, 3) for name in names
    ]
    write_anomalies(settings, firing)
    write_anomalies(settings, firing)
    assert sorted(read(settings), key=lambda anomaly: names.index(anomaly.event)) == firing
    closed = [replace(anomaly, end=at("15:00:00.000456")) for anomaly in firing]
    write_anomalies(settings, closed)
    assert set(read(settings)) == set(closed)


def test_writing_keeps_to_the_type_that_a_field_has(influxd):
    settings = holding(influxd, [("anomalies,event=a end=0", ms("14:00"))])
    closed = Anomaly(WEB, "b", at("14:30"), at("15:00"))
    write_anomalies(settings, [closed])
    assert read(settings)[1] == closed


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"database": "nowhere"}, "no database or bucket 'nowhere'"),
        ({"measurement": "alerts"}, "no measurement 'alerts' in .* only 'anomalies'"),
        ({"retention_policy": "short"}, "retention.policy"),
        ({"fields": {"end": "until"}}, "no column or field 'until'.*anomalies.fields.end"),
        ({"format": "levels"}, "anomalies.fields.level"),
    ],
)
def test_a_wrong_name_is_no_quiet_week(influxd, change, cause):
    settings = holding(influxd, [("anomalies,event=a end=0i", ms("01:00", day=1))])
    with pytest.raises(InputError, match=cause):
        read(InfluxAnomalies(**{**settings.model_dump(include={"url", "database"}), **change}))


def test_an_end_before_its_start_fails_its_scope_alone(influxd):
    points = [
        (f"anomalies,{TAGS},event=a end={ms('13:00')}i", ms("14:00")),
        ("anomalies,event=b end=0i", ms("14:00")),
    ]
    settings, failed = holding(influxd, points), {}
    with pytest.raises(InputError, match=r"on 'a'.*before its start"):
        read(settings)
    assert [anomaly.event for anomaly in read(settings, on_bad=failed.__setitem__)] == ["b"]
    assert list(failed) == [WEB]


CHANGES = [("11:00", "ok"), ("13:00", "warn"), ("13:10", "crit"), ("13:20", "ok"), ("13:30", "ok")]
CHANGES += [("14:00", "crit"), ("14:10", "info"), ("17:00", "crit"), ("17:30", "crit")]
LEVEL_FORMATS = {
    "InfluxDB 2 checks": f'statuses,{TAGS},_check_name=cart,_level={{level}},_type=threshold _message="m"',
    "Kapacitor's levelTag": f"statuses,{TAGS},alertName=cart,level={{LEVEL}} value=1",
    "Kapacitor's levelField": f'statuses,{TAGS},event=cart level="{{LEVEL}}",duration=0i',
}


@pytest.mark.parametrize("line", LEVEL_FORMATS.values(), ids=LEVEL_FORMATS)
def test_intervals_from_level_changes(influxd, line):
    def point(clock, level, client="acme"):
        kapacitors = {"warn": "WARNING", "crit": "CRITICAL"}.get(level, level.upper())
        return line.format(level=level, LEVEL=kapacitors).replace("acme", client), ms(clock)

    points = [
        *(point(*change) for change in CHANGES),
        point("13:05", "ok", "other"),
        point("17:40", "ok", "other"),
    ]
    settings = holding(influxd, points, measurement="statuses", format="levels")
    assert read(settings) == [
        Anomaly(WEB, "cart", at("13:00"), at("13:20")),
        Anomaly(WEB, "cart", at("14:00"), at("14:10")),
        Anomaly(WEB, "cart", at("17:00"), None, confirmed_at=at("17:30")),
    ]
    assert read(settings, "13:12", "13:15") == [Anomaly(WEB, "cart", at("13:00"), at("13:20"))]


def test_an_alert_whose_writer_records_only_changes_does_not_expire(influxd):
    levels = {"changes": ["CRITICAL", "OK", "CRITICAL"], "repeats": ["OK", "OK", "CRITICAL"]}
    points = [
        (f"anomalies,alertName={name},level={level} value=1", ms("14:00", day))
        for name in levels
        for day, level in enumerate(levels[name], start=26)
    ]
    found = read(holding(influxd, points, format="levels"))
    assert {each.event: each.end_as_of(at("18:00")) for each in found} == {
        "changes": None,
        "repeats": at("14:00", day=29),
    }


@pytest.mark.parametrize("others", [[], ["cpu"]])
def test_before_the_first_anomaly_there_are_none(influxd, others, caplog):
    assert read(holding(influxd, [(f"{name} value=1", ms("14:00")) for name in others])) == []
    assert "no measurement 'anomalies'" in caplog.text


def test_a_retention_policy_keeps_its_own_anomalies(influxd):
    default = holding(influxd, [("anomalies,event=a end=0i", ms("14:00"))])
    create = f"CREATE RETENTION POLICY own ON {default.database} DURATION INF REPLICATION 1"
    httpx.post(f"{influxd.url}/query", params={"q": create}).raise_for_status()
    own, anomaly = default.model_copy(update={"retention_policy": "own"}), Anomaly(WEB, "b", at("15:00"))
    write_anomalies(own, [anomaly])
    assert (read(own), len(read(default))) == ([anomaly], 1)


def test_an_anomaly_of_a_conversion_comes_back_whole(influxd):
    settings = InfluxAnomalies(url=influxd.url, database=new_name())
    counted = Anomaly(WEB, "pay", at("14:00"))
    conversion = replace(counted, previous="cart", segment={"device": "mobile"}, is_detected=True)
    write_anomalies(settings, [counted, conversion])
    assert set(read(settings)) == {counted, conversion}


@pytest.fixture(params=[2, 3])
def later(request, influxd):
    with LaterInflux(influxd, request.param) as server:
        yield server


@pytest.mark.parametrize("policy", [None, "weekly"])
def test_later_versions_follow_an_anomaly_through_its_life(later, policy):
    settings = later.settings(retention_policy=policy)
    assert read(settings) == []
    firing = [Anomaly(WEB, name, at("13:00"), None, at("13:05")) for name in "abc"]
    for change in ({}, {"confirmed_at": at("15:10")}, {"end": at("15:00")}, {"confirmed_at": at("16:00")}):
        latest = [replace(each, **change) for each in firing]
        write_anomalies(settings, latest)
        assert read(settings) == latest
    assert read(settings, "01:00", "02:00") == []


def test_later_versions_give_intervals_from_levels(later):
    settings = later.settings(format="levels")
    line = "anomalies,_check_name=it's,_level={} value=1 {}000000"
    later.write(settings, [line.format(level, ms(clock)) for clock, level in CHANGES])
    assert [(each.event, each.end) for each in read(settings)] == [
        ("it's", end) for end in (at("13:20"), at("14:10"), None)
    ]


def test_later_versions_name_a_missing_database_or_token(later):
    for change, cause in [
        ({"database": "nowhere"}, "no database or bucket"),
        ({"token": None}, "refused access"),
    ]:
        with pytest.raises(InputError, match=cause):
            read(later.settings().model_copy(update=change))


def test_unknown_levels_are_no_quiet_week(influxd):
    settings = holding(influxd, [("anomalies,event=a,level=red value=1", ms("14:00"))], format="levels")
    with pytest.raises(InputError, match=r"'red'.*firing_levels"):
        read(settings)
    assert len(read(settings.model_copy(update={"firing_levels": ("red",)}))) == 1


def test_a_range_that_is_too_wide_for_the_server_is_read_in_parts(influxd, monkeypatch):
    """InfluxDB 3 Core does this, and is played here by refusing queries of over 72 hours."""
    query = Client.query

    def capped(self, statement):
        times = [int(word) for word in statement.split() if word.isdigit()]
        if len(times) > 1 and times[1] - times[0] > timedelta(hours=72).total_seconds() * 10**9:
            raise TooWideError
        return query(self, statement)

    settings = holding(influxd, [("anomalies,event=a end=0i", ms("14:00", day)) for day in range(1, 31)])
    monkeypatch.setattr(Client, "query", capped)
    assert len(read(settings)) == 30


def test_a_server_that_is_down():
    with pytest.raises(TransientError, match="Cannot reach InfluxDB"):
        read(InfluxAnomalies(url=f"http://127.0.0.1:{free_port()}", database="monitoring"))


def test_passwords_and_the_row_limit():
    with Influx("auth-enabled = true\nmax-row-limit = 5") as server:
        admin = "CREATE USER me WITH PASSWORD 'hunter2' WITH ALL PRIVILEGES"
        httpx.post(f"{server.url}/query", params={"q": admin}).raise_for_status()
        settings = InfluxAnomalies(url=server.url, database="monitoring", username="me", password="hunter2")
        write_anomalies(
            settings, [Anomaly(WEB, "a", at("13:00") + timedelta(seconds=s)) for s in range(10_500)]
        )
        assert len(read(settings)) == 10_500
        for wrong in ({"username": "me", "password": "hunter3"}, {"token": "hunter3"}, {}):
            with pytest.raises(InputError, match="refused access") as raised:
                read(InfluxAnomalies(url=server.url, database="monitoring", **wrong))
            assert "hunter" not in str(raised.value)
