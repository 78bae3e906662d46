"""The inputs that a claim is tried on."""

import numpy as np

from dynamics.data import windows
from theory.circuits import inputs

EXHAUSTIVE = 4096
"""The most sequences in a check of all inputs."""
_RANDOM = 4


def trials(states: int, order: int, length: int, seed: int) -> list[np.ndarray]:
    """All short inputs, and the families at full length. Rows depend on prefixes, so shorter inputs are covered."""
    size = min(inputs.longest_exhaustive(states, EXHAUSTIVE), length + 1)
    families = inputs.families(states, order, length + 1, _RANDOM, np.random.default_rng(seed))
    groups = [windows.every(states, size), *families.values()]
    return [piece for group in groups for piece in pieces(group, group.shape[1] * states)]


def pieces(rows: np.ndarray, outputs: int) -> list[np.ndarray]:
    """`rows` in parts of about a million outputs, given the outputs of one row."""
    return np.array_split(rows, min(len(rows), 1 + len(rows) * outputs // 2**20))
