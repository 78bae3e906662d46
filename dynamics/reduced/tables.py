"""Layer 2's scores as a table over all windows of tokens, for the closed forms."""

import numpy as np
from scipy.special import softmax

from dynamics._support.arrays import Floats
from dynamics.data import windows
from dynamics.reduced.layer_one import close_gradient
from dynamics.reduced.models import ReducedModel, normalise


def _averages(scalars: Floats, states: int, span: int, norm: bool) -> tuple[Floats, Floats]:
    """The softmax(`scalars`) average of each window's newest tokens, (windows, S), and its derivatives in them."""
    weights = softmax(scalars)
    one_hot = np.eye(states)[windows.every(states, span).T[::-1][: len(scalars)]]
    averages = np.tensordot(weights, one_hot, axes=1)
    units, jacobian = normalise(averages, -1, norm)
    return units, jacobian(weights[:, None, None] * (one_hot - averages))


def attention_table(
    model: ReducedModel, states: int, p: Floats, a: float, norm: bool, key_span: int, query_span: int
) -> Floats:
    """φ = exp(a·score) and its derivatives, (2 + lags, query windows, key windows): φ, ∂φ/∂a, then ∂φ/∂p_j.

    A key window holds `key_span` tokens and ends at lag `first_lag`; a query window ends at x_T. Each query's
    φ is scaled to peak at 1 among the keys. Any scale cancels in the softmax, so derivatives hold it fixed.
    """
    scalars = p[model.first_lag :]
    keys, d_keys = _averages(scalars, states, key_span, norm)
    queries, d_queries = _averages(model.query_scalars(scalars), states, query_span, norm)
    scores = queries @ keys.T
    table = np.zeros((2 + len(p), *scores.shape))
    table[0] = 1.0
    table[1] = scores - scores.max(axis=1, keepdims=True)  # the derivative of well-matched keys is then exactly 0
    d_scores = table[2 + model.first_lag :]
    d_scores += queries @ d_keys.swapaxes(1, 2)
    d_scores[: len(d_queries)] += d_queries @ keys.T
    d_scores *= a
    close_gradient(np.moveaxis(d_scores, 0, -1), int(scalars.argmax()))
    logits = a * scores
    return table * np.exp(logits - logits.max(axis=1, keepdims=True))


def position_table(model: ReducedModel, states: int, p: Floats, a: float, norm: bool) -> Floats:
    """`attention_table` for a query of one token, at each position 0..J, where J ≥ 1 stands for all later ones too.

    Its axes are (φ or a derivative, query, position, the J tokens before it, its token). Early positions see fewer
    lags, so their entries do not depend on the oldest tokens.
    """
    window = max(len(p) - 1, 1)
    tables = np.zeros((2 + len(p), states, window + 1, states**window, states))
    for position in range(window + 1):
        table = attention_table(model, states, p[: position + 1], a, norm, window + 1, 1)
        tables[: len(table), :, position] = table.reshape(len(table), states, -1, states)
    return tables
