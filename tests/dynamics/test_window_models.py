import math

import brute
import dense
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

from dynamics import FinitePrior, Objective, Problem, RegularPrior, WindowModel, descend


def lookup(table, window, query):
    """An entry for every window and query; -1 is a token of its own."""
    return table[*window, *query]


def random_table(states, window, query_window):
    return 2 * np.random.default_rng(window).normal(size=(states + 1,) * (window + query_window + 2))


def two_tokens(params, window, query):
    return params["a"] * ((window[1] == query[0]) & (window[2] == query[1]))


@pytest.mark.parametrize(
    ("states", "order", "window", "query_window", "length", "query", "start"),
    [
        (2, 1, 1, 0, 7, "uniform", "uniform"),
        (3, 1, 2, 1, 4, "chain", "stationary"),
        (2, 2, 1, 2, 7, "uniform", "stationary"),
        (2, 3, 3, 0, 3, "chain", "uniform"),
    ],
)
def test_random_score_tables_match_brute_force(states, order, window, query_window, length, query, start):
    kernels, table = dense.random_kernels(0, 2, states, order), random_table(states, window, query_window)
    model = WindowModel(lookup, window, query_window, states)
    estimate = Objective(Problem(FinitePrior(kernels), length, query, start), model, "transfer").estimate(table)
    truth = brute.truth(brute.loss_of(model, kernels, length, query, start), table)
    assert_allclose(brute.vector(estimate), truth, rtol=0, atol=1e-10)


def test_minus_infinity_leaves_positions_out_even_all_of_them():
    def score(params, window, query):
        return jnp.where(window[1] == query[0], params["a"] * window[0], -jnp.inf)

    objective = Objective(Problem(FinitePrior(dense.random_kernels(1, 2, 2)), 5), WindowModel(score, 1))
    exact, closed = (objective.using(engine).estimate({"a": 0.7}) for engine in ("enumerate", "transfer"))
    assert_allclose(brute.vector(closed), brute.vector(exact), rtol=0, atol=1e-9)


def test_matching_two_tokens_at_order_two_has_the_sharp_constant():
    problem = Problem(FinitePrior(dense.random_kernels(2, 3, 2, order=2)), 10**8)
    estimate = Objective(problem, WindowModel(two_tokens, 2, 1)).estimate({"a": 30.0})
    assert (estimate.engine, 10**8 * estimate.kl) == ("transfer", pytest.approx(2.0, abs=5e-4))


def test_the_engines_agree_from_short_lengths_to_infinity():
    def estimate(length, engine):
        problem = Problem(RegularPrior(2, 0.3, order=2), length)
        return Objective(problem, WindowModel(two_tokens, 2, 1), engine, 512, len(engine)).estimate({"a": 2.0})

    for pair in (((100, "transfer"), (100, "monte-carlo")), ((10**9, "transfer"), (math.inf, "transfer"))):
        first, second = (estimate(*each) for each in pair)
        errors = np.hypot(brute.vector(first.stderr), brute.vector(second.stderr))
        assert (abs(brute.vector(first) - brute.vector(second)) < 4 * errors).all()


def test_the_traced_loss_is_exact_too():
    objective = Objective(Problem(FinitePrior(dense.random_kernels(2, 1, 2)), 10**6), WindowModel(two_tokens, 2, 1))
    assert_allclose(brute.truth(objective.loss, {"a": 2.0}), brute.vector(objective.estimate({"a": 2.0})), atol=1e-12)


def test_a_matrix_score_trains_to_the_diagonal():
    model = WindowModel(lambda params, window, query: params["w"][query[0], window[1]], 1)
    run = descend(Objective(Problem(FinitePrior(dense.random_kernels(3, 8, 2)), 1000), model), {"w": np.zeros((2, 2))})
    assert run.outcome == "converged"
    assert (run.params["w"].argmax(axis=1) == [0, 1]).all()
    assert run.kl < run.history.kl[0] / 10


def test_a_nan_score_is_refused_with_its_window():
    model = WindowModel(lambda params, window, query: params * jnp.log(window[1]), 1)
    with pytest.raises(ValueError, match=r"score is nan for the window \[0, -1\]"):
        Objective(Problem(RegularPrior(2, 0.3), 100), model).estimate(1.0)
