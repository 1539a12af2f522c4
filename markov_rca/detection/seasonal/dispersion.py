"""How far counts stray by chance.

Throughout this package, "dispersion" is a count's variance over its mean, and every other variance is
relative: that of an estimate, over its square.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

TINY = 1e-9


@dataclass(frozen=True)
class Dispersion:
    """Each is (events,). Events come in visits however quiet the hour, and busy hours also vary in size."""

    least: np.ndarray
    growth: np.ndarray

    @classmethod
    def fit(cls, values: np.ndarray, fitted: np.ndarray, weight: np.ndarray) -> Dispersion:
        """From (days, slots, events). Errors are capped, or a burst would blind the detector."""
        weight = weight * np.minimum(fitted, 3)  # an empty night says nothing about visits

        def total(terms: np.ndarray) -> np.ndarray:
            return np.einsum("dse,dse->e", weight, terms)

        size = _size(fitted)
        # Errors against a fit to the same data are about a tenth too small.
        errors = capped = 1.1 * 3 * (values - fitted) ** 2 / (values + 2 * fitted + TINY)
        # The constants are a prior: with little to go by, assume that events do come in clumps.
        poisson, scale, slack = weight.sum(axis=(0, 1)) - 6, total(size) + 40, 10 + 20 / (fitted + 1)
        for _ in range(3):
            growth = np.maximum((total(capped) - poisson) / scale, 0)
            capped = np.minimum(errors, 10 * growth * size + slack)
        is_quiet = fitted <= total(fitted) / (weight.sum(axis=(0, 1)) + TINY)
        return cls(np.maximum((total(capped * is_quiet) + 6) / (total(is_quiet) + 3), 1), growth)

    def at(self, mean: np.ndarray) -> np.ndarray:
        return np.maximum(1 + self.growth * _size(mean), self.least)


def score(observed: Any, mean: Any, dispersion: Any, variance: Any) -> Any:
    """Standard deviations from the mean, on the cube-root scale, where such counts are close to normal."""
    offset, spread = _scale(mean, dispersion, variance)
    return (np.cbrt((observed + offset) / (mean + offset)) - 1) / spread


def count_at(z: float, mean: np.ndarray, dispersion: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """The count that has this `score`."""
    offset, spread = _scale(mean, dispersion, variance)
    return np.maximum((mean + offset) * (1 + z * spread) ** 3 - offset, 0)


def _scale(mean: Any, dispersion: Any, variance: Any) -> tuple[Any, Any]:
    offset = 1 + 0.15 * dispersion  # the cube root is too steep near zero
    return offset, (dispersion / (mean + offset) + variance) ** 0.5 / 3


def _size(mean: np.ndarray) -> np.ndarray:
    root = np.sqrt(mean + 10)
    return root * np.sqrt(root)  # to the power of 3/4, but much faster
