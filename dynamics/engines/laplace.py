"""E log X for an additive functional X of a chain, from its Laplace transform.

log y = ∫ (e^(-t) - e^(-ty)) dt/t, and E e^(-tX) is a product of transfer matrices on windows whose entries are
damped by exp(-t·term). That product is written down once, as a tape of small matrix products on one array of cells.
A compiled loop plays it forwards for the value and backwards for the gradient, for `LANES` values of t at once.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from dynamics._support.arrays import Floats, Integers
from dynamics._support.compiling import compiled
from dynamics.engines import costs
from dynamics.engines.base import OutOfReach

LANES = 40
MAX_CELLS = 2**20
"""The most cells on a tape. Each takes 16·LANES bytes in each thread."""
_STEP, _FIRST_NODE, _LAST_NODE = 0.3, -3.5, 700.0
_NEGLIGIBLE = 1e-18
_PRODUCT, _BOOKKEEPING, _RESCALE = range(3)
"""Kinds of operation. The first two add left·right to out, and only the first has a derivative."""


@compiled
def _rescale(cells: Floats, matrix: int, deficit: int, size: int, scale: Floats) -> None:
    """Rescale each row of a matrix to its deficit 1 - M·1. Rows that would turn subnormal, and so slow, become 0."""
    for row in range(size):
        for lane in range(LANES):
            scale[lane] = 0.0
        for cell in range(matrix + row * size, matrix + (row + 1) * size):
            for lane in range(LANES):
                scale[lane] += cells[cell, lane]
        for lane in range(LANES):
            lost = cells[deficit + row, lane]
            scale[lane] = (1.0 - lost) / scale[lane] if lost < 0.5 else 1.0 * (scale[lane] > 1e-140)
        for cell in range(matrix + row * size, matrix + (row + 1) * size):
            for lane in range(LANES):
                cells[cell, lane] *= scale[lane]


@compiled
def _multiply(
    cells: Floats,
    out: int,
    left: int,
    right: int,
    rows: int,
    inner: int,
    columns: int,
    left_row: int,
    left_step: int,
    right_step: int,
    right_column: int,
) -> None:
    """out += left·right, with the strides of each factor given so that it can be transposed."""
    for row in range(rows):
        for column in range(columns):
            target = np.uint64(out + row * columns + column)
            for step in range(inner):
                first = np.uint64(left + row * left_row + step * left_step)
                second = np.uint64(right + step * right_step + column * right_column)
                for lane in range(LANES):
                    cells[target, lane] += cells[first, lane] * cells[second, lane]


@compiled
def _play(
    tape: Integers,
    chances: Floats,
    factors: Floats,
    weights: Floats,
    slopes: Floats,
    cells: Floats,
    sums: Floats,
    gradients: Floats,
    tails: Floats,
) -> None:
    """For each kernel whose integrand has not vanished. The second half of `cells` holds derivatives."""
    half = len(cells) // 2
    for kernel in range(len(chances)):
        if tails[kernel] < _NEGLIGIBLE:
            continue
        for cell in range(len(factors), len(cells)):
            for lane in range(LANES):
                cells[cell, lane] = 0.0
        for cell in range(len(factors)):
            for lane in range(LANES):
                cells[cell, lane] = chances[kernel, cell] * factors[cell, lane]
        for lane in range(LANES):
            cells[-1, lane] = slopes[lane]
        for index in range(3 * len(tape)):
            forward = index < len(tape)
            at = index if forward else (3 * len(tape) - 1 - index) // 2
            kind, out, left, right = tape[at, 0], tape[at, 1], tape[at, 2], tape[at, 3]
            rows, inner, columns = tape[at, 4], tape[at, 5], tape[at, 6]
            if forward and kind == _RESCALE:
                _rescale(cells, out, left, rows, cells[half])
            elif forward or kind == _PRODUCT:
                if forward:
                    call = out, left, right, rows, inner, columns, inner, 1, columns, 1
                elif index % 2:
                    call = half + left, half + out, right, rows, columns, inner, columns, 1, 1, columns
                else:
                    call = half + right, left, half + out, inner, rows, columns, 1, inner, columns, 1
                _multiply(cells, *call)
        for lane in range(LANES):
            sums[kernel] += weights[lane] * cells[half - 1, lane]
        tails[kernel] = cells[half - 1, LANES - 1]
        for cell in range(gradients.shape[1]):
            total = 0.0
            for lane in range(LANES):
                total += cells[1 + cell, lane] * cells[half + 1 + cell, lane]
            gradients[kernel, cell] += total


def schedule(states: int, window: int, length: int) -> tuple[int, float]:
    """How many of positions 0..T-1 to cross by sparse steps, the rest by squaring; and the seconds for one integral.

    The seconds are infinite if neither way fits in memory.
    """
    size, levels = float(states) ** min(window, 60), (length - window).bit_length()
    inputs = (window + 3) * size * states
    stepping = 7 * length * size * states if inputs + length * size <= MAX_CELLS else math.inf
    squaring = levels * size**2 * (3 * size + 8) * (1 if size < 32 else 3)  # large matrices leave the cache
    squaring = squaring if inputs + levels * size**2 <= MAX_CELLS else math.inf
    return length if stepping <= squaring else window, costs.tape(min(stepping, squaring), inputs)


class _Tape(NamedTuple):
    operations: np.ndarray
    cells: int


@lru_cache(maxsize=8)
def _tape(states: int, window: int, length: int) -> _Tape:
    """Rows of (kind, out, left, right, rows, inner, columns), whose result is the last cell.

    The inputs come first: a 1; a (windows, S) table of damped transitions for each position 0..J, where J stands for
    all later ones, and one for position T; and the last but one's leaks, 1 - damping. Squaring a matrix M plainly would
    lose T·1e-16, so its deficit d = 1 - M·1 is carried too. That squares as d + Md, with no cancellation.
    """
    size, steps = states**window, schedule(states, window, length)[0]
    each, blocks, used = np.arange(size), [], 1 + (window + 3) * size * states
    tables = 1 + (np.arange(window + 3)[:, None] * size + each) * states
    after = each * states % size

    def allocate(count: int) -> int:
        nonlocal used
        used += count
        return used - count

    def add(*fields: ArrayLike) -> None:
        blocks.append(np.stack(np.broadcast_arrays(*fields), axis=-1).reshape(-1, 7))

    law = allocate((steps + 1) * size)
    add(_BOOKKEEPING, law, 0, 0, 1, 1, 1)
    before = law + size * np.arange(steps)[:, None]
    add(_PRODUCT, before + size + after, before + each, tables[np.minimum(np.arange(steps), window)], 1, 1, states)
    law += steps * size
    power = deficit = 0
    for level in range((length - steps).bit_length()):
        square, lost = allocate(size**2), allocate(size)
        if level:
            add(_PRODUCT, square, power, power, size, size, size)
            add(_BOOKKEEPING, lost, [power, deficit], [deficit, 0], size, [size, 1], 1)
            add(_RESCALE, square, lost, 0, size, 0, 0)
        else:
            add(_PRODUCT, square + size * each + after, 0, tables[window], 1, 1, states)
            add(_BOOKKEEPING, lost + each[:, None], 0, tables[-1][:, None] + np.arange(states), 1, 1, 1)
        power, deficit = square, lost
        if (length - steps) >> level & 1:
            earlier, law = law, allocate(size)
            add(_PRODUCT, law, earlier, power, 1, size, size)
    ends = allocate(states)
    add(_PRODUCT, ends, law, tables[-2, 0], 1, size, states)
    add(_PRODUCT, allocate(1), 0, ends + np.arange(states), 1, 1, 1)
    return _Tape(np.concatenate(blocks), used)


class Integral:
    """-∫ E[ending·e^(-tX)] dt/t on a fixed grid, for X = Σ_n terms[min(n, J), window before n, x_n] ≤ 1.

    The grid starts at the same tiny t for every X, so this is E[ending·log X] up to a constant that cancels in
    a difference. It is the trapezoid rule in u, with log t = u - e^(-u), and runs on until the integrand vanishes.

    Args:
        transitions: the law of the token after each window at positions 0..J, (count, J+1, S^J, S).
    """

    def __init__(self, transitions: Floats, length: int) -> None:
        count, positions, windows, states = transitions.shape
        self.tape = _tape(states, positions - 1, length)
        self.cells = np.empty((2 * self.tape.cells, LANES))
        self.chances = np.ones((count, 1 + (positions + 2) * windows * states))
        self.tables = self.chances[:, 1:].reshape(count, positions + 2, windows, states)
        self.tables[:, :positions], self.tables[:, -1] = transitions, transitions[:, -1]

    def __call__(self, terms: Floats, endings: Floats) -> tuple[Floats, Floats]:
        """The integral for each kernel and its derivative in `terms`. `endings` weighs the last window."""
        count = len(self.chances)
        self.tables[:, -2] = endings
        sums, gradients, tails = np.zeros(count), np.zeros((count, len(terms) + 1, *terms.shape[1:])), np.ones(count)
        nodes, stacked = _FIRST_NODE + _STEP * np.arange(LANES), np.concatenate([terms, terms[-1:]])
        while tails.max() >= _NEGLIGIBLE:
            if nodes[-1] > _LAST_NODE:
                raise OutOfReach(
                    "The transfer engine cannot hold exp(score) in float64 here; use monte-carlo or smaller scores."
                )
            times, weights = np.exp(nodes - np.exp(-nodes)), -_STEP * (1 + np.exp(-nodes))
            exponents = -stacked.reshape(-1, 1) * times
            damping = np.where(exponents > -300, np.exp(exponents), 0.0)
            factors = np.vstack([np.ones(LANES), damping, -np.expm1(exponents[-terms[-1].size :])])
            results = sums, gradients.reshape(count, -1), tails
            _play(self.tape.operations, self.chances, factors, weights, -weights * times, self.cells, *results)
            nodes = nodes + _STEP * LANES
        gradients[:, -2] += gradients[:, -1]
        return sums, gradients[:, :-1]
