"""The `monte-carlo` engine where each kernel's gradient comes cheaply, so that it can be regressed on the T = ∞ form.

That is so for window models with few parameters, which are evaluated on tallies, and for the paper's model.
Where that model's attention is diffuse, its exact first order in a is the better control.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from dynamics._support import parallel
from dynamics._support.arrays import Floats
from dynamics.data import chains, sequences
from dynamics.data.averaging import Control, replicate_means
from dynamics.data.draws import Draws
from dynamics.engines import costs, tallies
from dynamics.engines.base import Detail, Engine, Reading
from dynamics.engines.control import COUNT_FEATURES, count_features, limit_control
from dynamics.engines.log_loss import rows
from dynamics.engines.monte_carlo import FEWEST_KERNELS, MonteCarlo, group_size, require_sequences_fit
from dynamics.engines.reduced.network import Network
from dynamics.engines.scores import score_table
from dynamics.engines.small_a.expansion import Expansion

_CHUNK_ENTRIES = 2**18
_KEPT_ENTRIES = 2**23
"""A solver calls one engine on the same sequences many times, so up to this many entries of tallies are kept."""


class _Groups(NamedTuple):
    """Groups of chains, one group a kernel: all that the loss needs of them, none of which depends on the parameters.

    Attributes:
        data: their prefixes, (groups, members, T), or their tally.
        joint: the weight of each (x_T, x_{T+1}), (groups, members, S, S).
        entropy: each group's L*.
        features: each group's `count_features`, or no columns.
    """

    data: Any
    joint: Floats
    entropy: Floats
    features: Floats


class Regression(Engine):
    """As `MonteCarlo`, with control variates that follow the model.

    Attributes:
        tallied: whether the window is so narrow that each sequence is reduced to counts.
    """

    name = MonteCarlo.name
    stochastic = redraws = True

    def plan(self) -> tuple[float, int]:
        require_sequences_fit(self, one_hot=False)
        task, states, length = self.task, self.problem.states, int(self.problem.length)
        drawing, counted = costs.chain_draw(states, length), tallies.seconds(task)
        whole = costs.convolution(states, length, task.spans[0]) if task.spans else 0.0
        self.tallied = (drawing if self.calls == 1 else 0.0) + counted < whole
        self._kept: dict[int, dict[int, _Groups]] = {}
        if not self.tallied and not (task.reduced and task.spans and self.calls == 1):
            raise self.refusal("has no gradient for each kernel here", "its general form")
        if not self.tallied:
            require_sequences_fit(self)
            return whole, costs.fitting(costs.ESTIMATE, whole, 64, 2**14)
        if self.calls == 1:  # the counts' control needs FEWEST_KERNELS, and gains far more than they cost
            return drawing + counted, costs.fitting(costs.ESTIMATE, drawing + counted, FEWEST_KERNELS, 2**14)
        default = costs.fitting(
            costs.IN_TRAINING, counted, FEWEST_KERNELS, costs.fitting(costs.TABLE, drawing, FEWEST_KERNELS, 2048)
        )
        self.once = default * drawing
        return counted + (drawing if default * tallies.entries(task) > _KEPT_ENTRIES else 0.0), default

    def _draw(self, kernels: Floats, group: int, featured: bool, rng: np.random.Generator) -> _Groups:
        problem, stack, each = self.problem, np.moveaxis(kernels, -1, 0), np.arange(kernels.shape[2])[:, None]
        prefixes, contexts = sequences.draw_prefixes(problem, kernels, group, rng)
        queries = problem.query_kernels(stack)[each, contexts] / group
        after = each[..., None], problem.next_contexts(contexts)
        entropy = (queries * chains.row_entropy(kernels).T[after]).sum(axis=(1, 2))
        features = count_features(problem, kernels, prefixes) if featured else np.empty((len(stack), 0))
        return _Groups(prefixes, queries[..., None] * stack[after], entropy, features)

    def _tallies(self, kernels: Floats, group: int, featured: bool, entropy: list[int]) -> _Groups:
        """As `_draw`, with tallies for data. Only a few long chains are held at a time."""
        size = max(1, _CHUNK_ENTRIES // (int(self.problem.length) * group))

        def tallied(first: int) -> _Groups:
            rng = np.random.default_rng([*entropy, first] if first else entropy)
            drawn = self._draw(kernels[..., first : first + size], group, featured, rng)
            return drawn._replace(data=tallies.tally(drawn.data, self.problem.states, tallies.span(self.task)))

        if size >= kernels.shape[2]:
            return tallied(0)
        data, *others = zip(*parallel.ordered_map(tallied, range(0, kernels.shape[2], size)), strict=True)
        counts, ends = zip(*data, strict=True)
        return _Groups(
            tallies.Tally(np.concatenate(counts, axis=1), np.concatenate(ends)), *map(np.concatenate, others)
        )

    def read(self, theta: Floats, seed: int, detail: Detail) -> Reading:
        task, problem, states, length = self.task, self.problem, self.problem.states, int(self.problem.length)
        single = self.calls == 1 and detail == Detail.ERRORS and self.anchor is None
        if expansion := single and not self.tallied and Expansion.as_control(task, self.samples, theta):
            return expansion.read(theta, seed, detail)
        table = score_table(task, theta, tallies.span(task), True) if self.tallied else None
        gradient: Callable[[Any, Floats, float], tuple[Floats, Floats]]
        if table:
            gradient, entries = tallies.TalliedModel(states, table).gradient, max(length, int(tallies.entries(task)))
        else:
            assert task.reduced
            gradient, entries = Network(task.reduced, length, theta).gradient, states * (length + 1 + states)
        keeps = table and self.calls > 1 and self.samples * tallies.entries(task) <= _KEPT_ENTRIES
        entries = int(tallies.entries(task)) if keeps else entries  # later calls then work on a few large chunks
        self._kept = {seed: self._kept.get(seed, {})}
        kept, group = self._kept[seed], group_size(problem, self.samples, bool(task.reduced and not task.reduced.norm))

        def values(kernels: Floats, chunk: int) -> Floats:
            drawn = kept.get(chunk)
            if drawn is None:
                if table:
                    drawn = self._tallies(kernels, group, featured, [seed, 1, chunk])
                else:
                    drawn = self._draw(kernels, group, featured, np.random.default_rng([seed, 1, chunk]))
                if keeps:
                    kept[chunk] = drawn
            return np.hstack([drawn.features, rows(drawn.entropy, *gradient(drawn.data, drawn.joint, problem.eps))])

        rng = np.random.default_rng([seed, 0])
        draws = Draws(problem, self.samples // group, rng, noisy=True, edges=True)
        seconds = costs.CONTROL_SHARE * self.seconds if self.calls == 1 else costs.IN_TRAINING / 2
        control = limit_control(task, theta if self.anchor is None else self.anchor, table, draws, seconds, rng)
        enough = draws.count >= 0.9 * FEWEST_KERNELS and problem.contexts <= problem.length
        # Listed kernels leave no variance, but their spread would spoil the regression on the counts.
        if featured := enough and draws.listed is None and (self.tallied or control is not None):
            control = (control or Control.empty(draws.replicates)).with_noise(COUNT_FEATURES)
        try:
            return Reading.of(replicate_means(draws, values, _CHUNK_ENTRIES // (entries * group), control))
        except tallies.Underflow:
            return MonteCarlo(task, self.samples, self.calls).read(theta, seed, detail)
