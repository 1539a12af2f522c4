"""When people hear of an incident, and who does."""

from datetime import timedelta

import pytest

from markov_rca.store.outbox import delete_messages_before
from tests.support.desk import DASHBOARD, NOW, hook, on_both_stores, report

UNCLEAR = {"verdict": "no_clear_cause"}


@on_both_stores
def test_an_incident_is_told_when_it_opens_changes_and_resolves(desk, receiver):
    desk.configure(hook(receiver))
    drifted = report(cause={"score": 500, "strength": 0.7}, changes={"summary": "Now 140 are lost."})
    changed = report(cause={"event": "cart"})
    desk.tell(report(), report(), drifted, changed, changed, report("resolved", cause={"event": "cart"}))
    desk.tell(report("resolved", cause={"event": "cart"}))
    assert receiver.types == ["opened", "updated", "resolved"]
    assert len({call.id for call in receiver.calls}) == 3


@pytest.mark.parametrize(
    "change", [{"cause": {"kind": "slow"}}, {"cause": {"segment": None}}, {"changes": UNCLEAR}]
)
def test_material_changes(desk, receiver, change):
    desk.configure(hook(receiver))
    desk.tell(report(), report(**change))
    assert receiver.types == ["opened", "updated"]


def test_candidates_that_change_places_are_no_news(desk, receiver):
    desk.configure(hook(receiver))
    desk.tell(report(changes=UNCLEAR), report(changes=UNCLEAR, cause={"event": "cart"}))
    assert receiver.types == ["opened"]


def test_a_diagnosis_that_flaps_is_spaced_out(desk, receiver):
    desk.configure(hook(receiver))
    for minute in range(17):
        desk.tell(report(cause={"event": "ab"[minute % 2]}), now=NOW + timedelta(minutes=minute))
    assert receiver.types == ["opened", "updated", "updated", "updated"]
    desk.tell(report(cause={"event": "a"}), now=NOW + timedelta(minutes=18))
    assert receiver.taken[4]["data"]["causes"][0]["event"] == "a"


def test_one_that_is_already_over_gets_one_message(desk, receiver):
    desk.configure(hook(receiver))
    desk.tell(*[report("resolved", ended=timedelta(hours=23))] * 2)
    assert receiver.types == ["opened"]
    assert receiver.taken[0]["data"]["incident"]["status"] == "resolved"


@pytest.mark.parametrize(
    ("hours_over", "mode", "expected"),
    [(24, "live", []), (1, "quiet", []), (24 * 30, "history", ["opened"])],
)
def test_history_and_backfills(desk, receiver, hours_over, mode, expected):
    desk.configure(hook(receiver))
    over = report("resolved", ended=timedelta(hours=hours_over))
    desk.tell(over, mode=mode)
    desk.tell(over)
    assert receiver.types == expected


@pytest.mark.parametrize("mode", ["live", "quiet"])
def test_what_was_heard_open_is_closed_however_late(desk, receiver, mode):
    desk.configure(hook(receiver))
    desk.tell(report())
    desk.tell(report("resolved"), now=NOW + timedelta(days=5), mode=mode)
    assert receiver.types == ["opened", "resolved"]


def test_a_merged_incident_resolves_and_points_to_its_survivor(desk, receiver):
    desk.configure(hook(receiver))
    desk.tell(
        report(),
        report("resolved", merged_into="older"),
        report("resolved", id="unheard", merged_into="older"),
    )
    assert receiver.types == ["opened", "resolved"]
    assert receiver.taken[1]["data"]["incident"]["merged_into"] == "older"
    assert receiver.taken[1]["url"] == f"{DASHBOARD}/?incident=older"


def test_one_that_fires_again_opens_again(desk, receiver):
    desk.configure(hook(receiver))
    desk.tell(report(), report("resolved"), report(), report("resolved"))
    assert receiver.types == ["opened", "resolved", "opened", "resolved"]


