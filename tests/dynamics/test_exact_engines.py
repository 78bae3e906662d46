import itertools
import math

import dense
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import special

import dynamics
import theory
from dynamics import DirichletPrior, FinitePrior, Problem, RegularPrior, gradient

CONVENTIONS = list(itertools.product(("uniform", "chain"), ("uniform", "stationary"), (False, True)))


@pytest.mark.parametrize("engine", ["enumerate", "transfer"])
@pytest.mark.parametrize("case", dense.REFERENCES)
def test_reference_values(case, engine):
    prior = FinitePrior(case["kernels"]) if "kernels" in case else DirichletPrior(case["states"], case["alpha"])
    problem = Problem(prior, case["length"], case["query"], case["start"], case["eps"])
    estimate = gradient(problem, case["p"], case["a"], case["norm"], engine)
    error = dense.vector(estimate.stderr)[1:]
    assert error.any() == (engine == "transfer" and "kernels" not in case)
    difference = dense.vector(estimate)[1:] - [case["loss"], case["grad_a"], *case["grad_p"]]
    assert (abs(difference) <= np.maximum(4 * error, 1e-9)).all()


@given(
    seed=st.integers(0, 999),
    size=st.sampled_from([(2, 1), (2, 3), (2, 9), (3, 2), (3, 5), (4, 3)]),
    p=st.lists(st.floats(-30, 30), min_size=1, max_size=5),
    a=st.floats(-12, 25),
    conventions=st.sampled_from(CONVENTIONS),
)
def test_first_order_engines_match_the_dense_model(seed, size, p, a, conventions):
    (states, length), (query, start, norm) = size, conventions
    kernels, p = dense.random_kernels(seed, 2, states), p[: length + 1]
    problem = Problem(FinitePrior(kernels), length, query, start)
    truth = dense.population(kernels, length, query, start, problem.eps, p, a, norm)
    for engine in ("enumerate", "transfer"):
        assert_allclose(dense.vector(gradient(problem, p, a, norm, engine)), truth, rtol=0, atol=1e-9)


@pytest.mark.parametrize(("query", "start", "norm"), CONVENTIONS)
@pytest.mark.parametrize(("states", "order", "length", "window"), [(2, 2, 9, 9), (2, 3, 6, 2), (3, 2, 4, 3)])
def test_higher_order_enumeration_matches_the_dense_model(states, order, length, window, query, start, norm):
    kernels, p = dense.random_kernels(1, 2, states, order), np.random.default_rng(2).normal(size=window + 1)
    problem = Problem(FinitePrior(kernels), length, query, start)
    truth = dense.population(kernels, length, query, start, problem.eps, p, 4.0, norm)
    assert_allclose(dense.vector(gradient(problem, p, 4.0, norm, "enumerate")), truth, rtol=0, atol=1e-12)


@pytest.mark.parametrize("query", ["uniform", "chain"])
@pytest.mark.parametrize("order", [1, 2])
def test_the_integrated_dirichlet_prior_matches_an_average_over_kernels(order, query):
    kernels = np.random.default_rng(0).dirichlet([0.7, 0.7], (40, 2000, 2**order))
    p = [0.2, 1.0, 0.5]
    batches = [
        dense.vector(gradient(Problem(FinitePrior(each), 5, query), p, 3.0, True, "enumerate")) for each in kernels
    ]
    exact = gradient(Problem(DirichletPrior(2, 0.7, order), 5, query), p, 3.0, True, "enumerate")
    assert abs(dense.z_scores(exact, np.mean(batches, 0), np.std(batches, 0, ddof=1) / math.sqrt(40))).max() < 4


def test_rare_kernels_count_at_long_lengths():
    """Over half of this kl comes from kernels rarer than 1 in 10⁴. The oracle is the trapezoid rule in the logits."""
    length, point = 10**5, ([-60.0, 0.0], 30.0, True)
    switches, truth = special.expit(np.arange(-21, 8, 1.25)), 0.0
    for first, second in itertools.combinations_with_replacement(switches, 2):
        kl = gradient(Problem(FinitePrior([[1 - first, first], [second, 1 - second]]), length), *point).kl
        truth += (2 - (first == second)) * 1.25**2 * first * (1 - first) * second * (1 - second) * kl
    for engine, samples in (("transfer", 4096), ("monte-carlo", 2048)):
        estimate = gradient(Problem(DirichletPrior(2), length), *point, engine, samples)
        assert abs(estimate.kl - truth) < 4 * estimate.stderr.kl


