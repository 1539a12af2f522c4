"""Deploys and the like, from each way in to the report; and links to examples."""

import uuid
from contextlib import closing

import pytest
from fastapi.testclient import TestClient

from markov_rca.listen.app import build_app
from markov_rca.pipeline.run import run_pass
from markov_rca.sources.influxdb.client import Influx
from markov_rca.store.database import open_store
from markov_rca.store.reports import find_report
from markov_rca.values import to_ns
from tests.support.cli import markov_rca
from tests.support.listener import TOKEN
from tests.support.receiver import Receiver
from tests.support.site import at, log_with


@pytest.fixture
def post(site):
    site.configure(listen={"token": TOKEN})
    with open_store(site.settings.store) as store:
        client = TestClient(build_app(store, site.settings, print))
        yield lambda body, token=TOKEN: client.post(
            "/changes", json=body, headers={"authorization": f"Bearer {token}"}
        )


def test_a_report_names_the_changes_that_fit_its_scope_and_onset(site, post, receiver):
    def change(title, hour, **more):
        return {"title": title, "time": at(hour).isoformat(), **more}

    changes = [
        change("<b>ours</b>", 13.8, client="acme", url="https://ci.example/1?a=(b)"),
        change("for zeta and all the others", 13, kind="flag"),
        change("another client's", 13.9, client="zeta"),
        change("another platform's", 13.9, platform="ios"),
        change("long before", 9),
        change("afterwards", 15),
    ]
    assert [post(changes).status_code for _ in range(2)] == [202, 202]
    with Receiver() as own, Receiver() as chat:
        others = [{"type": "webhook", "url": own.url, "clients": "acme"}, {"type": "slack", "url": chat.url}]
        site.configure(notify=[{"type": "webhook", "url": receiver.url}, *others])
        site.alert("checkout", 14)
        (report,) = site.run(16)
    assert [each["title"] for each in receiver.taken[0]["data"]["change_events"]] == [
        "<b>ours</b>",
        changes[1]["title"],
    ]
    assert "Deploy at 13:48 UTC" in chat.calls[0].body.decode()
    assert [(each["title"], each["url"]) for each in own.taken[0]["data"]["change_events"]] == [
        ("<b>ours</b>", None)
    ]
    assert "&lt;b&gt;ours&lt;/b&gt;</a>" in report.to_html()
    assert "](https://ci.example/1?a=%28b%29)" in report.to_markdown()

    late = markov_rca("changes", "add", "Recorded late", "--at", at(13.99), "-c", site.config)
    assert late.stdout.strip() in markov_rca("changes", "list", "-c", site.config).stdout
    with open_store(site.settings.store) as store, store.reading() as connection:
        assert find_report(connection, report.incident.id).change_events[0].title == "Recorded late"


@pytest.mark.parametrize(
    ("body", "problem"),
    [
        ({"kind": "flag"}, "title is missing"),
        ({"title": "x", "time": "soon"}, "as a time"),
        ({"title": "x", "url": "javascript:alert(1)"}, "url"),
        ({"title": ["x"]}, "one value"),
        ("x", "JSON object"),
    ],
)
def test_a_wrong_change_is_refused(post, body, problem):
    assert post(body, "wrong").status_code == 401
    answer = post(body)
    assert (answer.status_code, problem in answer.json()["detail"]) == (400, True)


def test_changes_are_read_from_influxdb_and_a_bad_point_costs_no_other(site, influxd):
    site.configure(
        changes={"type": "influxdb", "url": influxd.url, "database": (database := f"d{uuid.uuid4().hex}")}
    )
    assert "changes.database" in run_pass(site.settings, now=at(10)).failure_lines[0]
    with closing(Influx(site.settings.changes)) as influx:
        list(influx.query(f"CREATE DATABASE {database}", method="POST"))
        influx.write(
            [
                f'changes,client=acme,type=flag text="New cart" {to_ns(at(13.5))}',
                f"changes n=1 {to_ns(at(13))}",
            ]
        )
    site.alert("checkout", 14)
    outcome = run_pass(site.settings, now=at(16))
    assert [(each.kind, each.title, each.time) for each in outcome.reports[0].change_events] == [
        ("flag", "New cart", at(13.5))
    ]
    assert "title is missing" in outcome.failure_lines[0]


def test_a_report_says_when_the_version_that_fails_first_appeared(site):
    events = log_with(sessions_per_day=3000)
    is_new = (events.timestamp >= at(14)) & (events.browser == "Safari")
    events = events.assign(version=is_new.map({True: "5.3", False: "5.2"})).drop(columns="browser")
    site.write_events(events[~(is_new & events.event.isin(["checkout", "payment", "purchase"]))])
    site.alert("purchase", 15)
    (report,) = site.run(19)
    assert "First event with version = 5.3: Tue 30 Jun 2026, 14:0" in report.to_markdown()


def test_examples_are_off_by_default_and_link_to_sessions_that_were_hit(site, receiver):
    site.alert("checkout", 14, 17)
    (plain,) = site.run(20)
    assert plain.examples == plain.cause.examples == []

    site.configure(analysis={"examples": 3, "example_url": "https://replay.example/{client}?user={id}"})
    (report,) = site.run(20, since=at(0), again=True)
    assert [each.url for each in report.examples] == [
        f"https://replay.example/acme?user={each}" for each in report.cause.examples
    ]
    assert len(report.examples) == 3
    assert f'href="{report.examples[0].url}"' in report.to_html()
