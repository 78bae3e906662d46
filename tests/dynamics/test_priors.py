import dense
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import dynamics
import theory
from dynamics.data import chains, sampling
from dynamics.data.averaging import replicate_means, summarise
from dynamics.data.draws import Draws
from dynamics.data.importance import EdgeHeavy


@pytest.mark.parametrize("alpha", [0.05, 1.0, 3.0])
@pytest.mark.parametrize("column", [0, 3])
def test_dirichlet_entries_follow_their_beta_law(alpha, column):
    kernels = dynamics.sample_kernels(dynamics.DirichletPrior(4, alpha), 5000, np.random.default_rng(0))
    assert_allclose(kernels.sum(axis=2), 1, atol=1e-14)
    assert stats.kstest(kernels[:, :, column].ravel(), stats.beta(alpha, 3 * alpha).cdf).pvalue > 1e-4


def test_regular_kernels_meet_the_assumptions():
    kernels = dynamics.sample_kernels(dynamics.RegularPrior(2, 0.3), 4000, np.random.default_rng(0))
    assert kernels.min() >= 0.15
    spread = ((kernels - kernels.mean(axis=1, keepdims=True)) ** 2).sum(axis=(1, 2))
    assert 0.3**2 / 2 <= spread.min() < 0.3**2 / 2 + 1e-3


class Triangle:
    """A user's prior: both rows flip with probability u, kept if a second number is below u. So E u = 2/3."""

    states, order, dimension = 2, 1, 2

    def transform(self, uniforms):
        flip = uniforms[:, 0, None, None]
        return (1 - flip) * np.eye(2) + flip * (1 - np.eye(2)), uniforms[:, 1] < uniforms[:, 0]


def test_small_nets_with_rejection_are_unbiased():
    """An unconditioned ratio over these nets of four points is off by more than ten of these standard errors."""
    draws = Draws(dynamics.Problem(Triangle(), 8), 80_000, np.random.default_rng(0), replicates=40_000)
    assert draws.points == 4
    mean, error = summarise(replicate_means(draws, lambda kernels, _: kernels[0, 1][:, None], 2**16))
    assert abs(mean - 2 / 3) < 4 * error


@pytest.mark.parametrize(("states", "order", "alpha"), [(2, 1, 1.0), (3, 1, 0.4), (2, 2, 2.0)])
def test_small_weighted_nets_have_the_priors_moments(states, order, alpha):
    problem = dynamics.Problem(dynamics.DirichletPrior(states, alpha, order), 8, "uniform")
    draws = Draws(problem, 80_000, np.random.default_rng(0), replicates=20_000, edges=True)
    assert (draws.points, type(draws.prior)) == (4, EdgeHeavy)

    def moments(kernels, _):
        return np.column_stack([kernels[0, 1] ** 2, np.log(kernels[1, 0]), kernels[0, 1] < 0.01])

    mean, error = summarise(replicate_means(draws, moments, 2**16))
    entry = stats.beta(alpha, (states - 1) * alpha)
    truth = entry.moment(2), special.digamma(alpha) - special.digamma(states * alpha), entry.cdf(0.01)
    assert (abs(mean - truth) < 4 * error).all()


def test_weighted_draws_keep_the_regular_priors_rule():
    problem = dynamics.Problem(dynamics.RegularPrior(2, 0.09, 0.5), 8)

    def gap(edges):
        draws = Draws(problem, 2**15, np.random.default_rng(int(edges)), edges=edges)
        return summarise(replicate_means(draws, lambda kernels, _: 1 / abs(kernels[0] - kernels[1]).T, 2**16)[:, 0])

    plain, weighted = gap(False), gap(True)
    assert abs(plain.value - weighted.value) < 4 * np.hypot(plain.stderr, weighted.stderr) < 0.05 * plain.value


def test_a_users_prior_drives_the_engines():
    value, error = theory.lag_signals(dynamics.Problem(Triangle(), 8), 1)
    assert abs(value[1] - 1 / 6) < 4 * error[1]  # E (1-2u)²/2
    assert (
        dynamics.solve(dynamics.Problem(Triangle(), 200), "flow", window=3, points=4, samples=64).attention.argmax()
        == 1
    )


@pytest.mark.parametrize(("order", "group"), [(1, 1), (1, 16), (2, 8)])
def test_every_member_of_a_group_has_the_chains_law(order, group):
    kernel, count, tokens = dense.random_kernels(0, 1, 2, order)[0], 20_000, 6
    law = dense.stationary(kernel)
    stack, initial = np.tile(kernel, (count, 1, 1)), np.tile(law, (count, 1))
    sampled, _ = sampling.sample_groups(stack, initial, tokens, group, np.random.default_rng(1))
    for _ in range(tokens - order):
        law = (law[:, None] * kernel[np.arange(len(law)) % len(kernel)]).ravel()
    seen = np.bincount(sampled[:, -1] @ 2 ** np.arange(tokens)[::-1], minlength=len(law))
    assert stats.chisquare(seen, count * law).pvalue > 1e-4


def test_stationary_laws_keep_their_precision():
    sticky, transient = [[1, 1e-200], [3e-200, 1]], [[0.5, 0.5], [0.0, 1.0]]
    assert_allclose(chains.stationary_law(np.stack([sticky, transient], axis=-1)).T, [[0.75, 0.25], [0, 1]], rtol=1e-14)
