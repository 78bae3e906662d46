"""The Bayes floor: the least kl that any model can reach from T+1 tokens."""

import math

import numpy as np

from dynamics._support import checks
from dynamics._support.arrays import Floats, batch_last
from dynamics.data import chains, counting, sampling, windows
from dynamics.data.averaging import Value, replicate_means, summarise
from dynamics.data.draws import Draws
from dynamics.data.finite import FinitePrior
from dynamics.data.priors import DirichletPrior
from dynamics.data.problem import Problem
from dynamics.engines.monte_carlo import MAX_LENGTH
from theory.estimators import posterior

_IMPOSSIBLE = -1e200
"""Stands for log 0, so that a count of 0 times it is 0."""
_STEP, _FIRST_NODE, _LAST_RATE = 0.35, -3.5, 36.0


def _log(values: Floats) -> Floats:
    return np.log(values, out=np.full(values.shape, _IMPOSSIBLE), where=values > 0)


def bayes_floor(problem: Problem, samples: int | None = None, seed: int = 0) -> Value:
    """The least kl that any model can reach, E KL(π(·|context) ‖ posterior mean row), by Monte Carlo.

    Args:
        problem: at a finite length, with a finite prior, or with Dirichlet rows and a uniform start.
        samples: the number of sequences.
        seed: fixes the draws.

    Returns:
        The floor and its standard error. Add L* for the floor of the loss.
    """
    prior, states, order = problem.prior, problem.states, problem.order
    if not (isinstance(prior, FinitePrior) or (isinstance(prior, DirichletPrior) and problem.start == "uniform")):
        raise ValueError(
            "The posterior has no closed form; use a finite prior, or Dirichlet rows with a uniform start."
        )
    length = checks.integer("length", problem.length, order, MAX_LENGTH)
    samples = checks.integer("samples", min(2**15, max(64, 2**25 // length)) if samples is None else samples, 2)

    def divergence(kernels: Floats, chunk: int) -> Floats:
        rng, stack = np.random.default_rng([seed, 1, chunk]), np.moveaxis(kernels, -1, 0)
        each = np.arange(len(stack))
        tokens = sampling.sample_groups(stack, problem.initial_law(kernels).T, length + 1, 1, rng)[0][:, 0]
        uniform = problem.query == "uniform"
        counts = counting.transition_counts(tokens[:, :-1] if uniform else tokens, states, order)
        if uniform:  # x_T is then no transition
            tokens[:, -1] = rng.integers(states, size=len(stack))
        context = windows.number(tokens[:, -order:], states)
        if isinstance(prior, DirichletPrior):
            mean = counts[each, context] + prior.alpha
        else:
            first = _log(problem.initial_law(batch_last(prior.kernels)))[windows.number(tokens[:, :order], states)]
            weights = posterior(prior, first + np.tensordot(counts, _log(prior.kernels), axes=([1, 2], [1, 2])))
            mean = np.einsum("bk,kbs->bs", weights, prior.kernels[:, context])
        cross = -(stack[each, context] * _log(mean / mean.sum(axis=1, keepdims=True))).sum(axis=1)
        return (cross - chains.row_entropy(kernels)[context, each])[:, None]

    draws = Draws(problem, samples, np.random.default_rng([seed, 0]), noisy=True, edges=True)
    width = length + (states * len(prior.kernels) if isinstance(prior, FinitePrior) else 0)
    return summarise(replicate_means(draws, divergence, 2**19 // width)[:, 0])


def _mean_log_count(kernels: Floats, counted: Floats, steps: int, offset: float) -> Floats:
    """E log(1 + c/offset) for each kernel, where c counts the `counted` ones of `steps` moves from a uniform start.

    It is ∫ e^(-t·offset) (1 - E e^(-tc)) dt/t, and 1 - E e^(-tc) is the chance that the chain has died, if each
    counted move kills it with chance 1 - e^(-t). The rule is the trapezoid in u, with log(t·steps) = u - e^(-u).
    """
    states, _, count = kernels.shape
    nodes = np.arange(_FIRST_NODE, math.log(_LAST_RATE * steps / offset) + 1, _STEP)
    rates = np.exp(nodes - np.exp(-nodes)) / steps
    exponents = -np.multiply.outer(counted, rates)[..., None]
    mortal = np.zeros((states + 1, states + 1, len(nodes), count))
    mortal[:-1, :-1] = kernels[:, :, None] * np.exp(exponents)
    mortal[:-1, -1] = -(kernels[:, :, None] * np.expm1(exponents)).sum(axis=1)
    mortal[-1, -1] = 1
    died = chains.steps(mortal.reshape(states + 1, states + 1, -1), steps)[:-1, -1].mean(axis=0)
    return _STEP * (1 + np.exp(-nodes)) * np.exp(-offset * rates) @ died.reshape(len(nodes), count)


def smoothed_counts_kl(alpha: float, problem: Problem) -> float:
    """The exact kl of add-α smoothing, at a cost that grows like log T. Its mean over Dirichlet(α) rows is their floor.

    The problem has a finite first-order prior, a finite length, and the uniform start and query.
    """
    prior, length = problem.prior, int(problem.length)
    assert isinstance(prior, FinitePrior)
    kernels, states, each = batch_last(prior.kernels), prior.states, np.eye(prior.states)
    total = states * math.log(states) - chains.row_entropy(kernels).sum(axis=0)
    for query in range(states):
        total += _mean_log_count(kernels, np.outer(each[query], np.ones(states)), length - 1, states * alpha)
        for token in range(states):
            counted = np.outer(each[query], each[token])
            total -= kernels[query, token] * _mean_log_count(kernels, counted, length - 1, alpha)
    return float(prior.weights @ total / states)
