"""`solve`: the paper's two stages."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dynamics._support.arrays import Floats
from dynamics._support.layout import Params
from dynamics._support.packing import Arrays
from dynamics._support.progress import Progress, silent
from dynamics.data.problem import Problem
from dynamics.models import ekbote
from dynamics.models.setup import Setup
from dynamics.models.stage import Stage
from dynamics.objective import Objective
from dynamics.recipe import inspection
from dynamics.recipe.evaluation import Cut, cut_to_fit, model_of
from dynamics.solvers import interpolation
from dynamics.solvers.ensemble import Ensemble
from dynamics.solvers.journal import Store
from dynamics.solvers.run import Plan, Run
from dynamics.solvers.training import ENSEMBLE_POINTS, checked_seeds, descend_many

TARGET_KL = 1e-3
"""Where a higher-order run at T = ∞ stops by default."""


@dataclass(frozen=True)
class ReducedPlan(Plan):
    """A `Plan` whose `moves` is "p", "a" or "both", with its `norm` and the weight δ `dropped` from p."""

    norm: bool
    dropped: float


@dataclass(frozen=True, repr=False)
class ReducedRun(Run):
    """A `Run` of the paper's model. Its results are those of the model with the norm.

    Attributes:
        dropped: the weight δ ≤ 1e-3 that the final evaluation cut from p.
        half_time: the time in stage 1 at which one lag first held half the weight, or NaN. `stderr.half_time` and
            `stderr.a` are the errors of this and of a.
    """

    dropped: float
    half_time: float
    norm = True
    _KIND = "solve"

    def _summary(self) -> dict[str, Any]:
        own = {name: getattr(self, name) for name in ("a", "half_time", "norm", "dropped")}
        return own | super()._summary() | {"attention": self.attention.tolist()}

    def _params_arrays(self) -> Arrays:
        return {"p": self.p}

    @property
    def p(self) -> Floats:
        """The trained positional scalars, by lag."""
        return self.params["p"]

    @property
    def a(self) -> float:
        """The trained attention scalar."""
        return float(self.params["a"])

    @property
    def attention(self) -> Floats:
        """softmax(p), by lag."""
        return ekbote.Ekbote(self.settings["states"], self.norm, self.settings["order"]).attention(self.p)

    def predict(self, tokens: ArrayLike) -> Floats:
        return inspection.predict(self.problem, self.p, self.a, tokens, self.norm)


def _with_defaults(stage: Stage, optimizer: Any = None, batch: int | None = None, target: str | None = None) -> Stage:
    """`stage`, with these wherever it has none of its own."""
    return replace(
        stage,
        optimizer=optimizer if stage.optimizer is None else stage.optimizer,
        batch=batch if stage.batch is None else stage.batch,
        target=stage.target if target is None or stage.target == "token" else target,  # type: ignore[arg-type]
    )


def paper_setup(
    problem: Problem,
    window: int | None = None,
    joint: bool | None = None,
    p: ArrayLike | None = None,
    a: float | None = None,
    engine: str | None = None,
    stage1: Stage | None = None,
    stage2: Stage | None = None,
    seed: int = 0,
    **stepping: Any,
) -> Setup:
    """The paper's model, start and stages, ready for `descend`. The arguments are those of `solve`.

    `stepping` is its `optimizer`, `batch` and `target`.
    """
    params, first, second = ekbote.start(problem, window, p, a), stage1 or Stage(), stage2 or Stage()
    joint = problem.order > 1 if joint is None else joint
    if joint and second != Stage():
        raise ValueError("Joint training is one stage; put its settings in stage 1.")
    first, second = (_with_defaults(stage, **stepping) for stage in (first, second))
    objective = Objective(problem, model_of(problem, True), seed=seed)
    first = replace(first, engine=first.engine or engine, objective=objective)
    if joint:
        return Setup(objective, params, [first])
    name = second.engine or (None if engine in ("linear", "expansion") else engine) or "auto"
    narrowed = partial(cut_to_fit, problem, calls=interpolation.CALLS, engine=name, samples=second.samples, seed=seed)
    first = replace(first, moves=["p"], objective=Objective(problem, model_of(problem, False), seed=seed))
    stepwise = name == "monte-carlo" and not second.batch
    return Setup(objective, params, [first, replace(second, moves=["a"], objective=narrowed, tabulate=not stepwise)])


class _HalfWeight:
    """Watches stage 1 for the time at which the heaviest lag reaches half the weight."""

    def __init__(self, model: ekbote.Ekbote) -> None:
        self.model, self.time, self._before = model, math.nan, (0.0, 1.0)

    def __call__(self, stage: int, time: float, params: Params) -> None:
        if stage == 1 and (math.isnan(self.time) or time == 0):  # a stage may begin again
            self.time = math.nan
            p, (then, before) = params["p"][self.model.first_lag :], self._before
            weight = math.exp(min(p.max() - p.mean(), 50.0)) / len(p)  # Jensen's bound, which is far quicker
            weight = weight if weight < 0.1 else float(self.model.attention(params["p"]).max())
            if weight >= 0.5:
                self.time = then + (time - then) * (0.5 - before) / (weight - before) if time else 0.0
            self._before = time, weight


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
    optimizer: Any = None,
    batch: int | None = None,
    target: str | None = None,
    target_kl: float | None = None,
    samples: int | None = None,
    points: int = 128,
    tolerance: float | None = None,
    seed: int = 0,
    progress: Progress = silent,
    checkpoints: Store | None = None,
) -> ReducedRun:
    """Train the paper's model. Stage 1 moves p without the norm; stage 2 turns the norm on and moves a.

    Args:
        problem: the data.
        method: "gd", gradient descent, or "flow". The default is "gd" at order 1 and "flow" above.
        window: the largest lag J. The default is T, or that of the initial `p`.
        joint: move p and a together, with the norm, in one stage set by `stage1`. The default above order 1.
        p: the initial positional scalars. The default is 0, with far lags held back in wide windows above order 1.
        a: the initial attention scalar: 0.05, or 0.1 above order 1.
        engine: the engine of each stage that names none. "expansion" and "linear" serve stage 1 only.
        stage1: the settings of stage 1, and `stage2` those of stage 2. By default each runs until it has converged.
        optimizer: "sgd", "momentum", "adam" or "adamw", with a rate and a length that suit the problem; or an Optax
            optimiser, for which the stages need `steps`. It serves each stage that has none, as do the next two.
        batch: draw this many independent sequences for each step. With no optimizer, that is SGD.
        target: what they are scored against: the true "row", or a "token" drawn from it.
        target_kl: stop once kl is safely below this. The default is 1e-3 for higher orders at T = ∞.
        samples: kernels or sequences in the final evaluation.
        points: as for `descend`, and so are `tolerance`, `seed`, `progress` and `checkpoints`.

    Returns:
        A `Run` that also has `p`, `a`, `attention`, `half_time`, `dropped` and `norm`.

    Example:
        >>> import dynamics
        >>> kernel = [[0.1, 0.1, 0.8], [0.5, 0.4, 0.1], [0.1, 0.1, 0.8]]
        >>> run = dynamics.solve(dynamics.Problem(dynamics.FinitePrior(kernel), length=256), "flow")
        >>> run.outcome, int(run.attention.argmax()), round(run.a, 2), round(run.kl, 4)
        ('converged', 1, 4.94, 0.0198)
    """
    setup: dict[str, Any] = {"window": window, "joint": joint, "p": p, "a": a, "engine": engine}
    setup |= {"stage1": stage1, "stage2": stage2, "optimizer": optimizer, "batch": batch, "target": target}
    setup |= {"target_kl": target_kl, "samples": samples, "points": points, "tolerance": tolerance}
    return solve_many(problem, method, seeds=[seed], progress=progress, checkpoints=checkpoints, **setup)[0]


def solve_many(
    problem: Problem,
    method: str | None = None,
    *,
    seeds: int | Iterable[int] = 32,
    target_kl: float | None = None,
    samples: int | None = None,
    points: int = ENSEMBLE_POINTS,
    tolerance: float | None = None,
    progress: Progress = silent,
    checkpoints: Store | None = None,
    **setup: Any,
) -> Ensemble[ReducedRun]:
    """`solve` for many `seeds`, or for so many of them, by `descend_many`. It takes the other arguments of `solve`.

    Returns:
        An `Ensemble`: the runs, with their median and a band.
    """
    seeds, model = checked_seeds(seeds), model_of(problem, True)
    _, params, stages = paper_setup(problem, seed=seeds[0], **setup)
    final, cuts = partial(cut_to_fit, problem, samples=samples, seed=seeds[0]), list[Cut]()
    trained = {**params, "p": np.where(np.arange(len(params["p"])) == min(1, len(params["p"]) - 1), 0.0, -50.0)}
    final(trained)  # what is bound to be refused later is refused now
    if len(stages) > 1:
        narrowed = stages[1].objective
        narrowed(trained)

        def recorded(params: Params) -> Cut:
            cuts.append(narrowed(params))
            return cuts[-1]

        stages = [stages[0], replace(stages[1], objective=recorded)]
    endless = target_kl is None and problem.order > 1 and problem.infinite
    halves = {seed: _HalfWeight(model) for seed in seeds}
    runs = descend_many(
        final,
        params,
        stages,
        ("flow" if problem.order > 1 else "gd") if method is None else method,
        seeds,
        target_kl=TARGET_KL if endless else target_kl,
        points=points,
        tolerance=tolerance,
        progress=progress,
        watch=lambda seed, *point: halves[seed](*point),
        checkpoints=checkpoints,
    )
    dropped = [cut.dropped for cut in cuts] or [0.0] * len(runs)
    asked = {"window": len(params["p"]) - 1, "joint": len(stages) == 1, "a": params["a"], "samples": samples}
    reduced = (
        _reduced(run, halves[run.seed].time, cut, endless, asked) for run, cut in zip(runs, dropped, strict=True)
    )
    return Ensemble(tuple(reduced), settings=runs.settings | asked)


def _reduced(run: Run, half_time: float, dropped: float, endless: bool, asked: dict[str, Any]) -> ReducedRun:
    """`run` with what the paper's model adds. Its stage 2 `dropped` so much weight."""
    first = run.history.of_stage(1)
    others = run.stderr.others | {"half_time": float(np.interp(half_time, first.time, first.time_stderr))}
    changes: dict[str, Any] = {
        "settings": run.settings | asked,
        "stderr": replace(run.stderr, others=others),
        "outcome": "stuck" if endless and run.outcome == "converged" and run.kl > 2 * TARGET_KL else run.outcome,
        "stages": tuple(
            ReducedPlan(
                **vars(replace(plan, moves=plan.moves.replace("all", "both"))),
                norm=plan.moves != "p",
                dropped=dropped if plan.moves == "a" else 0.0,
            )
            for plan in run.stages
        ),
    }
    assert isinstance(run.objective, Cut)
    kept = {field.name: getattr(run, field.name) for field in fields(run)}
    return ReducedRun(**kept | changes, dropped=run.objective.dropped, half_time=half_time)
