"""Routes and what-ifs, on sessions few enough to count by hand."""

from collections import Counter

import numpy as np
import pytest

from markov_rca.dashboard.flow import Routes, draw_flows
from markov_rca.journeys.routes import count_routes, onward
from markov_rca.markov.chain.sequences import Labels, Sequences


def sequences(*sessions):
    labels = Labels(["(start)", *"abcg", "(exit)"])
    state = np.concatenate([labels.codes(["(start)", *each, "(exit)"]) for each in sessions])
    return Sequences(labels, state, state == 0)


SESSIONS = sequences("abacg", "acgb", "ab", "a", "bg")


def test_a_route_has_each_step_once():
    assert count_routes(SESSIONS, 2) == {("a", "b"): 2, ("a", "c"): 1, ("a", "(exit)"): 1, ("b", "g"): 1}
    assert count_routes(SESSIONS, 3, "g") == {
        ("b", "c", "g"): 1,
        ("a", "c", "g"): 1,
        ("(start)", "b", "g"): 1,
    }
    assert not count_routes(SESSIONS, 3, "never")


def test_a_what_if_moves_sessions_between_counted_groups():
    splits = onward(SESSIONS, "a", "g")
    assert splits["b"] == (5, 3, 2, 1, 2, 1)  # the b after the goal does not count
    assert [splits["c"].conversion_at(share) for share in (0, 0.5, 1)] == pytest.approx([0.2, 0.6, 1])


def test_a_needed_step_is_needed_even_if_some_took_it_early():
    assert onward(sequences("abg", "abg", "bag", "a"), "a", "g")["b"].conversion_at(0) == 0


def test_only_a_clear_difference_is_marked_and_both_periods_share_a_scale():
    now = Routes("Now", Counter({("a", "b"): 100, ("a", "c"): 410, ("a", "d"): 490}), 1000)
    before = Routes("Before", Counter({("a", "b"): 800, ("a", "c"): 800, ("a", "d"): 400}), 2000)
    flows = draw_flows([now, before], ends_at_goal=False)
    for flow in flows:
        assert {band.tip[4]: band.change for band in flow.bands} == {"b": "fall", "c": "steady", "d": "rise"}
    assert flows[0].bars[0].height == pytest.approx(flows[1].bars[0].height)
