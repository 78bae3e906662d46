"""The `expansion` engine: the model without the norm on all lags, as its exact first order in a and a sampled rest."""

import copy
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from dynamics._support.arrays import Floats, Integers
from dynamics.data import rejection
from dynamics.data.averaging import added
from dynamics.data.draws import Draws, has_edges
from dynamics.data.finite import FinitePrior
from dynamics.engines import costs
from dynamics.engines.base import Detail, Engine, OutOfReach, Reading
from dynamics.engines.monte_carlo import require_sequences_fit
from dynamics.engines.reduced.keys import softmax, unnormed
from dynamics.engines.reduced.layer_one import close_gradient
from dynamics.engines.small_a import first_order, limits, remainder, tilts
from dynamics.engines.small_a.lag_sums import WIDEST_GAP, Attention, Cells, LagSum
from dynamics.engines.task import Task

_LARGEST_A, _LARGEST_FOLDED_A = 2.0, 1.0
"""Past these, the first order is no longer most of the gradient."""
_FEWEST_KERNELS, _MOST_KERNELS = 64, 4096
_TRAINING_TOKENS = 2**15
_KEPT_ENTRIES = 2**24
_WORTH, _TOKENS_PER_STATE = 100, 8
_DIFFUSE = 0.03
_SHORTEST_COARSE, _LONGEST_ESTIMATE = 2048, 2**16


class _Drawn(NamedTuple):
    seed: int
    tables: list[first_order.Table]
    first: LagSum
    rest: remainder.Remainder


