"""The default problem by the flow, gradient descent and Monte Carlo SGD, over the same flow times."""

from typing import Any

import dynamics
from dynamics._support.progress import Progress
from induction import stock, trajectories
from induction.store import Record

FIGURES = ("solvers",)
_LENGTH, _BATCH = 256, 128
_STEPS = {"stage1": (1500.0, 750), "stage2": (4.0, 750)}
"""Each stage's step size and steps."""


def compute(seed: int, progress: Progress) -> Record:
    arrays: dict[str, Any] = {}
    summary = {}
    for name, engine, samples in (("flow", None, None), ("gd", None, None), ("sgd", "monte-carlo", _BATCH)):
        first, second = (dynamics.Stage(engine, size, steps, samples=samples) for size, steps in _STEPS.values())
        method = "flow" if name == "flow" else "gd"
        run = dynamics.solve(stock.problem(_LENGTH), method, stage1=first, stage2=second, seed=seed, progress=progress)
        arrays |= trajectories.history_arrays(run, name)
        summary[name] = {"a": run.a, "kl": run.kl, "kl_stderr": run.stderr.kl}
    settings = {**stock.SETTINGS, **_STEPS, "length": _LENGTH, "batch": _BATCH, "seed": seed}
    return Record("solvers", settings, summary, arrays, FIGURES)
