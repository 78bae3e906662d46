"""Whether a prior meets Theorem 4's assumptions, and with which γ."""

from typing import NamedTuple

import numpy as np

from dynamics.data import priors
from dynamics.data.finite import FinitePrior
from dynamics.data.kernels import row_spread

_SMALLEST_GAMMA = 1e-9
_MEAN_TOLERANCE = 1e-6


class Assumptions(NamedTuple):
    """`gamma` is the largest γ that every kernel meets, or None if anything is in `failures`."""

    gamma: float | None
    failures: tuple[str, ...]


def check_assumptions(prior: priors.Prior) -> Assumptions:
    """Check first order, positive transitions (π ≥ γ/S), non-degeneracy and a constant mean (E π = 1/S).

    Args:
        prior: any prior. A finite one is checked exactly, with its weights.

    Returns:
        The largest γ that it meets, and a sentence for each assumption that fails.

    Example:
        >>> import dynamics, theory
        >>> theory.check_assumptions(dynamics.FinitePrior([[0.9, 0.1], [0.2, 0.8]]))
        Assumptions(gamma=None, failures=('constant mean: the mean kernel is 0.4 from 1/S',))
    """
    failures = [] if prior.order == 1 else [f"first order: the prior has order {prior.order}"]
    gamma = None
    if isinstance(prior, priors.RegularPrior):
        gamma = prior.gamma
    elif isinstance(prior, priors.DirichletPrior):
        failures.append("positive transitions: Dirichlet entries come arbitrarily close to 0")
        failures.append("non-degeneracy: Dirichlet rows come arbitrarily close to each other")
    elif isinstance(prior, FinitePrior):
        floors, spreads = prior.states * prior.kernels.min(axis=(1, 2)), row_spread(prior.kernels)
        gamma = float(min(floors.min(), spreads.min()))
        if floors.min() < _SMALLEST_GAMMA:
            failures.append(f"positive transitions: kernel {floors.argmin()} has an entry of {prior.kernels.min():.3g}")
        if spreads.min() < _SMALLEST_GAMMA:
            failures.append(f"non-degeneracy: the rows of kernel {spreads.argmin()} are all the same")
        if (gap := np.abs(np.tensordot(prior.weights, prior.kernels, 1) - 1 / prior.states).max()) > _MEAN_TOLERANCE:
            failures.append(f"constant mean: the mean kernel is {gap:.3g} from 1/S")
    else:
        failures.append("γ cannot be established for a custom prior; if you know it, call theory.judge")
    return Assumptions(None if failures else gamma, tuple(failures))
