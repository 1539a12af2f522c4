"""One message for one fault in many scopes, given their reports."""

import re
from datetime import timedelta

import pandas as pd
import pytest

import markov_rca
from markov_rca.diagnosis.findings import Cause
from markov_rca.pipeline.run import run_pass
from markov_rca.reporting.shared import brief, same_fault
from markov_rca.store.reports import find_report
from tests.support.desk import NOW, hook, on_both_stores, report
from tests.support.logs import steady_log
from tests.support.site import at, log_with

GAP = {"kind": "data_gap", "event": None, "segment": None, "impact": []}


def gaps(numbers, status="open", cause=GAP, **more):
    return [report(status, id=f"inc-{n}", client=f"client-{n}", cause=cause, **more) for n in numbers]


def one_pass(desk, reports):
    desk.announce(*reports)
    desk.deliver()


@on_both_stores
def test_many_gaps_open_and_resolve_as_one(desk, receiver):
    desk.configure(hook(receiver))
    one_pass(desk, [*gaps(range(20)), report(id="real")])
    one_pass(desk, gaps(range(22)))
    one_pass(
        desk, gaps(range(22), changes={"verdict": "no_clear_cause", "causes": []})
    )  # the events are back
    one_pass(desk, gaps(range(21), "resolved"))
    shared = [body for body in receiver.taken if "covers" in body]
    assert (len(receiver.taken), len(shared), len(shared[0]["covers"])) == (2, 1, 20)
    assert shared[0]["data"]["causes"][0]["kind"] == "data_gap"

    one_pass(desk, gaps(range(22), "resolved"))
    one_pass(desk, gaps(range(22), "resolved"))
    assert receiver.types == ["opened", "opened", "resolved"]
    assert receiver.taken[2]["data"]["incident"]["id"] == shared[0]["data"]["incident"]["id"]
    assert len(receiver.taken[2]["covers"]) == 22


def broken(numbers, status="open", **cause):
    return gaps(numbers, status, cause)


def told(receiver):
    """Each message's type, id and number of incidents."""
    ids = [re.sub("[0-9a-f]{12}$", "", body["data"]["incident"]["id"]) for body in receiver.taken]
    return list(
        zip(receiver.types, ids, [len(body.get("covers", [1])) for body in receiver.taken], strict=True)
    )


def test_the_message_has_the_total_and_filters_judge_that(desk, receiver, other):
    desk.configure(hook(receiver, min_impact=300), hook(other, min_impact=400))
    one_pass(desk, broken(range(3)))
    ((body,), unmoved) = receiver.taken, other.taken
    assert (body["data"]["incident"]["client"], body["data"]["incident"]["platform"], unmoved) == (
        "*",
        "web",
        [],
    )
    assert [(each["event"], each["change"]) for each in body["data"]["causes"][0]["impact"]] == [
        ("purchase", -354)
    ]
    assert "3 scopes" in body["data"]["summary"] and "354 purchase" in body["data"]["summary"]


@pytest.mark.parametrize(
    ("cause", "is_same"),
    [
        ({"kind": "broken_link", "related_event": "product"}, True),
        ({"segment": {"browser": "Safari", "device": "mobile"}}, True),
        ({"event": "cart"}, False),
        ({"kind": "dead_end", "event": "cart"}, False),
        ({"kind": "tracking_lost"}, False),
        ({"segment": {"browser": "Chrome"}}, False),
        ({"segment": {"country": "DE"}}, False),
        ({"segment": None}, False),
        ({"onset": NOW - timedelta(minutes=10)}, False),
    ],
)
def test_which_faults_are_one(desk, receiver, cause, is_same):
    desk.configure(hook(receiver))
    one_pass(desk, broken(range(3)) + broken([3], **cause))
    assert [count for *_, count in told(receiver)] == ([4] if is_same else [3, 1])


def test_a_member_with_a_second_fault_is_covered_for_one_and_announced_for_the_other(desk, receiver):
    desk.configure(hook(receiver))
    (lagging,), (real,) = gaps([0]), broken([0])
    desk.tell(lagging)
    one_pass(desk, gaps(range(4)))
    for status in ("open", "open", "resolved"):
        one_pass(
            desk,
            [
                lagging.model_copy(update={"causes": lagging.causes + real.causes}).with_incident(
                    status=status
                )
            ],
        )
    assert told(receiver) == [
        ("opened", "inc-0", 1),
        ("updated", "inc-0", 4),
        ("opened", "inc-0-own", 1),
        ("resolved", "inc-0-own", 1),
    ]
    with desk.store.reading() as connection:
        assert find_report(connection, "inc-0-own").incident.id == "inc-0"


def test_two_that_turn_out_to_be_one_leave_one_page_open(desk, receiver):
    desk.configure(hook(receiver))
    one_pass(desk, broken([0]) + broken([1], event="cart"))
    one_pass(desk, broken([1]))
    one_pass(desk, broken([0, 1], "resolved"))
    assert told(receiver)[2:] == [("updated", "inc-0", 2), ("resolved", "inc-1", 1), ("resolved", "inc-0", 2)]
    assert receiver.taken[3]["data"]["incident"]["merged_into"] == "inc-0"


def test_a_shared_incident_whose_members_all_turn_to_another_fault_is_closed(desk, receiver):
    desk.configure(hook(receiver))
    one_pass(desk, gaps(range(3)))
    one_pass(desk, broken(range(3)))
    assert sorted(told(receiver)) == [
        ("opened", "gap-", 3),
        ("opened", "shared-", 3),
        ("resolved", "gap-", 3),
    ]


