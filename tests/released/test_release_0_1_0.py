"""What users stored with release 0.1.0, and the names that its manual gave them, still work."""

import gzip
import json
import pkgutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from markov_rca.notify.delivery import deliver_due
from markov_rca.store.database import open_store
from markov_rca.store.feedback import is_about, marks_of
from markov_rca.store.reports import load_report
from markov_rca.store.visit_models import load_visit_model
from markov_rca.values import Scope
from tests.support.cli import markov_rca
from tests.support.site import Site, at

DUMP = gzip.decompress(Path(__file__).with_name("store.sql.gz").read_bytes()).decode()
FALSE_ALARM, OUTAGE = "33f1381b7422c491", "ef38ec63c83c7c73"
NAMES_IN_THE_MANUAL = {
    "markov_rca": "analyze analyze_incidents compare detect Chain LagMixture select_order Report Comparison "
    "InputError MarkovRcaError",
    "markov_rca:Report": "cause to_dict to_html to_markdown to_csv to_frame matrix model_dump_json",
    "markov_rca:Chain": "fit from_counts predict distribution stationary absorption expected_steps reach "
    "expected_visits visit_probability what_if sample log_likelihood consistency",
    "markov_rca.errors": "InputError MarkovRcaError",
    "markov_rca.simulation.faults": "Fault inject",
    "markov_rca.simulation.shop": "shop_events",
    "markov_rca.flows.passes": "pass_flow backfill_flow",
    "markov_rca.flows.detect": "detect_flow",
    "markov_rca.flows.retrain": "retrain_flow",
}


def rows_of(database):
    database.row_factory = sqlite3.Row
    tables = [row["name"] for row in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
    return {table: [dict(row) for row in database.execute(f"SELECT * FROM {table}")] for table in tables}


def narrowed(now, then):
    """`now` without the fields and columns that later releases have added."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: narrowed(value, then[key]) for key, value in now.items() if key in then}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(narrowed, now, then, strict=True))
    return now


@pytest.fixture
def site(tmp_path, receiver):
    return Site(tmp_path, notify=[{"type": "webhook", "url": receiver.url, "name": "oncall"}])


@pytest.fixture
def stored(site):
    """The released store's rows by table, once it is the site's store."""
    with closing(sqlite3.connect(site.folder / "markov-rca.db")) as database:
        database.executescript(DUMP)
        return rows_of(database)


def test_opening_the_store_keeps_every_row(site, stored):
    open_store(site.settings.store).close()
    with closing(sqlite3.connect(site.folder / "markov-rca.db")) as database:
        now = rows_of(database)
    written = {table: rows for table, rows in stored.items() if rows and table != "markov_rca_version"}
    assert written.keys() >= {"reports", "report_bodies", "feedback", "outbox", "visit_models"}
    assert narrowed(now, written) == written


def test_its_reports_mark_and_visit_model_are_read_whole(site, stored):
    with open_store(site.settings.store) as store, store.reading() as connection:
        reports = {key: load_report(connection, key) for key in (FALSE_ALARM, OUTAGE)}
        (mark,) = marks_of(connection, OUTAGE)
        model = load_visit_model(connection, Scope("acme", "web"))
    for row in stored["report_bodies"]:
        report, body = reports[row["incident_id"]], json.loads(row["body"])
        assert narrowed(report.to_dict(), body) == body
        assert body["summary"] in report.to_html()
        assert body["summary"] in " ".join(str(report).split())
    assert mark.is_right and is_about(mark, reports[OUTAGE])
    body = json.loads(stored["visit_models"][0]["body"])
    assert narrowed(model.model_dump(mode="json"), body) == body


def test_the_command_lists_its_reports(site, stored):
    listed = json.loads(markov_rca("reports", "list", "-c", site.config, "-f", "json").stdout)
    assert [report["incident"]["id"] for report in listed] == [OUTAGE, FALSE_ALARM]


def test_its_waiting_message_is_delivered_and_a_pass_opens_nothing_again(site, stored, receiver):
    (waiting,) = (row for row in stored["outbox"] if row["state"] == "pending")
    with open_store(site.settings.store) as store:
        deliver_due(store, site.settings)
    (call,), body = receiver.calls, json.loads(waiting["body"])
    assert (call.id, narrowed(call.json, body)) == (waiting["id"], body)

    site.alert("search", -15, -13)
    site.alert("checkout", 14, 17)
    site.alert("purchase", 14.5, 17)
    site.run(21)
    assert receiver.types.count("opened") == 1
    assert {row.incident_id for row in site.stored()} == {FALSE_ALARM, OUTAGE}


@pytest.mark.parametrize("owner", NAMES_IN_THE_MANUAL)
def test_the_names_in_its_manual_still_import(owner):
    found = pkgutil.resolve_name(owner)
    assert [name for name in NAMES_IN_THE_MANUAL[owner].split() if not hasattr(found, name)] == []


def test_its_reports_are_given_a_severity(site, stored):
    assert {row.incident_id: row.severity for row in site.stored()} == {
        FALSE_ALARM: "info",
        OUTAGE: "critical",
    }


def test_a_shared_gap_that_it_announced_is_resolved_under_the_id_that_people_know(site, stored, receiver):
    """The rows are those that 0.1.0 writes for a gap, here around its stored outage."""
    with closing(sqlite3.connect(site.folder / "markov-rca.db")) as database, database:
        database.execute("DELETE FROM outbox WHERE number != (SELECT MIN(number) FROM outbox)")
        database.execute("UPDATE outbox SET incident_id = 'gap-1', state = 'sent', is_open = 1, gist = '3'")
        database.execute(
            "INSERT INTO gap_members (destination, gap_id, is_open, incident_id, "
            "client, platform, start, end) "
            "SELECT 'oncall', 'gap-1', 1, incident_id, client, platform, start, end "
            "FROM reports WHERE incident_id = ?",
            [OUTAGE],
        )
    site.alert("checkout", 14, 17)
    site.alert("purchase", 14.5, 17)
    site.run(21, since=at(0), again=True)
    told = [
        (type, body["data"]["incident"]["id"])
        for type, body in zip(receiver.types, receiver.taken, strict=True)
    ]
    assert ("resolved", "gap-1") in told
