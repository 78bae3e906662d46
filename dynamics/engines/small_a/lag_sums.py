"""Σ_{n,j} A[n,j] H[n,j] for a first-order table H, and its gradient in p, in O(lags)."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import sparse

from dynamics._support.arrays import Floats, Integers
from dynamics.engines.small_a.first_order import Table

WIDEST_GAP = 300.0
"""All positions share one scale, so p_0 must be within this of the largest p."""
_NEAR_LAGS, _CELL_RATIO = 1040, 1.02
_SOURCE_ROWS = 4096
"""The terms in the source alone are of relative size 1/T, and are left out of the rows past this."""


def from_each_on(values: Floats) -> Floats:
    """The sum of `values` from each index of the last axis to its end."""
    return values[..., ::-1].cumsum(axis=-1)[..., ::-1]


class Cells:
    """The lags 0..window in runs that share one p. A position belongs to the cell of its own number, or to the last.

    Args:
        coarse: whether the far lags are in cells 2% wide. Otherwise each lag is alone.

    Attributes:
        sizes: the lags in each cell, and `rows` its positions n < T. The first `alone` cells hold one lag each.
    """

    def __init__(self, window: int, length: int, coarse: bool = False) -> None:
        self.starts, self.alone = np.arange(_NEAR_LAGS if coarse else window + 1), _NEAR_LAGS if coarse else length
        if coarse:
            far = np.geomspace(_NEAR_LAGS, window, 1 + math.ceil(math.log(window / _NEAR_LAGS, _CELL_RATIO)))
            self.starts = np.append(self.starts, far.round().astype(int))
        self.sizes = np.diff(self.starts, append=window + 1)
        self.rows = np.append(self.sizes[:-1], float(length - window))

    def of(self, positions: Integers) -> Integers:
        """The cell of each of `positions`."""
        return np.searchsorted(self.starts, positions, side="right") - 1


class Attention:
    """A[n,j] = weights[cell of j]·inverses[cell of n], where a cell's inverse is that at its middle."""

    def __init__(self, p: Floats, cells: Cells) -> None:
        self.cells, self.top = cells, int(p.argmax())
        self.weights = np.exp(p - p[self.top])
        self.inverses = 1 / ((self.weights * cells.sizes).cumsum() - self.weights * (cells.sizes - 1) / 2)

    def pull(self, d_weights: Floats | float, d_log_inverses: Floats) -> Floats:
        """The gradient in each cell's p, from the derivatives in `weights` and in the logarithms of `inverses`."""
        d_totals, sizes = d_log_inverses * self.inverses, self.cells.sizes
        return self.weights * (d_weights - sizes * from_each_on(d_totals) + (sizes - 1) / 2 * d_totals)


def _gathered(table: Table, cells: Cells) -> tuple[Integers, Integers, Floats]:
    """The table's entries, summed over each pair of cells."""
    rows, lags, values = table.entries
    if len(cells.sizes) > cells.starts[-1]:
        return table.entries
    matrix = sparse.coo_array((values, (cells.of(rows), cells.of(lags))), shape=(len(cells.sizes),) * 2).tocsr().tocoo()
    return matrix.row, matrix.col, matrix.data


class LagSum:
    """The sum for the mean of `tables`."""

    def __init__(self, tables: Sequence[Table], length: int, cells: Cells) -> None:
        self.cells, window, count = cells, int(cells.starts[-1]), len(cells.sizes)
        self.tables = [table._replace(entries=_gathered(table, cells)) for table in tables]
        self.constant = np.mean([table.constant for table in tables])
        reach = max(len(table.by_lag) for table in tables)
        singles = [
            np.pad([table.by_source, table.by_lag], ((0, 0), (0, reach - len(table.by_lag)))) for table in tables
        ]
        self.by_source, by_lag = np.mean(singles, axis=0)
        self.by_lag = by_lag[: window + 1]
        rows, lags, values = map(np.concatenate, zip(*(table.entries for table in self.tables), strict=True))
        self.matrix = sparse.csr_array((values / len(tables), (rows, lags)), shape=(count, count))
        self.transposed = self.matrix.T
        self.sourced = np.minimum(np.arange(min(length, window + reach, _SOURCE_ROWS, cells.alone)), window)

    def __call__(self, attention: Attention) -> tuple[float, Floats, Floats]:
        """The sum, and its derivatives in `attention.weights` and in the logarithms of `attention.inverses`."""
        weights, inverses, near, rows = attention.weights, attention.inverses, len(self.by_lag), len(self.sourced)
        sums = np.empty(len(weights))
        sums[:near] = (weights[:near] * self.by_lag).cumsum()
        sums[near:] = sums[near - 1]
        sums = self.cells.rows * sums + self.matrix @ weights
        sourced = np.bincount(self.sourced, np.convolve(weights[:rows], self.by_source)[:rows])
        sums[: len(sourced)] += sourced
        sums *= inverses
        d_weights = self.transposed @ inverses
        counted = self.cells.rows * inverses
        d_weights[:near] += self.by_lag * (from_each_on(counted[:near]) + counted[near:].sum())
        d_weights[: len(sourced)] += np.convolve(inverses[self.sourced][::-1], self.by_source)[:rows][::-1][
            : len(sourced)
        ]
        return self.constant + sums.sum(), d_weights, sums

    def each(self, attention: Attention) -> Floats:
        """The sum for each of the tables alone."""
        weights, inverses, near, rows = attention.weights, attention.inverses, len(self.by_lag), len(self.sourced)
        by_lag = weights[:near] * from_each_on(self.cells.rows * inverses)[:near]
        padded = np.zeros(rows + len(self.by_source) - 1 + min(rows, len(weights)))
        padded[:rows] = inverses[self.sourced]
        by_source = np.correlate(padded[: len(self.by_source) - 1 + min(rows, len(weights))], weights[:rows])
        return np.array(
            [
                table.constant
                + table.by_source @ by_source[: len(table.by_source)]
                + table.by_lag[:near] @ by_lag[: len(table.by_lag)]
                + table.entries[2] @ (inverses[table.entries[0]] * weights[table.entries[1]])
                for table in self.tables
            ]
        )
