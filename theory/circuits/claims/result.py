"""The outcome of one check."""

import math
from typing import NamedTuple

import numpy as np


class Result(NamedTuple):
    """One checked claim.

    Attributes:
        claim: what should be true.
        sizes: where it was tried.
        inputs: the number of sequences tried.
        error: the worst error seen.
        limit: what the error must stay within, or exceed if the claim is that something `breaks`.
    """

    claim: str
    sizes: str
    inputs: int
    error: float
    limit: float
    breaks: bool = False

    @property
    def margin(self) -> float:
        """The factor by which the claim holds; below 1, or NaN, it fails."""
        small, large = (self.limit, self.error) if self.breaks else (self.error, self.limit)
        return large / small if small else math.inf

    @property
    def holds(self) -> bool:
        return self.margin >= 1


def worst(claim: str, sizes: str, errors: list[tuple[int, float]], limit: float) -> Result:
    """The result of several batches, each given as its number of inputs and its error."""
    counts, values = zip(*errors, strict=True)
    return Result(claim, sizes, sum(counts), float(np.max(values)), limit)
