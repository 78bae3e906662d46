"""Train a reduced model, report the result and plot it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from typer import Option

import dynamics
from dynamics._support.progress import Progress
from dynamics.data.problem import Start
from dynamics.models.ekbote import checked_window
from dynamics.models.stage import Optimizer, Target
from induction import other_models, problems, runs, terminal, trajectories
from induction.checkpoints import Checkpoints
from induction.problems import Method, engine_option
from induction.store import Record

_OUTCOMES = {
    "converged": "it learnt {goal}, with {learnt}",
    "stuck": "it came to rest without {goal}, with {learnt}",
    "unfinished": "it was still learning when the time or steps ran out, with {learnt}",
}
_RESULTS = ("a", "e", "w", "half_time", "loss", "excess", "kl")
_LABELS = {"half_time": "time to half weight"}


@dataclass(frozen=True)
class Settings(problems.ProblemSettings):
    length: Annotated[
        float | None, Option(metavar="T", help="Index of the last token, or inf.", show_default="256, or the model's")
    ] = None  # type: ignore[assignment]
    start: Annotated[Start | None, Option(help="Law of the first token.", show_default="uniform")] = None  # type: ignore[assignment]
    model: Annotated[other_models.Name, Option(help="Whose model. It refuses the options of the others.")] = "ekbote"
    parents: Annotated[
        str | None, Option(metavar="GRAPH", help="nichani: random, chain, or such as -1,0,0,1.", show_default="random")
    ] = None
    loss: Annotated[
        Literal["cross-entropy", "margin"] | None, Option(help="edelman: the loss.", show_default="cross-entropy")
    ] = None
    heads: Annotated[int | None, Option(help="chen: H, heads that see lags 1..--window.", show_default="3")] = None
    degree: Annotated[int | None, Option(help="chen: D, the most heads in a subset.", show_default="2")] = None
    q: Annotated[float | None, Option(help="makkuva: the chance of 1 → 0.", show_default="0.8")] = None
    e: Annotated[float | None, Option(help="makkuva: initial e.", show_default="0.5")] = None
    w: Annotated[float | None, Option(help="makkuva: initial w.", show_default="0.5; -1 if p + q > 1")] = None
    method: Annotated[
        Method | None,
        Option(help="Gradient descent or its flow.", show_default="gd; flow above order 1 and for other models"),
    ] = None
    optimizer: Annotated[
        Optimizer | None, Option(help="An optimiser in place of the method, with a rate that suits the problem.")
    ] = None
    batch: Annotated[
        int | None,
        Option(min=1, metavar="B", help="Draw B independent sequences a step: SGD.", show_default="the population"),
    ] = None
    target: Annotated[
        Target | None, Option(help="Score a batch against the true row or a sampled token.", show_default="row")
    ] = None
    seeds: Annotated[int, Option(min=1, help="Train so many seeds from --seed on, for a median and a band.")] = 1
    joint: Annotated[
        bool | None,
        Option("--joint/--two-stage", help="Train p and a together.", show_default="joint above order 1"),
    ] = None
    engine: Annotated[str | None, engine_option("Engine of each stage that it can serve.")] = None
    p: Annotated[
        str | None,
        Option(
            metavar="P0,P1,...",
            help="Initial p, padded with 0; makkuva: the chance of 0 → 1.",
            show_default="0 on near lags; 0.5",
        ),
    ] = None
    a: Annotated[float | None, Option(help="Initial a.", show_default="0.05; 0.1 above order 1; chen: 0.01")] = None
    engine1: Annotated[str | None, engine_option("Engine of stage 1, or of joint training.")] = None
    step_size1: Annotated[float | None, Option(help="Its step size η, or its optimiser's rate.")] = None
    steps1: Annotated[int | None, Option(help="Its number of steps.")] = None
    time1: Annotated[float | None, Option(help="Its flow time, η × steps.")] = None
    samples1: Annotated[int | None, Option(help="Its kernels or sequences in each evaluation.")] = None
    engine2: Annotated[str | None, engine_option("Engine of stage 2.")] = None
    step_size2: Annotated[float | None, Option(help="Its step size.")] = None
    steps2: Annotated[int | None, Option(help="Its number of steps; 0 skips it.")] = None
    time2: Annotated[float | None, Option(help="Its flow time.")] = None
    samples2: Annotated[int | None, Option(help="Its kernels or sequences in each evaluation.")] = None
    engine3: Annotated[str | None, engine_option("chen: engine of stage 3.")] = None
    step_size3: Annotated[float | None, Option(help="Its step size.")] = None
    steps3: Annotated[int | None, Option(help="Its number of steps; 0 skips it.")] = None
    time3: Annotated[float | None, Option(help="Its flow time.")] = None
    samples3: Annotated[int | None, Option(help="Its kernels or sequences in each evaluation.")] = None
    samples: Annotated[int | None, Option(help="Kernels or sequences in the final evaluation.")] = None
    target_kl: Annotated[float | None, Option(help="Stop below this kl.", show_default="1e-3 above order 1 at inf")] = (
        None
    )

    def stage(self, number: int) -> "dynamics.Stage":
        """The settings of stage 1 or 2."""
        return dynamics.Stage(**{name: getattr(self, f"{name}{number}") for name in other_models.STAGE_OPTIONS})


def _solved(settings: Settings, problem: "dynamics.Problem", **options: Any) -> Any:
    """The run of the paper's model, or the ensemble of its seeds."""
    window, initial = checked_window(problem, settings.window), problems.parse_scalars(settings.p or "")
    passed = "method", "joint", "a", "engine", "optimizer", "batch", "target", "target_kl", "samples"
    options |= {name: getattr(settings, name) for name in passed}
    options |= {"window": window, "stage1": settings.stage(1), "stage2": settings.stage(2)}
    options["p"] = np.pad(initial, (0, max(window + 1 - len(initial), 0))) if initial else None
    if settings.seeds == 1:
        return dynamics.solve(problem, seed=settings.seed, **options)
    return dynamics.solve_many(problem, seeds=range(settings.seed, settings.seed + settings.seeds), **options)


