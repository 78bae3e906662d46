"""`descend`: follow each stage's path, and judge the result."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from dynamics._support import checks
from dynamics._support.layout import Params
from dynamics._support.progress import Progress, silent
from dynamics.models.stage import Stage
from dynamics.objective import Objective
from dynamics.solvers import verdicts
from dynamics.solvers.history import History
from dynamics.solvers.run import Errors, Outcome, Run
from dynamics.solvers.staging import Ending, Shared, Staging, Watch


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
    listed = [stages or Stage()] if stages is None or isinstance(stages, Stage) else list(stages)
    if not listed or not all(isinstance(stage, Stage) for stage in listed):
        raise ValueError(f"stages is {stages!r}; give a list of at least one dynamics.Stage.")
    layout, theta = _resolved(objective, params).vector(params)
    if not np.isfinite(theta).all():
        raise ValueError("params holds -inf, which cannot be trained; give a very negative number, such as -1000.")
    for stage in listed:
        layout.indices(stage.moves)
    shared = Shared(
        layout,
        checks.choice("method", method, ("gd", "flow")),
        checks.integer("seed", seed, 0),
        checks.integer("points", points, 4, 10_000),
        None if tolerance is None else checks.real("tolerance", tolerance, 1e-13, 0.1),
        progress,
        watch,
    )
    target = None if target_kl is None else checks.real("target_kl", target_kl, above=0)
    endings: list[Ending] = []
    for number, stage in enumerate(listed, start=1):
        own, last = _resolved(stage.objective or objective, layout.tree(theta)), number == len(listed)
        endings.append(Staging(shared, number, stage, own, theta, last, target if last else None).run())
        theta = endings[-1].theta
    progress("evaluating", 0.0)
    trained = layout.tree(theta)
    final = _resolved(objective, trained)
    estimate = final.estimate(trained)
    others = {name: error for ending in endings for name, error in ending.errors.items()}
    errors = Errors(estimate.stderr.loss, estimate.stderr.excess, estimate.stderr.kl, others)
    results = estimate.loss, estimate.excess, estimate.kl, errors, *_outcome(final, trained, endings), estimate.engine
    history = History.of([row for ending in endings for row in ending.rows])
    return Run(trained, *results, method, tuple(ending.plan for ending in endings), history, final, shared.seed)
