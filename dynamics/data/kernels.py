"""Stacks of transition kernels, (count, S^k, S): checking them, and how much their rows differ."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dynamics._support import checks
from dynamics._support.arrays import Floats

ROW_TOLERANCE = 1e-6
"""How far a row's sum may be from 1. Single precision passes, and rows are then rescaled."""
_DUST = 2e-7
"""How far below 0 arithmetic such as 1 - .8 - .2 can leave an entry, in single precision too."""


def real_array(name: str, value: Any) -> Floats:
    """`value` as finite floats. Its entries may be exact numbers, such as fractions or SymPy's."""
    try:
        array = np.asarray(value)
        value = array.astype(float) if array.dtype == object else array
    except (TypeError, ValueError, OverflowError):
        pass  # refused below
    return checks.finite_array(name, value)


def order_of(rows: int, states: int) -> int | None:
    """The k of a kernel with rows = states^k, if there is one."""
    order = round(math.log(rows, states)) if rows >= states >= 2 else 0
    return order if order and states**order == rows else None


def as_stack(array: Floats, order: int | None = None) -> tuple[Floats, int]:
    """`array` as (count, S^k, S), with k. A stated `order` also allows one axis a token, and kernels end to end."""
    shape, states = array.shape, array.shape[-1] if array.ndim > 1 and array.size else 0
    found = order_of(shape[-2], states) if states and array.ndim <= 3 else None
    if order is not None and states >= 2:
        order = checks.integer("order", order, 1, 64)
        by_token = array.ndim <= order + 2 and shape[-order - 1 :] == (states,) * (order + 1)
        if by_token or found == order or (array.ndim == 2 and len(array) % states**order == 0):
            return array.reshape(-1, states**order, states), order
        raise ValueError(
            f"kernels has shape {shape}, which order {order} contradicts; a kernel of that order on {states} tokens "
            f"has {states**order:,} rows. Correct the order or the kernels."
        )
    if found is None:
        raise ValueError(
            f"kernels has shape {shape}; give (S^order, S) or (count, S^order, S), with S at least 2. "
            "For kernels end to end, or with an axis for each token, state the order."
        )
    return array.reshape(-1, *shape[-2:]), found


def without_dust(stack: Floats) -> Floats:
    """`stack` with 0 for entries that only arithmetic made negative. Any other negative entry is refused."""
    if (negative := stack.min(axis=2) < -_DUST).any():
        kernel, row = np.argwhere(negative)[0]
        raise ValueError(
            f"Row {row} of kernel {kernel} has a negative entry, {stack[kernel, row].min():g}; each row is the law of "
            "the next token, so give probabilities, not rates or logarithms."
        )
    return np.maximum(stack, 0)


def stochastic(kernels: ArrayLike) -> tuple[Floats, int]:
    """One kernel or a stack as a checked stack, with its order."""
    stack, order = as_stack(real_array("kernels", kernels))
    stack = without_dust(stack)
    sums = stack.sum(axis=2)
    if (bad := abs(sums - 1) > ROW_TOLERANCE).any():
        kernel, row = np.argwhere(bad)[0]
        raise ValueError(
            f"Row {row} of kernel {kernel} sums to {sums[kernel, row]:.9g}; each row is the law of the next token, "
            "so divide it by its sum (or transpose, if columns sum to 1)."
        )
    return stack / sums[..., None], order


def row_spread(kernels: Floats) -> Floats:
    """S times the root mean square distance of each kernel's rows from their mean: its largest non-degenerate γ."""
    centred = kernels - kernels.mean(axis=1, keepdims=True)
    return kernels.shape[2] * np.sqrt(np.einsum("kcs,kcs->k", centred, centred) / kernels.shape[1])
