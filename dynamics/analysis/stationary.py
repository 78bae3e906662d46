"""Stationary points, and their kinds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from dynamics._support import checks
from dynamics._support.arrays import Floats
from dynamics._support.lanczos import Subspace
from dynamics._support.layout import Params
from dynamics.analysis.eigenvalues import Spectrum, spectrum_at
from dynamics.analysis.locality import DENSE, Locality
from dynamics.data.averaging import summarise
from dynamics.engines import costs
from dynamics.engines.base import Detail
from dynamics.engines.results import Estimate
from dynamics.objective import Objective

Kind = Literal["minimum", "saddle", "flat"]

_EXPECTED_STEPS, _MOST_STEPS, _MOST_RETRIES, _KRYLOV, _REFINEMENT = 8, 200, 12, 16, 4
_BURIED = 0.1
"""An entry of the gradient is as good as 0 below this share of its standard error."""
_SURE, _STEADY = 4.0, 3.0
"""A curvature counts if it is so many errors from 0, and changes by under this factor where the point might lie.

One that vanishes with the gradient, as that of e^-x or x⁴ does, changes by a factor of 7 or more.
"""


class NotStationary(ValueError):
    """The search came to a least gradient that is not 0. Another start is the remedy."""


@dataclass(frozen=True, repr=False)
class StationaryPoint:
    """A point at which the gradient vanishes.

    Attributes:
        params: the point, in the pytree that was given.
        kind: "saddle" if the loss curves down in some direction, which includes a maximum; "minimum" if it curves up in
            all; and otherwise "flat". A point that is only approached as a softmax saturates has a flat direction.
        spectrum: the Hessian's eigenvalues there: all of them, or above 64 moving parameters the two extremes.
        signs: for each eigenvalue -1 or 1, or 0 if it cannot be told from 0.
        estimate: the loss, kl and gradient there.
    """

    params: Params
    kind: Kind
    spectrum: Spectrum
    signs: np.ndarray
    estimate: Estimate

    def __repr__(self) -> str:
        down, flat, up = np.bincount(self.signs + 1, minlength=3)
        kl = f"{self.estimate.kl:.4g} ± {self.estimate.stderr.kl:.1g}"
        return f"StationaryPoint({self.kind}, kl = {kl}, curvatures: {down} down, {flat} flat, {up} up)"


def _step(space: Subspace, gradient: Floats, damping: float) -> Floats:
    """The step in the subspace that minimises |gradient + H·step|² + |damping·step|²."""
    left, sizes, right = np.linalg.svd(space.products, full_matrices=False)
    return -(left @ (sizes * (right @ gradient) / (sizes**2 + damping**2))) @ space.basis


def _size(locality: Locality, x: Floats) -> float:
    """The length of the gradient, or infinity where the model has none."""
    try:
        return float(np.linalg.norm(locality.gradients(x, Detail.GRADIENT).mean(axis=0)))
    except ValueError:
        return np.inf


def _search(locality: Locality, tolerance: float) -> Floats:
    """Levenberg and Marquardt's method. Its damping fades with the gradient, so it goes to a near root of many."""
    x, reach = locality.start, 1.0
    for _ in range(_MOST_STEPS):
        gradient, errors = summarise(locality.gradients(x))
        if (abs(gradient) <= tolerance + _BURIED * errors).all():
            return x
        size = float(np.linalg.norm(gradient))
        *_, space = locality.subspaces(x, gradient, _KRYLOV)
        for _ in range(_MOST_RETRIES):
            step = _step(space, gradient, size / (2 * reach))  # it is then no longer than `reach`
            promised = size - np.linalg.norm(gradient + space.basis @ step @ space.products)
            if (gained := size - _size(locality, x + step)) > 0.1 * promised > 1e-9 * size:
                break
            reach /= 4
        else:
            break
        x, reach = x + step, reach * (2 if gained > 0.5 * promised else 1)
    if (abs(gradient) <= tolerance + errors).all():
        return x
    raise NotStationary(
        f"No stationary point was found: the gradient's length stalls at {size:.3g}; "
        "start elsewhere, such as where `descend` slows down, or raise the tolerance."
    )


