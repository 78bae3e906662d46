import itertools
import math

import brute
import dense
import equinox
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.flatten_util import ravel_pytree
from numpy.testing import assert_allclose

import dynamics
import theory
from dynamics import DirichletPrior, FinitePrior, Objective, Problem
from dynamics.engines import autodiff

KERNELS = dense.random_kernels(0, 3, 2)
SMALL = Problem(FinitePrior(KERNELS), 6)
PARAMS = brute.heads_params(2, 0)


@pytest.mark.parametrize(
    ("states", "order", "length", "query", "start"),
    [(2, 1, 6, "uniform", "uniform"), (2, 2, 6, "chain", "stationary"), (3, 1, 4, "chain", "stationary")],
)
def test_enumeration_matches_brute_force(states, order, length, query, start):
    kernels, params = dense.random_kernels(1, 2, states, order), brute.heads_params(states, 1)
    estimate = Objective(Problem(FinitePrior(kernels), length, query, start), brute.heads).estimate(params)
    truth = brute.truth(brute.loss_of(brute.heads, kernels, length, query, start), params)
    assert estimate.engine == "enumerate"
    assert_allclose(brute.vector(estimate), truth, rtol=0, atol=1e-12)
    assert estimate.loss - estimate.excess == pytest.approx(dense.sequences(kernels, length, query, start)[2])
    assert jax.tree.structure(estimate.stderr.grad) == jax.tree.structure(params)


@pytest.mark.parametrize(
    ("prior", "query", "samples"),
    [(DirichletPrior(2), "uniform", 256), (DirichletPrior(2, 0.5), "chain", 8192), (SMALL.prior, "chain", 192)],
    ids=["plain", "calibrated", "listed"],
)
def test_monte_carlo_has_z_scores_of_mean_zero_and_spread_one(prior, query, samples):
    objective, seeds = Objective(Problem(prior, 6, query), brute.heads), 80
    truth = brute.vector(objective.estimate(PARAMS))
    estimates = [objective.using("monte-carlo", samples, seed).estimate(PARAMS) for seed in range(seeds)]
    z = np.array([(brute.vector(each) - truth) / brute.vector(each.stderr) for each in estimates])
    assert abs(z.mean(axis=0)).max() < 4 / math.sqrt(seeds)
    assert abs(z.std(axis=0) - 1).max() < 4 / math.sqrt(2 * seeds)


def test_weights_are_exact():
    repeated = Objective(Problem(FinitePrior(KERNELS[[0, 1, 1, 1]]), 6), brute.heads).estimate(PARAMS)
    problem = Problem(FinitePrior(KERNELS[:2], weights=[1, 3]), 6)
    assert_allclose(brute.vector(Objective(problem, brute.heads).estimate(PARAMS)), brute.vector(repeated), atol=1e-14)
    truth = dense.population(KERNELS[[0, 1, 1, 1]], 6, "uniform", "uniform", 1 / 7, [0.0, 1.0], 0.5, False)
    assert_allclose(dense.vector(dynamics.gradient(problem, [0, 1], 0.5, engine="transfer")), truth, atol=1e-10)
    for engine in ("expansion", "monte-carlo"):
        assert abs(dense.z_scores(dynamics.gradient(problem, [0, 1], 0.5, engine=engine), truth)).max() < 4


def test_the_loss_works_under_jit_and_grad_and_leaves_jax_in_float32():
    objective, params = Objective(SMALL, brute.heads), jax.tree.map(jnp.asarray, PARAMS)
    value, gradient = jax.jit(jax.value_and_grad(objective.loss))(params)
    estimate = objective.estimate(params)
    assert_allclose(np.append(value, ravel_pytree(gradient)[0]), brute.vector(estimate), rtol=0, atol=2e-7)
    assert (jnp.zeros(1).dtype, estimate.grad["out"].dtype) == (np.float32, np.float64)


@pytest.mark.parametrize("engine", ["monte-carlo", "transfer"])
def test_the_traced_loss_of_the_papers_model_is_its_estimate(engine):
    objective = Objective(Problem(SMALL.prior, 50), dynamics.models.Ekbote(2, True), engine, 64)
    params = {"p": np.array([0.0, 1.0]), "a": 2.0}
    assert_allclose(brute.truth(objective.loss, params), brute.vector(objective.estimate(params)), rtol=0, atol=1e-12)


def test_the_tuned_paths_match_the_jax_definition_and_refuse_a_changed_model():
    class Changed(dynamics.models.Ekbote):
        def __call__(self, params, tokens):
            return super().__call__({**params, "a": 2 * params["a"]}, tokens)

    params = {"p": np.array([0.2, 1.0, -0.5]), "a": 1.5}
    changed = Objective(SMALL, Changed(2, True))
    truth = dynamics.gradient(SMALL, params["p"], 3.0, norm=True, engine="transfer")
    assert_allclose(brute.vector(changed.estimate(params)), [truth.loss, 2 * truth.grad_a, *truth.grad_p], atol=1e-10)
    for engine in ("transfer", "expansion", "linear"):
        with pytest.raises(dynamics.OutOfReach):
            changed.using(engine).estimate(params)


