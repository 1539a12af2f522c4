"""`load` and `check`, as a user runs them."""

import json

import pytest

from tests.support.cli import markov_rca
from tests.support.events import event, in_mongodb, new_name
from tests.support.servers import free_port

EVENTS = "user,event,timestamp\nu,home,2026-06-20 10:00\nu,cart,2026-06-30 10:00\nu,home,never\n"
ALERTS = "event,start,end\ncart,2026-06-30 10:00,2026-06-30 11:00\nbasket,2026-06-30 10:00,\n"


@pytest.fixture
def run(tmp_path):
    (tmp_path / "events.csv").write_text(EVENTS)
    (tmp_path / "alerts.csv").write_text(ALERTS)

    def run(config, *words):
        (tmp_path / "config.yaml").write_text(json.dumps(config))
        return markov_rca(*words, "--config", "config.yaml", cwd=tmp_path)

    return run


def test_load_and_then_check(run, mongod, influxd):
    name = new_name()
    config = {
        "events": {
            "type": "mongodb",
            "uri": mongod.uri,
            "database": name,
            "collection": "{client}.{platform}",
        },
        "anomalies": {"type": "influxdb", "url": influxd.url, "database": name},
    }
    load = ("load", "events.csv", "--anomalies", "alerts.csv", "--client", "acme")
    first = run(config, *load).stdout
    assert f"Added 2 events to {name}.acme.default" in first
    assert "The first is the time 'never'" in first
    assert "2 events were there already" in run(config, *load).stdout

    checked = run(config, "check")
    assert checked.returncode == 0
    assert "stored as dates, and indexed" in checked.stdout
    assert "2, of which 0 still fire" in checked.stdout
    assert "An anomaly is on 'basket'" in checked.stdout


def test_check_prints_the_missing_index_and_tests_both_servers(run, mongod):
    settings = in_mongodb(mongod, [event("u", "home", 1782828000, platform="web")], index=None)
    config = {
        "events": {
            "type": "mongodb",
            "uri": mongod.uri,
            "database": settings.database,
            "collection": "events",
        },
        "anomalies": {"type": "influxdb", "url": f"http://127.0.0.1:{free_port()}", "database": "monitoring"},
    }
    checked = run(config, "check")
    assert 'getCollection("events").createIndex({"platform": 1, "timestamp": 1})' in checked.stdout
    assert "stored as numbers" in checked.stdout
    assert (checked.returncode, checked.stderr.count("\n")) == (1, 1)
    assert "Cannot reach InfluxDB" in checked.stderr


def test_check_finds_alerts_and_destinations_of_a_scope_that_has_no_events(run):
    config = {
        "events": {"type": "files", "path": "events.csv", "client": "acme"},
        "anomalies": {"type": "files", "path": "alerts.csv"},
        "notify": [{"type": "webhook", "name": "own", "url": "http://127.0.0.1:9/", "clients": ["Acme"]}],
    }
    checked = run(config, "check")
    assert checked.returncode == 2
    assert "own names 'Acme', but the events are of 'acme'" in checked.stdout
    assert "no events of 'default/default', only of 'acme/default'" in checked.stderr
    assert "not mongodb" in run(config, "load", "events.csv").stderr
