from itertools import product

import numpy as np
import pytest
from pytest import approx

from markov_rca.journeys.staleness import why_stale
from markov_rca.journeys.summary import shifts
from markov_rca.journeys.training import train
from markov_rca.journeys.visit_model import VisitModel
from markov_rca.journeys.visits import Visits

EVENTS = ("cart", "category", "checkout", "faq", "home", "product", "support")
ENTRY = np.array([0.75, 0.1, 0.15])
MOVES = np.array([[0.81, 0.05, 0.02, 0.12], [0.04, 0.76, 0.01, 0.19], [0.05, 0.01, 0.69, 0.25]])
EMISSIONS = np.array(
    [
        [0.03, 0.35, 0, 0.01, 0.25, 0.36, 0],
        [0.4, 0.02, 0.35, 0, 0.03, 0.2, 0],
        [0.02, 0, 0, 0.4, 0.13, 0.05, 0.4],
    ]
)


def untimed(names, event, is_first):
    return Visits(names, event, is_first)


def drawn(count, seed=0, emissions=EMISSIONS, names=EVENTS, moves=MOVES):
    random = np.random.default_rng(seed)

    def pick(shares):
        return np.searchsorted(np.cumsum(shares)[:-1], random.random())

    rows = []
    for _ in range(count):
        kind, is_first = pick(ENTRY), True
        while kind < len(ENTRY):
            rows.append((pick(emissions[kind]), is_first))
            kind, is_first = pick(moves[kind]), False
    event, is_first = map(np.array, zip(*rows, strict=True))
    return untimed(names, event, is_first)


@pytest.fixture(scope="module")
def model():
    return train(drawn(4000), most_kinds=5)


def test_a_known_model_is_recovered(model):
    assert [kind.name for kind in model.kinds] == ["browsing", "buying", "seeking help"]
    assert set(model.kinds[2].typical_events) == {"faq", "support"}
    assert [kind.entry for kind in model.kinds] == approx(ENTRY, abs=0.025)
    assert np.array([kind.moves for kind in model.kinds]) == approx(MOVES, abs=0.025)
    assert np.array([kind.emissions for kind in model.kinds]) == approx(EMISSIONS, abs=0.025)


def test_reading_agrees_with_listing_every_hidden_path(model):
    visits = [[4, 5, 0, 2], [3], [1, 6, 6]]
    entry, moves, emissions = (
        np.array([getattr(kind, part) for kind in model.kinds]) for part in ("entry", "moves", "emissions")
    )
    expected = np.zeros((3, 4))
    for events in visits:
        weighted = np.zeros((3, 4))
        for kinds in product(range(3), repeat=len(events)):
            cells = (kinds, (*kinds[1:], 3))
            np.add.at(
                weighted, cells, entry[kinds[0]] * moves[cells].prod() * emissions[kinds, events].prod()
            )
        expected += weighted / weighted.sum() * len(events)

    is_first = np.concatenate([np.arange(len(events)) == 0 for events in visits])
    found = model.expected_moves(untimed(EVENTS, np.concatenate(visits), is_first))
    assert found == approx(expected, abs=1e-3)


def test_an_event_that_the_model_never_saw_is_still_read(model):
    visit = untimed(("checkout", "error"), np.array([0, 1, 0]), np.array([True, False, False]))
    assert model.expected_moves(visit).sum(axis=1) == approx([0, 3, 0], abs=0.1)


def test_a_shift_between_kinds_is_found_and_chance_is_not(model):
    stuck = MOVES.copy()
    stuck[1] = [0.04, 0.52, 0.25, 0.19]
    kinds, moves = shifts(model, drawn(600, seed=1, moves=stuck), drawn(600, seed=2))
    assert (moves[0].source, moves[0].target) == ("buying", "seeking help")
    assert kinds[2].window_share > kinds[2].baseline_share
    assert shifts(model, drawn(600, seed=1), drawn(600, seed=2))[1] == []


def test_the_model_is_plain_data_with_a_version(model):
    assert VisitModel.model_validate_json(model.model_dump_json()) == model
    assert model.model_dump()["version"] == 1


@pytest.mark.parametrize("names", [1, 4])
def test_visits_of_one_event_each_make_one_kind(names):
    visits = untimed(EVENTS, np.arange(300) % names, np.ones(300, dtype=bool))
    assert len(train(visits, most_kinds=5).kinds) == 1


def test_more_of_the_same_visits_never_make_a_model_stale(model):
    assert [why_stale(model, drawn(100, seed)) for seed in range(1, 30)] == [None] * 29


def test_a_model_is_stale_once_the_events_change(model):
    renamed = drawn(200, names=tuple(name.replace("product", "item") for name in EVENTS))
    assert "new names, such as item" in why_stale(model, renamed)
    assert "gone, such as cart" in why_stale(
        model, drawn(200, emissions=EMISSIONS @ np.eye(7)[[4, *range(1, 7)]])
    )
    assert "faq went from" in why_stale(model, drawn(200, emissions=0.5 * EMISSIONS + 0.5 * np.eye(7)[3]))


def test_a_few_visits_are_no_grounds_for_staleness(model):
    assert why_stale(model, drawn(20, names=tuple("abcdefg"))) is None
