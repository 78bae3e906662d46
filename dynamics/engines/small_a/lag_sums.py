"""Σ_{n,j} A[n,j] H[n,j] for a first-order table H, and its gradient in p, in O(lags)."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from dynamics._support.arrays import Floats
from dynamics.engines.small_a.first_order import Table

WIDEST_GAP = 300.0
"""All positions share one scale, so p_0 must be within this of the largest p."""
_SOURCE_ROWS = 4096
"""The terms in the source alone are of relative size 1/T, and are left out of the rows past this."""


def from_each_on(values: Floats) -> Floats:
    """The sum of `values` from each index of the last axis to its end."""
    return values[..., ::-1].cumsum(axis=-1)[..., ::-1]


class Attention:
    """A[n,j] = weights[j]·inverses[min(n, J)]."""

    def __init__(self, p: Floats) -> None:
        self.top = int(p.argmax())
        self.weights = np.exp(p - p[self.top])
        self.inverses = 1 / self.weights.cumsum()


class LagSum:
    """The sum for the mean of `tables`."""

    def __init__(self, tables: Sequence[Table], length: int, window: int) -> None:
        self.length, self.window = length, window
        self.constant = np.mean([table.constant for table in tables])
        reach = max(len(table.by_lag) for table in tables)
        singles = [
            np.pad([table.by_source, table.by_lag], ((0, 0), (0, reach - len(table.by_lag)))) for table in tables
        ]
        self.by_source, by_lag = np.mean(singles, axis=0)
        self.by_lag = by_lag[: window + 1]
        rows, lags, values = (np.concatenate(part) for part in zip(*(table.entries for table in tables), strict=True))
        self.matrix = sparse.csr_array((values / len(tables), (rows, lags)), shape=(window + 1, window + 1))
        self.transposed = self.matrix.T
        self.sourced = np.minimum(np.arange(min(length, window + reach, _SOURCE_ROWS)), window)

    def _counted(self, values: Floats) -> Floats:
        """`values` by position 0..J, in place, with the last counted for each of the rows J..T-1."""
        values[-1] *= self.length - self.window
        return values

    def __call__(self, attention: Attention) -> tuple[float, Floats, Floats]:
        """The sum, and its derivatives in `attention.weights` and in the logarithms of `attention.inverses`."""
        weights, inverses, near, rows = attention.weights, attention.inverses, len(self.by_lag), len(self.sourced)
        sums = np.empty(len(weights))
        sums[:near] = (weights[:near] * self.by_lag).cumsum()
        sums[near:] = sums[near - 1]
        sums = self._counted(sums) + self.matrix @ weights
        sourced = np.bincount(self.sourced, np.convolve(weights[:rows], self.by_source)[:rows])
        sums[: len(sourced)] += sourced
        sums *= inverses
        d_weights = self.transposed @ inverses
        counted = self._counted(inverses.copy())
        d_weights[:near] += self.by_lag * (from_each_on(counted[:near]) + counted[near:].sum())
        d_weights[: len(sourced)] += np.convolve(inverses[self.sourced][::-1], self.by_source)[:rows][::-1][
            : len(sourced)
        ]
        return self.constant + sums.sum(), d_weights, sums

    def each(self, tables: Sequence[Table], attention: Attention) -> Floats:
        """The sum for each of `tables` alone."""
        weights, inverses, near, rows = attention.weights, attention.inverses, len(self.by_lag), len(self.sourced)
        by_lag = weights[:near] * from_each_on(self._counted(inverses.copy()))[:near]
        padded = np.zeros(rows + len(self.by_source) - 1 + min(rows, len(weights)))
        padded[:rows] = inverses[self.sourced]
        by_source = np.correlate(padded[: len(self.by_source) - 1 + min(rows, len(weights))], weights[:rows])
        return np.array(
            [
                table.constant
                + table.by_source @ by_source[: len(table.by_source)]
                + table.by_lag[:near] @ by_lag[: len(table.by_lag)]
                + table.entries[2] @ (inverses[table.entries[0]] * weights[table.entries[1]])
                for table in tables
            ]
        )