def _other(settings: Settings, **options: Any) -> Record:
    """The record of another paper's model. Each run's summary gains the single numbers that it trained."""
    result = other_models.trained(settings, **options)
    record, members = runs.record_of(result), list(result) if isinstance(result, dynamics.Ensemble) else [result]
    for summary, member in zip(record.summary.get("runs", [record.summary]), members, strict=True):
        summary |= {name: member.history.columns[name][-1] for name in "aew" if name in member.history.columns}
    record = replace(record, settings=settings.resolved(members[0].problem) | record.settings)
    return record if settings.seeds > 1 else replace(record, kind="solve", figures=(*record.figures, settings.model))


def run(settings: Settings, out: Path, progress: Progress) -> Record:
    other_models.refuse_unused(settings)
    options = {"progress": progress, "checkpoints": Checkpoints(out, "solve", settings)}
    if settings.model != "ekbote":
        return _other(settings, **options)
    length = problems.ProblemSettings.length if settings.length is None else settings.length
    settings = replace(settings, length=length, start=settings.start or problems.ProblemSettings.start)
    problem = settings.make_problem()
    result = _solved(settings, problem, **options)
    record = runs.record_of(result)
    progress("Monte Carlo points", 0.0)
    points = {"monte_carlo": trajectories.monte_carlo_points(result)} if settings.seeds == 1 else {}
    return replace(record, settings=settings.resolved(problem) | record.settings, arrays=record.arrays | points)


def _stages(plans: list[dict[str, Any]]) -> object:
    def row(number: int, plan: dict[str, Any]) -> tuple[object, ...]:
        engine = plan["engine"] + (" (approximate)" if plan["approximate"] else "")
        gradient = f"batches of {plan['batch']:,}, {plan['target']} targets" if plan["batch"] else engine
        steps = ("" if plan[name] is None else plan[name] for name in ("step_size", "steps"))
        return number, plan["moves"], plan["optimizer"], gradient, plan["time"], *steps

    header = "stage", "moves", "by", "gradient", "time", "step size", "steps"
    return terminal.table(header, (row(number, plan) for number, plan in enumerate(plans, start=1)))


def _one(summary: dict[str, Any], goal: str) -> Iterator[object]:
    attention, errors = np.array(summary.get("attention", [])), summary["stderr"]
    heaviest = [lag for lag in np.argsort(attention)[::-1][:6] if attention[lag] >= 0.01 * attention.max()]
    rows = [(f"weight on lag {lag}", f"{attention[lag]:.5f}") for lag in sorted(heaviest)]
    values = {name: summary[name] for name in _RESULTS if np.isfinite(summary.get(name, np.nan))}
    unknown = [name for name in values if np.isnan(errors.get(name, np.nan))]
    rows += [
        (
            _LABELS.get(name, name),
            f"{value:.4g}" if name in unknown else terminal.with_error(value, errors.get(name, 0.0)),
        )
        for name, value in values.items()
    ]
    yield terminal.table(("result", "value"), rows)
    cut = f", with {summary['dropped']:.1e} of the weight cut to fit its window" if summary.get("dropped") else ""
    yield f"Evaluated by {summary['engine']}{cut}." + " --seeds gives the spread of what has no error." * bool(unknown)
    yield f"Outcome: {summary['outcome']}; {_OUTCOMES[summary['outcome']].format(goal=goal, learnt=summary['learnt'])}."


def _many(summary: dict[str, Any]) -> Iterator[object]:
    columns = {"weight on lag 1": [run.get("attention", [np.nan] * 2)[1:2] or [0.0] for run in summary["runs"]]}
    columns |= {_LABELS.get(name, name): [run.get(name, np.nan) for run in summary["runs"]] for name in _RESULTS}
    known = {label: values for label, values in columns.items() if np.isfinite(values).all()}
    rows = ((label, *np.quantile(values, [0.5, 0.1, 0.9])) for label, values in known.items())
    yield terminal.table(("result", "median", "10%", "90%"), rows)
    yield f"Outcomes: {', '.join(f'{count} {outcome}' for outcome, count in summary['outcomes'].items())}."


def report(record: Record) -> Iterator[object]:
    model = record.settings.get("model", "ekbote")
    if model == "makkuva":
        ((_, p), (q, _)) = record.arrays["prior_kernels"][0]
        yield f"Model makkuva, on the chain with p = {p:g} and q = {q:g}"
    else:
        yield problems.describe(record.settings) + f", model {model}" * (model != "ekbote")
    if model == "edelman":
        yield f"The {record.settings['loss'] or 'cross-entropy'} loss and kl are means over all positions."
    yield _stages(record.summary["stages"])
    goal = other_models.MODELS[model].goal
    yield from _many(record.summary) if record.kind == "ensemble" else _one(record.summary, goal)