def test_gaps_that_are_already_over_are_one_message(desk, receiver):
    desk.configure(hook(receiver))
    for numbers in (range(5), range(7)):
        one_pass(desk, gaps(numbers, "resolved"))
    assert receiver.types == ["opened"]


def test_gaps_at_other_hours_are_apart(desk, receiver):
    desk.configure(hook(receiver))
    one_pass(desk, gaps(range(3), "resolved", ended=timedelta(hours=9)) + gaps(range(3, 7), "resolved"))
    assert sorted(len(body["covers"]) for body in receiver.taken) == [3, 4]


def test_scopes_that_trickle_in_carry_on_the_first_one_s_page(desk, receiver):
    desk.configure(hook(receiver))
    desk.tell(*gaps(range(14)))
    one_pass(desk, gaps(range(14), "resolved"))
    counts = zip(["opened", "updated", "updated", "resolved"], [1, 2, 8, 14], strict=True)
    assert told(receiver) == [(type, "inc-0", count) for type, count in counts]


def test_a_real_cause_found_later_is_told(desk, receiver):
    desk.configure(hook(receiver))
    one_pass(desk, gaps(range(4)))
    one_pass(desk, gaps([0], cause={}))
    one_pass(desk, gaps([0], "resolved", cause={}))
    assert receiver.types == ["opened", "opened", "resolved"]
    assert receiver.taken[1]["data"]["incident"]["id"] == "inc-0"


def test_a_real_cause_that_late_events_reveal_after_the_end_is_told(desk, receiver):
    desk.configure(hook(receiver))
    one_pass(desk, gaps(range(4), "resolved"))
    desk.tell(*gaps([0], "resolved", cause={}) * 2)
    assert told(receiver) == [("opened", "gap-", 4), ("opened", "inc-0", 1)]


def test_one_that_fires_after_the_shared_gap_ended_is_told(desk, receiver):
    desk.configure(hook(receiver))
    for reports in (gaps(range(4)), gaps(range(4), "resolved"), gaps([0]), gaps([0]), gaps([0], "resolved")):
        one_pass(desk, reports)
    assert receiver.types == ["opened", "resolved", "opened", "resolved"]


@pytest.mark.parametrize("count", [1, 5])
def test_a_gap_stored_by_a_killed_pass_is_told_once_as_it_stands_later(desk, receiver, count):
    desk.configure(hook(receiver))
    desk.store_reports(*gaps(range(count)))
    desk.store_reports(*gaps(range(count), "resolved"))
    one_pass(desk, gaps(range(count), "resolved"))
    assert receiver.types == ["opened"]
    assert receiver.taken[0]["data"]["incident"]["status"] == "resolved"


def test_a_client_learns_nothing_of_the_others_gaps(desk, receiver, other):
    desk.configure(hook(receiver, clients="acme"), hook(other, clients="client-1"))
    own = [report(id=platform, platform=platform, cause=GAP) for platform in ("web", "ios", "android")]
    one_pass(desk, gaps(range(5)) + own)
    assert [len(body["covers"]) for body in receiver.taken] == [3]
    assert b"client-" not in receiver.calls[0].body
    assert b"inc-" not in receiver.calls[0].body
    assert told(other) == [("opened", "inc-1", 1)]
    assert other.taken[0]["data"]["incident"]["shared_id"] is None


def test_real_passes_over_logs_that_stop_send_one_message(desk, receiver, tmp_path):
    stopped = NOW - timedelta(hours=2)
    logs = [steady_log(NOW - timedelta(days=8), stopped, seed=n).assign(client=f"c{n}") for n in range(6)]
    pd.concat(logs).to_parquet(tmp_path / "events.parquet")
    # Some alerts begin before the last events and some after, so the windows are partly or wholly empty.
    starts = [stopped + timedelta(minutes=10 * (n - 3)) for n in range(6)]
    alerts = pd.DataFrame({"client": [f"c{n}" for n in range(6)], "event": "home", "start": starts})
    desk.configure(
        hook(receiver),
        events={"type": "files", "path": tmp_path / "events.parquet", "fields": {"client": "client"}},
        anomalies={"type": "files", "path": tmp_path / "alerts.csv"},
    )
    for end in (None, None, NOW - timedelta(minutes=1)):
        alerts.assign(end=end).to_csv(tmp_path / "alerts.csv", index=False)
        run_pass(desk.settings).raise_for_failures()
    assert receiver.types == ["opened"]  # the alerts have cleared, but the logs are still silent
    assert len(receiver.taken[0]["covers"]) == 6

    resumed = [steady_log(NOW, NOW + timedelta(hours=3), seed=n).assign(client=f"c{n}") for n in range(6)]
    pd.concat(logs + resumed).to_parquet(tmp_path / "events.parquet")
    run_pass(desk.settings, now=NOW + timedelta(hours=3)).raise_for_failures()
    assert receiver.types == ["opened", "resolved"]


@pytest.mark.parametrize(
    ("blocked", "before", "is_same"), [("checkout", "cart", True), ("add_to_cart", "product", False)]
)
def test_a_dead_end_is_a_blocked_step_where_users_had_few_other_ways_on(blocked, before, is_same):
    (cause,) = brief(
        markov_rca.analyze(log_with(("blocked", blocked, 14, None)), at(14), at(20))
    ).named_causes
    assert same_fault(cause, Cause(kind="dead_end", event=before, score=1)) == is_same
