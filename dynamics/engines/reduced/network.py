"""The two layers joined, on batches of sequences."""

from collections.abc import Callable

import numpy as np

from dynamics._support import parallel
from dynamics._support.arrays import Floats, Integers
from dynamics.engines import costs
from dynamics.engines.base import Detail, Reading
from dynamics.engines.log_loss import rows
from dynamics.engines.reduced import keys
from dynamics.engines.reduced.layer_one import LayerOne
from dynamics.engines.reduced.layer_two import LayerTwo
from dynamics.engines.sample import Sample
from dynamics.engines.task import Task
from dynamics.models.ekbote import Ekbote

_CHUNK_ENTRIES = 2**17


def one_hot(prefixes: Integers, states: int) -> Floats:
    """Layer 1's input for `prefixes`, (groups, members, T): (groups, members, S, T+1), with S-1 in the last place."""
    result = np.empty((*prefixes.shape[:2], states, prefixes.shape[2] + 1))
    result[..., :-1] = prefixes[:, :, None] == np.arange(states, dtype=prefixes.dtype)[:, None]
    result[..., -1] = np.eye(states)[-1]
    return result


def by_group(sample: Sample, states: int) -> tuple[Integers, Floats]:
    """A sample with every query as prefixes (blocks, members, T) and weights (blocks, sets, members, x_T, x_{T+1})."""
    members = max(map(len, sample.tokens)) // states
    prefixes = np.zeros((len(sample.tokens), members, sample.tokens[0].shape[1] - 1), dtype=sample.tokens[0].dtype)
    joint = np.zeros((len(prefixes), len(sample.targets[0]), members, states, states))
    for block, (tokens, targets) in enumerate(zip(sample.tokens, sample.targets, strict=True)):
        prefixes[block, : len(tokens) // states] = tokens[::states, :-1]
        joint[block, :, : len(tokens) // states] = targets.reshape(len(targets), -1, states, states)
    return prefixes, joint


class Network:
    """The model at θ, on sequences x_0..x_T with T = `length`.

    Its methods take the prefixes x_0..x_{T-1}, (groups, members, T), and treat every value of x_T.
    """

    def __init__(self, model: Ekbote, length: int, theta: Floats) -> None:
        self.model, self.a = model, float(theta[0])
        self.layer_one = LayerOne(theta[1 + model.first_lag :], length)
        self.at_once = max(1, 2 * _CHUNK_ENTRIES // (model.states * (length + 1 + model.states)))

    def forward(self, prefixes: Integers) -> tuple[LayerTwo, Callable[[Floats, Floats], Floats]]:
        """Layer 2, and the pullback from its scores to p[first_lag:]."""
        tokens, masked = one_hot(prefixes, self.model.states), self.model.first_lag
        averages, last, to_p = self.layer_one(tokens)
        scores, own_scores, to_averages = (keys.next_key if masked else keys.last_token)(
            averages, last, self.model.norm
        )
        layer_two = LayerTwo(scores, own_scores, tokens[..., masked:-1], self.a)
        return layer_two, lambda d_scores, d_own: to_p(*to_averages(d_scores, d_own))

    def gradient(self, prefixes: Integers, joint: Floats, eps: float) -> tuple[Floats, Floats]:
        """Each group's loss and gradient in θ, under weights `joint`, (groups, members, x_T, x_{T+1})."""
        masked = self.model.first_lag
        losses, gradient = np.zeros(len(prefixes)), np.zeros((len(prefixes), 1 + masked + len(self.layer_one.p)))
        for first in range(0, prefixes.shape[1], self.at_once):
            layer_two, pullback = self.forward(prefixes[:, first : first + self.at_once])
            loss, grad_a, d_logits, d_own = layer_two.loss(joint[:, first : first + self.at_once], eps)
            losses += loss.sum(axis=1)
            gradient[:, 0] += grad_a.sum(axis=1)
            gradient[:, 1 + masked :] += self.a * pullback(d_logits, d_own)
        return losses, gradient


class Convolution:
    """What `autodiff.Autodiff` does, for the paper's model and samples with every query."""

    every_position = False

    def __init__(self, task: Task) -> None:
        assert task.reduced
        self.model, self.problem = task.reduced, task.problem
        self.seconds = costs.convolution(self.model.states, int(task.problem.length), task.size - 2) / self.model.states
        self._kept: tuple[Sample, Integers, Floats] | None = None

    def __call__(self, theta: Floats, sample: Sample, detail: Detail) -> Reading:
        if self._kept is None or self._kept[0] is not sample:
            self._kept = sample, *by_group(sample, self.model.states)
        _, prefixes, joint = self._kept
        entropy, network = sample.entropy, Network(self.model, int(self.problem.length), theta)
        if detail == Detail.GRADIENT and joint.shape[1] > 1:
            joint, entropy = joint.mean(axis=1, keepdims=True), entropy.mean(keepdims=True)
        joint = joint.reshape(-1, *joint.shape[2:])
        prefixes = np.broadcast_to(prefixes, (len(joint), *prefixes.shape[1:]))
        members = min(prefixes.shape[1], network.at_once // 2 or 1)
        groups = network.at_once // (2 * members) or 1
        parts = [
            np.s_[g : g + groups, m : m + members]
            for g in range(0, len(joint), groups)
            for m in range(0, joint.shape[1], members)
        ]
        losses, gradients = np.zeros(len(joint)), np.zeros((len(joint), len(theta)))
        results = parallel.ordered_map(
            lambda part: network.gradient(prefixes[part], joint[part], self.problem.eps), parts
        )
        for part, (loss, gradient) in zip(parts, results, strict=True):
            losses[part[0]] += loss
            gradients[part[0]] += gradient
        return Reading.of(rows(entropy, losses, gradients))
