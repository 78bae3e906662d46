"""A field with one coordinate for each run of parameters that move alike."""

from typing import Any

import numpy as np

from dynamics._support.arrays import Floats, Integers
from dynamics.engines.base import Detail, Engine, Reading
from dynamics.engines.results import require_finite
from dynamics.objective import Surface
from dynamics.solvers.field import Field


class TiedField(Field):
    """A `Field` on `engine`, which `Engine.coarsened` gave with the `sizes` of its runs. `moving` is their starts."""

    def __init__(self, surface: Surface, theta: Floats, moving: Any, engine: Engine, sizes: Integers) -> None:
        starts, moves = sizes.cumsum() - sizes, np.zeros(len(theta), dtype=bool)
        moves[moving] = True
        super().__init__(surface, theta, starts[moves[starts]])
        self.seconds, self._engine, self._sizes = engine.seconds, engine, sizes
        self._firsts, self._moves = theta[starts], moves[starts]

    def _coarse(self, x: Floats) -> Floats:
        firsts = self._firsts.copy()
        firsts[self._moves] = x
        return firsts

    def whole(self, x: Floats) -> Floats:
        return np.repeat(self._coarse(x), self._sizes)

    def read(self, x: Floats, detail: Detail, seed: int | None = None) -> Reading:
        with np.errstate(all="ignore"):
            reading = self._engine.read(self._coarse(x), self.surface.seed if seed is None else seed, detail)
        return require_finite(Reading(reading.losses, reading.gradients[:, self._moves]))


def tied_field(surface: Surface, theta: Floats, moving: Any) -> Field:
    """The field, with as few coordinates as the surface's engine allows."""
    coarse = None if surface.penalty else surface.engine.coarsened(theta)
    return TiedField(surface, theta, moving, *coarse) if coarse else Field(surface, theta, moving)
