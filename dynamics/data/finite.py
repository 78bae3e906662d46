"""A prior that lists its kernels."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dynamics._support.arrays import Floats
from dynamics.data import labelling, normalising
from dynamics.data.kernels import as_stack, real_array
from dynamics.data.priors import Proposals


class FinitePrior:
    """Your own kernels, each with a weight. Averages over them are exact sums.

    Args:
        kernels: one (S^k, S) kernel or a stack (count, S^k, S), as nested lists, arrays, sparse or SymPy matrices or
            data frames, whose rows and columns are matched by name. Each row is the law of the next token, as
            probabilities, percentages or counts. A row may miss its total by its rounding.
        weights: the kernels' relative chances, (count,). They are equal by default.
        labels: the names of the S tokens, for kernels that carry none.
        order: k. With it, an array (S,) * (k + 1) is one kernel, and a table of count · S^k rows is a stack.
        smoothing: a number to add to every count.

    Attributes:
        kernels: (count, S^k, S), with rows that sum to 1. Kernels of weight 0 are left out.
        weights: (count,), positive, with sum 1.
        labels: S strings, or None.
        read_as: what the entries were: "probabilities", "rounded probabilities", "percentages" or "counts".

    Example:
        >>> FinitePrior([[[3, 1], [1, 1]], [[1, 4], [4, 1]]], weights=[3, 1]).weights
        array([0.75, 0.25])
    """

    dimension = 1

    def __init__(
        self,
        kernels: Any,
        weights: ArrayLike | None = None,
        *,
        labels: Iterable[object] | None = None,
        order: int | None = None,
        smoothing: float | None = None,
    ) -> None:
        entries, own_labels = labelling.unlabelled(kernels)
        stack, self.order = as_stack(real_array("kernels", entries), order)
        self.states = stack.shape[2]
        self.labels = labelling.chosen(own_labels, labels, self.states)
        stack, self.read_as = normalising.as_laws(stack, self.labels, smoothing)
        shares = _shares(weights, len(stack))
        self.kernels, self.weights = stack[shares > 0], shares[shares > 0]
        self.kernels.flags.writeable = self.weights.flags.writeable = False

    def __repr__(self) -> str:
        return f"FinitePrior({len(self.kernels)} kernels, states={self.states}, order={self.order})"

    def transform(self, uniforms: Floats) -> Proposals:
        """From (count, 1) numbers in (0, 1): kernels (count, S^k, S) drawn by weight, and a mask that keeps all."""
        index = np.searchsorted(np.cumsum(self.weights)[:-1], uniforms[:, 0], side="right")
        return self.kernels[index], np.ones(len(index), dtype=bool)


def _shares(weights: ArrayLike | None, count: int) -> Floats:
    given = np.ones(count) if weights is None else real_array("weights", weights)
    if given.shape != (count,):
        raise ValueError(f"weights has shape {given.shape}; give one number for each of the {count} kernels.")
    if given.min() < 0 or not given.any():
        raise ValueError("weights has a negative entry, or only zeros; give each kernel's relative chance.")
    given /= given.max()
    return given / given.sum()
