"""The commands of `induction`, one module each.

A command's docstring is its help. It defines:

- `Settings`, a frozen dataclass whose fields are its options (and the keys of a sweep);
- `run(settings, out, progress) -> Record`, where `out` is the folder that the record will be stored under;
- `report(record)`, an iterable of things for Rich to print.

A summary's `status`, if present, is the exit status. Settings whose `stores` is false write nothing. Commands import
heavy libraries only inside functions, so that `--help` and refusals are quick.
"""

import importlib
import pkgutil
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import Any

from dynamics._support.progress import Progress
from induction import checkpoints
from induction.store import Record

_ORDER = ("solve", "gradient", "bound", "derive", "verify", "train", "figures", "sweep", "benchmark")
NAMES = sorted((module.name for module in pkgutil.iter_modules(__path__)), key=_ORDER.index)


def get(name: str) -> ModuleType:
    """The module of the command `name`."""
    return importlib.import_module(f"{__name__}.{name}")


def compute(
    command: ModuleType, settings: Any, out: Path, progress: Progress
) -> tuple[Record, list[checkpoints.Checkpoints]]:
    """A command's record, which also draws any kernels in it, and the checkpoints to clear once it is stored."""
    with checkpoints.collecting() as opened:
        record = command.run(settings, out, progress)
    if "prior_kernels" in record.arrays:
        record = replace(record, figures=(*record.figures, "kernel"))
    return record, opened
