"""The default check of Theorem 4."""

from dynamics._support.progress import Progress
from induction.commands import bound
from induction.store import Record

FIGURES = ("bound",)


def compute(seed: int, progress: Progress) -> Record:
    return bound.measure(bound.Settings(seed=seed), progress)
