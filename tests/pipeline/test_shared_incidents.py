"""One fault in many scopes, from their events to the messages."""

import json
from datetime import timedelta

import pandas as pd
import pytest

from benchmarks.shared_incidents import LENGTH, ONSET, outcome, replayed
from markov_rca.diagnosis.findings import Cause
from markov_rca.pipeline.shared_incidents import ScopeTest, record_test
from markov_rca.simulation.faults import Fault, inject
from markov_rca.simulation.shop import shop_events
from markov_rca.store.database import open_store
from markov_rca.store.reports import find_report
from markov_rca.store.shared import SharedIncident, save_shared
from markov_rca.values import Scope, Span
from tests.support.cli import markov_rca
from tests.support.diagnoses import diagnosis_of
from tests.support.receiver import Receiver
from tests.support.site import log_with

BACK_END = ("blocked", "checkout", 14, 18)


def fleet(site, shops):
    """`shops` has each one's sessions a day, and then its faults."""
    logs = {
        name: log_with(*faults, sessions_per_day=size, seed=seed, until=24)
        for seed, (name, (size, *faults)) in enumerate(shops.items())
    }
    site.configure(analysis={"goals": ["purchase"]})
    site.write_logs(logs)


def covered(body):
    return {each["client"] for each in body.get("covers", [body["data"]["incident"]])}


def test_one_back_end_breaks_20_shops_and_one_message_covers_the_small_ones_too(site, receiver):
    shops = {f"shop-{n}": (1500, BACK_END) for n in range(18)} | {
        f"small-{n}": (300, BACK_END) for n in range(2)
    }
    fleet(site, shops | {"spared": (1500,), "unrelated": (1500, ("blocked", "search", 14, 18))})
    for client in shops.keys() - {"shop-0"}:  # which is found with no alert
        site.alert("checkout", 14, 18, client)
    site.alert("search", 14, 18, "unrelated")
    with Receiver() as own:
        hooks = [
            {"type": "webhook", "url": receiver.url},
            {"type": "webhook", "url": own.url, "clients": "shop-0"},
        ]
        site.configure(notify=hooks)
        site.run(17.9)
        site.run(21)
    assert receiver.types == ["opened", "opened", "resolved", "resolved"]
    assert sorted(map(covered, receiver.taken), key=len) == [{"unrelated"}] * 2 + [set(shops)] * 2
    last = next(body["data"] for body in receiver.taken[2:] if "covers" in body)
    assert last["shared"]["not_hit"] == ["spared/web", "unrelated/web"]
    assert last["incident"]["recovery"] == "recovered"

    assert (own.types, [covered(body) for body in own.taken]) == (["opened", "resolved"], [{"shop-0"}] * 2)
    assert not any(
        word in call.body.decode() for call in own.calls for word in ("shop-1", "spared", "shared-")
    )

    shown = json.loads(
        markov_rca("reports", "show", last["incident"]["id"], "-c", site.config, "-f", "json").stdout
    )
    assert len(shown[0]["shared"]["hit"]) == 20
    with open_store(site.settings.store) as store, store.reading() as connection:
        report = find_report(connection, last["incident"]["id"])
    assert all("20 scopes hit" in text for text in (report.to_html(), report.to_markdown(), str(report)))


def test_a_fault_found_in_one_scope_is_looked_for_in_the_others_before_anyone_is_paged(
    site, receiver, store_url
):
    site.configure(store=store_url)
    fleet(site, {f"shop-{n}": (1500, BACK_END) for n in range(5)})
    site.alert("checkout", 14, client="shop-0")
    site.run(17)
    site.alert("purchase", 16, client="shop-1")
    site.run(17.9)
    assert (receiver.types, len(receiver.taken[0]["covers"])) == (["opened"], 5)
    assert len(site.stored()) == 5
    site.alert("checkout", 14, 18, client="shop-0")
    site.alert("purchase", 16, 18, client="shop-1")
    site.run(21)
    assert (receiver.types, len(receiver.taken[1]["covers"])) == (["opened", "resolved"], 5)


