"""The oracle for any JAX model: its loss summed over every sequence, and some models that nothing was designed for."""

import dense
import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree


def loss_of(predict, kernels, length, query="uniform", start="uniform", eps=None):
    """params to the population loss. Call it with 64-bit JAX."""
    tokens, joint, _ = dense.sequences(kernels, length, query, start)
    eps = 1 / (length + 1) if eps is None else eps
    return lambda params: -(joint * jnp.log(jax.vmap(predict, (None, 0))(params, tokens) + eps)).sum()


def truth(loss, params):
    """The loss and then the flat gradient."""
    with jax.enable_x64(True):
        value, gradient = jax.jit(jax.value_and_grad(loss))(params)
        return np.append(value, ravel_pytree(gradient)[0])


def vector(result):
    """An estimate, or its errors, in the order of `truth`."""
    return np.concatenate([[result.loss], *map(np.ravel, jax.tree.leaves(result.grad))])


def heads(params, tokens):
    """Several heads with their own lags, a matrix score for each, and a softmax read-out."""
    one_hot = jax.nn.one_hot(tokens, len(params["out"]))
    lags = jnp.arange(len(tokens))[:, None] - jnp.arange(len(tokens))
    keys = jax.nn.softmax(params["lags"][:, lags.clip(0, 2)], where=lags >= 0) @ one_hot
    scores = jnp.einsum("hns,hs->n", keys, params["heads"]["score"][:, tokens[-1]])
    return jax.nn.softmax(params["out"] @ (jax.nn.softmax(scores) @ one_hot))


def heads_params(states, seed):
    normal = np.random.default_rng(seed).normal
    score = 2 * normal(size=(2, states, states))
    return {"lags": normal(size=(2, 3)), "heads": {"score": score}, "out": normal(size=(states, states))}
