"""Laws of Markov chains: stationary, over windows and after n steps.

Kernels come with the batch axis last, (contexts, S, count), and so do the results.
"""

import numpy as np

from dynamics._support.arrays import Floats
from dynamics.data import windows


def context_matrix(kernels: Floats) -> Floats:
    """The first-order chain on contexts, (contexts, contexts, count), as a new array."""
    contexts, states, count = kernels.shape
    matrix = np.zeros((contexts, contexts, count))
    rows = np.arange(contexts)
    matrix[rows[:, None], windows.following(rows, states, contexts)] = kernels
    return matrix


def stationary_law(kernels: Floats) -> Floats:
    """μ over contexts, (contexts, count)."""
    return eliminate(kernels)[0]


def eliminate(kernels: Floats) -> tuple[Floats, Floats]:
    """μ; and for each context after the first, the chance of reaching an earlier one before coming back.

    State elimination (Grassmann, Taksar and Heyman) never subtracts, so nearly deterministic kernels keep
    their precision. It also finds a second closed class, as a state that nothing enters or leaves.
    """
    matrix = context_matrix(kernels)
    contexts, _, count = matrix.shape
    leaving = np.empty((contexts, count))
    for last in range(contexts - 1, 0, -1):
        leaving[last] = matrix[last, :last].sum(axis=0)
        onward = matrix[last, :last] / np.where(leaving[last] > 0, leaving[last], 1.0)
        matrix[:last, :last] += matrix[:last, last, None] * onward
    law = np.ones((contexts, count))
    for last in range(1, contexts):
        law[last] = np.einsum("ck,ck->k", law[:last], matrix[:last, last])
        total = law[last] + leaving[last]
        if not total.all():
            raise ValueError(
                "A kernel has no unique stationary law (it has two closed classes), which the stationary start, "
                "T = ∞ and the linear engine need; mix it with a little of the uniform kernel, or use the uniform "
                "start at a finite length with another engine."
            )
        law[:last] *= leaving[last] / total
        law[last] /= total
    return law, leaving[1:]


def mix(kernels: Floats, share: float) -> Floats:
    """Kernels blended with a `share` of the uniform one."""
    return (1 - share) * kernels + share / kernels.shape[1]


def extend(law: Floats, kernels: Floats) -> Floats:
    """From the law of a window of at least k tokens, (windows, count), that of the window and the next token."""
    contexts, states, count = kernels.shape
    return (law.reshape(-1, contexts, 1, count) * kernels).reshape(-1, states, count)


def steps(kernels: Floats, count: int) -> Floats:
    """The `count`-step matrix on contexts. Rows are rescaled as it squares, so no rounding builds up."""
    power = np.moveaxis(context_matrix(kernels), -1, 0)
    result = np.broadcast_to(np.eye(power.shape[1]), power.shape)
    while count:
        if count & 1:
            result = result @ power
        power = power @ power
        power /= power.sum(axis=2, keepdims=True)
        count >>= 1
    return np.moveaxis(result, 0, -1)


def row_entropy(kernels: Floats) -> Floats:
    """H(π(·|c)) for each context, (contexts, count)."""
    return -np.einsum("csk,csk->ck", kernels, np.log(np.maximum(kernels, np.finfo(float).tiny)))
