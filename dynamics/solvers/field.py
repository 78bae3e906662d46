"""The vector field -∇L on the coordinates that move."""

from typing import Any

import numpy as np

from dynamics._support.arrays import Floats
from dynamics._support.lanczos import krylov
from dynamics.engines.base import Detail, Reading
from dynamics.objective import Surface

FARTHEST = 1e9
"""No sound run moves a parameter so far."""
_NUDGE = 1e-6


class Diverged(ValueError):
    """Training left the finite numbers, or went uphill. A smaller step size, or the flow, is the remedy."""


class Field:
    """The velocity of the entries `moving` of θ, with the others held at `theta`. A point x holds only those entries.

    Attributes:
        evaluations: how many it has made, and `seconds` a rough cost of one.
        sharpest: the largest change of velocity over change of x between two evaluations: the curvature it has met.
    """

    def __init__(self, surface: Surface, theta: Floats, moving: Any) -> None:
        self.surface, self.theta, self.moving = surface, theta, moving
        self.seconds = surface.engine.seconds
        self.evaluations, self.sharpest = 0, 0.0
        self._last: tuple[Floats, Floats] | None = None

    def whole(self, x: Floats) -> Floats:
        """θ at the point x."""
        theta = self.theta.copy()
        theta[self.moving] = x
        return theta

    def read(self, x: Floats, detail: Detail, seed: int | None = None) -> Reading:
        """The surface's reading, with the gradient in x alone."""
        losses, gradients = self.surface.read(self.whole(x), detail, seed)
        return Reading(losses, gradients[:, self.moving])

    def require_bounded(self, x: Floats) -> None:
        """Refuse to go on from a point that no sound run reaches."""
        if not (-FARTHEST < x.min() <= x.max() < FARTHEST or abs(x - self.theta[self.moving]).max() < FARTHEST):
            raise Diverged(
                f"Training diverged: a parameter moved by over {FARTHEST:.0e}; use a smaller step size, or the flow."
            )

    def velocity(self, x: Floats, seed: int | None = None) -> Floats:
        """-∇L at x, on the fixed samples or on those of `seed`."""
        self.require_bounded(x)
        self.evaluations += 1
        rows = self.read(x, Detail.GRADIENT, seed).gradients
        return -(rows[0] if len(rows) == 1 else rows.mean(axis=0))

    def gauged(self, x: Floats) -> Floats:
        """`velocity`, keeping `sharpest` up to date."""
        velocity = self.velocity(x)
        if self._last and (distance := np.linalg.norm(x - self._last[0])) > _NUDGE / 2:
            self.sharpest = max(self.sharpest, float(np.linalg.norm(velocity - self._last[1]) / distance))
        self._last = x.copy(), velocity
        return velocity

    def curvatures(self, x: Floats, start: Floats, count: int) -> tuple[Floats, Floats]:
        """Lanczos's method from `start`: up to `count` curvatures, the extreme ones among them, with directions."""
        here = self.gauged(x)
        *_, space = krylov(lambda direction: (here - self.gauged(x + _NUDGE * direction)) / _NUDGE, start, count)
        return space.eigenpairs()[:2]
