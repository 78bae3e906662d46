"""The gradients of independent sequences, whose spread is the noise of SGD."""

from collections.abc import Callable, Iterator

import numpy as np

from dynamics._support import checks, parallel
from dynamics._support.arrays import Floats, Integers
from dynamics.data import sequences
from dynamics.data.averaging import Value
from dynamics.engines import costs
from dynamics.engines.base import OutOfReach
from dynamics.engines.monte_carlo import MAX_ENTRIES, MAX_LENGTH, sequences_fit
from dynamics.engines.reduced.network import Network
from dynamics.engines.task import Task

_CHUNK_ENTRIES = 2**20
_FEWEST, _MOST = 2**10, 2**17


class SequenceGradients:
    """Each sequence has its own kernel, chain and query. Its target is the true row or, if `sampled`, a token from it.

    Attributes:
        seconds: a rough cost of one sequence.
    """

    def __init__(self, task: Task, sampled: bool) -> None:
        self.task, self.sampled, problem = task, bool(sampled), task.problem
        if not sequences_fit(problem):
            raise OutOfReach(
                f"The noise is that of whole sequences, and the length is {problem.length:,}; "
                f"use T ≤ {MAX_LENGTH:,} with S·(T+1) ≤ {MAX_ENTRIES:,}."
            )
        length, self._every_position = int(problem.length), False
        self._gradients: Callable[[Floats, Integers, Floats], Floats] = self._tuned
        self.seconds = costs.convolution(problem.states, length, task.size - 2)
        if not task.reduced:
            from dynamics.engines.autodiff import Autodiff

            autodiff = Autodiff(task)
            self._gradients, self._every_position = autodiff.each_gradient, autodiff.every_position
            self.seconds = 2 * autodiff.seconds
        self.seconds += costs.chain_draw(problem.states, length)
        self.seconds += costs.kernel_draw(problem.contexts * problem.states, problem.acceptance)

    def _tuned(self, theta: Floats, tokens: Integers, targets: Floats) -> Floats:
        """For the paper's model, with nothing of size T×T."""
        assert self.task.reduced
        problem = self.task.problem
        network = Network(self.task.reduced, int(problem.length), theta)
        joint = np.zeros((len(tokens), 1, problem.states, problem.states))
        joint[np.arange(len(tokens)), :, tokens[:, -1]] = targets

        def work(first: int) -> Floats:
            part = slice(first, first + size)
            return network.gradient(tokens[part, None, :-1], joint[part], problem.eps)[1]

        size = network.at_once // 2 or 1
        return np.concatenate(list(parallel.ordered_map(work, range(0, len(tokens), size))))

    def affordable(self, seconds: float, extra: float = 0.0) -> int:
        """How many sequences fit in about `seconds`, if each costs `extra` more."""
        return costs.fitting(seconds, self.seconds + extra, _FEWEST, _MOST)

    def __call__(self, theta: Floats, count: int, seed: int) -> Iterator[Floats]:
        """The gradients of at least `count` sequences, in equal chunks (sequences, parameters)."""
        problem, rng = self.task.problem, np.random.default_rng(seed)
        count = checks.integer("samples", count, 2, max(_FEWEST, costs.LONGEST / self.seconds))
        widest = max(len(theta), problem.states * max(int(problem.length), problem.contexts))
        chunks = -(-count // max(2, _CHUNK_ENTRIES // widest))
        for _ in range(chunks):
            drawn = sequences.independent_sequences(
                problem, -(-count // chunks), rng, self._every_position, self.sampled
            )
            with np.errstate(all="ignore"):
                rows = self._gradients(theta[: self.task.size], drawn.tokens, drawn.targets)
            if not np.isfinite(rows).all():
                raise ValueError("A sequence's gradient has a NaN or an infinity; `estimate` here names the cause.")
            yield np.pad(rows, ((0, 0), (0, len(theta) - self.task.size)))


def covariance(chunks: Iterator[Floats], errors: bool) -> Value:
    """The covariance of the rows of `chunks`, with each entry's standard error if `errors`, and otherwise None."""
    count, centre = 0, None
    total = products = squares = np.zeros(1)
    for rows in chunks:
        centre = rows.mean(axis=0) if centre is None else centre
        rows = rows - centre
        count, total, products = count + len(rows), total + rows.sum(axis=0), products + rows.T @ rows
        if errors:
            rows *= rows
            squares = squares + rows.T @ rows
    stderr = np.sqrt(np.maximum(squares - products**2 / count, 0) / (count * (count - 1))) if errors else None
    return Value((products - np.outer(total, total) / count) / (count - 1), stderr)