def _clear(spectrum: Spectrum) -> np.ndarray:
    """Which eigenvalues stand out from their errors."""
    return abs(spectrum.values) > _SURE * spectrum.stderr


def _steady(locality: Locality, x: Floats, shift: Floats, values: Floats, vectors: Floats) -> np.ndarray:
    """Whether each of the curvatures `values`, along `vectors`, is much the same at x ± `shift`."""
    try:
        beside = np.array([locality.curvatures(x + side * shift, vectors).value for side in (-1, 1)])
    except ValueError:  # it is at the edge of the model's domain
        return np.zeros(len(values), bool)
    return ((beside / values > 1 / _STEADY) & (beside / values < _STEADY)).all(axis=0)


def _signs(locality: Locality, x: Floats, spectrum: Spectrum) -> np.ndarray:
    """The sign of each curvature that is not noise, and holds wherever the true stationary point might lie.

    That is within a few Newton steps for the gradient that is left and for its error: first along the curvature's own
    direction, and then along all those that pass.
    """
    values, vectors = spectrum.values, spectrum.vectors[:, locality.moving]
    gradients = locality.gradients(x)
    doubts = 2 * np.linalg.norm(gradients.mean(axis=0)) + _SURE * summarise(gradients @ vectors.T).stderr
    clear = _clear(spectrum)
    shifts = vectors * (doubts / np.where(clear, abs(values), np.inf))[:, None]
    for index in np.flatnonzero(clear):
        clear[index] = _steady(locality, x, shifts[index], values[[index]], vectors[[index]])[0]
    if clear.sum() > 1:
        clear[clear] = _steady(locality, x, shifts[clear].sum(axis=0), values[clear], vectors[clear])
    return np.where(clear, np.sign(values), 0).astype(int)


def stationary_point(
    objective: Objective, params: Params, moves: Sequence[str] | None = None, tolerance: float = 1e-10
) -> StationaryPoint:
    """The stationary point that a damped Newton's method finds from `params`, be it a minimum or not, and its kind.

    For a minimum, start where `descend` ends. If default samples leave the kind in doubt, more are drawn.

    Args:
        moves: the top-level keys of the parameters that may move. The default is all.
        tolerance: the largest entry of the gradient that counts as 0, beside a tenth of its sampling error.

    Raises:
        NotStationary: if the search stalls.

    Example:
        >>> import dynamics
        >>> problem = dynamics.Problem(dynamics.FinitePrior([[0.9, 0.1], [0.2, 0.8]]), length=100)
        >>> objective = dynamics.Objective(problem, dynamics.models.Ekbote(states=2))
        >>> dynamics.stationary_point(objective, {"a": 3.0, "p": [0.0, 5.0]}, moves=["a"]).kind
        'minimum'
    """
    tolerance = checks.real("tolerance", tolerance, above=0)
    locality = Locality(objective, params, moves, _EXPECTED_STEPS)
    while True:
        x = _search(locality, tolerance)
        spectrum = spectrum_at(locality, x, DENSE if locality.dense else 1)
        signs, found = _signs(locality, x, spectrum), locality.layout.tree(locality.whole(x))
        kind: Kind = "saddle" if (signs < 0).any() else "minimum" if signs.all() else "flat"
        engine, doubtful = locality.surface.engine, (_clear(spectrum) & (signs == 0)).any()
        if kind != "flat" or not doubtful or engine.exact or objective.samples or engine.seconds > costs.REFINED:
            return StationaryPoint(found, kind, spectrum, signs, objective.estimate(found))
        refined = objective.using(engine.name, _REFINEMENT * engine.samples)  # to locate the point more closely
        locality = Locality(refined, found, moves, _EXPECTED_STEPS)
