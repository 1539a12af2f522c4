"""Passes over real MongoDB and InfluxDB servers."""

import shutil
import uuid
from dataclasses import replace

import pytest
from pymongo import MongoClient

from markov_rca.errors import TransientError
from markov_rca.pipeline.intake import record_alerts, with_known_starts
from markov_rca.pipeline.run import run_pass
from markov_rca.sources.influxdb.writing import write_anomalies
from markov_rca.store.database import open_store
from markov_rca.values import Anomaly, Scope
from tests.support.orchestration import dask_cluster
from tests.support.servers import free_port
from tests.support.site import at, shop_log

ACME = Scope("acme", "web")


@pytest.fixture(scope="module")
def events(mongod):
    settings = {
        "type": "mongodb",
        "uri": mongod.uri,
        "database": "passes_{client}",
        "collection": "{platform}",
    }
    with MongoClient(mongod.uri) as client:
        client.passes_acme.web.insert_many(shop_log().to_dict("records"))
        client.passes_acme.web.create_index("timestamp")
    return settings


@pytest.fixture
def site(site, events, influxd):
    site.configure(
        events=events, anomalies={"type": "influxdb", "url": influxd.url, "database": uuid.uuid4().hex}
    )
    return site


def write(site, *hours):
    alerts = [Anomaly(ACME, "checkout", at(start), end and at(end)) for start, end in hours]
    write_anomalies(site.settings.anomalies, alerts)


def test_after_downtime_the_next_pass_catches_up_and_says_what_it_missed(site, receiver):
    write(site, (-100, None))
    site.run(-99)
    write(site, (-100, -98), (-60, -59), (14, 17))
    assert [each.incident.end for each in site.run(20)] == [at(-98), at(-59), at(17)]
    assert receiver.types == ["opened", "resolved", "opened"]
    assert len(receiver.taken[2]["covers"]) == 2


def test_a_late_alert_is_found_within_the_look_back_and_an_older_one_by_a_backfill(site):
    write(site, (14, 17))
    site.run(20)
    write(site, (2, 3), (-30, -29))
    assert [each.incident.start for each in site.run(21)] == [at(2)]
    assert [each.incident.start for each in site.run(22, since=at(-48), mode="quiet")] == [at(-30)]


def test_a_dead_mongodb_is_one_failure_and_loses_no_incident(site, events):
    write(site, *((hour, hour + 1) for hour in range(2, 18, 2)))
    site.configure(
        events={**events, "uri": f"mongodb://127.0.0.1:{free_port()}/?serverSelectionTimeoutMS=200"}
    )
    site.configure(pipeline={"workers": 2})
    outcome = run_pass(site.settings, now=at(18))
    assert len(outcome.failures) <= 2
    with pytest.raises(TransientError, match=r"^Cannot reach MongoDB[^\n]*$"):
        outcome.raise_for_failures()
    site.configure(events=events)
    assert len(site.run(100)) == 8


def test_with_influxdb_dead_an_open_incident_is_still_followed(site):
    write(site, (14, None))
    site.run(15)
    site.configure(anomalies={"type": "influxdb", "url": f"http://127.0.0.1:{free_port()}", "database": "x"})
    outcome = run_pass(site.settings, now=at(16))
    assert outcome.may_pass
    assert [each.incident.end for each in outcome.reports] == [at(16)]


def test_a_pass_with_nothing_new_asks_mongodb_nothing(site, events):
    write(site, (14, 17))
    site.run(100)
    site.configure(events={**events, "uri": f"mongodb://127.0.0.1:{free_port()}"})
    assert site.run(101) == []


def test_an_alert_whose_first_level_changes_have_expired_keeps_its_start(site):
    firing = Anomaly(ACME, "checkout", at(1), confirmed_at=at(5))
    cut_short, new = replace(firing, start=at(2)), replace(firing, start=at(6))
    with open_store(site.settings.store) as store:
        record_alerts(store, site.settings, [firing], at(5))
        with store.reading() as connection:
            assert with_known_starts(connection, [cut_short, new]) == [firing, new]


def test_a_pass_on_dask_goes_on_from_the_cache_and_gives_the_report_of_a_fresh_one(site, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setenv("MARKOV_RCA_PIPELINE__CACHE_FOLDER", str(folder := site.folder / "cache"))
    write(site, (14, None))
    site.run(15)
    before = set(folder.iterdir())
    shutil.copy(site.folder / "markov-rca.db", site.folder / "fresh.db")
    with dask_cluster(workers=1) as (address, _):
        site.configure(pipeline={"dask_scheduler": address})
        (report,) = site.run(16.5)
    assert before and set(folder.iterdir()) > before
    site.configure(store="sqlite:///fresh.db", pipeline={"cache_mb": 0})
    assert site.run(16.5) == [report]
