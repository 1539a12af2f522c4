"""Testing whether new sequences could have come from a chain."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import xlogy

from markov_rca.errors import InputError
from markov_rca.markov.chain.sequences import NO_STATE, Labels, Sequences, Steps
from markov_rca.markov.chain.transitions import TransitionTable

_DRAWS = 999
_LEVEL = 0.05
_MOST_RESHUFFLED = 1e9  # NumPy's limit; a row with that many counts is as good as exact


@dataclass(frozen=True)
class Consistency:
    statistic: float  # G
    p_value: float  # 0.001 at the least
    surprises: pd.DataFrame = field(repr=False)  # each move's observed and expected count, oddest first

    @property
    def is_consistent(self) -> bool:
        return self.p_value > _LEVEL


def check(
    table: TransitionTable, labels: Labels, absorbs: np.ndarray, new: Sequences, is_exact: bool
) -> Consistency:
    """A G-test whose null distribution is drawn, since most cells are too small for the chi-squared one.

    Unless the chain `is_exact`, its counts are a sample too, and the two samples are reshuffled.
    """
    known = len(labels)
    labels = Labels(dict.fromkeys([*labels.names, *new.labels.names]))
    steps = (
        new.recoded(labels).cut_after(np.pad(absorbs, (0, len(labels) - known))).steps(table.contexts.order)
    )
    history = np.where(steps.history < known, steps.history, NO_STATE)
    steps = Steps(history, steps.target, steps.count).where(history[:, 0] != NO_STATE)
    if not len(steps):
        raise InputError("The sequences have no move from a state of the chain, so there is nothing to test.")
    shape = (len(table.contexts), len(labels))
    observed = sparse.csr_array((steps.count, (table.contexts.find(steps.history), steps.target)), shape)

    random = np.random.default_rng(0)
    statistics = np.zeros(1 + _DRAWS)  # the observed one first
    cells: list[tuple[np.ndarray, ...]] = []
    for context in np.unique(observed.nonzero()[0]):
        now = observed[[context]].toarray()[0]
        usual = table.rows(np.array([context])) if is_exact else table.counts[[context]].toarray()
        usual = np.pad(usual[0], (0, len(labels) - known))
        seen = np.flatnonzero(now + usual)
        if usual.any():
            statistics += _statistics(now[seen], usual[seen], is_exact, random)
        expected = usual[seen] * now.sum() / (usual.sum() or 1)
        cells.append((np.full(len(seen), table.contexts.latest[context]), seen, now[seen], expected))

    p_value = np.mean(statistics >= statistics[0] - 1e-9)
    return Consistency(float(statistics[0]), float(p_value), _surprises(cells, labels))


def _statistics(
    now: np.ndarray, usual: np.ndarray, is_exact: bool, random: np.random.Generator
) -> np.ndarray:
    """One row's G, and then its value in each draw."""
    moves, both = int(now.sum()), now + usual
    if is_exact or both.sum() >= _MOST_RESHUFFLED:
        shares = usual / usual.sum()
        counts = np.vstack([now, random.multinomial(moves, shares, _DRAWS)])
        return 2 * (xlogy(counts, counts) - xlogy(counts, shares * moves)).sum(axis=1)
    counts = np.vstack([now, random.multivariate_hypergeometric(both.astype(np.int64), moves, _DRAWS)])
    expected, rest = both * moves / both.sum(), both - counts
    return 2 * (xlogy(counts, counts / expected) + xlogy(rest, rest / (both - expected))).sum(axis=1)


def _surprises(cells: list[tuple[np.ndarray, ...]], labels: Labels) -> pd.DataFrame:
    source, target, observed, expected = map(np.concatenate, zip(*cells, strict=True))
    names = labels.index("state")
    moves = pd.DataFrame(
        {"from": source, "to": target, "observed": observed.astype(int), "expected": expected}
    )
    moves = moves.groupby(["from", "to"], as_index=False).sum()
    oddness = np.abs(np.sqrt(moves["observed"]) - np.sqrt(moves["expected"]))
    moves = moves.iloc[np.argsort(-oddness, kind="stable")].reset_index(drop=True)
    return moves.assign(**{end: names[moves[end]] for end in ("from", "to")})
