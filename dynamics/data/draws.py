"""Kernels for an average over a prior, in independent replicates whose spread is the error bar."""

import itertools
import math
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dynamics._support.arrays import Floats, Integers, batch_last
from dynamics.data import importance, rejection, screening
from dynamics.data.finite import FinitePrior
from dynamics.data.priors import DirichletPrior, RegularPrior
from dynamics.data.problem import Problem

REPLICATES = 32
"""The fewest replicates, if there are that many draws. There are always fewer than twice as many."""
_SOBOL_DIMENSIONS = 21201
_SMALLEST_POOL = 2**11


class Kernels(NamedTuple):
    """Some kernels, (contexts, S, count); the replicate of each, in rising order; and its weight."""

    kernels: Floats
    labels: Integers
    weights: Floats

    def take(self, index: slice | np.ndarray) -> "Kernels":
        """Those at `index`."""
        return Kernels(np.ascontiguousarray(self.kernels[..., index]), self.labels[index], self.weights[index])


Chunk = Callable[[], Kernels]


class Draws:
    """About `count` kernels from the problem's prior. A replicate's estimate is its weighted mean.

    A replicate is one Sobol net under a random digital shift, less the points that the prior rejects. The shift is
    itself an accepted point. That draws each net with probability proportional to its accepted points, which
    makes their mean exactly unbiased, where an unconditioned ratio would not be. Importance weights act as chances
    of acceptance for the shift, so the same holds for their weighted mean.

    A finite prior is listed whole, once, with no error. If the values to be averaged are `noisy`, it is listed whole
    in every replicate where `count` allows, and is sampled like any other prior where not.

    Args:
        replicates: the exact number of replicates, to pair these draws with others.
        edges: whether the values grow near the edge of the simplex, so that such kernels should be drawn more often.
    """

    def __init__(
        self,
        problem: Problem,
        count: int,
        rng: np.random.Generator,
        noisy: bool = False,
        replicates: int | None = None,
        edges: bool = False,
    ) -> None:
        prior, fewest = problem.prior, replicates or REPLICATES
        self.prior = importance.proposal(problem) if edges else prior
        self.listed = prior if isinstance(prior, FinitePrior) else None
        self._screened: Kernels | None = None
        if self.listed and not noisy:
            self.replicates, self.points, self.count = 1, len(self.listed.kernels), len(self.listed.kernels)
            return
        if self.listed and len(self.listed.kernels) * fewest > count:
            self.listed = None
        unit, kept = len(self.listed.kernels) if self.listed else 1, problem.acceptance
        self.points = unit << max(0, math.floor(math.log2(count / (kept * unit * fewest)) + 0.25))
        each = max(1.0, kept * self.points)
        self.replicates = replicates or min(count, 2 * REPLICATES - 1, max(REPLICATES, round(count / each)))
        self.count = round(self.replicates * each)
        if self.listed:
            return
        if edges and _has_rare_kernels(problem):
            self._screened = _screened(problem, round(each), self.replicates, int(rng.integers(2**62)))
        else:
            self.shifts = rejection.accepted_points(self.prior, self.replicates, rng)[0].T

    def _listed(self, listed: FinitePrior, start: int, stop: int) -> Kernels:
        index = np.arange(start, stop)
        which = index % len(listed.kernels)
        return Kernels(
            batch_last(listed.kernels[which]), index // self.points, len(listed.kernels) * listed.weights[which]
        )

    def _shifted(self, net: NDArray[np.int64], first: int, stop: int) -> Kernels:
        bits = (net[:, None, :] ^ self.shifts[:, first:stop, None]).reshape(len(net), -1)
        kernels, weights = rejection.propose(self.prior, bits.T)
        keep = weights > 0
        labels = np.repeat(np.arange(first, stop), net.shape[1])
        kernels = np.compress(keep, np.moveaxis(kernels, 0, -1), axis=-1)
        return Kernels(kernels, labels[keep], weights[keep].astype(float))

    def _net(self, size: int) -> Iterator[NDArray[np.int64]]:
        """The net in pieces (dimension, size), where `size` is a power of 2."""
        from scipy.stats import qmc

        dimension = self.prior.dimension
        sobol = qmc.Sobol(min(dimension, _SOBOL_DIMENSIONS), scramble=False)
        columns = np.arange(dimension) % sobol.d
        for _ in range(self.points // size):
            yield (sobol.random(size).T[columns] * 2.0**52).astype(np.int64)

    def chunks(self, size: int) -> Iterator[Chunk]:
        """The draws, at most `size` kernels at a time. The work is put off so that threads can share it."""
        size = max(1, min(size, 2**20 // self.prior.states ** (self.prior.order + 1)))
        if self.listed:
            total = self.replicates * self.points
            for start in range(0, total, size):
                yield partial(self._listed, self.listed, start, min(start + size, total))
        elif self._screened:
            for start in range(0, len(self._screened.labels), size):
                yield partial(self._screened.take, slice(start, start + size))
        else:
            piece = min(self.points, 1 << (size.bit_length() - 1))
            bounds = [*range(0, self.replicates, size // piece), self.replicates]
            for net in self._net(piece):
                for first, stop in itertools.pairwise(bounds):
                    yield partial(self._shifted, net, first, stop)

    def whole(self) -> Kernels:
        """All the draws at once, with weights that sum to 1 in each replicate."""
        parts = zip(*(chunk() for chunk in self.chunks(2**20)), strict=True)
        drawn = Kernels(*(np.concatenate(part, axis=-1) for part in parts))
        if (np.diff(drawn.labels) < 0).any():
            drawn = drawn.take(np.argsort(drawn.labels, kind="stable"))
        return drawn._replace(weights=drawn.weights / np.bincount(drawn.labels, drawn.weights)[drawn.labels])


def _pool(problem: Problem, fewest: int, replicates: int, rng: np.random.Generator) -> tuple[Kernels, Floats]:
    """Kernels to screen, and their scores."""
    count = max(screening.pool_size(problem.contexts, problem.states), fewest)
    if isinstance(problem.prior, FinitePrior):  # a list is its own pool, in every replicate
        count = min(count, len(problem.prior.kernels) * replicates)
    pool = Draws(problem, count, rng, noisy=True, replicates=replicates).whole()
    parts = np.array_split(pool.kernels, 1 + pool.kernels.size // 2**16, axis=-1)
    return pool, np.concatenate([screening.difficulty(part, problem.length) for part in parts if part.size])


@lru_cache(maxsize=64)
def _has_rare_kernels(problem: Problem) -> bool:
    """Whether screening pays. Dirichlet rows have `importance`, which reaches kernels far rarer than a pool holds."""
    small = screening.pool_size(problem.contexts, problem.states) < _SMALLEST_POOL
    if small or isinstance(problem.prior, DirichletPrior | RegularPrior):
        return False
    return screening.has_outliers(_pool(problem, 0, 1, np.random.default_rng(0))[1])


def has_edges(problem: Problem) -> bool:
    """Whether rare kernels of a sampled prior can carry much of the loss, so that `Draws` seeks them out if asked."""
    listed = isinstance(problem.prior, FinitePrior)
    return not listed and (importance.proposal(problem) is not problem.prior or _has_rare_kernels(problem))


@lru_cache(maxsize=8)
def _screened(problem: Problem, each: int, replicates: int, seed: int) -> Kernels:
    """About `each` kernels for each replicate, from a pool of its own."""
    rng = np.random.default_rng(seed)
    pool, scores = _pool(problem, each * replicates, replicates, rng)
    chosen, weights = [], []
    for first, stop in itertools.pairwise(np.searchsorted(pool.labels, np.arange(replicates + 1))):
        index, shares = screening.select(scores[first:stop], pool.weights[first:stop], each, rng)
        chosen.append(first + index)
        weights.append(shares)
    return pool.take(np.concatenate(chosen))._replace(weights=np.concatenate(weights))
