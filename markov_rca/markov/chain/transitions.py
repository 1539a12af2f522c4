"""What follows each history: the counts and probabilities of a chain of any order."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from markov_rca.markov.chain.sequences import NO_STATE, Steps


class Contexts:
    """Every history that the data holds, up to the order. The first ones are the single states."""

    def __init__(self, history: np.ndarray, states: int) -> None:
        self.states, self.order = states, history.shape[1]
        self.history = np.full((states, self.order), NO_STATE)  # (contexts, order): the latest state first
        self.history[:, 0] = np.arange(states)
        # For each length past 1: its first context, and sorted keys of (shorter context, older state).
        self._levels: list[tuple[int, np.ndarray]] = []
        context = history[:, 0]
        for lag in range(1, self.order):
            is_long = history[:, lag] != NO_STATE
            history, context = history[is_long], context[is_long]
            keys, context = np.unique(context * states + history[:, lag], return_inverse=True)
            longer = self.history[keys // states]
            longer[:, lag] = keys % states
            context += len(self)
            self._levels.append((len(self), keys))
            self.history = np.concatenate([self.history, longer])

    def __len__(self) -> int:
        return len(self.history)

    @property
    def latest(self) -> np.ndarray:
        return self.history[:, 0]

    def find(self, history: np.ndarray) -> np.ndarray:
        """For each history, the context that is its longest known ending."""
        context = history[:, 0].copy()
        rows = np.arange(len(history))
        for older, (first, keys) in zip(history.T[1:], self._levels, strict=False):
            key = context[rows] * self.states + older[rows]
            is_known = (older[rows] != NO_STATE) & np.isin(key, keys)
            rows = rows[is_known]
            context[rows] = first + np.searchsorted(keys, key[is_known])
        return context

    def after(self, context: np.ndarray, state: np.ndarray) -> np.ndarray:
        return self.find(np.column_stack([state, self.history[context, :-1]]))


@dataclass(frozen=True)
class TransitionTable:
    """A move's probability is `shares[context, state] + spread[context] * even[state]`.

    Smoothing is kept apart in this way so that it never fills the sparse matrix.
    """

    contexts: Contexts
    counts: sparse.csr_array  # (contexts, states)
    shares: sparse.csr_array  # (contexts, states)
    spread: np.ndarray  # (contexts,)
    even: np.ndarray  # (states,) sums to 1

    def rows(self, contexts: np.ndarray) -> np.ndarray:
        rows = self.shares[contexts].toarray()
        if self.spread.any():
            rows += np.outer(self.spread[contexts], self.even)
        return rows

    def probabilities(self, steps: Steps) -> np.ndarray:
        if not len(steps):
            return np.zeros(0)
        context = self.contexts.find(steps.history)
        return self.shares[context, steps.target] + self.spread[context] * self.even[steps.target]

    def with_rows(self, contexts: np.ndarray, rows: np.ndarray) -> TransitionTable:
        is_kept = np.ones(len(self.contexts))
        is_kept[contexts] = 0
        row, state = np.nonzero(rows)
        new = sparse.csr_array((rows[row, state], (contexts[row], state)), shape=self.shares.shape)
        shares = sparse.diags_array(is_kept) @ self.shares + new
        return replace(self, shares=shares.tocsr(), spread=self.spread * is_kept)


def estimate(steps: Steps, absorbs: np.ndarray, pseudo_counts: np.ndarray) -> TransitionTable:
    """The maximum-likelihood table, once `pseudo_counts` (states,) is added to each row that does not absorb.

    A state that is entered but has nowhere to go stays where it is.
    """
    states = len(absorbs)
    is_entered = np.bincount(steps.target, minlength=states) > 0
    steps = steps.where(~absorbs[steps.history[:, 0]]).merged()
    contexts = Contexts(steps.history, states)
    counts = sparse.csr_array((len(contexts), states))
    for length in range(1, contexts.order + 1):
        some = steps.where(steps.history[:, length - 1] != NO_STATE).shortened(length)
        counts += sparse.csr_array((some.count, (contexts.find(some.history), some.target)), counts.shape)

    added = np.where(absorbs[contexts.latest], 0, pseudo_counts.sum())
    totals = counts.sum(axis=1) + added
    stays = np.flatnonzero((totals[:states] == 0) & (is_entered | absorbs))
    totals[totals == 0] = 1
    shares = counts.copy()
    shares.data /= np.repeat(totals, np.diff(counts.indptr))
    shares += sparse.csr_array((np.ones(len(stays)), (stays, stays)), counts.shape)
    return TransitionTable(
        contexts, counts, shares, added / totals, pseudo_counts / (pseudo_counts.sum() or 1)
    )
