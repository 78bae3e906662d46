"""The `monte-carlo` engine: sampled prefixes, with every value of the query averaged exactly."""

import math
from typing import NamedTuple

import numpy as np

from dynamics._support.arrays import Floats
from dynamics.data import chains, sampling
from dynamics.data.averaging import Control, replicate_means
from dynamics.data.draws import REPLICATES, Draws
from dynamics.data.finite import FinitePrior
from dynamics.data.priors import RegularPrior
from dynamics.engines.base import Estimate, UnbiasedEngine, rows
from dynamics.engines.control import COUNT_FEATURES, count_features, limit_control
from dynamics.reduced import tallies
from dynamics.reduced.layer_two import SAFE_A
from dynamics.reduced.network import Network, sequence_seconds

MAX_LENGTH = 2**22
MAX_ENTRIES = 2**26
"""The largest S·(T+1)."""
_CHUNK_ENTRIES = 2**18
_FEWEST_KERNELS = 256
_KEPT_ENTRIES = 2**23
"""A solver calls one engine on the same sequences many times, so up to this many entries of tallies are kept."""
_KEPT_CONTROL_SECONDS = 0.02


class _Sequences(NamedTuple):
    """Groups of chains, one group a kernel: all that the loss needs of them, none of which depends on (p, a).

    Attributes:
        data: their prefixes or tallies, (groups, members, ...).
        joint: the weight of each (x_T, x_{T+1}), (groups, members, S, S).
        entropy: each group's L*.
        features: each group's `count_features`, or no columns.
    """

    data: np.ndarray
    joint: Floats
    entropy: Floats
    features: Floats


class MonteCarlo(UnbiasedEngine):
    """Unbiased at any finite size.

    Four things cut the variance: Sobol kernels, the exact mean over x_T, stratified groups of chains that share
    a kernel, and control variates.

    Attributes:
        tallied: whether the window is so narrow that each sequence is reduced to counts. `track` then keeps them.
    """

    name = "monte-carlo"
    stochastic = True

    def plan(self) -> tuple[float, int]:
        problem = self.problem
        if problem.length > MAX_LENGTH or problem.states * (problem.length + 1) > MAX_ENTRIES:
            cause = f"holds whole sequences, so it needs T ≤ {MAX_LENGTH:,} and S·(T+1) ≤ {MAX_ENTRIES:,}"
            raise self.refusal(cause, "transfer with a narrow window")
        sizes = problem.states, int(problem.length), self.window
        whole, (drawing, tallied) = sequence_seconds(*sizes), tallies.tally_seconds(*sizes)
        self.tallied = problem.first_order and drawing + tallied < whole
        if self.tallied:  # the counts' control needs this many, and gains far more than they cost
            self.fewest = _FEWEST_KERNELS
        self._kept: dict[int, dict[int, _Sequences]] = {}
        return drawing + tallied if self.tallied else whole, 2**14

    def _group(self) -> int:
        """Chains to a kernel. Larger groups cut the noise of the chains, but multiply whatever the kernels leave.

        A finite prior that is listed whole leaves nothing, and the control leaves little for a regular prior
        without the norm. Elsewhere it can leave enough that groups of 32 would cost 20 times the variance of pairs.
        """
        prior = self.problem.prior
        most = min(8 if isinstance(prior, RegularPrior) and not self.norm else 2, self.samples / _FEWEST_KERNELS)
        if isinstance(prior, FinitePrior):
            most = max(most, min(32, self.samples / (REPLICATES * len(prior.kernels))))
        return 1 << int(math.log2(max(min(most, math.sqrt(self.problem.length)), 1)))

    def _draw(self, kernels: Floats, group: int, featured: bool, rng: np.random.Generator) -> _Sequences:
        problem, stack, each = self.problem, np.moveaxis(kernels, -1, 0), np.arange(kernels.shape[2])[:, None]
        initial = problem.initial_law(kernels).T
        prefixes, contexts = sampling.sample_groups(stack, initial, int(problem.length), group, rng)
        queries = problem.query_kernels(stack)[each, contexts] / group
        after = each[..., None], problem.next_contexts(contexts)
        entropy = (queries * chains.row_entropy(kernels).T[after]).sum(axis=(1, 2))
        features = count_features(problem, kernels, prefixes) if featured else np.empty((len(stack), 0))
        return _Sequences(prefixes, queries[..., None] * stack[after], entropy, features)

    def _network(self, p: Floats, a: float, tallied: bool) -> tuple[Network | tallies.TalliedNetwork, int]:
        """The model, and how many sequences it should take at once."""
        states, length = self.problem.states, int(self.problem.length)
        if tallied:
            entries = max(length, int(tallies.tally_entries(states, self.window)))
            return tallies.TalliedNetwork(states, p, a, self.norm), max(1, _CHUNK_ENTRIES // entries)
        network = Network(self.problem.model, states, length, p, a, self.norm)
        return network, max(1, _CHUNK_ENTRIES // (states * (length + 1 + states)))

    def replicates(self, p: Floats, a: float, seed: int, kept: dict[int, _Sequences] | None = None) -> Floats:
        """`kept` holds this seed's tallies by chunk, and gains those that it lacks."""
        problem, group, tallied = self.problem, self._group(), self.tallied and abs(a) <= SAFE_A
        network, at_once = self._network(p, a, tallied)

        def values(kernels: Floats, chunk: int) -> Floats:
            drawn = kept.get(chunk) if kept else None
            if drawn is None:
                drawn = self._draw(kernels, group, featured, np.random.default_rng([seed, 1, chunk]))
                if tallied:
                    drawn = drawn._replace(data=tallies.tally(drawn.data, problem.states, self.window))
                if kept is not None:
                    kept[chunk] = drawn
            parts = (slice(first, first + at_once) for first in range(0, group, at_once))
            results = (network.gradient(drawn.data[:, part], drawn.joint[:, part], problem.eps) for part in parts)
            sums = (np.sum(terms, axis=0) for terms in zip(*results, strict=True))
            return np.hstack([drawn.features, rows(drawn.entropy, *sums)])

        rng = np.random.default_rng([seed, 0])
        draws = Draws(problem, self.samples // group, rng, noisy=True, edges=True)
        seconds = 0.6 * self.seconds if kept is None else min(0.6 * self.seconds, _KEPT_CONTROL_SECONDS)
        control = limit_control(problem, p, a, self.norm, draws, seconds, rng)
        enough = draws.count >= 0.9 * _FEWEST_KERNELS and problem.contexts <= problem.length
        # Listed kernels leave no variance, but their spread would spoil the regression on the counts.
        if featured := enough and draws.listed is None and (tallied or control is not None):
            control = (control or Control.empty(draws.replicates)).with_noise(COUNT_FEATURES)
        return replicate_means(draws, values, at_once // group, control)

    def track(self, p: Floats, a: float, seed: int) -> Estimate:
        entries = self.samples * tallies.tally_entries(self.problem.states, self.window)
        if not self.tallied or abs(a) > SAFE_A or entries > _KEPT_ENTRIES:
            return self.estimate(p, a, seed)
        self._kept = {seed: self._kept.get(seed, {})}
        return self.summarised(lambda: self.replicates(p, a, seed, self._kept[seed]))
