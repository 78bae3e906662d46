"""The critical batch size: that at which a batch's gradient has as much noise as signal."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from dynamics._support import checks
from dynamics._support.arrays import Floats
from dynamics._support.layout import Params
from dynamics.analysis.locality import checked
from dynamics.data.averaging import Value, summarise
from dynamics.engines import costs
from dynamics.engines.base import Detail
from dynamics.engines.noise import SequenceGradients
from dynamics.engines.task import Task
from dynamics.models.stage import Stage
from dynamics.objective import Objective, Surface
from dynamics.solvers.history import History
from dynamics.solvers.training import descend

_RESOLVED = 3.0


def _signal(replicates: Floats) -> Value:
    """|∇L|², without the share that the sampling error adds to it."""
    mean, errors = summarise(replicates)
    excess = float(errors @ errors)
    return Value(float(mean @ mean) - excess, math.hypot(2 * summarise(replicates @ mean).stderr, excess))


class _Gauge:
    """Measures the critical batch size of the entries that `moves` names, at about `calls` points near `params`."""

    def __init__(self, objective: Objective, params: Params, moves: Sequence[str] | None, sampled: bool, calls: int):
        self.objective = checked(objective)
        layout, theta = objective.vector(params)
        self.moving = layout.indices([moves] if isinstance(moves, str) else moves)
        self.gradients = SequenceGradients(Task(objective.problem, objective.scoring(layout)), sampled)
        self.samples = max(objective.samples or 0, self.gradients.affordable(costs.ESTIMATE / calls))
        self.surface: Surface = objective.using().surface(layout, theta, calls, self.moving)

    def __call__(self, params: Params) -> dict[str, float]:
        theta = self.objective.vector(params)[1]
        losses, replicates = self.surface.read(theta, Detail.ERRORS)
        signal, squares, centre, total = _signal(replicates[:, self.moving]), [], None, np.zeros(1)
        for rows in self.gradients(theta, self.samples, self.surface.seed):
            centre = rows.mean(axis=0) if centre is None else centre
            rows = (rows - centre)[:, self.moving]
            total = total + rows.sum(axis=0)
            squares.append(np.vecdot(rows, rows))
        count, (mean, error) = sum(map(len, squares)), summarise(np.concatenate(squares))
        noise, batch, stderr = (count * mean - total @ total / count) / (count - 1), math.inf, math.inf
        if signal.value > _RESOLVED * signal.stderr:
            batch = noise / signal.value
            stderr = math.hypot(error, batch * signal.stderr) / signal.value
        problem = self.surface.engine.problem
        kl = losses[:, 1].mean() + math.log1p(problem.states * problem.eps)
        return {"kl": kl, "batch": batch, "batch_stderr": stderr, "noise": noise, "signal": signal.value}


def critical_batch(
    objective: Objective, params: Params, moves: Sequence[str] | None = None, sampled: bool = False
) -> Value:
    """tr Σ / |∇L|² at `params`, where Σ is `objective.noise`, with its standard error. No matrix is made.

    It is infinite where the gradient cannot be told from 0.

    Args:
        moves: the top-level keys of the parameters that move. The default is all.
        sampled: whether a sequence's target is a token drawn from the true row, and not the row.

    Example:
        >>> import dynamics
        >>> problem = dynamics.Problem(dynamics.FinitePrior([[0.9, 0.1], [0.2, 0.8]]), length=10)
        >>> objective, params = dynamics.Objective(problem, dynamics.models.Ekbote(2)), {"a": 0.1, "p": [0.0, 0.0]}
        >>> by_row, by_token = (dynamics.critical_batch(objective, params, sampled=each) for each in (False, True))
        >>> bool(by_token.value > by_row.value + 4 * by_token.stderr)
        True
    """
    row = _Gauge(objective, params, moves, sampled, 1)(params)
    return Value(float(row["batch"]), float(row["batch_stderr"]))


def _evenly(path: list[tuple[float, Params, Floats]], count: int) -> list[tuple[float, Params, Floats]]:
    """Up to `count` of the points, evenly spaced in the distance travelled, with both ends."""
    steps = np.linalg.norm(np.diff([theta for *_, theta in path], axis=0), axis=1)
    distance = np.append(0.0, steps.cumsum())
    nearest = abs(distance - np.linspace(0, distance[-1], count)[:, None]).argmin(axis=1)
    return [path[index] for index in np.unique(nearest)]


def _at(objective: Any, params: Params) -> Objective:
    return checked(objective(params) if callable(objective) else objective)


def critical_batch_path(
    objective: Objective | Callable[[Params], Objective],
    params: Params,
    stages: Sequence[Stage] | Stage | None = None,
    *,
    sampled: bool = False,
    points: int = 16,
    **options: Any,
) -> History:
    """Train as `descend` does, and measure `critical_batch` along the way, in what each stage moves and descends.

    Args:
        points: the most points in each stage. They are evenly spaced in the distance travelled.
        options: further arguments of `descend`.

    Returns:
        A `History` with the columns `stage`, `time`, `kl`, `batch` and `batch_stderr`, and the two parts of `batch`:
        `noise`, tr Σ, and `signal`, |∇L|².
    """
    points, first = checks.integer("points", points, 2, 10_000), _at(objective, params)
    layout = first.vector(params)[0]
    SequenceGradients(Task(first.problem, first.scoring(layout)), sampled)  # what has no noise is refused now
    paths: dict[int, list[tuple[float, Params, Floats]]] = {}

    def watch(stage: int, time: float, point: Params) -> None:
        path = paths[stage] = paths.get(stage, []) if time else []  # a stage may begin again
        path.append((time, point, layout.vector(point)))
        if len(path) > 32 * points:
            paths[stage] = _evenly(path, 16 * points)

    descend(objective, params, stages, watch=watch, **options)
    listed, rows = [stages or Stage()] if stages is None or isinstance(stages, Stage) else stages, []
    for number, stage in enumerate(listed, start=1):
        start = paths[number][0][1]
        own = _at(stage.objective or objective, start).using(stage.engine)
        gauge = _Gauge(own, start, stage.moves, sampled, points)
        rows += [{"stage": number, "time": time} | gauge(point) for time, point, _ in _evenly(paths[number], points)]
    return History.of(rows)
