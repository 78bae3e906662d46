"""Reading the user's own kernels."""

import json
from pathlib import Path
from typing import Any

import numpy as np

import dynamics
from induction import files

_FIELDS = ("kernels", "weights", "labels")
_WORKBOOKS = (".xlsx", ".xls", ".ods", ".rds", ".rdata", ".mat", ".parquet", ".pkl")


def _named(entries: dict[str, Any]) -> dict[str, Any]:
    """The arguments of `FinitePrior` in an `.npz` file or a JSON object."""
    if "prior_kernels" in entries:  # a stored run
        return {name: entries[f"prior_{name}"] for name in _FIELDS if f"prior_{name}" in entries}
    known = {name: entries[name] for name in _FIELDS if name in entries}
    others = {name: value for name, value in entries.items() if name not in known}
    if "kernels" in known and not others:
        return known
    if "kernels" not in known and len(others) == 1:
        return {**known, "kernels": others.popitem()[1]}
    if "kernels" not in known and others and list(others) == [f"arr_{index}" for index in range(len(others))]:
        return {**known, "kernels": list(others.values())}
    raise ValueError(f"It holds {list(entries)}; keep only `kernels` and, if you have them, `weights` and `labels`.")


def _tables(text: str, order: int | None) -> Any:
    """The kernels in a text file: one data frame, or a list of them."""
    from induction import text_tables

    kernels = []
    for frame in text_tables.read(text):
        states, contexts = frame.shape[1], frame.index.nunique()
        if len(frame) > contexts >= states and not len(frame) % contexts:  # the rows' names start again
            kernels += [frame.iloc[low : low + contexts] for low in range(0, len(frame), contexts)]
            continue
        spacing = np.diff(frame.attrs["lines"])
        blocks = [index + 1 for index, step in enumerate(spacing) if step > spacing[0]]
        if (
            order is None
            and frame.index.dtype.kind == "i"
            and blocks
            and blocks == [*range(states, len(frame), states)]
        ):
            raise ValueError(
                f"It has {len(frame) // states} square blocks, which may be as many kernels or one of a higher order; "
                "state the order, such as --order 1."
            )
        kernels.append(frame)
    return kernels[0] if len(kernels) == 1 else kernels


def _content(path: Path) -> Any:
    """An array, nested lists, named entries or text."""
    content: Any
    suffix = path.suffix.lower()
    if suffix in _WORKBOOKS:
        raise ValueError(f"{path}: {suffix} files are not read; save the table as CSV.")
    try:
        if suffix == ".npy":
            with path.open("rb") as file:
                content = np.lib.format.read_array(file, allow_pickle=False)
        elif suffix == ".npz":
            content = files.read_arrays(path)
            if {"format", "shape", "data"} <= content.keys():
                from scipy import sparse

                content = sparse.load_npz(path)
        else:
            content = json.loads(path.read_bytes()) if suffix == ".json" else path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise ValueError(f"Cannot read {path} ({error}); save it as UTF-8 text, such as CSV UTF-8.") from error
    except files.UNREADABLE as error:
        raise ValueError(f"Cannot read {path} ({error}); give a table or an array of numbers.") from error
    return content


def read_kernels(path: str | Path, order: int | None = None, smoothing: float | None = None) -> "dynamics.FinitePrior":
    """The kernels in a file, as `--kernels` reads them.

    Args:
        path: an `.npy`, `.npz` or `.json` file. Any other is read as a table: CSV, TSV or text with spaces.
        order: the Markov order k, where the shape leaves it open.
        smoothing: a number to add to every count.

    Returns:
        The prior, with `kernels` (count, S^k, S), `weights`, `labels` and `read_as`.

    Raises:
        ValueError: with the cause, if the file is unreadable or could mean two things.
    """
    content = _content(Path(path))
    try:
        if isinstance(content, str):
            content = _tables(content, order)
        arguments = _named(content) if type(content) is dict else {"kernels": content}
        return dynamics.FinitePrior(**arguments, order=order, smoothing=smoothing)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error