@pytest.mark.parametrize(
    ("route", "is_told"),
    [
        ({"clients": ["acme", "zeta"]}, True),
        ({"client": "acm"}, False),
        ({"platforms": "web"}, True),
        ({"platforms": ["ios"]}, False),
        ({"verdicts": ["cause_found"]}, True),
        ({"verdicts": ["no_clear_cause"]}, False),
        ({"min_impact": 100}, True),
        ({"min_impact": 200}, False),  # the cost is 118 purchases, though 420 other events were lost
        ({"clients": "acme", "platforms": "ios"}, False),
    ],
)
def test_routing(desk, receiver, route, is_told):
    desk.configure(hook(receiver, **route))
    desk.tell(report(), report("resolved"))
    assert receiver.types == (["opened", "resolved"] if is_told else [])


def test_a_filter_opens_late_and_still_resolves(desk, receiver):
    desk.configure(hook(receiver, min_impact=100))
    small = {"impact": []}
    desk.tell(report(cause=small))
    assert receiver.types == []
    desk.tell(report(), report("resolved", cause=small))
    assert receiver.types == ["opened", "resolved"]


def test_a_client_gets_its_own_reports_and_no_link(desk, receiver, other):
    desk.configure(hook(receiver, clients="acme"), hook(other, clients=["acme", "zeta"], internal=True))
    desk.tell(report(), report(id="inc-2", client="zeta", cause={"event": "cart"}))
    assert [body["data"]["incident"]["client"] for body in receiver.taken] == ["acme"]
    assert DASHBOARD.encode() not in receiver.calls[0].body
    assert [body["url"] for body in other.taken] == [f"{DASHBOARD}/?incident=inc-{n}" for n in (1, 2)]


def test_a_waiting_message_does_not_follow_a_name_to_another_client(desk, receiver):
    desk.configure(hook(receiver, name="theirs", clients="acme"))
    desk.announce(report())
    desk.configure(hook(receiver, name="theirs", clients="zeta"))
    desk.deliver()
    assert (receiver.calls, desk.states()) == ([], ["failed"])


def test_two_routes_to_one_place_tell_it_once(desk, receiver):
    desk.configure(hook(receiver, min_impact=100), hook(receiver, platforms="web"))
    desk.tell(report(cause={"impact": []}), report(), report("resolved"), report(id="inc-2"))
    assert receiver.types == ["opened", "resolved", "opened"]


def test_a_new_destination_hears_of_open_incidents_only(desk, receiver):
    both = report(), report("resolved", id="inc-2")
    desk.tell(*both)
    desk.configure(hook(receiver))
    desk.tell(*both)
    assert [body["data"]["incident"]["id"] for body in receiver.taken] == ["inc-1"]


@on_both_stores
def test_retention_keeps_what_is_open_or_undelivered(desk, receiver):
    desk.configure(hook(receiver))
    desk.tell(report(id="open"), report(id="over"), report("resolved", id="over"))
    desk.tell(report("resolved", id="reopened"), report(id="reopened"))
    desk.announce(report("resolved", id="waiting"))
    with desk.store.transaction() as connection:
        delete_messages_before(connection, NOW + timedelta(days=1))
    assert [(row.incident_id, row.is_open) for row in desk.messages()] == [
        ("open", True),
        ("reopened", True),
        ("waiting", False),
    ]


@pytest.mark.parametrize(
    ("least", "value", "is_told"),
    [
        (500, -600, True),
        (500, -400, False),
        ({"EUR": 500, "JPY": 1}, -400, False),
        ({"JPY": 80000}, -400, True),  # it has no limit for euros
        (500, None, True),  # nobody knows what the lost purchases were worth
    ],
)
def test_a_destination_can_filter_on_money(desk, receiver, least, value, is_told):
    desk.configure(hook(receiver, min_value=least))
    money = value and {"value": value, "value_low": 1.2 * value, "value_high": 0.8 * value, "currency": "EUR"}
    impact = report().causes[0].impact[0].model_copy(update=money or {})
    desk.tell(
        report(cause={"impact": [impact]}),
        report(id="rise", client="zeta", cause={"kind": "traffic", "impact": []}),
    )
    assert receiver.types == ["opened"] * is_told


def test_what_is_mild_is_updated_once_and_then_only_if_it_gets_worse(desk, receiver):
    desk.configure(hook(receiver))
    desk.tell(*(report(cause={"kind": "duplicate", "event": event}) for event in "abcd"), report())
    assert [body["data"]["severity"] for body in receiver.taken] == ["warning", "warning", "critical"]
