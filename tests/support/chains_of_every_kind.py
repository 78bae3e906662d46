"""Random priors of the kinds on which a solver is most likely to go wrong."""

import numpy as np

KINDS = ("generic", "near tie", "sticky", "absorbing", "periodic", "sparse", "nearly uniform", "mixture")


def kernels(kind, states, rng):
    """One kernel, or for a mixture three, as (count, S, S)."""
    if kind == "mixture":
        return np.concatenate([kernels(each, states, rng) for each in rng.choice(KINDS[:-1], 3)])
    rows, identity = rng.dirichlet(np.ones(states), states), np.eye(states)
    if kind == "near tie":  # between lags 0 and 1
        stay = rng.uniform(0.05, 0.35)
        rows = stay * identity + (1 - stay) * (0.95 / states + 0.05 * rows)
    elif kind == "sticky":
        rows = identity + 10 ** rng.uniform(-3, -1) * (rows - identity)
    elif kind == "absorbing":
        rows[0] = identity[0]
    elif kind == "periodic":
        rows *= np.add.outer(np.arange(states), np.arange(states)) % 2
    elif kind == "sparse":
        rows *= (rng.random(rows.shape) < 0.4) | (rows == rows.max(axis=1, keepdims=True))
    elif kind == "nearly uniform":
        rows = 1 / states + 10 ** rng.uniform(-2, -0.7) * (rows - 1 / states)
    return (rows / rows.sum(axis=1, keepdims=True))[None]
