"""`solve`: plan each stage, follow its path, and evaluate the result."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from dynamics._support import checks
from dynamics._support.arrays import Floats
from dynamics._support.progress import Progress, silent
from dynamics.data.problem import Problem
from dynamics.engines.base import Quantities
from dynamics.reduced.inspection import lag_weights
from dynamics.solvers import schedule
from dynamics.solvers.history import History
from dynamics.solvers.schedule import Plan, Stage
from dynamics.solvers.stage_engines import evaluate, narrowed
from dynamics.solvers.system import Moves
from dynamics.solvers.trainer import Trainer

TARGET_KL = 1e-3
"""Where a higher-order run at T = ∞ stops by default."""
_IN_USE = 0.01


@dataclass(frozen=True)
class Run:
    """A finished run.

    Attributes:
        p: the trained positional scalars, by lag; `attention` is their softmax.
        a: the trained attention scalar.
        loss: L at (p, a) with the norm, by an unbiased engine on samples that training never saw. Likewise
            `excess` and `kl`; `stderr` has their errors.
        engine: the engine of that evaluation, and `dropped` the weight δ that its window left out.
        method: "gd" or "flow".
        stages: each stage as it ran.
        outcome: "converged" if kl reached the target. "stuck" if the flow ran its default time without reaching it,
            or, above order 1, without putting weight on each of lags 1..k. Otherwise "finished".
    """

    p: Floats
    a: float
    attention: Floats
    loss: float
    excess: float
    kl: float
    stderr: Quantities
    engine: str
    dropped: float
    method: str
    stages: tuple[Plan, ...]
    outcome: Literal["finished", "converged", "stuck"]
    history: History


def solve(
    problem: Problem,
    method: str | None = None,
    *,
    window: int | None = None,
    joint: bool | None = None,
    p: ArrayLike | None = None,
    a: float | None = None,
    engine: str | None = None,
    stage1: Stage | None = None,
    stage2: Stage | None = None,
    target_kl: float | None = None,
    samples: int | None = None,
    points: int = 128,
    tolerance: float | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> Run:
    """Train the reduced model. Stage 1 moves p without the norm; stage 2 turns the norm on and moves a.

    Args:
        method: "gd", gradient descent, or "flow". The default is "gd" at order 1 and "flow" above.
        window: the largest lag J. The default is T, or that of the initial `p`.
        joint: move p and a together, with the norm, in one stage set by `stage1`. The default above order 1.
        p: the initial positional scalars. The default is 0, with far lags held back in wide windows above order 1.
        a: the initial attention scalar: 0.05, or 0.1 above order 1.
        engine: the engine of each stage that names none. "linear" serves stage 1 only.
        target_kl: stop once kl is safely below this. The default is 1e-3 for higher orders at T = ∞.
        samples: kernels or sequences in the final evaluation.
        points: the most points that the history keeps for each stage.
        tolerance: the flow's local error: 1e-6, or 1e-3 on Monte Carlo.
    """
    higher = problem.order > 1
    chosen = checks.choice("method", ("flow" if higher else "gd") if method is None else method, ("gd", "flow"))
    joint = higher if joint is None else joint
    start = schedule.initial_scalars(problem, problem.window(window)) if p is None else p
    scalars, scale = problem.parameters(start, (0.1 if higher else 0.05) if a is None else a)
    if window is not None and len(scalars) != window + 1:
        raise ValueError(f"p has {len(scalars)} entries but the window is {window}; give {window + 1}, or no window.")
    if joint and stage2 not in (None, Stage()):
        raise ValueError("Joint training is one stage; put its settings in stage 1.")
    stages: list[tuple[Moves, Stage]] = [("both" if joint else "p", stage1 or Stage()), ("a", stage2 or Stage())]
    stages = [
        (moves, stage if stage.engine or (engine == "linear" and moves == "a") else replace(stage, engine=engine))
        for moves, stage in stages[: 1 if joint else 2]
    ]
    target = TARGET_KL if target_kl is None and higher and problem.infinite else target_kl
    trainer = Trainer(
        problem,
        scalars,
        scale,
        checks.integer("points", points, 4, 10_000),
        None if tolerance is None else checks.real("tolerance", tolerance, 1e-13, 0.1),
        None if target is None else checks.real("target_kl", target, above=0),
        progress,
        [],
    )
    seed, g = checks.integer("seed", seed, 0), schedule.signal(problem)
    trained = np.where(np.arange(len(scalars)) == min(1, len(scalars) - 1), 0.0, -50.0)
    narrowed(problem, trained, samples=samples)  # what is bound to be refused later is refused now
    if not joint:
        schedule.plan(problem, trained, scale, *stages[1], chosen, g)
    plans = []
    for number, (moves, stage) in enumerate(stages, start=1):
        plan, stage_engine = schedule.plan(problem, trainer.p, trainer.a, moves, stage, chosen, g)
        trainer.run(number, plan, stage_engine, 8 * seed + 2 * number)
        plans.append(replace(plan, time=trainer.rows[-1][1]))
    progress("evaluating", 0.0)
    final, dropped = evaluate(problem, trainer.p, trainer.a, samples, 8 * seed)
    attention = lag_weights(problem, trainer.p)
    unlearnt = higher and (trainer.a <= 0 or (attention[1 : problem.order + 1] > _IN_USE).sum() < problem.order)
    stuck = (target or unlearnt) and chosen == "flow" and stages[-1][1].time is None and stages[-1][1].steps is None
    return Run(
        p=trainer.p,
        a=trainer.a,
        attention=attention,
        loss=final.loss,
        excess=final.excess,
        kl=final.kl,
        stderr=final.stderr,
        engine=final.engine,
        dropped=dropped,
        method=chosen,
        stages=tuple(plans),
        outcome="converged" if trainer.reached else "stuck" if stuck else "finished",
        history=History(*map(np.array, zip(*trainer.rows, strict=True))),
    )
