"""The problem's constants: the optimal loss L*, the lag signals g_j, the sharp constant K and the plateau's length."""

import math
from collections.abc import Callable

import numpy as np

from dynamics._support import checks
from dynamics._support.arrays import Floats
from dynamics.data import chains, signals
from dynamics.data.averaging import Value, replicate_means, summarise
from dynamics.data.draws import Draws
from dynamics.data.priors import DirichletPrior
from dynamics.data.problem import MAX_WINDOW, Problem


def _samples(problem: Problem, samples: int | None) -> int:
    default = min(2**16, max(64, 2**27 // problem.contexts**3))
    return checks.integer("samples", default if samples is None else samples, 2)


def _prior_mean(
    problem: Problem, value: Callable[[Floats], Floats], samples: int | None, seed: int, edges: bool = False
) -> Value:
    draws = Draws(problem, _samples(problem, samples), np.random.default_rng(seed), edges=edges)
    chunk = 2**18 // problem.contexts**2
    return summarise(replicate_means(draws, lambda kernels, _: value(kernels)[:, None], chunk)[:, 0])


def optimal_loss(problem: Problem, samples: int | None = None, seed: int = 0) -> Value:
    """L* = E H(π(·|context at T)), the loss of a predictor that knows the kernel. The paper's, for a uniform query."""
    return _prior_mean(problem, problem.optimal_loss, samples, seed)


def lag_signals(problem: Problem, lags: int = 8, samples: int | None = None, seed: int = 0) -> Value:
    """g_0..g_lags. To first order in a, weight on lag j lowers the loss by a·g_j."""
    lags = checks.integer("lags", lags, 0, MAX_WINDOW)
    value, stderr = summarise(signals.lag_signal_replicates(problem, lags, _samples(problem, samples), seed))
    return Value(*(np.pad(part, (0, lags + 1 - len(part))) for part in (value, stderr)))


def sharp_constant(problem: Problem, samples: int | None = None, seed: int = 0) -> Value:
    """K = lim T·kl for the conditional k-gram: E Σ_c q(c)·(m_c - 1)/(2μ(c)), where row c has m_c possible tokens.

    q is the law of the query's context. K is infinite if a query can ask for a context that is too rare.
    """
    limit, prior = Problem(problem.prior, math.inf, problem.query), problem.prior
    if isinstance(prior, DirichletPrior) and problem.query == "uniform" and (prior.states - 1) * prior.alpha <= 1:
        return Value(math.inf, 0.0)

    def constant(kernels: Floats) -> Floats:
        queries = limit.query_law(kernels)
        terms = queries * ((kernels > 0).sum(axis=1) - 1) / (2 * chains.stationary_law(kernels))
        return np.where(queries > 0, np.nan_to_num(terms, nan=math.inf, posinf=math.inf), 0.0).sum(axis=0)

    return _prior_mean(limit, constant, samples, seed, edges=True)


def plateau_time(length: float, a: float, signal: float) -> float:
    """T/(a·g_1·log T): to leading order, the flow time at which lag 1 reaches half the weight in stage 1."""
    return length / (a * signal * math.log(length))
