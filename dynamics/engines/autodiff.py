"""The loss and gradient of any JAX model on weighted sequences."""

import math
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from typing import Any, NamedTuple

import jax
import jax.extend
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from dynamics._support import parallel
from dynamics._support.arrays import Floats
from dynamics.engines import costs
from dynamics.engines.base import Detail, OutOfReach, Reading
from dynamics.engines.sample import Sample
from dynamics.engines.task import Scoring, Task

_CHUNK_ENTRIES = {"cpu": 2**22}
"""How many numbers a model may compute for one chunk of sequences, by device."""
_ACCELERATOR_ENTRIES = 2**28
MAX_ENTRIES = 2**31
"""The most that it may compute for one sequence."""
_SUM_TOLERANCE = 1e-5


class Shape(NamedTuple):
    """What tracing a model shows: whether it predicts at every position, and how many numbers it computes."""

    every_position: bool
    per_sequence: int
    shared: int


def _computed(jaxpr: Any) -> int:
    """The total size of the arrays that a traced function makes."""
    total = 0
    for equation in jaxpr.eqns:
        inner = sum(map(_computed, jax.extend.core.jaxprs_in_params(equation.params)))
        total += inner * equation.params.get("length", 1) or sum(
            getattr(out.aval, "size", 0) for out in equation.outvars
        )
    return total


@lru_cache(maxsize=256)
def shape_of(scoring: Scoring, states: int, length: int) -> Shape:
    """Trace the model, and refuse it if its output has a wrong shape."""

    def outputs(theta: Array, tokens: Array) -> Any:
        return jax.vmap(partial(scoring.model, scoring.layout.tree(theta)))(tokens)

    with jax.enable_x64(True):
        theta = jax.ShapeDtypeStruct((scoring.layout.size,), float)
        try:
            (one, result), (two, _) = (
                jax.make_jaxpr(outputs, return_shape=True)(theta, jax.ShapeDtypeStruct((count, length + 1), jnp.int32))
                for count in (1, 2)
            )
        except (jax.errors.JAXTypeError, jax.errors.JAXIndexError) as error:
            raise ValueError(
                "JAX cannot trace the model; use jax.numpy in place of NumPy, and jnp.where in place of `if` on tokens "
                f"or parameters. {str(error).splitlines()[0]}"
            ) from error
    shape = getattr(result, "shape", None)
    if shape is None or shape[1:] not in ((states,), (length + 1, states)):
        found = f"is a {type(result).__name__}" if shape is None else f"has shape {shape[1:]}"
        raise ValueError(
            f"The model's output {found}; return the law of the next token, ({states},), or one for every position, "
            f"({length + 1}, {states})."
        )
    each = max(_computed(two.jaxpr) - _computed(one.jaxpr), length + 1)
    return Shape(len(shape) == 3, each, max(_computed(one.jaxpr) - each, 0))


def _costs(
    scoring: Scoring, theta: Float[Array, " P"], tokens: Int[Array, "n T+1"], eps: float
) -> tuple[Float[Array, "n positions S"], tuple[Float[Array, "n positions S"], Float[Array, "n positions S"]]]:
    """The cost of each next token; and its log loss, with f."""
    outputs = jax.vmap(partial(scoring.model, scoring.layout.tree(theta)))(tokens.astype(jnp.int32)).astype(theta.dtype)
    outputs = outputs.reshape(len(tokens), -1, outputs.shape[-1])
    law = jax.nn.softmax(outputs) if scoring.logits else outputs
    logs = -jnp.log(law + eps)
    if scoring.loss is None:
        return logs, (logs, law)
    by_token = jax.vmap(scoring.loss, (None, 0))
    own = jax.vmap(jax.vmap(lambda output: by_token(output, jnp.arange(len(output)))))(outputs).astype(theta.dtype)
    if own.shape != outputs.shape:
        raise ValueError(f"The loss has shape {own.shape[3:]}; return one number for an output and a next token.")
    return own, (logs, law)


def weighted_loss(scoring: Scoring, theta: Array, tokens: Array, targets: Array, eps: float) -> Float[Array, ""]:
    """The loss summed over `tokens`, (n, T+1), with the weights `targets`, (n, positions, S). A pure JAX function."""
    return jnp.where(targets != 0, targets * _costs(scoring, theta, tokens, eps)[0], 0.0).sum()


@partial(jax.jit, static_argnums=(0, 1))
def _chunk(scoring: Scoring, apart: bool, theta: Array, tokens: Array, targets: Array, eps: float) -> tuple[Array, ...]:
    """For each set of `targets`, the loss and the log loss; their gradients, `apart` or as a mean; and f's extremes."""
    function: Any = partial(_costs, scoring, tokens=tokens, eps=eps)
    own, pullback, (logs, law) = jax.vjp(function, theta, has_aux=True)
    losses = jnp.stack([jnp.where(targets != 0, targets * part, 0.0).sum(axis=(1, 2, 3)) for part in (own, logs)], 1)
    gradients = jax.lax.map(pullback, targets)[0] if apart else pullback(targets.mean(axis=0))[0][None]
    totals = law.sum(axis=2).max(axis=1)
    return losses, gradients, jnp.where(jnp.isnan(totals), jnp.nan, law.min(axis=(1, 2))), totals


@partial(jax.jit, static_argnums=0)
def _curvature(scoring: Scoring, theta: Array, directions: Array, *data: Any) -> Array:
    _, product = jax.linearize(jax.grad(lambda theta: weighted_loss(scoring, theta, *data)), theta)
    return jax.lax.map(product, directions)


