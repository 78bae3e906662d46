"""The `linear` engine: the explicit stage-1 system, to leading order in a and 1/T."""

from typing import NamedTuple

import numpy as np

from dynamics._support.arrays import Floats
from dynamics.data import chains, rejection, signals
from dynamics.data.averaging import added, replicate_means
from dynamics.data.draws import Draws
from dynamics.data.finite import FinitePrior
from dynamics.engines import costs
from dynamics.engines.base import Detail, Engine, Reading
from dynamics.engines.reduced.keys import unnormed
from dynamics.engines.reduced.lag_means import LagMeans
from dynamics.engines.small_a import first_order

_MOST_UNMIXED = 0.25


class _Terms(NamedTuple):
    """Replicates of the lag signals, and of the loss and the excess at a = 0."""

    seed: int
    signals: Floats
    at_zero: Floats


class Linear(Engine):
    """L ≈ L(a = 0) - a·Σ_j w_j g_j, where w_j is A[n,j] averaged over positions. It is approximate."""

    name = "linear"
    approximate = True
    _terms: _Terms | None = None

    def plan(self) -> tuple[float, int]:
        problem, prior = self.problem, self.problem.prior
        if not unnormed(self.task):
            raise self.refusal("expands the paper's first-order model without the norm", "transfer or monte-carlo")
        if not problem.infinite:
            pilot = rejection.sample_kernels(prior, min(256, 2**20 // prior.states**2), np.random.default_rng(0))
            kernels = prior.kernels if isinstance(prior, FinitePrior) else pilot
            if (share := signals.unmixed_share(problem, kernels)) > _MOST_UNMIXED:
                cause = (
                    f"needs chains that mix within T steps, and these are still {share:.2f} from their stationary law"
                )
                raise self.refusal(cause, "expansion, monte-carlo or transfer")
        self.overhead = costs.lag_scan(self.task.size)  # the signals are computed once for each seed
        return 1e-12, costs.fitting(costs.ESTIMATE, costs.lag_signals(problem.states), 64, 2**13)

    def _at_zero(self, seed: int) -> Floats:
        """Replicates of the loss and the excess of the tokens' frequencies."""
        problem = self.problem

        def values(kernels: Floats, _: int) -> Floats:
            if not problem.infinite:
                return first_order.frequency_losses(problem, np.moveaxis(kernels, -1, 0))
            law = chains.stationary_law(kernels)
            joint = chains.extend(problem.query_law(kernels, law), kernels).sum(axis=0)
            loss = -(joint * np.log(np.where(joint > 0, law + problem.eps, 1.0))).sum(axis=0)
            return np.column_stack([loss, loss - problem.optimal_loss(kernels, law)])

        count = min(self.samples, costs.fitting(costs.TABLE, costs.first_order(problem.states, 16, 0, True), 64, 2**13))
        return replicate_means(
            Draws(problem, count, np.random.default_rng(seed), edges=True), values, 2**12 // problem.states**2
        )

    def read(self, theta: Floats, seed: int, detail: Detail) -> Reading:
        if self._terms is None or self._terms.seed != seed:
            replicates = signals.lag_signal_replicates(self.problem, len(theta) - 2, self.samples, seed)
            self._terms = _Terms(seed, np.ascontiguousarray(replicates), self._at_zero(seed + 1))
        _, replicates, at_zero = self._terms
        a, means = theta[0], LagMeans(theta[1:], self.problem.length)
        weights = means.weights(replicates.shape[1])
        wanted = replicates if detail == Detail.ERRORS else replicates.mean(axis=0, keepdims=True)
        gradients = np.empty((len(wanted), len(theta)))
        for values, gradient in zip(wanted, gradients, strict=True):
            gradient[0] = -values @ weights
            means.gradient(-a * values, gradient[1:])
        return Reading(added(at_zero, np.outer(replicates @ weights, [-a, -a])), gradients)