def test_a_loss_at_every_position_with_a_penalty():
    def predict(params, tokens):
        return params["w"][tokens] + params["v"] * jax.nn.one_hot(tokens, 2).cumsum(axis=0)

    def squared(output, token):
        return ((output - jax.nn.one_hot(token, 2)) ** 2).sum()

    def penalty(params):
        return 0.1 * (params["w"] ** 2).sum()

    params = {"w": np.array([[0.3, 0.1], [-0.2, 0.9]]), "v": 0.05}
    tokens, joint, _ = dense.sequences(KERNELS, 4, "chain", "uniform")

    def loss(params):  # against the token that does follow
        longer = np.array([[*row, token] for row, token in itertools.product(tokens, range(2))])
        outputs = jax.vmap(predict, (None, 0))(params, longer[:, :-1])
        return joint.ravel() @ ((outputs - np.eye(2)[longer[:, 1:]]) ** 2).sum(axis=2).mean(axis=1) + penalty(params)

    objective = Objective(Problem(SMALL.prior, 4, "chain"), predict, loss=squared, penalty=penalty, logits=True)
    truth, sampled = brute.truth(loss, params), objective.using("monte-carlo").estimate(params)
    assert_allclose(brute.vector(objective.estimate(params)), truth, rtol=0, atol=1e-13)
    assert (abs(brute.vector(sampled) - truth) < 4 * brute.vector(sampled.stderr)).all()


def test_a_graph_that_is_the_chain_gives_the_chain():
    graph = Problem(SMALL.prior, 6, parents=range(-1, 5))
    chain = brute.vector(Objective(SMALL, brute.heads).estimate(PARAMS))
    assert_allclose(brute.vector(Objective(graph, brute.heads).estimate(PARAMS)), chain, atol=1e-14)
    tree = Objective(Problem(SMALL.prior, 6, start="stationary", parents=[-1, 0, 0, -1, 1, 3]), brute.heads)
    exact, sampled = tree.estimate(PARAMS), tree.using("monte-carlo").estimate(PARAMS)
    errors = brute.vector(sampled.stderr)
    assert abs((brute.vector(sampled) - brute.vector(exact)) / errors).max() < 4
    assert abs((brute.vector(sampled) - chain) / errors).max() > 8


def test_an_equinox_module_is_a_model():
    def predict(module, tokens):
        return jax.nn.softmax(module(tokens.astype(float)))

    module = equinox.nn.MLP(7, 2, 4, 1, key=jax.random.key(0))
    estimate = Objective(SMALL, predict).estimate(module)
    with jax.enable_x64(True):
        wide = jax.tree.map(lambda leaf: leaf.astype(float) if equinox.is_array(leaf) else leaf, module)
        truth = equinox.filter_jit(equinox.filter_grad(brute.loss_of(predict, KERNELS, 6)))(wide)
    assert_allclose(estimate.grad.layers[0].weight, truth.layers[0].weight, rtol=0, atol=1e-13)


def test_the_full_transformer_is_a_model():
    model = theory.kgram_transformer(2, 1, 6)
    tokens, joint, _ = dense.sequences(KERNELS, 6, "uniform", "uniform")
    estimate = Objective(SMALL, model.function(last_only=True)).estimate(model.weights)
    assert estimate.loss == pytest.approx(-(joint * np.log(model.predict(tokens)[:, -1] + 1 / 7)).sum(), abs=1e-12)
    assert estimate.grad.keys() == model.weights.keys()


def test_chunks_change_nothing(monkeypatch):
    whole = Objective(SMALL, brute.heads).estimate(PARAMS)
    monkeypatch.setitem(autodiff._CHUNK_ENTRIES, jax.default_backend(), 30_000)
    assert_allclose(brute.vector(Objective(SMALL, brute.heads).estimate(PARAMS)), brute.vector(whole), atol=1e-14)


def test_a_new_objective_on_the_same_model_and_shapes_does_not_trace_again():
    traces = []

    def predict(params, tokens):
        traces.append(1)
        return jax.nn.softmax(params[tokens[-1]])

    Objective(Problem(dynamics.RegularPrior(2, 0.3), 40), predict, samples=512).estimate(np.eye(2))
    before = len(traces)
    Objective(Problem(dynamics.RegularPrior(2, 0.3), 40, eps=0.1), predict, samples=512, seed=1).estimate(
        np.ones((2, 2))
    )
    assert len(traces) == before > 0


@pytest.mark.parametrize(
    ("predict", "message"),
    [
        (lambda params, tokens: jnp.ones(3) / 3, r"shape \(3,\)"),
        (lambda params, tokens: jnp.array([1.5, -0.5]), "negative probability"),
        (lambda params, tokens: jnp.ones(2), "sum to more than 1"),
        (lambda params, tokens: jnp.ones(2) * tokens[0] / tokens[0] / 2, "NaN"),
        (lambda params, tokens: jax.nn.softmax(jnp.sqrt(params["a"] * jnp.arange(2.0))), "gradient has a NaN"),
        (lambda params, tokens: jnp.ones(2) / 2 if tokens[0] else jnp.zeros(2), "cannot trace"),
    ],
)
def test_a_faulty_model_is_refused_with_the_cause(predict, message):
    with pytest.raises(ValueError, match=message):
        Objective(SMALL, predict).estimate({"a": 1.0})
