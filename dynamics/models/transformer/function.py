"""The forward pass as a pure JAX function of the weights."""

import math
from collections.abc import Callable, Mapping
from functools import cache

import jax
import jax.numpy as jnp

from dynamics.models.transformer.architecture import Architecture
from dynamics.models.transformer.forward import Array, Pass

Predict = Callable[[Mapping[str, Array], Array], Array]

_BLOCK = 64


def logits(architecture: Architecture, weights: Mapping[str, Array], tokens: Array, last: int) -> Array:
    """From tokens (count, n), the logits at the `last` final positions, (count, last, outputs)."""
    size = tokens.shape[1]
    block = math.ceil(size / min(max(round(size / _BLOCK), 1), 4))  # blocks are unrolled, so few of them
    return Pass(architecture, weights, jnp, block, jnp.exp, jax.lax.stop_gradient).run(tokens, last)[0]


@cache
def of(architecture: Architecture, last_only: bool) -> Predict:
    """See `Transformer.function`. Equal arguments give the same object, so JAX compiles it once."""
    readout = jax.nn.relu if architecture.readout == "relu" else jax.nn.softmax
    position = () if architecture.fields == 1 else (architecture.fields,)

    def predict(weights: Mapping[str, Array], tokens: Array) -> Array:
        tokens = jnp.asarray(tokens)
        if not tokens.ndim or tokens.shape[1:] != position or not 1 <= len(tokens) <= architecture.length + 1:
            raise ValueError(
                f"tokens has shape {tokens.shape}, and this model reads one sequence of shape at most "
                f"{(architecture.length + 1, *position)}; use jax.vmap for several, or build it with a greater length."
            )
        arrays = {name: jnp.asarray(array) for name, array in weights.items()}
        with jax.default_matmul_precision("highest"):
            outputs = readout(logits(architecture, arrays, tokens[None], 1 if last_only else len(tokens))[0])
        return outputs[0] if last_only else outputs

    return predict
