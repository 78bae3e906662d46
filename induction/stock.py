"""The default problem, which the commands, the figures and the benchmarks share."""

import dynamics

STATES, GAMMA = 3, 0.3
SETTINGS = {"prior": "regular", "states": STATES, "gamma": GAMMA}


def problem(length: float) -> "dynamics.Problem":
    """The default problem at the given length."""
    return dynamics.Problem(dynamics.RegularPrior(STATES, GAMMA), length)
