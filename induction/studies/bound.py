"""The default check of Theorem 4."""

from pathlib import Path

from dynamics._support.progress import Progress
from induction.commands import bound
from induction.store import Record

FIGURES = ("bound",)


def compute(seed: int, progress: Progress) -> Record:
    return bound.run(bound.Settings(seed=seed), Path(), progress)
