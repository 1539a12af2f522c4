"""From MongoDB to InfluxDB and to a report, on real servers."""

import subprocess
import sys
from contextlib import closing
from datetime import timedelta

import pymongo
import pytest

import markov_rca
from markov_rca.analysis.detecting import settled
from markov_rca.pipeline.run import run_pass
from markov_rca.reporting.anomalies import anomaly_frame
from markov_rca.settings.sources import MongoEvents
from markov_rca.sources.frames import frame_source
from markov_rca.sources.mongodb.loading import load_events
from markov_rca.sources.opening import open_anomalies
from markov_rca.times import parse_zone
from tests.support.counts import at

RUN_TWICE = """
import sys
from markov_rca.flows.detect import detect_flow
detect_flow(sys.argv[1])
detect_flow(sys.argv[1], since="2026-06-08")
"""


@pytest.fixture(scope="module")
def events(mongod, broken_shop):
    section = {"type": "mongodb", "uri": mongod.uri, "database": "detection", "collection": "events"}
    load_events(frame_source(broken_shop, parse_zone("UTC")), MongoEvents(**section))
    return section


def test_events_alone_give_a_report_and_a_later_pass_reads_few_of_them(
    events, configure, mongod, broken_shop
):
    settings = configure(events=events)
    outcome = run_pass(settings, now=at("2026-06-09 15:06"))
    outcome.raise_for_failures()
    [opened] = [report for report in outcome.reports if report.incident.status == "open"]
    assert (opened.causes[0].event, opened.incident.start) == ("add_to_cart", at("2026-06-09 13:00"))

    [resolved] = run_pass(settings, now=at("2026-06-09 19:06")).reports
    assert (resolved.incident.id, resolved.incident.status) == (opened.incident.id, "resolved")

    with pymongo.MongoClient(mongod.uri) as client:
        client.detection.command("profile", 2)
        assert run_pass(settings, now=at("2026-06-09 20:06")).reports == []
        client.detection.command("profile", 0)
        examined = sum(each.get("docsExamined", 0) for each in client.detection.system.profile.find())
    assert 0 < examined < len(broken_shop) / 9  # a day's worth


def test_the_flow_writes_each_anomaly_to_influxdb_once(
    events, configure, influxd, broken_shop, tmp_path, prefect
):
    influx = {"type": "influxdb", "url": influxd.url, "database": "detected"}
    settings = configure(events=events, anomalies=influx)
    env = {**prefect.env, "PREFECT_API_URL": f"{prefect.url}/api"}
    subprocess.run([sys.executable, "-c", RUN_TWICE, tmp_path / "config.yaml"], env=env, check=True)
    with closing(open_anomalies(settings.anomalies, settings.zone)) as source:
        written = source.read(at("2026-06-01"), at("2026-06-01") + timedelta(days=30))
    found = markov_rca.detect(broken_shop)
    assert ("product", "add_to_cart") in zip(found["previous"], found["event"], strict=True)
    assert all(each.is_detected for each in written)
    assert anomaly_frame(settled([(None, written)])).equals(found)
