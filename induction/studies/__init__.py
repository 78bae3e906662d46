"""The computations behind `induction figures`, one module each.

A module defines `FIGURES`, the modules of `paper_figs` that draw it, and `compute(seed, progress) -> Record`.
A slow one also defines `SHIPPED`, the folder of its stored result.
"""

import importlib
import pkgutil
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from dynamics._support.progress import Progress
from induction import store
from induction.store import Record
from induction.training import presets, records


class Study(NamedTuple):
    """Where some figures' data comes from. Trained transformers have no `compute`: `induction train` makes them."""

    figures: tuple[str, ...]
    compute: Callable[[int, Progress], Record] | None
    shipped: Path | None

    def record(self, seed: int, recompute: bool, progress: Progress) -> Record:
        """The shipped result, unless there is none or it can be recomputed and `recompute` asks for that."""
        if self.compute and (recompute or not self.shipped):
            return self.compute(seed, progress)
        assert self.shipped
        return store.load(self.shipped)


def by_figure() -> dict[str, Study]:
    """The study behind each figure."""
    modules = [importlib.import_module(f"{__name__}.{module.name}") for module in pkgutil.iter_modules(__path__)]
    studies = [Study(module.FIGURES, module.compute, getattr(module, "SHIPPED", None)) for module in modules]
    studies += [Study(presets.FIGURES[name], None, records.shipped_folder(name)) for name in presets.NAMED]
    return {figure: study for study in studies for figure in study.figures}
