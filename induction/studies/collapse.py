"""Stage 1 of the default problem by the flow, at lengths from 100 to a million."""

from typing import Any

import dynamics
from dynamics._support.progress import Progress
from induction import stock, trajectories
from induction.store import Record

FIGURES = ("collapse",)
_LENGTHS = (10**2, 10**3, 10**4, 10**5, 10**6)


def compute(seed: int, progress: Progress) -> Record:
    arrays: dict[str, Any] = {}
    runs = []
    for index, length in enumerate(_LENGTHS):
        progress("lengths", index / len(_LENGTHS))
        run = dynamics.solve(stock.problem(length), "flow", stage2=dynamics.Stage(steps=0), seed=seed)
        arrays |= trajectories.history_arrays(run, f"run{index}_history")
        runs.append({"length": length, "half_time": run.half_time, "stages": run.summary["stages"]})
    return Record(
        "collapse", {**stock.SETTINGS, "order": 1, "alpha": 1.0, "seed": seed}, {"runs": runs}, arrays, FIGURES
    )
