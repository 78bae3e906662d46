"""The order-k model at finite T."""

import numpy as np
import pytest

import dynamics
import theory

KERNEL = dynamics.FinitePrior([[0.8, 0.2], [0.3, 0.7], [0.4, 0.6], [0.9, 0.1]])
WIDEST = np.log([1.0, 0.634, 0.366])


@pytest.mark.parametrize("length", [6, 4096], ids=["some sequences have no match", "all have one"])
def test_monte_carlo_serves_the_large_a_that_a_small_margin_needs(length):
    problem = dynamics.Problem(KERNEL, length)
    exact = dynamics.gradient(problem, WIDEST, 2000.0, True, "enumerate" if length < 10 else "transfer")
    sampled = dynamics.gradient(problem, WIDEST, 2000.0, True, "monte-carlo", 1024)
    assert abs(sampled.kl - exact.kl) < 4 * sampled.stderr.kl < 0.2 * exact.kl


def test_trained_models_reach_the_sharp_rate_and_the_controls_level_off():
    check = theory.check_bound(KERNEL, [2**6, 2**8, 2**10, 2**14])
    assert (check.verdict, set(check.outcomes)) == ("not-applicable", {"converged"})
    assert check.sharp_constant.value == pytest.approx(2)
    assert check.trained.kl[-1] * check.lengths[-1] == pytest.approx(2, rel=0.01)
    assert list(check.controls) == ["untrained", "too-few-lags", "equal-weights"]
    assert min(series.kl[-1] for series in check.controls.values()) > 100 * check.trained.kl[-1]
