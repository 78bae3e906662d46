"""The order-k model at finite T."""

import numpy as np
import pytest

import dynamics
import paper_figs
import theory
from induction import store
from induction.studies import higher_order_lengths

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
    assert all(series.kl[-1] > series.kl[-2] / 2 for series in check.controls.values())  # T is 16 times as long


def test_the_best_a_grows_like_log_t_over_the_margin_as_in_the_shipped_study():
    shipped = store.load(higher_order_lengths.SHIPPED).data
    fresh, stored = higher_order_lengths.case(*higher_order_lengths.CASES[1], seed=0), shipped["cases"][1]
    assert fresh["growth"]["value"] == pytest.approx(1, abs=0.01)
    assert fresh["length_times_kl"]["value"][-1] == pytest.approx(2, rel=1e-4)
    assert fresh["a"]["value"] == pytest.approx(stored["a"]["value"], rel=1e-3)
    _, scalars = paper_figs.figure("higher_order_lengths", shipped).axes
    assert len(scalars.containers) == len(higher_order_lengths.CASES)
