"""What is to be learnt: a prior, a length, and the conventions for the first and last token."""

import math
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from dynamics._support import checks
from dynamics._support.arrays import Floats, batch_last
from dynamics.data import chains, graphs, priors, rejection, windows
from dynamics.data.finite import FinitePrior

MAX_LENGTH = 10**10
MAX_CONTEXTS = 1024
"""The most contexts for which a stationary law is computed."""
_SMALLEST_ALPHA = 0.02

Query = Literal["uniform", "chain"]
Start = Literal["uniform", "stationary"]


class Problem:
    """The population loss L = -E Σ_s' π(s'|context) log(f(s') + ε) on sequences x_0..x_T.

    Args:
        prior: the law of the kernel π.
        length: T, or `math.inf`.
        query: the law of x_T. "uniform" is independent of the rest and "chain" follows π. The default is
            "uniform" at order 1 and "chain" above.
        start: the law of the first context, "uniform" or "stationary".
        eps: ε. The default is 1/(T+1), which is 0 at T = ∞.
        parents: a causal graph in place of the chain: for each of positions 0..T-1, the earlier position that it
            follows, or -1 for a root, which has the law of `start`. It needs order 1 and the uniform query.

    Example:
        >>> import dynamics
        >>> dynamics.Problem(dynamics.DirichletPrior(states=2), length=99, query="chain").eps
        0.01
    """

    def __init__(
        self,
        prior: priors.Prior,
        length: float = 256,
        query: str | None = None,
        start: str = "uniform",
        eps: float | None = None,
        parents: ArrayLike | None = None,
    ) -> None:
        if not isinstance(prior, priors.Prior):
            raise ValueError(f"prior is {prior!r}; give a RegularPrior, DirichletPrior, FinitePrior or your own Prior.")
        self.prior, self.states, self.order = prior, prior.states, prior.order
        self.contexts = self.states**self.order
        self.infinite = np.shape(length) == () and bool(length == math.inf)
        self.length = math.inf if self.infinite else checks.integer("length", length, self.order, MAX_LENGTH)
        default_query = "uniform" if self.order == 1 else "chain"
        self.query = checks.choice("query", default_query if query is None else query, Query)
        self.start = checks.choice("start", start, Start)
        if eps is None or (self.infinite and eps == 0):
            self.eps = 1 / (self.length + 1)
        else:
            self.eps = checks.real("eps", eps, above=1e-200, below=1e6)
        self.parents = None if parents is None else graphs.checked_parents(parents)
        if self.parents and (len(self.parents), self.order, self.query) != (self.length, 1, "uniform"):
            raise ValueError(
                f"A graph on {len(self.parents)} positions needs that length, order 1 and the uniform query."
            )
        self.acceptance = rejection.acceptance(prior)
        if self.infinite or self.start == "stationary":
            self._require_stationary_laws()

    def __repr__(self) -> str:
        conventions = f"query={self.query!r}, start={self.start!r}, eps={self.eps:g}"
        return f"Problem({self.prior!r}, length={self.length}, {conventions})"

    def _require_stationary_laws(self) -> None:
        remedy = "use the uniform start at a finite length"
        if self.contexts > MAX_CONTEXTS:
            raise ValueError(f"A stationary law on {self.contexts:,} contexts is past {MAX_CONTEXTS:,}; {remedy}.")
        if isinstance(self.prior, FinitePrior):
            (self.limit_law if self.infinite else chains.stationary_law)(batch_last(self.prior.kernels))
        if isinstance(self.prior, priors.DirichletPrior) and self.prior.alpha < _SMALLEST_ALPHA:
            raise ValueError(
                f"At alpha = {self.prior.alpha:g} the stationary law rests on transitions too rare for float64; "
                f"raise alpha to {_SMALLEST_ALPHA}, use the regular prior, or {remedy}."
            )

    def _require_limit(self, kernels: Floats) -> None:
        """A periodic chain that does not start in its stationary law has another loss at each phase of T."""
        if self.start == "stationary" or (self.query == "uniform" and self.order == 1) or kernels.min() > 0:
            return
        late = np.einsum("ck,cdk->dk", self.initial_law(kernels), chains.steps(kernels, 2**60))
        if abs(np.einsum("ck,cdk->dk", late, chains.context_matrix(kernels)) - late).max() > 1e-9:
            raise ValueError(
                "A kernel is periodic, so the law of the query depends on T and the loss has no limit at T = ∞; "
                "use a finite length, the stationary start, or at order 1 the uniform query."
            )

    def limit_law(self, kernels: Floats) -> Floats:
        """The law of a late context at T = ∞, (contexts, count), if there is one."""
        law = chains.stationary_law(kernels)
        self._require_limit(kernels)
        return law

    def initial_law(self, kernels: Floats) -> Floats:
        """The law of the first context, (contexts, count), for kernels with the batch axis last."""
        if self.start == "stationary":
            return chains.stationary_law(kernels)
        return np.full((self.contexts, kernels.shape[2]), 1 / self.contexts)

    def query_kernels(self, kernels: Floats) -> Floats:
        """The law of x_T given the context before it, shaped like `kernels`."""
        return kernels if self.query == "chain" else np.full_like(kernels, 1 / self.states)

    def query_law(self, kernels: Floats, before: Floats | None = None) -> Floats:
        """The law of the context that ends at x_T, (contexts, count), from that of the one `before` it if known."""
        if self.query == "uniform" and self.order == 1:
            return np.full(kernels.shape[1:], 1 / self.states)
        if before is None and self.infinite:
            before = self.limit_law(kernels)
        elif before is None:
            steps = chains.steps(kernels, int(self.length) - self.order)
            before = np.einsum("ck,cdk->dk", self.initial_law(kernels), steps)
        return chains.extend(before, self.query_kernels(kernels)).reshape(-1, *before.shape).sum(axis=0)

    def optimal_loss(self, kernels: Floats, before: Floats | None = None) -> Floats:
        """L* = E H(π(·|context at T)) for each kernel. `before` is as for `query_law`."""
        return (self.query_law(kernels, before) * chains.row_entropy(kernels)).sum(axis=0)

    def next_contexts(self, contexts: np.ndarray) -> np.ndarray:
        """The context that each value of x_T makes of each of `contexts`, along a new last axis."""
        return windows.following(contexts, self.states, self.contexts)
