"""Stacks of transition kernels, (count, S^k, S): checking them, and how much their rows differ."""

import math

import numpy as np
from numpy.typing import ArrayLike

from dynamics._support import checks
from dynamics._support.arrays import Floats

ROW_TOLERANCE = 1e-6
"""How far a row's sum may be from 1. Single precision passes, and rows are then rescaled."""


def stochastic(kernels: ArrayLike) -> tuple[Floats, int]:
    """One kernel or a stack as a checked stack, with its order."""
    stack = checks.finite_array("kernels", kernels)
    shape = stack.shape
    stack = stack[None] if stack.ndim == 2 else stack
    sized = stack.ndim == 3 and stack.size > 0 and stack.shape[2] >= 2
    order = round(math.log(stack.shape[1], stack.shape[2])) if sized else 0
    if order < 1 or stack.shape[2] ** order != stack.shape[1]:
        raise ValueError(f"kernels has shape {shape}; give (S^order, S) or (count, S^order, S), with S at least 2.")
    sums = stack.sum(axis=2)
    for bad, fault in ((stack.min(axis=2) < 0, "has a negative entry"), (abs(sums - 1) > ROW_TOLERANCE, "sums to {}")):
        if bad.any():
            kernel, row = np.argwhere(bad)[0]
            raise ValueError(
                f"Row {row} of kernel {kernel} {fault.format(f'{sums[kernel, row]:.9g}')}; each row is the law of the "
                "next token, so make it non-negative and divide it by its sum (or transpose, if columns sum to 1)."
            )
    return stack / sums[..., None], order


def row_spread(kernels: Floats) -> Floats:
    """S times the root mean square distance of each kernel's rows from their mean: its largest non-degenerate γ."""
    centred = kernels - kernels.mean(axis=1, keepdims=True)
    return kernels.shape[2] * np.sqrt(np.einsum("kcs,kcs->k", centred, centred) / kernels.shape[1])
