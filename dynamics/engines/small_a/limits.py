"""A control variate for the first-order table: its T = ∞ form, which costs far less for each kernel."""

import numpy as np

from dynamics._support.arrays import Floats
from dynamics.data import chains, signals
from dynamics.data.averaging import replicate_means
from dynamics.data.draws import Draws, Kernels
from dynamics.data.problem import Problem
from dynamics.engines import costs
from dynamics.engines.control import bounded
from dynamics.engines.small_a.first_order import Table
from dynamics.engines.small_a.tilts import SHORTEST_REACH

_LAGS = SHORTEST_REACH
_FEWEST_TIMES, _MOST_KERNELS = 4, 2**17


def _limits(problem: Problem, kernels: Floats) -> Floats:
    """For each kernel, about what its table has: the loss and the excess at a = 0, and the signals of the first lags.

    A signal is weaker in a sequence that is too short to show every token often.
    """
    mixed, law = bounded(problem, kernels)
    queries, seen = problem.query_law(mixed, law), problem.length / (problem.length + problem.states)
    loss = -(queries[:, None] * mixed * np.log(seen * law + (1 - seen) / problem.states)).sum(axis=(0, 1))
    excess = loss - (queries * chains.row_entropy(kernels)).sum(axis=0)
    return np.column_stack([loss, excess, seen * signals.kernel_signals(problem, mixed, _LAGS - 1, law)])


def corrected(
    problem: Problem, tables: list[Table], drawn: Kernels, seconds: float, rng: np.random.Generator
) -> list[Table]:
    """The `tables` of the replicates of `drawn`, each moved by the error of its own kernels in the T = ∞ form.

    That error is measured against as many new kernels as fit in `seconds`, and has mean exactly 0.
    """
    each = costs.near_signals(problem.states) + costs.kernel_draw(problem.prior.dimension, problem.acceptance)
    count = costs.fitting(seconds, each, _FEWEST_TIMES * len(drawn.labels), _MOST_KERNELS)
    many = Draws(problem, count, rng, replicates=len(tables))
    errors = replicate_means(many, lambda kernels, _: _limits(problem, kernels), 2**15 // problem.states**2)
    np.subtract.at(errors, drawn.labels, drawn.weights[:, None] * _limits(problem, drawn.kernels))
    return [
        table._replace(
            at_zero=table.at_zero + error[:2], by_lag=table.by_lag + np.pad(error[2:], (0, len(table.by_lag) - _LAGS))
        )
        for table, error in zip(tables, errors, strict=True)
    ]
