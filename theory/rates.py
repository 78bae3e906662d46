"""The problem's constants: the optimal loss L*, the lag signals g_j, the sharp constant K and the plateau's length."""

import math
from collections.abc import Callable

import numpy as np

from dynamics._support import checks
from dynamics._support.arrays import Floats
from dynamics.data import chains, signals, windows
from dynamics.data.averaging import Value, replicate_means, summarise
from dynamics.data.draws import Draws
from dynamics.data.priors import DirichletPrior
from dynamics.data.problem import Problem
from dynamics.models.ekbote import MAX_WINDOW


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
    """L* = E H(π(·|context at T)), the loss of a predictor that knows the kernel. The paper's, for a uniform query.

    Args:
        problem: the prior and the conventions.
        samples: about how many kernels to average.
        seed: fixes the draws.

    Returns:
        L* and its standard error.
    """
    return _prior_mean(problem, problem.optimal_loss, samples, seed)


def lag_signals(problem: Problem, lags: int = 8, samples: int | None = None, seed: int = 0) -> Value:
    """The signal g_j of each lag. To first order in a and 1/T, weight on lag j lowers the loss by a·g_j.

    Args:
        problem: with a first-order prior.
        lags: the last lag.
        samples, seed: as for `optimal_loss`.

    Returns:
        g_0..g_lags and their standard errors, each (lags + 1,).

    Example:
        >>> import dynamics, theory
        >>> problem = dynamics.Problem(dynamics.FinitePrior([[0.2, 0.8], [0.8, 0.2]]))
        >>> theory.lag_signals(problem, lags=2).value.round(3).tolist()
        [-0.3, 0.18, -0.108]
    """
    lags = checks.integer("lags", lags, 0, MAX_WINDOW)
    value, stderr = summarise(signals.lag_signal_replicates(problem, lags, _samples(problem, samples), seed))
    return Value(*(np.pad(part, (0, lags + 1 - len(part))) for part in (value, stderr)))


def require_aperiodic(kernels: Floats) -> None:
    """Refuse kernels, (contexts, S, count), that never forget their start."""
    possible = kernels > 0
    late = chains.steps(possible / possible.sum(axis=1, keepdims=True), len(kernels) ** 2)
    if not late.min(axis=0).any(axis=0).all():
        raise ValueError(
            "A kernel is periodic, so T·kl can depend on the phase of T and K is not defined; "
            "mix it with a little of the uniform kernel, or evaluate kl at the lengths that you need."
        )


def _stray_matches(problem: Problem, kernels: Floats, law: Floats) -> Floats:
    """How many matches of each context are followed by a token that its row forbids, on average: (contexts, count).

    They are not moves of the chain. The first positions have short windows, which match a context that repeats one
    token; and so does position T, if the query is uniform.
    """
    states, order, count = problem.states, problem.order, kernels.shape[2]
    first, strays = problem.initial_law(kernels), np.zeros_like(kernels)
    for token in range(states):
        repeated = windows.number(np.full(order, token), states)
        if order == 1:  # position 0 can look only at itself
            strays[token, token] = first[token]
        for position in range(1, order):
            opening = first.reshape(states**position, states, -1, count).sum(axis=2)
            strays[repeated] += opening[repeated % states**position]
        if problem.query == "uniform":
            strays[repeated, token] += law[repeated] / law.reshape(states, -1, count).sum(axis=0)[repeated // states]
    counts = np.nansum(strays * (kernels == 0), axis=1)
    require_aperiodic(kernels[..., counts.any(axis=0)])
    return counts


def sharp_constant(problem: Problem, samples: int | None = None, seed: int = 0) -> Value:
    """K = lim T·kl for the trained model, which predicts the conditional k-gram.

    K = E Σ_c q(c)·[((m_c - 1)/2 + e_c)/μ(c) + (S - m_c)·(T+1)ε]. Here q is the law of the query's context, row c has
    m_c possible tokens, and e_c counts the matches at the two ends of the sequence that point to an impossible one.
    For positive kernels that is E Σ_c q(c)·(S-1)/(2μ(c)).

    Args:
        problem: gives the prior and the conventions. (T+1)ε keeps the value that it has there: 1 by default.
        samples: about how many kernels to average.
        seed: fixes the draws.

    Returns:
        K and its standard error. K is infinite if a query can ask for a context that is too rare.

    Example:
        >>> import dynamics, theory
        >>> prior = dynamics.FinitePrior([[0.5, 0.5, 0.0], [0.2, 0.3, 0.5], [0.0, 0.4, 0.6]])
        >>> round(theory.sharp_constant(dynamics.Problem(prior)).value, 4)
        3.0075
    """
    limit, prior = Problem(problem.prior, math.inf, problem.query, problem.start), problem.prior
    if isinstance(prior, DirichletPrior) and problem.query == "uniform" and (prior.states - 1) * prior.alpha <= 1:
        return Value(math.inf, 0.0)
    smoothing = (problem.length + 1) * problem.eps if problem.eps else 1.0

    def constant(kernels: Floats) -> Floats:
        law, zeros = chains.stationary_law(kernels), (kernels == 0).sum(axis=1)
        queries, noise = limit.query_law(kernels), (problem.states - zeros - 1) / 2
        if zeros.any():
            noise += _stray_matches(limit, kernels, law)
        terms = queries * (noise / law + np.where(zeros, zeros * smoothing, 0.0))
        return np.where(queries > 0, np.nan_to_num(terms, nan=math.inf, posinf=math.inf), 0.0).sum(axis=0)

    return _prior_mean(limit, constant, samples, seed, edges=True)


def plateau_time(length: float, a: float, signal: float) -> float:
    """To leading order, the flow time at which lag 1 reaches half the weight in stage 1.

    Args:
        length, a, signal: T, the initial attention scalar, and g_1 from `lag_signals`.

    Returns:
        T/(a·g_1·log T).
    """
    return length / (a * signal * math.log(length))