class Expansion(Engine):
    """Unbiased up to T = 1024. Beyond, the rest, which is a few percent of the gradient, is mostly on folded sequences.

    Attributes:
        kernels: how many kernels the first order averages. `samples` counts the sequences of the rest.
    """

    name = "expansion"
    stochastic = True
    _drawn: _Drawn | None = None

    def plan(self) -> tuple[float, int]:
        problem, prior, self.window = self.problem, self.problem.prior, self.task.size - 2
        if not unnormed(self.task) or problem.infinite:
            raise self.refusal(
                "expands the paper's first-order model without the norm, at finite T", "transfer or monte-carlo"
            )
        listed = isinstance(prior, FinitePrior)
        self.accuracy = tilts.FINE if listed else tilts.COARSE
        pilot = rejection.sample_kernels(prior, max(2, min(16, 2**14 // prior.states**2)), np.random.default_rng(0))
        whole = self.calls == 1 and problem.length <= _LONGEST_ESTIMATE
        short = self.short = int(problem.length) if whole else remainder.sampled_length(problem, pilot)
        if short == problem.length:
            require_sequences_fit(self)
        reaches, seconds = first_order.workload(problem, self.window, pilot, self.accuracy)
        self._mixes = np.mean(reaches > 0) >= (1 if listed else 0.75)
        each = 1.3 * costs.convolution(problem.states, short, min(self.window, short))
        if self.calls == 1:
            default = costs.fitting(costs.ESTIMATE, each, 64, 2**14)
        else:
            default = costs.fitting(
                _TRAINING_TOKENS * (1 + listed),
                short * problem.states / 3,
                32 if short * problem.states > _TRAINING_TOKENS / 8 else 64,
                2048,
            )
        controlled = problem.length >= _TOKENS_PER_STATE * problem.states  # then the T = ∞ form explains the kernels
        self._table = costs.TABLE / 3 if self.calls > 1 and controlled else costs.TABLE
        self.kernels = costs.fitting(self._table, float(seconds.mean()), _FEWEST_KERNELS, _MOST_KERNELS)
        self.once = len(prior.kernels) * seconds.mean() if isinstance(prior, FinitePrior) else 2 * self._table
        self.overhead += costs.lag_scan(self.window)
        self._default = default
        return each, default

    @property
    def worth(self) -> float:
        return _WORTH * self.samples

    def suits(self, theta: Floats, moving: Any) -> bool:
        """It is for training p at a small a."""
        if moving is None or np.arange(len(theta))[moving][0] == 0:
            return False
        small = abs(theta[0]) <= (_LARGEST_FOLDED_A if self.short < self.problem.length else _LARGEST_A)
        return bool(small and theta[1:].max() - theta[1] < WIDEST_GAP / 2)

    @classmethod
    def as_control(cls, task: Task, samples: int, theta: Floats) -> "Expansion | None":
        """This engine, if at `theta` it has less variance than plain sampling and no bias.

        That needs a·A to be small at every lag, and a prior whose loss does not rest on rare kernels.
        """
        problem = task.problem
        if not unnormed(task) or abs(theta[0]) > _LARGEST_A or abs(theta[0]) * softmax(theta[1:]).max() > _DIFFUSE:
            return None
        if problem.length > _LONGEST_ESTIMATE or theta[1:].max() - theta[1] > WIDEST_GAP / 2 or has_edges(problem):
            return None
        with suppress(OutOfReach):
            engine = cls(task, samples)
            return engine if engine.once <= max(costs.ESTIMATE, engine.seconds) else None
        return None

    @cached_property
    def cells(self) -> Cells:
        """The runs of lags that its θ has one p for."""
        return Cells(self.window, int(self.problem.length))

    def coarsened(self, theta: Floats) -> tuple[Engine, Integers] | None:
        """Where the chains mix, far lags carry no signal of their own, so neighbours that start alike move alike."""
        if not self._mixes or self.window < _SHORTEST_COARSE or self.short > remainder.LONGEST_WHOLE:
            return None
        coarse = copy.copy(self)
        coarse.cells, coarse._drawn = Cells(self.window, int(self.problem.length), coarse=True), None
        coarse.seconds += costs.lag_scan(len(coarse.cells.sizes)) - costs.lag_scan(self.window)
        if not np.array_equal(np.repeat(theta[1 + coarse.cells.starts], coarse.cells.sizes), theta[1:]):
            return None
        return coarse, np.append(1, coarse.cells.sizes)

    def _draw(self, seed: int) -> _Drawn:
        if self._drawn is None or self._drawn.seed != seed:
            problem, rng = self.problem, np.random.default_rng(seed)
            scale = self.samples / self._default
            draws = Draws(problem, max(int(scale * self.kernels), 32), rng)
            drawn = draws.whole()
            tables = first_order.tables(problem, self.window, drawn, self.accuracy, None if draws.listed else rng)
            tables = tables if draws.listed else limits.corrected(problem, tables, drawn, scale * self._table, rng)
            keep = self.calls > 1 and self.samples * self.short * problem.states <= _KEPT_ENTRIES
            rest = remainder.Remainder(problem, self.samples, self.short, rng, keep)
            self._drawn = _Drawn(seed, tables, LagSum(tables, int(problem.length), self.cells), rest)
        return self._drawn

    def read(self, theta: Floats, seed: int, detail: Detail) -> Reading:
        if theta[1:].max() - theta[1] > WIDEST_GAP:
            raise self.refusal(f"needs p_0 within {WIDEST_GAP:g} of the largest p", "monte-carlo")
        (_, tables, first, rest), length = self._draw(seed), int(self.problem.length)
        attention, scale = Attention(theta[1:], self.cells), -1 / (length + 1)
        values, near, d_shares = rest(theta, attention)

        def gradient(total: LagSum | None, near: Floats, d_shares: Floats) -> Floats:
            """Of the first order by `total` if given, and the rest."""
            value, d_weights, d_inverses = total(attention) if total else (0.0, 0.0, np.zeros(len(theta) - 1))
            d_inverses *= scale * theta[0]
            if rest.folded:
                np.add.at(d_inverses, self.cells.of(rest.real), d_shares)
                np.subtract.at(d_inverses, self.cells.of(np.arange(len(d_shares))), d_shares)
            result = np.append(scale * value, attention.pull(scale * theta[0] * d_weights, d_inverses))
            result[: len(near)] += near
            close_gradient(result[1:], attention.top)
            result[1:] /= self.cells.sizes
            return result

        if detail == Detail.ERRORS:
            nothing = np.zeros(near.shape[1]), np.zeros(d_shares.shape[1])
            firsts = [gradient(LagSum([table], length, self.cells), *nothing) for table in tables]
            rests = [gradient(None, *pair) for pair in zip(near, d_shares, strict=True)]
            gradients = added(np.array(firsts), np.array(rests))
        else:
            gradients = gradient(first, near.mean(axis=0), d_shares.mean(axis=0))[None]
        if detail == Detail.GRADIENT:
            return Reading(np.empty((0, 2)), gradients)
        losses = np.array([table.at_zero for table in tables]) + scale * theta[0] * first.each(attention)[:, None]
        return Reading(added(losses, np.column_stack([values, values])), gradients)
