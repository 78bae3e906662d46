"""Causal graphs, in which each token follows one earlier token, its parent, or is a root."""

import numpy as np
from numpy.typing import ArrayLike

from dynamics._support import checks
from dynamics._support.arrays import Floats, Integers


def checked_parents(parents: ArrayLike) -> tuple[int, ...]:
    """`parents`, whose entry i must be a position before i, or -1 for a root."""
    array = checks.finite_array("parents", parents)
    if array.ndim != 1 or not array.size:
        raise ValueError(f"parents has shape {array.shape}; give one entry for each of positions 0..T-1.")
    if (bad := (array != np.floor(array)) | (array < -1) | (array >= np.arange(len(array)))).any():
        index = int(bad.argmax())
        raise ValueError(f"parents[{index}] is {array[index]:g}; give an earlier position, or -1 for a root.")
    return tuple(array.astype(int).tolist())


def sample_graphs(
    kernels: Floats, roots: Floats, parents: tuple[int, ...], group: int, rng: np.random.Generator
) -> Integers:
    """`group` sequences from each kernel, (count, group, T). `roots`, (count, S), is the law of a root."""
    thresholds = np.concatenate([kernels, roots[:, None]], axis=1).cumsum(axis=2)[..., :-1]
    each, tokens = np.arange(len(kernels))[:, None], np.empty((len(kernels), group, len(parents)), dtype=np.int32)
    for position, parent in enumerate(parents):
        rows = thresholds[:, -1:] if parent < 0 else thresholds[each, tokens[..., parent]]
        tokens[..., position] = (rng.random((len(kernels), group, 1)) >= rows).sum(axis=2)
    return tokens
