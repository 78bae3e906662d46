"""The pure training step: AdamW on the log loss, in float32. It draws no random numbers and keeps no state."""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from dynamics._support import checks, parallel
from dynamics.models.transformer import function
from dynamics.models.transformer.architecture import Architecture
from dynamics.models.transformer.forward import Array
from dynamics.models.transformer.model import Transformer
from dynamics.models.transformer.tasks import Batch

_RISE, _FALL = optax.linear_schedule(0.0, 1.0, 1), optax.cosine_decay_schedule(1.0, 1)
"""Over a span of 1, because Optax needs a schedule's length at compile time."""


class Optimiser(NamedTuple):
    """AdamW with β = (0.9, 0.95) and a linear warm-up, then a cosine decay to 0. Changing it recompiles nothing.

    Attributes:
        steps: the length of the schedule.
        rate: the peak learning rate.
        decay: the weight decay, on every weight.
        warmup: the fraction of the steps that the rate rises for.
        clip: the largest norm of a gradient.
    """

    steps: int
    rate: float = 2e-3
    decay: float = 1e-3
    warmup: float = 0.02
    clip: float = 1.0

    def transform(self) -> optax.GradientTransformation:
        """The Optax optimiser: clipping, then AdamW on this schedule."""

        def schedule(step: Array) -> Array:
            done = (step + 0.5) / self.steps
            return self.rate * jnp.minimum(_RISE(done / self.warmup), _FALL(done))

        adamw = optax.adamw(schedule, b2=0.95, weight_decay=self.decay)
        return optax.chain(optax.clip_by_global_norm(self.clip), adamw)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class State:
    """All that training carries from step to step.

    Attributes:
        vector: the weights end to end, (parameters,) in float32, so that the optimiser is a few operations in all.
        moments: Optax's state.
    """

    vector: Array
    moments: Any

    def model(self, architecture: Architecture) -> Transformer:
        """The `Transformer` that has these weights, given the `architecture` that they were trained in."""
        return Transformer(architecture, _unpack(architecture, np.asarray(self.vector), np))

    def arrays(self) -> list[np.ndarray]:
        """The state's leaves as NumPy arrays, for a checkpoint."""
        return [np.asarray(leaf) for leaf in jax.tree.leaves(self)]

    def restored(self, arrays: list[np.ndarray]) -> "State":
        """A state like this one that holds `arrays`, which `State.arrays` gave."""
        if [(a.shape, a.dtype) for a in arrays] != [(a.shape, a.dtype) for a in self.arrays()]:
            raise ValueError("its arrays do not fit this model")
        return jax.tree.unflatten(jax.tree.structure(self), [jnp.asarray(array) for array in arrays])


def _unpack(architecture: Architecture, vector: Array, xp: Any) -> dict[str, Array]:
    shapes = architecture.shapes
    parts = xp.split(vector, np.cumsum([math.prod(shape) for shape in shapes.values()])[:-1])
    return {name: part.reshape(shape) for (name, shape), part in zip(shapes.items(), parts, strict=True)}


def start(model: Transformer) -> State:
    """The state before the first step.

    Args:
        model: the initial weights. Its read-out must be the softmax.

    Returns:
        Those weights in float32, and AdamW's moments at 0. It is a pytree.
    """
    checks.choice("The read-out of a model to train", model.architecture.readout, ("softmax",))
    vector = np.concatenate([model.weights[name].ravel() for name in model.architecture.shapes], dtype=np.float32)
    return State(jnp.asarray(vector), jax.jit(Optimiser(1).transform().init)(vector))


def loss(architecture: Architecture, vector: Array, batch: Batch) -> Array:
    """The mean cross-entropy, in nats, over the positions that have targets."""
    logits = function.logits(architecture, _unpack(architecture, vector, jnp), batch.tokens, batch.targets.shape[1])
    if batch.targets.ndim == 2:
        return optax.softmax_cross_entropy_with_integer_labels(logits, batch.targets).mean()
    return optax.softmax_cross_entropy(logits, batch.targets).mean()


@partial(jax.jit, static_argnums=0)
def _gradient(architecture: Architecture, vector: Array, batch: Batch, share: float) -> tuple[Array, Array]:
    with jax.default_matmul_precision("float32"):
        return jax.value_and_grad(lambda weights: share * loss(architecture, weights, batch))(vector)


@jax.jit
def _update(optimiser: Optimiser, state: State, parts: list[tuple[Array, Array]]) -> tuple[State, Array]:
    value, gradient = map(sum, zip(*parts, strict=True))
    updates, moments = optimiser.transform().update(gradient, state.moments, state.vector)
    return State(state.vector + updates.astype(state.vector.dtype), moments), value


@cache
def _second_thread() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(1)


def advance(architecture: Architecture, optimiser: Optimiser, state: State, batch: Batch) -> tuple[State, Array]:
    """The state after one step on `batch`, which works inside `jax.jit`, `jax.vmap` and `jax.lax.scan` too.

    XLA runs operations this small on one core, so the batch's two halves go to two threads, unless it is being
    traced. It is halved on one thread too, which keeps the result the same.

    Args:
        architecture: the model's shape; a static argument under `jax.jit`.
        optimiser: AdamW's settings.
        state: from `start`, or from the last step.
        batch: tokens (count, n), and targets for the last m positions, (count, m, outputs) or (count, m).

    Returns:
        The new state, and the batch's mean loss in nats before the step, a JAX scalar.
    """
    count = len(batch.tokens)
    targets = batch.targets.astype(np.int32 if batch.targets.ndim == 2 else np.float32)

    def part(rows: slice) -> tuple[Array, Array]:
        half = Batch(batch.tokens[rows].astype(np.int32), targets[rows])
        return jax.block_until_ready(_gradient(architecture, state.vector, half, len(half.tokens) / count))

    first, second = slice(count // 2), slice(count // 2, count)
    traced = any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves((state, batch)))  # tied to its thread
    if count == 1:
        parts = [part(second)]
    elif traced or parallel.threads() == 1:
        parts = [part(first), part(second)]
    else:
        pending = _second_thread().submit(part, second)
        parts = [part(first), pending.result()]
    return _update(optimiser, state, parts)
