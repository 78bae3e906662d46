"""Kernels for an average over a prior, in independent replicates whose spread is the error bar."""

import itertools
import math
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from numpy.typing import NDArray

from dynamics._support.arrays import Floats, Integers, batch_last
from dynamics.data import importance, rejection
from dynamics.data.finite import FinitePrior
from dynamics.data.problem import Problem

REPLICATES = 32
"""The fewest replicates, if there are that many draws. There are always fewer than twice as many."""
_SOBOL_DIMENSIONS = 21201

Chunk = Callable[[], tuple[Floats, Integers, Floats]]
"""Makes some kernels, (contexts, S, count), the replicate of each, in rising order, and its weight."""


class Draws:
    """About `count` kernels from the problem's prior.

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
        prior = problem.prior
        self.prior = importance.proposal(problem) if edges else prior
        self.listed: Floats | None = None
        if isinstance(prior, FinitePrior) and (not noisy or len(prior.kernels) * REPLICATES <= count):
            self.listed = prior.kernels
        if self.listed is not None and not noisy:
            self.replicates, self.points, self.count = 1, len(self.listed), len(self.listed)
            return
        unit = 1 if self.listed is None else len(self.listed)
        kept = problem.acceptance
        doublings = max(0, math.floor(math.log2(count / (kept * unit * (replicates or REPLICATES))) + 0.25))
        self.points = unit << doublings
        each = max(1.0, kept * self.points)
        self.replicates = replicates or min(count, 2 * REPLICATES - 1, max(REPLICATES, round(count / each)))
        self.count = round(self.replicates * each)
        if self.listed is None:
            self.shifts = rejection.accepted_points(self.prior, self.replicates, rng)[0].T

    def _listed(self, listed: Floats, start: int, stop: int) -> tuple[Floats, Integers, Floats]:
        index = np.arange(start, stop)
        return batch_last(listed[index % len(listed)]), index // self.points, np.ones(len(index))

    def _shifted(self, net: NDArray[np.int64], first: int, stop: int) -> tuple[Floats, Integers, Floats]:
        bits = (net[:, None, :] ^ self.shifts[:, first:stop, None]).reshape(len(net), -1)
        kernels, weights = self.prior.transform(rejection.uniforms_from(bits).T)
        keep = weights > 0
        labels = np.repeat(np.arange(first, stop), net.shape[1])
        return np.compress(keep, np.moveaxis(kernels, 0, -1), axis=-1), labels[keep], weights[keep].astype(float)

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
        if self.listed is not None:
            total = self.replicates * self.points
            for start in range(0, total, size):
                yield partial(self._listed, self.listed, start, min(start + size, total))
            return
        piece = min(self.points, 1 << (size.bit_length() - 1))
        bounds = [*range(0, self.replicates, size // piece), self.replicates]
        for net in self._net(piece):
            for first, stop in itertools.pairwise(bounds):
                yield partial(self._shifted, net, first, stop)
