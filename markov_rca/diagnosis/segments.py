"""Whom a fault hit: Neill's subset scan, one attribute after another until nothing improves."""

from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from markov_rca.diagnosis import constants
from markov_rca.diagnosis.sessions import Sessions
from markov_rca.diagnosis.subgroups import Segment

_MOST_STEPS = 8


class _Choice(NamedTuple):
    """Some values of one attribute."""

    codes: tuple[int, ...]
    cost: float

    share: float  # of all the evidence, that it must gain too


def best_segment(support: np.ndarray, log_prior: np.ndarray, sessions: Sessions) -> tuple[Segment, float]:
    """The segment, and the log of the odds against it.

    `support` is (strengths, profiles): the log likelihood ratio for each having been hit. So narrowing
    gains just the evidence that the part left out is healthy, and must pay for its choices out of that.
    """
    codes = sessions.profile_codes
    chosen: dict[str, _Choice] = {}
    fit = float(np.logaddexp.reduce(support.sum(axis=1) + log_prior))
    for _ in range(_MOST_STEPS):
        options, whole = [(fit, chosen)], max(fit, 0)
        for name in codes:
            others = {each: choice for each, choice in chosen.items() if each != name}
            rest = np.all(
                [
                    np.ones(support.shape[1], dtype=bool),
                    *(np.isin(codes[each], choice.codes) for each, choice in others.items()),
                ],
                axis=0,
            )
            values = len(sessions.attributes[name].values)
            by_value = np.stack([np.bincount(codes[name][rest], each[rest], values + 1) for each in support])
            options.append((np.logaddexp.reduce(by_value.sum(axis=1) + log_prior), others))
            if by_value[:, :values].any():
                choice = _best_subset(by_value[:, :values], log_prior, whole, len(codes))
                options.append(
                    (
                        np.logaddexp.reduce(by_value[:, choice.codes].sum(axis=1) + log_prior),
                        others | {name: choice},
                    )
                )
        best = max(
            options,
            key=lambda option: option[0] - sum(each.cost + whole * each.share for each in option[1].values()),
        )
        if best[1] == chosen:
            break
        fit, chosen = best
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
