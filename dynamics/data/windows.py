"""Windows of tokens as base-S numbers, with the oldest token most significant."""

import numpy as np

from dynamics._support.arrays import Integers


def _places(states: int, span: int) -> Integers:
    return states ** np.arange(span - 1, -1, -1)


def number(tokens: Integers, states: int) -> Integers:
    """The number of each window along the last axis of `tokens`."""
    return tokens @ _places(states, tokens.shape[-1])


def tokens(numbers: Integers, states: int, span: int) -> Integers:
    """The `span` tokens of each of `numbers`, along a new last axis."""
    return numbers[..., None] // _places(states, span) % states


def every(states: int, span: int) -> Integers:
    """Every window in the order of its number: (S^span, span)."""
    return tokens(np.arange(states**span), states, span)


def following(numbers: Integers, states: int, count: int) -> Integers:
    """The window that each next token makes of each of `numbers`, along a new last axis. There are `count` windows."""
    return (numbers[..., None] * states + np.arange(states)) % count


def contexts(sequences: Integers, states: int, order: int) -> Integers:
    """The number of the `order` tokens that end at each position, or -1 where there are fewer."""
    numbers = np.zeros(sequences.shape, dtype=np.intp)
    for lag in range(min(order, sequences.shape[-1])):
        numbers[..., lag:] += sequences[..., : sequences.shape[-1] - lag].astype(np.intp) * states**lag
    numbers[..., : max(order - 1, 0)] = -1
    return numbers
