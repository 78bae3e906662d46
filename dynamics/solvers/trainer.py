"""Following a stage's path: what is recorded, when it stops, and when it has gone wrong."""

import math
from dataclasses import dataclass

import numpy as np

from dynamics._support.arrays import Floats
from dynamics._support.progress import Progress
from dynamics.data.problem import Problem
from dynamics.engines.base import Engine, Estimate
from dynamics.reduced.inspection import lag_weights
from dynamics.solvers import integrators
from dynamics.solvers.history import KEPT_LAGS, Thinning
from dynamics.solvers.schedule import Plan
from dynamics.solvers.system import Diverged, System
from dynamics.solvers.table import Table


@dataclass
class Trainer:
    """The parameters and the history so far, with the settings that all stages share."""

    problem: Problem
    p: Floats
    a: float
    points: int
    tolerance: float | None
    target: float | None
    progress: Progress
    rows: list[tuple]
    reached: bool = False

    def run(self, number: int, plan: Plan, engine: Engine, seed: int) -> None:
        """Run stage `number` from the current parameters."""
        frozen = self.p[: engine.window + 1]
        if plan.moves == "a" and not plan.fresh:
            system: System = Table(engine, frozen, seed)
            theta = np.array([self.a])
        else:
            system, theta = System(engine, plan.moves, seed, plan.fresh), np.append(frozen, self.a)
        if plan.step_size is None or plan.steps is None:
            path = integrators.gradient_flow(
                system, theta, plan.time, self.tolerance or (1e-3 if engine.stochastic else 1e-6)
            )
        else:
            path = integrators.gradient_descent(system, theta, plan.step_size, plan.steps)
        thinning = Thinning(self.points)
        estimates: list[Estimate] = []
        attention = lag_weights(self.problem, self.p)[:KEPT_LAGS].copy()
        for index, (time, theta) in enumerate(path):
            if not (thinning.due(time, theta) or time >= plan.time):
                continue
            estimate, self.a = system.estimate(theta, index), float(theta[-1])
            if plan.moves != "a":
                self.p = theta[:-1]
                attention = lag_weights(self.problem, self.p)[:KEPT_LAGS].copy()
            losses = estimate.loss, estimate.excess, estimate.kl, estimate.stderr.kl, estimate.stderr.loss
            thinning.keep(time, theta, (number, time, *losses, self.a, self.p[:KEPT_LAGS].copy(), attention))
            estimates = [*estimates[:1], estimate]
            done = math.log1p(time) / math.log1p(plan.time) if plan.steps is None and time else time / (plan.time or 1)
            self.progress(f"stage {number} on {plan.engine}", done)
            if self.target and plan.moves != "p" and estimate.kl + 4 * estimate.stderr.kl < 0.95 * self.target:
                self.reached = True
                break
        first, last = estimates[0], estimates[-1]
        if last.kl > first.kl + 6 * (first.stderr.kl + last.stderr.kl) + 1e-6:
            raise Diverged(
                f"Training diverged: kl rose from {first.kl:.4g} to {last.kl:.4g} in stage {number}; "
                "use a smaller step size, or the flow."
            )
        self.rows += thinning.kept
