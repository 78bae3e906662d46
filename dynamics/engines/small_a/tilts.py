"""Expectations with a factor 1/(f + ε), where f is a token's frequency, as sums over damped chains.

1/y = ∫ e^(-ty) dt, and e^(-t f(s')) damps each visit to s' by e^(-t/(T+1)). So each node t of a quadrature, kernel and
token s' gives one damped transition matrix M, and the expectation is a product of its powers.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dynamics._support.arrays import Floats, Integers, batch_last
from dynamics._support.compiling import compiled
from dynamics.data.problem import Problem

SHORTEST_REACH = 8
_FIRST_NODE, _WHOLLY_DAMPED = -3.0, 40.0
_FIRST_BLOCK, _BLOCK = 20.0, 3
"""The nodes up to this t are taken together, and the rest so many at a time, while they matter."""


class Accuracy(NamedTuple):
    """The step of the trapezoid rule in log t; the size of what may be left out; and the entries of a table by rows."""

    step: float
    tolerance: float
    entries: int


FINE, COARSE = Accuracy(0.4, 1e-10, 2**22), Accuracy(0.6, 1e-5, 2**19)
"""For a listed prior, and for a sampled one, whose error is far larger than either."""


class Tilts(NamedTuple):
    """Damped chains, one a row.

    Attributes:
        matrix: M, (count, S, S); `first` is the damped law of x_0, and `token` is e_s', both (count, S).
        query: the law of x_T given x_{T-1}, (count, S, S).
        target: for each x_T, its damping times π(s'|x_T) times the kernel's weight, (count, S).
        hit: the quadrature weight of 1{x_n = s'}/(f + ε); `miss` that of ε/(f + ε) - 1; `log` that of -log(f + ε).
    """

    matrix: Floats
    first: Floats
    token: Floats
    query: Floats
    target: Floats
    hit: Floats
    miss: Floats
    log: Floats

    def take(self, index: np.ndarray) -> "Tilts":
        """Those at `index`."""
        return Tilts(*(part[index] for part in self))


def _nodes(problem: Problem, step: float) -> Floats:
    """Rows of t and the three weights. The node t = 0 carries the constants, and t = ∞ all that are wholly damped."""
    eps, scale = problem.eps, 1 + problem.eps
    u = np.arange(_FIRST_NODE, math.log(45 * scale / min(eps, 1)) + 2 * step, step)
    times, widths = np.exp(u - np.exp(-u)) / scale, step * (1 + np.exp(-u))
    logs = widths * np.exp(-times * eps)
    nodes = np.column_stack([times, logs * times, eps * logs * times, logs])
    far = times > _WHOLLY_DAMPED * (problem.length + 1)
    last = [math.inf, 0.0, *nodes[far, 2:].sum(axis=0)]
    return np.vstack([[0.0, 0.0, -1.0, -widths @ np.exp(-times)], nodes[~far], last])


def for_each_block(
    problem: Problem,
    kernels: Floats,
    weights: Floats,
    accuracy: Accuracy,
    most: int,
    work: Callable[[Tilts, Integers], Floats],
) -> None:
    """Call `work` on the damped chains of `kernels`, (count, S, S), at most `most` at a time, and on each one's kernel.

    It returns each chain's E e^(-t f(s')), which falls with t and so tells when the later nodes are negligible.
    """
    states, nodes = problem.states, _nodes(problem, accuracy.step)
    initial, queries = problem.initial_law(batch_last(kernels)).T, problem.query_kernels(kernels)
    pairs, first = np.arange(len(kernels) * states), int(np.searchsorted(nodes[:, 0], _FIRST_BLOCK))
    for block in np.split(nodes, range(first, len(nodes), _BLOCK)):
        rows, masses = np.arange(len(pairs) * len(block)), []
        for part in np.array_split(rows, math.ceil(len(rows) / max(most, 1))):
            (kernel, token), (time, *factors) = np.divmod(pairs[part // len(block)], states), block[part % len(block)].T
            picks = np.eye(states)[token]
            damping = np.where(picks, np.exp(-time / (problem.length + 1))[:, None], 1.0)
            target = damping * kernels[kernel, :, token] * weights[kernel, None]
            damped = kernels[kernel] * damping[:, None], initial[kernel] * damping
            masses.append(work(Tilts(*damped, picks, queries[kernel], target, *factors), kernel))
        left = np.concatenate(masses)[len(block) - 1 :: len(block)] * math.exp(-block[-1, 0] * problem.eps)
        pairs = pairs[left * (problem.length + 1) > accuracy.tolerance / 10]
        if not len(pairs):
            break


@compiled
def _orbit(matrices: Floats, starts: Floats, steps: Integers, out: Floats) -> None:
    count, vectors, states = starts.shape
    powers, now, then = np.empty((64, states, states)), np.empty((vectors, states)), np.empty((vectors, states))
    for chain in range(count):
        for row in range(states):
            for column in range(states):
                powers[0, row, column] = matrices[chain, row, column]
        for vector in range(vectors):
            for column in range(states):
                now[vector, column] = starts[chain, vector, column]
        levels, taken = 1, 0
        for index in range(len(steps)):
            while taken < steps[index]:
                level = 0
                while (2 << level) <= steps[index] - taken and (level or vectors * (steps[index] - taken) > 8 * states):
                    level += 1
                while levels <= level:
                    for row in range(states):
                        for column in range(states):
                            total = 0.0
                            for inner in range(states):
                                total += powers[levels - 1, row, inner] * powers[levels - 1, inner, column]
                            powers[levels, row, column] = total * (total > 1e-150)
                    levels += 1
                for vector in range(vectors):
                    for column in range(states):
                        then[vector, column] = 0.0
                    for inner in range(states):
                        factor = now[vector, inner]
                        for column in range(states):
                            then[vector, column] += factor * powers[level, inner, column]
                    for column in range(states):  # subnormal numbers would be slow
                        now[vector, column] = then[vector, column] * (then[vector, column] > 1e-150)
                taken += 1 << level
            for vector in range(vectors):
                for column in range(states):
                    out[index, chain, vector, column] = now[vector, column]


def orbit(matrices: Floats, starts: Floats, steps: Integers) -> Floats:
    """x·M^k for each k of the rising `steps`, along a new first axis. `starts` is (count, S) or (count, vectors, S)."""
    stacked = np.ascontiguousarray(starts).reshape(len(starts), -1, starts.shape[-1])
    out = np.empty((len(steps), *stacked.shape))
    _orbit(np.ascontiguousarray(matrices), stacked, np.ascontiguousarray(steps, dtype=np.int64), out)
    return out.reshape(len(steps), *starts.shape)


def reaches(kernels: Floats, tolerance: float, longest: int) -> Integers:
    """For each kernel, the power of 2 of steps after which it has forgotten its start; 0 if past `longest`."""
    result, alive, steps = np.zeros(len(kernels), dtype=int), np.arange(len(kernels)), SHORTEST_REACH
    power = np.linalg.matrix_power(kernels, steps)
    while steps <= longest and len(alive):
        mixed = abs(power - power[:, :1]).sum(axis=2).max(axis=1) < tolerance
        result[alive[mixed]] = steps
        alive, power, steps = alive[~mixed], power[~mixed] @ power[~mixed], 2 * steps
    return result
