"""What the constructions share: named blocks of the stream, weights that start at zero, and points on circles."""

import itertools
from collections.abc import Sequence

import numpy as np

from dynamics._support.arrays import Floats
from dynamics.models.transformer import Architecture

MAX_LENGTH = 2**16


def blocks(**sizes: int) -> list[slice]:
    """Consecutive ranges of coordinates with the given sizes."""
    ends = list(itertools.accumulate(sizes.values(), initial=0))
    return [slice(low, high) for low, high in itertools.pairwise(ends)]


def zeros(architecture: Architecture) -> dict[str, Floats]:
    """Every weight of `architecture`, at zero."""
    return {name: np.zeros(shape) for name, shape in architecture.shapes.items()}


def route(matrix: Floats, source: slice, target: slice, factor: float = 1.0) -> None:
    """Make x @ matrix add `factor` times the block `source` to the block `target`."""
    matrix[source, target] += factor * np.eye(source.stop - source.start)


def circle(symbols: int, frequencies: Sequence[int] = (1,)) -> Floats:
    """Row t is cs(ωt) = (cos 2πωt/N, sin 2πωt/N) for each frequency ω: shape (N, 2F)."""
    angles = 2 * np.pi / symbols * (np.outer(np.arange(symbols), frequencies) % symbols)
    return np.stack([np.cos(angles), np.sin(angles)], -1).reshape(symbols, -1)
