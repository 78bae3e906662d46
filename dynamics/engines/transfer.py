"""The `transfer` engine: exact in the sequences for any window model, at a cost that grows like log T."""

import math
from collections.abc import Callable

import numpy as np

from dynamics._support.arrays import Floats
from dynamics.data.averaging import Control, replicate_means
from dynamics.data.draws import Draws
from dynamics.data.problem import Problem
from dynamics.engines import costs, laplace, scores, stationary
from dynamics.engines.base import Detail, Engine, Reading
from dynamics.engines.control import fewest_kernels, limit_control
from dynamics.engines.log_loss import rows
from dynamics.engines.reduced import lag_product
from dynamics.engines.scores import Scores

_KEPT_CHUNKS = 128
"""A solver calls one engine on the same kernels many times, so their stationary laws are kept."""
_FLOOR = 40.0


def _transitions(problem: Problem, kernels: Floats, span: int) -> Floats:
    """The law of the token after each window, at each position 0..span: (count, span+1, S^span, S)."""
    states, windows = problem.states, np.arange(problem.states**span)
    tables = np.repeat(np.moveaxis(kernels, -1, 0)[:, None, windows % problem.contexts], span + 1, axis=1)
    initial = problem.initial_law(kernels).T
    for position in range(problem.order):
        joint = initial.reshape(len(initial), states**position, states, -1).sum(axis=3)
        before = joint.sum(axis=2, keepdims=True)
        tables[:, position] = (joint / np.where(before > 0, before, 1.0))[:, windows % states**position]
    return tables


class _FiniteLength:
    """Given the query, f(s') + ε = N/D with D = Σ φ_n and N = Σ φ_n (1{x_n = s'} + ε): two additive functionals.

    If the scores can leave every position out, D gains a negligible floor and N gains ε times it, so that f is then 0.
    """

    def __init__(self, problem: Problem, table: Scores) -> None:
        self.problem, self.table = problem, table
        scale = (problem.length + 1) * (1 + problem.eps)
        self.terms = table.weights / scale
        self.floor = np.zeros((table.logits.shape[1], 1, 1))
        if (table.logits == -np.inf).any(axis=(2, 3)).all(axis=1).any():
            self.floor[0] = math.exp(-table.spread - _FLOOR) / scale

    def __call__(self, kernels: Floats) -> Floats:
        problem, (contexts, states, count) = self.problem, kernels.shape
        queries, positions, windows, _ = self.terms.shape
        integral = laplace.Integral(_transitions(problem, kernels, positions - 1), int(problem.length))
        stack, last = np.moveaxis(kernels, -1, 0), np.arange(windows * states).reshape(windows, states)
        chances, targets = problem.query_kernels(stack)[:, np.arange(windows) % contexts], stack[:, last % contexts]
        loss, gradient = np.zeros(count), np.zeros((count, self.table.columns))
        for query, terms in enumerate(self.terms):
            endings = chances * (last % queries == query)
            log_sum, d_terms = integral(np.broadcast_to(terms + self.floor, (positions, windows, states)), endings)
            loss += log_sum
            for token, mask in enumerate(np.eye(states) + problem.eps):
                log_sum, derivative = integral(terms * mask + problem.eps * self.floor, endings * targets[..., token])
                loss -= log_sum
                d_terms -= derivative * mask
            self.table.chain(d_terms.reshape(count, *terms.shape, -1).sum(axis=-1) * terms, query, gradient)
        return rows(problem.optimal_loss(kernels), loss, gradient)


class Transfer(Engine):
    """A closed form for each kernel, for a narrow window. It never cuts a window to fit.

    Attributes:
        span: how many tokens before a position its table of scores covers.
    """

    name = "transfer"

    def plan(self) -> tuple[float, int]:
        task, problem = self.task, self.problem
        if task.spans is None:
            raise self.refusal("serves window models under the log loss, on chains", "monte-carlo or enumerate")
        states, (window, query) = problem.states, task.spans
        self._laws: dict[tuple[int, int, int], Floats] = {}
        self.span = window if problem.infinite else max(window, query, problem.order)
        fits = scores.entries(task, self.span, not problem.infinite) <= scores.MAX_ENTRIES
        if problem.infinite:
            each = stationary.seconds(problem, task.spans, task.size) if fits else math.inf
            self._product = lag_product.seconds(task) < each
            each, fewest, most = min(each, lag_product.seconds(task)), 64, 2**16 if self.calls == 1 else 1024
        else:
            passes = float(states) ** min(query + 1, 60) * (states + 1)
            each = passes * laplace.schedule(states, self.span, int(problem.length))[1] if fits else math.inf
            fewest, most = 64, fewest_kernels(problem) * (16 if self.calls == 1 else 1)
        if not math.isfinite(each):
            remedy = "a narrower window" if problem.infinite else "monte-carlo, or a narrower window"
            raise self.refusal(f"works on all {states}^J windows, and J = {self.span} is too wide", remedy)
        return each, costs.fitting(costs.ESTIMATE, each, fewest, most)

    def read(self, theta: Floats, seed: int, detail: Detail) -> Reading:
        if self.problem.infinite and self._product:
            product = lag_product.LagProduct(self.problem, theta)
            return Reading.of(self._at_infinity(product, product.chunk, seed))
        table = scores.score_table(self.task, theta, self.span, not self.problem.infinite)
        means = self.average(table, seed, theta if self.anchor is None else self.anchor)
        gradients = means[:, 2:] if detail == Detail.ERRORS else means[:, 2:].mean(axis=0, keepdims=True)
        return Reading(means[:, :2], table.pull(gradients))

    def average(self, table: Scores, seed: int, theta: Floats | None = None) -> Floats:
        """Replicates of the loss, the excess and the gradient before `table.pull`."""
        problem, rng = self.problem, np.random.default_rng(seed)
        if problem.infinite:
            form = stationary.WindowSum(problem, table)
            return self._at_infinity(form, form.chunk, seed)
        draws, finite = Draws(problem, self.samples, rng, edges=True), _FiniteLength(problem, table)
        chunk = min(int(costs.IN_TRAINING * self.samples / self.seconds), 2**22 // table.logits.size)
        control: Control | None = limit_control(self.task, theta, table, draws, self.seconds / 3, rng)
        return replicate_means(draws, lambda kernels, _: finite(kernels), chunk, control)

    def _at_infinity(self, form: Callable[[Floats, Floats], Floats], size: int, seed: int) -> Floats:
        def values(kernels: Floats, chunk: int) -> Floats:
            law = self._laws.get((seed, size, chunk))
            if law is None:
                law = self.problem.limit_law(kernels)
                if len(self._laws) < _KEPT_CHUNKS:
                    self._laws[seed, size, chunk] = law
            return form(kernels, law)

        return replicate_means(Draws(self.problem, self.samples, np.random.default_rng(seed), edges=True), values, size)
