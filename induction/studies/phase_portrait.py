"""The flow at T = ∞ on the slice where the lags other than 1 share their weight equally, and two whole runs."""

import math

import numpy as np

import dynamics
from dynamics._support.progress import Progress
from induction import stock, trajectories
from induction.store import Record

FIGURES = ("phase_portrait",)
_WINDOW, _TARGET_KL, _SAMPLES = 4, 1e-4, 512


def compute(seed: int, progress: Progress) -> Record:
    problem = stock.problem(math.inf)
    arrays: dict[str, np.ndarray] = {}
    for name, joint in (("staged", False), ("joint", True)):
        run = dynamics.solve(problem, "flow", window=_WINDOW, joint=joint, target_kl=_TARGET_KL, seed=seed)
        arrays |= trajectories.history_arrays(run, name)
    weights = np.linspace(0.01, 0.99, 25)
    scalars = np.linspace(0, 1.15 * max(arrays["staged_a"].max(), arrays["joint_a"].max()), 25)
    kl, velocity = np.empty((len(scalars), len(weights))), np.empty((2, len(scalars), len(weights)))
    objective = dynamics.Objective(problem, dynamics.models.Ekbote(problem.states, True), "transfer", _SAMPLES, seed)
    lag_one = np.eye(_WINDOW + 1)[1]
    for row, column in np.ndindex(kl.shape):
        progress("field", row / len(scalars))
        attention = np.where(lag_one, weights[column], (1 - weights[column]) / _WINDOW)
        estimate = objective.estimate({"p": np.log(attention), "a": scalars[row]})
        kl[row, column] = estimate.kl
        velocity[:, row, column] = -weights[column] * (lag_one - attention) @ estimate.grad_p, -estimate.grad_a
    settings = {**stock.SETTINGS, "length": math.inf, "window": _WINDOW, "target_kl": _TARGET_KL, "seed": seed}
    summary = {"joint_weight": arrays["joint_attention"][-1, 1]}
    field = {"weights": weights, "scalars": scalars, "kl": kl, "velocity": velocity}
    return Record("phase-portrait", settings, summary, arrays | field, FIGURES)
