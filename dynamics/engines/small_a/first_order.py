"""The loss without the norm to first order in a, exactly in T: L ≈ L(0) - a/(T+1) · Σ_{n,j} A[n,j] H[n,j].

With f the tokens' frequencies, H[n,j] = E Σ_s' π(s'|x_T) 1{x_{n-j} = x_T} [(1{x_n = s'} + ε)/(f(s') + ε) - 1]. It does
not depend on p, so one table serves a whole stage. For each damped chain, and n < T, it is a product of four factors:

    arrive[i]  the chain is at s at the source i = n - j;      cross[j]  it goes from s to s' in j steps;
    leave[r]   from s', r = T-1-n steps lead on to x_T = s;    stay[k]   from s, k = j + r steps do.

Once a chain has mixed, its factors are constant, so its table is a few short vectors and three small corners.
"""

import itertools
import math
from collections import defaultdict
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from dynamics._support import parallel
from dynamics._support.arrays import Floats, Integers, batch_last
from dynamics._support.compiling import compiled
from dynamics.data.draws import Kernels
from dynamics.data.problem import Problem
from dynamics.engines import costs
from dynamics.engines.small_a import tilts
from dynamics.engines.small_a.tilts import Accuracy, Tilts, orbit

_FIRST_ROWS, _PHASES = 256, 12
_ROW_COST = 1024
"""A row costs at least as much as this many entries."""
_LONGEST_REACH = 512
_CHUNK_ENTRIES = 2**20


class Table(NamedTuple):
    """H[n,j] as a constant, terms in the source alone and in the lag alone for n < T, and single entries.

    Attributes:
        at_zero: the loss and the excess at a = 0.
        constant: what Σ A·H gains from the terms that do not depend on j.
        entries: (n, j, value), with every n past the window counted at the window.
    """

    at_zero: Floats
    constant: float
    by_source: Floats
    by_lag: Floats
    entries: tuple[Integers, Integers, Floats]