@partial(jax.jit, static_argnums=0)
def _each_gradient(scoring: Scoring, theta: Array, tokens: Array, targets: Array, eps: float) -> Array:
    gradient = jax.grad(partial(weighted_loss, scoring))
    return jax.vmap(gradient, (None, 0, 0, None))(theta, tokens[:, None], targets[:, None], eps)


def _require_laws(least: Floats, totals: Floats, tokens: np.ndarray) -> None:
    faults = {
        "a NaN or an infinity": (~np.isfinite(least + totals), "look for a softmax over nothing, or a division by 0"),
        "a negative probability": (least < 0, "return a law, or give logits=True"),
        "probabilities that sum to more than 1": (totals > 1 + _SUM_TOLERANCE, "normalise them, or give logits=True"),
    }
    for fault, (bad, remedy) in faults.items():
        if bad.any():
            shown = np.array2string(tokens[bad.argmax()], threshold=16, edgeitems=6)
            raise ValueError(f"The model gives {fault} on the tokens {shown}; {remedy}.")


class Autodiff:
    """Evaluates a task on samples, a chunk at a time, in float64 and on JAX's default device.

    Attributes:
        every_position: whether the model predicts at every position.
        seconds: a rough cost of one sequence.
        most: how many sequences it evaluates at a time.
    """

    def __init__(self, task: Task) -> None:
        self.scoring, self.eps = task.scoring, task.problem.eps
        self.every_position, each, shared = shape_of(task.scoring, task.problem.states, int(task.problem.length))
        if each + shared > MAX_ENTRIES:
            raise OutOfReach(
                f"The model computes {each + shared:.2g} numbers for one sequence, which is past {MAX_ENTRIES:.2g}; "
                "use a shorter length, or write it as a WindowModel."
            )
        room = _CHUNK_ENTRIES.get(jax.default_backend(), _ACCELERATOR_ENTRIES)
        self.most, self._entries = max(1, max(room, shared) // each), each + shared
        self.seconds = costs.autodiff(each + shared / max(1, max(_CHUNK_ENTRIES["cpu"], shared) // each))
        self.seconds += self.every_position * costs.every_position(task.problem.states, int(task.problem.length))

    def chunks(self, sample: Sample) -> Iterator[tuple[int, np.ndarray, Floats]]:
        """Each chunk's block, tokens and targets. All have one shape, so that they share compiled code."""
        size = math.ceil(sample.size / math.ceil(sample.size / self.most))
        for block, (tokens, targets) in enumerate(zip(sample.tokens, sample.targets, strict=True)):
            for first in range(0, len(tokens), size):
                part, weights = tokens[first : first + size], targets[:, first : first + size]
                if (missing := size - len(part)) > 0:
                    part = np.pad(part, ((0, missing), (0, 0)), mode="edge")
                    weights = np.pad(weights, ((0, 0), (0, missing), (0, 0), (0, 0)))
                yield block, part, weights

    def _map(self, function: Callable[..., Any], sample: Sample) -> Iterator[Any]:
        def work(chunk: tuple[int, np.ndarray, Floats]) -> Any:
            with jax.enable_x64(True):  # threads do not inherit it
                return function(*chunk)

        return parallel.ordered_map(work, self.chunks(sample))

    def __call__(self, theta: Floats, sample: Sample, detail: Detail) -> Reading:
        sets = len(sample.targets[0])
        apart = detail == Detail.ERRORS

        def work(block: int, tokens: np.ndarray, targets: Floats) -> tuple[int, Floats, Floats]:
            result = _chunk(self.scoring, apart and sets > 1, theta, tokens, targets, self.eps)
            losses, gradients, least, totals = map(np.asarray, result)
            _require_laws(least, totals, tokens)
            return block, losses, gradients

        losses = np.zeros((len(sample.tokens), sets, 2))
        gradients = np.zeros((len(losses), sets, len(theta)) if apart else (1, 1, len(theta)))
        for block, values, slopes in self._map(work, sample):
            losses[block] += values
            gradients[block * apart] += slopes if apart else slopes / len(losses)
        losses[..., 1] -= sample.entropy.reshape(-1, sets)
        return Reading(losses.reshape(-1, 2), gradients.reshape(-1, len(theta)))

    def curvature(self, theta: Floats, directions: Floats, sample: Sample, detail: Detail) -> Floats:
        """The Hessian times each of `directions`, (count, replicates, parameters), or only the replicates' mean."""
        apart = detail == Detail.ERRORS

        def work(block: int, tokens: np.ndarray, targets: Floats) -> tuple[int, Floats]:
            sets = targets if apart else [targets.mean(axis=0) / len(sample.tokens)]
            return block, np.stack(
                [_curvature(self.scoring, theta, directions, tokens, each, self.eps) for each in sets], 1
            )

        shape = (len(sample.tokens), len(sample.targets[0])) if apart else (1, 1)
        products = np.zeros((len(directions), *shape, len(theta)))
        for block, part in self._map(work, sample):
            products[:, block * apart] += part
        return products.reshape(len(directions), -1, len(theta))

    def each_gradient(self, theta: Floats, tokens: np.ndarray, targets: Floats) -> Floats:
        """The gradient of each sequence's weighted loss, (count, parameters)."""
        size = min(len(tokens), max(1, _CHUNK_ENTRIES["cpu"] // (self._entries + len(theta))))
        pieces = np.arange(math.ceil(len(tokens) / size) * size).reshape(-1, size) % len(tokens)
        with jax.enable_x64(True):
            rows = [np.asarray(_each_gradient(self.scoring, theta, tokens[i], targets[i], self.eps)) for i in pieces]
        return np.concatenate(rows)[: len(tokens)]
