"""The `monte-carlo` engine for any model."""

import math

import numpy as np

from dynamics._support.arrays import Floats
from dynamics.data import sequences
from dynamics.data.draws import REPLICATES, Draws
from dynamics.data.finite import FinitePrior
from dynamics.data.priors import RegularPrior
from dynamics.data.problem import Problem
from dynamics.engines import calibration, costs
from dynamics.engines.base import Engine
from dynamics.engines.sample import Sample, compact
from dynamics.engines.weighing import Weighing

MAX_LENGTH = 2**22
MAX_ENTRIES = 2**26
"""The largest S·(T+1)."""
FEWEST_KERNELS = 256
"""Chains share a kernel only if that leaves this many kernels."""
_MOST_QUERIES = 8
_ROUND_BYTES = 2**27


def _one_hot_fits(problem: Problem) -> bool:
    return problem.states * (problem.length + 1) <= MAX_ENTRIES


def sequences_fit(problem: Problem, one_hot: bool = True) -> bool:
    """Whether the problem's sequences can be held, as tokens or with a `one_hot` vector for each."""
    return problem.length <= MAX_LENGTH and (not one_hot or _one_hot_fits(problem))


def require_sequences_fit(engine: Engine, one_hot: bool = True) -> None:
    """Refuse a problem whose sequences cannot be held."""
    if not sequences_fit(engine.problem, one_hot):
        cause = f"holds whole sequences, so it needs T ≤ {MAX_LENGTH:,} and S·(T+1) ≤ {MAX_ENTRIES:,}"
        raise engine.refusal(cause, "transfer with a narrow window")


def group_size(problem: Problem, samples: int, explained: bool = False) -> int:
    """Chains to a kernel. Larger groups cut the noise of the chains, but multiply whatever the kernels leave.

    A finite prior that is listed whole leaves nothing, and a regular prior leaves little if a control has `explained`
    it. Elsewhere it can leave enough that groups of 32 would cost 20 times the variance of pairs.
    """
    prior = problem.prior
    most = min(8 if explained and isinstance(prior, RegularPrior) else 2, samples / FEWEST_KERNELS)
    if isinstance(prior, FinitePrior):
        most = max(most, min(32, samples / (REPLICATES * len(prior.kernels))))
    if problem.parents or not _one_hot_fits(problem):  # a group draws a uniform number for each token and position
        return 1
    return 1 << int(math.log2(max(min(most, math.sqrt(problem.length)), 1)))


def weighted_sample(
    problem: Problem,
    count: int,
    rng: np.random.Generator,
    every_position: bool = False,
    every_query: bool = True,
    edges: bool = True,
) -> Sample:
    """About `count` prefixes in independent replicates, completed by every query or by a sampled one.

    With `edges`, the values are a loss: rare kernels are sought out, and control variates are used.
    """
    group = group_size(problem, count)
    calibrated = edges and calibration.pays(problem, count // group)
    nets = 2 * REPLICATES if calibrated else min(count // group, REPLICATES)
    draws = Draws(problem, count // group, rng, noisy=True, replicates=nets, edges=edges)
    kernels, labels, weights = drawn = draws.whole()
    prefixes = compact(sequences.draw_prefixes(problem, kernels, group, rng)[0], problem.states)
    if calibrated and not draws.listed:
        weights = calibration.calibrate(problem, drawn, prefixes, rng)
    tokens, targets, entropy = sequences.draw_sequences(
        problem, kernels, prefixes, every_position, None if every_query else rng
    )
    each, paired = len(tokens) // len(labels), 1 + calibrated
    shares: Floats = np.repeat(weights / (group * paired), each)
    targets *= shares[:, None, None]
    bounds = each * np.searchsorted(labels, np.arange(0, nets, paired))
    expected = draws.count / nets * paired
    size = each * math.ceil(expected + 2 * math.sqrt(expected * (1 - problem.acceptance)))
    blocks = np.split(tokens, bounds[1:]), np.split(targets[None], bounds[1:], axis=1)
    return Sample(*blocks, np.add.reduceat(entropy * shares, bounds), size)


class MonteCarlo(Weighing):
    """Unbiased for any model at any finite size.

    Four things cut the variance: Sobol kernels, the exact mean over x_T, stratified groups of chains that share
    a kernel, and control variates that do not depend on the model.
    """

    name = "monte-carlo"
    stochastic = redraws = True

    def plan(self) -> tuple[float, int]:
        require_sequences_fit(self)
        states, length = self.problem.states, int(self.problem.length)
        every_position = self.evaluator.every_position
        self._queries = states if self.task.reduced or (states <= _MOST_QUERIES and not every_position) else 1
        self._bytes = (
            self._queries * (2 * length + 8 * states * (1 + length * every_position))
            + 8 * states * self.problem.contexts
        )
        each = self._queries * self.evaluator.seconds
        if self.calls == 1:
            each += costs.chain_draw(states, length)
            return each, costs.fitting(costs.ESTIMATE, each, 64, 2**14)
        if self.task.reduced:
            return each, costs.fitting(costs.IN_TRAINING, each, 128, 2048)
        return each, costs.fitting(costs.IN_TRAINING, each, 1024, 2**13)

    @property
    def rounds(self) -> int:  # type: ignore[override]
        return max(1, min(1 << int(self.samples * self._bytes / _ROUND_BYTES).bit_length(), self.samples // REPLICATES))

    def draw(self, seed: int, number: int) -> Sample:
        rng, every_position = np.random.default_rng([seed, number]), self.evaluator.every_position
        return weighted_sample(self.problem, self.samples // self.rounds, rng, every_position, self._queries > 1)
