"""The part of a window that a fault may be confined to: a segment of users, for a stretch of time."""

from dataclasses import dataclass, field
from itertools import combinations

import numpy as np
from scipy import sparse

from markov_rca.diagnosis import constants
from markov_rca.diagnosis.sessions import Sessions

# For each attribute that it is narrowed by, the codes of the values that are in it.
Segment = tuple[tuple[str, tuple[int, ...]], ...]

_CUTS = (0.25, 0.5, 0.75, 0.9, 0.97)  # shares of the window's sessions
# By the cuts, with the window's start as 0 and its end as 6. The first three are tried within segments too.
_STRETCHES = ((0, 6), (2, 6), (3, 6), (1, 6), (4, 6), (5, 6), (0, 1), (0, 2), (1, 2), (1, 3), (2, 3))
_FEWEST_SESSIONS = 15
_MOST_VALUES, _MOST_PAIRED = 24, 6


@dataclass(frozen=True)
class Subgroup:
    """Times are minutes from the window's start. A session is in it if it overlaps the stretch."""

    segment: Segment = ()
    since: int | None = None
    until: int | None = None
    cost: float = field(default=0.0, compare=False)  # the log of the odds against just this one

    def members(self, sessions: Sessions) -> np.ndarray:
        """(sessions,) those of the window, and those of the controls at the same offsets."""
        is_member = profiles_in(self.segment, sessions)[sessions.profile]
        if self.since is not None:
            is_member &= sessions.last_minute % sessions.minutes >= self.since
        if self.until is not None:
            is_member &= sessions.first_minute % sessions.minutes < self.until
        return is_member


def profiles_in(segment: Segment, sessions: Sessions) -> np.ndarray:
    """(profiles,)"""
    is_member = np.ones(sessions.profile.max() + 1, dtype=bool)
    for name, codes in segment:
        is_member &= np.isin(sessions.profile_codes[name], codes)
    return is_member


def labels_of(segment: Segment, sessions: Sessions) -> dict[str, str | list[str]]:
    named = {name: [sessions.attributes[name].values[code] for code in codes] for name, codes in segment}
    return {name: values[0] if len(values) == 1 else values for name, values in named.items()}


class Grid:
    """The coarse subgroups in which every fault is screened. The first is the whole window."""

    def __init__(self, sessions: Sessions, features: sparse.csr_array) -> None:
        self._features, self._by_weight = features, dict[bytes, np.ndarray]()
        minute = sessions.last_minute % sessions.minutes
        cuts = np.quantile(minute[sessions.in_window], _CUTS, method="higher")
        edges, parts = [None, *cuts.tolist(), None], len(cuts) + 1
        self._cell = sessions.profile * parts + np.searchsorted(cuts, minute, side="right")
        during = np.array([[first <= part < last for part in range(parts)] for first, last in _STRETCHES])
        costs = [
            constants.ONSET_COST * (first > 0) + constants.END_COST * (last < parts)
            for first, last in _STRETCHES
        ]

        segments, members = _simple_segments(sessions)
        depth = np.array([len(segment) for segment in segments], dtype=np.intp)
        search = np.log(np.bincount(depth)[depth]) + depth * constants.SEGMENT_COST
        self.subgroups = [
            Subgroup(segment, edges[first], edges[last], cost + more)
            for segment, more, count in [
                ((), 0.0, len(costs)),
                *((each, own, 3) for each, own in zip(segments, search, strict=True)),
            ]
            for (first, last), cost in zip(_STRETCHES[:count], costs, strict=False)
        ]
        everyone = sparse.kron(sparse.csr_array(np.ones((1, members.shape[1]))), during, format="csr")
        self._sums = sparse.vstack([everyone, sparse.kron(members, during[:3], format="csr")], format="csr")
        self.costs = np.array([each.cost for each in self.subgroups])
        self.is_segment = np.array([bool(each.segment) for each in self.subgroups])

    def feature_totals(self, weight: np.ndarray) -> np.ndarray:
        """Kept, since each round of the search asks for the same."""
        if (key := weight.tobytes()) not in self._by_weight:
            self._by_weight[key] = self.totals(weight, self._features)
        return self._by_weight[key]

    def totals(self, weight: np.ndarray, matrix: sparse.csr_array) -> np.ndarray:
        """(subgroups, columns) the weighted sums of a matrix with a row for each session."""
        at = np.flatnonzero(weight)
        cells = sparse.csr_array((weight[at], (self._cell[at], at)), shape=(self._sums.shape[1], len(weight)))
        return (self._sums @ (cells @ matrix)).toarray()


def _simple_segments(sessions: Sessions) -> tuple[list[Segment], sparse.csr_array]:
    """The commonest values of one attribute or of two, and (segments, profiles) who is in each."""
    size = np.bincount(sessions.profile[sessions.in_window], minlength=sessions.profile.max() + 1)
    counts = {name: len(attribute.values) for name, attribute in sessions.attributes.items()}
    paired = sorted(sorted(counts, key=counts.__getitem__)[:_MOST_PAIRED])
    segments: list[Segment] = []
    members = [np.zeros(0, dtype=np.intp)]
    for names in [*combinations(counts, 1), *combinations(paired, 2)]:
        codes, shape = [sessions.profile_codes[name] for name in names], [counts[name] + 1 for name in names]
        key = np.ravel_multi_index(codes, shape)
        is_named = np.all([each < counts[name] for each, name in zip(codes, names, strict=True)], axis=0)
        sizes = np.bincount(key, size * is_named)
        for each in np.argsort(-sizes, kind="stable")[:_MOST_VALUES]:
            if _FEWEST_SESSIONS <= sizes[each] < 0.95 * size.sum():
                values = np.unravel_index(each, shape)
                segments.append(
                    tuple((name, (int(value),)) for name, value in zip(names, values, strict=True))
                )
                members.append(np.flatnonzero(key == each))
    bounds, indices = np.cumsum([len(each) for each in members]), np.concatenate(members)
    return segments, sparse.csr_array(
        (np.ones(len(indices)), indices, bounds), shape=(len(segments), len(size))
    )
