"""The paper's model as a user would write it, so that no tuned path serves it."""

from collections.abc import Callable
from functools import cache
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

import dynamics


@cache
def predict(states: int, norm: bool) -> Callable[[Any, Array], Array]:
    """With one dense attention matrix, as in the baseline."""

    def law(params: Any, tokens: Array) -> Array:
        p, lags = params["p"], jnp.arange(len(tokens))[:, None] - jnp.arange(len(tokens))
        attention = jax.nn.softmax(p[lags.clip(0, len(p) - 1)], where=(lags >= 0) & (lags < len(p)))
        one_hot = jax.nn.one_hot(tokens, states, axis=0)
        if norm:
            averages = one_hot @ attention.T
            scores = averages[tokens[-1]] / jnp.linalg.norm(averages, axis=0)
        else:
            scores = one_hot[tokens[-1]] @ attention.T
        return one_hot @ jax.nn.softmax(params["a"] * scores)

    return law


@cache
def window_model(states: int, norm: bool, window: int = 1) -> "dynamics.WindowModel":
    """For a p with the lags 0..window."""

    def score(params: Any, tokens: Array, query: Array) -> Array:
        average = jax.nn.softmax(params["p"], where=tokens >= 0) @ jax.nn.one_hot(tokens, states)
        return params["a"] * average[query[0]] / (jnp.linalg.norm(average) if norm else 1)

    return dynamics.WindowModel(score, window)
