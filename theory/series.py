"""Losses over a grid of lengths: their checks, and the halves that the verdict and the fits use."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from dynamics._support import checks
from dynamics._support.arrays import Floats

FEWEST_LENGTHS = 4
ROUNDING = 1e-12
_NEGATIVE = 5.0
"""How many standard errors below 0 a kl must lie to be a mistake, and not noise at one of many lengths."""


class Losses(NamedTuple):
    """kl and its standard error at rising lengths, each of shape (n,)."""

    lengths: Floats
    kl: Floats
    stderr: Floats

    @property
    def half(self) -> int:
        """The size of the shorter half, ⌈n/2⌉."""
        return math.ceil(len(self.lengths) / 2)

    def since(self, first: int) -> "Losses":
        """The losses from index `first` on."""
        return Losses(*(values[first:] for values in self))


def checked_lengths(lengths: ArrayLike) -> Floats:
    """`lengths`, which must be enough, and rise."""
    grid = checks.finite_array("lengths", lengths)
    if grid.ndim != 1 or len(grid) < FEWEST_LENGTHS or grid[0] < 1 or (np.diff(grid) <= 0).any():
        raise ValueError(f"lengths is {grid.tolist()}; give at least {FEWEST_LENGTHS} rising lengths, from 1 up.")
    return grid


def checked_losses(lengths: ArrayLike, kl: ArrayLike, stderr: ArrayLike) -> Losses:
    """A user's losses. One `stderr` may stand for all."""
    grid = checked_lengths(lengths)
    losses, errors = checks.finite_array("kl", kl), checks.finite_array("stderr", stderr)
    if losses.shape != grid.shape or errors.shape not in ((), grid.shape) or (errors < 0).any():
        raise ValueError(f"Give one kl and one non-negative stderr for each of the {len(grid)} lengths.")
    if (losses < -_NEGATIVE * errors - ROUNDING).any():
        raise ValueError("kl is negative, which it cannot be; if this is the excess L - L*, add log(1 + S·eps).")
    return Losses(grid, losses, np.broadcast_to(errors, grid.shape))
