"""Conversion on a site that is a little different."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from markov_rca.errors import InputError
from markov_rca.markov.chain.sequences import Labels, State
from markov_rca.markov.chain.transitions import TransitionTable
from markov_rca.markov.chain.walk import Walk

_ROUNDING = 1e-9


@dataclass(frozen=True)
class WhatIf:
    before: float
    after: float

    @property
    def change(self) -> float:
        return self.after - self.before


def with_moves(
    table: TransitionTable, labels: Labels, absorbs: np.ndarray, moves: Mapping[tuple[State, State], float]
) -> TransitionTable:
    """Set these probabilities. The source's other moves share the rest as they did before."""
    by_source: dict[State, dict[int, float]] = defaultdict(dict)
    for move, probability in moves.items():
        if not (isinstance(move, tuple) and len(move) == 2):
            raise InputError("Give each change as {(source, target): probability}.")
        if not (isinstance(probability, int | float | np.number) and 0 <= probability <= 1):
            raise InputError(f"The probability of {move[0]!r} → {move[1]!r} must be from 0 to 1.")
        by_source[move[0]][labels.code(move[1])] = probability

    for source, fixed in by_source.items():
        if absorbs[labels.code(source)]:
            raise InputError(f"{source!r} absorbs, so it has no moves to change.")
        rest = 1 - sum(fixed.values())
        if rest < -_ROUNDING:
            raise InputError(f"The probabilities given for {source!r} add up to more than 1.")
        contexts = np.flatnonzero(table.contexts.latest == labels.code(source))
        rows = table.rows(contexts)
        rows[:, list(fixed)] = 0
        if rest > _ROUNDING and not rows[0].any():
            raise InputError(f"{source!r} has no other move to take the remaining {rest:.0%}: give it one.")
        rows[~rows.any(axis=1)] = rows[0]  # a longer history that knows no other move follows the state's own
        rows *= max(rest, 0) / rows.sum(axis=1, keepdims=True).clip(min=1e-300)
        rows[:, list(fixed)] = list(fixed.values())
        table = table.with_rows(contexts, rows)
    return table


def rerouted(walk: Walk, table: TransitionTable, removed: np.ndarray) -> Walk:
    """Those who would have gone to a removed state choose among their other moves, if they have any."""
    kept = 1 - walk.starting(table.shares @ removed + table.spread * (table.even @ removed))
    scale = np.divide(1, kept, out=np.zeros_like(kept), where=kept > _ROUNDING)
    matrix = sparse.diags_array(scale) @ walk.matrix @ sparse.diags_array(1.0 - walk.at(removed))
    return replace(walk, matrix=matrix.tocsr())
