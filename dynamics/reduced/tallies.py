"""The paper's model with a narrow window, from how often each window of tokens occurs.

A sequence then costs one pass to count, however many queries and values of (p, a) it serves.
"""

import math

import numpy as np

from dynamics._support.arrays import Floats, Integers
from dynamics.data import counting, windows
from dynamics.reduced.layer_two import cross_entropy
from dynamics.reduced.models import FirstOrderModel
from dynamics.reduced.tables import position_table

_LARGEST_TABLE = 2**22


def tally_entries(states: int, window: int) -> float:
    """The size of one sequence's tally."""
    span = min(max(window, 1), 60)
    return (span + 2) * float(states) ** (span + 1)


def tally_seconds(states: int, length: int, window: int) -> tuple[float, float]:
    """For one prefix, rough costs of drawing its tally and of its gradient; infinite if the table does not fit."""
    entries = tally_entries(states, window)
    table = (window + 3) * states * entries
    if table > _LARGEST_TABLE or length <= window:
        return math.inf, math.inf
    return length * (1.2e-8 + 3e-10 * states), 1e-10 * table + 6e-9 * entries + 4e-8 * states**2 + 5e-7


def tally(prefixes: Integers, states: int, window: int) -> Floats:
    """Counts for prefixes x_0..x_{T-1}, (..., T), on the last three axes of `position_table`.

    One more position stands for T. It marks the tokens before x_T, with every value of x_T.
    """
    window, flat = max(window, 1), prefixes.reshape(-1, prefixes.shape[-1])
    each, counts = np.arange(len(flat)), np.zeros((len(flat), window + 2, states**window, states))
    for position in range(window):
        counts[each, position, windows.number(flat[:, :position], states), flat[:, position]] = 1
    counts[:, window] = counting.transition_counts(flat, states, window)
    counts[each, -1, windows.number(flat[:, -window:], states)] = 1
    return counts.reshape(*prefixes.shape[:-1], *counts.shape[1:])


class TalliedNetwork:
    """`Network` for tallies in place of prefixes. Its scores share one scale, so exp(|a|) must fit in float64."""

    def __init__(self, states: int, p: Floats, a: float, norm: bool) -> None:
        table = position_table(FirstOrderModel(), states, p, a, norm)
        own = table[:, :, -1:] * np.eye(states)[:, None, None]  # the token at position T is the query
        self.table = np.concatenate([table, own], axis=2).reshape(len(table) * states, -1, states).T.copy()

    def gradient(self, tallies: Floats, joint: Floats, eps: float) -> tuple[Floats, Floats, Floats]:
        """As `Network.gradient`."""
        groups, members, states, _ = joint.shape
        counts = np.ascontiguousarray(np.moveaxis(tallies.reshape(groups * members, -1, states), -1, 0))
        sums = (counts @ self.table).reshape(states, groups, members, -1, states)  # token first, query last
        terms, d_sums = cross_entropy(sums[..., 0, :], np.moveaxis(joint, -1, 0), eps, axis=0)
        gradient = np.einsum("sgmdq,sgmq->gd", sums[..., 1:, :], d_sums)
        return terms.sum(axis=(0, 2, 3)), gradient[:, 0], gradient[:, 1:]
