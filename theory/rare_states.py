"""Dirichlet rows at lengths where the loss comes from kernels that are one in a billion.

The query's token is hardly ever seen if the ways into it are narrow, if another state is sticky, or if both hold in
part. Kernels are drawn with those entries scaled down, and weighted back to the prior.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy import special, stats

import dynamics
from dynamics._support.arrays import Floats, Integers

REPLICATES = 16
_SPACING, _OVERSHOOT, _PLAIN_SHARE = 1.0, 3.0, 0.2


def tail_exponent(states: int, alpha: float) -> float:
    """r = (S-1)α: up to a logarithm, a given state has μ < x with chance x^r."""
    return (states - 1) * alpha


def predicted_law(states: int, alpha: float, query: str) -> tuple[float, int]:
    """The r and m of kl ∝ (log T)^m/T^r, for the trained model on Dirichlet(α) rows with ε = 1/(T+1).

    A token that was never seen costs log T. With three states or more, the depth can be shared in any proportion
    between a sticky state and a rare one, which gives a second logarithm.
    """
    tail = tail_exponent(states, alpha)
    return (1.0, 0) if query == "chain" or tail > 1 + 1e-9 else (tail, 1 if states == 2 else 2)


def _depths(length: float, decay: float) -> tuple[Floats, Integers, Integers, Floats]:
    """A ladder of depths; for each part of the mixture the rungs of its sticky and its rare state, and its share.

    Depth d has prior chance exp(-decay·d), and multiplies the loss by exp(d) until that reaches T.
    """
    ladder = np.arange(0, math.log(length) + _OVERSHOOT, _SPACING)
    total, rare = np.tril_indices(len(ladder))
    depth = ladder[total]
    shares = special.softmax(np.minimum(depth, math.log(length)) - decay * depth) * (1 - _PLAIN_SHARE)
    shares[0] += _PLAIN_SHARE
    return ladder, total - rare, rare, shares


def _log_scales(states: int, sticky: int, rare: int, out_depth: Floats, in_depth: Floats) -> Floats:
    """The log of the factor on each entry, (parts, S, S): the ways out of `sticky` and into `rare` are narrowed."""
    source, target = np.indices((states, states))
    ways_out, ways_in = ((end == state) & (source != target) for end, state in ((source, sticky), (target, rare)))
    return -np.multiply.outer(out_depth, ways_out) - np.multiply.outer(in_depth, ways_in)


def weighted_kernels(
    prior: dynamics.DirichletPrior, length: float, count: int, rng: np.random.Generator, decay: float
) -> tuple[Floats, Floats]:
    """Kernels (count, S, S) and weights of mean 1, for averaging a value that no renaming of the states changes."""
    states, alpha = prior.states, prior.alpha
    ladder, out_rung, in_rung, shares = _depths(length, decay)
    uniforms = stats.qmc.Sobol(1 + states**2, bits=52, rng=rng).random(count)
    part = np.searchsorted(shares.cumsum()[:-1], uniforms[:, 0])
    gammas = special.gammaincinv(alpha, uniforms[:, 1:]).reshape(count, states, states)
    kernels = gammas * np.exp(_log_scales(states, 0, 1, ladder[out_rung[part]], ladder[in_rung[part]]))
    kernels /= kernels.sum(axis=2, keepdims=True)
    density = np.zeros(count)  # relative to the prior's, and averaged over the names of the two states
    for sticky, rare in np.argwhere(~np.eye(states, dtype=bool)):
        scales = _log_scales(states, sticky, rare, ladder[out_rung], ladder[in_rung])
        row_sums = kernels.swapaxes(0, 1) @ np.exp(-scales).transpose(1, 2, 0)
        density += np.exp(-alpha * (scales.sum(axis=(1, 2)) + states * np.log(row_sums).sum(axis=0))) @ shares
    return kernels, states * (states - 1) / density


def rare_state_mean(
    problem: dynamics.Problem, value: Callable[[dynamics.Problem], float], samples: int, seed: int
) -> dynamics.Value:
    """The mean of a loss over first-order Dirichlet rows, at a finite length.

    Args:
        value: the exact loss on a problem like `problem` whose prior is finite.
        samples: the number of kernels, a power of 2 from `REPLICATES` up.
    """
    prior, rng = problem.prior, np.random.default_rng(seed)
    assert isinstance(prior, dynamics.DirichletPrior)
    decay = tail_exponent(prior.states, prior.alpha) + (problem.query == "chain")  # it seldom asks for a rare state
    means, totals = np.empty((2, REPLICATES))
    for index in range(REPLICATES):
        kernels, weights = weighted_kernels(prior, problem.length, samples // REPLICATES, rng, decay)
        listed = dynamics.FinitePrior(kernels, weights)
        means[index] = value(dynamics.Problem(listed, problem.length, problem.query, problem.start, problem.eps))
        totals[index] = weights.sum()
    mean = np.average(means, weights=totals)
    return dynamics.Value(float(mean), float(stats.sem((means - mean) * totals / totals.mean())))
