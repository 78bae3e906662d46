"""An engine's loss as a function that JAX can trace, compile and differentiate."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from dynamics._support.arrays import Floats
from dynamics._support.differences import slopes
from dynamics._support.layout import Layout, Params
from dynamics.engines import scores
from dynamics.engines.autodiff import weighted_loss
from dynamics.engines.base import Detail, Engine
from dynamics.engines.monte_carlo import MonteCarlo
from dynamics.engines.task import Scoring
from dynamics.engines.transfer import Transfer
from dynamics.engines.weighing import Weighing


def _on_host(engine: Engine, function: Callable[[Floats], tuple[float, Floats]]) -> Callable[[Array], Array]:
    """A NumPy function that returns a value and its gradient, as a JAX one that can be differentiated twice."""

    def flat(point: Any) -> Floats:
        with np.errstate(all="ignore"):
            return np.append(*function(np.asarray(point, dtype=float)))

    def curvature(point: Any) -> Floats:
        with engine.anchored(point):
            return slopes(flat, point, np.eye(point.size)).T

    def called(host: Callable[[Any], Floats], point: Array, *shape: int) -> Array:
        def work(point: Any) -> np.ndarray:  # as pairs of 32-bit words, which survive whatever precision JAX is in
            return np.ascontiguousarray(host(np.asarray(point).view(dtype).astype(float).ravel()), dtype).view(
                np.uint32
            )

        dtype, words = point.dtype, point.dtype.itemsize // 4
        given = jax.lax.bitcast_convert_type(point, jnp.uint32).ravel()
        result = jax.ShapeDtypeStruct((*shape[:-1], shape[-1] * words), jnp.uint32)
        raw = jax.pure_callback(work, result, given, vmap_method="sequential")
        return jax.lax.bitcast_convert_type(raw.reshape(*shape, words) if words > 1 else raw, dtype)

    @jax.custom_jvp
    def both(point: Array) -> Array:
        return called(flat, point, 1 + point.size)

    both.defjvps(lambda tangent, _, point: called(curvature, point, 1 + point.size, point.size) @ tangent)

    @jax.custom_jvp
    def value(point: Array) -> Array:
        return both(point)[0]

    @value.defjvp
    def _(points: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
        result = both(*points)
        return result[0], result[1:] @ tangents[0]

    return value


@partial(jax.jit, static_argnums=0)
def _summed(scoring: Scoring, theta: Array, tokens: Array, targets: Array, eps: float) -> Array:
    chunk = jax.checkpoint(lambda data: weighted_loss(scoring, theta, data[0], data[1], eps))  # to bound memory
    return jax.lax.map(chunk, (tokens, targets)).sum()


def _function(engine: Engine, seed: int) -> Callable[[Array], Array]:
    """The loss of θ. NumPy's part never calls JAX, which could deadlock inside compiled code."""
    task = engine.task
    if task.reduced:

        def read(theta: Floats) -> tuple[float, Floats]:
            losses, gradients = engine.read(theta, seed, Detail.LOSSES)
            return losses[:, 0].mean(), gradients.mean(axis=0)

        return lambda theta: _on_host(engine, read)(theta[: task.size])
    if isinstance(engine, Transfer):
        keys, queries = scores.arguments(task, engine.span, not task.problem.infinite)

        def average(logits: Floats) -> tuple[float, Floats]:
            row = engine.average(scores.Scores(logits.reshape(len(queries), *keys.shape[:-1]), None), seed).mean(axis=0)
            return row[0], row[2:]

        return lambda theta: _on_host(engine, average)(scores.traced_logits(task.scoring, theta, keys, queries).ravel())
    weighing = engine if isinstance(engine, Weighing) else MonteCarlo(task, None)
    parts = [
        (tokens, targets.mean(axis=0) / (len(sample.tokens) * weighing.rounds))
        for sample in weighing.samples_of(seed)
        for _, tokens, targets in weighing.autodiff.chunks(sample)
    ]
    tokens, targets = map(np.array, zip(*parts, strict=True))
    return lambda theta: _summed(task.scoring, theta, tokens, targets, task.problem.eps)


def loss(
    engine: Engine, seed: int, layout: Layout, penalty: Callable[[Params], Any] | None, params: Params
) -> Float[Array, ""]:
    """The loss at `params`, which may be traced. It is computed in float64 and returned in the caller's precision."""
    function, outer = _function(engine, seed), jnp.result_type(float)

    def total(theta: Array) -> Array:
        return function(theta) + (penalty(layout.tree(theta)) if penalty else 0.0)

    if outer == jnp.float64:
        return total(layout.vector(params, jnp))
    if not any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(params)):
        with jax.enable_x64(True):
            return total(layout.vector(params, jnp))

    def in_float64(inner: Callable[[Array], Array]) -> Callable[[Array], Array]:
        """JAX differentiates after the precision is restored, so the derivative too is taken inside."""

        @jax.custom_jvp
        def narrow(theta: Array) -> Array:
            with jax.enable_x64(True):
                return inner(theta.astype(float)).astype(outer)

        narrow.defjvps(lambda tangent, _, theta: in_float64(jax.jacrev(inner))(theta) @ tangent)
        return narrow

    return in_float64(total)(layout.vector(params, jnp))
