"""The residuals of a window's totals, and how they vary together."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg

from markov_rca.diagnosis import constants
from markov_rca.diagnosis.controls import totals_by_period
from markov_rca.diagnosis.features import SESSION, Features
from markov_rca.diagnosis.sessions import Sessions

_COVARIANCE_SESSIONS = 12_000


def residuals(observed: np.ndarray, expected: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """Negative binomial deviance residuals, scaled to Poisson standard deviations near `usual`.

    Counts drift by a factor, so a fall to a tenth is far more telling than a rise by as many.
    """
    observed, expected, usual = (
        np.maximum(each, 0) + constants.PSEUDOCOUNT for each in (observed, expected, usual)
    )
    gap, shape = observed - expected, constants.DISPERSION
    deviance = observed * np.log1p(gap / expected) - (observed + shape) * np.log1p(gap / (expected + shape))
    return np.sign(gap) * np.sqrt(2 * deviance.clip(0) * (1 + usual / shape))


@dataclass(frozen=True)
class Covariance:
    """Of the residuals of N sessions: `sampling + N * scale * drift`, for each of the drift's scales."""

    sampling: np.ndarray
    drift: np.ndarray
    log_prior: np.ndarray  # (scales,)

    @cached_property
    def _decomposed(self) -> tuple[np.ndarray, np.ndarray]:
        values, vectors = linalg.eigh(self.drift, self.sampling, check_finite=False)
        return values.clip(0), np.ascontiguousarray(vectors, dtype=np.float32)

    @property
    def basis(self) -> np.ndarray:
        """(features, features) residuals times this are independent, whatever N and the scale."""
        return self._decomposed[1]

    def variances(
        self, sessions: np.ndarray | float, inflation: np.ndarray | float, scale: int | slice = slice(None)
    ) -> np.ndarray:
        """(..., scales, features) along the basis, or of one scale."""
        drift = np.multiply.outer(constants.DRIFT_SCALES[scale], self._decomposed[0])
        return np.multiply.outer(sessions, drift) + np.multiply.outer(inflation, np.ones_like(drift))


def between_sessions(sessions: Sessions, features: Features) -> tuple[np.ndarray, np.ndarray]:
    """The covariance within periods, and the mean. Only the window shows how new features go together."""
    stride = (
        np.where(sessions.in_window, sessions.in_window.sum(), (~sessions.in_window).sum())
        * 2
        // _COVARIANCE_SESSIONS
        + 1
    )
    is_used = (sessions.in_window | sessions.is_control) & (np.arange(len(sessions)) % stride == 0)
    matrix, totals = (
        features.matrix[is_used],
        totals_by_period(sessions, is_used.astype(float), features.matrix),
    )
    scatter = (matrix.T @ matrix).toarray() - totals.T @ (totals / np.maximum(totals[:, [SESSION]], 1))
    return scatter / is_used.sum(), totals.sum(axis=0) / is_used.sum()
