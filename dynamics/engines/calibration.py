"""Control variates as weights on the sequences, so that they serve any model at no further cost.

A regression estimate is linear in the values. Each net takes its coefficients from the other net of its pair, so the
estimate stays unbiased and the pairs stay independent.
"""

import itertools

import numpy as np

from dynamics._support.arrays import Floats, Integers
from dynamics.data import chains
from dynamics.data.averaging import coefficients, replicate_means
from dynamics.data.draws import REPLICATES, Draws, Kernels
from dynamics.data.problem import Problem
from dynamics.engines.control import bounded, count_features

_FEWEST_IN_A_NET = 60
_MOST_CONTEXTS = 32
_MORE_KERNELS = 8


def pays(problem: Problem, kernels: int) -> bool:
    """Whether there are enough kernels for the regression, and cheap enough features."""
    enough = kernels >= 2 * REPLICATES * _FEWEST_IN_A_NET
    return enough and problem.parents is None and problem.contexts <= min(problem.length, _MOST_CONTEXTS)


def _kernel_features(problem: Problem, kernels: Floats) -> Floats:
    """For each kernel, (count, 4): its entropy, two divergences of its rows from the tokens' law, and its rarity."""
    mixed, law = bounded(problem, kernels)
    tokens, queries = law.reshape(-1, *kernels.shape[1:]).sum(axis=0), problem.query_law(mixed, law)
    by_row = chains.row_entropy(mixed), -(mixed * np.log(tokens)).sum(axis=1), law * (mixed**2 / tokens).sum(axis=1)
    return (queries * np.stack([*by_row, 1 / (law + problem.contexts / (problem.length + 1))])).sum(axis=1).T


def calibrate(problem: Problem, drawn: Kernels, prefixes: Integers, rng: np.random.Generator) -> Floats:
    """New weights for the kernels `drawn`, whose chains are `prefixes`. Nets 2r and 2r+1 make a pair."""
    kernels, labels, weights = drawn
    nets = int(labels[-1]) + 1
    many = Draws(problem, _MORE_KERNELS * len(labels), rng, replicates=nets, edges=True)
    means = replicate_means(many, lambda kernels, _: _kernel_features(problem, kernels), 2**13)
    features = np.column_stack(
        [np.ones(len(labels)), _kernel_features(problem, kernels), count_features(problem, kernels, prefixes)]
    )
    starts = np.searchsorted(labels, np.arange(nets + 1))
    offsets = np.add.reduceat(weights[:, None] * features[:, 1:], starts[:-1])
    offsets[:, : means.shape[1]] -= means
    result = weights.copy()
    for net, (first, stop) in enumerate(itertools.pairwise(starts)):
        weighted = features[first:stop].T * (stop - first) * weights[first:stop]
        moments = np.hstack([weighted @ features[first:stop], weighted])
        result[first:stop] -= offsets[net ^ 1] @ coefficients(moments, offsets.shape[1])
    return result
