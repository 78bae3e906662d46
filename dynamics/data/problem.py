"""What is to be learnt: a prior, a length, the conventions for the first and last token, and a reduced model."""

import math
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from dynamics._support import checks
from dynamics._support.arrays import Floats, batch_last
from dynamics.data import chains, priors, rejection, windows
from dynamics.data.finite import FinitePrior
from dynamics.reduced.models import FirstOrderModel, HigherOrderModel, ReducedModel

MAX_LENGTH = 10**10
MAX_WINDOW = 2**23
"""The most lags that p can hold."""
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
        model: the reduced model. The default is the paper's at order 1 and `HigherOrderModel` above.
    """

    def __init__(
        self,
        prior: priors.Prior,
        length: float = 256,
        query: str | None = None,
        start: str = "uniform",
        eps: float | None = None,
        model: ReducedModel | None = None,
    ) -> None:
        if not isinstance(prior, priors.Prior):
            raise ValueError(f"prior is {prior!r}; give a RegularPrior, DirichletPrior, FinitePrior or your own Prior.")
        self.prior, self.states, self.order = prior, prior.states, prior.order
        self.contexts = self.states**self.order
        self.infinite = isinstance(length, float) and length == math.inf
        self.length = math.inf if self.infinite else checks.integer("length", length, self.order, MAX_LENGTH)
        default_query = "uniform" if self.order == 1 else "chain"
        self.query = checks.choice("query", default_query if query is None else query, Query)
        self.start = checks.choice("start", start, Start)
        if eps is None or (self.infinite and eps == 0):
            self.eps = 1 / (self.length + 1)
        else:
            self.eps = checks.real("eps", eps, above=1e-200, below=1e6)
        self.model = model or (FirstOrderModel() if self.order == 1 else HigherOrderModel())
        self.first_order = self.order == 1 and isinstance(self.model, FirstOrderModel)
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
            chains.stationary_law(batch_last(self.prior.kernels))
        if isinstance(self.prior, priors.DirichletPrior) and self.prior.alpha < _SMALLEST_ALPHA:
            raise ValueError(
                f"At alpha = {self.prior.alpha:g} the stationary law rests on transitions too rare for float64; "
                f"raise alpha to {_SMALLEST_ALPHA}, use the regular prior, or {remedy}."
            )

    def window(self, window: int | None = None) -> int:
        """The checked largest lag J. The default is T."""
        if window is None and self.length > MAX_WINDOW:
            raise ValueError(f"At length {self.length:,} p cannot hold every lag; give a window, such as 8.")
        widest = min(self.length, MAX_WINDOW)
        return checks.integer("window", widest if window is None else window, self.model.first_lag, widest)

    def parameters(self, p: ArrayLike, a: float) -> tuple[Floats, float]:
        """The checked positional scalars p_0..p_J and attention scalar a."""
        scalars = checks.finite_array("p", p)
        fewest, most = self.model.first_lag + 1, min(self.length, MAX_WINDOW) + 1
        if scalars.ndim != 1 or not fewest <= scalars.size <= most:
            raise ValueError(f"p has shape {scalars.shape}; give a vector of {fewest} to {most:,} entries, one a lag.")
        if abs(scalars).max() > 1e300:
            raise ValueError("p has an entry beyond 1e300; a gap of 1000 already gives a lag no weight.")
        return scalars, checks.real("a", a.item() if isinstance(a, np.ndarray) and not a.ndim else a, -1e12, 1e12)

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
            before = chains.stationary_law(kernels)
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
