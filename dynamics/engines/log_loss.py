"""The log loss of attention weights summed by token, for the engines that do not go through autodiff."""

import numpy as np

from dynamics._support.arrays import Floats


def cross_entropy(sums: Floats, joint: Floats, eps: float, axis: int) -> tuple[Floats, Floats]:
    """-joint·log(f + ε) for f = `sums` normalised along `axis`: the terms, and their sum's derivative in `sums`.

    An outcome of zero probability costs nothing, even where f + ε = 0. Where all sums are 0, so is f.
    """
    total = sums.sum(axis=axis, keepdims=True)
    total[total == 0] = 1.0
    law = sums / total
    smoothed = np.where(joint > 0, law + eps, 1.0) if eps == 0 else law + eps
    ratio = joint / smoothed
    return -joint * np.log(smoothed), ((ratio * law).sum(axis=axis, keepdims=True) - ratio) / total


def rows(entropy: Floats, loss: Floats, gradient: Floats) -> Floats:
    """The columns that engines average: L, L - L* and the gradient. A row has its own L*, which cancels noise."""
    return np.column_stack([loss, loss - entropy, gradient])
