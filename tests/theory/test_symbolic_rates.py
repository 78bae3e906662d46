"""The derived signals, flows and constants against the numerical engines and published values."""

import math

import numpy as np
import pytest
import sympy
from scipy.integrate import solve_ivp

import dynamics
import theory
from theory import symbolic

KERNEL = [[0.6, 0.3, 0.1], [0.1, 0.2, 0.7], [0.5, 0.25, 0.25]]
PRIOR = dynamics.FinitePrior([KERNEL])
LAG_ONE = [-200.0, 0.0]

queries = pytest.mark.parametrize("query", ["uniform", "chain"])


def value(derivation, name, **point):
    return float(derivation.evaluate(name, pi=KERNEL, **point))


def transfer(length, query, p, a, norm):
    return dynamics.gradient(dynamics.Problem(PRIOR, length, query), p, a, norm, engine="transfer")


@queries
def test_the_signals_of_a_kernel_match_the_numerical_ones(query):
    found = [value(symbolic.stage1_flow(query), "signal", j=lag) for lag in range(5)]
    expected = theory.lag_signals(dynamics.Problem(PRIOR, 64, query), 4).value
    np.testing.assert_allclose(found, expected, rtol=1e-10, atol=1e-14)


@queries
@pytest.mark.parametrize("window", [2, 12])
def test_the_stage1_flow_is_the_linear_engine(query, window):
    p, flow = np.random.default_rng(0).normal(size=window + 1), symbolic.stage1_flow(query)
    linear = dynamics.gradient(dynamics.Problem(PRIOR, 12, query), p, 0.05, engine="linear")
    found = [value(flow, "flow", T=12, p=p, a=0.05, j=lag) for lag in (0, 1, window)]
    np.testing.assert_allclose(found, -linear.grad_p[[0, 1, window]], rtol=1e-9)
    assert value(flow, "grad_a", T=12, p=p) == pytest.approx(linear.grad_a, rel=1e-9)


@queries
def test_the_signal_is_the_true_slope_in_a_at_infinite_length(query):
    for lag in range(4):
        exact = transfer(math.inf, query, [-200.0] * lag + [0.0], 0.0, norm=False)
        assert value(symbolic.stage1_flow(query), "signal", j=lag) == pytest.approx(-exact.grad_a, abs=1e-12)


def test_two_states_give_the_known_exact_signals():
    rational = sympy.Rational
    assert symbolic.two_state_signals(3)["g"] == (0, rational(1, 12), 0, rational(1, 30))
    assert symbolic.two_state_signals(0, query="chain")["g[0]"] == -(7 - 10 * sympy.log(2)) / 3


@pytest.mark.parametrize(("alpha", "query"), [(0.5, "uniform"), (2.5, "uniform"), (1, "chain"), (3, "chain")])
def test_two_states_match_quadrature(alpha, query):
    exact = np.array(symbolic.two_state_signals(4, alpha, query)["g"], float)
    numerical = theory.lag_signals(dynamics.Problem(dynamics.DirichletPrior(2, alpha), 64, query), 4)
    assert (abs(exact - numerical.value) <= 5 * numerical.stderr + 1e-14).all()
    assert numerical.stderr[1] < 0.01 * exact[1]


@queries
def test_two_states_give_the_signal_of_one_kernel(query):
    kernel = [[0.9, 0.1], [0.3, 0.7]]
    found = [symbolic.two_state_signals(0, query=query).evaluate("signal", pi=kernel, j=lag) for lag in range(4)]
    expected = theory.lag_signals(dynamics.Problem(dynamics.FinitePrior([kernel]), 64, query), 3).value
    np.testing.assert_allclose(np.array(found, float), expected, rtol=1e-10)


@queries
@pytest.mark.parametrize("a", [-1.0, 0.5, 4.0])
def test_stage2_matches_the_transfer_engine(query, a):
    exact, derived = transfer(math.inf, query, LAG_ONE, a, norm=True), symbolic.stage2_flow(query)
    assert value(derived, "loss", a=a) == pytest.approx(exact.loss, rel=1e-10)
    assert value(derived, "flow", a=a) == pytest.approx(-exact.grad_a, rel=1e-10)


