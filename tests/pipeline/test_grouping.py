import csv
from datetime import UTC, datetime, timedelta
from itertools import combinations
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from markov_rca.incidents import group_anomalies
from markov_rca.pipeline.intake import take_in
from markov_rca.sources.opening import read_anomaly_file
from markov_rca.store.anomalies import members_of
from markov_rca.store.database import open_store
from markov_rca.store.schema import incidents
from markov_rca.values import Anomaly, Scope
from tests.support.site import at

LATER = at(1000)


def alert(event, start, end, client="acme", **more):
    return Anomaly(Scope(client, "web"), event, at(start), None if end is None else at(end), **more)


def by_brute_force(rows):
    """Rows are (scope, event, start, end). Joins any two groups that overlap or repeat, until none do."""

    def are_one(a, b):
        gap = max(a[2] - b[3], b[2] - a[3])
        return a[0] == b[0] and gap < timedelta(minutes=45 if a[1] == b[1] else 0)

    groups = [{row} for row in rows]
    while pair := next(
        (
            (one, other)
            for one, other in combinations(groups, 2)
            if any(are_one(a, b) for a in one for b in other)
        ),
        None,
    ):
        groups = [group for group in groups if group not in pair] + [pair[0] | pair[1]]
    return set(map(frozenset, groups))


def as_rows(groups):
    return {frozenset((each.scope, each.event, each.start, each.end) for each in group) for group in groups}


within_a_day = st.lists(
    st.builds(
        lambda event, start, length, client: alert(event, start / 2, (start + length) / 2, client),
        st.sampled_from("abcd"),
        st.integers(0, 40),
        st.integers(1, 6),
        st.sampled_from(["acme", "zenith"]),
    ),
    max_size=15,
    unique_by=lambda each: (each.scope, each.event, each.start),
)


@given(within_a_day)
def test_grouping_equals_a_brute_force_overlap_check(alerts):
    found = group_anomalies(alerts, LATER)
    assert as_rows(each.anomalies for each in found) == by_brute_force(set().union(*as_rows([alerts])))
    assert found == group_anomalies(reversed(alerts), LATER)


def test_alerts_stored_one_by_one_group_as_they_would_all_at_once(store_url):
    @given(within_a_day)
    def check(alerts):
        with store.transaction() as connection:
            for each in alerts:
                take_in(connection, [each], LATER, timedelta(hours=24), is_wanted=True)
            stored = members_of(connection, incidents.c.merged_into.is_(None)).values()
            connection.rollback()
        assert as_rows(stored) == as_rows(each.anomalies for each in group_anomalies(alerts, LATER))

    with open_store(store_url) as store:
        check()


@pytest.mark.parametrize("name", ["alerts_company_a.csv", "alerts_company_b.csv"])
def test_real_alerts_group_as_a_brute_force_check_says(real_data, name):
    with (real_data / name).open() as file:
        rows = {
            (
                Scope("default", row["source_name"]),
                row["metric_name"],
                *(
                    datetime.fromisoformat(row[f"{edge}_anomaly"]).replace(tzinfo=UTC)
                    for edge in ("start", "end")
                ),
            )
            for row in csv.DictReader(file)
        }
    alerts = read_anomaly_file(real_data / name, ZoneInfo("UTC"))
    expected = by_brute_force(rows)
    assert max(map(len, expected)) > 1
    assert as_rows(each.anomalies for each in group_anomalies(alerts, LATER)) == expected


def test_alerts_that_only_touch_are_two_incidents():
    assert len(group_anomalies([alert("a", 1, 2), alert("b", 2, 3)], LATER)) == 2


def test_an_alert_that_begins_after_a_day_opens_a_new_incident():
    first, second = group_anomalies([alert("a", 0, 20), alert("b", 19, 30), alert("c", 25, 28)], LATER)
    assert [each.event for each in first.anomalies] == ["a", "b"]
    assert (first.span.end, second.span.start) == (at(30), at(25))


def test_a_firing_alert_expires_a_day_after_it_was_last_confirmed():
    def is_open(hours, **more):
        return group_anomalies([alert("a", 0, None, **more)], at(hours))[0].is_open

    assert is_open(23) and not is_open(24)
    assert is_open(33, confirmed_at=at(10)) and not is_open(34, confirmed_at=at(10))


def test_a_stale_firing_row_does_not_undo_the_all_clear():
    (incident,) = group_anomalies([alert("a", 0, 2), alert("a", 0, None, confirmed_at=at(1))], at(3))
    assert (incident.is_open, incident.span.end) == (False, at(2))
