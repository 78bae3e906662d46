"""The derived gradients, of one sequence and of the population, against the numerical model."""

import dense
import numpy as np
import pytest
import sympy

import dynamics
from theory import symbolic
from theory.symbolic import notation
from theory.symbolic.notation import T, n, rho, v, x

KERNELS = [[[0.9, 0.1], [0.3, 0.7]], [[0.2, 0.8], [0.6, 0.4]]]
ROUNDING = {"rtol": 1e-10, "atol": 1e-13}


def loss_and_gradient(population, **point):
    loss, grad_p, grad_a = (population.evaluate(name, **point) for name in ("loss", "grad_p", "grad_a"))
    return np.array([loss, *grad_p, grad_a], dtype=float)


def central_differences(function, point, step=1e-5):
    return [(function(point + shift) - function(point - shift)) / (2 * step) for shift in step * np.eye(len(point))]


@pytest.mark.parametrize("norm", [False, True])
@pytest.mark.parametrize(("states", "length", "window"), [(2, 1, 1), (3, 7, 7), (4, 9, 2)])
def test_one_sequence_matches_the_numerical_model(states, length, window, norm):
    rng = np.random.default_rng(0)
    tokens, target = rng.integers(states, size=length + 1), rng.dirichlet(np.ones(states))
    p, a = rng.normal(size=window + 1), 1.7
    problem = dynamics.Problem(dynamics.DirichletPrior(states), length, eps=0.02)
    point = {"x": tokens, "y": target, "p": p, "a": a, "eps": 0.02}

    prediction = [symbolic.reduced_model(norm).evaluate("prediction", s=token, **point) for token in range(states)]
    np.testing.assert_allclose(np.array(prediction, float), dynamics.predict(problem, p, a, tokens, norm), **ROUNDING)

    derived = symbolic.sequence_gradients(norm)
    grad_p = [derived.evaluate("grad_p", j=lag, **point) for lag in range(window + 1)]
    found = np.array([derived.evaluate("loss", **point), *grad_p, derived.evaluate("grad_a", **point)], float)
    np.testing.assert_allclose(
        found, np.hstack(dynamics.sequence_gradient(problem, p, a, tokens, target, norm)), **ROUNDING
    )


@pytest.mark.parametrize("score", [(v[n, x[T]] / rho[n]) ** 2, sympy.exp(-v[n, x[T]] * rho[n])])
def test_a_changed_score_changes_the_gradients_to_match(score):
    start = np.array([0.3, 1.0, -0.4, 1.5])
    single, population = symbolic.sequence_gradients(score=score), symbolic.population_loss(score=score)

    def sequence(name, point, **index):
        return float(
            single.evaluate(name, x=[0, 1, 2, 1, 1], y=[0.5, 0.2, 0.3], p=point[:3], a=point[3], eps=0.1, **index)
        )

    found = [*(sequence("grad_p", start, j=lag) for lag in range(3)), sequence("grad_a", start)]
    np.testing.assert_allclose(found, central_differences(lambda point: sequence("loss", point), start), atol=1e-8)

    found = loss_and_gradient(population, p=start[:3], a=start[3])
    slopes = central_differences(lambda point: float(population.evaluate("loss", p=point[:3], a=point[3])), start)
    np.testing.assert_allclose(found[1:], slopes, atol=1e-8)
    assert abs(found - loss_and_gradient(symbolic.population_loss(), p=start[:3], a=start[3])).min() > 1e-5


