"""The information that drives the models of Nichani et al. and of Chen et al., averaged over a prior."""

from collections import Counter
from collections.abc import Callable, Iterable

import numpy as np
from numpy.typing import ArrayLike

from dynamics._support import checks
from dynamics._support.arrays import Floats, Integers
from dynamics.data import chains
from dynamics.data.averaging import Value, replicate_means, summarise
from dynamics.data.draws import Draws
from dynamics.data.graphs import checked_parents
from dynamics.data.priors import Prior
from dynamics.data.problem import Problem

_SAMPLES, _CHUNK_ENTRIES, _MOST_WINDOWS = 2**14, 2**20, 2**16


def _mean(prior: Prior, values: Callable[[Floats], Floats], width: int, samples: int, seed: int) -> Value:
    """The mean of `values`, from kernels (contexts, S, count) to (count, columns), which holds `width` numbers each."""
    problem, rng = Problem(prior, start="stationary"), np.random.default_rng(checks.integer("seed", seed, 0))
    draws = Draws(problem, checks.integer("samples", samples, 2), rng)
    return summarise(replicate_means(draws, lambda kernels, _: values(kernels), max(1, _CHUNK_ENTRIES // width)))


def _inverse(law: Floats) -> Floats:
    return np.divide(1, law, out=np.zeros_like(law), where=law > 0)


def _steps_to_ancestor(parents: tuple[int, ...]) -> Integers:
    """Entry [n, i] counts the steps from n up to its last common ancestor with i, or is -1 if they have none."""
    steps = np.full((len(parents),) * 2, -1)
    for node, parent in enumerate(parents):
        if parent >= 0:
            steps[node, :node] = steps[parent, :node] + (steps[parent, :node] >= 0)
            steps[:node, node] = steps[:node, parent]
        steps[node, node] = 0
    return steps


def graph_signals(prior: Prior, parents: ArrayLike, samples: int = _SAMPLES, seed: int = 0) -> Value:
    """g[n, i] = E Σ_{s,s'} π(s'|s) P(x_i = s, x_n = s')/μ(s') - 1, the pull of position i on row n of Nichani's A1.

    At n's parent it is the χ² mutual information of a transition, and between two trees it is 0.

    Args:
        prior: the law of the kernel, of order 1.
        parents: the graph, as for `dynamics.Problem`.
        samples: about how many kernels to average.
        seed: fixes the draws.

    Returns:
        g and its standard errors, each (T, T), with 0 where i > n.

    Example:
        >>> import dynamics, theory
        >>> theory.graph_signals(dynamics.FinitePrior([[0.75, 0.25], [0.25, 0.75]]), [-1, 0, -1]).value[1:].round(6)
        array([[0.25, 0.5 , 0.  ],
               [0.  , 0.  , 0.5 ]])
    """
    graph = checked_parents(parents)
    states = Problem(prior, len(graph), parents=graph).states
    steps = _steps_to_ancestor(graph)
    related = np.tril(steps >= 0)
    (down, across), which = np.unique([steps[related], steps.T[related] + 1], axis=1, return_inverse=True)

    def signals(kernels: Floats) -> Floats:
        law, stack = chains.stationary_law(kernels).T, np.moveaxis(kernels, -1, 0)
        powers = [np.broadcast_to(np.eye(states), stack.shape)]
        while len(powers) <= max(down.max(), across.max()):
            powers.append(powers[-1] @ stack)
        table, weights = np.array(powers), law[:, :, None] * _inverse(law)[:, None]
        return np.einsum("krs,pkrs,pkrs->kp", weights, table[down], table[across]) - 1

    result = np.zeros((2, *steps.shape))
    result[:, related] = np.array(_mean(prior, signals, len(down) * states**2, samples, seed))[:, which.ravel()]
    return Value(*result)


def effective_length(parents: ArrayLike) -> float:
    """T_eff: the length of a causal graph over the largest number of leaves in one of its trees.

    Args:
        parents: the graph, as for `dynamics.Problem`.

    Returns:
        T for a chain, and less wherever it branches.
    """
    graph, roots = checked_parents(parents), list[int]()
    for node, parent in enumerate(graph):
        roots.append(node if parent < 0 else roots[parent])
    return len(graph) / max(Counter(roots[leaf] for leaf in set(range(len(graph))) - set(graph)).values())


def modified_information(prior: Prior, lags: Iterable[int], samples: int = _SAMPLES, seed: int = 0) -> Value:
    """Chen et al.'s I(A) = E Σ_Z μ(Z)² (Σ_s μ(s|Z)²/μ(s) - 1), where Z ranges over the tokens at the lags in A.

    Args:
        prior: the law of the kernel, of any order.
        lags: A. Lag 1 is the token before s.
        samples, seed: as for `graph_signals`.

    Returns:
        I(A) and its standard error.

    Example:
        >>> import dynamics, theory
        >>> round(theory.modified_information(dynamics.FinitePrior([[0.75, 0.25], [0.25, 0.75]]), [1]).value, 6)
        0.125
    """
    states = Problem(prior).states
    farthest = int(np.log(_MOST_WINDOWS + 0.5) / np.log(states))
    chosen = {checks.integer("lag", lag, 1, max(farthest, prior.order)) for lag in lags}
    span = max(chosen | {prior.order})

    def information(kernels: Floats) -> Floats:
        law, count = chains.stationary_law(kernels), kernels.shape[2]
        while len(law) <= states**span:
            law = chains.extend(law, kernels).reshape(-1, count)
        others = tuple(span - lag for lag in range(1, span + 1) if lag not in chosen)
        joint = law.reshape(*(states,) * (span + 1), count).sum(axis=others).reshape(-1, states, count)
        ratios = (joint**2 * _inverse(joint.sum(axis=0))).sum(axis=1)
        return (ratios - joint.sum(axis=1) ** 2).sum(axis=0)[:, None]

    value, error = _mean(prior, information, states ** (span + 1) + states ** (2 * prior.order), samples, seed)
    return Value(float(value[0]), float(error[0]))