def test_the_tests_that_a_slow_pass_had_left_when_it_was_killed_are_taken_up(site, receiver, monkeypatch):
    fleet(site, {f"shop-{n}": (1500, BACK_END) for n in range(3)})
    for client in ("shop-0", "shop-1"):
        site.alert("checkout", 14, client=client)

    def announce_and_die(scheduler, _test, _future):
        scheduler.announce()
        raise KeyboardInterrupt

    site.configure(pipeline={"workers": 1})
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("markov_rca.pipeline.work._Scheduler._record", announce_and_die)
        site.run(17)
    assert len(site.stored()) == 2
    site.run(17)
    assert len(site.stored()) == 3


@pytest.mark.parametrize("now", [17.75, 18.25])
def test_four_clients_lag_and_the_one_that_is_broken_is_announced(site, receiver, now):
    lag = ("data_gap", None, 17, None)
    shops = {f"late-{n}": (1500, lag) for n in range(3)} | {
        "broken": (1500, ("blocked", "checkout", 14, None), lag)
    }
    fleet(site, shops)
    for client in shops:
        site.alert("purchase", 14 if client == "broken" else 17, client=client)
    site.run(now)
    gap, own = sorted(receiver.taken, key=lambda body: "covers" not in body)
    assert (covered(gap), covered(own)) == (set(shops), {"broken"})
    assert "not in the products" not in gap["data"]["summary"]
    assert ("blocked", "checkout") in [(each["kind"], each["event"]) for each in own["data"]["causes"]]


def test_a_replay_opens_and_resolves_a_shared_fault_once_and_keeps_two_others_apart():
    length = timedelta(minutes=70)
    figures = list(outcome(replayed(6, 3, length=length, smallest=800), 6, 3, length).values())
    opened, _, resolved, covered, wrongly_covered, apart, false_alarms, *_ = figures
    assert (opened, resolved, covered, wrongly_covered, apart, false_alarms) == (1, 1, 3, 0, 2, 0)


@pytest.mark.parametrize("is_broken", [False, True])
def test_a_scope_that_was_only_unlucky_is_not_counted_in(tmp_path, is_broken):
    start, end = pd.Timestamp(ONSET), pd.Timestamp(ONSET + LENGTH)
    events = shop_events(start - timedelta(days=9), end + timedelta(hours=5), 2000, 47)
    if is_broken:
        events = inject(events, Fault("blocked", "checkout", start))
    fault = Cause(
        event="checkout", kind="blocked", related_event="cart", score=50, strength=0.99, onset=ONSET
    )
    report = diagnosis_of(events, start=start, end=end, now=end, suspected=[fault], goals=["purchase"])
    assert (report.causes[0].event, report.causes[0].is_solid) == ("checkout", True)

    incident = SharedIncident("shared-1", fault, ONSET, ONSET + LENGTH, is_open=True, scopes=2)
    test = ScopeTest(incident, Scope("shop", "web"), Span(incident.start, incident.end), 400)
    with open_store(f"sqlite:///{tmp_path}/store.db") as store, store.transaction() as connection:
        save_shared(connection, incident)
        assert bool(record_test(connection, test, report)) == is_broken


def test_scopes_that_broke_hours_apart_are_not_tested_for_each_other_s_fault(site, receiver):
    onsets = {"early-0": 11, "early-1": 11, "late-0": 15, "late-1": 15}
    fleet(site, {name: (3000, ("blocked", "checkout", hour, 18)) for name, hour in onsets.items()})
    for name, hour in onsets.items():
        site.alert("checkout", hour, client=name)
    site.run(17)
    assert sorted(sorted(covered(body)) for body in receiver.taken) == [
        ["early-0", "early-1"],
        ["late-0", "late-1"],
    ]
    assert sorted(each.start.hour for each in site.stored()) == sorted(onsets.values())
