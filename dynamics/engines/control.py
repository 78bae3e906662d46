"""Control variates: the T = ∞ closed form for the spread between kernels, and martingales for that between chains."""

import numpy as np

from dynamics._support.arrays import Floats, Integers
from dynamics.data import chains, counting
from dynamics.data.averaging import Control, replicate_means
from dynamics.data.draws import Draws
from dynamics.data.priors import RegularPrior
from dynamics.data.problem import MAX_CONTEXTS, Problem
from dynamics.engines import stationary
from dynamics.reduced.lag_means import LagMeans

COUNT_FEATURES = 5
_LEAST_RATIO = 4


def fewest_kernels(problem: Problem) -> int:
    """How many kernels a control needs for its error bars to be sound.

    What it leaves unexplained is skewed where kernels can come close to the edge of the simplex.
    """
    return 64 if isinstance(problem.prior, RegularPrior) else 256


def _head(problem: Problem, p: Floats, a: float, norm: bool, window: int) -> tuple[Floats, float]:
    """A point with a narrow `window` that acts much as (p, a) does. The lags beyond it only blur the keys."""
    masked = problem.model.first_lag
    weights = LagMeans(p[masked:], problem.length).weights(window + 1 - masked) + 1e-12
    blur = max(1 - weights.sum(), 0.0)
    squares = weights @ weights
    share = np.sqrt(squares / (squares + blur * (2 - blur) / problem.states)) if norm else 1 - blur
    return np.pad(np.log(weights), (masked, 0)), float(np.copysign(np.clip(abs(a) * share, 0.01, 30), a))


def _bounded(problem: Problem, kernels: Floats) -> tuple[Floats, Floats]:
    """Kernels with no transition rarer than a chain can show, which bounds the features; and their μ."""
    mixed = chains.mix(kernels, 1 / (problem.length + 1))
    return mixed, chains.stationary_law(mixed)


def count_features(problem: Problem, kernels: Floats, prefixes: Integers) -> Floats:
    """`COUNT_FEATURES` statistics of each group of chains, with mean exactly 0 for every kernel.

    A transition's count less what its row predicts is a martingale M, and so is M² less its predicted variance.
    The weights follow the first-order terms of the loss in the counts, at small and at large a, and the second-order.
    """
    mixed, law = (np.moveaxis(part, -1, 0) for part in _bounded(problem, kernels))
    stack, law = np.moveaxis(kernels, -1, 0), law + 1 / (problem.length + 1)
    counts = counting.transition_counts(prefixes, problem.states, problem.order)
    expected = (counts @ np.ones(problem.states))[..., None] * stack[:, None]
    counts -= expected
    pooled, tokens = counts.sum(axis=1), law.reshape(len(law), -1, problem.states).sum(axis=1)[:, None]
    smoothed = mixed + 1 / (problem.length * law[..., None])
    first = pooled * mixed / tokens
    leak = (pooled * tokens / smoothed).sum(axis=2) / law ** (1 + (problem.query == "uniform"))
    second = np.einsum("gmcs,gmcs->gcs", counts, counts) - expected.sum(axis=1) * (1 - stack)
    by_row, second_by_row = first.sum(axis=2), (second / smoothed).sum(axis=2)
    features = by_row, by_row / law, leak, second_by_row / law / problem.length, second_by_row / law**2 / problem.length
    return np.stack(features, axis=1).sum(axis=2) / problem.length


def limit_control(
    problem: Problem, p: Floats, a: float, norm: bool, draws: Draws, seconds: float, rng: np.random.Generator
) -> Control | None:
    """A control for an average over `draws`, at a cost of about `seconds`; or None where one would not pay.

    Its mean comes from many more kernels, drawn afresh and paired replicate by replicate, so that the
    error of that mean is part of the reported error.
    """
    if draws.listed is not None or draws.count < 0.9 * fewest_kernels(problem) or problem.contexts > MAX_CONTEXTS:
        return None
    heaviest = int(p[: problem.order + 4].argmax())
    for window in (max(heaviest, problem.order), problem.order):
        window = min(window, len(p) - 1)
        each, entries = stationary.window_cost(problem, window)
        count = int(seconds / (each + 2e-8 * draws.prior.dimension / problem.acceptance))
        if count >= _LEAST_RATIO * draws.count and entries < 2**22:
            break
    else:
        return None
    limit = stationary.WindowSum(problem, *_head(problem, p, a, norm, window), norm)

    def features(kernels: Floats) -> Floats:
        mixed, law = _bounded(problem, kernels)
        rarity = 1 / (law + problem.states / (problem.length + 1))
        return np.column_stack([limit(mixed, law)[:, :-1], rarity.mean(axis=0)])

    many = Draws(problem, count, rng, replicates=draws.replicates, edges=True)
    means = replicate_means(many, lambda kernels, _: features(kernels), limit.chunk)
    return Control(features, np.broadcast_to(means, (draws.replicates, means.shape[1])))
