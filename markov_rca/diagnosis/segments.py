"""Whom a fault hit: Neill's subset scan, one attribute after another until nothing improves."""

from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from markov_rca.diagnosis import constants
from markov_rca.diagnosis.sessions import Sessions
from markov_rca.diagnosis.subgroups import Segment, profiles_in

_MOST_STEPS = 8


class _Choice(NamedTuple):
    """Some values of one attribute."""

    codes: tuple[int, ...]
    cost: float

    share: float  # of all the evidence, that it must gain too


def best_segment(
    support: np.ndarray, log_prior: np.ndarray, sessions: Sessions, is_telling: np.ndarray
) -> tuple[Segment, float]:
    """The segment, and the log of the odds against it.

    `support` is (strengths, profiles): the log likelihood ratio for each having been hit. So narrowing
    gains just the evidence that the part left out is healthy, and must pay for its choices out of that.
    `is_telling` marks the strengths that drift cannot mimic.
    """

    def by_value(name: str, chosen: dict[str, _Choice]) -> np.ndarray:
        """(strengths, values) within the other attributes' choices."""
        others = tuple((each, choice.codes) for each, choice in chosen.items() if each != name)
        rest, size = profiles_in(others, sessions), len(sessions.attributes[name].values) + 1
        return np.stack(
            [np.bincount(sessions.profile_codes[name][rest], each[rest], size) for each in support]
        )

    def fit_of(some: np.ndarray) -> float:
        return float(np.logaddexp.reduce(some.sum(axis=1) + log_prior))

    chosen: dict[str, _Choice] = {}
    fit = fit_of(support)
    for _ in range(_MOST_STEPS):
        options, whole = [(fit, chosen)], max(fit, 0)
        for name in sessions.attributes:
            values, others = by_value(name, chosen), {each: chosen[each] for each in chosen if each != name}
            options.append((fit_of(values), others))
            if values[:, :-1].any():
                choice = _best_subset(values[:, :-1], log_prior, whole, len(sessions.attributes))
                options.append((fit_of(values[:, choice.codes]), others | {name: choice}))
        best = max(
            options,
            key=lambda option: option[0] - sum(each.cost + whole * each.share for each in option[1].values()),
        )
        if best[1] == chosen:
            break
        fit, chosen = best

    # That is where it struck hardest. It is confined to there only if the rest was not clearly hit too.
    for name, choice in [*chosen.items()][::-1]:
        rest = np.delete(by_value(name, chosen), choice.codes, axis=1).sum(axis=1)
        if rest[is_telling].max() > constants.OWN_STRENGTH_COST + constants.VALUE_SHARE * fit:
            del chosen[name]
    return tuple((name, chosen[name].codes) for name in sorted(chosen)), sum(
        each.cost for each in chosen.values()
    )


def _best_subset(support: np.ndarray, log_prior: np.ndarray, whole: float, attributes: int) -> _Choice:
    """At any strength, the best set of values is a prefix of them in the order of their support."""
    present = np.flatnonzero(support.any(axis=0))
    support = support[:, present]
    order, size = np.argsort(-support, axis=1, kind="stable"), np.arange(1, len(present) + 1)
    # Values that hardly anyone has are hardly choices.
    weight = np.abs(support).max(axis=0)
    choices = np.maximum(min(1.5 * weight.sum() ** 2 / (weight**2).sum(), len(present)), size)
    costs = gammaln(choices + 1) - gammaln(size + 1) - gammaln(choices - size + 1)
    costs += np.log(attributes) + constants.SEGMENT_COST + constants.VALUE_COST * (size - 1)
    shares = constants.ATTRIBUTE_SHARE + constants.VALUE_SHARE * (size - 1)
    fits = (
        np.cumsum(np.take_along_axis(support, order, axis=1), axis=1)
        + log_prior[:, None]
        - costs
        - whole * shares
    )
    strength, last = np.unravel_index(fits.argmax(), fits.shape)
    return _Choice(
        tuple(sorted(present[order[strength, : last + 1]].tolist())), float(costs[last]), float(shares[last])
    )
