"""An incident is open until the events show that its fault is over, whatever its alerts do."""

from datetime import timedelta

import pytest

from markov_rca.pipeline.intake import record_alerts
from markov_rca.store.database import open_store
from markov_rca.values import Anomaly, Scope
from tests.support.receiver import Receiver
from tests.support.site import at, log_with

CLOSE = timedelta(minutes=30)


def states(receiver):
    return [
        (type, body["data"]["incident"]["recovery"])
        for type, body in zip(receiver.types, receiver.taken, strict=True)
    ]


def test_when_the_alert_clears_first_it_says_so_and_resolves_with_the_whole_cost(site, receiver, store_url):
    site.configure(store=store_url, analysis={"goals": ["purchase"]})
    site.write_events(log_with(("blocked", "checkout", 12, 18)))
    site.alert("checkout", 12)
    site.run(14)
    site.alert("checkout", 12, 14)
    (cleared,) = site.run(14.02)
    assert (cleared.incident.status, cleared.incident.recovery, receiver.types) == (
        "open",
        "pending",
        ["opened"],
    )

    for hour in (16, 17, 18.5, 21):
        site.run(hour)
    assert states(receiver) == [("opened", None), ("updated", "ongoing"), ("resolved", "recovered")]
    assert site.run(22) == []
    (row,), last = site.stored(), receiver.taken[-1]["data"]
    assert abs(at(18) - at(0).fromisoformat(last["incident"]["recovered_at"])) < CLOSE
    lost = (log_with().event == "purchase").sum() - (
        log_with(("blocked", "checkout", 12, 18)).event == "purchase"
    ).sum()
    (cost,) = last["cost"]["events"]
    assert (row.status, cost["unit"]) == ("resolved", "purchase")
    assert cost["low"] < lost < cost["high"]
    assert cost["amount"] > 2 * cleared.cost.most_events


def test_recovery_resolves_it_though_the_all_clear_is_lost(site, receiver):
    site.alert("checkout", 14)
    for hour in (16, 21, 22):
        site.run(hour)
    assert states(receiver) == [("opened", None), ("resolved", "recovered")]


def test_a_silent_log_shows_no_recovery(site, receiver):
    site.write_events(log_with(("blocked", "checkout", 14, None), ("data_gap", None, 17, None)))
    site.alert("checkout", 14, 17)
    for hour in (16, 21):
        site.run(hour)
    assert receiver.types == ["opened"]
    site.run(17 + 25)
    assert states(receiver)[1:] == [("resolved", "unknown")]


def test_a_change_that_lasts_is_accepted_and_its_later_alerts_tell_nobody(site, receiver):
    site.configure(detection={"accept_after": "8h"})
    site.write_events(log_with(("tracking_lost", "cart", 10, None)))
    site.alert("cart", 10, 12)
    for hour in (11.5, 15, 19):
        site.run(hour)
    assert states(receiver) == [("opened", None), ("updated", "ongoing"), ("resolved", "accepted")]
    site.alert("cart", 38)
    (again,) = site.run(42)
    assert (again.incident.recovery, len(receiver.taken)) == ("accepted", 3)


def test_an_alert_that_fires_again_after_eight_minutes_is_the_same_incident(site, receiver):
    site.alert("checkout", 14, 16)
    (first,) = site.run(16.05)
    site.alert("checkout", 16 + 8 / 60)
    (again,) = site.run(16.25)
    assert (again.incident.id, again.incident.status, again.cause.event) == (
        first.incident.id,
        "open",
        "checkout",
    )
    assert receiver.types == ["opened"]


def test_a_fault_that_returns_soon_reopens_and_one_that_returns_later_links_back(site, receiver):
    times = [(10, 13), (13.6, 15), (36, 39)]
    site.write_events(log_with(*(("blocked", "checkout", *each) for each in times), sessions_per_day=6000))
    site.alert("checkout", 10, 13)
    site.run(12)
    site.run(13.55)
    site.alert("purchase", 13.6, 15)  # on another event, so only the diagnosis can tell
    site.run(14.9)
    site.run(18)
    site.alert("checkout", 36, 39)
    (later,) = site.run(38)
    ids = [body["data"]["incident"]["id"] for body in receiver.taken]
    assert receiver.types == ["opened", "resolved", "opened", "resolved", "opened"]
    assert ids == [ids[0]] * 4 + [later.incident.id]
    assert [each["id"] for each in receiver.taken[-1]["data"]["earlier_incidents"]] == ids[:1]
    assert "It has happened before" in later.to_markdown()


def test_a_new_alert_on_a_followed_fault_pages_nobody_and_one_on_another_fault_pages_once(site, receiver):
    faults = ("tracking_lost", "search", 8, None), ("blocked", "payment", 17, None)
    site.write_events(log_with(*faults, sessions_per_day=3000))
    with Receiver() as pager:
        pagerduty = {"type": "pagerduty", "url": pager.url, "routing_key": "k"}
        site.configure(notify=[{"type": "webhook", "url": receiver.url}, pagerduty])
        site.alert("search", 8, 10)
        site.run(9.9)
        site.alert("search", 13, 15)
        (same,) = site.run(15.5)
        assert (len(same.incident.anomalies), receiver.types.count("opened"), pager.taken) == (2, 1, [])
        site.alert("payment", 17)
        site.run(19)
    (page,) = pager.taken
    assert page["payload"]["summary"].startswith("CRITICAL acme/web: payment ")


