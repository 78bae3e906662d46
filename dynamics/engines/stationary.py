"""The closed forms at T = ∞, where layer 2's sums become means under the stationary law.

Both take kernels (contexts, S, count) and their stationary laws, and return one row of `base.rows` for each.
"""

import numpy as np
from scipy.special import softmax

from dynamics._support.arrays import Floats
from dynamics.data import chains
from dynamics.data.problem import Problem
from dynamics.engines.base import rows
from dynamics.reduced.layer_one import close_gradient
from dynamics.reduced.layer_two import cross_entropy
from dynamics.reduced.tables import attention_table


def spans(problem: Problem, window: int) -> tuple[int, int]:
    """How many tokens before a position its key and value depend on, and how many the query and its target do."""
    model = problem.model
    query = len(model.query_scalars(np.zeros(window + 1 - model.first_lag)))
    return max(window, problem.order), max(query, problem.order)


def window_cost(problem: Problem, window: int) -> tuple[float, float]:
    """For `WindowSum`: rough seconds a kernel, and the entries of its table."""
    keys, queries = (float(problem.states) ** min(span, 60) for span in spans(problem, window))
    entries = (window + 3) * queries * keys * problem.states
    sums = (window + 12) * queries * problem.states + keys * problem.states
    return 1e-10 * entries + 2e-9 * sums + 2e-9 * problem.contexts**3 + 2e-7, entries


class WindowSum:
    """A finite sum over pairs of a key's and a query's window: any model and norm, and a narrow window."""

    def __init__(self, problem: Problem, p: Floats, a: float, norm: bool) -> None:
        self.problem = problem
        self.before, self.query_span = spans(problem, len(p) - 1)
        states, sees_value = problem.states, problem.model.first_lag == 0
        table = attention_table(problem.model, states, p, a, norm, self.before + sees_value, self.query_span)
        self.table = np.ascontiguousarray(np.moveaxis(table.reshape(-1, states**self.before, states**sees_value), 2, 0))
        self.chunk = max(1, 2**18 // (states * max(self.table.shape[1:])))

    def __call__(self, kernels: Floats, law: Floats) -> Floats:
        problem = self.problem
        contexts, states, count = kernels.shape
        for _ in range(self.before - problem.order):
            law = chains.extend(law, kernels).reshape(-1, count)
        queries = chains.extend(law, problem.query_kernels(kernels)).reshape(-1, states**self.query_span, count).sum(0)
        sums = self.table @ chains.extend(law, kernels).swapaxes(0, 1)
        sums = sums.reshape(states, -1, len(queries), count)  # next token, φ or a derivative, query, kernel
        seen = np.where(queries > 0, sums[:, 0], 1.0)
        terms, d_sums = cross_entropy(seen, chains.extend(queries, kernels).swapaxes(0, 1), problem.eps, axis=0)
        gradient = np.einsum("sdqk,sqk->dk", sums[:, 1:], d_sums)
        entropy = np.einsum("qck,ck->k", queries.reshape(-1, contexts, count), chains.row_entropy(kernels))
        return rows(entropy, terms.sum(axis=(0, 1)), gradient[0], gradient[1:].T)


class LagProduct:
    """The paper's model without the norm, for any window: φ factorises, so f ∝ μᵀ D_J π D_{J-1} … π D_0."""

    def __init__(self, problem: Problem, p: Floats, a: float) -> None:
        self.problem, self.a, self.weights = problem, a, softmax(p)
        self.chunk = max(1, 2**22 // (len(p) * problem.states**2))

    def __call__(self, kernels: Floats, law: Floats) -> Floats:
        diagonal = np.arange(len(kernels))
        exponents = self.a * self.weights[:, None, None, None]
        factors = np.exp(exponents * np.eye(len(kernels))[..., None] - np.maximum(exponents, 0))
        forward, messages = np.broadcast_to(law, kernels.shape), []  # query, token, kernel
        for factor in factors[::-1]:
            forward = np.einsum("qrk,rsk->qsk", forward, kernels) * factor
            total = forward.sum(axis=1, keepdims=True)
            forward = forward / total
            messages.append((forward[diagonal, diagonal], total))
        queries = self.problem.query_law(kernels, law)
        terms, backward = cross_entropy(forward, chains.extend(queries, kernels), self.problem.eps, axis=1)
        d_exponents = np.empty((kernels.shape[2], len(factors)))
        for lag, (factor, (matched, total)) in enumerate(zip(factors, messages[::-1], strict=True)):
            d_exponents[:, lag] = (matched * backward[diagonal, diagonal]).sum(axis=0)
            backward = np.einsum("qsk,rsk->qrk", backward * factor / total, kernels)
        grad_a = d_exponents @ self.weights
        grad_p = self.a * self.weights * (d_exponents - grad_a[:, None])
        close_gradient(grad_p, int(self.weights.argmax()))
        return rows(self.problem.optimal_loss(kernels, law), terms.sum(axis=(0, 1)), grad_a, grad_p)
