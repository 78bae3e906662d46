"""Weighted sequences in replicates."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dynamics._support.arrays import Floats, Integers


class Sample(NamedTuple):
    """Blocks of sequences, each with one or more sets of weights. Every set of every block is a replicate.

    Attributes:
        tokens: for each block, (count, T+1).
        targets: for each block, the weight of each next token, (sets, count, positions, S).
        entropy: each replicate's L*.
        size: a count that blocks seldom pass, and which does not depend on the seed.
    """

    tokens: Sequence[Integers]
    targets: Sequence[Floats]
    entropy: Floats
    size: int


def compact(tokens: Integers, states: int) -> Integers:
    """`tokens` in the smallest type that holds them."""
    return tokens.astype(np.min_scalar_type(-states), copy=False)
