"""Independent draws from a prior, by rejection."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from dynamics._support import checks
from dynamics._support.arrays import Floats
from dynamics.data.kernels import stochastic

if TYPE_CHECKING:
    from dynamics.data.importance import EdgeHeavy
    from dynamics.data.priors import Prior

_RAREST = 1e-3


def uniforms_from(bits: NDArray[np.int64]) -> Floats:
    """52-bit integers as numbers strictly between 0 and 1."""
    return (bits + 0.5) * 2.0**-52


def accepted_points(
    prior: "Prior | EdgeHeavy", count: int, rng: np.random.Generator
) -> tuple[NDArray[np.int64], Floats, float]:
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
        proposed, chances = prior.transform(uniforms_from(bits))
        keep = np.asarray(chances if chances.dtype == bool else rng.random(size) < chances, dtype=bool)
        points.append(bits[keep])
        kernels.append(proposed[keep])
        tried, found = tried + size, found + int(keep.sum())
    return np.concatenate(points)[:count], np.concatenate(kernels)[:count], found / tried


def acceptance(prior: "Prior") -> float:
    """Roughly the share of proposals that `prior` keeps. Refuses a prior that keeps too few or gives no kernels."""
    count = min(256, max(4, 2**18 // prior.states ** (prior.order + 1)))
    _, kernels, share = accepted_points(prior, count, np.random.default_rng(0))
    if stochastic(kernels)[0].shape[1:] != (prior.states**prior.order, prior.states):
        raise ValueError(f"{prior!r} gives kernels of shape {kernels.shape[1:]}; return (count, S^order, S).")
    if share < 2 * _RAREST:
        raise ValueError(f"{prior!r} keeps only {share:.2%} of kernels; lower gamma, or lower alpha.")
    return share


def sample_kernels(prior: "Prior", count: int, rng: np.random.Generator) -> Floats:
    """`count` independent kernels, of shape (count, S^k, S)."""
    return accepted_points(prior, checks.integer("count", count, 1), rng)[1]