@pytest.mark.parametrize(
    ("prior", "conventions", "length", "window", "norm"),
    [
        (dynamics.DirichletPrior(2), {}, 3, 3, False),
        (dynamics.DirichletPrior(2, 2.5), {"query": "chain", "eps": 0.01}, 3, 2, True),
        (dynamics.DirichletPrior(3, 0.5), {"eps": 1e-3}, 2, 1, True),
        (dynamics.DirichletPrior(3), {"query": "chain"}, 1, 0, False),
        (dynamics.FinitePrior(KERNELS), {"start": "stationary"}, 3, 1, True),
        (dynamics.FinitePrior(KERNELS), {"query": "chain"}, 2, 2, False),
    ],
)
def test_the_population_matches_enumeration(prior, conventions, length, window, norm):
    law = {"kernels": prior.kernels} if isinstance(prior, dynamics.FinitePrior) else {"alpha": prior.alpha}
    population = symbolic.population_loss(prior.states, length, window=window, norm=norm, **law, **conventions)
    p, a = np.random.default_rng(0).normal(size=window + 1), 2.5
    exact = dynamics.gradient(dynamics.Problem(prior, length, **conventions), p, a, norm, engine="enumerate")
    expected = np.hstack([exact.loss, exact.grad_p, exact.grad_a])
    np.testing.assert_allclose(loss_and_gradient(population, p=p, a=a), expected, **ROUNDING)


def test_the_longest_population_matches_brute_force():
    case = dense.REFERENCES[0]
    options = {key: case[key] for key in ("states", "length", "norm", "query", "start", "alpha", "eps")}
    found = loss_and_gradient(symbolic.population_loss(**options), p=case["p"], a=case["a"])
    np.testing.assert_allclose(found, [case["loss"], *case["grad_p"], case["grad_a"]], **ROUNDING)


@pytest.mark.parametrize(
    ("name", "norm", "before", "last"),
    [("grad_a", True, (), 3), ("grad_p", False, (), 0), ("loss", False, (notation.a,), 1)],
)
def test_results_can_be_differentiated_again(name, norm, before, last):
    """The last of the derivatives, in one of p_0, p_1, p_2 and a, against differences of the one before."""
    derived, start = symbolic.sequence_gradients(norm), np.array([0.3, 1.0, -0.4, 1.5])
    lower = derived[name].diff(*before) if before else name
    higher = derived[name].diff(*before, [*(notation.p[lag] for lag in range(3)), notation.a][last], simplify=False)

    def value(expr, point):
        return float(derived.evaluate(expr, x=[0, 1, 1, 0, 1], y=[0.3, 0.7], p=point[:3], a=point[3], eps=0.1, j=1))

    expected = central_differences(lambda point: value(lower, point), start)[last]
    assert abs(expected) > 1e-3
    assert value(higher, start) == pytest.approx(expected, abs=1e-8)


def test_no_result_hides_a_parameter_behind_a_name():
    a, point = notation.a, {notation.a: 0.7, notation.p[0]: 0.2, notation.p[1]: -0.5}
    population = symbolic.population_loss(window=1)
    by_plain_sympy = [population["loss"].diff(name).xreplace(point) for name in (a, notation.p[1])]
    printed = [population.evaluate(name, a=0.7, p=[0.2, -0.5]) for name in ("grad_a", "grad_p[1]")]
    np.testing.assert_allclose(np.array(by_plain_sympy, float), np.array(printed, float), **ROUNDING)
    stage2 = symbolic.stage2_flow()
    assert stage2.evaluate(stage2["loss"].diff(a) + stage2["flow"], pi=KERNELS[0], a=0.7) == pytest.approx(0, abs=1e-14)


def test_weights_count_like_repeated_kernels():
    weighted = symbolic.population_loss(kernels=KERNELS, weights=[0.5, 0.25])
    assert weighted["loss"] == symbolic.population_loss(kernels=[KERNELS[0], *KERNELS])["loss"]


def test_symbols_stay_symbols_and_exact_values_stay_exact():
    general = symbolic.population_loss(alpha=notation.alpha, eps=notation.eps).evaluate("grad_a", p=[0, 0, 0], a=0)
    assert general.free_symbols == {notation.alpha, notation.eps}
    value = general.subs({notation.alpha: 2, notation.eps: sympy.Rational(1, 10)})
    assert value.is_Rational
    exact = dynamics.gradient(dynamics.Problem(dynamics.DirichletPrior(2, 2), 2, eps=0.1), [0, 0, 0], 0)
    assert float(value) == pytest.approx(exact.grad_a, rel=1e-12)
