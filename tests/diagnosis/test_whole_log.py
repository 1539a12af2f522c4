import numpy as np
import pytest

from tests.support.diagnoses import (
    END,
    HOUR,
    MINUTE,
    START,
    broken_shop,
    diagnosis_of,
    healthy_shop,
    named,
    roles,
)


@pytest.mark.parametrize(("ids", "each"), [(1, 3000), (200_000, 1)])
def test_bots_are_named_and_hide_no_real_fault(ids, each):
    def with_bots(events):
        return broken_shop("bots", "search", events=events, end=END, ids=ids, events_per_id=each)

    assert named(diagnosis_of(with_bots(healthy_shop()))) == [("bots", "search")]
    both = diagnosis_of(with_bots(broken_shop("blocked", "payment", share=0.7)))
    assert named(both) == [("blocked", "payment"), ("bots", "search")]


def test_a_swarm_is_dated_from_when_it_came():
    events = broken_shop("bots", "search", START + HOUR, end=END, ids=5000, events_per_id=1)
    assert abs(diagnosis_of(events).causes[0].onset - (START + HOUR)) <= 2 * MINUTE


def test_a_broken_second_step_is_no_swarm_of_bots():
    assert named(diagnosis_of(broken_shop("dead_end", "home"))) == [("dead_end", "home")]


def test_repeats_across_all_events_are_a_fault_of_the_data():
    diagnosis = diagnosis_of(broken_shop("duplicate", None, share=0.3, unit="occurrence", seconds=0))
    assert named(diagnosis) == [("duplicate", None)]
    assert "not a broken step" in diagnosis.summary


@pytest.mark.parametrize(("start", "end"), [(END - 20 * MINUTE, None), (START + HOUR, START + 2 * HOUR)])
def test_a_hole_is_never_a_broken_step(start, end):
    diagnosis = diagnosis_of(broken_shop("data_gap", None, start, end=end))
    assert named(diagnosis) == [("data_gap", None)]
    assert diagnosis.causes[0].onset == start


def test_a_fault_beside_a_hole_is_still_found():
    events = broken_shop("data_gap", None, END - 20 * MINUTE, events=broken_shop("blocked", "cart"))
    assert named(diagnosis_of(events)) == [("blocked", "cart"), ("data_gap", None)]


def test_a_log_that_ends_with_the_window_has_no_cause():
    assert diagnosis_of(broken_shop("data_gap", None, END)).verdict == "no_clear_cause"


def test_an_empty_window_is_insufficient_data():
    diagnosis = diagnosis_of(broken_shop("data_gap", None))
    assert (diagnosis.verdict, named(diagnosis)) == ("insufficient_data", [("data_gap", None)])


@pytest.mark.parametrize("minutes", [0, 120])
def test_a_fall_in_traffic_explains_its_alerts(minutes):
    onset = START + minutes * MINUTE
    diagnosis = diagnosis_of(broken_shop("traffic", None, onset, share=0.6), alerts=["home", "product"])
    assert named(diagnosis) == [("traffic", None)]
    assert abs(diagnosis.causes[0].onset - onset) <= 15 * MINUTE
    assert set(roles(diagnosis).values()) == {"consequence"}


def test_a_fall_in_one_segments_traffic_names_it():
    diagnosis = diagnosis_of(broken_shop("traffic", None, share=0.9, segment={"device": "mobile"}))
    assert diagnosis.summary.startswith("Traffic from mobile users has been down")


def test_a_new_error_is_not_hidden_among_thousands_of_states():
    events = broken_shop("error", "payment", share=0.4, other_event="card_error")
    is_page = events["event"].isin(["product", "category"])
    events.loc[is_page, "event"] += "_" + np.random.default_rng(0).integers(0, 3000, is_page.sum()).astype(
        str
    ).astype(object)
    diagnosis = diagnosis_of(events)
    assert named(diagnosis) == [("error", "payment")]
    assert diagnosis.causes[0].related_event == "card_error"
