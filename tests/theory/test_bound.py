import math

import numpy as np
import pytest

import dynamics
import theory

LENGTHS = [2**power for power in (4, 8, 12, 16, 20)]
GRID = np.array(LENGTHS, dtype=float)


def check(gamma, **options):
    return theory.check_bound(dynamics.RegularPrior(2, gamma), LENGTHS, window=4, samples=256, **options)


@pytest.fixture(scope="module")
def trained():
    return check(0.3)


def test_the_bound_holds_at_the_sharp_rate_and_every_control_fails(trained):
    assert trained.verdict == "holds"
    assert {series.verdict for series in trained.controls.values()} == {"violated"}
    assert trained.exponent.value == pytest.approx(1, abs=0.05)
    assert LENGTHS[-1] * trained.trained.kl[-1] == pytest.approx(trained.sharp_constant.value, rel=0.05)
    assert theory.assert_bound(LENGTHS, trained.trained.kl, 0.3, stderr=trained.trained.stderr).verdict == "holds"


def test_too_large_a_c_is_violated_and_the_failure_says_where(trained):
    with pytest.raises(AssertionError, match=r"violated: at T = 1048576, kl = .* is [\d.]+ times the bound"):
        theory.assert_bound(LENGTHS, trained.trained.kl, 0.3, c=5, stderr=trained.trained.stderr)


def test_skipping_stage_two_is_violated():
    assert check(0.3, stage2=dynamics.Stage(steps=0)).verdict == "violated"


def test_a_small_gamma_is_vacuous():
    assert check(0.05).verdict == "vacuous"
    with pytest.raises(AssertionError, match="vacuous"):
        theory.assert_bound(LENGTHS, 1 / GRID, 0.05)


def test_gamma_of_a_finite_prior():
    sticky = np.array([[0.9, 0.1], [0.1, 0.9]])
    assert theory.check_assumptions(dynamics.FinitePrior([sticky, 1 - sticky])) == (pytest.approx(0.2), ())
    weak = np.array([[0.55, 0.45], [0.45, 0.55]])
    assert theory.check_assumptions(dynamics.FinitePrior([weak, 1 - weak])).gamma == pytest.approx(math.sqrt(0.02))


@pytest.mark.parametrize(
    ("prior", "failed"),
    [
        (dynamics.DirichletPrior(3), ["positive transitions", "non-degeneracy"]),
        (dynamics.RegularPrior(2, 0.3, order=2), ["first order"]),
        (dynamics.FinitePrior([[0.9, 0.1], [0.2, 0.8]]), ["constant mean"]),
        (dynamics.FinitePrior([np.eye(2), 1 - np.eye(2)]), ["positive transitions"]),
        (dynamics.FinitePrior(np.full((2, 2), 0.5)), ["non-degeneracy"]),
    ],
)
def test_failed_assumptions_are_listed(prior, failed):
    gamma, failures = theory.check_assumptions(prior)
    assert gamma is None
    assert [failure.split(":")[0] for failure in failures] == failed


def test_the_mean_kernel_is_weighted():
    kernels = [[[0.6, 0.4], [0.4, 0.6]], [[0.2, 0.8], [0.8, 0.2]]]
    assert theory.check_assumptions(dynamics.FinitePrior(kernels, [3, 1])).failures == ()
    assert theory.check_assumptions(dynamics.FinitePrior(kernels)).gamma is None
