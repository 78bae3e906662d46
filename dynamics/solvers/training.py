"""`descend`: follow each stage's path, and judge the result."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from dynamics._support import checks
from dynamics._support.layout import Params
from dynamics._support.progress import Progress, silent
from dynamics.models.stage import Stage
from dynamics.objective import Objective
from dynamics.solvers import describing, verdicts
from dynamics.solvers.ensemble import Ensemble
from dynamics.solvers.history import History
from dynamics.solvers.journal import Journal, Store
from dynamics.solvers.run import Errors, Outcome, Run
from dynamics.solvers.staging import Ending, Shared, Staging, Watch

ENSEMBLE_POINTS = 32


def _resolved(objective: Any, params: Params) -> Objective:
    result = objective(params) if callable(objective) else objective
    if not isinstance(result, Objective):
        raise ValueError(f"objective is {result!r}; give a dynamics.Objective.")
    return result


def _outcome(objective: Objective, params: Params, endings: Sequence[Ending]) -> tuple[Outcome, str]:
    """How a run ended, and what it learnt."""
    end = endings[-1]
    learnt, words = objective.mechanism(params) if objective.mechanism else (True, "")
    if not (learnt if end.reached else all(ending.plan.finished for ending in endings)):
        return "unfinished", words
    enough = verdicts.WORTHWHILE * end.rows[-1]["kl"]
    if not objective.mechanism and not end.reached and endings[0].rows[0]["loss"] - end.rows[-1]["loss"] < enough:
        learnt = not verdicts.on_a_saddle(end.field, end.theta[end.field.moving], enough)
        words = "" if learnt else "nothing: it rests on a saddle"
    return "converged" if learnt else "stuck", words


def checked_seeds(seeds: int | Iterable[int]) -> list[int]:
    """Distinct seeds. A number n stands for 0..n-1."""
    listed = seeds if isinstance(seeds, Iterable) else range(checks.integer("seeds", seeds, 1, 2**16))
    checked = [checks.integer("seed", seed, 0) for seed in listed]
    if not checked or len(set(checked)) < len(checked):
        raise ValueError(f"seeds is {seeds!r}; give their number, or a list of distinct ones.")
    return checked


def _checked_stages(stages: Sequence[Stage] | Stage | None) -> list[Stage]:
    listed = [stages or Stage()] if stages is None or isinstance(stages, Stage) else list(stages)
    if not listed or not all(isinstance(stage, Stage) for stage in listed):
        raise ValueError(f"stages is {stages!r}; give a list of at least one dynamics.Stage.")
    for stage in listed:
        if stage.steps is None and not isinstance(stage.optimizer, str | None):
            raise ValueError('An Optax optimiser has no length of its own; give steps, or a name such as "adam".')
    return listed


def _judged(objective: Any, shared: Shared, endings: Sequence[Ending], asked: dict[str, Any]) -> Run:
    """The run that these stages make, evaluated on samples that they never saw."""
    trained = shared.layout.tree(endings[-1].theta)
    final = _resolved(objective, trained)
    estimate, plans = final.estimate(trained), tuple(ending.plan for ending in endings)
    others = {name: error for ending in endings for name, error in ending.errors.items()}
    errors = Errors(estimate.stderr.loss, estimate.stderr.excess, estimate.stderr.kl, others)
    results = estimate.loss, estimate.excess, estimate.kl, errors, *_outcome(final, trained, endings), estimate.engine
    history = History.of([row for ending in endings for row in ending.rows])
    method = next((plan.optimizer for plan in plans if plan.time), shared.method)
    settings = describing.objective_settings(final) | asked | {"method": method, "seed": shared.seed}
    return Run(trained, *results, method, plans, history, final, shared.seed, settings=settings)


def _endings(stage: Stage, members: Sequence[Staging]) -> list[Ending]:
    if not stage.stepped:
        return [member.run() for member in members]
    from dynamics.solvers import stepping

    return stepping.together(members)


def descend(
    objective: Objective | Callable[[Params], Objective],
    params: Params,
    stages: Sequence[Stage] | Stage | None = None,
    method: str = "flow",
    seed: int = 0,
    *,
    target_kl: float | None = None,
    points: int = 128,
    tolerance: float | None = None,
    progress: Progress = silent,
    watch: Watch | None = None,
    checkpoints: Store | None = None,
) -> Run:
    """Train a model, one stage after another.

    Args:
        objective: what to descend and to evaluate at the end; or a function from the current parameters to that.
        params: the start, any pytree.
        stages: the schedule. The default is one stage that moves everything until it converges.
        method: "flow", the ODE θ' = -∇L, or "gd", the steps θ ← θ - η∇L. A stage's optimizer overrides it.
        seed: fixes the samples of training, which are never those of the final evaluation.
        target_kl: stop the last stage once kl is safely below this.
        points: the most points that the history keeps for each stage.
        tolerance: the flow's local error: 1e-6, or 1e-4 on sampled sequences.
        progress: called with the name of the current task and the fraction of it that is done.
        watch: called with the stage's number, the time and the parameters at every point that a solver gives.
        checkpoints: a mapping in which the work is kept as it is done. The same call with the same mapping goes on
            from there, to the same result. Each descent needs one of its own.

    Returns:
        The `Run`: the trained parameters, their loss, the outcome and the history.

    Example:
        >>> import dynamics
        >>> problem = dynamics.Problem(dynamics.FinitePrior([[0.9, 0.1], [0.2, 0.8]]), length=100)
        >>> model = dynamics.WindowModel(lambda params, window, query: params["a"] * (window[1] == query[0]), 1)
        >>> run = dynamics.descend(dynamics.Objective(problem, model), {"a": 0.0})
        >>> run.outcome, bool(run.kl < run.history.kl[0] / 10)
        ('converged', True)
    """
    options: dict[str, Any] = {"target_kl": target_kl, "points": points, "tolerance": tolerance, "progress": progress}
    watch_seed = (lambda _, *point: watch(*point)) if watch else None
    return descend_many(
        objective, params, stages, method, [seed], watch=watch_seed, checkpoints=checkpoints, **options
    )[0]


def descend_many(
    objective: Objective | Callable[[Params], Objective],
    params: Params,
    stages: Sequence[Stage] | Stage | None = None,
    method: str = "flow",
    seeds: int | Iterable[int] = 32,
    *,
    target_kl: float | None = None,
    points: int = ENSEMBLE_POINTS,
    tolerance: float | None = None,
    progress: Progress = silent,
    watch: Callable[[int, int, float, Params], None] | None = None,
    checkpoints: Store | None = None,
) -> Ensemble[Run]:
    """`descend` for many seeds. A stage with an optimizer or a batch steps them all at once.

    Each run is what `descend` gives for its seed, except that a rate or a length that is left open is chosen once for
    all of them. The other arguments are those of `descend`.

    Args:
        seeds: the seeds, or their number.
        watch: its first argument is the seed.

    Returns:
        An `Ensemble`: the runs, with their median and a band.

    Example:
        >>> import dynamics, optax
        >>> problem = dynamics.Problem(dynamics.FinitePrior([[0.9, 0.1], [0.2, 0.8]]), length=100)
        >>> model = dynamics.WindowModel(lambda params, window, query: params["a"] * (window[1] == query[0]), 1)
        >>> stage = dynamics.Stage(optimizer=optax.adam(0.05), steps=100, batch=4)
        >>> runs = dynamics.descend_many(dynamics.Objective(problem, model), {"a": 0.0}, stage, seeds=8)
        >>> low, median, high = runs.band()
        >>> bool(low.kl[-1] < median.kl[-1] < high.kl[-1] < median.kl[0] / 10)
        True
    """
    listed = _checked_stages(stages)
    layout, theta = _resolved(listed[0].objective or objective, params).vector(params)
    for stage in listed:
        layout.indices(stage.moves)
    if not np.isfinite(theta).all():
        raise ValueError("params holds -inf, which cannot be trained; give a very negative number, such as -1000.")
    seeds = checked_seeds(seeds)
    method, points = checks.choice("method", method, ("gd", "flow")), checks.integer("points", points, 4, 10_000)
    tolerance = None if tolerance is None else checks.real("tolerance", tolerance, 1e-13, 0.1)
    target = None if target_kl is None else checks.real("target_kl", target_kl, above=0)
    schedule = [describing.stage_settings(stage) for stage in listed]
    asked = {"schedule": schedule, "points": points, "tolerance": tolerance, "target_kl": target}
    subject = repr((asked, method, seeds))
    common = Shared(layout, method, 0, points, tolerance, progress, None, Journal(checkpoints, subject), {})
    runs = [replace(common, seed=seed, watch=watch and partial(watch, seed)) for seed in seeds]
    thetas, by_stage = [theta] * len(runs), []
    for number, stage in enumerate(listed, start=1):
        goal = (True, target) if number == len(listed) else (False, None)
        members = [
            Staging(shared, number, stage, _resolved(stage.objective or objective, layout.tree(start)), start, *goal)
            for shared, start in zip(runs, thetas, strict=True)
        ]
        by_stage.append(_endings(stage, members))
        thetas = [ending.theta for ending in by_stage[-1]]
    judged = []
    for index, shared in enumerate(runs):
        progress("evaluating", index / len(runs))
        judged.append(_judged(objective, shared, [endings[index] for endings in by_stage], asked))
    return Ensemble(tuple(judged), settings=judged[0].settings | {"seeds": seeds})
