"""What a fault does to the features: it is edited into healthy sessions, and they are described again."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from markov_rca.diagnosis.faults import FaultModel
from markov_rca.diagnosis.features import NONE, SESSION, Family, Features
from markov_rca.diagnosis.sessions import Rows, Sessions
from markov_rca.markov.states import FIRST_EVENT
from markov_rca.values import SECOND_NS

_EXAMPLE_ROWS, _FEWEST_EXAMPLES = 4000, 200


@dataclass(frozen=True, eq=False)
class Effect:
    """At full strength. Arrays are (features,)."""

    fault: FaultModel
    anchor: int  # the feature of the sessions that it can hit
    usual_anchor: float  # their share of the controls
    removed: np.ndarray  # the share of the sessions with each feature that lose it
    added: np.ndarray  # the share of the sessions that it can hit which gain each feature
    hit_share: float  # of those sessions, the share that it strikes

    def change(self, mean: np.ndarray) -> np.ndarray:
        """In the mean of some sessions, (..., features)."""
        anchor = mean[..., self.anchor, None]
        return self.added * anchor - mean * rescaled(self.removed, anchor / self.usual_anchor)


def rescaled(share: np.ndarray, odds_ratio: np.ndarray | float) -> np.ndarray:
    """A share that is lost, among sessions that make the step more or less often than the controls."""
    return share * odds_ratio / (share * odds_ratio + 1 - share + 1e-9)


@dataclass(frozen=True)
class Examples:
    """Control sessions that have one feature."""

    sessions: np.ndarray
    rows: Rows
    features: np.ndarray  # (examples, features)
    shares: np.ndarray  # (features,) of the controls with each, those that also have this one

    @cached_property
    def totals(self) -> np.ndarray:
        return _totals(self.features)


class Editor:
    def __init__(self, sessions: Sessions, features: Features, is_control: np.ndarray) -> None:
        self._sessions, self._features = sessions, features
        controls = np.flatnonzero(is_control)
        # The latest controls are the most like the window, so they are the likeliest examples.
        self._controls = controls[
            np.argsort(np.random.default_rng(0).random(len(controls)) * sessions.period[controls])
        ]
        self._matrix = features.matrix[self._controls]
        self._holders = self._matrix.tocsc()
        self._totals = np.diff(self._holders.indptr)
        self._reach = np.full(len(sessions.states), SESSION)
        self._reach[features.target[features.family == Family.REACH]] = np.flatnonzero(
            features.family == Family.REACH
        )
        self._effects: dict[FaultModel, Effect] = {}
        self._examples: dict[int, Examples] = {}

    def effect(self, fault: FaultModel) -> Effect | None:
        """None where the controls hardly ever make the step."""
        anchor = self._features.column(fault.step)
        if anchor == NONE or self._totals[anchor] < 3:
            return None
        if fault not in self._effects:
            self._effects[fault] = self._effect(fault, anchor)
        return self._effects[fault]

    def _effect(self, fault: FaultModel, anchor: int) -> Effect:
        features, examples = self._features, self.examples(anchor)
        edited = features.of(self.edit(fault, examples.rows), len(examples.sessions))
        kept = (
            examples.totals if fault.growth else _totals(examples.features & edited[: len(examples.sessions)])
        )
        lost, gained = (
            examples.totals - kept,
            _totals(edited) * fault.growth if fault.growth else _totals(edited) - kept,
        )
        # A feature that no example has goes as its events do.
        of_event = (lost / (examples.totals + 1e-9))[self._reach]
        of_event[:FIRST_EVENT] = 0
        like = np.maximum(of_event[features.source], of_event[features.target])
        removed = examples.shares * (lost + 0.01 * like) / (examples.totals + 0.01)
        hit = np.count_nonzero(np.bincount(examples.rows.session[self._hits(fault, examples.rows)]))
        size = len(examples.sessions)
        return Effect(
            fault, anchor, self._totals[anchor] / len(self._controls), removed, gained / size, hit / size
        )

    def edit(self, fault: FaultModel, rows: Rows) -> Rows:
        """The sessions with the fault in them; or, of a fault that adds sessions, those that it adds."""
        sessions, is_hit = self._sessions, self._hits(fault, rows)
        if fault.growth:
            is_copied = np.bincount(rows.session, is_hit)[rows.session] > 0
            rows, is_hit = rows[is_copied], is_hit[is_copied]
        rows = fault.edit(rows, is_hit)
        if (fault.related is None and fault.kind != "renamed") or not sessions.ties_are_by_name:
            return rows
        batch = np.cumsum(rows.is_first | (rows.wait != 0))
        return rows[np.argsort(batch * len(sessions.states) + rows.state, kind="stable")]

    def _hits(self, fault: FaultModel, rows: Rows) -> np.ndarray:
        is_hit = fault.step.at(rows, self._sessions)
        if fault.where == "request":
            is_hit &= rows.wait > 0
        elif fault.where == "again":
            is_hit &= rows.running(is_hit) > 1
        elif fault.where != "anywhere":
            is_hit &= rows.is_first == (fault.where == "entry")
        if fault.age:
            is_hit &= rows.time - rows.time[rows.is_first][rows.session] > fault.age * SECOND_NS
        if fault.share < 1:
            is_hit &= _draws(len(self._sessions.rows).bit_length())[rows.origin] < fault.share
        return is_hit

    def examples(self, anchor: int) -> Examples:
        if anchor not in self._examples:
            sessions, features = self._sessions, self._features
            holders = self._holders.indices[slice(*self._holders.indptr[anchor : anchor + 2])]
            chosen = self._controls[holders]
            # A fault of every session moves every feature, so it needs more examples.
            enough = _EXAMPLE_ROWS * (2 if anchor == SESSION else 1)
            lengths = np.cumsum(sessions.bounds[chosen + 1] - sessions.bounds[chosen])
            chosen = chosen[: max(_FEWEST_EXAMPLES, np.searchsorted(lengths, enough))]
            both = np.bincount(self._matrix[holders].indices, minlength=len(features))
            # What no control has yet is all its event's.
            is_own = (features.target == features.target[anchor]) & (features.family[anchor] == Family.REACH)
            shares = np.where(self._totals > 0, both / np.maximum(self._totals, 1), is_own)
            rows = sessions.rows_of(chosen)
            self._examples[anchor] = Examples(chosen, rows, features.of(rows, len(chosen)), shares)
        return self._examples[anchor]


@cache
def _draws(bits: int) -> np.ndarray:
    return np.random.default_rng(0).random(1 << bits, dtype=np.float32)


def _totals(is_held: np.ndarray) -> np.ndarray:
    return is_held.view(np.uint8).sum(axis=0, dtype=np.uint16).astype(float)
