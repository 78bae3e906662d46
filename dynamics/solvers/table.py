"""Stage 2 is one-dimensional, so its loss and slope are tabulated once, in Chebyshev panels made on demand."""

import math

import numpy as np
from numpy.polynomial import chebyshev

from dynamics._support.arrays import Floats
from dynamics._support.compiling import compiled
from dynamics.engines.base import Engine, Estimate
from dynamics.solvers.system import System, require_bounded

_WIDTH, _KNEE = 2.0, 16.0
"""Panels are `_WIDTH` wide near a = 0, and grow in proportion to |a| beyond `_KNEE`."""
_DEGREES = (6, 12, 24)
_SLOPE = 2


@compiled
def _descend(
    coefficients: Floats, low: float, high: float, a: float, step_size: float, steps: int
) -> tuple[float, int]:
    """Gradient descent while a stays in one panel. Returns a and the steps taken."""
    taken = 0
    while taken < steps and (low <= a <= high or taken == 0):
        x, first, second = (2 * a - low - high) / (high - low), 0.0, 0.0
        for degree in range(len(coefficients) - 1, 0, -1):
            first, second = coefficients[degree] + 2 * x * first - second, first
        a -= step_size * (coefficients[0] + x * first - second)
        taken += 1
    return a, taken


class Table(System):
    """The system in a alone, with p frozen at `p`. Its θ is (a,).

    A panel's degree doubles until its last coefficient of ∂L/∂a is below the engine's standard error, or 1e-9 of
    the largest value.
    """

    def __init__(self, engine: Engine, p: Floats, seed: int) -> None:
        super().__init__(engine, "a", seed)
        self.p = p
        self._nodes: dict[float, list[float]] = {}
        self._panels: dict[int, tuple[float, float, Floats]] = {}

    def _node(self, a: float) -> list[float]:
        if (key := round(a, 10)) not in self._nodes:
            estimate = self.engine.track(self.p, a, self.seed)
            self._nodes[key] = [
                x for part in (estimate, estimate.stderr) for x in (part.loss, part.excess, part.grad_a)
            ]
        return self._nodes[key]

    def _panel(self, a: float) -> tuple[float, float, Floats]:
        index = math.floor(math.asinh(a / _KNEE) * _KNEE / _WIDTH)
        if index not in self._panels:
            low, high = (_KNEE * math.sinh(edge * _WIDTH / _KNEE) for edge in (index, index + 1))
            for degree in _DEGREES:
                points = chebyshev.chebpts2(degree + 1)
                values = np.array([self._node(low + (high - low) * (x + 1) / 2) for x in points])
                coefficients = chebyshev.chebfit(points, values, degree)
                enough = max(values[:, 3 + _SLOPE].mean(), 1e-9 * abs(values[:, _SLOPE]).max(), 1e-15)
                if abs(coefficients[-1, _SLOPE]) <= enough:
                    break
            self._panels[index] = low, high, coefficients
        return self._panels[index]

    def _evaluate(self, theta: Floats, step: int) -> Estimate:
        low, high, coefficients = self._panel(theta[0])
        values = chebyshev.chebval((2 * theta[0] - low - high) / (high - low), coefficients)
        return self.engine.package(values[:3], abs(values[3:]))

    def __call__(self, time: float, theta: Floats) -> Floats:
        return self.velocity(theta)

    def descend(self, theta: Floats, step_size: float, first: int, stop: int) -> Floats:
        a = float(theta[0])
        while first < stop:
            require_bounded(a)
            low, high, coefficients = self._panel(a)
            a, taken = _descend(np.ascontiguousarray(coefficients[:, _SLOPE]), low, high, a, step_size, stop - first)
            first += taken
        return np.array([a])
