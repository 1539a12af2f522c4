"""Random chains, against PyDTMC and against simulation."""

from itertools import product

import numpy as np
import pandas as pd
import pydtmc
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from markov_rca import Chain

ENDS = ["won", "lost"]
seeds = st.integers(0, 2**32 - 1)
sizes = st.integers(2, 7)
smoothings = st.sampled_from([0, 0.1, 2])


def random_counts(seed, size, ends=()):
    """Half of the moves are missing, but a ring through the states and on to the ends is always there."""
    random = np.random.default_rng(seed)
    names = [f"s{number}" for number in range(size)]
    shape = (size, size + len(ends))
    counts = random.integers(1, 30, shape) * (random.random(shape) < 0.5)
    counts[np.arange(size), (np.arange(size) + 1) % size] += 1
    counts[-1, size:] += 1
    return pd.DataFrame(counts, names, [*names, *ends])


def oracle(counts, smoothing):
    rows = (counts + smoothing).to_numpy(float)
    matrix = np.eye(rows.shape[1])
    matrix[: len(rows)] = rows / rows.sum(axis=1, keepdims=True)
    return pydtmc.MarkovChain(matrix, list(counts.columns))


@given(seeds, sizes, smoothings)
def test_absorbing_answers_agree_with_pydtmc(seed, size, smoothing):
    counts = random_counts(seed, size, ENDS)
    ours, theirs = Chain.from_counts(counts, ENDS, smoothing), oracle(counts, smoothing)
    assert ours.matrix.to_numpy() == approx(theirs.p)
    assert ours.absorption().to_numpy() == approx(theirs.absorption_probabilities().T)
    assert ours.expected_steps().to_numpy() == approx(theirs.absorption_times("mean"))
    assert ours.expected_visits("s0").to_numpy() == approx(
        np.linalg.inv(np.eye(size) - theirs.p[:size, :size])[0]
    )
    assert ours.reach("s1").to_numpy() == approx(theirs.hitting_probabilities(["s1"]), abs=1e-9)


@given(seeds, sizes, smoothings, st.integers(1, 9))
def test_long_run_answers_agree_with_pydtmc(seed, size, smoothing, steps):
    counts = random_counts(seed, size)
    ours, theirs = Chain.from_counts(counts, smoothing=smoothing), oracle(counts, smoothing)
    assert ours.stationary().to_numpy() == approx(theirs.pi[0])
    assert ours.distribution(steps, "s0").to_numpy() == approx(theirs.propagate(steps, "s0"))
    walk = theirs.simulate(12, "s0", seed=seed)
    assert np.exp(ours.log_likelihood(walk)) == approx(theirs.sequence_probability(walk))


@given(seeds, sizes)
def test_the_fit_agrees_with_pydtmc(seed, size):
    source = oracle(random_counts(seed, size), 5)
    walk = source.simulate(300, seed=seed)
    theirs = pydtmc.MarkovChain.fit_sequence(possible_states=source.states, sequence=walk, fitting_type="mle")
    assert Chain.fit([walk]).matrix.to_numpy() == approx(theirs.p)


@given(seeds, sizes, smoothings, st.floats(0.05, 0.95))
def test_what_if_agrees_with_pydtmc_on_the_edited_chain(seed, size, smoothing, probability):
    counts = random_counts(seed, size, ENDS)
    chain = Chain.from_counts(counts, ENDS, smoothing)

    def conversion(edited):
        return oracle(edited, 0).hitting_probabilities(["won"])[0]

    moved = (counts + smoothing).astype(float)
    moved.loc["s0", "won"] = moved.loc["s0"].drop("won").sum() * probability / (1 - probability)
    assert chain.what_if("won", "s0", moves={("s0", "won"): probability}).after == approx(conversion(moved))

    lost = counts + smoothing
    lost = lost.assign(lost=lost["lost"] + lost["s1"], s1=0)
    assert chain.what_if("won", "s0", remove="s1").after == approx(conversion(lost), abs=1e-9)

    if smoothing:
        after = chain.what_if("won", "s0", remove="s1", reroute=True).after
        assert after == approx(conversion((counts + smoothing).assign(s1=0)))


@settings(max_examples=15)
@given(seeds, smoothings)
def test_a_second_order_chain_agrees_with_pydtmc_on_pairs_of_states(seed, smoothing):
    days = np.random.default_rng(seed).choice(list("abc"), 25).tolist()
    chain = Chain.fit([days + days[:2]], order=2, smoothing=smoothing or 0.01)
    pairs = list(product(chain.states, repeat=2))
    matrix = [[chain.predict(list(old))[new[1]] * (old[1] == new[0]) for new in pairs] for old in pairs]
    shares = pydtmc.MarkovChain(np.array(matrix)).pi[0].reshape(len(chain.states), -1).sum(axis=0)
    assert chain.stationary().to_numpy() == approx(shares)


@pytest.mark.parametrize(
    "seed, order, smoothing", [(0, 1, 0), (1, 1, 2), (2, 2, 0), (3, 2, 0.5), (4, 3, 0.1)]
)
def test_answers_agree_with_simulation(seed, order, smoothing):
    history = Chain.from_counts(random_counts(seed, 4, ENDS), ENDS, 3).sample(80, start="s0", seed=seed)
    chain = Chain.fit(history, order, smoothing=smoothing)
    journeys = chain.sample(20_000, seed=seed)
    won = [journey for journey in journeys if journey[-1] == "won"]

    def agrees(answer, draws):
        return answer == approx(np.mean(draws), abs=4 * np.std(draws) / np.sqrt(len(draws)) + 1e-9)

    assert agrees(chain.absorption().loc["s0", "won"], [journey[-1] == "won" for journey in journeys])
    assert agrees(chain.expected_steps()["s0"], [len(journey) - 1 for journey in journeys])
    assert agrees(chain.visit_probability("s2", given="won"), ["s2" in journey for journey in won])
    assert agrees(chain.expected_visits(given="won")["s2"], [journey.count("s2") for journey in won])
    assert agrees(chain.distribution(3)["s1"], [journey[3:4] == ["s1"] for journey in journeys])
    without = [journey[-1] == "won" and "s2" not in journey for journey in journeys]
    assert agrees(chain.what_if("won", remove="s2").after, without)
    on_the_way = [each[: each.index("s3")] for each in journeys if "s3" in each]
    assert agrees(chain.visit_probability("s2", given="s3"), ["s2" in steps for steps in on_the_way])
