"""Averages over drawn kernels, in chunks, with control variates."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from dynamics._support import parallel
from dynamics._support.arrays import Floats, Integers
from dynamics.data.draws import Chunk, Draws

_FOLDS = 5
_KERNELS_PER_FEATURE = 3
_RIDGE = 1e-7


class Value(NamedTuple):
    """An estimate.

    Attributes:
        value: a float or an array.
        stderr: its standard error, of the same shape; 0 where the value is exact.
    """

    value: Any
    stderr: Any


class Control(NamedTuple):
    """Cheap `features` of kernels, (count, features), with an estimate of their mean for each replicate."""

    features: Callable[[Floats], Floats]
    means: Floats

    @classmethod
    def empty(cls, replicates: int) -> "Control":
        """A control with no features of the kernels."""
        return cls(lambda kernels: np.empty((kernels.shape[2], 0)), np.empty((replicates, 0)))

    def with_noise(self, count: int) -> "Control":
        """The same, with the first `count` columns of the values as further features, of mean 0."""
        return Control(self.features, np.pad(self.means, ((0, 0), (0, count))))


def summarise(replicates: Floats) -> Value:
    """The mean of independent `replicates` along the first axis, with its standard error."""
    count, mean = len(replicates), replicates.mean(axis=0)
    error = replicates.std(axis=0, ddof=1) / np.sqrt(count) if count > 1 else np.zeros_like(mean)
    return Value(mean, error) if mean.ndim else Value(float(mean), float(error))


def added(first: Floats, second: Floats) -> Floats:
    """Replicates of the sum of two independent estimates, from theirs, of which there may be different numbers."""
    fewer, more = sorted((first, second), key=len)
    mean, total = fewer.mean(axis=0), more + fewer.mean(axis=0)
    if (count := len(fewer)) > 1:
        total[:count] += (fewer - mean) * np.sqrt(len(more) * (len(more) - 1) / (count * (count - 1)))
    return total


def coefficients(moments: Floats, count: int) -> Floats:
    """Least-squares coefficients of the values on `count` features, from the sums (1, x)ᵀ(1, x, y)."""
    kernels = moments[0, 0]
    if kernels < _KERNELS_PER_FEATURE * count:
        return np.zeros((count, moments.shape[1] - 1 - count))
    centred = moments[1:, 1:] - np.outer(moments[1:, 0], moments[0, 1:]) / kernels
    squares = np.diagonal(moments)[1:]
    varies = np.diagonal(centred) > np.maximum(1e-12 * squares, 1e-26 * kernels)
    scale = (varies / np.sqrt(np.where(varies, squares, 1.0)))[:, None]
    inverse = np.linalg.inv(scale * centred[:, :count] * scale.T + _RIDGE * np.eye(count))
    return (scale * inverse * scale.T) @ centred[:, count:]


def replicate_means(
    draws: Draws, values: Callable[[Floats, int], Floats], chunk: int, control: Control | None = None
) -> Floats:
    """Each replicate's mean of `values`, (replicates, columns).

    With a control, each mean is corrected by a regression on its features. The replicates form a ring of five folds,
    and each takes its coefficients from the next two. So the correction has mean exactly 0, and since no two folds
    use each other, the replicates stay uncorrelated and their spread stays an honest error.

    Args:
        values: from kernels (contexts, S, count) and the number of the chunk to rows (count, columns).
        chunk: the most kernels in one call.
    """
    centre = control.means.mean(axis=0) if control else np.empty(0)
    count = len(centre)

    def work(task: tuple[int, Chunk]) -> tuple[Integers, Floats, dict[int, Floats]] | None:
        kernels, labels, weights = task[1]()
        if not len(labels):
            return None
        with np.errstate(all="ignore"):  # callers check the result
            features = [control.features(kernels)] if control else []
            rows = np.column_stack([np.ones(len(labels)), *features, values(kernels, task[0])])
            rows[:, 1 : 1 + count] -= centre
            rows *= weights[:, None]
            folds = {fold: rows[labels % _FOLDS == fold] for fold in np.unique(labels % _FOLDS)} if control else {}
            starts = np.flatnonzero(np.diff(labels, prepend=-1))
            products = {fold: part[:, : 1 + count].T @ part for fold, part in folds.items()}
            return labels[starts], np.add.reduceat(rows, starts), products

    sums = moments = np.empty(0)
    for labels, totals, products in filter(None, parallel.ordered_map(work, enumerate(draws.chunks(chunk)))):
        if not sums.size:
            sums = np.zeros((draws.replicates, totals.shape[1]))
            moments = np.zeros((_FOLDS if control else 0, 1 + count, totals.shape[1]))
        sums[labels] += totals
        for fold, product in products.items():
            moments[fold] += product
    sums /= sums[:, :1].copy()
    means = sums[:, 1 + count :]
    if control and np.isfinite(moments).all():
        offsets = sums[:, 1 : 1 + count] - (control.means - centre)
        for fold in range(_FOLDS):
            others = moments[(fold + 1) % _FOLDS] + moments[(fold + 2) % _FOLDS]
            means[fold::_FOLDS] -= offsets[fold::_FOLDS] @ coefficients(others, count)
    return means