@pytest.mark.parametrize("is_confirmed", [False, True])
def test_a_fault_is_followed_past_a_day_and_a_new_one_at_hour_26_is_seen(site, receiver, is_confirmed):
    safari = {"segment": {"browser": "Safari"}}
    faults = ("blocked", "add_to_cart", 10, 42, safari), ("blocked", "payment", 36, 42)
    site.write_events(log_with(*faults, sessions_per_day=3000))

    def run(hour, end=None):
        alert = Anomaly(
            Scope("acme", "web"), "purchase", at(10), end, confirmed_at=at(hour) if is_confirmed else None
        )
        with open_store(site.settings.store) as store:
            record_alerts(store, site.settings, [alert], at(hour))
        return site.run(hour)

    run(16)
    run(35)
    (report,) = run(40)
    assert (report.incident.status, report.incident.end) == ("open", at(40))
    assert {each.event for each in report.named_causes} == {"add_to_cart", "payment"}
    assert "resolved" not in receiver.types
    assert "payment" in str(receiver.taken[-1]["data"]["causes"])
    (report,) = run(47.5, at(42) if is_confirmed else None)
    assert abs(report.incident.recovered_at - at(42)) < CLOSE
    assert receiver.types[-1] == "resolved"


def test_a_fault_that_is_on_and_off_every_20_minutes_opens_once(site, receiver):
    bouts = [(14 + 2 * n / 3, 14 + (2 * n + 1) / 3) for n in range(4)]
    site.write_events(
        log_with(*(("blocked", "checkout", *each) for each in bouts), sessions_per_day=12000, until=24)
    )
    for start, end in bouts:
        site.alert("checkout", start, end)
        for hour in (end - 0.01, end + 0.32):
            site.run(hour)
    site.run(18)
    assert [type for type in receiver.types if type != "updated"] == ["opened", "resolved"]


def test_an_alert_that_comes_late_does_not_reopen_what_has_recovered(site, receiver):
    site.write_events(log_with(("blocked", "checkout", 14, 14.5), sessions_per_day=12000, until=24))
    site.alert("checkout", 14, 14.5)
    site.run(14.45)
    site.run(14.95)
    site.alert("purchase", 14)
    site.run(15)
    assert receiver.types == ["opened", "resolved"]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (("tracking_lost", "search", 2, None), ("blocked", "payment", 15, 19)),
        (
            ("blocked", "add_to_cart", 2, None, {"segment": {"browser": "Safari"}}),
            ("error", "checkout", 15, 19),
        ),
    ],
)
def test_a_new_fault_under_an_accepted_alert_that_still_fires_is_an_incident_of_its_own(
    site, receiver, old, new
):
    site.configure(detection={"accept_after": "10h"}, analysis={"goals": ["purchase"]})
    site.write_events(log_with(old, new, sessions_per_day=4000, until=24))
    site.alert(old[1], 2)
    for hour in (9, 12.5, 14.5):
        site.run(hour)
    assert states(receiver) == [("opened", None), ("resolved", "accepted")]
    for hour in (16, 16.5, 18, 21, 22):
        site.run(hour)
    opened, *_, resolved = (body["data"] for body in receiver.taken[2:])
    assert [type for type in receiver.types[2:] if type != "updated"] == ["opened", "resolved"]
    assert (opened["severity"], opened["causes"][0]["event"]) == ("critical", new[1])
    assert abs(at(19) - at(0).fromisoformat(resolved["incident"]["recovered_at"])) < CLOSE


def test_an_alert_that_begins_after_acceptance_is_not_lost_in_the_accepted_incident(site, receiver):
    site.configure(detection={"accept_after": "6h"})
    site.write_events(
        log_with(("tracking_lost", "search", 6, None), ("blocked", "payment", 15, 18), until=24)
    )
    site.alert("search", 6, 20)
    site.alert("payment", 15, 18)
    site.run(21)
    assert "payment" in [body["data"]["causes"][0]["event"] for body in receiver.taken]


@pytest.mark.parametrize("has_alert", [False, True])
def test_an_accepted_fault_that_grows_far_worse_is_news(site, receiver, has_alert):
    site.configure(detection={"accept_after": "10h"})
    faults = ("blocked", "cart", 2, None, {"share": 0.4}), ("blocked", "cart", 15, None)
    site.write_events(log_with(*faults, sessions_per_day=4000, until=24))
    site.alert("cart", 2, 12 if has_alert else None)
    site.run(9)
    site.run(14.5)
    if has_alert:
        site.alert("purchase", 15)
    site.run(18)
    assert receiver.types == ["opened", "resolved", "opened"]


def test_a_short_alert_on_a_slow_step_that_is_followed_joins_its_incident(site, receiver):
    slow = "slow", "checkout", 9, 15, {"seconds": 90}
    site.write_events(log_with(slow, sessions_per_day=2000, seed=5, until=24))
    site.alert("checkout", 9, 11)
    site.run(12.5)
    site.alert("checkout", 12.6, 13)
    site.run(13.2)
    assert receiver.types == ["opened"]
