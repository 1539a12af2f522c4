import pandas as pd
import pytest

from markov_rca.simulation.faults import Fault, inject
from markov_rca.simulation.random_site import random_site
from markov_rca.simulation.site import site_events
from tests.support.diagnoses import (
    END,
    HOUR,
    MINUTE,
    START,
    WEEK,
    broken_shop,
    diagnosis_of,
    healthy_shop,
    named,
    roles,
)


def count(events, event):
    return ((events["event"] == event) & events["timestamp"].between(START, END, inclusive="left")).sum()


@pytest.mark.parametrize(
    "segment", [{"browser": "Safari"}, {"country": "BR"}, {"browser": "Safari", "device": "mobile"}]
)
def test_the_segment_is_found(segment):
    cause = diagnosis_of(broken_shop("blocked", "add_to_cart", segment=segment)).causes[0]
    assert (cause.event, cause.segment) == ("add_to_cart", segment)
    assert {row.attribute: row.value for row in cause.breakdown if row.is_affected} == segment
    assert all((row.window < 0.02) == row.is_affected for row in cause.breakdown)


def test_a_fault_in_a_version_that_has_no_history_is_found():
    events = healthy_shop().copy()
    events.loc[(events["timestamp"] >= START) & (events["country"] == "DE"), "app_version"] = "6.0"
    events["country"] = "all"
    diagnosis = diagnosis_of(
        broken_shop("blocked", "add_to_cart", events=events, segment={"app_version": "6.0"})
    )
    assert diagnosis.summary.startswith("add_to_cart has been failing for users with app_version 6.0 since")


def test_a_new_mix_of_very_different_users_breaks_no_step():
    def crowd(first, per_day, seed, device):
        events = site_events(random_site(12, seed), first - HOUR, first + 5 * HOUR, per_day, per_day + seed)
        return events.assign(user=events["user"] + device, device=device)

    events = pd.concat(
        [
            crowd(START - WEEK, 15_000, 1, "desktop"),
            crowd(START - WEEK, 5000, 2, "mobile"),
            crowd(START, 5000, 1, "desktop"),
            crowd(START, 15_000, 2, "mobile"),
        ]
    )
    diagnosis = diagnosis_of(events)
    assert diagnosis.verdict == "no_clear_cause"
    assert [(each.kind, each.event) for each in diagnosis.causes if each.is_solid] == [("traffic", None)]
    assert "mix of users" in diagnosis.summary


def test_a_route_is_found_though_the_one_step_matrix_hardly_moves():
    diagnosis = diagnosis_of(broken_shop("broken_link", "add_to_cart", route=("home", "product")))
    assert diagnosis.causes[0].route == ["home", "product"]
    assert diagnosis.summary.startswith("add_to_cart has been failing after home → product since")


def test_the_shortest_route_that_accounts_for_the_change_is_named():
    cause = diagnosis_of(broken_shop("broken_link", "add_to_cart", route=("product",))).causes[0]
    assert cause.route is None


@pytest.mark.parametrize("minutes", [-45, 0, 97, 220])
def test_the_onset_is_found(minutes):
    onset = START + minutes * MINUTE
    cause = diagnosis_of(broken_shop("blocked", "product", onset, share=0.8)).causes[0]
    assert abs(cause.onset - onset) <= 3 * MINUTE
    assert not cause.preexisting
    before = [point.window for point in cause.timeline.points if point.start <= onset - 10 * MINUTE]
    after = [point.window for point in cause.timeline.points if point.start >= onset]
    assert max(after) < min(before)


def test_the_sentence_uses_the_local_clock():
    diagnosis = diagnosis_of(broken_shop("tracking_lost", "product", START + HOUR), zone="Europe/Berlin")
    assert " since 17:00 CEST" in diagnosis.summary or " since 16:59 CEST" in diagnosis.summary


def test_a_live_fault_shows_within_minutes_and_a_live_healthy_window_stays_quiet():
    now = START + 10 * MINUTE
    assert diagnosis_of(healthy_shop(), now=now).verdict == "no_clear_cause"
    assert named(diagnosis_of(broken_shop("blocked", "product"), now=now)) == [("blocked", "product")]


