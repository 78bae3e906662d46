"""One stage of training: its field, its path, and where that path ends."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from dynamics._support.arrays import Floats
from dynamics._support.layout import Layout, Params
from dynamics._support.progress import Progress
from dynamics.engines import costs
from dynamics.engines.base import Detail
from dynamics.models.stage import Stage
from dynamics.objective import Objective
from dynamics.solvers import interpolation, verdicts
from dynamics.solvers.descent import Descent, gradient_descent
from dynamics.solvers.field import Diverged, Field
from dynamics.solvers.flow import HORIZON, gradient_flow
from dynamics.solvers.history import Recorder, top_level
from dynamics.solvers.run import Plan
from dynamics.solvers.settling import Settling
from dynamics.solvers.ties import tied_field
from dynamics.solvers.validation import Validation

Watch = Callable[[int, float, Params], None]
"""Called with the stage's number, the time and the parameters at every point that a solver gives."""

_CALLS = 400
"""About how many evaluations a stage takes."""
_MOST_EVALUATIONS = 100_000
_MOST_SCALARS = 8
_REFINEMENT = 4


@dataclass(frozen=True)
class Shared:
    """The settings of `descend` that all its stages share."""

    layout: Layout
    method: str
    seed: int
    points: int
    tolerance: float | None
    progress: Progress
    watch: Watch | None


class Ending(NamedTuple):
    """How a stage ended.

    Attributes:
        theta: all the parameters, and `field` the stage's field.
        rows: its points for the history.
        errors: the standard error of each single number that it moved.
        reached: whether it stopped at the target.
    """

    theta: Floats
    field: Field
    plan: Plan
    rows: list[dict[str, Any]]
    errors: dict[str, float]
    reached: bool


