"""Array types and layouts."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.integer]


def batch_last(array: Floats) -> Floats:
    """`array` with its first axis moved last and contiguous, the fast layout for stacks of small matrices."""
    return np.ascontiguousarray(np.moveaxis(array, 0, -1))
