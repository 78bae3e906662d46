"""The reduced model on the user's own tokens: predictions, gradients and attention maps."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax

from dynamics._support import checks
from dynamics._support.arrays import Floats, Integers
from dynamics.data.problem import Problem
from dynamics.reduced.models import normalise
from dynamics.reduced.network import Network

MAX_MAP = 4097
"""The most tokens for which dense attention maps are made."""


class AttentionMaps(NamedTuple):
    """Entry [n, i] is the weight that position n gives position i. Rows of positions without a key are zero."""

    layer_one: Floats
    layer_two: Floats


def lag_weights(problem: Problem, p: Floats) -> Floats:
    """softmax(p) by lag, with 0 for the lags that the model masks."""
    masked = problem.model.first_lag
    return np.concatenate([np.zeros(masked), softmax(p[masked:])])


def _network(problem: Problem, p: ArrayLike, a: float, tokens: ArrayLike, norm: bool) -> tuple[Network, Integers]:
    """The network and the checked tokens, which may be shorter or longer than the problem's."""
    scalars, a = problem.parameters(p, a)
    checked = checks.tokens(tokens, problem.states)
    length = checks.integer("The number of tokens", checked.shape[-1], 2) - 1
    return Network(problem.model, problem.states, length, scalars[: length + 1], a, norm), checked


def predict(problem: Problem, p: ArrayLike, a: float, tokens: ArrayLike, norm: bool = True) -> Floats:
    """The model's law f of the token after `tokens`, (..., T+1), with shape (..., S). It does not include ε."""
    network, checked = _network(problem, p, a, tokens, norm)
    flat = checked.reshape(-1, 1, checked.shape[-1])
    laws = []
    for batch in np.array_split(flat, min(len(flat), 1 + flat.size * problem.states // 2**18)):
        laws.append(network.forward(batch[..., :-1])[0].prediction()[np.arange(len(batch)), 0, batch[:, 0, -1]])
    return np.concatenate(laws).reshape(*checked.shape[:-1], problem.states)


def sequence_gradient(
    problem: Problem, p: ArrayLike, a: float, tokens: ArrayLike, target: ArrayLike, norm: bool = False
) -> tuple[float, Floats, float]:
    """ℓ = -Σ_s' target[s'] log(f(s') + ε), ∂ℓ/∂p and ∂ℓ/∂a for one sequence x_0..x_T."""
    network, checked = _network(problem, p, a, tokens, norm)
    row = checks.finite_array("target", target)
    if checked.ndim != 1 or row.shape != (problem.states,):
        raise ValueError(f"Give one sequence of tokens and a target with {problem.states} entries.")
    joint = np.zeros((1, 1, problem.states, problem.states))
    joint[0, 0, checked[-1]] = row
    loss, grad_a, grad_p = network.gradient(checked[None, None, :-1], joint, problem.eps)
    return float(loss[0]), np.pad(grad_p[0], (0, np.size(p) - grad_p.shape[1])), float(grad_a[0])


def attention_maps(problem: Problem, p: ArrayLike, a: float, tokens: ArrayLike, norm: bool = True) -> AttentionMaps:
    """Both layers' attention on one sequence, with each position in turn as the query."""
    network, checked = _network(problem, p, a, tokens, norm)
    if checked.ndim != 1 or len(checked) > MAX_MAP:
        raise ValueError(f"tokens has shape {checked.shape}; attention maps take one sequence of up to {MAX_MAP}.")
    count, masked = len(checked), problem.model.first_lag
    lags = np.arange(count)[:, None] - np.arange(count)

    def rows(logits: Floats, visible: np.ndarray) -> Floats:
        weights, sighted = np.zeros(logits.shape), visible.any(axis=1)
        weights[sighted] = softmax(np.where(visible, logits, -np.inf)[sighted], axis=1)
        return weights

    def average(scalars: Floats) -> Floats:
        return rows(scalars[np.clip(lags, 0, len(scalars) - 1)], (lags >= 0) & (lags < len(scalars)))

    scalars, one_hot = network.layer_one.p, np.eye(problem.states)[checked]
    first = average(scalars)
    keys = np.roll(normalise(first @ one_hot, -1, norm)[0], masked, axis=0)
    queries = normalise(average(problem.model.query_scalars(scalars)) @ one_hot, -1, norm)[0]
    second = rows(network.a * queries @ keys.T, (lags >= 0) & (np.arange(count) >= masked))
    return AttentionMaps(np.pad(first[: count - masked], ((masked, 0), (0, 0))), second)
