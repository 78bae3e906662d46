"""From counts, percentages or rounded probabilities to rows that sum to 1."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

from dynamics._support import checks
from dynamics._support.arrays import Floats
from dynamics.data.kernels import ROW_TOLERANCE, order_of, without_dust

Entries = Literal["probabilities", "rounded probabilities", "percentages", "counts"]

_DIGITS = range(8, 1, -1)
"""Probabilities are taken to have two digits at least: 0.5 and 0.6 are a mistake, not a rounded law."""
_MOST_ROUNDING = 0.05


def _rounding(rows: Floats) -> Floats:
    """The most that each row's sum can have moved, if it was rounded to some decimals or significant digits."""
    magnitude = 10 ** np.floor(np.log10(np.where(rows > 0, rows, 1e-30)) + 1)
    allowed = np.full(rows.shape[:-1], ROW_TOLERANCE)
    for digits in _DIGITS:
        for unit in (np.full_like(rows, 10.0**-digits), magnitude * 10.0**-digits):
            fits = np.isclose(np.rint(rows / unit) * unit, rows, rtol=2e-7, atol=0).all(axis=-1)
            allowed = np.maximum(allowed, fits * unit.sum(axis=-1) / 2)
    return np.minimum(allowed, _MOST_ROUNDING) + 2e-7


def _sum_to_one(rows: Floats, rounded: bool) -> NDArray[np.bool_]:
    return abs(rows.sum(axis=-1) - 1) <= (_rounding(rows) if rounded else ROW_TOLERANCE)


def _refuse_transposed(stack: Floats) -> None:
    """Refuse a kernel whose columns are laws, and more closely so than its rows."""
    if stack.shape[1] != stack.shape[2]:
        return
    for total in (1, 100):
        unsettled = np.ones(len(stack), dtype=bool)
        for rounded in (False, True):
            unsettled &= ~_sum_to_one(stack / total, rounded).all(axis=1)
            by_columns = unsettled & _sum_to_one(stack.swapaxes(1, 2) / total, rounded).all(axis=1)
            chance = total == 100 and rounded and (stack == np.rint(stack)).all()  # counts may come near 100
            if by_columns.any() and not chance:
                raise ValueError(
                    f"The columns of kernel {by_columns.argmax()} sum to {total} and its rows do not, so it looks "
                    "transposed; transpose it, so that each row is the law of the next token."
                )


def _refuse_totals(counts: Floats) -> None:
    """Refuse a last row and column that are the sums of the others."""
    inner_rows, inner_columns = counts[:, :-1].sum(axis=1), counts[..., :-1].sum(axis=2)
    if counts.shape[2] > 2 and (inner_rows == counts[:, -1]).all() and (inner_columns == counts[..., -1]).all():
        raise ValueError(
            "The last row and column are the sums of the others, so they look like totals; remove them, "
            "or if they are a state's, divide each row by its sum."
        )


def _context(row: int, shape: tuple[int, ...], labels: tuple[str, ...] | None) -> str:
    order = order_of(*shape[1:]) or 1
    tokens = np.unravel_index(row, (shape[2],) * order)
    return ("state " if order == 1 else "context ") + " ".join(labels[t] if labels else str(t) for t in tokens)


def as_laws(stack: Floats, labels: tuple[str, ...] | None, smoothing: float | None) -> tuple[Floats, Entries]:
    """`stack`, (count, S^k, S), with each row divided by its sum, and what its entries were.

    Raises:
        ValueError: if they are not all probabilities, all percentages or all counts, or a row is empty.
    """
    stack = without_dust(stack)
    if not smoothing and _sum_to_one(stack, rounded=False).all():
        return stack / stack.sum(axis=2, keepdims=True), "probabilities"
    _refuse_transposed(stack)
    whole = bool((stack == np.rint(stack)).all())
    if whole:
        _refuse_totals(stack)
    if smoothing:
        if not whole:
            raise ValueError("smoothing is added to counts, and these are not whole numbers; give counts, or drop it.")
        stack = stack + checks.real("smoothing", smoothing, above=0)
    if (empty := ~stack.any(axis=2)).any():
        kernel, row = np.argwhere(empty)[0]
        raise ValueError(
            f"In kernel {kernel}, {_context(row, stack.shape, labels)} was never left, so it has no row; drop it, "
            "or give counts with smoothing, such as --smoothing 1, which adds 1 to each."
        )
    sums = stack.sum(axis=2, keepdims=True)
    if whole:
        return stack / sums, "counts"
    total = 100 if np.median(sums) > 10 else 1
    if not (near := _sum_to_one(stack / total, rounded=True)).all():
        kernel, row = np.argwhere(~near)[0]
        raise ValueError(
            f"Row {row} of kernel {kernel} sums to {sums[kernel, row, 0]:.9g}, further from {total} than rounding "
            f"explains; correct the entries of {_context(row, stack.shape, labels)}, or divide each row by its sum."
        )
    return stack / sums, "percentages" if total == 100 else "rounded probabilities"
