from datetime import timedelta
from zoneinfo import ZoneInfo

import pytest

from markov_rca.dashboard.inbox import pass_health
from markov_rca.errors import InputError
from markov_rca.store.database import open_store
from markov_rca.store.feedback import add_mark, marks_of
from markov_rca.store.inbox import (
    Filter,
    IncidentCounts,
    count_incidents,
    list_incidents,
    scopes_with_incidents,
)
from markov_rca.store.passes import begin_pass, finish_pass, last_pass
from markov_rca.store.reports import delete_reports_before, save_report
from markov_rca.store.schema import reports
from markov_rca.values import Scope
from tests.support.reports import START, with_cause


def incident(name, change, days_ago=0, **fields):
    impact = {"event": "purchase", "change": change, "low": change - 1, "high": change + 1}
    report = with_cause(impact=[impact])
    start = START - timedelta(days=days_ago)
    fields |= {"id": name, "start": start, "end": start + timedelta(hours=1)}
    return report.model_copy(update={"incident": report.incident.model_copy(update=fields)})


REPORTS = {
    report.incident.id: report
    for report in [
        incident("small", -5),
        incident("costly", -500, days_ago=9, client="50%_shop"),
        incident("open", -1, days_ago=3, status="open", platform="ios"),
        incident("gain", 9000, days_ago=1),
        incident("merged", -900, merged_into="open", client="gone"),
    ]
}


@pytest.fixture(params=["sqlite", "postgres"])
def connection(request, tmp_path):
    is_sqlite = request.param == "sqlite"
    url = (
        f"sqlite:///{tmp_path}/store.db" if is_sqlite else request.getfixturevalue("postgres").new_database()
    )
    with open_store(url) as store, store.transaction() as opened:
        for report in REPORTS.values():
            save_report(opened, report, START)
        yield opened


def listed(connection, order="urgent", limit=10, offset=0, **chosen):
    return [rows[0].key for rows in list_incidents(connection, Filter(**chosen), order, limit, offset)]


def test_open_ones_come_first_then_the_costly_and_merged_ones_not_at_all(connection):
    assert listed(connection) == ["open", "costly", "small", "gain"]
    assert listed(connection, "newest") == ["small", "gain", "open", "costly"]
    assert listed(connection, limit=2, offset=2) == ["small", "gain"]
    assert scopes_with_incidents(connection) == [
        Scope("50%_shop", "web"),
        Scope("acme", "ios"),
        Scope("acme", "web"),
    ]


def test_filters(connection):
    assert listed(connection, client="acme", platform="web") == ["small", "gain"]
    assert listed(connection, status="open") == ["open"]
    assert listed(connection, verdict="no_clear_cause") == []
    assert listed(connection, since=START) == ["open", "small"]
    assert listed(connection, words="SAFARI %") == ["costly"]


def test_a_shared_incident_is_one_entry_unless_a_client_is_chosen(connection):
    connection.execute(
        reports.update().where(reports.c.incident_id.in_(["small", "costly"])).values(shared_id="both")
    )
    assert listed(connection) == ["open", "both", "gain"]
    assert count_incidents(connection, Filter()).incidents == 3
    assert listed(connection, client="acme") == ["open", "small", "gain"]


def test_the_latest_mark_counts_and_all_are_kept(connection):
    add_mark(connection, REPORTS["small"], False, "A guess", None, START)
    add_mark(connection, REPORTS["small"], True, " Confirmed in the logs ", "oncall@example.com", START)
    add_mark(connection, REPORTS["costly"], False, "", None, START)
    assert count_incidents(connection, Filter()) == IncidentCounts(
        4, open=1, explained=4, marked=2, confirmed=1
    )
    assert [row.is_right for (row,) in list_incidents(connection, Filter(), "urgent", 9)] == [
        None,
        False,
        True,
        None,
    ]
    delete_reports_before(connection, START + timedelta(days=1))
    assert [mark.note for mark in marks_of(connection, "small")] == ["Confirmed in the logs", "A guess"]
    with pytest.raises(InputError, match="2,000 characters"):
        add_mark(connection, REPORTS["open"], True, "x" * 2001, None, START)


@pytest.mark.parametrize("change", [{"event": "cart"}, {"segment": {"browser": "Edge"}}])
def test_a_mark_does_not_pass_to_a_changed_diagnosis(connection, change):
    add_mark(connection, REPORTS["open"], True, "", None, START)
    save_report(connection, REPORTS["open"].model_copy(update={"causes": with_cause(**change).causes}), START)
    assert list_incidents(connection, Filter(status="open"), "urgent", 1)[0][0].is_right is None
    assert count_incidents(connection, Filter()).marked == 0


def test_the_health_of_the_last_pass(connection):
    def health(minutes_later):
        now = START + timedelta(minutes=minutes_later)
        fact, is_healthy = pass_health(last_pass(connection), timedelta(minutes=1), now, ZoneInfo("UTC"))
        return fact.value, is_healthy

    assert health(0) == ("None yet", False)
    finish_pass(connection, begin_pass(connection, "regular", START), START, 1, [])
    assert (health(2), health(60)) == (("Healthy", True), ("Overdue", False))
    finish_pass(
        connection, begin_pass(connection, "regular", START), START + timedelta(minutes=1), 0, ["down"]
    )
    assert health(2) == ("1 failed", False)
