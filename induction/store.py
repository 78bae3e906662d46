"""Stored runs: a folder with `run.json`, `arrays.npz` and the run's figures, which appears whole or not at all."""

import itertools
import json
import math
import platform
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from induction import files, stamps

FORMAT_VERSION = 1
MANIFEST = "run.json"
ARRAYS = "arrays.npz"
SHIPPED = Path(__file__).parent / "results"
"""The stored runs of slow studies, which come with the package."""
LIBRARIES = ("induction-dynamics", "numpy", "scipy", "numba", "jax", "optax", "sympy", "matplotlib")


def _versions() -> dict[str, str]:
    return {"python": platform.python_version(), **{name: version(name) for name in LIBRARIES}, "code": stamps.code()}


@dataclass(frozen=True)
class Record:
    """One finished run.

    Attributes:
        kind: the command or study that made it.
        settings: its resolved settings, the seed among them.
        summary: its results as plain values; this is what `--json` prints.
        arrays: everything else that its figures need.
        figures: the modules of `paper_figs` that draw it.
        versions: the libraries that computed it, and under `code` a digest of this package's source.
    """

    kind: str
    settings: dict[str, Any]
    summary: dict[str, Any]
    arrays: dict[str, Any] = field(default_factory=dict)
    figures: tuple[str, ...] = ()
    versions: dict[str, str] = field(default_factory=_versions)

    @property
    def data(self) -> dict[str, Any]:
        """Settings, summary and arrays in one mapping: the input of a figure."""
        return {**plain(self.settings), **plain(self.summary), **self.arrays}


def plain(value: Any) -> Any:
    """`value` in strict JSON's types. Infinity becomes the string "inf" and NaN becomes None."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist() if value.dtype.kind == "f" and np.isfinite(value).all() else plain(value.tolist())
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return str(value) if isinstance(value, Path) else value


def _free_name(out: Path, stem: str) -> Path:
    """The first of `stem-001`, `stem-002`, ... that does not exist in `out`."""
    return next(path for n in itertools.count(1) if not (path := out / f"{stem}-{n:03d}").exists())


def save_as(record: Record, folder: Path) -> None:
    """Store `record` as `folder`. Raises FileExistsError, and changes nothing, if a run is already there."""
    manifest = {
        "format_version": FORMAT_VERSION,
        "kind": record.kind,
        "settings": record.settings,
        "versions": record.versions,
        "summary": record.summary,
        "figures": record.figures,
    }
    with files.scratch(folder) as path:
        path.mkdir(parents=True)
        files.write_arrays(path / ARRAYS, record.arrays)
        files.write(path / MANIFEST, (json.dumps(plain(manifest), indent=1, allow_nan=False) + "\n").encode())
        try:
            path.rename(folder)
        except OSError as error:
            if folder.exists():
                raise FileExistsError(f"{folder} exists already.") from error
            raise


def save(record: Record, out: Path) -> Path:
    """Store `record` in a new numbered folder under `out`, and return that folder."""
    while True:
        folder = _free_name(out, record.kind)
        try:
            save_as(record, folder)
        except FileExistsError:  # another process took the name first
            continue
        return folder


def load(folder: str | Path) -> Record:
    """Read the run stored in `folder`."""
    folder = Path(folder)
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        if manifest["format_version"] > FORMAT_VERSION:
            raise ValueError(f"its format, {manifest['format_version']}, needs a newer induction-dynamics")
        arrays = files.read_arrays(folder / ARRAYS)
        kind, settings, summary = manifest["kind"], manifest["settings"], manifest["summary"]
        return Record(kind, settings, summary, arrays, tuple(manifest["figures"]), manifest["versions"])
    except files.UNREADABLE as error:
        raise ValueError(
            f"Cannot read a run from {folder} ({error}); give a folder with an intact {MANIFEST} and {ARRAYS}."
        ) from error


def find(root: Path) -> list[Path]:
    """Every finished run at or below `root`."""
    folders = (path.parent for path in root.rglob(MANIFEST))
    return sorted(folder for folder in folders if folder.suffix != ".partial")
