"""The `transfer` engine: exact in the sequences, at a cost that grows like log T."""

import math

import numpy as np

from dynamics._support.arrays import Floats
from dynamics.data import chains
from dynamics.data.averaging import replicate_means
from dynamics.data.draws import Draws
from dynamics.data.problem import Problem
from dynamics.engines import laplace, stationary
from dynamics.engines.base import UnbiasedEngine, rows
from dynamics.engines.control import fewest_kernels, limit_control
from dynamics.reduced.tables import position_table

MAX_TABLE = 2**25
"""The most entries in a table over windows."""
_MAX_PRODUCT_WINDOW = 2**17
_KEPT_CHUNKS = 128
"""A solver calls one engine on the same kernels many times, so their stationary laws are kept."""


class _FiniteLength:
    """For the query s, f(s') + ε = N/D with D = Σ φ_n and N = Σ φ_n (1{x_n = s'} + ε): two additive functionals."""

    def __init__(self, problem: Problem, p: Floats, a: float, norm: bool) -> None:
        self.problem, self.window = problem, max(len(p) - 1, 1)
        self.table = position_table(problem.model, problem.states, p, a, norm)
        self.table /= (problem.length + 1) * (1 + problem.eps)

    def __call__(self, kernels: Floats) -> Floats:
        problem, count = self.problem, kernels.shape[2]
        stack = np.moveaxis(kernels, -1, 0)
        integral = laplace.Integral(problem.initial_law(kernels).T, stack, self.window, int(problem.length))
        masks = np.vstack([np.eye(problem.states) + problem.eps, np.ones(problem.states)])
        loss, gradient = np.zeros(count), np.zeros((count, len(self.table) - 1))
        for query in range(problem.states):
            table, endings = self.table[:, query], problem.query_kernels(stack) * np.eye(problem.states)[query]
            d_terms = np.zeros((count, *table.shape[1:]))
            for mask, weight in zip(masks, [*-kernels[query], np.ones(count)], strict=True):
                log_sum, derivative = integral(table[0] * mask, endings)
                loss += weight * log_sum
                d_terms += weight[:, None, None, None] * derivative * mask
            gradient += d_terms.reshape(count, -1) @ table[1:].reshape(len(table) - 1, -1).T
        return rows(problem.optimal_loss(kernels), loss, gradient[:, 0], gradient[:, 1:])


class Transfer(UnbiasedEngine):
    """A closed form for each kernel, for a narrow window. It never cuts p to fit."""

    name = "transfer"

    def plan(self) -> tuple[float, int]:
        problem, states = self.problem, self.problem.states
        if problem.infinite:
            self._laws: dict[tuple[int, int], Floats] = {}
            each, entries = stationary.window_cost(problem, self.window)
            product = 4e-9 * (self.window + 2) * (states**3 + 6 * states**2)
            self._product = problem.first_order and not self.norm and self.window <= _MAX_PRODUCT_WINDOW
            self._product &= product < each or entries > MAX_TABLE
            if self._product:
                return product, 2**16
            remedy, most = "a narrower window", 2**16
        elif problem.first_order:
            window = max(self.window, 1)
            each = states * (states + 1) * laplace.schedule(states, window, int(problem.length))[1]
            entries = (window + laplace.LANES) * (window + 1) * float(states) ** min(window + 2, 60)
            remedy, most = "monte-carlo, or a narrower window", 16 * fewest_kernels(problem)
        else:
            raise self.refusal("serves higher orders only at T = ∞", "monte-carlo or enumerate")
        if entries > MAX_TABLE or not math.isfinite(each):
            cause = (
                f"works on all {states}^J windows, and J = {self.window} (p has {self.window + 1} entries) is too wide"
            )
            raise self.refusal(cause, remedy)
        return each, most

    def replicates(self, p: Floats, a: float, seed: int) -> Floats:
        problem, rng = self.problem, np.random.default_rng(seed)
        draws = Draws(problem, self.samples, rng, edges=True)
        if problem.infinite:
            return self._at_infinity(draws, p, a, seed)
        finite = _FiniteLength(problem, p, a, self.norm)
        chunk = min(int(0.02 * self.samples / self.seconds), 2**22 // finite.table[0].size)
        control = limit_control(problem, p, a, self.norm, draws, self.seconds / 3, rng)
        return replicate_means(draws, lambda kernels, _: finite(kernels), chunk, control)

    def _at_infinity(self, draws: Draws, p: Floats, a: float, seed: int) -> Floats:
        problem = self.problem
        form = stationary.LagProduct(problem, p, a) if self._product else stationary.WindowSum(problem, p, a, self.norm)

        def values(kernels: Floats, chunk: int) -> Floats:
            law = self._laws.get((seed, chunk))
            if law is None:
                law = chains.stationary_law(kernels)
                if len(self._laws) < _KEPT_CHUNKS:
                    self._laws[seed, chunk] = law
            return form(kernels, law)

        return replicate_means(draws, values, form.chunk)
