"""A prior that lists its kernels."""

import numpy as np
from numpy.typing import ArrayLike

from dynamics._support.arrays import Floats
from dynamics.data.kernels import stochastic
from dynamics.data.priors import Proposals


class FinitePrior:
    """Equally weighted kernels, given as one (S^k, S) kernel or a stack. Averages over it are exact sums."""

    dimension = 1

    def __init__(self, kernels: ArrayLike) -> None:
        self.kernels, self.order = stochastic(kernels)
        self.kernels.flags.writeable = False
        self.states = self.kernels.shape[2]
        self.weights = np.full(len(self.kernels), 1 / len(self.kernels))

    def __repr__(self) -> str:
        return f"FinitePrior({len(self.kernels)} kernels, states={self.states}, order={self.order})"

    def transform(self, uniforms: Floats) -> Proposals:
        count = len(self.kernels)
        index = np.minimum((uniforms[:, 0] * count).astype(np.intp), count - 1)
        return self.kernels[index], np.ones(len(index), dtype=bool)
