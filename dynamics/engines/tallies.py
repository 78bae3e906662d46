"""A window model's loss from how often each window of tokens occurs.

A sequence then costs one pass to count, however many queries and parameter values it serves.
"""

import math
from typing import NamedTuple

import numpy as np

from dynamics._support.arrays import Floats, Integers
from dynamics.data import counting, windows
from dynamics.engines import costs, scores
from dynamics.engines.log_loss import cross_entropy
from dynamics.engines.scores import Scores
from dynamics.engines.task import Task

_WIDEST_SPREAD = 600.0
_LARGEST_TABLE = 2**23


class Underflow(ArithmeticError):
    """All sequences share one scale, and one of them has no logit within `_WIDEST_SPREAD` of the table's largest."""


class Tally(NamedTuple):
    """For each prefix x_0..x_{T-1}: `counts` on the last three axes of `Scores.logits`, and its last tokens' number."""

    counts: Floats
    ends: Integers


def span(task: Task) -> int:
    """How many tokens before a position are counted with it."""
    assert task.spans
    return max(*task.spans, 1)


def entries(task: Task) -> float:
    """The size of one sequence's tally."""
    return (span(task) + 1) * float(task.problem.states) ** min(span(task) + 1, 60)


def seconds(task: Task) -> float:
    """A rough cost of the gradient from one tally; infinite if tallies cannot serve."""
    if task.spans is None or task.problem.length <= span(task) or task.size > scores.MOST_SLOPES:
        return math.inf
    fits = scores.entries(task, span(task), True) <= _LARGEST_TABLE
    return costs.tally(task.problem.states, entries(task), task.size + 1) if fits else math.inf


def tally(prefixes: Integers, states: int, span: int) -> Tally:
    """The tally of `prefixes`, (..., T)."""
    flat = prefixes.reshape(-1, prefixes.shape[-1])
    each, counts = np.arange(len(flat)), np.zeros((len(flat), span + 1, states**span, states))
    for position in range(span):
        counts[each, position, windows.number(flat[:, :position], states), flat[:, position]] = 1
    counts[:, span] = counting.transition_counts(flat, states, span)
    return Tally(
        np.moveaxis(counts.reshape(len(flat), -1, states), -1, 0).copy(), windows.number(flat[:, -span:], states)
    )


class TalliedModel:
    """A table of scores with its slopes, laid out for tallies."""

    def __init__(self, states: int, table: Scores) -> None:
        assert table.slopes is not None
        self.least_total = math.exp(-_WIDEST_SPREAD) if table.spread > _WIDEST_SPREAD else 0.0
        stacked = np.concatenate([table.weights[None], table.weights * table.slopes])
        columns, queries, positions, before, _ = stacked.shape
        stacked = np.broadcast_to(stacked, (*stacked.shape[:-1], states))
        stacked = stacked.reshape(columns, queries // states, states, positions * before, states)
        self.table = stacked.transpose(1, 4, 3, 0, 2).reshape(queries // states, states, positions * before, -1)
        self.own = np.einsum("dpqwq->pwqd", stacked[:, :, :, -before:])  # the token at position T is the query

    def gradient(self, tally: Tally, joint: Floats, eps: float) -> tuple[Floats, Floats]:
        """The loss and gradient summed over each group, under weights `joint` (groups, members, x_T, x_{T+1})."""
        groups, members, states, _ = joint.shape
        pasts, sums = tally.ends % len(self.table), np.empty((states, groups * members, self.table.shape[-1]))
        for past in np.unique(pasts):
            chosen = pasts == past if len(self.table) > 1 else slice(None)
            sums[:, chosen] = tally.counts[:, chosen] @ self.table[past]
        sums = sums.reshape(states, groups, members, -1, states)  # token first, query last
        np.einsum("qgmdq->gmqd", sums)[...] += self.own[pasts, tally.ends].reshape(groups, members, states, -1)
        if self.least_total and sums[..., 0, :].sum(axis=0).min() < self.least_total:
            raise Underflow
        terms, d_sums = cross_entropy(sums[..., 0, :], np.moveaxis(joint, -1, 0), eps, axis=0)
        return terms.sum(axis=(0, 2, 3)), np.einsum("sgmdq,sgmq->gd", sums[..., 1:, :], d_sums)
