from dataclasses import replace

import jax
import numpy as np
import pytest

import dynamics
from dynamics import transformer
from dynamics._support import parallel
from dynamics.models.transformer import Architecture, Layer, Optimiser, Sublayer, Transformer, tasks, training

ARCHITECTURE = Architecture(2, 2, 4, 99, (Layer(1, (Sublayer(),)), Layer()), final_norm=True)
MODEL = Transformer.random(ARCHITECTURE, np.random.default_rng(0))
BATCH = tasks.markov(dynamics.DirichletPrior(2), 5, 3, np.random.default_rng(1))  # its halves are unequal


def numpy_loss(model, batch):
    return -(batch.targets * np.log(model.predict(batch.tokens))).sum(-1).mean()


def test_the_traced_gradient_is_the_slope_of_the_numpy_loss():
    rng = np.random.default_rng(2)
    batch = tasks.markov(dynamics.DirichletPrior(2), 99, 2, rng)  # long enough for two blocks of queries
    vector = np.asarray(transformer.start(MODEL).vector, dtype=np.float64)
    direction = rng.normal(size=vector.shape)
    with jax.enable_x64(True):
        gradient = np.asarray(jax.jit(jax.grad(training.loss, 1), static_argnums=0)(ARCHITECTURE, vector, batch))
    below, above = (transformer.State(vector + h * direction, None).model(ARCHITECTURE) for h in (-1e-7, 1e-7))
    assert gradient @ direction == pytest.approx((numpy_loss(above, batch) - numpy_loss(below, batch)) / 2e-7, rel=1e-5)


def test_a_step_reports_the_whole_batchs_loss_and_lowers_it():
    state, loss = transformer.advance(ARCHITECTURE, Optimiser(2, 1e-3), transformer.start(MODEL), BATCH)
    assert float(loss) == pytest.approx(numpy_loss(MODEL, BATCH), rel=1e-5)
    assert numpy_loss(state.model(ARCHITECTURE), BATCH) < float(loss)


def test_threads_do_not_change_a_step(monkeypatch):
    vectors = []
    for threads in "12":
        monkeypatch.setenv(parallel.THREADS_VARIABLE, threads)
        vectors.append(transformer.advance(ARCHITECTURE, Optimiser(2), transformer.start(MODEL), BATCH)[0].vector)
    assert np.array_equal(*vectors)


def test_hyperparameters_do_not_recompile():
    state = transformer.advance(ARCHITECTURE, Optimiser(2), transformer.start(MODEL), BATCH)[0]
    compiled = training._gradient._cache_size(), training._update._cache_size()
    transformer.advance(ARCHITECTURE, Optimiser(77, 0.3, 0.1), state, BATCH)
    assert (training._gradient._cache_size(), training._update._cache_size()) == compiled


def test_a_relu_read_out_cannot_be_trained():
    model = Transformer.random(Architecture(2, 2, 4, 5, (Layer(),), readout="relu"), np.random.default_rng(0))
    with pytest.raises(ValueError, match="softmax"):
        transformer.start(model)


def test_steps_under_jit_and_scan_are_the_plain_ones(monkeypatch):
    monkeypatch.setenv(parallel.THREADS_VARIABLE, "2")

    def step(state, batch):
        return transformer.advance(ARCHITECTURE, Optimiser(2), state, batch)

    first, before = step(transformer.start(MODEL), BATCH)
    second, after = step(first, BATCH)
    twice = jax.tree.map(lambda array: np.stack([array] * 2), BATCH)
    state, losses = jax.jit(lambda state: jax.lax.scan(step, state, twice))(transformer.start(MODEL))
    assert np.asarray(losses) == pytest.approx([float(before), float(after)], rel=1e-5)
    assert np.asarray(state.vector) == pytest.approx(np.asarray(second.vector), abs=1e-4)


def test_the_rate_rises_and_then_falls_as_a_cosine():
    adamw, weight, rates = Optimiser(10, rate=0.5, decay=0.0, warmup=0.2).transform(), np.zeros(1, np.float32), []
    moments, update = adamw.init(weight), jax.jit(adamw.update)
    for _ in range(10):
        change, moments = update(weight + 1, moments, weight)  # Adam turns a constant gradient into the rate
        rates.append(-float(change[0]))
    falling = 0.5 * np.cos(np.pi * np.arange(2.5, 10) / 20) ** 2
    assert rates == pytest.approx([0.125, 0.375, *falling], rel=1e-4)


def test_the_pure_function_is_the_numpy_model_in_the_weights_precision():
    tokens, other = BATCH.tokens[0], Transformer.random(replace(ARCHITECTURE), np.random.default_rng(5))
    assert other.function() is MODEL.function()
    single = {name: np.float32(array) for name, array in other.weights.items()}
    with jax.enable_x64(True):
        every = np.asarray(jax.jit(MODEL.function(last_only=False))(other.weights, tokens))
        last = np.asarray(jax.jit(MODEL.function())(single, tokens))
    assert every == pytest.approx(other.predict(tokens), abs=1e-13)
    assert (last.dtype, last) == (np.float32, pytest.approx(every[-1], abs=1e-5))
    with pytest.raises(ValueError, match="vmap"):
        MODEL.function()(MODEL.weights, BATCH.tokens)
