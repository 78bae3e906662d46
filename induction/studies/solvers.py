"""The default problem by the flow, gradient descent and minibatch SGD, over the same flow times."""

from typing import Any

import dynamics
from dynamics._support.progress import Progress
from induction import stock, trajectories
from induction.store import Record

FIGURES = ("solvers",)
_LENGTH, _BATCH, _SEEDS, _POINTS = 256, 8, 16, 64
_STEPS = {"stage1": (1500.0, 750), "stage2": (4.0, 750)}
"""Each stage's step size and steps."""


def compute(seed: int, progress: Progress) -> Record:
    arrays: dict[str, Any] = {}
    problem, summary = stock.problem(_LENGTH), {}
    stages: dict[str, Any] = {
        name: dynamics.Stage(step_size=size, steps=steps) for name, (size, steps) in _STEPS.items()
    }
    for method in ("flow", "gd"):
        run = dynamics.solve(problem, method, seed=seed, progress=progress, **stages)
        arrays |= trajectories.history_arrays(run, method)
        summary[method] = {"a": run.a, "kl": run.kl, "kl_stderr": run.stderr.kl}
    seeds = range(seed, seed + _SEEDS)
    band = dynamics.solve_many(problem, seeds=seeds, batch=_BATCH, points=_POINTS, progress=progress, **stages).band()
    for prefix, history in zip(("low", "sgd", "high"), band, strict=True):
        arrays |= trajectories.history_arrays(history, prefix)
    summary["sgd"] = {"a": band.median.a[-1], "kl": band.median.kl[-1], "kl_stderr": band.median.kl_stderr[-1]}
    settings = {**stock.SETTINGS, **_STEPS, "length": _LENGTH, "batch": _BATCH, "seeds": _SEEDS, "seed": seed}
    return Record("solvers", settings, summary, arrays, FIGURES)
