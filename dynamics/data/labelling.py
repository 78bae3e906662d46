"""Kernels in other libraries' containers, with rows and columns matched by name."""

import itertools
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from dynamics._support.arrays import Floats
from dynamics.data.kernels import order_of

Labels = tuple[str, ...]

_JOINS = (" ", "", ",", ", ", "-", "_", "|", "/", ".", ":", ">", "->")
"""What may stand between the tokens of a context's name."""
_TOTALS = {"total", "totals", "grand total", "row total", "all", "sum"}


def _loose(label: str) -> str:
    """`label` without case, outer spaces, or the marks that R and pandas put on a number: V1, X1, [1,], [,1], 1.0."""
    number = re.fullmatch(r"(?:[vx]|\[,?)?(\d+)(?:\.0|,?\])?", text := label.strip().casefold())
    return number[1] if number else text


def _names(axis: Iterable[object]) -> Labels:
    return tuple(" ".join(map(str, name)) if isinstance(name, tuple) else str(name) for name in axis)


def is_numbering(names: Sequence[str]) -> bool:
    """Whether `names` only count, from 0 or from 1."""
    loose = [*map(_loose, names)]
    return any(loose == [str(first + index) for index in range(len(names))] for first in (0, 1))


def _places(names: Labels, tokens: Labels, order: int = 1) -> list[int] | None:
    """Where each context of `tokens` stands in `names`, if each does so once and nothing else does."""
    keys: tuple[Callable[[str], str], ...] = (str, _loose)
    for key, join in itertools.product(keys, _JOINS):
        place = {key(name): index for index, name in enumerate(names)}
        found = [place.get(key(join.join(context)), -1) for context in itertools.product(tokens, repeat=order)]
        if sorted(found) == list(range(len(names))):
            return found
    return None


def _mismatch(rows: Labels, columns: Labels) -> ValueError:
    repeated = [name for axis in (columns, rows) for name in axis if axis.count(name) > 1]
    only_rows, only_columns = (
        [name for name in axis if _loose(name) not in {*map(_loose, other)}]
        for axis, other in ((rows, columns), (columns, rows))
    )
    if repeated:
        cause = f"{repeated[0]!r} stands twice; give each state one row and one column"
    elif only_columns and not only_rows:
        cause = (
            f"state {only_columns[0]!r} was never left, so it has no row; drop its column, "
            "or give it a row of zero counts and use smoothing"
        )
    elif only_rows and not only_columns:
        cause = f"state {only_rows[0]!r} has a row and no column; drop the row, or give it a column of zeros"
    else:
        cause = (
            f"only the rows have {only_rows[:4]}, and only the columns {only_columns[:4]}; spell them alike. "
            "Above order 1, give a row to every context, named by its tokens from the oldest"
        )
    return ValueError(f"The labels do not match: {cause}.")


def _without_totals(values: Floats, names: Labels) -> tuple[Floats, Labels]:
    """`values` without a last row that is called a total, and is one."""
    total = len(names) > 2 and _loose(names[-1]) in _TOTALS and np.allclose(values[:-1].sum(0), values[-1], rtol=0.02)
    return (values[:-1], names[:-1]) if total else (values, names)


def _from_frame(frame: Any) -> tuple[Floats, Labels | None]:
    """One kernel. Its tokens are in the order of its rows, or above order 1, of its columns."""
    try:
        values = frame.astype(float).to_numpy()
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"The frame has an entry that is no number ({error}); if a column names the rows, make it the index."
        ) from error
    values, rows = _without_totals(values, _names(frame.index))
    values, columns = _without_totals(values.T, _names(frame.columns))
    values, order = values.T, order_of(len(rows), len(columns))
    if order == 1 and (places := _places(columns, rows)):
        return values[:, places], None if is_numbering(rows) else rows
    if order and order > 1 and (places := _places(rows, columns, order)):
        return values[places], None if is_numbering(columns) else columns
    apart = not {*map(_loose, rows)} & {*map(_loose, columns)} or (is_numbering(rows) and is_numbering(columns))
    if is_numbering(rows) and (apart or len(rows) > len(columns)):
        return values, None if is_numbering(columns) else columns
    if is_numbering(columns) and apart and order == 1:
        return values, rows
    raise _mismatch(rows, columns)


def _reordered(values: Floats, labels: Labels | None, wanted: Labels | None) -> Floats:
    """One kernel with its tokens in the order of another's."""
    if labels == wanted:
        return values
    states = values.shape[1]
    choices = [[names] if names else [_names(range(n, n + states)) for n in (0, 1)] for names in (labels, wanted)]
    places = next(filter(None, itertools.starmap(_places, itertools.product(*choices))), None)
    if not places or not (order := order_of(*values.shape)):
        raise ValueError(f"The kernels' labels do not match: {wanted} and {labels}; give them all the same states.")
    return values.reshape((states,) * (order + 1))[np.ix_(*[places] * (order + 1))].reshape(values.shape)


def _is_frame(value: Any) -> bool:
    return hasattr(value, "columns") and hasattr(value, "index")


def unlabelled(kernels: Any) -> tuple[Any, Labels | None]:
    """`kernels` as something for `numpy.asarray`, and the tokens' names if its data frames have any."""
    if _is_frame(kernels):
        return _from_frame(kernels)
    if hasattr(kernels, "toarray"):
        return kernels.toarray(), None
    if not isinstance(kernels, list | tuple):
        return kernels, None
    parts = [
        unlabelled(kernel) if _is_frame(kernel) or hasattr(kernel, "toarray") else (kernel, None) for kernel in kernels
    ]
    wanted = next((labels for _, labels in parts if labels), None)
    aligned = (
        _reordered(*part, wanted) if _is_frame(kernel) else part[0] for kernel, part in zip(kernels, parts, strict=True)
    )
    return list(aligned), wanted


def chosen(own: Labels | None, given: Iterable[object] | None, states: int) -> Labels | None:
    """The checked names of the tokens: the kernels' `own`, or those `given`."""
    labels = own if given is None else _names(given)
    if own not in (None, labels):
        raise ValueError(f"The kernels carry the labels {own}; drop `labels`, or rename the frames' rows and columns.")
    if labels is not None and not len(labels) == len(set(labels)) == states:
        raise ValueError(f"The labels are {labels}; give {states} different ones, one for each token.")
    return labels
