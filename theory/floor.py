"""The Bayes floor: the least kl that any model can reach from T+1 tokens."""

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


def _log(values: Floats) -> Floats:
    return np.log(values, out=np.full(values.shape, _IMPOSSIBLE), where=values > 0)


def bayes_floor(problem: Problem, samples: int | None = None, seed: int = 0) -> Value:
    """E KL(π(·|context) ‖ posterior mean row), by Monte Carlo. Add L* for the floor of the loss."""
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
            weights = posterior(first + np.tensordot(counts, _log(prior.kernels), axes=([1, 2], [1, 2])))
            mean = np.einsum("bk,kbs->bs", weights, prior.kernels[:, context])
        cross = -(stack[each, context] * _log(mean / mean.sum(axis=1, keepdims=True))).sum(axis=1)
        return (cross - chains.row_entropy(kernels)[context, each])[:, None]

    draws = Draws(problem, samples, np.random.default_rng([seed, 0]), noisy=True, edges=True)
    width = length + (states * len(prior.kernels) if isinstance(prior, FinitePrior) else 0)
    return summarise(replicate_means(draws, divergence, 2**19 // width)[:, 0])
