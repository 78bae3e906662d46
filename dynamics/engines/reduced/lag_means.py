"""Means of layer 1's weights over positions, in O(lags) by recurrences that no range of p can overflow."""

import numpy as np

from dynamics._support.arrays import Floats
from dynamics._support.compiling import compiled
from dynamics.engines.reduced.layer_one import close_gradient


@compiled
def _scan(p: Floats, share: float, beyond: float, newest: Floats, kept: Floats, reach: Floats) -> None:
    top, total = p[0], 0.0
    for lag in range(len(p)):
        if p[lag] > top:
            total *= np.exp(top - p[lag])
            top = p[lag]
        weight = np.exp(p[lag] - top)
        inverse = 1 / (total + weight)
        newest[lag], kept[lag] = weight * inverse, total * inverse
        total += weight
    carried = beyond
    for lag in range(len(p) - 1, -1, -1):
        reach[lag] = share + carried
        carried = kept[lag] * reach[lag]


@compiled
def _pull(
    newest: Floats, kept: Floats, reach: Floats, share: float, beyond: float, values: Floats, out: Floats
) -> None:
    mean = 0.0
    for lag in range(len(out)):
        mean = kept[lag] * mean + (newest[lag] * values[lag] if lag < len(values) else 0.0)
        out[lag] = mean
    carried = beyond * mean
    for lag in range(len(out) - 1, -1, -1):
        later = share * out[lag] + carried
        out[lag] = newest[lag] * ((values[lag] * reach[lag] if lag < len(values) else 0.0) - later)
        carried = kept[lag] * later


class LagMeans:
    """A[n,j] averaged over the positions n = 0..length.

    With Z_n the softmax's denominator, it keeps A[j,j], Z_{j-1}/Z_j, and the mean over n ≥ j of Z_j/Z_n.
    """

    def __init__(self, p: Floats, length: float) -> None:
        self._top, self._share = int(p.argmax()), 1 / (length + 1)
        self._beyond = 1 - len(p) * self._share if len(p) <= length else 0.0
        self._newest, self._kept, self._reach = np.empty(len(p)), np.empty(len(p)), np.empty(len(p))
        _scan(np.ascontiguousarray(p), self._share, self._beyond, self._newest, self._kept, self._reach)

    def weights(self, lags: int) -> Floats:
        """The mean of A[n,j] for each of the first `lags`."""
        return self._newest[:lags] * self._reach[:lags]

    def gradient(self, values: Floats, out: Floats) -> None:
        """Write ∂/∂p of Σ_j weights[j]·values[j] to `out`. Values past the last given are 0."""
        _pull(self._newest, self._kept, self._reach, self._share, self._beyond, values, out)
        close_gradient(out, self._top)
