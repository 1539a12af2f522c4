"""One message when events stop for many scopes at once."""

from datetime import UTC, datetime, timedelta

import pandas as pd
import pytest

from markov_rca.notify.gaps import is_time_to_gather
from markov_rca.pipeline.run import run_pass
from tests.support.desk import NOW, hook, on_both_stores, report
from tests.support.logs import steady_log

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


def test_two_gaps_are_told_one_by_one(desk, receiver):
    desk.configure(hook(receiver))
    for status in ("open", "open", "resolved"):
        one_pass(desk, gaps(range(2), status))
    assert receiver.types == ["opened", "opened", "resolved", "resolved"]


def test_gaps_that_are_already_over_are_one_message(desk, receiver):
    desk.configure(hook(receiver))
    for numbers in (range(5), range(7)):
        one_pass(desk, gaps(numbers, "resolved"))
    assert receiver.types == ["opened"]


def test_gaps_at_other_hours_are_apart(desk, receiver):
    desk.configure(hook(receiver))
    one_pass(desk, gaps(range(3), "resolved", ended=timedelta(hours=9)) + gaps(range(3, 7), "resolved"))
    assert [len(body["covers"]) for body in receiver.taken] == [3, 4]


def test_gaps_that_trickle_in_become_one_and_all_that_opened_resolves(desk, receiver):
    desk.configure(hook(receiver))
    desk.tell(*gaps(range(14)))
    assert receiver.types == ["opened", "opened", "opened", "updated"]
    assert [len(body.get("covers", [])) for body in receiver.taken] == [0, 0, 3, 12]
    one_pass(desk, gaps(range(14), "resolved"))
    assert receiver.types[4:] == ["resolved"] * 3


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
    assert [body["data"]["incident"]["id"] for body in receiver.taken] == ["gap-inc-0", "inc-0"]


def test_one_that_fires_after_the_shared_gap_ended_is_told(desk, receiver):
    desk.configure(hook(receiver))
    for reports in (gaps(range(4)), gaps(range(4), "resolved"), gaps([0]), gaps([0]), gaps([0], "resolved")):
        one_pass(desk, reports)
    assert receiver.types == ["opened", "resolved", "opened", "resolved"]


def test_open_incidents_that_turn_into_gaps_do_not_each_update(desk, receiver):
    desk.configure(hook(receiver))
    one_pass(desk, gaps(range(4), cause={}))
    one_pass(desk, gaps(range(4)))
    one_pass(desk, gaps(range(4)))
    assert receiver.types == ["opened"] * 5


@pytest.mark.parametrize("count", [1, 5])
def test_a_gap_held_by_a_killed_pass_is_told_once_as_it_stands_later(desk, receiver, count):
    desk.configure(hook(receiver))
    desk.announce(*gaps(range(count)))
    desk.announce(*gaps(range(count), "resolved"))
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
    assert [body["data"]["incident"]["id"] for body in other.taken] == ["inc-1"]


def test_a_running_process_gathers_once_new_gaps_stop_coming(desk, receiver):
    desk.configure(hook(receiver))
    began = datetime.now(UTC)
    desk.announce(*gaps(range(3)))
    with desk.store.reading() as connection:
        assert not is_time_to_gather(connection, began)
        assert is_time_to_gather(connection, datetime.now(UTC) + timedelta(seconds=15))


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
    assert receiver.types == ["opened", "resolved"]
    assert len(receiver.taken[0]["covers"]) == 6
