"""Priors over transition kernels.

A kernel of order k on S tokens has shape (S^k, S). Row c is the law of the next token after the context c,
which is read as a base-S number with the oldest token most significant.
"""

import math
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from dynamics._support import checks
from dynamics._support.arrays import Floats
from dynamics.data import dirichlet
from dynamics.data.kernels import row_spread
from dynamics.data.rejection import Proposal, acceptance

Proposals = tuple[Floats, NDArray[np.bool_]]

MAX_ENTRIES = 2**20
"""The most entries in a random kernel."""


@runtime_checkable
class Prior(Proposal, Protocol):
    """A law over kernels, given as a map from uniform numbers so that Sobol points can drive it.

    Your own is any object with `states` (S), `order` (k), `dimension` and `transform(uniforms)`. That maps numbers in
    (0, 1), (count, dimension), to kernels (count, S^k, S) and a mask (count,) of the ones to keep.
    """


@dataclass(frozen=True)
class DirichletPrior:
    """Independent symmetric Dirichlet(α) rows. α = 1 is the paper's data.

    Args:
        states: the number of tokens, S.
        alpha: the concentration α.
        order: the Markov order k. Kernels have shape (S^k, S).
    """

    states: int
    alpha: float = 1.0
    order: int = 1

    def __post_init__(self) -> None:
        checks.whole_fields(self, states=(2, math.isqrt(MAX_ENTRIES)))
        checks.whole_fields(self, order=(1, int(math.log(MAX_ENTRIES + 0.5, self.states)) - 1))
        object.__setattr__(self, "alpha", checks.real("alpha", self.alpha, above=1e-6, below=1e9))

    @property
    def dimension(self) -> int:
        return self.states**self.order * (self.states - (self.alpha == 1))

    def transform(self, uniforms: Floats) -> Proposals:
        count, contexts = len(uniforms), self.states**self.order
        draws = uniforms.T.reshape(-1, contexts, count)
        entries = dirichlet.by_sticks(draws) if self.alpha == 1 else dirichlet.by_gammas(draws, (self.alpha,))
        return entries.T, np.ones(count, dtype=bool)


@dataclass(frozen=True)
class RegularPrior:
    """π = γ/S + (1-γ)·Dirichlet(α) rows, kept if the rows' mean squared distance from their mean is at least γ²/S².

    It meets Theorem 4's assumptions: positive transitions, non-degeneracy and a constant mean.

    Args:
        states: the number of tokens, S.
        gamma: γ, between 0 and 1.
        alpha: the concentration α.
        order: the Markov order k. Kernels have shape (S^k, S).
    """

    states: int
    gamma: float
    alpha: float = 1.0
    order: int = 1

    def __post_init__(self) -> None:
        object.__setattr__(self, "gamma", checks.real("gamma", self.gamma, above=0, below=1))
        rows = self._rows
        for name in ("states", "alpha", "order"):
            object.__setattr__(self, name, getattr(rows, name))
        acceptance(self)

    @property
    def _rows(self) -> DirichletPrior:
        return DirichletPrior(self.states, self.alpha, self.order)

    @property
    def dimension(self) -> int:
        return self._rows.dimension

    def transform(self, uniforms: Floats) -> Proposals:
        return self.from_rows(self._rows.transform(uniforms)[0])

    def from_rows(self, kernels: Floats) -> Proposals:
        """Make this prior's kernels of Dirichlet rows, in place."""
        kernels *= 1 - self.gamma
        kernels += self.gamma / self.states
        return kernels, row_spread(kernels) >= self.gamma
