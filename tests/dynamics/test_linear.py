import math

import dense
import numpy as np
import pytest
from numpy.testing import assert_allclose

import theory
from dynamics import FinitePrior, Problem, RegularPrior, gradient
from dynamics.engines.small_a import tilts

PRIOR = FinitePrior(dense.random_kernels(0, 4, 3))


def relative_error(length, a, query):
    problem, p = Problem(PRIOR, length, query), [0.1, 0.4, -0.3]
    linear, true = (gradient(problem, p, a, engine=engine) for engine in ("linear", "transfer"))
    assert linear.approximate
    assert not true.approximate
    return np.linalg.norm(linear.grad_p - true.grad_p) / np.linalg.norm(true.grad_p) + abs(
        linear.grad_a / true.grad_a - 1
    )


@pytest.mark.parametrize("query", ["uniform", "chain"])
def test_the_error_is_first_order_in_a_and_in_one_over_the_length(query):
    assert relative_error(math.inf, 0.01, query) / relative_error(math.inf, 0.001, query) == pytest.approx(10, rel=0.05)
    assert relative_error(1000, 1e-7, query) / relative_error(10_000, 1e-7, query) == pytest.approx(10, rel=0.05)


@pytest.mark.parametrize("lags", [5, 31])
def test_the_recurrences_match_the_double_sum(lags):
    problem, p = Problem(PRIOR, 30), 40 * np.random.default_rng(0).normal(size=lags) ** 3 / 10
    signals = theory.lag_signals(problem, lags - 1).value
    lag = np.clip(np.subtract.outer(np.arange(31), np.arange(31)), 0, lags - 1)
    truth = dense.differentiate(lambda p, a: -a * (dense.layer_one(p, 30) * signals[lag]).sum() / 31, p, 0.05)
    estimate = gradient(problem, p, 0.05, engine="linear")
    assert_allclose([estimate.grad_a, *estimate.grad_p], truth[1:], rtol=0, atol=1e-15)
    at_zero = gradient(problem, p, 0.0, engine="linear").loss
    assert estimate.loss - at_zero == pytest.approx(truth[0], abs=1e-12)
    assert at_zero == pytest.approx(gradient(problem, [0.0], 0.0, engine="transfer").loss, abs=tilts.FINE.tolerance)


def test_its_standard_errors_match_the_spread_over_seeds():
    problem = Problem(RegularPrior(2, 0.3), 40)
    estimates = [
        gradient(problem, np.zeros(3), 0.05, engine="linear", samples=64, seed=2 * seed) for seed in range(128)
    ]
    spread = np.std([dense.vector(each) for each in estimates], axis=0, ddof=1)
    reported = np.sqrt(np.mean([dense.vector(each.stderr) ** 2 for each in estimates], axis=0))
    assert_allclose(spread, reported, rtol=4 / math.sqrt(2 * 128))
