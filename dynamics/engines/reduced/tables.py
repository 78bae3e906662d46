"""The paper's scores as a table over all windows of tokens, with no compilation to wait for."""

import numpy as np

from dynamics._support.arrays import Floats
from dynamics.data import windows
from dynamics.data.problem import Problem
from dynamics.engines.reduced.keys import normalise, softmax
from dynamics.engines.reduced.lag_means import LagMeans
from dynamics.engines.reduced.layer_one import close_gradient
from dynamics.models.ekbote import Ekbote


def _averages(scalars: Floats, states: int, span: int, norm: bool) -> tuple[Floats, Floats]:
    """The softmax(`scalars`) average of each window's newest tokens, (windows, S), and its derivatives in them."""
    weights = softmax(scalars)
    one_hot = np.eye(states)[windows.every(states, span).T[::-1][: len(scalars)]]
    averages = np.tensordot(weights, one_hot, axes=1)
    units, jacobian = normalise(averages, -1, norm)
    return units, jacobian(weights[:, None, None] * (one_hot - averages))


def logit_table(model: Ekbote, theta: Floats, span: int, early: bool) -> tuple[Floats, Floats]:
    """The `logits` and `slopes` of `scores.Scores`. Early positions see fewer lags."""
    states, masked, a, scalars = model.states, model.first_lag, theta[0], theta[1 + model.first_lag :]
    queried = scalars if masked else scalars[:1]
    queries, d_queries = _averages(queried, states, len(queried), model.norm)
    positions = range(0 if early else span, span + 1)
    slopes = np.zeros((len(theta), len(queries), len(positions), states ** (span + 1 - masked)))
    for index, position in enumerate(positions):
        if position >= masked:
            keys, d_keys = _averages(scalars[: position + 1 - masked], states, span + 1 - masked, model.norm)
            slopes[0, :, index] = queries @ keys.T
            slopes[1 + masked :, :, index][: len(d_keys)] = queries @ d_keys.swapaxes(1, 2)
            slopes[1 + masked :, :, index][: len(d_queries)] += d_queries @ keys.T
    keyed = slopes[0, :, masked * early :]
    keyed -= (np.max if a >= 0 else np.min)(keyed, axis=(1, 2), keepdims=True)  # the best keys' slope is then exactly 0
    slopes[1:] *= a
    close_gradient(np.moveaxis(slopes[1 + masked :], 0, -1), int(scalars.argmax()))
    logits = a * slopes[0]
    logits[:, : masked * early] = -np.inf
    shape = len(queries), len(positions), states**span, -1
    return logits.reshape(shape), slopes.reshape(len(theta), *shape)


def head(model: Ekbote, problem: Problem, theta: Floats, window: int) -> Floats:
    """Parameters with a narrow `window` that act much as `theta` does. The lags beyond it only blur the keys."""
    masked, a = model.first_lag, theta[0]
    weights = LagMeans(theta[1 + masked :], problem.length).weights(window + 1 - masked) + 1e-12
    blur, squares = max(1 - weights.sum(), 0.0), weights @ weights
    share = np.sqrt(squares / (squares + blur * (2 - blur) / model.states)) if model.norm else 1 - blur
    return np.concatenate([[np.copysign(np.clip(abs(a) * share, 0.01, 30), a)], np.zeros(masked), np.log(weights)])
