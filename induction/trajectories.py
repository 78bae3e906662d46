"""A run's history as arrays to store and draw."""

from typing import Any

import numpy as np

import dynamics

STORED_LAGS = 16
_POINTS, _SAMPLES, _SECONDS = 7, 2048, 0.4


def history_arrays(run: "dynamics.Run", prefix: str = "history") -> dict[str, Any]:
    """The history's fields as `prefix_field`, with p and the attention cut to the first lags."""
    fields = run.history.columns.items()
    return {f"{prefix}_{name}": value[:, :STORED_LAGS] if value.ndim == 2 else value for name, value in fields}


def monte_carlo_points(problem: "dynamics.Problem", run: Any, seed: int) -> np.ndarray:
    """Independent estimates along the stages that ran on a closed form: rows of (stage, time, kl, stderr).

    Long sequences get fewer samples and points. A stage gets none where its whole p was not kept.
    """
    from dynamics.recipe.evaluation import model_of

    rows = []
    for number, plan in enumerate(run.stages, start=1):
        history = run.history.of_stage(number)
        moving = np.flatnonzero(history.time > 0)
        whole = plan.moves == "a" or history.p.shape[1] == len(run.p)
        if plan.engine == "monte-carlo" or not whole or not moving.size:
            continue
        objective = dynamics.Objective(problem, model_of(problem, plan.norm), "monte-carlo", 64)
        try:
            engine = objective.surface(*objective.vector(run.params)).engine
        except dynamics.OutOfReach:
            continue
        samples = int(np.clip(64 * _SECONDS / (_POINTS * engine.seconds), 64, _SAMPLES))
        logs = np.log(history.time[moving])
        marks = np.linspace(logs[-1], logs[0], min(_POINTS, int(8 * _SECONDS / engine.seconds)))
        for index in np.unique(moving[np.searchsorted(logs, marks).clip(max=len(logs) - 1)]):
            p = run.p if plan.moves == "a" else history.p[index]
            estimate = dynamics.gradient(
                problem, p, float(history.a[index]), plan.norm, "monte-carlo", samples, seed + index
            )
            rows.append((number, history.time[index], estimate.kl, estimate.stderr.kl))
    return np.array(rows).reshape(-1, 4)
