"""The mixture transition distribution, with one matrix for each lag."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from markov_rca.errors import InputError
from markov_rca.markov.chain.sequences import (
    NO_STATE,
    Labels,
    SomeSequences,
    State,
    Steps,
    encode,
    encode_for_fitting,
)

MOST_STATES = 2_002  # a window's, with its start and exit
_MOST_ROUNDS = 2_000
_SETTLED = 1e-8  # the gain in log-likelihood a step, in one round


@dataclass(frozen=True, repr=False, eq=False)
class LagMixture:
    """The next state's distribution is the sum over lags of `weight · matrix[the state that far back]`.

    Its size grows with the order, where a full chain's grows with a power of it. Make one with `fit`.
    """

    _labels: Labels
    _parts: np.ndarray  # (lags, states, states): each lag's matrix times its weight
    _shared: float  # the weight that could go to any lag without changing a prediction
    _shorter: LagMixture | None  # for the first steps of a sequence
    parameters: int

    @classmethod
    def fit(cls, sequences: SomeSequences, order: int = 2) -> LagMixture:
        """By maximum likelihood, with EM. It is concave in weight times matrix, so one run will do."""
        coded = encode_for_fitting(sequences)
        return fit_mixture(coded.steps(order), coded.labels)

    def __repr__(self) -> str:
        return f"LagMixture({len(self._labels):,} states, weights {self.weights.round(3).tolist()})"

    @property
    def order(self) -> int:
        return len(self._parts)

    @property
    def weights(self) -> pd.Series:
        return pd.Series(
            self._parts[:, 0].sum(axis=1), pd.RangeIndex(1, self.order + 1, name="lag"), name="weight"
        )

    @property
    def weight_ranges(self) -> pd.DataFrame:
        """The weights that predict exactly alike. More data does not narrow these ranges."""
        low = self.weights * (1 - self._shared)
        return pd.DataFrame({"low": low, "high": low + self._shared})

    @property
    def matrices(self) -> dict[int, pd.DataFrame]:
        """By lag: the state that far back, by the next state."""
        index, columns = self._labels.index("from"), self._labels.index("to")
        return {
            lag: pd.DataFrame(part / (part[0].sum() or 1), index, columns)
            for lag, part in enumerate(self._parts, start=1)
        }

    def predict(self, history: State | Iterable[State]) -> pd.Series:
        latest = self._labels.codes(history)[::-1][: self.order]
        if not len(latest):
            raise InputError("Give a history of at least one state.")
        if self._shorter and len(latest) < self.order:
            return self._shorter.predict([self._labels.names[code] for code in latest[::-1]])
        return self._labels.series(self._parts[np.arange(self.order), latest].sum(axis=0), "probability")

    def log_likelihood(self, sequence: Iterable[State]) -> float:
        """The natural log of the probability of the sequence, given its first state."""
        steps = encode([sequence]).recoded(self._labels).steps(self.order)
        with np.errstate(divide="ignore"):
            return float(np.log(self.probabilities(steps)).sum())

    def probabilities(self, steps: Steps) -> np.ndarray:
        history = steps.history[:, : self.order]
        chance = self._parts[np.arange(self.order), history, steps.target[:, None]].sum(axis=1)
        if self._shorter:
            is_short = history[:, -1] == NO_STATE
            chance[is_short] = self._shorter.probabilities(steps.where(is_short))
        return chance


def fit_mixture(steps: Steps, labels: Labels, shorter: LagMixture | None = None) -> LagMixture:
    """`shorter` saves fitting the mixture of one lag less again."""
    order, states = steps.history.shape[1], len(labels)
    if states > MOST_STATES:
        raise InputError(f"A lag mixture takes up to {MOST_STATES:,} states, and there are {states:,}.")
    full = steps.where(steps.history[:, -1] != NO_STATE).merged()
    if not len(full):
        raise InputError(f"Order {order} needs a sequence of at least {order + 1} states.")
    if order > 1 and shorter is None:
        shorter = fit_mixture(steps.shortened(order - 1), labels)

    parts = _most_likely_parts(full, states)
    parameters = int(np.count_nonzero(parts) - parts.any(axis=2).sum())
    # A state never seen at a lag says nothing of what comes next.
    frequencies = np.bincount(full.target, full.count, states) / full.count.sum()
    for part in parts:
        seen = part.any(axis=1)
        part[~seen] = part[seen][:1].sum() * frequencies
    shared = _share_out_floors(parts) if order > 1 else 0.0
    return LagMixture(labels, parts, shared, shorter, parameters)


def _most_likely_parts(steps: Steps, states: int) -> np.ndarray:
    order = steps.history.shape[1]
    keys = (np.arange(order)[:, None] * states + steps.history.T) * states + steps.target
    cells, cell = np.unique(keys, return_inverse=True)  # cell: (lags, steps)
    row, lag = cells // states, cells // states**2
    credit = np.bincount(cell.ravel(), np.tile(steps.count, order))
    total, before = steps.count.sum(), -np.inf
    for _ in range(_MOST_ROUNDS):
        weight = np.bincount(lag, credit) / credit.sum()
        part = weight[lag] * credit / np.bincount(row, credit)[row]
        chance = part[cell].sum(axis=0)
        fit = steps.count @ np.log(chance) / total
        if fit - before < _SETTLED:
            break
        before = fit
        credit = (part * np.bincount(cell.ravel(), np.tile(steps.count / chance, order))).clip(min=1e-100)
    parts = np.zeros(order * states * states)
    parts[cells] = part
    return parts.reshape(order, states, states)


def _share_out_floors(parts: np.ndarray) -> float:
    """Settle what the likelihood leaves open, in place, and return how much that was.

    What every row of a lag's matrix has in common could belong to any lag. It goes to the lags in
    proportion to the rest of their weight, which is exact where their matrices are equally telling.
    """
    floors = parts.min(axis=1)
    parts -= floors[:, None, :]
    own = parts[:, 0].sum(axis=1) + 1e-12
    parts += np.outer(own / own.sum(), floors.sum(axis=0))[:, None, :]
    return float(floors.sum())
