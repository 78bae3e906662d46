import itertools
import math

import dense
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

import dynamics
import theory
from dynamics import DirichletPrior, FinitePrior, Problem, RegularPrior


def assert_close(estimate, truth, rounding=0.0):
    assert (abs(estimate.value - np.asarray(truth)) <= 4 * estimate.stderr + rounding).all()


@pytest.mark.parametrize(("states", "alpha"), [(2, 1.0), (3, 0.01), (5, 2.5)])
def test_the_optimal_loss_of_dirichlet_rows(states, alpha):
    truth = special.digamma(states * alpha + 1) - special.digamma(alpha + 1)
    assert_close(theory.optimal_loss(Problem(DirichletPrior(states, alpha))), truth)


def test_the_signals_of_two_flat_rows():
    assert_close(theory.lag_signals(Problem(DirichletPrior(2)), 3), [0, 1 / 12, 0, 1 / 30])
    assert_close(theory.lag_signals(Problem(DirichletPrior(2), query="chain"), 0), -(7 - 10 * math.log(2)) / 3)


def test_slow_signals_are_kept_to_the_last_lag():
    signals = theory.lag_signals(Problem(FinitePrior([[0.999, 0.001], [0.001, 0.999]])), 30_000).value
    assert_allclose(signals, 0.998 ** np.arange(1, 30_002) / 2, rtol=0, atol=1e-12)


def test_the_known_values_of_the_default_prior():
    """The known values are rounded, so half a unit of their last digit is allowed too."""
    problem = Problem(RegularPrior(3, 0.3), math.inf)
    assert_close(theory.optimal_loss(problem), 0.97581, 5e-6)
    assert_close(dynamics.Value(*(part[1] for part in theory.lag_signals(problem, 1))), 0.05266, 5e-6)
    assert_close(theory.sharp_constant(problem), 3.3097, 5e-5)
    untrained = dynamics.gradient(problem, [0.0], 0.0)
    assert_close(dynamics.Value(untrained.kl, untrained.stderr.kl), 0.08677, 5e-6)


def test_the_sharp_constant_of_a_heavy_tailed_prior_has_honest_errors():
    """For two states K = (4α - 3)/(4(α - 1)). At this α the variance of plain sampling is infinite."""
    estimates = [theory.sharp_constant(Problem(DirichletPrior(2, 1.5)), 2048, seed) for seed in range(100)]
    z = np.array([(value - 1.5) / error for value, error in estimates])
    assert abs(z.mean()) < 4 / math.sqrt(100)
    assert abs(z.std() - 1) < 4 / math.sqrt(200)


def test_the_sharp_constant_is_infinite_where_its_mean_diverges():
    assert theory.sharp_constant(Problem(DirichletPrior(2))).value == math.inf
    assert theory.sharp_constant(Problem(FinitePrior([[0.5, 0.5], [0.0, 1.0]]))).value == math.inf


@pytest.mark.parametrize("query", ["uniform", "chain"])
@pytest.mark.parametrize("start", ["uniform", "stationary"])
def test_the_bayes_floor_of_a_finite_prior(query, start):
    kernels, shares, floor = dense.random_kernels(0, 3, 2), np.array([0.7, 0.05, 0.25]), 0.0
    first = np.array([dense.stationary(kernel) if start == "stationary" else [0.5, 0.5] for kernel in kernels])
    for tokens in itertools.product(range(2), repeat=5):
        steps = [kernels[:, before, after] for before, after in itertools.pairwise(tokens)]
        weights = first[:, tokens[0]] * np.prod(steps[:-1], axis=0) * (steps[-1] if query == "chain" else 0.5) * shares
        rows = kernels[:, tokens[-1]]
        floor += weights @ special.rel_entr(rows, weights @ rows / weights.sum()).sum(axis=1)
    assert_close(theory.bayes_floor(Problem(FinitePrior(kernels, shares), 4, query, start)), floor)


@pytest.mark.parametrize("query", ["uniform", "chain"])
def test_a_weighted_priors_constants_are_the_weighted_means_of_its_kernels(query):
    kernels, weights = dense.random_kernels(1, 3, 3), [0.7, 1e-9, 0.3 - 1e-9]
    for constant in (theory.optimal_loss, theory.sharp_constant, theory.lag_signals):
        each = [constant(Problem(FinitePrior(kernel), 9, query)).value for kernel in kernels]
        value, stderr = constant(Problem(FinitePrior(kernels, weights), 9, query))
        assert_allclose(value, np.tensordot(weights, each, 1), rtol=1e-11, atol=1e-14)
        assert not np.any(stderr)


def test_the_bayes_floor_of_dirichlet_rows():
    """At T = 1 a uniform query has seen no transition, so the floor is log S - L*. A model cannot go below a floor."""
    assert_close(theory.bayes_floor(Problem(DirichletPrior(2), 1)), math.log(2) - 0.5)
    problem = Problem(DirichletPrior(2), 200, "chain")
    floor = theory.bayes_floor(problem)
    assert 0.5 < 200 * floor.value < 200 * dynamics.gradient(problem, [-50, 0], 5.0, True).kl
