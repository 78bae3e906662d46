"""The commands of `induction`, one module each.

A command's docstring is its help. It defines:

- `Settings`, a frozen dataclass whose fields are its options (and the keys of a sweep);
- `run(settings, out, progress) -> Record`, where `out` is the folder that the record will be stored under;
- `report(record)`, an iterable of things for Rich to print.

A summary's `status`, if present, is the exit status. Commands import heavy libraries only inside functions,
so that `--help` and refusals are quick.
"""

import importlib
import pkgutil
from types import ModuleType

_ORDER = ("solve", "gradient", "bound", "derive", "verify", "train", "figures", "sweep", "benchmark")
NAMES = sorted((module.name for module in pkgutil.iter_modules(__path__)), key=_ORDER.index)


def get(name: str) -> ModuleType:
    """The module of the command `name`."""
    return importlib.import_module(f"{__name__}.{name}")
