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
from dynamics.engines.base import Detail, OutOfReach, Reading
from dynamics.models.stage import Stage
from dynamics.objective import Objective, Surface
from dynamics.solvers import interpolation, verdicts
from dynamics.solvers.descent import Descent, gradient_descent
from dynamics.solvers.field import Diverged, Field
from dynamics.solvers.flow import HORIZON, Path, gradient_flow
from dynamics.solvers.history import Recorder, top_level
from dynamics.solvers.journal import Journal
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
_FEWEST_POINTS = 32
_NEGLIGIBLE_KL = 1e-4
"""At T = ∞, where kl can fall for ever, an optimiser's kl below this counts as this."""


@dataclass(frozen=True)
class Shared:
    """The settings of `descend` that all the stages of one run share. The runs of an ensemble share the last two."""

    layout: Layout
    method: str
    seed: int
    points: int
    tolerance: float | None
    progress: Progress
    watch: Watch | None
    journal: Journal
    surfaces: dict[Any, Surface]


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
        self._out_of_reach = False
        self._begin(stage.engine, stage.samples)

    def _begin(self, engine: str | None, samples: int | None) -> None:
        self.field = self._field(engine, samples, 0)
        self.engine, problem = self.field.surface.engine, self.objective.problem
        smoothing = math.log1p(problem.states * problem.eps)
        points = min(self.shared.points, costs.fitting(costs.HISTORY, self.field.seconds, _FEWEST_POINTS, 2**14))
        self.recorder = Recorder(self.number, points, self._losses, self._observe, smoothing)

    def _surface(self, objective: Objective, moving: Any) -> Surface:
        """An optimiser descends the exact loss wherever `estimate` would give that, and it is affordable."""
        layout, stage = self.shared.layout, self.stage
        if stage.stepped and not stage.batch and stage.steps:
            engine = (own := objective.surface(layout, self.theta)).engine
            if engine.exact and engine.seconds * stage.steps < costs.LONGEST_DESCENT / 4:
                return own
        return objective.surface(layout, self.theta, interpolation.CALLS if stage.tabulate else _CALLS, moving)

    def _field(self, engine: str | None, samples: int | None, draw: int) -> Field:
        """The field on samples of its own for each `draw`. With a batch it only judges, and does so for every seed."""
        entropy = [self.objective.seed, 0 if self.stage.batch else self.shared.seed, self.number, draw]
        seed, moving = (
            int(np.random.SeedSequence(entropy).generate_state(1)[0]),
            self.shared.layout.indices(self.stage.moves),
        )
        if (key := (self.objective, engine, samples, seed, hash(self.theta.tobytes()))) not in self.shared.surfaces:
            self.shared.surfaces[key] = self._surface(self.objective.using(engine, samples, seed), moving)
        kind = interpolation.TabulatedField if self.stage.tabulate else Field if self.stage.stepped else tied_field
        field = kind(self.shared.surfaces[key], self.theta, moving)
        read, recall = field.read, self.shared.journal.recall
        field.read = lambda *point: Reading(*recall(partial(read, *point)))  # type: ignore[assignment, method-assign]
        return field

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
        if self.shared.method == "gd" or stage.optimizer:
            fresh = sampled and self.engine.redraws and not self.open_ended
            seed = self.field.surface.seed if fresh else None
            return gradient_descent(self.field, x, stage, tolerance, seed, self.shared.journal)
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

    def report(self, time: float, x: Floats) -> None:
        """Tell whoever watches of this point."""
        if self.shared.watch:
            self.shared.watch(self.number, time, self._params(x))

    def at_target(self, row: dict[str, Any]) -> bool:
        """Whether this point of the history is safely below the target."""
        return bool(self.target and row["kl"] + 4 * row["kl_stderr"] < 0.95 * self.target)

    def arrived(self, x: Floats) -> bool:
        """Whether the stage's own condition for ending holds at x."""
        return bool(self.stage.until and self.stage.until(self._params(x)))

    def _record(self, time: float, x: Floats) -> bool:
        """Report a point, and keep it if it is due. Returns whether it is safely below the target."""
        self.report(time, x)
        if not self.recorder.due(time, x):
            return False
        row, duration = self.recorder.keep(time, x), self.stage.duration
        done = time / duration if duration else 1 - 1 / (1 + self.field.evaluations / _CALLS)
        self.shared.progress(f"stage {self.number} on {self.engine.name}", done)
        return self.at_target(row)

    def _short_of_goal(self, x: Floats) -> bool:
        """Whether the last stage is free to move, and has not reached its target or learnt its mechanism."""
        mechanism = self.objective.mechanism if len(x) == len(self.theta) else None
        return self.last and bool(self.target or (mechanism and not mechanism(self._params(x))[0]))

    def _within_reach(self, path: Path) -> Path:
        """An open-ended path ends where it leaves its engine's reach, and is then judged by its own latest fall."""
        try:
            yield from path
        except OutOfReach:
            if not (self.open_ended and self.recorder.rows[-1:] and self.recorder.rows[-1]["time"]):
                raise
            self._out_of_reach = True

    def run(self) -> Ending:
        """Follow the path to its end. If it mostly fits noise, begin again with more samples."""
        field, x = self.field, self.theta[self.field.moving]
        descent = self._descent(x)
        settling = Settling(x, self.objective.problem.length)
        validation = self._validation(x) if not descent.fresh and (self.open_ended or self._may_refine) else None
        budget = field.evaluations + max(costs.LONGEST_DESCENT / field.seconds, 4 * _CALLS)
        budget = budget if descent.plain else min(budget, _MOST_EVALUATIONS)
        time, settled, reached = 0.0, False, False
        for time, x in self._within_reach(descent.path):
            if reached := self._record(time, x):
                break
            if self.arrived(x):
                settled = False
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
        if self._out_of_reach:
            kept = self.recorder.keep(time, x), next(row for row in self.recorder.rows[::-1] if 3 * row["time"] <= time)
            return self._ending(time, x, descent, kept[1]["loss"] - kept[0]["loss"] < self.worthwhile, reached)
        return self._ending(time, x, descent, reached or (settled and not descent.plain), reached)

    @property
    def worthwhile(self) -> float:
        """The least fall in loss that counts. An earlier stage may change kl little, and is judged by its own fall."""
        start, end = self.recorder.rows[0], self.recorder.rows[-1]
        scale = end["kl"] if self.last else max(start["loss"] - end["loss"], verdicts.WORTHWHILE * end["kl"])
        endless = self.last and self.stage.stepped and self.objective.problem.infinite
        return verdicts.WORTHWHILE * max(scale, _NEGLIGIBLE_KL if endless else 1e-12)

    def finished(self, x: Floats) -> bool:
        """Whether more training from x, the last point kept, would change little, or an earlier stage has arrived."""
        if not self.last and self.arrived(x):
            return True
        falls = partial(verdicts.would_fall, self.field, x, self.worthwhile)
        if self.stage.batch and not self.engine.redraws:  # other samples cost much here, and are seldom needed
            return not falls() or bool((validation := self._validation(x)) and not falls(validation))
        return not falls(self._validation(x))

    def errors(self, x: Floats, time: float) -> dict[str, float]:
        """The standard error of each single number that moved, after a flow of length `time` to x."""
        where, every = np.arange(len(self.theta))[self.field.moving], self.shared.layout.scalars
        scalars = {key: int(np.searchsorted(where, index)) for key, index in every.items() if index in where}
        return verdicts.end_errors(self.field, x, time, scalars if len(scalars) <= _MOST_SCALARS else {})

    def plan(self, *course: Any, **how: Any) -> Plan:
        """The stage as it ran. The arguments are those of `Plan` from `fresh` on."""
        engine = self.engine
        return Plan(
            ", ".join(self.stage.moves or ["all"]), engine.name, engine.approximate, engine.samples, *course, **how
        )

    def _ending(self, time: float, x: Floats, descent: Descent, finished: bool, reached: bool) -> Ending:
        end, start = self.recorder.keep(time, x), self.recorder.rows[0]
        if end["loss"] > start["loss"] + 6 * (start["kl_stderr"] + end["kl_stderr"]) + 1e-6:
            raise Diverged(
                f"Training diverged: the loss rose from {start['loss']:.4g} to {end['loss']:.4g} in stage "
                f"{self.number}; use a smaller step size, or the flow."
            )
        steps = None if descent.step_size is None else round(time / descent.step_size) if time else 0
        finished = finished or (not self._out_of_reach and self.finished(x))
        course = descent.fresh, time, descent.step_size, steps, bool(finished)
        plan = self.plan(*course, optimizer="flow" if steps is None else "gd")
        return Ending(self.field.whole(x), self.field, plan, self.recorder.rows, self.errors(x, time), reached)