@lru_cache(maxsize=16)
def positions(length: int, window: int, entries: int) -> tuple[Integers, Floats]:
    """The rows n < T that are computed for a chain that does not mix, and how many rows each stands for.

    If all would pass `entries`, the later ones are a quadrature. Each factor of 4 in n then has equal cells, in
    dozens, whose rows take every phase of a period that divides 12.
    """
    if length <= _FIRST_ROWS or length * min(length / 2, max(window + 1, _ROW_COST)) <= entries:
        return np.arange(length), np.ones(length)
    edges = np.geomspace(_FIRST_ROWS, length, 1 + math.ceil(math.log(length / _FIRST_ROWS, 4))).round().astype(int)
    cells = _PHASES * max(1, int(entries / (_PHASES * np.minimum(edges[1:], max(window + 1, _ROW_COST)).sum())))
    rows, weights = [np.arange(_FIRST_ROWS)], [np.ones(_FIRST_ROWS)]
    for low, high in itertools.pairwise(edges):
        count = min(cells, (high - low) // (_PHASES + 1) // _PHASES * _PHASES) or _PHASES
        middles = (low + (np.arange(count) + 0.5) * (high - low) / count).astype(int)
        rows.append(middles + (np.arange(count) - middles + _PHASES // 2) % _PHASES - _PHASES // 2)
        weights.append(np.full(count, (high - low) / count))
    return np.concatenate(rows), np.concatenate(weights)


def _covering(starts: Integers, stops: Integers) -> Integers:
    """Every whole number in one of the ranges, whose starts and stops both rise."""
    return np.concatenate([np.arange(*pair) for pair in zip(np.maximum(starts, [0, *stops[:-1]]), stops, strict=True)])


@compiled
def _add_row(arrive: Floats, cross: Floats, weights: Floats, by_source: Floats, last: int, out: Floats) -> None:
    for lag in range(len(out)):
        total = by_source[last - lag]
        for term in range(len(weights)):
            total += arrive[last - lag, term] * cross[lag, term] * weights[term]
        out[lag] += total


class _Builder:
    """Adds up one replicate's table. Factors have a row for each step, and a column for each damped chain and s."""

    def __init__(self, problem: Problem, window: int, accuracy: Accuracy) -> None:
        self.problem, self.window, self.length = problem, window, int(problem.length)
        self.positions = positions(self.length, window, accuracy.entries)
        self.negligible, self.loss, self.constant = accuracy.tolerance / 100, 0.0, 0.0
        self.singles = np.zeros((2, _LONGEST_REACH))
        self.corners: dict[int, Floats] = {}
        self.rows: dict[int, Floats] = defaultdict(lambda: np.zeros(0))
        self.last_row: dict[int, float] = defaultdict(float)

    def _factors(self, chains: Tilts, *steps: Integers) -> list[Floats]:
        """arrive, cross, leave and stay, each at its own `steps`."""
        backward, onward = chains.matrix.swapaxes(1, 2), orbit(chains.matrix, chains.token, steps[2])
        if self.problem.query == "uniform":
            leave = np.broadcast_to(onward @ chains.query[0, :, :1], onward.shape)
            stay = orbit(backward, chains.query[:, :, 0], steps[3])
        else:
            leave = (onward.swapaxes(0, 1) @ chains.query).swapaxes(0, 1)
            stay = np.einsum("kcss->kcs", orbit(backward, chains.query.swapaxes(1, 2), steps[3]))
        factors = orbit(chains.matrix, chains.first, steps[0]), orbit(backward, chains.token, steps[1]), leave, stay
        return [factor.reshape(len(factor), -1) for factor in factors]

    def _end(self, chains: Tilts, before: Floats) -> tuple[Floats, Floats, Floats]:
        """Add the loss and H[T,0], from the damped law `before` x_T. Returns the weights of hits, misses and row T."""
        hit, miss = (factor[:, None] * chains.target for factor in (chains.hit, chains.miss))
        last, queries = miss + hit * chains.token, np.einsum("cy,cys->cs", before, chains.query)
        self.loss += chains.log @ (queries * chains.target).sum(axis=1)
        self.last_row[0] += float((queries * last).sum())
        return hit.ravel(), miss.ravel(), last.ravel()

    def _row(self, position: int) -> Floats:
        if not len(self.rows[position]):
            self.rows[position] = np.zeros(min(position, self.window) + 1)
        return self.rows[position]

    def add_rows(self, chains: Tilts) -> Floats:
        """For any chain: row by row."""
        top, rows = self.length - 1, self.positions[0]
        ends = np.append(rows, top)
        sources = _covering(ends - np.minimum(ends, self.window), ends + 1)
        lags = np.arange(min(top, self.window) + 1)
        arrive, cross, leave, stay = self._factors(chains, sources, lags, top - rows[::-1], top - sources[::-1])
        before = arrive[-1].reshape(len(chains.first), -1)
        hit, miss, last = self._end(chains, before)
        by_source, in_last = ((arrive * stay[::-1]) @ np.column_stack([miss, last])).T
        by_source, cross = np.ascontiguousarray(by_source), np.ascontiguousarray(cross)
        for row, index, onward in zip(rows.tolist(), np.searchsorted(sources, rows), leave[::-1] * hit, strict=True):
            _add_row(arrive, cross, onward, by_source, index, self._row(row))
        self._row(self.length)[1:] += in_last[::-1][: self.window]
        return before.sum(axis=1)

    def add_mixing(self, chains: Tilts, reach: int) -> Floats:
        """For chains that mix within `reach` steps, which is at most T/4: each factor is its limit plus a transient."""
        left = orbit(chains.matrix, chains.first, np.array([reach]))[0]
        right = orbit(chains.matrix.swapaxes(1, 2), np.ones(left.shape), np.array([reach]))[0]
        overlap = (left * right).sum(axis=1)
        rate = np.einsum("cy,cyz,cz->c", left, chains.matrix, right) / np.where(overlap > 0, overlap, 1.0)
        masses = rate ** (self.length - 1)  # of each chain, once its matrix is scaled to have the eigenvalue 1
        if not (alive := masses > 1e-30).any():
            return masses
        chains = chains.take(alive)
        chains = chains._replace(
            matrix=chains.matrix / rate[alive, None, None], target=chains.target * masses[alive, None]
        )
        factors = self._factors(chains, *[np.arange(reach + 1)] * 4)
        arrived, crossed, gone, stayed = (factor[-1] for factor in factors)
        arrive, cross, leave, stay = (factor[:-1] - factor[-1] for factor in factors)
        hit, miss, last = self._end(chains, arrived.reshape(len(chains.first), -1))
        level = last @ (arrived * stayed)
        self.constant += self.length * ((hit * arrived) @ (crossed * gone) + miss @ (arrived * stayed)) + level
        self.constant += (leave @ (hit * arrived * crossed)).sum()
        self.singles[0, :reach] += arrive @ (hit * crossed * gone + miss * stayed)
        self.singles[1, :reach] += cross @ (hit * arrived * gone)
        corners = self.corners.setdefault(reach, np.zeros((3, reach, reach)))
        corners[0] += (arrive * (hit * gone)) @ cross.T
        corners[1] += (arrive * (hit * crossed)) @ leave.T
        corners[2] += (cross * (hit * arrived)) @ leave.T
        corners[2] += np.pad(stay @ (miss * arrived), (0, reach))[np.add.outer(np.arange(reach), np.arange(reach))]
        self.last_row[0] -= level
        for step, (early, late) in enumerate(zip(arrive @ (last * stayed), stay @ (last * arrived), strict=True)):
            self.last_row[self.length - step] += early
            self.last_row[step + 1] += late
        masses[alive] *= arrived.reshape(len(chains.first), -1).sum(axis=1)
        return masses

    def table(self, entropy: float) -> Table:
        """What has been added, given L*."""
        top, weights = self.length - 1, dict(zip(*(part.tolist() for part in self.positions), strict=True))
        parts = [(np.array(self.length), np.array(list(self.last_row)), np.array(list(self.last_row.values())))]
        parts += [
            (np.array(row), np.arange(len(values)), weights.get(row, 1.0) * values) for row, values in self.rows.items()
        ]
        for reach, (by_start, by_ends, by_end) in self.corners.items():
            first, second = np.indices((reach, reach))
            parts += [
                (first + second, second, by_start),
                (top - second, top - second - first, by_ends),
                (top - second, first, by_end),
            ]
        rows, lags, values = (
            np.concatenate([np.broadcast_to(part[axis], part[2].shape).ravel() for part in parts]) for axis in range(3)
        )
        seen = (lags <= self.window) & (abs(values) >= self.negligible * abs(values).max())
        entries = np.minimum(rows[seen], self.window).astype(np.int32), lags[seen].astype(np.int32), values[seen]
        singles = self.singles[:, : max(self.corners, default=tilts.SHORTEST_REACH)]
        return Table(np.array([self.loss, self.loss - entropy]), self.constant, singles[0], singles[1], entries)


def frequency_losses(problem: Problem, kernels: Floats) -> Floats:
    """The loss and the excess at a = 0 for each of `kernels`, (count, S, S), with shape (count, 2)."""
    losses = np.zeros(len(kernels))

    def work(chains: Tilts, which: Integers) -> Floats:
        before = orbit(chains.matrix, chains.first, np.array([problem.length - 1]))[0]
        np.add.at(losses, which, chains.log * np.einsum("cy,cys,cs->c", before, chains.query, chains.target))
        return before.sum(axis=1)

    tilts.for_each_block(problem, kernels, np.ones(len(kernels)), tilts.FINE, _CHUNK_ENTRIES // problem.states**2, work)
    return np.column_stack([losses, losses - problem.optimal_loss(batch_last(kernels))])


def _steps(problem: Problem, window: int, reach: int, accuracy: Accuracy) -> tuple[float, float]:
    """How many steps of its chain a kernel's factors hold, and how many entries it fills one by one."""
    if reach:
        return reach, reach**2 / 8
    entries = float(np.minimum(positions(int(problem.length), window, accuracy.entries)[0], window).sum() + window)
    return min(entries, problem.length), entries


def workload(problem: Problem, window: int, kernels: Floats, accuracy: Accuracy) -> tuple[Integers, Floats]:
    """For each of `kernels`, (count, S, S): the steps that it needs to mix, or 0; and rough seconds for its table."""
    reaches = tilts.reaches(kernels, accuracy.tolerance, min(_LONGEST_REACH, int(problem.length) // 4))
    levels, which = np.unique(reaches, return_inverse=True)
    seconds = [
        costs.first_order(problem.states, *_steps(problem, window, level, accuracy), problem.query == "chain")
        for level in levels
    ]
    return reaches, np.array(seconds)[which]


def tables(
    problem: Problem, window: int, drawn: Kernels, accuracy: Accuracy, rng: np.random.Generator | None
) -> list[Table]:
    """The table of each replicate of `drawn`, whose weights sum to 1 in each, for lags up to `window`.

    With an `rng`, a class of kernels that would be too costly is thinned at random, and its survivors weighted up.
    """
    kernels, weights = np.moveaxis(drawn.kernels, -1, 0), drawn.weights.copy()
    reaches, seconds = workload(problem, window, kernels, accuracy)
    for reach in np.unique(reaches) if rng else ():
        members = np.flatnonzero(reaches == reach)
        budget = max(costs.TABLE, np.median(seconds) * len(kernels)) * (4 if reach == 0 else 1)
        if rng and (share := max(budget / seconds[members].sum(), 4 / len(members))) < 1:
            weights[members] *= np.diff(np.floor(share * np.arange(len(members) + 1) + rng.random())) / share
    width = problem.states ** (1 + (problem.query == "chain"))

    def replicate(label: int) -> Table:
        builder, own = _Builder(problem, window, accuracy), (drawn.labels == label) & (weights > 0)
        for reach in np.unique(reaches[own]).tolist():
            chosen, most = (
                own & (reaches == reach),
                int(_CHUNK_ENTRIES / (width * max(_steps(problem, window, reach, accuracy)[0], problem.states))),
            )

            def work(chains: Tilts, _: Integers, reach: int = reach) -> Floats:
                return builder.add_mixing(chains, reach) if reach else builder.add_rows(chains)

            tilts.for_each_block(problem, kernels[chosen], weights[chosen], accuracy, most, work)
        return builder.table(weights[own] @ problem.optimal_loss(batch_last(kernels[own])))

    return list(parallel.ordered_map(replicate, range(drawn.labels[-1] + 1)))
