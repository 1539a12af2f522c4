"""A scope's hidden Markov model, as plain data. Reading visits with it needs only NumPy."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from markov_rca.journeys.visits import Visits
from markov_rca.records import Record

Share = Annotated[float, Field(ge=0, le=1)]
_LEAST_CHANCE = 1e-6  # so that no visit is impossible


class HiddenState(Record):
    """One kind of visit."""

    name: str
    typical_events: list[str]
    share: Share  # of the events that the model learnt from
    entry: Share  # of visits begin in it
    moves: list[Share]  # to each kind, and last to the exit
    emissions: list[Share]  # of each of the model's events


class TrainingVisits(Record):
    """The visits that a model learnt from, with no id, date or attribute."""

    lengths: list[int]  # one for each visit
    kinds: list[int]  # the one that most of it is in
    events: list[int]  # one for each event
    milliseconds: list[int]  # since its visit began


class VisitModel(Record):
    version: Literal[1] = 1
    events: list[str]
    event_counts: list[int]
    kinds: list[HiddenState] = Field(min_length=1)
    visits: int
    examples: TrainingVisits | None = None  # only in models that 0.1.0 stored

    @model_validator(mode="after")
    def _shapes_agree(self) -> Self:
        shapes = {(len(kind.moves), len(kind.emissions)) for kind in self.kinds}
        if shapes != {(len(self.kinds) + 1, len(self.events))} or len(self.event_counts) != len(self.events):
            raise ValueError("the model's lists do not match its kinds and events")
        return self

    def expected_moves(self, visits: Visits) -> np.ndarray:
        """(kinds, kinds + 1) how often the visits went from each kind to each, and last to the exit.

        The forward-backward algorithm, on all visits at once. An unknown event favours no kind.
        """
        entry = np.array([kind.entry for kind in self.kinds]) + _LEAST_CHANCE
        table = np.array([kind.moves for kind in self.kinds]) + _LEAST_CHANCE
        moves, exits = table[:, :-1], table[:, -1]
        emissions = np.array([[*kind.emissions, 1] for kind in self.kinds]).T + _LEAST_CHANCE
        fits = emissions[visits.coded(self.events, unknown=len(self.events))]
        is_last = np.roll(visits.is_first, -1)
        fits[is_last] *= exits

        rows_by_depth = [np.flatnonzero(visits.is_first)]
        while len(going_on := rows_by_depth[-1][~is_last[rows_by_depth[-1]]]):
            rows_by_depth.append(going_on + 1)

        forward, backward, scale = np.empty_like(fits), np.ones_like(fits), np.empty((len(visits), 1))
        for depth, rows in enumerate(rows_by_depth):
            joint = (forward[rows - 1] @ moves if depth else entry) * fits[rows]
            scale[rows] = joint.sum(axis=1, keepdims=True)
            forward[rows] = joint / scale[rows]
        moved = np.zeros_like(moves)
        for rows in rows_by_depth[:0:-1]:
            ahead = fits[rows] * backward[rows] / scale[rows]
            backward[rows - 1] = ahead @ moves.T
            moved += forward[rows - 1].T @ ahead * moves
        return np.column_stack([moved, forward[is_last].sum(axis=0)])


def kind_shares(moves: np.ndarray) -> np.ndarray:
    """Each kind's share of the events, since every event has one move after it."""
    return moves.sum(axis=1) / moves.sum()
