"""A run's history as arrays to store and draw."""

from typing import Any

import numpy as np

import dynamics

_FIRST_LAGS = 16
_POINTS, _SAMPLES, _SECONDS = 8, 2**14, 0.2


def history_arrays(history: "dynamics.Run | dynamics.History", prefix: str) -> dict[str, Any]:
    """A history's columns as `prefix_column`, with p and the attention cut to the first lags."""
    columns = (history.history if isinstance(history, dynamics.Run) else history).named(f"{prefix}_")
    return {name: column[:, :_FIRST_LAGS] if column.ndim == 2 else column for name, column in columns.items()}


def _telling(history: "dynamics.History", count: int) -> np.ndarray:
    """Points that are evenly spread over the fall of kl, on the logarithmic scale that it is drawn on."""
    moved = np.flatnonzero(history.time > 0)
    fall = -np.minimum.accumulate(np.log(np.maximum(history.kl[moved], 1e-300)))
    shares = np.linspace(0.995, 0.02, count)
    return np.unique(moved[np.searchsorted(fall, fall[0] + shares * (fall[-1] - fall[0])).clip(max=len(fall) - 1)])


def monte_carlo_points(run: Any) -> np.ndarray:
    """Independent estimates along the stages that a closed form judged: rows of (stage, time, kl, stderr).

    Long sequences get fewer samples and points. A stage gets none where its whole p was not kept.
    """
    from dynamics.data.averaging import summarise
    from dynamics.engines.base import Detail
    from dynamics.recipe.evaluation import model_of

    rows = []
    for number, plan in enumerate(run.stages, start=1):
        history = run.history.of_stage(number)
        whole = plan.moves == "a" or history.p.shape[1] == len(run.p)
        if plan.engine == "monte-carlo" or not whole or not plan.time:
            continue
        objective = dynamics.Objective(run.problem, model_of(run.problem, plan.norm), "monte-carlo", 64)
        try:
            engine = objective.surface(*objective.vector(run.params)).engine
        except dynamics.OutOfReach:
            continue
        samples = int(np.clip(64 * _SECONDS / (_POINTS * engine.seconds), 64, _SAMPLES))
        for index in _telling(history, min(_POINTS, int(16 * _SECONDS / engine.seconds))):
            params = {"p": run.p if plan.moves == "a" else history.p[index], "a": float(history.a[index])}
            layout, theta = objective.vector(params)
            surface = objective.using(samples=samples, seed=run.seed + index).surface(layout, theta)
            excess, error = summarise(surface.read(theta, Detail.LOSSES).losses[:, 1])  # without `expansion`'s table
            rows.append((number, history.time[index], excess + history.kl[index] - history.excess[index], error))
    return np.array(rows).reshape(-1, 4)
