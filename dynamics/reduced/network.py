"""The two layers joined, on batches of sequences."""

import math
from collections.abc import Callable

import numpy as np

from dynamics._support.arrays import Floats, Integers
from dynamics.reduced.layer_one import LayerOne
from dynamics.reduced.layer_two import LayerTwo
from dynamics.reduced.models import ReducedModel


def sequence_seconds(states: int, length: int, window: int) -> float:
    """A rough cost of the loss and gradient on one prefix."""
    per_entry = 1.2e-8 + (1.5e-9 * window if window < 8 else 1.8e-9 * math.log2(length + window))
    return states * (length + 1) * per_entry + 3e-8 * states**2 + 5e-7


class Network:
    """A reduced model at the point (p, a), on sequences x_0..x_T with T = `length`.

    Its methods take the prefixes x_0..x_{T-1}, (groups, members, T), and treat every value of x_T.
    """

    def __init__(self, model: ReducedModel, states: int, length: int, p: Floats, a: float, norm: bool) -> None:
        self.model, self.states, self.a, self.norm = model, states, a, norm
        self.layer_one = LayerOne(p[model.first_lag :], length)

    def forward(self, prefixes: Integers) -> tuple[LayerTwo, Callable[[Floats, Floats], Floats]]:
        """Layer 2, and the pullback from its scores to p[first_lag:]."""
        groups, members, length = prefixes.shape
        one_hot = np.empty((groups, members, self.states, length + 1))
        one_hot[..., :-1] = prefixes[:, :, None] == np.arange(self.states, dtype=prefixes.dtype)[:, None]
        one_hot[..., -1] = np.eye(self.states)[-1]
        averages, last, to_p = self.layer_one(one_hot)
        scores, own_scores, to_averages = self.model.scores(averages, last, self.norm)
        layer_two = LayerTwo(scores, own_scores, one_hot[..., self.model.first_lag : -1], self.a)
        return layer_two, lambda d_scores, d_own: to_p(*to_averages(d_scores, d_own))

    def gradient(self, prefixes: Integers, joint: Floats, eps: float) -> tuple[Floats, Floats, Floats]:
        """The loss, ∂/∂a and ∂/∂p, each summed over a group, under weights `joint` (groups, members, x_T, x_{T+1})."""
        layer_two, pullback = self.forward(prefixes)
        loss, grad_a, d_logits, d_own = layer_two.loss(joint, eps)
        masked = np.zeros((len(prefixes), self.model.first_lag))
        return loss.sum(axis=1), grad_a.sum(axis=1), np.hstack([masked, self.a * pullback(d_logits, d_own)])
