"""Independent draws from a prior, by rejection."""

from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from dynamics._support import checks
from dynamics._support.arrays import Floats
from dynamics.data.kernels import ROW_TOLERANCE

_RAREST = 1e-3


class Proposal(Protocol):
    """A prior, or a law that stands in for one and gives each kernel a weight in place of a mask."""

    @property
    def states(self) -> int:
        """The number of tokens, S."""

    @property
    def order(self) -> int:
        """The Markov order, k."""

    @property
    def dimension(self) -> int:
        """How many uniform numbers make one kernel."""

    def transform(self, uniforms: Floats) -> tuple[Floats, NDArray[Any]]:
        """From (count, dimension) numbers in (0, 1): kernels (count, S^k, S), and a mask of the ones to keep."""


def propose(prior: Proposal, bits: NDArray[np.int64]) -> tuple[Floats, NDArray[Any]]:
    """The prior's `transform` of 52-bit integers. Every kernel that a user's prior keeps is checked."""
    kernels, keep = prior.transform((bits + 0.5) * 2.0**-52)
    if type(prior).__module__.startswith(f"{__package__}."):
        return kernels, keep
    kernels, keep = np.asarray(kernels, dtype=float), np.asarray(keep)
    if kernels.shape != (len(bits), prior.states**prior.order, prior.states) or keep.shape != (len(bits),):
        raise ValueError(
            f"{prior!r} gives kernels of shape {kernels.shape} and a mask of shape {keep.shape} for {len(bits)} "
            "points; return (count, S^order, S) and (count,)."
        )
    sums = kernels @ np.ones(prior.states)
    if (bad := (keep > 0)[:, None] & ~((abs(sums - 1) <= ROW_TOLERANCE) & (kernels >= 0).all(axis=2))).any():
        raise ValueError(
            f"{prior!r} gives a kernel with the row {kernels[bad][0].tolist()}; make every row finite and "
            "non-negative with sum 1, or mask that kernel out."
        )
    return kernels / np.where(keep[:, None] > 0, sums, 1.0)[..., None], keep


def accepted_points(prior: Proposal, count: int, rng: np.random.Generator) -> tuple[NDArray[np.int64], Floats, float]:
    """Rejection sampling: `count` independent accepted points as 52-bit integers, their kernels, and the share kept."""
    points, kernels, tried, found = [], [], 0, 0
    while found < count:
        if (tried > 20 / _RAREST and found < _RAREST * tried) or (tried * prior.dimension > 2**25 and not found):
            raise ValueError(
                f"{prior!r} keeps {found} of {tried:,} kernels, and at least 1 in {1 / _RAREST:,.0f} must pass; "
                "lower gamma, or lower alpha so that rows differ more."
            )
        size = min(max(count + count // 4, tried), 2**22 // prior.dimension + 1)
        bits = rng.integers(2**52, size=(prior.dimension, size)).T
        proposed, chances = propose(prior, bits)
        keep = np.asarray(chances if chances.dtype == bool else rng.random(size) < chances, dtype=bool)
        points.append(bits[keep])
        kernels.append(proposed[keep])
        tried, found = tried + size, found + int(keep.sum())
    return np.concatenate(points)[:count], np.concatenate(kernels)[:count], found / tried


def acceptance(prior: Proposal) -> float:
    """Roughly the share of proposals that `prior` keeps. Refuses a prior that keeps too few or gives no kernels."""
    count = min(256, max(4, 2**18 // prior.states ** (prior.order + 1)))
    share = accepted_points(prior, count, np.random.default_rng(0))[2]
    if share < 2 * _RAREST:
        raise ValueError(f"{prior!r} keeps only {share:.2%} of kernels; lower gamma, or lower alpha.")
    return share


def sample_kernels(prior: Proposal, count: int, rng: np.random.Generator) -> Floats:
    """Draw kernels.

    Args:
        prior: their law.
        count: how many.
        rng: the source of randomness.

    Returns:
        Independent kernels, (count, S^k, S).
    """
    return accepted_points(prior, checks.integer("count", count, 1), rng)[1]
