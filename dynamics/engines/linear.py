"""The `linear` engine: the explicit stage-1 system, to leading order in a and 1/T."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dynamics._support.arrays import Floats
from dynamics.data import rejection, signals
from dynamics.data.averaging import summarise
from dynamics.data.finite import FinitePrior
from dynamics.data.problem import Problem
from dynamics.engines.base import Engine, Estimate
from dynamics.reduced.lag_means import LagMeans

_MOST_UNMIXED = 0.25


class _Expansion(NamedTuple):
    seed: int
    signals: Floats
    mean_signals: Floats
    at_zero: Estimate


class Linear(Engine):
    """L ≈ L(a = 0) - a·Σ_j w_j g_j, where w_j is A[n,j] averaged over positions. It costs O(lags), and is approximate.

    Args:
        origin: makes the unbiased engine that gives L(a = 0), where p does not matter.
    """

    name = "linear"
    approximate = True

    def __init__(
        self, problem: Problem, window: int, norm: bool, samples: int | None, origin: Callable[[], Engine]
    ) -> None:
        super().__init__(problem, window, norm, samples)
        self._origin = origin()
        self.exact = self.exact and self._origin.exact
        self.seconds = 3e-8 * window + 1e-4  # the signals are computed once for each seed
        self._expansion: _Expansion | None = None

    def plan(self) -> tuple[float, int]:
        problem, prior = self.problem, self.problem.prior
        if self.norm:
            raise self.refusal("expands the model without the norm", "transfer or monte-carlo")
        if not problem.first_order:
            raise self.refusal("expands the first-order model only", "monte-carlo, or transfer at T = ∞")
        if not problem.infinite:
            pilot = rejection.sample_kernels(prior, min(256, 2**20 // prior.states**2), np.random.default_rng(0))
            kernels = prior.kernels if isinstance(prior, FinitePrior) else pilot
            if (share := signals.unmixed_share(problem, kernels)) > _MOST_UNMIXED:
                cause = (
                    f"needs chains that mix within T steps, and these are still {share:.2f} from their stationary law"
                )
                raise self.refusal(cause, "monte-carlo or transfer")
        return 2e-5 + 3e-8 * problem.states**3, 2**13

    def _expand(self, seed: int) -> _Expansion:
        if self._expansion is None or self._expansion.seed != seed:
            replicates = signals.lag_signal_replicates(self.problem, self.window, self.samples, seed)
            at_zero = self._origin.estimate(np.zeros(1), 0.0, seed + 1)  # other kernels, so that the errors add
            self._expansion = _Expansion(seed, np.ascontiguousarray(replicates), replicates.mean(axis=0), at_zero)
        return self._expansion

    def _row(self, means: LagMeans, slope: float, values: Floats, a: float, at_zero: Estimate) -> Floats:
        row = np.empty(self.window + 4)
        row[:3] = at_zero.loss + a * slope, at_zero.excess + a * slope, slope
        means.gradient(-a * values, row[3:])
        return row

    def _evaluate(self, p: Floats, a: float, seed: int, lag_errors: bool) -> Estimate:
        _, replicates, mean_signals, at_zero = self._expand(seed)
        means = LagMeans(p, self.problem.length)
        slope, error = summarise(-(replicates @ means.weights(len(mean_signals))))
        row = self._row(means, float(slope), mean_signals, a, at_zero)
        errors = np.zeros(len(row) if lag_errors else 3)
        errors[:3] = np.hypot(at_zero.stderr.loss, a * error), np.hypot(at_zero.stderr.excess, a * error), error
        if lag_errors and (count := len(replicates)) > 1:
            squares = sum(self._row(means, 0.0, values - mean_signals, a, at_zero)[3:] ** 2 for values in replicates)
            errors[3:] = np.sqrt(squares / (count * (count - 1)))
        return self.package(row, errors)

    def estimate(self, p: Floats, a: float, seed: int) -> Estimate:
        return self._evaluate(p, a, seed, lag_errors=True)

    def track(self, p: Floats, a: float, seed: int) -> Estimate:
        return self._evaluate(p, a, seed, lag_errors=False)
