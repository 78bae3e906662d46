"""How well lag weights separate the contexts of an order-k chain."""

import numpy as np
from numpy.typing import ArrayLike

from dynamics._support import checks
from dynamics._support.arrays import Floats
from dynamics.data import windows
from dynamics.engines.reduced.keys import normalise

MAX_CONTEXTS = 256


def _margins(weights: Floats, states: int) -> Floats:
    """The margin of each row of `weights`."""
    order = weights.shape[1]
    checks.integer("The number of contexts, S^k,", states**order, 2, MAX_CONTEXTS)
    keys, _ = normalise(np.einsum("bj,cjs->bcs", weights, np.eye(states)[windows.every(states, order)]), -1, True)
    return 1 - (keys @ keys.swapaxes(1, 2) - np.eye(keys.shape[1])).max(axis=(1, 2))


def margin(weights: ArrayLike, states: int) -> float:
    """1 minus the largest cosine between the keys of two different contexts, which layer 2 has to tell apart.

    Args:
        weights: layer 1's weights on lags 1..k, (k,). Which lag has which does not matter.
        states: S.

    Returns:
        The margin. Layer 2's leak decays like exp(-a·margin).

    Example:
        >>> import theory
        >>> round(theory.margin([0.634, 0.366], states=2), 3), round(theory.margin([0.75, 0.25], states=2), 3)
        (0.134, 0.051)
    """
    return float(_margins(checks.finite_array("weights", weights).reshape(1, -1), states)[0])


def widest_margin(states: int, order: int, seed: int = 0) -> tuple[Floats, float]:
    """Search numerically for the lag weights of largest `margin`.

    Args:
        states, order: S and k, from 2 up.
        seed: fixes the search.

    Returns:
        The weights in falling order, (k,), and their margin.
    """
    from scipy import optimize

    def weights(ratios: Floats) -> Floats:
        falling = np.cumprod(np.vstack([np.ones(ratios.shape[1]), ratios]), axis=0)
        return (falling / falling.sum(axis=0)).T

    result = optimize.differential_evolution(
        lambda ratios: -_margins(weights(ratios), states),
        [(0.0, 1.0)] * (checks.integer("order", order, 2) - 1),
        strategy="rand1bin",
        popsize=50,
        tol=1e-5,
        rng=seed,
        vectorized=True,
        updating="deferred",
        polish=False,
    )
    return weights(result.x[:, None])[0], float(-result.fun)
