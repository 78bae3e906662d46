"""The reduced models. Layer 2's keys are always layer 1's output; the models differ in the query."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from dynamics._support.arrays import Floats

Scores = tuple[Floats, Floats, Callable[[Floats, Floats], tuple[Floats, Floats]]]


def normalise(vectors: Floats, axis: int, norm: bool) -> tuple[Floats, Callable[[Floats], Floats]]:
    """`vectors`, of unit length along `axis` (counted from the end) if `norm`, and its symmetric Jacobian as a map."""
    if not norm:
        return vectors, lambda change: change
    subscripts = {-1: "...s,...s->...", -2: "...sn,...sn->...n"}[axis]

    def dot(left: Floats, right: Floats) -> Floats:
        return np.expand_dims(np.einsum(subscripts, left, right), axis)

    scale = 1 / np.sqrt(dot(vectors, vectors))
    units = vectors * scale

    def jacobian(change: Floats) -> Floats:
        result = units * dot(change, units)
        np.subtract(change, result, out=result)
        result *= scale
        return result

    return units, jacobian


class ReducedModel(Protocol):
    """Layer 1 averages tokens with the scalars p[first_lag:] into y_n = Σ_i w_{first_lag+i} e_{x_{n-i}}.

    The key of position n is y_{n-first_lag}, so the positions before `first_lag` have none and are left out.
    """

    first_lag: int

    def query_scalars(self, p: Floats) -> Floats:
        """Scalars whose softmax averages the last tokens, newest first, into the query; given p[first_lag:]."""

    def scores(self, averages: Floats, last: Floats, norm: bool) -> Scores:
        """From y_0..y_{T-1}, (..., S, T), and y_T for each x_T, (..., x_T, S).

        Returns:
            The scores of positions first_lag..T-1, (..., x_T, n); those of position T, (..., x_T); and their pullback.
        """


class FirstOrderModel:
    """The paper's model: the query is e_{x_T}, so z_n = v_n[x_T], divided by ‖v_n‖ under the norm."""

    first_lag = 0

    def query_scalars(self, p: Floats) -> Floats:
        return p[:1]

    def scores(self, averages: Floats, last: Floats, norm: bool) -> Scores:
        keys, through_keys = normalise(averages, -2, norm)
        own, through_own = normalise(last, -1, norm)

        def pullback(d_scores: Floats, d_own: Floats) -> tuple[Floats, Floats]:
            return through_keys(d_scores), through_own(d_own[..., None] * np.eye(d_own.shape[-1]))

        return keys, np.einsum("...ss->...s", own), pullback


class HigherOrderModel:
    """Lag 0 is masked and the query is the next key: z_n = ⟨v_n, v_{T+1}⟩, a cosine under the norm."""

    first_lag = 1

    def query_scalars(self, p: Floats) -> Floats:
        return p

    def scores(self, averages: Floats, last: Floats, norm: bool) -> Scores:
        keys, through_keys = normalise(averages, -2, norm)
        queries, through_queries = normalise(last, -1, norm)
        scores = queries @ keys

        def pullback(d_scores: Floats, d_own: Floats) -> tuple[Floats, Floats]:
            change = np.concatenate([d_scores, d_own[..., None]], axis=-1)
            return through_keys(queries.swapaxes(-1, -2) @ change), through_queries(change @ keys.swapaxes(-1, -2))

        return scores[..., :-1], scores[..., -1], pullback
