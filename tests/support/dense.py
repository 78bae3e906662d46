"""The oracle: the reduced models written straight from their definitions, summed over every sequence.

It shares no code with the package. Gradients come from complex-step differences, which are exact to rounding.
"""

import itertools
import json
from pathlib import Path

import numpy as np

REFERENCES = json.loads(Path(__file__).with_name("reference_values.json").read_text())
"""Losses and gradients from a separate brute-force program."""


def layer_one(p, length, masked=0):
    """A[n, i], the weight that position n gives position i."""
    matrix = np.zeros((length + 1, length + 1), dtype=complex)
    for n in range(masked, length + 1):
        lags = np.arange(masked, min(n, len(p) - 1) + 1)
        weights = np.exp(p[lags] - p[lags].real.max())
        matrix[n, n - lags] = weights / weights.sum()
    return matrix


def predict(p, a, tokens, states, norm, higher=False):
    """f for tokens (batch, T+1)."""
    length, one_hot = tokens.shape[1] - 1, np.eye(states)[tokens]
    if higher:
        vectors = layer_one(p, length + 1, masked=1)[1:, :-1] @ one_hot
        keys, query, values = vectors[:, :-1], vectors[:, -1], one_hot[:, 1:]
    else:
        keys, query, values = layer_one(p, length) @ one_hot, one_hot[:, -1], one_hot
    scores = np.einsum("bns,bs->bn", keys, query)
    if norm:
        scores = scores / np.sqrt((keys**2).sum(axis=2) * (query**2).sum(axis=1, keepdims=True))
    weights = np.exp(a * scores - (a * scores).real.max(axis=1, keepdims=True))
    return np.einsum("bn,bns->bs", weights / weights.sum(axis=1, keepdims=True), values)


def differentiate(function, p, a):
    """The value of function(p, a), then its derivatives in a and in each p_j."""
    theta = np.array([a, *p], dtype=complex)
    shifted = [theta + 1e-30j * direction for direction in np.eye(len(theta))]
    return np.array([function(theta[1:], theta[0]).real, *(function(t[1:], t[0]).imag * 1e30 for t in shifted)])


def stationary(kernel):
    contexts, states = kernel.shape
    matrix = np.zeros((contexts, contexts))
    for context, token in np.ndindex(kernel.shape):
        matrix[context, (context * states + token) % contexts] += kernel[context, token]
    values, vectors = np.linalg.eig(matrix.T)
    law = vectors[:, abs(values - 1).argmin()].real
    return law / law.sum()


def sequences(kernels, length, query, start):
    """For equally weighted kernels: every sequence, its joint chance with each next token, and L*."""
    _, contexts, states = np.shape(kernels)
    order = round(np.log(contexts) / np.log(states))
    tokens = np.array(list(itertools.product(range(states), repeat=length + 1)))

    def context(end):
        return tokens[:, end - order : end] @ states ** np.arange(order)[::-1]

    joint, entropy = 0.0, 0.0
    for kernel in np.asarray(kernels):
        weight = (stationary(kernel) if start == "stationary" else np.full(contexts, 1 / contexts))[context(order)]
        for n in range(order, length + 1):
            weight = weight * (1 / states if n == length and query == "uniform" else kernel[context(n), tokens[:, n]])
        target = kernel[context(length + 1)]
        joint = joint + weight[:, None] * target / len(kernels)
        entropy -= (weight[:, None] * target * np.log(np.where(target > 0, target, 1))).sum() / len(kernels)
    return tokens, joint, entropy


def population(kernels, length, query, start, eps, p, a, norm):
    """(kl, L, ∂L/∂a, ∂L/∂p...) for equally weighted kernels."""
    (_, contexts, states), (tokens, joint, entropy) = np.shape(kernels), sequences(kernels, length, query, start)

    def loss(p, a):
        return -(joint * np.log(predict(p, a, tokens, states, norm, contexts > states) + eps)).sum()

    values = differentiate(loss, p, a)
    return np.array([values[0] - entropy + np.log1p(states * eps), *values])


def vector(result):
    """An estimate, or its errors, in the order of `population`."""
    return np.array([result.kl, result.loss, result.grad_a, *result.grad_p])


def random_kernels(seed, count, states, order=1):
    return 0.1 / states + 0.9 * np.random.default_rng(seed).dirichlet(np.ones(states), (count, states**order))


def z_scores(estimate, truth, truth_error=0.0):
    error = np.hypot(vector(estimate.stderr), truth_error)
    return (vector(estimate) - truth) / np.where(error > 0, error, 1e-13)
