"""Layer 2's scores from layer 1's output, and their derivatives."""

from collections.abc import Callable

import numpy as np

from dynamics._support.arrays import Floats
from dynamics.engines.task import Task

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


def softmax(scalars: Floats) -> Floats:
    """Of a vector. SciPy's takes several times as long on the short ones of a solver's inner loop."""
    weights = np.exp(scalars - scalars.max())
    return weights / weights.sum()


def unnormed(task: Task) -> bool:
    """Whether the task is stage 1's: the first-order model without the norm, on a first-order chain."""
    model, problem = task.reduced, task.problem
    return model is not None and not model.norm and model.order == problem.order == 1 and problem.parents is None


def last_token(averages: Floats, last: Floats, norm: bool) -> Scores:
    """At order 1 the query is e_{x_T}, so z_n = v_n[x_T], divided by ‖v_n‖ under the norm.

    Args:
        averages: layer 1's outputs at positions 0..T-1, (..., S, T).
        last: its output at T for each x_T, (..., x_T, S).

    Returns:
        The scores of the earlier positions that have a key, (..., x_T, n); those of T, (..., x_T); and their pullback.
    """
    keys, through_keys = normalise(averages, -2, norm)
    own, through_own = normalise(last, -1, norm)

    def pullback(d_scores: Floats, d_own: Floats) -> tuple[Floats, Floats]:
        return through_keys(d_scores), through_own(d_own[..., None] * np.eye(d_own.shape[-1]))

    return keys, np.einsum("...ss->...s", own), pullback


def next_key(averages: Floats, last: Floats, norm: bool) -> Scores:
    """As `last_token`, above order 1: position n's key is the average that ends at n-1, and the query ends at T."""
    keys, through_keys = normalise(averages, -2, norm)
    queries, through_queries = normalise(last, -1, norm)
    scores = queries @ keys

    def pullback(d_scores: Floats, d_own: Floats) -> tuple[Floats, Floats]:
        change = np.concatenate([d_scores, d_own[..., None]], axis=-1)
        return through_keys(queries.swapaxes(-1, -2) @ change), through_queries(change @ keys.swapaxes(-1, -2))

    return scores[..., :-1], scores[..., -1], pullback
