import math

import dense
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from dynamics import DirichletPrior, FinitePrior, Objective, Problem, RegularPrior, gradient
from dynamics._support import parallel
from dynamics.models import Ekbote

SEEDS = 120


def assert_standard(truth, estimates):
    errors = dense.vector(estimates[0].stderr)
    assert (dense.vector(truth.stderr) <= errors / math.sqrt(len(estimates))).all()  # or the truth's error would show
    z = np.array([dense.z_scores(estimate, dense.vector(truth)) for estimate in estimates])[:, errors > 0]
    assert abs(z.mean(axis=0)).max() < 4 / math.sqrt(len(z))
    assert abs(z.std(axis=0) - 1).max() < 4 / math.sqrt(2 * len(z))


@pytest.mark.parametrize(
    ("problem", "norm", "samples", "exact"),
    [
        (Problem(DirichletPrior(2), 11), False, 512, "enumerate"),
        (Problem(DirichletPrior(2, order=2), 10), True, 512, "enumerate"),
        (Problem(DirichletPrior(3, 0.01), 7, "chain"), True, 512, "enumerate"),
        (Problem(FinitePrior(dense.random_kernels(0, 3, 3)), 40, "chain", "stationary"), True, 768, "transfer"),
        (Problem(RegularPrior(2, 0.3), 100), False, 1024, "transfer"),
        (Problem(RegularPrior(2, 0.3), 12), False, 1024, "transfer"),
    ],
    ids=["dirichlet", "order 2", "small alpha", "finite", "tallies", "control variate"],
)
def test_z_scores_have_mean_zero_and_spread_one(problem, norm, samples, exact):
    p = [0.0, 1.5, 0.3]
    truth = gradient(problem, p, 2.0, norm, exact, samples=8192, seed=SEEDS)
    assert_standard(truth, [gradient(problem, p, 2.0, norm, "monte-carlo", samples, seed) for seed in range(SEEDS)])


def in_training(problem, p):
    """The estimate at (a, seed) from one engine that expects many calls."""
    objective = Objective(problem, Ekbote(problem.states, norm=True), "monte-carlo", 256)
    surface = objective.surface(*objective.vector({"p": p, "a": 0.0}), calls=40)
    assert surface.engine.tallied

    def estimate(a, seed):
        surface.seed = seed
        return surface.estimate(np.append(a, p))

    return estimate


@pytest.mark.parametrize("query", ["uniform", "chain"])
def test_the_tallies_that_a_solver_keeps_give_honest_errors_near_the_trained_point(query):
    problem, p, a = Problem(RegularPrior(3, 0.3), 1000, query), np.array([-6.0, 0.0]), 5.0
    truth = gradient(problem, p, a, True, "transfer", 4096, SEEDS)
    estimate = in_training(problem, p)
    assert_standard(truth, [estimate(a, seed) for seed in range(SEEDS)])


def test_kept_tallies_serve_other_points_and_only_their_own_seed():
    def engine():
        return in_training(Problem(RegularPrior(4, 0.3), 2000), [-3.0, 0.0])

    used = engine()
    for a, seed in ((1.0, 0), (4.0, 0), (500.0, 0), (4.0, 1)):
        assert_array_equal(dense.vector(used(a, seed)), dense.vector(engine()(a, seed)))


def test_the_error_on_a_listed_prior_falls_with_the_samples():
    problem, p = Problem(FinitePrior(dense.random_kernels(0, 16, 3)), 127), [0.0, 1.0, 0.0, 0.0]

    def variance(samples):
        estimates = (gradient(problem, p, 0.5, False, "monte-carlo", samples, seed) for seed in range(16))
        return np.mean([estimate.stderr.grad_a**2 for estimate in estimates])

    assert variance(4096) < variance(512) / 4  # independent sequences would give 8


def test_every_lag_of_a_whole_p_matches_enumeration():
    problem, p = Problem(DirichletPrior(2), 14), np.random.default_rng(0).normal(size=15)
    truth = dense.vector(gradient(problem, p, 3.0, True, "enumerate"))
    assert abs(dense.z_scores(gradient(problem, p, 3.0, True, "monte-carlo"), truth)).max() < 4


@pytest.mark.parametrize(("states", "order", "window"), [(2, 2, 3), (2, 3, 2), (3, 2, 2)])
@pytest.mark.parametrize("query", ["chain", "uniform"])
def test_higher_order_sequences_approach_the_infinite_limit(states, order, window, query):
    """At this length the limit's bias, about S^(k+1)/T, is far below the standard errors, which come from the query."""
    prior, p = FinitePrior(dense.random_kernels(1, 40, states, order)), np.linspace(0.5, 0, window + 1)
    limit = gradient(Problem(prior, math.inf, query), p, 5.0, True)
    sampled = gradient(Problem(prior, 20_000, query), p, 5.0, True, "monte-carlo", samples=100)
    assert abs(dense.z_scores(sampled, dense.vector(limit))).max() < 4
    assert sampled.stderr.kl < 0.2 * limit.kl


def test_the_variance_is_far_below_that_of_plain_sampling():
    from induction.benchmarks import baseline

    problem, p = Problem(RegularPrior(3, 0.3), 511), np.log(511) * np.eye(512)[1]
    plain = baseline.variance(problem, p, 1.0, False, "p", 300)
    errors = gradient(problem, p, 1.0, engine="monte-carlo", samples=2048).stderr.grad_p
    assert 2048 * errors @ errors < plain / 100


def test_a_seed_fixes_the_result_whatever_the_threads(monkeypatch):
    def run(threads, seed):
        monkeypatch.setenv(parallel.THREADS_VARIABLE, threads)
        return dense.vector(gradient(Problem(RegularPrior(3, 0.3), 300), np.zeros(301), 1.0, samples=1024, seed=seed))

    assert_array_equal(run("1", 5), run("3", 5))
    assert (run("1", 5) != run("1", 6)).all()
