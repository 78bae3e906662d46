"""Importance sampling of the kernels near the edge of the simplex.

Under Dirichlet rows a few kernels have a rare context, or hardly mix, and their loss is thousands of times the typical
one. A plain sample usually has none of them. It is then too low, and its error bar too small to show that.
"""

from functools import lru_cache

import numpy as np

from dynamics._support.arrays import Floats
from dynamics.data import dirichlet, windows
from dynamics.data.priors import DirichletPrior, Prior, RegularPrior
from dynamics.data.problem import Problem

_SMALLEST_ALPHA, _LIGHT_TAIL, _SAFE_GAMMA, _MOST_CONTEXTS = 0.03, 4.0, 0.1, 32
_DEPTH = 8.0
"""About -log of the probability of the rarest kernels that matter."""


class EdgeHeavy:
    """A mixture that draws half its rows as `prior` does, and gives the others a smaller α on some entries.

    Those entries are the ways into one context, the ways out of one, or all of them. In place of a mask, `transform`
    gives each kernel's weight: the chance that it came from the first half.
    """

    def __init__(self, prior: DirichletPrior | RegularPrior) -> None:
        from scipy.special import gammaln

        self.prior, self.states, self.order = prior, prior.states, prior.order
        contexts = self.states**self.order
        self.dimension = 1 + contexts * self.states
        each, source = np.arange(contexts)[:, None, None], np.arange(contexts)[:, None]
        target = windows.following(np.arange(contexts), self.states, contexts)
        cuts = [(target == each) & (source != each), (source == each) & (target != each)]
        masks = np.concatenate([np.zeros_like(cuts[0][:1]), np.ones_like(cuts[0][:1]), *cuts])
        sizes = masks.sum(axis=(1, 2), keepdims=True)
        smaller = np.maximum(prior.alpha * sizes / (sizes + _DEPTH), _SMALLEST_ALPHA)
        alphas = np.where(masks, smaller, prior.alpha)  # part of the mixture, context, token
        levels, which = np.unique(alphas, return_inverse=True)
        self.levels, self.which = tuple(levels.tolist()), which.reshape(alphas.shape).T.copy()
        self.exponents = alphas.swapaxes(1, 2).reshape(len(alphas), -1)
        self.shares = np.array([1 / 2, 1 / 6, *[1 / (6 * contexts)] * (2 * contexts)])
        self.log_scales = np.log(self.shares) + (gammaln(alphas.sum(2)) - gammaln(alphas).sum(2)).sum(1)

    def transform(self, uniforms: Floats) -> tuple[Floats, Floats]:
        from scipy.special import softmax

        part = np.searchsorted(self.shares.cumsum()[:-1], uniforms[:, 0])
        draws = uniforms.T[1:].reshape(self.states, -1, len(part))
        rows = dirichlet.by_gammas(draws, self.levels, self.which.take(part, axis=2))
        densities = self.log_scales[:, None] + self.exponents @ np.log(rows).reshape(-1, len(part))
        kernels, keep = self.prior.from_rows(rows.T) if isinstance(self.prior, RegularPrior) else (rows.T, True)
        return kernels, keep * softmax(densities, axis=0)[0]


_edge_heavy = lru_cache(maxsize=16)(EdgeHeavy)


def proposal(problem: Problem) -> Prior | EdgeHeavy:
    """What to draw from for a loss that grows like 1/μ(s), where P(μ(s) < x) falls like x^((S-1)α).

    The chain's query asks for a context only as often as it occurs, which cancels that growth. At T = ∞ its loss is
    then smooth, and plain Sobol points are far better. At finite T, the chains that hardly mix are left.
    """
    prior = problem.prior
    if not isinstance(prior, DirichletPrior | RegularPrior) or getattr(prior, "gamma", 0) >= _SAFE_GAMMA:
        return prior
    heavy = _SMALLEST_ALPHA < prior.alpha <= _LIGHT_TAIL / (prior.states - 1)
    smooth = problem.query == "chain" and problem.infinite
    return _edge_heavy(prior) if heavy and not smooth and problem.contexts <= _MOST_CONTEXTS else prior
