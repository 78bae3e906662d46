"""A field in one coordinate, tabulated in Chebyshev panels that are made on demand."""

import math
from typing import Any

import numpy as np
from numpy.polynomial import chebyshev

from dynamics._support.arrays import Floats
from dynamics.data.averaging import summarise
from dynamics.engines import costs
from dynamics.engines.base import Detail, Reading
from dynamics.objective import Surface
from dynamics.solvers.field import Field

CALLS = 40
"""About how many evaluations a table takes."""
_WIDTH, _KNEE = 2.0, 16.0
"""Panels are `_WIDTH` wide near 0, and grow in proportion to |x| beyond `_KNEE`."""
_DEGREES = (6, 12, 24)


class TabulatedField(Field):
    """A panel's degree doubles until the slope's last coefficient is below its standard error, or 1e-9 of the slope."""

    def __init__(self, surface: Surface, theta: Floats, moving: Any) -> None:
        super().__init__(surface, theta, moving)
        if len(theta[moving]) != 1:
            raise ValueError(f"Only a single number can be tabulated, and this stage moves {len(theta[moving])}.")
        self.seconds = costs.TABULATED_CALL
        self._nodes: dict[float, Floats] = {}
        self._panels: dict[int, tuple[float, float, Floats]] = {}

    def _node(self, x: float) -> Floats:
        """Replicates of the loss, the excess and the slope."""
        if (key := round(x, 10)) not in self._nodes:
            self._nodes[key] = np.hstack(super().read(np.array([x]), Detail.ERRORS))
        return self._nodes[key]

    def _panel(self, x: float) -> tuple[float, float, Floats]:
        index = math.floor(math.asinh(x / _KNEE) * _KNEE / _WIDTH)
        if index not in self._panels:
            low, high = (_KNEE * math.sinh(edge * _WIDTH / _KNEE) for edge in (index, index + 1))
            for degree in _DEGREES:
                points = chebyshev.chebpts2(degree + 1)
                nodes = [self._node(low + (high - low) * (point + 1) / 2) for point in points]
                fewest = min(map(len, nodes))  # an engine may change its method, and so its replicates, at an extreme
                values = np.array([node[:fewest] - node[:fewest].mean(axis=0) + node.mean(axis=0) for node in nodes])
                series = chebyshev.chebfit(points, values.reshape(len(points), -1), degree).reshape(values.shape)
                slopes, errors = summarise(values[..., 2].T)
                if abs(series[-1, :, 2].mean()) <= max(errors.mean(), 1e-9 * abs(slopes).max(), 1e-15):
                    break
            self._panels[index] = low, high, series
        return self._panels[index]

    def read(self, x: Floats, detail: Detail, seed: int | None = None) -> Reading:
        low, high, series = self._panel(x[0])
        angle = math.acos(min(max((2 * x[0] - low - high) / (high - low), -1.0), 1.0))
        return Reading.of((np.cos(angle * np.arange(len(series))) @ series.reshape(len(series), -1)).reshape(-1, 3))
