"""A stage that has an optimiser or a batch, for one run or for many at once."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from dynamics._support.arrays import Floats
from dynamics._support.progress import silent
from dynamics.engines import costs, traced
from dynamics.engines.batches import Batches
from dynamics.engines.task import Task
from dynamics.objective import Objective
from dynamics.solvers import tuning
from dynamics.solvers.field import FARTHEST, Diverged
from dynamics.solvers.flow import HORIZON
from dynamics.solvers.staging import Ending, Staging
from dynamics.solvers.updating import Updater, needs_loss

_PILOT_TOLERANCE, _PILOT_POINTS = 3e-3, 16
_PILOT_EVALUATIONS = 600, 2000
_SLACK, _MOST = 0.3, 1e-2
"""The fall that a survey leaves out: as a share of what is worthwhile; or, of most of the way, of the whole fall."""
_NOISE_SEQUENCES, _NOISE_STREAM = 256, (0, 0)
_SPACING = 0.02


class _Pilot(Staging):
    """A stage that keeps its path, and gives up the rest of it once it has been costly."""

    def _record(self, time: float, x: Floats) -> bool:
        self.path: list[tuple[float, Floats]] = [*self.path, (time, x)] if time else [(time, x)]
        most = np.clip(costs.PROBE / self.field.seconds, *_PILOT_EVALUATIONS)
        return super()._record(time, x) or self.field.evaluations > most


def _kept_steps(steps: int, points: int) -> set[int]:
    """At most so many `points`, half of them evenly spaced in the step and half in its logarithm."""
    even = np.linspace(0, steps, points - points // 2)
    return set(
        np.round([*even, *np.geomspace(1, max(steps, 1), points // 2, endpoint=False)]).clip(max=steps).astype(int)
    )


def _stops(steps: int, kept: set[int]) -> list[int]:
    """The steps at which the runs are looked at."""
    spaced = np.round((1 + _SPACING) ** np.arange(math.log(max(steps, 1)) / math.log1p(_SPACING)))
    return sorted(map(int, kept.union(spaced)))


class Stepping:
    """The stages `members`, which differ only in their seeds and starts, and so take their steps together.

    Each member evaluates the population's loss, for the history and the outcome, and the gradient if there is no batch.
    """

    def __init__(self, members: Sequence[Staging]) -> None:
        self.members, self.first = members, members[0]
        self.stage, self.shared, objective = self.first.stage, self.first.shared, self.first.objective
        self.thetas, self.moving = np.array([member.theta for member in members]), self.first.field.moving
        self.batches = None
        if self.stage.batch:
            task = Task(objective.problem, Objective.scoring(objective, self.shared.layout))  # never a narrowed one
            wanted = np.arange(task.size)[self.moving]
            self.batches = Batches(task, self.stage.batch, self.stage.target == "token", wanted)
        self.streams = [(member.shared.seed, member.number) for member in members]
        self._computed = 0
        self.active, self.flow_times = np.ones(len(members), dtype=bool), np.zeros(len(members))
        self._choose()

    def _choose(self) -> None:
        """Set the optimiser, its name, its rate, the steps, and the time that one of them counts for."""
        stage, seconds = self.stage, costs.STEP + (self.batches or self.first.field).seconds
        self.name = (stage.optimizer or "sgd") if isinstance(stage.optimizer, str | None) else "optax"
        self.optimizer, self.rate, self.steps = stage.optimizer, None, stage.steps or 0
        if self.name != "optax":
            choice = tuning.choose(self.name, stage, self._surveys, seconds)
            self.optimizer = tuning.optimizer(self.name, choice, noisy=bool(self.batches))
            self.rate, self.steps = choice.rate, choice.steps
        timed = self.name == "sgd" and (stage.step_size or stage.time)
        self.fixed_samples = self.name == "optax" and needs_loss(self.optimizer, self.shared.layout)
        self.tick = self.rate if timed and self.rate else 1.0

    def _surveys(self) -> list[tuning.Survey]:
        first, start = self.first, np.median(self.thetas, axis=0)
        self.shared.progress(f"stage {first.number}: choosing the rate", 0.0)
        rough: dict[str, Any] = {
            "tolerance": _PILOT_TOLERANCE,
            "points": _PILOT_POINTS,
            "watch": None,
            "progress": silent,
        }
        shared = replace(self.shared, method="flow", seed=0, **rough)
        flowing = replace(self.stage, optimizer=None, batch=None, target="row", step_size=None, steps=None, time=None)
        pilot = _Pilot(shared, first.number, flowing, first.objective, start, first.last, first.target)
        ending = pilot.run()
        field, fall = ending.field, ending.rows[0]["loss"] - ending.rows[-1]["loss"]

        def variances(x: Floats) -> Floats:
            return self._variances(field.whole(x))[field.moving] if self.batches else np.zeros(len(x))

        strict = self.batches and not first.last  # a later stage builds on it, and its steps are cheap
        slack, limits = (
            pilot.worthwhile * _SLACK / (3 if strict else 1),
            (max(field.sharpest, 1 / HORIZON), pilot.worthwhile),
        )
        return [
            tuning.Survey(*tuning.stretches(pilot.path, left, variances), *limits)
            for left in (slack, max(slack, _MOST * fall))
        ]

    def _variances(self, theta: Floats) -> Floats:
        """Of each entry of a batch's gradient."""
        assert self.batches
        runs, count = len(self.members), max(8, _NOISE_SEQUENCES // self.batches.size)
        streams = [(*_NOISE_STREAM, run) for run in range(runs)]
        rows = [
            self.batches.gradients(np.tile(theta, (runs, 1)), *self.batches.draw(streams, step))
            for step in range(math.ceil(count / runs))
        ]
        return np.concatenate(rows).var(axis=0, ddof=1)

    def _loss(self, theta: Any, *data: Any) -> Any:
        """The loss without the penalty, as a JAX function."""
        if self.batches:
            return self.batches.loss(theta, *data)
        surface = self.first.field.surface
        return traced.loss(surface.engine, surface.seed, surface.layout, None, surface.layout.tree(theta))

    def _fresh(self, member: Staging) -> bool:
        """Whether each step of the population's gradient has new samples."""
        return member.engine.stochastic and member.engine.redraws and not (self.stage.tabulate or self.fixed_samples)

    def _population(self, thetas: Floats, step: int) -> Floats:
        gradients = np.zeros(thetas.shape)
        for run in np.flatnonzero(self.active).tolist():
            member = self.members[run]
            seed = member.field.surface.seed + ((step + 1) << 64) if self._fresh(member) else None
            gradients[run, self.moving] = -member.field.velocity(thetas[run, self.moving], seed)
        return gradients

    def _advance(self, updater: Updater, start: int, stop: int) -> tuple[Floats, Floats]:
        """The parameters after the steps from `start` to `stop`, and the flow time that each run's way is worth."""
        journal, thetas, flow_times = self.shared.journal, self.thetas, self.flow_times.copy()
        if start != self._computed:  # the steps before were read back
            updater.restore(journal.carried)
        with np.errstate(all="ignore"):
            for step in range(start, stop):
                data = self.batches.draw(self.streams, step) if self.batches else ()
                gradients = self.batches.gradients(thetas, *data) if self.batches else self._population(thetas, step)
                before, thetas = thetas, np.where(self.active[:, None], updater(thetas, gradients, data), thetas)
                if not (abs(thetas - self.thetas).max(axis=1) < FARTHEST).all():
                    raise self._diverged(thetas, step)
                if not self.batches:
                    flow_times += abs(thetas - before).max(axis=1) / (abs(gradients).max(axis=1) + 1 / HORIZON)
        self._computed, journal.carried = stop, updater.snapshot()
        return thetas, flow_times

    def _diverged(self, thetas: Floats, step: int) -> Diverged:
        seed = self.members[int(abs(thetas - self.thetas).max(axis=1).argmax())].shared.seed
        return Diverged(
            f"Training diverged at step {step + 1:,} of stage {self.first.number}, with seed {seed}: a parameter is "
            f"not finite or moved by over {FARTHEST:.0e}; use a smaller step size, or clip the gradient."
        )

    def _look(self, step: int, keep: bool) -> None:
        """Report each run's point, and stop those that are at the target or have arrived."""
        for run in np.flatnonzero(self.active).tolist():
            member, x = self.members[run], self.thetas[run, self.moving]
            member.report(step * self.tick, x)
            if (arrived := member.arrived(x)) or keep:
                self.active[run] = not (member.at_target(member.recorder.keep(step * self.tick, x)) or arrived)
        self.shared.progress(f"stage {self.first.number} by {self.name}", step / max(self.steps, 1))

    def run(self) -> list[Ending]:
        """Take the steps, and judge where each run ends."""
        layout, penalty = self.shared.layout, self.first.objective.penalty
        if self.fixed_samples and not self.batches and len(self.members) > 1:  # each has a loss of its own
            return [Stepping([member]).run()[0] for member in self.members]
        kept, done = _kept_steps(self.steps, self.shared.points), 0
        self._look(0, True)
        updater = Updater(self.optimizer, layout, self.moving, self.thetas, penalty, self._loss, not self.batches)
        for stop in _stops(self.steps, kept)[1:]:
            if self.active.any():
                self.thetas, self.flow_times = self.shared.journal.recall(partial(self._advance, updater, done, stop))
                self._look(done := stop, stop in kept)
        return [self._ending(run) for run in range(len(self.members))]

    def _ending(self, run: int) -> Ending:
        """One run cannot tell how far the noise of its batches moved it, so those errors are NaN."""
        member, x = self.members[run], self.thetas[run, self.moving]
        reached = member.at_target(member.recorder.rows[-1])
        self.shared.progress(f"stage {member.number}: judging the end", run / len(self.members))
        rows, exact = member.recorder.rows, member.engine.exact and not self.batches
        errors = member.errors(x, min(self.flow_times[run], HORIZON))  # with batches that time is 0, and costs nothing
        how = {"optimizer": self.name, "batch": self.stage.batch, "target": self.stage.target}
        fresh, time = bool(self.batches) or self._fresh(member), rows[-1]["time"]
        plan = member.plan(fresh, time, self.rate, round(time / self.tick), reached or member.finished(x), **how)
        rows = [row | {"time_stderr": 0.0 if exact else math.nan} for row in rows]
        errors = dict.fromkeys(errors, math.nan) if self.batches else errors
        return Ending(self.thetas[run], member.field, plan, rows, errors, reached)


def together(members: Sequence[Staging]) -> list[Ending]:
    """The endings of these stages. Those with one problem, model and loss are stepped as one."""
    groups: dict[Any, list[Staging]] = {}
    for member in members:
        own = member.objective
        groups.setdefault((own.problem, own.predict, own.cost, own.penalty, own.logits), []).append(member)
    endings = {
        member: ending for group in groups.values() for member, ending in zip(group, Stepping(group).run(), strict=True)
    }
    return [endings[member] for member in members]
