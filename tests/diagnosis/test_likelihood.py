"""The model's maths, each against a plainer calculation."""

from itertools import combinations

import numpy as np
import pytest
from scipy import stats
from scipy.special import logsumexp

from markov_rca.diagnosis import constants
from markov_rca.diagnosis.changepoint import rate_timing
from markov_rca.diagnosis.covariance import Covariance, residuals
from markov_rca.diagnosis.likelihood import _log_density, _with_error
from markov_rca.diagnosis.segments import _best_subset
from markov_rca.simulation.shop import shop_events
from tests.support.diagnoses import END, HOUR, START, WEEK, diagnosis_of


@pytest.mark.parametrize("seed", range(5))
def test_the_density_is_the_multivariate_normal(seed):
    random, features, sessions, inflation = np.random.default_rng(seed), 12, 300, 1.4
    a, b = random.normal(size=(2, features, 30))
    covariance = Covariance(a @ a.T / 30, b @ b.T / 3000, np.zeros(len(constants.DRIFT_SCALES)))
    left, cells, spread = 3 * random.normal(size=features), np.array([1, 4, 7]), 4 * random.random(3)
    error = np.diag(np.bincount(cells, spread**2, features))

    variances, rotated = covariance.variances(sessions, inflation), left @ covariance.basis
    plain = _log_density(rotated, variances)
    gain = _with_error(rotated[None, None], covariance.basis[cells][None], spread[None, None], variances)

    matrices = [
        inflation * covariance.sampling + sessions * scale * covariance.drift
        for scale in constants.DRIFT_SCALES
    ]
    without, with_error = (
        np.array([stats.multivariate_normal(cov=each + more).logpdf(left) for each in matrices])
        for more in (0, error)
    )
    assert plain - plain[0] == pytest.approx(without - without[0], abs=1e-3)
    assert gain[0, 0] == pytest.approx(with_error - without, abs=1e-3)


@pytest.mark.parametrize(("observed", "expected"), [(0, 9), (3, 40), (55, 40), (900, 300)])
def test_a_residual_is_the_root_of_the_negative_binomial_deviance(observed, expected):
    shape, count = constants.DISPERSION, observed + 1

    def log_probability(mean):
        return stats.nbinom.logpmf(count, shape, shape / (shape + mean))

    deviance = 2 * (log_probability(count) - log_probability(expected)) * (1 + expected / shape)
    counts = np.array([[count], [expected], [expected]]) - constants.PSEUDOCOUNT
    assert residuals(*counts) == pytest.approx(np.sign(count - expected) * np.sqrt(deviance))


@pytest.mark.parametrize("seed", range(10))
def test_no_subset_of_its_size_beats_the_one_that_the_scan_finds(seed):
    support = 20 * np.random.default_rng(seed).normal(size=(3, 7))
    chosen = _best_subset(support, np.zeros(3), 0, 2).codes
    best = max(support[:, each].sum(axis=1).max() for each in combinations(range(7), len(chosen)))
    assert support[:, chosen].sum(axis=1).max() == pytest.approx(best)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(
    ("course", "end", "loss"),
    [
        ("step", None, lambda minute: 0.7 * (minute >= 100)),
        ("step", 200, lambda minute: 0.7 * (minute >= 100) * (minute < 200)),
        ("ramp", None, lambda minute: 0.95 * ((minute - 100) / 260).clip(0)),
        ("intermittent", None, lambda minute: 0.9 * (minute >= 100) * ((minute - 100) % 40 < 20)),
    ],
)
def test_the_course_of_a_fall_is_recovered(seed, course, end, loss):
    random, minutes = np.random.default_rng(seed), np.arange(360)
    timing = rate_timing(random.poisson(60 * (1 - loss(minutes))), random.poisson(60, 360), 0, is_rise=False)
    assert timing.course == course
    assert timing.onset == pytest.approx(100, abs=30 if course == "ramp" else 5)
    assert timing.end == (end and pytest.approx(end, abs=3))


def test_scores_on_healthy_sites_are_no_higher_than_odds_should_be():
    """Without a fault, a Bayes factor has a mean of 1. So the odds average no more than the prior's."""
    best = []
    for seed in range(16):
        events = shop_events(START - WEEK - HOUR, END + HOUR, 1500, 500 + seed)
        report = diagnosis_of(events)
        assert report.verdict == "no_clear_cause"
        best.append(max((each.score for each in report.causes if each.event), default=-np.inf))
    assert logsumexp(best) - np.log(len(best)) < np.log(3)
