"""Summaries of parameters in NumPy, for histories and reports."""

import numpy as np
from numpy.typing import ArrayLike

from dynamics._support.arrays import Floats


def softmax(logits: ArrayLike) -> Floats:
    """Along the last axis."""
    weights = np.exp(logits - np.max(logits, axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


def diagonal_lead(matrix: Floats) -> float:
    """The mean of a square matrix's diagonal less the mean of its other entries."""
    return float((np.trace(matrix) - np.sum(matrix) / len(matrix)) / (len(matrix) - 1))
