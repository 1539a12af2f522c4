"""A chain of any order as a first-order walk over its contexts."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from markov_rca.errors import InputError
from markov_rca.markov.chain.passage import Passage
from markov_rca.markov.chain.sequences import NO_STATE
from markov_rca.markov.chain.transitions import TransitionTable

_MOST_SMOOTHED_MOVES = 20_000_000


@dataclass(frozen=True)
class Walk:
    """The nodes are the contexts, and then hubs.

    A move that smoothing adds goes through a hub, which takes no time and passes it on evenly. That keeps
    the matrix sparse, and every answer exact.
    """

    matrix: sparse.csr_array  # (nodes, nodes)
    state: np.ndarray  # (nodes,) where the walk then is; NO_STATE for a hub
    states: int

    @property
    def is_hub(self) -> np.ndarray:
        return self.state == NO_STATE

    def at(self, states: np.ndarray) -> np.ndarray:
        """From a mask of states to a mask of nodes."""
        return states[self.state] & ~self.is_hub

    def starting(self, shares: np.ndarray) -> np.ndarray:
        """From shares of the first contexts to shares of all the nodes."""
        return np.pad(shares, (0, len(self.state) - len(shares)))

    def by_state(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.state + 1, values, self.states + 1)[1:]

    def until(self, states: np.ndarray) -> Passage:
        return Passage(self.matrix, self.at(states))

    def chance_of(self, goal: np.ndarray, before: np.ndarray | None = None) -> np.ndarray:
        """(nodes,) the probability of reaching the states `goal`, and not by way of the states `before`."""
        return self.until(goal if before is None else goal | before).payoff(self.at(goal)).clip(max=1)

    def advance(self, shares: np.ndarray, steps: int) -> np.ndarray:
        is_hub, backward = self.is_hub, self.matrix.T
        for _ in range(steps):
            moved = backward @ shares
            shares = np.where(is_hub, 0, moved + backward @ (moved * is_hub)) if is_hub.any() else moved
        return shares

    def sample(self, nodes: np.ndarray, ends: np.ndarray, length: float, random: np.random.Generator) -> list:
        """One array of states from each of `nodes`, up to a state in the mask `ends` or `length` states."""
        matrix, is_hub, goes_on = self.matrix, self.is_hub, ~self.at(ends)
        # One running total over all the rows, so that one search moves every walker.
        bounds = np.concatenate([[0], np.cumsum(matrix.data)])
        low, width, last = bounds[matrix.indptr[:-1]], matrix.sum(axis=1), matrix.indptr[1:] - 1

        def move(nodes: np.ndarray) -> np.ndarray:
            drawn = bounds.searchsorted(low[nodes] + width[nodes] * random.random(len(nodes)), "right") - 1
            return matrix.indices[np.minimum(drawn, last[nodes])]

        walkers, visited = [np.arange(len(nodes))], [nodes]
        while len(visited) < length and (moving := goes_on[visited[-1]]).any():
            nodes = move(visited[-1][moving])
            if (in_hub := is_hub[nodes]).any():
                nodes[in_hub] = move(nodes[in_hub])
            walkers.append(walkers[-1][moving])
            visited.append(nodes)
        walker = np.concatenate(walkers)
        states = self.state[np.concatenate(visited)[np.argsort(walker, kind="stable")]]
        return np.split(states, np.cumsum(np.bincount(walker))[:-1])


def walk_of(table: TransitionTable) -> Walk:
    contexts, cells = table.contexts, table.shares.tocoo()
    moves = [(cells.data, cells.row, contexts.after(cells.row, cells.col))]

    # Contexts share a hub if they differ only in the oldest state, which the move forgets.
    smoothed, targets = np.flatnonzero(table.spread), np.flatnonzero(table.even)
    remembered = contexts.history[smoothed]
    remembered[:, -1] = NO_STATE
    _, example, hub = np.unique(remembered, axis=0, return_index=True, return_inverse=True)
    if len(example) * len(targets) > _MOST_SMOOTHED_MOVES:
        raise InputError(
            f"Smoothing a chain of order {contexts.order} on {contexts.states:,} states makes over "
            f"{_MOST_SMOOTHED_MOVES:,} moves, the limit: lower the order, or do without smoothing."
        )
    moves.append((table.spread[smoothed], smoothed, len(contexts) + hub))
    via, target = np.repeat(np.arange(len(example)), len(targets)), np.tile(targets, len(example))
    moves.append((table.even[target], len(contexts) + via, contexts.after(smoothed[example][via], target)))

    share, source, target = map(np.concatenate, zip(*moves, strict=True))
    state = np.concatenate([contexts.latest, np.full(len(example), NO_STATE)])
    return Walk(sparse.csr_array((share, (source, target)), (len(state), len(state))), state, contexts.states)
