"""The paper's model on minibatches, each with parameters of its own and one query a sequence."""

import numpy as np

from dynamics._support.arrays import Floats, Integers
from dynamics._support.compiling import compiled
from dynamics.engines import costs
from dynamics.engines.reduced.layer_one import close_gradient
from dynamics.engines.reduced.network import Network
from dynamics.engines.task import Task

_WIDEST_GAP = 300.0
"""Lag by lag, all positions share one scale, so the first weight must not vanish beside the largest."""


@compiled
def _layer_one(weights: Floats, totals: Floats, tokens: Integers, norm: bool, keys: Floats, sizes: Floats) -> None:
    """Fill `keys`, (S, T+1), with weighted counts divided by `sizes`: their lengths, or the `totals` of the weights."""
    keys[:] = 0.0
    for position, token in enumerate(tokens):
        later = keys[token, position : position + len(weights)]
        for lag in range(len(later)):
            later[lag] += weights[lag]
    sizes[:] = np.sqrt((keys * keys).sum(axis=0)) if norm else totals
    for row in keys:
        row /= sizes


@compiled
def _layer_two(a: float, scores: Floats, tokens: Integers, target: Floats, eps: float) -> Floats:
    """The derivative of the loss in each logit."""
    attention = np.exp(a * (scores - (scores.max() if a > 0 else scores.min())))
    attention /= attention.sum()
    law = np.zeros(len(target))
    for position, token in enumerate(tokens):
        law[token] += attention[position]
    ratios = target / (law + eps)
    mean = (ratios * law).sum()
    for position, token in enumerate(tokens):
        attention[position] *= mean - ratios[token]
    return attention


@compiled
def _to_weights(keys: Floats, d_keys: Floats, sizes: Floats, tokens: Integers, norm: bool, d_weights: Floats) -> None:
    """Add the pullback of `d_keys`, which is overwritten, to `d_weights`."""
    along = (keys * d_keys).sum(axis=0) / sizes
    for state in range(len(keys)):
        for position in range(len(tokens)):
            d_keys[state, position] /= sizes[position]
            d_keys[state, position] -= along[position] * (keys[state, position] if norm else 1.0)
    for position, token in enumerate(tokens):
        later = d_keys[token, position : position + len(d_weights)]
        for lag in range(len(later)):
            d_weights[lag] += later[lag]


@compiled
def _lag_by_lag(
    thetas: Floats, tokens: Integers, targets: Floats, masked: int, norm: bool, eps: float, with_p: bool
) -> Floats:
    """Sums over each batch, in T·J operations a sequence."""
    gradients, places = np.zeros(thetas.shape), tokens.shape[2]
    keys, sizes = np.empty((targets.shape[2], places)), np.empty(places)
    for run, theta in enumerate(thetas):
        a, weights = theta[0], np.exp(theta[1 + masked :] - theta[1 + masked :].max())
        totals, d_weights = weights.cumsum()[np.minimum(np.arange(places), len(weights) - 1)], np.zeros(len(weights))
        for member, sequence in enumerate(tokens[run]):
            _layer_one(weights, totals, sequence, norm, keys, sizes)
            query, scores = keys[:, -1], np.zeros(places - masked)
            for state, row in enumerate(keys):
                if masked or state == sequence[-1]:
                    scores += row[: len(scores)] * (query[state] if masked else 1.0)
            d_logits = _layer_two(a, scores, sequence[masked:], targets[run, member], eps)
            gradients[run, 0] += (d_logits * scores).sum()
            if with_p:
                d_keys = np.zeros(keys.shape)
                for state, row in enumerate(keys):
                    if masked:
                        d_keys[state, :-1] = query[state] * d_logits
                        d_keys[state, -1] = (row[:-1] * d_logits).sum()
                    elif state == sequence[-1]:
                        d_keys[state] = d_logits
                _to_weights(keys, d_keys, sizes, sequence, norm, d_weights)
        gradients[run, 1 + masked :] = a * weights * d_weights
    return gradients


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
        if not self.direct or (thetas[:, 1 + masked :].max(axis=1) - thetas[:, 1 + masked] > _WIDEST_GAP).any():
            return np.array([self._by_network(*run) for run in zip(thetas, tokens, targets, strict=True)])
        gradients = _lag_by_lag(thetas, tokens, targets, masked, self.model.norm, self.problem.eps, self.with_p)
        for theta, gradient in zip(thetas[:, 1 + masked :], gradients[:, 1 + masked :], strict=True):
            close_gradient(gradient, int(theta.argmax()))
        return gradients
