"""Counting the transitions in token sequences."""

import numpy as np

from dynamics._support.arrays import Floats, Integers
from dynamics._support.compiling import compiled


@compiled
def _count(tokens: Integers, order: int, counts: Floats) -> None:
    _, rows, states = counts.shape
    for chain in range(len(tokens)):
        context = 0
        for position in range(tokens.shape[1]):
            token = tokens[chain, position]
            if position >= order:
                counts[chain, context, token] += 1
            context = token if rows == states else (context * states + token) % rows


def transition_counts(tokens: Integers, states: int, order: int) -> Floats:
    """How often each token follows each context in `tokens`, (..., n), with shape (..., S^k, S)."""
    counts = np.zeros((*tokens.shape[:-1], states**order, states))
    _count(np.ascontiguousarray(tokens).reshape(-1, tokens.shape[-1]), order, counts.reshape(-1, *counts.shape[-2:]))
    return counts
