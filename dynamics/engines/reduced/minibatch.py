"""The paper's model on minibatches, each with parameters of its own and one query a sequence."""

import math

import numpy as np

from dynamics._support.arrays import Floats, Integers
from dynamics._support.compiling import compiled
from dynamics.engines import costs
from dynamics.engines.reduced.layer_one import close_gradient
from dynamics.engines.reduced.network import Network
from dynamics.engines.task import Task

_WIDEST_GAP = 300.0
"""Lag by lag, all positions share one scale, so the first weight must not vanish beside the largest."""


# These are plain loops, for array expressions take Numba several times as long to compile.


@compiled
def _layer_one(weights: Floats, tokens: Integers, norm: bool, keys: Floats, sizes: Floats) -> None:
    """Add weighted counts to `keys`, (S, T+1), and divide by `sizes`: their lengths, or their sums if not `norm`."""
    for position in range(len(tokens)):
        later = keys[tokens[position], position : position + len(weights)]
        for lag in range(len(later)):
            later[lag] += weights[lag]
    for position in range(len(tokens)):
        size = 0.0
        for state in range(len(keys)):
            size += keys[state, position] * (keys[state, position] if norm else 1.0)
        sizes[position] = math.sqrt(size) if norm else size
        for state in range(len(keys)):
            keys[state, position] /= sizes[position]


@compiled
def _layer_two(a: float, scores: Floats, tokens: Integers, target: Floats, eps: float, d_logits: Floats) -> None:
    """Fill `d_logits` with the derivative of the loss in each logit."""
    top, total, mean, sums = -math.inf, 0.0, 0.0, np.zeros(len(target))
    for score in scores:
        top = max(top, a * score)
    for position in range(len(tokens)):
        d_logits[position] = math.exp(a * scores[position] - top)
        sums[tokens[position]] += d_logits[position]
        total += d_logits[position]
    for state in range(len(target)):
        law = sums[state] / total
        sums[state] = target[state] / (law + eps)
        mean += sums[state] * law
    for position in range(len(tokens)):
        d_logits[position] *= (mean - sums[tokens[position]]) / total


@compiled
def _to_weights(keys: Floats, d_keys: Floats, sizes: Floats, tokens: Integers, norm: bool, d_weights: Floats) -> None:
    """Add the pullback of `d_keys`, which is overwritten, to `d_weights`."""
    for position in range(len(tokens)):
        along = 0.0
        for state in range(len(keys)):
            along += keys[state, position] * d_keys[state, position]
        for state in range(len(keys)):
            change = d_keys[state, position] - along * (keys[state, position] if norm else 1.0)
            d_keys[state, position] = change / sizes[position]
    for position in range(len(tokens)):
        later = d_keys[tokens[position], position : position + len(d_weights)]
        for lag in range(len(later)):
            d_weights[lag] += later[lag]


@compiled
def _lag_by_lag(
    a: Floats, weights: Floats, tokens: Integers, targets: Floats, masked: int, norm: bool, eps: float, with_p: bool
) -> tuple[Floats, Floats]:
    """Each batch's sum of ∂/∂a, and of ∂/∂weights over a, in T·J operations a sequence."""
    runs, size, places = tokens.shape
    states, keyed = targets.shape[2], places - masked
    d_a, d_weights, sizes, d_logits = np.zeros(runs), np.zeros(weights.shape), np.zeros(places), np.zeros(keyed)
    for index in range(runs * size):
        run, member = divmod(index, size)
        sequence, scores = tokens[run, member], np.zeros(keyed)
        keys, d_keys, query = np.zeros((states, places)), np.zeros((states, places)), np.zeros(states)
        _layer_one(weights[run], sequence, norm, keys, sizes)
        for state in range(states):
            query[state] = keys[state, -1] if masked else state == sequence[-1]
            for position in range(keyed):
                scores[position] += query[state] * keys[state, position]
        _layer_two(a[run], scores, sequence[masked:], targets[run, member], eps, d_logits)
        for position in range(keyed):
            d_a[run] += d_logits[position] * scores[position]
        if with_p:
            for state in range(states):
                for position in range(keyed):
                    d_keys[state, position] += query[state] * d_logits[position]
                    if masked:
                        d_keys[state, -1] += keys[state, position] * d_logits[position]
            _to_weights(keys, d_keys, sizes, sequence, norm, d_weights[run])
    return d_a, d_weights


class Minibatch:
    """From θ, tokens and targets, as `Batches.gradients` takes them, to the sum of the gradients in each batch.

    Args:
        size: the sequences in a batch.
        with_p: whether the gradient in p is wanted.

    Attributes:
        seconds: a rough cost of one batch.
    """

    def __init__(self, task: Task, size: int, with_p: bool) -> None:
        assert task.reduced
        self.model, self.problem, self.with_p = task.reduced, task.problem, with_p
        sizes = self.model.states, int(task.problem.length), task.size - 2
        direct, by_fft = size * costs.lag_by_lag(*sizes), costs.CALL / 4 + size * costs.convolution(*sizes)
        self.direct, self.seconds = direct < by_fft, min(direct, by_fft)

    def _by_network(self, theta: Floats, tokens: Integers, targets: Floats) -> Floats:
        joint = np.zeros((len(tokens), self.model.states, self.model.states))
        joint[np.arange(len(tokens)), tokens[:, -1]] = targets
        network = Network(self.model, int(self.problem.length), theta)
        return network.gradient(tokens[None, :, :-1], joint[None], self.problem.eps)[1][0]

    def __call__(self, thetas: Floats, tokens: Integers, targets: Floats) -> Floats:
        masked, targets = self.model.first_lag, np.ascontiguousarray(targets[:, :, 0])
        a, p = thetas[:, 0].copy(), thetas[:, 1 + masked :] - thetas[:, 1 + masked :].max(axis=1, keepdims=True)
        if not self.direct or p[:, 0].min() < -_WIDEST_GAP:
            return np.array([self._by_network(*run) for run in zip(thetas, tokens, targets, strict=True)])
        weights, gradients = np.exp(p), np.zeros(thetas.shape)
        rest = masked, bool(self.model.norm), self.problem.eps, self.with_p
        gradients[:, 0], d_weights = _lag_by_lag(a, weights, tokens, targets, *rest)
        gradients[:, 1 + masked :] = a[:, None] * weights * d_weights
        for gradient, top in zip(gradients[:, 1 + masked :], p.argmax(axis=1), strict=True):
            close_gradient(gradient, top)
        return gradients