class Staging:
    """The stage with this `number`, counted from 1, on `objective` from the parameters `theta`.

    Args:
        last: whether it is the last stage.
        target: the kl at which it may stop.
    """

    def __init__(
        self,
        shared: Shared,
        number: int,
        stage: Stage,
        objective: Objective,
        theta: Floats,
        last: bool,
        target: float | None,
    ) -> None:
        self.shared, self.number, self.stage, self.objective, self.theta = shared, number, stage, objective, theta
        self.last, self.target = last, target
        self.open_ended = stage.duration is None and stage.steps is None
        self._begin(stage.engine, stage.samples)

    def _begin(self, engine: str | None, samples: int | None) -> None:
        self.field = self._field(engine, samples, 0)
        self.engine, problem = self.field.surface.engine, self.objective.problem
        smoothing = math.log1p(problem.states * problem.eps)
        self.recorder = Recorder(self.number, self.shared.points, self._losses, self._observe, smoothing)

    def _field(self, engine: str | None, samples: int | None, draw: int) -> Field:
        """The field on samples of its own for each `draw`."""
        entropy = [self.objective.seed, self.shared.seed, self.number, draw]
        objective = self.objective.using(engine, samples, int(np.random.SeedSequence(entropy).generate_state(1)[0]))
        free = Field if self.stage.optimizer or self.stage.batch else tied_field
        kind, calls = (interpolation.TabulatedField, interpolation.CALLS) if self.stage.tabulate else (free, _CALLS)
        moving = self.shared.layout.indices(self.stage.moves)
        return kind(objective.surface(self.shared.layout, self.theta, calls, moving), self.theta, moving)

    def _params(self, x: Floats) -> Params:
        return self.shared.layout.tree(self.field.whole(x))

    def _losses(self, x: Floats) -> Floats:
        return self.field.read(x, Detail.LOSSES).losses

    def _observe(self, x: Floats) -> dict[str, Any]:
        if self.objective.observe:
            return self.objective.observe(self._params(x))
        return top_level(self.shared.layout, self.field.whole(x))

    def _descent(self, x: Floats) -> Descent:
        stage, sampled = self.stage, self.engine.stochastic and not self.stage.tabulate
        tolerance = self.shared.tolerance or (1e-4 if sampled else 1e-6)
        if self.shared.method == "gd":
            fresh = sampled and self.engine.redraws and not self.open_ended
            return gradient_descent(self.field, x, stage, tolerance, self.field.surface.seed if fresh else None)
        if stage.duration is None and not self.open_ended:
            raise ValueError("The flow has no steps; give its time, or a step_size too.")
        return Descent(gradient_flow(self.field, x, HORIZON if stage.duration is None else stage.duration, tolerance))

    def _validation(self, x: Floats) -> Validation | None:
        """It is needed where several numbers are fitted to sequences that stay fixed."""
        if not self.engine.stochastic or len(x) == 1:
            return None
        return Validation(self.field, partial(self._field, self.engine.name, self.engine.samples, 1), x)

    @property
    def _may_refine(self) -> bool:
        """Whether the samples are this stage's to choose, and more of them would be affordable."""
        chosen = self.stage.samples or self.objective.samples
        return not chosen and _REFINEMENT * self.engine.seconds <= costs.REFINED

    def _record(self, time: float, x: Floats) -> bool:
        """Report a point, and keep it if it is due. Returns whether it is safely below the target."""
        if self.shared.watch:
            self.shared.watch(self.number, time, self._params(x))
        if not self.recorder.due(time, x):
            return False
        row, duration = self.recorder.keep(time, x), self.stage.duration
        done = time / duration if duration else 1 - 1 / (1 + self.field.evaluations / _CALLS)
        self.shared.progress(f"stage {self.number} on {self.engine.name}", done)
        return bool(self.target and row["kl"] + 4 * row["kl_stderr"] < 0.95 * self.target)

    def _short_of_goal(self, x: Floats) -> bool:
        """Whether the last stage is free to move, and has not reached its target or learnt its mechanism."""
        mechanism = self.objective.mechanism if len(x) == len(self.theta) else None
        return self.last and bool(self.target or (mechanism and not mechanism(self._params(x))[0]))

    def run(self) -> Ending:
        """Follow the path to its end. If it mostly fits noise, begin again with more samples."""
        field, x = self.field, self.theta[self.field.moving]
        descent = self._descent(x)
        settling = Settling(x, self.objective.problem.length)
        validation = self._validation(x) if not descent.fresh and (self.open_ended or self._may_refine) else None
        budget = field.evaluations + max(costs.LONGEST_DESCENT / field.seconds, 4 * _CALLS)
        budget = budget if descent.plain else min(budget, _MOST_EVALUATIONS)
        time, settled, reached = 0.0, False, False
        for time, x in descent.path:
            if reached := self._record(time, x):
                break
            if validation:
                validation.take(time, x)
                if validation.noisy and self._may_refine:
                    self._begin(self.engine.name, _REFINEMENT * self.engine.samples)
                    return self.run()
            if not self.open_ended:
                continue
            if (exhausted := validation and validation.exhausted) or field.evaluations > budget:
                settled = settled or bool(exhausted)
                break
            if settling.settled(time, x, partial(self.recorder.kl, time, x)):
                if not settled:  # it may be on a plateau, and is then followed for a while longer
                    settled, budget = True, min(budget, 3 * field.evaluations + 4 * _CALLS)
                if descent.plain or not self._short_of_goal(x):
                    break
        else:
            settled = self.open_ended
        return self._ending(time, x, descent, reached or (settled and not descent.plain), reached)

    def _ending(self, time: float, x: Floats, descent: Descent, finished: bool, reached: bool) -> Ending:
        field, engine, layout = self.field, self.engine, self.shared.layout
        end, start = self.recorder.keep(time, x), self.recorder.rows[0]
        if end["loss"] > start["loss"] + 6 * (start["kl_stderr"] + end["kl_stderr"]) + 1e-6:
            raise Diverged(
                f"Training diverged: the loss rose from {start['loss']:.4g} to {end['loss']:.4g} in stage "
                f"{self.number}; use a smaller step size, or the flow."
            )
        if not finished:  # an earlier stage may change kl little itself, and so is judged by its own fall
            scale = end["kl"] if self.last else max(start["loss"] - end["loss"], verdicts.WORTHWHILE * end["kl"])
            finished = not verdicts.would_fall(field, x, verdicts.WORTHWHILE * max(scale, 1e-12), self._validation(x))
        where = np.arange(len(self.theta))[field.moving]
        scalars = {key: int(np.searchsorted(where, index)) for key, index in layout.scalars.items() if index in where}
        errors = verdicts.end_errors(field, x, time, scalars if len(scalars) <= _MOST_SCALARS else {})
        steps = None if descent.step_size is None else round(time / descent.step_size) if time else 0
        described = ", ".join(self.stage.moves or ["all"]), engine.name, engine.approximate, engine.samples
        plan = Plan(*described, descent.fresh, time, descent.step_size, steps, bool(finished))
        return Ending(field.whole(x), field, plan, self.recorder.rows, errors, reached)
