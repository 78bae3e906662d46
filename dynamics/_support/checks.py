"""Argument checks. Each returns the clean value, or raises a ValueError that names the cause and the remedy."""

import math
from numbers import Integral, Real
from typing import Any, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray


def _scalar(value: Any) -> Any:
    """The number in a NumPy or JAX array with no axes; anything else as it is."""
    return value.item() if getattr(value, "shape", None) == () else value


def integer(name: str, value: Any, low: int, high: float = math.inf) -> int:
    """`value` as an int in [low, high]. A whole float such as 1e6 counts."""
    value = _scalar(value)
    whole = isinstance(value, Integral) or (isinstance(value, float) and value.is_integer())
    if isinstance(value, bool) or not whole or not low <= value <= high:
        allowed = f"of at least {low:,}" if high == math.inf else f"from {low:,} to {int(high):,}"
        raise ValueError(f"{name} is {value!r}; give a whole number {allowed}.")
    return int(value)


def whole_fields(instance: object, **ranges: tuple[int, float]) -> None:
    """Check the named fields of a frozen dataclass as integers in their ranges, and store them as ints."""
    for name, (low, high) in ranges.items():
        object.__setattr__(instance, name, integer(name, getattr(instance, name), low, high))


def real(name: str, value: Any, above: float = -math.inf, below: float = math.inf) -> float:
    """`value` as a finite float strictly between `above` and `below`."""
    value = _scalar(value)
    if isinstance(value, bool) or not isinstance(value, Real) or not above < float(value) < below:
        limits = [f" {word} {limit:g}" for word, limit in (("above", above), ("below", below)) if math.isfinite(limit)]
        raise ValueError(f"{name} is {value!r}; give a finite number{' and'.join(limits)}.")
    return float(value)


def choice(name: str, value: Any, allowed: Any) -> str:
    """`value`, which must be one of `allowed`: some strings, or a `Literal` of them."""
    allowed = get_args(allowed) or allowed
    if not isinstance(value, str) or value not in allowed:
        raise ValueError(f"{name} is {value!r}; choose one of {', '.join(allowed)}.")
    return value


def finite_array(name: str, value: ArrayLike, minus_infinity: float | None = None) -> NDArray[np.float64]:
    """A float64 copy of `value`, a rectangular array of finite reals. If given, `minus_infinity` replaces -inf."""
    try:
        array = np.asarray(value).astype(np.float64, casting="same_kind")
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} is not a rectangular array of real numbers; check its entries and rows.") from error
    if minus_infinity is not None:
        array[array == -np.inf] = minus_infinity
    if not np.isfinite(array).all():
        index = np.argwhere(~np.isfinite(array))[0].tolist()
        raise ValueError(f"{name}{index} is {array[tuple(index)]}; every entry must be finite.")
    return array


def tokens(value: ArrayLike, states: int) -> NDArray[np.intp]:
    """`value` as integer tokens in 0..states-1, with positions along the last axis."""
    array = finite_array("tokens", value)
    if array.ndim == 0 or array.size == 0:
        raise ValueError("tokens is empty or a single number; give a sequence of at least one token.")
    bad = (array != np.floor(array)) | (array < 0) | (array >= states)
    if bad.any():
        raise ValueError(f"tokens holds {array[bad][0]:g}; give whole numbers from 0 to {states - 1}.")
    return array.astype(np.intp)
