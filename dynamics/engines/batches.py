"""Minibatches of independent sequences and their gradients, for many runs at once."""

import math
from collections.abc import Sequence
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from dynamics._support import parallel
from dynamics._support.arrays import Floats, Integers
from dynamics.data.sequences import independent_sequences
from dynamics.engines import costs
from dynamics.engines.autodiff import Autodiff, weighted_loss
from dynamics.engines.base import OutOfReach
from dynamics.engines.monte_carlo import MAX_ENTRIES, MAX_LENGTH, sequences_fit
from dynamics.engines.reduced.minibatch import Minibatch
from dynamics.engines.task import Scoring, Task

_BLOCK_ENTRIES, _LONGEST_BLOCK = 2**17, 256
_WORTH_A_THREAD = 1e-3


@partial(jax.jit, static_argnums=(0, 1))
def _summed(scoring: Scoring, most: int, thetas: Array, tokens: Array, targets: Array, eps: float) -> Array:
    """Each run's gradient, summed over its batch, on at `most` so many sequences at a time."""
    gradient, size = jax.grad(partial(weighted_loss, scoring)), tokens.shape[1]
    pieces = math.ceil(size / most)
    each = math.ceil(size / pieces)
    index = np.arange(pieces * each).reshape(pieces, each)

    def of_run(run: tuple[Array, Array, Array]) -> Array:
        theta, own, weights = run
        if pieces == 1:
            return gradient(theta, own, weights, eps)
        parts = own[index % size], weights[index % size] * (index < size)[..., None, None]
        return jax.lax.scan(lambda total, part: (total + gradient(theta, *part, eps), None), 0 * theta, parts)[0]

    if most >= size * len(thetas):
        return jax.vmap(of_run)((thetas, tokens, targets))
    return jax.lax.map(of_run, (thetas, tokens, targets))


class Batches:
    """Batches of `size` sequences, each with a kernel, a chain and a query of its own.

    Args:
        sampled: whether a target is a token from the true row, and not the row.
        wanted: the indices in θ whose gradient will be used.

    Attributes:
        seconds: a rough cost of drawing one batch and taking its gradient.
    """

    def __init__(self, task: Task, size: int, sampled: bool, wanted: Integers) -> None:
        self.task, self.size, self.sampled = task, size, sampled
        problem, states = task.problem, task.problem.states
        if not sequences_fit(problem):
            raise OutOfReach(
                f"A batch holds whole sequences, so it needs T ≤ {MAX_LENGTH:,} and S·(T+1) ≤ {MAX_ENTRIES:,}; "
                "use a shorter length, or leave the batch out."
            )
        length = int(problem.length)
        self._evaluator = Minibatch(task, size, bool(wanted.any())) if task.reduced else Autodiff(task)
        self.every_position = isinstance(self._evaluator, Autodiff) and self._evaluator.every_position
        entries = size * ((length + 1) * (1 + states * self.every_position) + states * problem.contexts)
        if entries > 2 * MAX_ENTRIES:
            raise OutOfReach(f"A batch of {size:,} would hold {entries:.2g} numbers; use a smaller one.")
        self._steps = min(max(_BLOCK_ENTRIES // entries, 1), _LONGEST_BLOCK)
        drawing = costs.chain_draw(states, length) + costs.kernel_draw(problem.prior.dimension, problem.acceptance)
        self.seconds = size * drawing + self._evaluator.seconds * (1 if task.reduced else size)
        self._blocks: dict[tuple[int, ...], tuple[int, Integers, Floats]] = {}

    def _block(self, stream: tuple[int, ...], number: int) -> tuple[Integers, Floats]:
        """The batches of several steps in a row, which are cheaper to draw together."""
        if stream not in self._blocks or self._blocks[stream][0] != number:
            rng, shape = np.random.default_rng([*stream, number]), (self._steps, self.size)
            drawn = independent_sequences(self.task.problem, math.prod(shape), rng, self.every_position, self.sampled)
            self._blocks[stream] = (
                number,
                drawn.tokens.reshape(*shape, -1),
                drawn.targets.reshape(*shape, *drawn.targets.shape[1:]),
            )
        return self._blocks[stream][1:]

    def draw(
        self, streams: Sequence[tuple[int, ...]], step: int
    ) -> tuple[Int[np.ndarray, "runs size T+1"], Float[np.ndarray, "runs size positions S"]]:
        """The tokens and targets of each run's batch. They depend only on its stream of seeds and on the `step`."""
        number, place = divmod(step, self._steps)
        blocks = [self._block(stream, number) for stream in streams]
        return np.array([tokens[place] for tokens, _ in blocks]), np.array([targets[place] for _, targets in blocks])

    def loss(self, theta: Array, tokens: Array, targets: Array) -> Float[Array, ""]:
        """One batch's mean loss, by the model's JAX definition."""
        return weighted_loss(self.task.scoring, theta, tokens, jnp.asarray(targets), self.task.problem.eps) / self.size

    def gradients(
        self, thetas: Float[np.ndarray, "runs P"], tokens: Integers, targets: Floats
    ) -> Float[np.ndarray, "runs P"]:
        """The mean gradient of each run's batch, as `draw` gives them, at that run's parameters."""
        evaluator = self._evaluator
        if isinstance(evaluator, Autodiff):
            with jax.enable_x64(True):
                sums = _summed(self.task.scoring, evaluator.most, thetas, tokens, targets, self.task.problem.eps)
                return np.asarray(sums) / self.size
        workers = min(parallel.threads(), len(thetas), int(len(thetas) * evaluator.seconds / _WORTH_A_THREAD))
        if workers < 2:
            return evaluator(thetas, tokens, targets) / self.size
        parts = zip(*(np.array_split(whole, workers) for whole in (thetas, tokens, targets)), strict=True)
        return np.concatenate(list(parallel.ordered_map(lambda part: evaluator(*part), parts))) / self.size
