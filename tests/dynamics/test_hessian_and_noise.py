import functools
import math

import brute
import dense
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.flatten_util import ravel_pytree
from numpy.testing import assert_allclose

from dynamics import DirichletPrior, FinitePrior, Objective, OutOfReach, Problem, RegularPrior, WindowModel
from dynamics.models import Ekbote

KERNELS = dense.random_kernels(0, 3, 2)
SMALL = Problem(FinitePrior(KERNELS), 6)
TOKENS = dense.sequences(KERNELS, 6, "uniform", "uniform")[0]


def score(params, window, query):
    """Its two parameters differ in scale by 3,000."""
    return params["a"] * (window[1] == query[0]) * jnp.tanh(3000 * params["w"] + window[2])


def counts(params, tokens):
    """A softmax of discounted counts, at a temperature that depends on the last token."""
    return jax.nn.softmax(jnp.exp(-params[0] * np.arange(7.0)) @ jax.nn.one_hot(tokens, 2) * (params[1] + tokens[-1]))


MODELS = {
    "paper": (Ekbote(2, True), {"a": 1.5, "p": np.array([0.2, 1.0, -0.5])}, ("enumerate", "transfer")),
    "window": (WindowModel(score, 2, states=2), {"a": 1.2, "w": 1e-4}, ("enumerate", "transfer")),
    "general": (counts, np.array([0.3, -0.6]), ("enumerate",)),
}


def hessian_of(loss, params):
    with jax.enable_x64(True):
        theta, unravel = ravel_pytree(params)
        return np.asarray(jax.jit(jax.hessian(lambda theta: loss(unravel(theta))))(theta))


@pytest.mark.parametrize("name", MODELS)
def test_the_hessian_matches_autodiff_of_brute_force(name):
    model, params, engines = MODELS[name]
    truth = hessian_of(brute.loss_of(model, KERNELS, 6), params)
    for engine in engines:
        objective = Objective(SMALL, model, engine)
        assert_allclose(objective.hessian(params), truth, rtol=1e-7, atol=1e-9)
    if name != "general":  # whose traced loss is plain JAX
        assert_allclose(hessian_of(objective.loss, params), truth, rtol=1e-7, atol=1e-9)
    sampled, errors = objective.using("monte-carlo", 1536).hessian(params, errors=True)
    assert (abs(sampled - truth) < 4.5 * errors + 1e-9).all()
    assert np.linalg.norm(errors) < 0.1 * np.linalg.norm(truth)


@pytest.mark.parametrize(("engine", "a"), [("monte-carlo", 1.0), ("transfer", 0.0), ("transfer", 1.0)])
def test_control_variates_do_not_jump_in_the_hessian_at_a_tie_between_lags(engine, a):
    objective, params = Objective(Problem(RegularPrior(2, 0.3), 10), Ekbote(2)), {"a": a, "p": np.zeros(3)}
    truth, spread = objective.using("enumerate", 2048).hessian(params, errors=True)
    sampled, errors = objective.using(engine, 256).hessian(params, errors=True)
    assert (abs(sampled - truth) < 4.5 * np.hypot(errors, spread) + 1e-9).all()
    assert errors.max() < 0.2 * abs(truth).max()


@functools.cache
def slopes_of(name):
    """The gradient of the cost of each next token, on every sequence."""
    model, params, _ = MODELS[name]
    with jax.enable_x64(True):
        theta, unravel = ravel_pytree(params)
        costs = jax.jacfwd(lambda theta: -jnp.log(jax.vmap(model, (None, 0))(unravel(theta), TOKENS) + 1 / 7))
        return np.asarray(jax.jit(costs)(theta))


def exact_noise(slopes, kernels, weights, sampled):
    """From every kernel, sequence and, if `sampled`, next token."""
    mean = second = 0.0
    for kernel, weight in zip(kernels, weights, strict=True):
        joint = weight * dense.sequences(kernel[None], 6, "uniform", "uniform")[1]
        rows = slopes if sampled else np.einsum("ns,nsp->np", kernel[TOKENS[:, -1]], slopes)[:, None].repeat(2, 1)
        mean, second = (
            mean + np.einsum("ns,nsp->p", joint, rows),
            second + np.einsum("ns,nsp,nsq->pq", joint, rows, rows),
        )
    return second - np.outer(mean, mean)


def flat_rows():
    """Gauss-Legendre nodes, which integrate the polynomials in a flat Dirichlet kernel exactly."""
    nodes, weights = np.polynomial.legendre.leggauss(5)
    rows = np.column_stack([1 + nodes, 1 - nodes]) / 2
    return np.array([[first, second] for first in rows for second in rows]), np.outer(weights, weights).ravel() / 4


@pytest.mark.parametrize(("name", "sampled"), [("paper", False), ("paper", True), ("general", False)])
@pytest.mark.parametrize("prior", [SMALL.prior, DirichletPrior(2)], ids=["finite", "dirichlet"])
def test_the_noise_matches_an_enumeration_of_single_gradients(name, sampled, prior):
    model, params, _ = MODELS[name]
    truth = exact_noise(slopes_of(name), *((KERNELS, [1 / 3] * 3) if prior is SMALL.prior else flat_rows()), sampled)
    objective, seeds = Objective(Problem(prior, 6), model), 30
    results = [objective.using(seed=seed).noise(params, sampled, samples=1024, errors=True) for seed in range(seeds)]
    noises, errors = np.swapaxes(results, 0, 1)
    error = np.sqrt((errors**2).mean(axis=0))
    assert (abs(noises.mean(axis=0) - truth) < 4 * error / math.sqrt(seeds)).all()
    assert_allclose(noises.std(axis=0), error, rtol=4 / math.sqrt(2 * seeds))


def test_what_has_no_hessian_or_noise_is_refused():
    params = MODELS["paper"][1]
    with pytest.raises(OutOfReach, match="whole sequences"):
        Objective(Problem(SMALL.prior, math.inf), Ekbote(2)).noise(params)
    with pytest.raises(ValueError, match="samples is 1"):
        Objective(SMALL, Ekbote(2)).noise(params, samples=1)
    with pytest.raises(ValueError, match="dense matrix"):
        Objective(Problem(SMALL.prior, 10**4), Ekbote(2)).hessian({"a": 1.0, "p": np.zeros(10**4)})