def test_an_old_change_is_listed_and_is_the_cause_only_if_it_explains_the_alerts():
    events = broken_shop("tracking_lost", "reviews", START - 20 * HOUR)
    quiet, alerted = diagnosis_of(events, alerts=["help"]), diagnosis_of(events, alerts=["reviews"])
    assert quiet.verdict == "no_clear_cause"
    assert [(each.kind, each.event) for each in quiet.causes if each.preexisting] == [
        ("tracking_lost", "reviews")
    ]
    assert alerted.verdict == "cause_found"
    assert (alerted.causes[0].event, alerted.causes[0].preexisting) == ("reviews", True)


def test_a_new_fault_goes_before_a_larger_old_one():
    events = broken_shop(
        "blocked", "payment", share=0.6, events=broken_shop("duplicate", "product", START - 20 * HOUR)
    )
    solid = [(each.event, each.preexisting) for each in diagnosis_of(events).causes if each.is_solid]
    assert solid == [("payment", False), ("product", True)]


def test_the_impact_and_each_alerts_role():
    events = broken_shop("blocked", "add_to_cart", share=0.8)
    diagnosis = diagnosis_of(events, alerts=["add_to_cart", "checkout", "login"], goals=["purchase"])
    impacts = {each.event: each for each in diagnosis.causes[0].impact}
    assert list(impacts) == ["purchase", "add_to_cart", "checkout", "login"]
    for event, impact in impacts.items():
        assert impact.low <= count(events, event) - count(healthy_shop(), event) <= impact.high
    assert impacts["purchase"].high - impacts["purchase"].low < -0.7 * impacts["purchase"].change
    assert (roles(diagnosis)["add_to_cart"], roles(diagnosis)["checkout"]) == ("cause", "consequence")
    assert "of the drop in purchase, about" in diagnosis.summary
    assert diagnosis.causes[0].paths[0].steps == ["product", "(exit)"]


def test_an_alert_that_the_cause_does_not_reach_is_unexplained():
    diagnosis = diagnosis_of(broken_shop("blocked", "payment"), alerts=["purchase", "search"])
    assert roles(diagnosis) == {
        "purchase": "consequence",
        "search": "unexplained",
    }


def test_lost_tracking_costs_nothing_real():
    diagnosis = diagnosis_of(broken_shop("tracking_lost", "cart"), goals=["purchase"])
    purchase, cart = diagnosis.causes[0].impact
    assert (purchase.change, cart.is_real) == (0, False)
    assert cart.change == pytest.approx(-count(healthy_shop(), "cart"), rel=0.15)
    assert "nothing real was lost" in diagnosis.summary


def test_no_user_id_reaches_a_diagnosis():
    events = inject(broken_shop("blocked", "cart"), Fault("bots", "search", START))
    events["user"] = "secret-" + events["user"]
    assert "secret-" not in diagnosis_of(events.assign(email=events["user"])).model_dump_json()


def test_a_sampled_window_is_scaled_up():
    events = pd.concat(
        [
            site_events(random_site(15, 3), first - HOUR / 2, first + 1.5 * HOUR, 1_100_000, seed)
            for seed, first in enumerate([START - WEEK, START])
        ]
    )
    event = events["event"].value_counts().index[3]
    broken = inject(events, Fault("tracking_lost", event, START, START + HOUR, share=0.5))
    diagnosis = diagnosis_of(broken, end=START + HOUR)
    assert diagnosis.window.sampled_share < 0.8
    assert diagnosis.causes[0].impact[0].change == pytest.approx(len(broken) - len(events), rel=0.1)


def test_a_fault_that_stopped_is_dated_at_both_ends_and_sized_by_its_own_hours():
    onset, end = START + HOUR, START + 2 * HOUR
    diagnosis = diagnosis_of(broken_shop("blocked", "product", onset, end=end, share=0.8))
    cause = diagnosis.causes[0]
    assert abs(cause.onset - onset) <= 3 * MINUTE and abs(cause.end - end) <= 3 * MINUTE
    assert cause.strength == pytest.approx(0.8, abs=0.1)
    assert diagnosis.summary.startswith("product was failing from ")


def test_a_fault_that_only_weakened_is_not_over():
    strong = broken_shop("blocked", "product", end=START + HOUR, share=0.6, unit="occurrence")
    assert diagnosis_of(broken_shop("blocked", "product", share=0.5, events=strong)).causes[0].end is None


def test_an_alerts_segment_needs_less_evidence_than_one_that_is_searched_for():
    segment = {"browser": "Edge"}
    events = broken_shop("blocked", "checkout", segment=segment)
    scores = [
        diagnosis_of(events, alerts=["checkout"], alerted_segment=each).causes[0].score
        for each in (None, segment)
    ]
    assert scores[1] > scores[0] + 1
