import pandas as pd
import pytest

from tests.support.diagnoses import MINUTE, START, broken_shop, diagnosis_of, healthy_shop, named


@pytest.mark.parametrize(
    ("kind", "event", "how", "related"),
    [
        ("blocked", "add_to_cart", {}, None),
        ("blocked", "cart", {"reaction": "retry", "unit": "occurrence"}, None),
        ("blocked", "add_to_cart", {"reaction": "elsewhere", "other_event": "search"}, "search"),
        ("broken_link", "product", {"route": ("search",)}, "search"),
        ("dead_end", "search", {}, None),
        ("error", "add_to_cart", {"other_event": "zzz"}, "zzz"),
        ("error", "payment", {"other_event": "notice", "reaction": "retry"}, "notice"),
        ("renamed", "payment", {"other_event": "http_502"}, "http_502"),
        ("tracking_lost", "cart", {}, None),
        ("duplicate", "checkout", {"seconds": 0}, None),
        ("duplicate", "product", {"seconds": 1}, None),
        ("renamed", "search", {"other_event": "find"}, "find"),
        ("slow", "product", {"seconds": 45}, None),
        ("slow", "category", {"wait": "after", "factor": 5, "seconds": 0}, None),
    ],
)
def test_each_kind_is_named_alone(kind, event, how, related):
    diagnosis = diagnosis_of(broken_shop(kind, event, share=0.7, **how))
    assert diagnosis.verdict == "cause_found"
    assert named(diagnosis) == [(kind, event)]
    cause = diagnosis.causes[0]
    assert (cause.related_event, cause.segment) == (related, None)
    assert cause.strength == pytest.approx(0.7, abs=0.15)
    assert diagnosis.summary.startswith(event)


@pytest.mark.parametrize("seed", range(4))
def test_a_healthy_window_has_no_cause(seed):
    diagnosis = diagnosis_of(healthy_shop(seed))
    assert diagnosis.verdict == "no_clear_cause"
    assert not any(cause.is_solid for cause in diagnosis.causes)


def test_two_unrelated_faults_are_two_causes():
    events = broken_shop("blocked", "payment", share=0.8, events=broken_shop("tracking_lost", "search"))
    diagnosis = diagnosis_of(events)
    assert sorted(named(diagnosis)) == [("blocked", "payment"), ("tracking_lost", "search")]
    assert "Separately, " in diagnosis.summary


def test_two_events_that_fire_twice_are_not_a_fault_of_the_whole_log():
    events = broken_shop("duplicate", "cart", events=broken_shop("duplicate", "search"))
    assert sorted(named(diagnosis_of(events))) == [("duplicate", "cart"), ("duplicate", "search")]


def test_an_error_that_follows_an_event_blames_that_event():
    events = broken_shop("dead_end", "search", share=0.6)
    ends = events[events["timestamp"] >= START].groupby("user").tail(1).query("event == 'search'")
    errors = ends.assign(event="search_error", timestamp=ends["timestamp"] + MINUTE / 10)
    assert named(diagnosis_of(pd.concat([events, errors])))[0] == ("error", "search")


def test_a_new_feature_is_not_blamed_on_a_step():
    events = healthy_shop()
    viewed = events[(events["event"] == "product") & (events["timestamp"] >= START)].iloc[::40]
    zoomed = viewed.assign(event="zoom", timestamp=viewed["timestamp"] + MINUTE / 60)
    diagnosis = diagnosis_of(pd.concat([events, zoomed]))
    assert diagnosis.verdict == "no_clear_cause"
    (cause,) = [each for each in diagnosis.causes if each.is_solid]
    assert cause.kind in ("inserted", "other") and "zoom" in (cause.event, cause.related_event)


def test_results_are_deterministic_whatever_the_row_order():
    events = broken_shop("blocked", "cart", share=0.6, segment={"device": "mobile"})
    assert diagnosis_of(events) == diagnosis_of(events.sample(frac=1, random_state=1))
