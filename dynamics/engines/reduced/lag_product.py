"""The model without the norm at T = ∞, for any window: φ factorises, so f ∝ μᵀ D_J π D_{J-1} … π D_0."""

import math

import numpy as np

from dynamics._support.arrays import Floats
from dynamics.data import chains
from dynamics.data.problem import Problem
from dynamics.engines import costs
from dynamics.engines.log_loss import cross_entropy, rows
from dynamics.engines.reduced.keys import softmax, unnormed
from dynamics.engines.reduced.layer_one import close_gradient
from dynamics.engines.task import Task

_MAX_WINDOW = 2**17


def seconds(task: Task) -> float:
    """A rough cost for one kernel; infinite if the product does not serve."""
    serves = unnormed(task) and task.size - 2 <= _MAX_WINDOW
    return costs.lag_product(task.problem.states, task.size - 2) if serves else math.inf


class LagProduct:
    """From kernels (S, S, count) and their stationary laws to one of `rows` for each."""

    def __init__(self, problem: Problem, theta: Floats) -> None:
        self.problem, self.a, self.weights = problem, theta[0], softmax(theta[1:])
        self.chunk = max(1, 2**22 // (len(theta) * problem.states**2))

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
        return rows(self.problem.optimal_loss(kernels, law), terms.sum(axis=(0, 1)), np.column_stack([grad_a, grad_p]))
