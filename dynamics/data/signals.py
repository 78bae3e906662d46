"""The lag signals g_j = E Σ_s q(s) μ(s) [Σ_s' π(s'|s) π^j(s'|s)/μ(s') - 1], which drive stage 1."""

import numpy as np

from dynamics._support.arrays import Floats, batch_last
from dynamics.data import chains
from dynamics.data.averaging import replicate_means
from dynamics.data.draws import Draws
from dynamics.data.problem import Problem

_NEGLIGIBLE = 1e-13
_BLOCK = 64


def kernel_signals(problem: Problem, kernels: Floats, lags: int, law: Floats | None = None) -> Floats:
    """g_0..g_lags for each kernel, (count, lags+1). Later ones are left 0 once π^j has reached μ, `law`."""
    law = chains.stationary_law(kernels) if law is None else law
    queries = problem.query_law(kernels, law)
    weights = chains.extend(queries * law, kernels) / np.where(law > 0, law, 1.0)
    weights, step = np.moveaxis(weights, -1, 0), np.moveaxis(kernels - law, -1, 0)
    powers = [np.eye(problem.states) - law.T[:, None]]  # π^j - μ, which decays where π^j would cancel
    while len(powers) < min(lags + 1, _BLOCK):
        powers.append(powers[-1] @ step)
    block, leap = np.stack(powers, axis=1).reshape(len(step), len(powers), -1), (powers[-1] @ step).swapaxes(1, 2)
    signals, alive = np.zeros((len(step), lags + len(powers))), np.arange(len(step))
    for first in range(0, lags + 1, len(powers)):
        signals[alive, first : first + len(powers)] = (block @ weights.reshape(len(alive), -1, 1))[..., 0]
        weights = weights @ leap
        if not (keep := abs(weights).max(axis=(1, 2)) > _NEGLIGIBLE).all():
            alive, weights, block, leap = alive[keep], weights[keep], block[keep], leap[keep]
        if not len(alive):
            break
    return signals[:, : lags + 1]


def lag_signal_replicates(problem: Problem, lags: int, samples: int, seed: int, mixing: float = 0.0) -> Floats:
    """Independent estimates of g_0..g_J, (replicates, J+1), for a J ≤ `lags` beyond which every signal is negligible.

    `mixing` is a share of the uniform kernel to blend into each kernel first.
    """
    if problem.order != 1:
        raise ValueError(f"Lag signals are defined for first-order chains, and the prior has order {problem.order}.")
    draws = Draws(problem, samples, np.random.default_rng(seed))

    reach = min(lags, _BLOCK - 1)
    for chunk in draws.chunks(4096) if lags > reach else ():
        kernels = chains.mix(chunk()[0], mixing)
        rest = np.linalg.matrix_power(np.moveaxis(kernels - chains.stationary_law(kernels), -1, 0), reach + 1)
        while reach < lags and (rest := rest[abs(rest).max(axis=(1, 2)) > _NEGLIGIBLE]).size:
            rest, reach = rest @ rest, min(2 * reach + 1, lags)
    chunk_size = 2**20 // (reach + _BLOCK * problem.states**2)
    return replicate_means(
        draws, lambda kernels, _: kernel_signals(problem, chains.mix(kernels, mixing), reach), chunk_size
    )


def unmixed_share(problem: Problem, kernels: Floats) -> float:
    """The mean over `kernels`, (count, S, S), of the largest total variation between a row of π^T and μ."""
    stack = batch_last(kernels)
    distance = abs(chains.steps(stack, int(problem.length)) - chains.stationary_law(stack)).sum(axis=1) / 2
    return float(distance.max(axis=0).mean())