def test_quadrature_engines_agree_on_the_regular_prior():
    problem, p = Problem(RegularPrior(3, 0.3), 5, "chain", "stationary"), [0.0, 1.0]
    first, second = (
        gradient(problem, p, 2.0, True, name, seed=seed) for seed, name in enumerate(("enumerate", "transfer"))
    )
    assert abs(dense.z_scores(first, dense.vector(second), dense.vector(second.stderr))).max() < 4


@pytest.mark.parametrize(("query", "start", "norm"), CONVENTIONS)
def test_long_sequences_approach_the_infinite_limit(query, start, norm):
    prior, p = FinitePrior(dense.random_kernels(3, 3, 3)), [0.3, 1.0, -0.4]
    long, limit = (gradient(Problem(prior, length, query, start), p, 2.5, norm) for length in (10**9, math.inf))
    assert_allclose(dense.vector(long), dense.vector(limit), rtol=0, atol=1e-7)


@pytest.mark.parametrize("query", ["uniform", "chain"])
def test_the_product_over_lags_matches_the_sum_over_windows(query):
    problem = Problem(FinitePrior(dense.random_kernels(4, 2, 3)), math.inf, query)
    narrow = gradient(problem, [0.5, 1.0], 3.0)
    wide = gradient(problem, [0.5, 1.0, *[-60.0] * 200], 3.0)
    assert_allclose(dense.vector(wide)[:5], dense.vector(narrow), rtol=0, atol=1e-13)


@pytest.mark.parametrize("query", ["uniform", "chain"])
def test_kl_follows_the_sharp_constant_at_a_billion_tokens(query):
    kernels, length = dense.random_kernels(5, 4, 3), 10**9
    by_hand = np.mean([np.mean(1 / dense.stationary(kernel)) for kernel in kernels]) if query == "uniform" else 3.0
    problem = Problem(FinitePrior(kernels), length, query)
    assert theory.sharp_constant(problem).value == pytest.approx(by_hand, rel=1e-12)
    assert length * gradient(problem, [-60.0, 0.0], 30.0, True, "transfer").kl == pytest.approx(by_hand, rel=1e-3)


@pytest.mark.parametrize("engine", ["enumerate", "transfer"])
def test_the_heaviest_lag_keeps_its_tiny_gradient(engine):
    problem = Problem(FinitePrior(dense.random_kernels(6, 1, 2)), 6)
    near, far = (gradient(problem, [0.0, gap, 0.0], 2.0, engine=engine).grad_p for gap in (20.0, 45.0))
    assert_allclose(far * math.exp(25), near, rtol=1e-6)


@pytest.mark.parametrize("leak", [0.0, 1e-12])
def test_nearly_deterministic_kernels(leak):
    kernels = [(1 - 3 * leak) * np.roll(np.eye(3), 1, axis=1) + leak]
    problem = Problem(FinitePrior(kernels), 6, "chain", "stationary")
    truth = dense.population(kernels, 6, "chain", "stationary", problem.eps, [0.0, 2.0], 5.0, True)
    for engine in ("enumerate", "transfer"):
        assert_allclose(dense.vector(gradient(problem, [0.0, 2.0], 5.0, True, engine)), truth, rtol=0, atol=1e-9)


@pytest.mark.parametrize(
    ("prior", "length", "window", "expected"),
    [
        (DirichletPrior(2), 8, 8, "enumerate"),
        (RegularPrior(3, 0.3), 10**9, 1, "transfer"),
        (RegularPrior(3, 0.3), math.inf, 3, "transfer"),
        (RegularPrior(3, 0.3), 200, 200, "monte-carlo"),
        (RegularPrior(20, 0.3), 200, 1, "monte-carlo"),
        (RegularPrior(20, 0.3), 10**6, 1, "monte-carlo"),
    ],
)
def test_auto_picks_a_cheap_unbiased_engine(prior, length, window, expected):
    objective = dynamics.Objective(Problem(prior, length), dynamics.models.Ekbote(prior.states))
    assert objective.surface(*objective.vector({"p": np.zeros(window + 1), "a": 1.0})).engine.name == expected


def test_auto_passes_over_an_engine_that_cannot_serve_the_point():
    problem = Problem(FinitePrior([[0.5, 0.5], [0.5, 0.5]]), 30)
    with pytest.raises(ValueError, match="smaller"):
        gradient(problem, [-50.0, 0.0], 5000.0, engine="transfer")
    assert gradient(problem, [-50.0, 0.0], 5000.0).engine == "monte-carlo"
