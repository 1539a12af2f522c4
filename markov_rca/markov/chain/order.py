"""Choosing how many steps back a model should look."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from markov_rca.errors import InputError
from markov_rca.markov.chain import lag_mixture
from markov_rca.markov.chain.chain import Chain
from markov_rca.markov.chain.lag_mixture import LagMixture, fit_mixture
from markov_rca.markov.chain.sequences import NO_STATE, Labels, SomeSequences, Steps, encode_for_fitting
from markov_rca.markov.chain.transitions import estimate

_BLOCKS, _HELD_OUT_EVERY = 40, 4
_TRIFLE = 0.001  # a gain in log-likelihood a step that is worth no larger model
_HEDGES = np.geomspace(1e-5, 0.5, 12)[:, None]


@dataclass(frozen=True)
class OrderChoice:
    order: int
    kind: Literal["chain", "lag_mixture"]
    model: Chain | LagMixture  # fitted to all the sequences
    scores: pd.DataFrame = field(
        repr=False
    )  # kind, order, parameters, weights, log_likelihood, bic, held_out


class _Candidate(NamedTuple):
    kind: Literal["chain", "lag_mixture"]
    order: int
    parameters: int
    weights: tuple[float, ...] | None
    probabilities: Callable[[Steps], np.ndarray]


def select_order(
    sequences: SomeSequences,
    most: int = 3,
    by: Literal["held_out", "bic"] = "held_out",
    mixtures: bool = True,
) -> OrderChoice:
    """Compare full chains and lag mixtures of orders up to `most`, all on the same moves.

    `held_out` takes the smallest model within two standard errors of the best on a quarter of the data
    that it was not fitted to. `bic` takes the lowest Bayesian information criterion.
    """
    if by not in ("held_out", "bic"):
        raise InputError(f"`by` must be 'held_out' or 'bic', not {by!r}.")
    coded = encode_for_fitting(sequences)
    steps = coded.steps(most)
    if len(steps) < _BLOCKS:
        raise InputError(
            f"Choosing an order takes {_BLOCKS} transitions or more, and there are {len(steps)}."
        )
    is_held = np.arange(len(steps)) * _BLOCKS // len(steps) % _HELD_OUT_EVERY == 0
    everything, training, held = (
        some.merged() for some in (steps, steps.where(~is_held), steps.where(is_held))
    )
    longest = int((training.history != NO_STATE).sum(axis=1).max())
    mixtures = mixtures and len(coded.labels) <= lag_mixture.MOST_STATES

    fitted = list(_candidates(everything, coded.labels, longest, mixtures))
    scores = pd.DataFrame([each[:-1] for each in fitted], columns=_Candidate._fields[:-1])
    scores["log_likelihood"] = [everything.count @ np.log(each.probabilities(everything)) for each in fitted]
    scores["bic"] = scores["parameters"] * np.log(len(steps)) - 2 * scores["log_likelihood"]
    frequencies = np.bincount(training.target, training.count, len(coded.labels)) + 1
    guess = frequencies[held.target] / frequencies.sum()
    trials = _candidates(training, coded.labels, longest, mixtures)
    logs = np.array([_hedged_logs(each.probabilities(held), guess, held.count) for each in trials])
    scores["held_out"] = logs @ held.count / held.count.sum()

    if by == "bic":
        best = fitted[scores["bic"].argmin()]
    else:
        behind = logs[scores["held_out"].argmax()] - logs
        is_close = behind @ held.count <= 2 * np.sqrt(behind**2 @ held.count) + _TRIFLE * held.count.sum()
        best = fitted[scores["parameters"][is_close].idxmin()]
    model = (Chain if best.kind == "chain" else LagMixture).fit(coded, best.order)
    return OrderChoice(best.order, best.kind, model, scores)


def _candidates(steps: Steps, labels: Labels, most: int, mixtures: bool) -> Iterator[_Candidate]:
    states, mixture = len(labels), None
    for order in range(1, most + 1):
        some = steps.shortened(order)
        table = estimate(some, np.zeros(states, dtype=bool), np.zeros(states))
        # A history could be followed by whatever follows its latest state, whether or not it was.
        free = np.diff(table.counts.indptr)[:states] - 1
        used = np.unique(table.contexts.find(some.history))
        parameters = int(free[table.contexts.latest[used]].sum())
        yield _Candidate("chain", order, parameters, None, table.probabilities)
        if mixtures and order > 1:
            mixture = fit_mixture(some, labels, mixture)
            yield _Candidate(
                "lag_mixture", order, mixture.parameters, tuple(mixture.weights), mixture.probabilities
            )


def _hedged_logs(chance: np.ndarray, guess: np.ndarray, count: np.ndarray) -> np.ndarray:
    """One unseen move must not sink a model: each is blended with the states' frequencies, as suits it."""
    logs = np.log((1 - _HEDGES) * chance + _HEDGES * guess)
    return logs[(logs @ count).argmax()]
