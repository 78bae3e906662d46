"""The Hessian's extreme eigenvalues."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from dynamics._support import checks
from dynamics._support.arrays import Floats
from dynamics._support.lanczos import Subspace
from dynamics._support.layout import Params
from dynamics.analysis.locality import DENSE, NOISE, Locality
from dynamics.objective import Objective

_MOST_PRODUCTS, _CONVERGED, _ROUNDING = 200, 1e-6, 1e-13
_UNSEEN = 1e-2
"""A direction is a symmetry if gradients have less than this share of the component that they have along any other."""


@dataclass(frozen=True)
class Spectrum:
    """Eigenvalues of the Hessian. Shifts that change the loss nowhere, such as a softmax's, are left out.

    Attributes:
        values: the eigenvalues, from the lowest, (n,).
        stderr: the error of each, from sampling and from the iteration.
        vectors: their unit eigenvectors, (n, P), in the order of `jax.flatten_util.ravel_pytree`.
        engine: the engine that gave them.
    """

    values: Floats
    stderr: Floats
    vectors: Floats = field(repr=False)
    engine: str


def _extremes(locality: Locality, space: Subspace, count: int) -> tuple[Floats, Floats, Floats]:
    """Up to `count` eigenpairs from each end. Rounding lets a symmetry into a long iteration, and it is dropped."""
    values, vectors, residuals = space.eigenpairs()
    index = np.arange(len(values))
    if not locality.dense:
        seen = np.linalg.norm(vectors @ locality.probes.T, axis=1) * np.sqrt(len(locality.start))
        index = index[(seen > _UNSEEN) | (abs(values) > residuals + 10 * NOISE * abs(values).max())]
    index = np.union1d(index[:count], index[-count:])
    return values[index], vectors[index], residuals[index]


def spectrum_at(locality: Locality, x: Floats, count: int) -> Spectrum:
    """`spectrum` at the point x.

    The extreme eigenvalues of a sampled Hessian lie too far out, and the curvature of other samples along their
    vectors too far in. The result is the latter, with the gap between the two as part of its error.
    """
    if not locality.probes.any():
        raise ValueError("The loss does not depend on the parameters that move; name others in moves.")
    for space in locality.subspaces(x, locality.probes.sum(axis=0), _MOST_PRODUCTS + 4 * count):
        values, vectors, residuals = _extremes(locality, space, count)
        if len(values) >= 2 * count and residuals.max() <= _CONVERGED * abs(values).max():
            break
    errors = residuals + NOISE * np.linalg.norm(space.products, axis=1).max() + _ROUNDING
    if not locality.surface.engine.exact:
        held_out, spread = locality.curvatures(x, vectors)
        values, errors = held_out, errors + np.hypot(spread, (held_out - values) / 2)
    order = np.argsort(values)
    return Spectrum(values[order], errors[order], locality.spread(vectors[order]), locality.surface.engine.name)


def spectrum(objective: Objective, params: Params, count: int = 1, moves: Sequence[str] | None = None) -> Spectrum:
    """The `count` lowest and `count` highest eigenvalues of the Hessian at `params`.

    Above 64 moving parameters no matrix is made: Lanczos's method needs only products with it. A repeated eigenvalue
    may then be listed once.

    Args:
        moves: the top-level keys of the parameters that may move. The default is all.

    Example:
        >>> import dynamics
        >>> problem = dynamics.Problem(dynamics.FinitePrior([[0.9, 0.1], [0.2, 0.8]]), length=100)
        >>> objective = dynamics.Objective(problem, dynamics.models.Ekbote(states=2))
        >>> result = dynamics.spectrum(objective, {"a": 0.0, "p": [0.0, 0.0]}, count=3)
        >>> [bool(value > 0) for value in result.values]  # three parameters, less the shift of p
        [False, True]
    """
    count = checks.integer("count", count, 1, DENSE)
    locality = Locality(objective, params, moves, products=2)
    return spectrum_at(locality, locality.start, count)
