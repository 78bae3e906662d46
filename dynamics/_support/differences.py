"""Directional derivatives of a function that autodiff cannot see into."""

from collections.abc import Callable

import numpy as np

from dynamics._support.arrays import Floats

_FIRST_STEP, _SHRINK, _TRIES = 2.0**-15, 16, 5
_STRAIGHT, _ROUNDING = 2e-4, 1e-13


def slopes(function: Callable[[Floats], Floats], point: Floats, directions: Floats) -> Floats:
    """The derivative of `function` at `point` along each of `directions`, by central differences good to about 1e-8.

    The step shrinks until the function is straight across it, so that the scale of the parameters does not matter.
    """
    centre = function(point)
    rounding = _ROUNDING * max(1.0, abs(centre).max())

    def slope(direction: Floats) -> Floats:
        step, tried = _FIRST_STEP / (abs(direction).max() or 1.0), list[Floats]()
        for _ in range(_TRIES):
            ahead, behind = function(point + step * direction), function(point - step * direction)
            tried.append((ahead - behind) / (2 * step))
            if abs(ahead + behind - 2 * centre).max() <= _STRAIGHT * abs(ahead - behind).max() + rounding:
                return tried[-1]
            if len(tried) > 1 and abs(tried[-1] - tried[-2]).max() <= rounding / step:
                return tried[-2]
            step /= _SHRINK
        return tried[np.argmin([abs(change).max() for change in np.diff(tried, axis=0)])]

    return np.array([slope(direction) for direction in directions])
