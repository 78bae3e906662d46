"""The check of Theorem 4 over a grid of γ and S, on few lengths and with a window, so that it is quick."""

import itertools
from typing import Any

import numpy as np

from dynamics._support.progress import Progress, silent
from induction.commands import bound
from induction.store import Record

FIGURES = ("bound_grid",)
GAMMAS, STATES = (0.1, 0.25, 0.45), (2, 3, 4)
_SHARED: dict[str, Any] = {"c": 1.0, "length": 2**20, "factor": 16, "window": 32, "samples": 128}


def compute(seed: int, progress: Progress) -> Record:
    cells: list[dict[str, Any]] = []
    for states, gamma in itertools.product(STATES, GAMMAS):
        progress("grid", len(cells) / (len(STATES) * len(GAMMAS)))
        cells.append(bound.measure(bound.Settings(states=states, gamma=gamma, seed=seed, **_SHARED), silent).summary)
    keys = {"verdicts": "verdict", "exponents": "exponent", "intervals": "exponent_interval", "largest_c": "largest_c"}
    summary = {name: np.reshape([cell[key] for cell in cells], (len(STATES), -1)) for name, key in keys.items()}
    return Record(
        "bound-grid", {**_SHARED, "gammas": GAMMAS, "state_counts": STATES, "seed": seed}, summary, {}, FIGURES
    )
