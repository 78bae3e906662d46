"""A sweep's results as one tidy CSV: a row for each cell, a column for each setting and each single-valued result."""

import csv
import io
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from induction import files, store
from induction.sweeps.grid import Cell


def _scalars(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        if isinstance(value, Mapping):
            yield from _scalars(value, f"{prefix}{key}.")
        elif not isinstance(value, list):
            yield prefix + key, value


def _row(cell: Cell, folder: Path, failure: str | None) -> dict[str, Any]:
    if failure is not None:
        return {**cell.given, "state": "failed", "run": "", "error": failure}
    results = _scalars(store.load(folder / cell.name).summary)
    named = {f"result.{key}" if key in cell.given else key: value for key, value in results}
    return {**cell.given, "state": "done", "run": cell.name, "error": "", **named}


def _inert(value: Any) -> Any:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it."""
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) else value


def write(cells: Sequence[Cell], failures: Mapping[str, str], folder: Path) -> Path:
    """Write the table of the runs in `folder`. A result named like a setting gets the prefix `result.`."""
    rows = [_row(cell, folder, failures.get(cell.name)) for cell in cells]
    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(key for row in rows for key in row)))
    writer.writeheader()
    writer.writerows({key: _inert(value) for key, value in row.items()} for row in rows)
    files.write(folder / "results.csv", text.getvalue().encode())
    return folder / "results.csv"
