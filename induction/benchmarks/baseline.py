"""The usual way to get these gradients: dense attention, sampled sequences and autodiff, in jitted float64 JAX.

The whole batch shares one attention matrix, and without the norm only the query's channel is computed. As is usual,
kernels come from `jax.random.dirichlet` and each token from `jax.random.categorical`. The tuned form takes kernels
from this project's sampler instead, and finds tokens by comparing uniform numbers drawn in bulk.
"""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

import dynamics
from dynamics._support.arrays import Floats
from dynamics.data.kernels import row_spread


@partial(jax.jit, static_argnames="shape")
def _dirichlet(key: Array, alpha: float, shape: tuple[int, int]) -> Array:
    return jax.random.dirichlet(key, jnp.full(shape[1], alpha), shape)


def _usual_kernels(prior: dynamics.DirichletPrior | dynamics.RegularPrior, batch: int, key: Array) -> Floats:
    """A fresh kernel for each sequence. Rejected ones are replaced from rounds of an eighth of the batch."""
    gamma, kept = getattr(prior, "gamma", 0.0), np.empty((0, prior.states, prior.states))
    while len(kept) < batch:
        key, fresh = jax.random.split(key)
        rows = _dirichlet(fresh, prior.alpha, (batch // 8 + 1 if len(kept) else batch, prior.states))
        kernels = gamma / prior.states + (1 - gamma) * np.asarray(rows)
        kept = np.concatenate([kept, kernels[row_spread(kernels) >= gamma]])
    return kept[:batch]


def _tokens(kernels: Array, key: Array, length: int, tuned: bool) -> Array:
    """x_0..x_T, (batch, T+1): a uniform start, the chain step by step, and a uniform query."""
    batch, states, _ = kernels.shape
    ends_key, steps_key = jax.random.split(key)
    first, query = jax.random.randint(ends_key, (2, batch), 0, states)
    table, each = kernels.cumsum(axis=2)[..., :-1] if tuned else jnp.log(kernels), jnp.arange(batch)

    def step(token: Array, noise: Array) -> tuple[Array, Array]:
        rows = table[each, token]
        following = (noise[:, None] >= rows).sum(axis=1) if tuned else jax.random.categorical(noise, rows)
        return following, following

    noise = jax.random.uniform(steps_key, (length - 1, batch)) if tuned else jax.random.split(steps_key, length - 1)
    return jnp.concatenate([first[None], jax.lax.scan(step, first, noise)[1], query[None]]).T


def _loss(p: Array, a: Array, kernels: Array, tokens: Array, eps: float, norm: bool) -> Array:
    positions = jnp.arange(tokens.shape[1])
    lags = positions[:, None] - positions
    attention = jax.nn.softmax(p[jnp.clip(lags, 0, len(p) - 1)], where=(lags >= 0) & (lags < len(p)))
    one_hot = jax.nn.one_hot(tokens, kernels.shape[1], axis=1)
    each, query = jnp.arange(len(tokens)), tokens[:, -1]
    if norm:
        averages = one_hot @ attention.T
        scores = averages[each, query] / jnp.linalg.norm(averages, axis=1)
    else:
        scores = one_hot[each, query] @ attention.T
    prediction = jnp.einsum("bn,bsn->bs", jax.nn.softmax(a * scores), one_hot)
    return -(kernels[each, query] * jnp.log(prediction + eps)).sum(axis=1).mean()


@partial(jax.jit, static_argnames=("length", "norm", "of", "tuned"))
def _gradient(
    p: Array, a: Array, kernels: Array, key: Array, eps: float, length: int, norm: bool, of: str, tuned: bool
) -> Array:
    tokens = _tokens(kernels, key, length, tuned)
    gradients = jax.grad(_loss, tuple(map("pa".index, of)))(p, a, kernels, tokens, eps, norm)
    return jnp.concatenate([part.ravel() for part in gradients])


def gradient(
    problem: dynamics.Problem, p: Floats, a: float, norm: bool, of: str, batch: int, seed: int, tuned: bool
) -> Floats:
    """The gradient in `of`, which is "p", "a" or "pa", from `batch` sequences, for a uniform start and query."""
    with jax.enable_x64(True):
        prior, (kernels_key, tokens_key) = problem.prior, jax.random.split(jax.random.key(seed))
        if isinstance(prior, dynamics.DirichletPrior | dynamics.RegularPrior) and not tuned:
            kernels = _usual_kernels(prior, batch, kernels_key)
        else:
            kernels = dynamics.sample_kernels(prior, batch, np.random.default_rng(seed))
        return np.asarray(_gradient(p, float(a), kernels, tokens_key, problem.eps, problem.length, norm, of, tuned))


def flat(result: Any, of: str) -> Floats:
    """The entries of a result's gradient in `of`."""
    return np.hstack([getattr(result, f"grad_{name}") for name in of])


def variance(problem: dynamics.Problem, p: Floats, a: float, norm: bool, of: str, sequences: int) -> float:
    """The variance of one sequence's gradient, summed over lags. Over seeds, `gradient` has this divided by its batch.

    Independent sequences measure it far better than a few repeats of a slow batch would.
    """
    rng = np.random.default_rng(0)
    total, squares = np.zeros(()), 0.0
    for kernel in dynamics.sample_kernels(problem.prior, sequences, rng):
        query = rng.integers(problem.states)
        tokens = np.append(dynamics.sample_chains(kernel, int(problem.length), rng), query)
        value = flat(dynamics.sequence_gradient(problem, p, a, tokens, kernel[query], norm), of)
        total, squares = total + value, squares + np.sum(value**2)
    return float(squares - np.sum(total**2) / sequences) / (sequences - 1)