@queries
def test_the_error_of_the_stage2_tail_falls_like_exp_minus_a(query):
    derived = symbolic.stage2_flow(query)
    errors = [value(derived, "kl", a=a) / transfer(math.inf, query, LAG_ONE, a, True).kl - 1 for a in (7.0, 9.0)]
    assert errors[1] / errors[0] == pytest.approx(math.exp(-2), rel=0.02)


def test_the_numerical_stage2_flow_reaches_the_derived_rate():
    time, derived = 1e10, symbolic.stage2_flow()
    objective = dynamics.Objective(dynamics.Problem(PRIOR, math.inf), dynamics.models.Ekbote(3, True), "transfer")

    def by_log_time(clock, a):
        return -math.exp(clock) * objective.estimate({"p": LAG_ONE, "a": a[0]}).grad_a

    path = solve_ivp(by_log_time, (0, math.log(time)), [0.05], rtol=1e-7, max_step=1)
    assert path.success
    a = path.y[0, -1]
    next_order = 100 * math.exp(-a)
    assert next_order < 1e-3
    assert value(derived, "a_of_time", tau=time) == pytest.approx(a, abs=next_order)
    kl = transfer(math.inf, "uniform", LAG_ONE, a, True).kl
    assert value(derived, "kl_of_time", tau=time) == pytest.approx(kl, rel=next_order, abs=0)


@queries
def test_the_constant_is_the_limit_of_the_exact_loss(query):
    derived = symbolic.sharp_constant(query)
    expected = theory.sharp_constant(dynamics.Problem(PRIOR, 64, query)).value
    assert value(derived, "K") == pytest.approx(expected, rel=1e-12)
    errors = [transfer(T, query, LAG_ONE, math.log(T), True).kl / value(derived, "kl", T=T) - 1 for T in (10**4, 10**5)]
    assert errors[1] / errors[0] == pytest.approx(0.1, rel=0.05)


@queries
@pytest.mark.parametrize(("start", "eps"), [("uniform", None), ("stationary", 3e-7)])
@pytest.mark.parametrize(
    "kernel",
    [[[0.5, 0.5, 0], [0.2, 0.3, 0.5], [0, 0.4, 0.6]], [[0, 0.5, 0.5], [0.2, 0, 0.8], [0.3, 0.4, 0.3]]],
    ids=["zeros", "zeros on the diagonal"],
)
def test_the_constant_of_a_kernel_with_zeros_is_the_limit_of_the_exact_loss(kernel, query, start, eps):
    problem = dynamics.Problem(dynamics.FinitePrior(kernel), 10**7, query, start, eps)
    limit = pytest.approx(10**7 * dynamics.gradient(problem, LAG_ONE, 35.0, True, "transfer").kl, rel=1e-5)
    assert theory.sharp_constant(problem).value == limit
    smoothing = {"T": 10**7, "eps": eps} if eps else {}
    assert float(symbolic.sharp_constant(query, start).evaluate("K", pi=kernel, **smoothing)) == limit


def test_a_periodic_kernel_has_no_constant():
    kernel = [[0, 0.5, 0.5], [1, 0, 0], [1, 0, 0]]
    with pytest.raises(ValueError, match="periodic"):
        theory.sharp_constant(dynamics.Problem(dynamics.FinitePrior(kernel)))
    with pytest.raises(ValueError, match="periodic"):
        symbolic.sharp_constant().evaluate("K", pi=kernel)


def test_the_limit_of_large_a_is_the_count_ratio():
    tokens = [1, 0, 2, 0, 0, 1, 0, 2, 0]
    found = [symbolic.sharp_constant().evaluate("prediction", x=tokens, S=3, s=0, t=token) for token in range(3)]
    expected = dynamics.predict(dynamics.Problem(PRIOR, 8), LAG_ONE, 50.0, tokens)
    np.testing.assert_allclose(np.array(found, float), expected, atol=1e-14)


def test_the_dirichlet_constant_matches_quadrature_and_diverges_for_flat_rows():
    derived = symbolic.sharp_constant()
    numerical = theory.sharp_constant(dynamics.Problem(dynamics.DirichletPrior(2, 4.0), 64))
    assert abs(float(derived.evaluate("K_dirichlet", alpha=4)) - numerical.value) < 5 * numerical.stderr < 0.01
    assert [derived.evaluate("K_dirichlet", alpha=alpha) for alpha in (0.5, 1)] == [sympy.oo] * 2
