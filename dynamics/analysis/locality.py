"""An objective near one point, in the entries that move, and without the directions that it cannot depend on."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property

import numpy as np

from dynamics._support.arrays import Floats
from dynamics._support.lanczos import Subspace, krylov
from dynamics._support.layout import Params
from dynamics.data.averaging import Value, summarise
from dynamics.engines.base import Detail
from dynamics.objective import Objective, Surface

DENSE = 64
"""With up to this many moving entries the whole Hessian is made, and every symmetry is found."""
NOISE = 1e-8
"""The relative error of a product with the Hessian."""
_SPARE_PROBES, _UNSEEN, _LANCZOS = 4, 1e-11, 32


def checked(objective: Objective) -> Objective:
    """`objective`, if it is one."""
    if not isinstance(objective, Objective):
        raise ValueError(f"objective is {objective!r}; give a dynamics.Objective.")
    return objective


class Locality:
    """A point x holds the entries of θ that move.

    Args:
        products: about how many products with the Hessian are to come, as a multiple of the size of a subspace.

    Attributes:
        start: the x of `params`.
        surface: the objective on its fixed samples.
    """

    def __init__(self, objective: Objective, params: Params, moves: Sequence[str] | None, products: int) -> None:
        self.objective = checked(objective)
        self.layout, self._theta = objective.vector(params)
        self.moving = self.layout.indices([moves] if isinstance(moves, str) else moves)
        self.start = self._theta[self.moving]
        self.dense = len(self.start) <= DENSE
        self.surface = objective.curved_surface(
            self.layout, self._theta, products * (len(self.start) if self.dense else _LANCZOS), self.moving
        )

    def whole(self, x: Floats, others: Floats | None = None) -> Floats:
        """θ at the point x."""
        theta = (self._theta if others is None else others).copy()
        theta[self.moving] = x
        return theta

    def spread(self, directions: Floats) -> Floats:
        """Rows in x as rows in θ."""
        return np.array([self.whole(row, np.zeros(self.layout.size)) for row in directions]).reshape(
            -1, self.layout.size
        )

    @cached_property
    def held_out(self) -> Surface:
        """The objective on other samples."""
        own = self.surface
        return own if own.engine.exact else Surface(own.engine, own.layout, own.seed + 2**32, own.penalty)

    def gradients(self, x: Floats, detail: Detail = Detail.ERRORS) -> Floats:
        """Replicates of the gradient in x."""
        return self.surface.read(self.whole(x), detail).gradients[:, self.moving]

    def products(self, x: Floats, directions: Floats) -> Floats:
        """The Hessian times each of `directions`."""
        return self.surface.curvature(self.whole(x), self.spread(directions))[:, 0, self.moving]

    def curvatures(self, x: Floats, directions: Floats) -> Value:
        """The second derivative along each of `directions`, on samples that played no part in choosing them."""
        rows = self.spread(directions)
        return summarise(np.einsum("drp,dp->rd", self.held_out.curvature(self.whole(x), rows, Detail.ERRORS), rows))

    def _probe(self, rng: np.random.Generator) -> Floats:
        """A gradient at a random point where no softmax is saturated; or as far off as the model allows."""
        theta, surface = self._theta, self.surface
        for reach in (1.0, 0.1, 1e-3):
            centre = np.where(np.isfinite(theta), theta.clip(-1, 1), theta) if reach == 1 else theta
            with suppress(ValueError):
                return surface.gradient(centre + reach * rng.uniform(-1, 1, len(theta)))[self.moving]
        return surface.gradient(theta * np.exp(1e-3 * rng.normal(size=len(theta))))[self.moving]

    @cached_property
    def probes(self) -> Floats:
        """Unit gradients at random points. A shift that changes nothing anywhere is orthogonal to them all."""
        rng = np.random.default_rng(0)
        rows = np.array([self._probe(rng) for _ in range(_SPARE_PROBES + self.dense * len(self.start))])
        sizes = np.linalg.norm(rows, axis=1, keepdims=True)
        return rows / np.where(sizes > 0, sizes, 1.0)

    @cached_property
    def directions(self) -> Floats:
        """If it is `dense`, orthonormal rows that span all but the symmetries."""
        _, sizes, rows = np.linalg.svd(self.probes, full_matrices=False)
        return rows[sizes > _UNSEEN]

    def subspaces(self, x: Floats, start: Floats, most: int) -> Iterator[Subspace]:
        """The Hessian on all `directions`; or, if they are many, on ever more that grow from `start`."""
        if self.dense:
            yield Subspace(self.directions, self.products(x, self.directions))
        else:
            yield from krylov(lambda direction: self.products(x, direction[None])[0], start, most, NOISE)
