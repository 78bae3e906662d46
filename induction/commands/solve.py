"""Train the reduced model in two stages, report the result and plot it."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated

import numpy as np
from typer import Option

import dynamics
from dynamics._support.progress import Progress
from dynamics.models.ekbote import checked_window
from induction import problems, terminal, trajectories
from induction.problems import Method, engine_option
from induction.store import Record

_OUTCOMES = {
    "converged": "it learnt the induction head, with {}",
    "stuck": "it came to rest without the induction head, with {}",
    "unfinished": "it was still learning when the time or steps ran out, with {}",
}
_RESULTS = ("a", "half_time", "loss", "excess", "kl")


@dataclass(frozen=True)
class Settings(problems.ProblemSettings):
    method: Annotated[
        Method | None, Option(help="Gradient descent or its flow.", show_default="gd; flow above order 1")
    ] = None
    joint: Annotated[
        bool | None,
        Option("--joint/--two-stage", help="Train p and a together.", show_default="joint above order 1"),
    ] = None
    engine: Annotated[str | None, engine_option("Engine of each stage that it can serve.")] = None
    p: Annotated[
        str | None,
        Option(metavar="P0,P1,...", help="Initial p, padded with 0.", show_default="0 on near lags"),
    ] = None
    a: Annotated[float | None, Option(help="Initial a.", show_default="0.05; 0.1 above order 1")] = None
    engine1: Annotated[str | None, engine_option("Engine of stage 1, or of joint training.")] = None
    step_size1: Annotated[float | None, Option(help="Its step size, η.")] = None
    steps1: Annotated[int | None, Option(help="Its number of steps.")] = None
    time1: Annotated[float | None, Option(help="Its flow time, η × steps.")] = None
    samples1: Annotated[int | None, Option(help="Its kernels or sequences in each evaluation.")] = None
    engine2: Annotated[str | None, engine_option("Engine of stage 2.")] = None
    step_size2: Annotated[float | None, Option(help="Its step size.")] = None
    steps2: Annotated[int | None, Option(help="Its number of steps; 0 skips it.")] = None
    time2: Annotated[float | None, Option(help="Its flow time.")] = None
    samples2: Annotated[int | None, Option(help="Its kernels or sequences in each evaluation.")] = None
    samples: Annotated[int | None, Option(help="Kernels or sequences in the final evaluation.")] = None
    target_kl: Annotated[float | None, Option(help="Stop below this kl.", show_default="1e-3 above order 1 at inf")] = (
        None
    )

    def stage(self, number: int) -> "dynamics.Stage":
        """The settings of stage 1 or 2."""
        names = ("engine", "step_size", "steps", "time", "samples")
        return dynamics.Stage(**{name: getattr(self, f"{name}{number}") for name in names})


def run(settings: Settings, out: Path, progress: Progress) -> Record:
    problem = settings.make_problem()
    window = checked_window(problem, settings.window)
    initial = problems.parse_scalars(settings.p or "")
    result = dynamics.solve(
        problem,
        settings.method,
        window=window,
        joint=settings.joint,
        p=np.pad(initial, (0, max(window + 1 - len(initial), 0))) if initial else None,
        a=settings.a,
        engine=settings.engine,
        stage1=settings.stage(1),
        stage2=settings.stage(2),
        target_kl=settings.target_kl,
        samples=settings.samples,
        seed=settings.seed,
        progress=progress,
    )
    progress("Monte Carlo points", 0.0)
    summary = {
        **{name: getattr(result, name) for name in (*_RESULTS, "outcome", "learnt", "engine", "norm", "dropped")},
        "stderr": {name: getattr(result.stderr, name) for name in _RESULTS},
        "stages": [asdict(plan) for plan in result.stages],
        "attention": result.attention,
    }
    arrays = {
        "p": result.p,
        "monte_carlo": trajectories.monte_carlo_points(problem, result, settings.seed),
        **trajectories.history_arrays(result),
        **problems.kernel_arrays(problem.prior),
    }
    used = {"window": window, "method": result.method, "joint": len(result.stages) == 1, "a": result.history.a[0]}
    return Record("solve", {**settings.resolved(problem), **used}, summary, arrays, ("training",))


def report(record: Record) -> Iterator[object]:
    summary = record.summary
    yield problems.describe(record.settings)
    yield terminal.table(
        ("stage", "moves", "engine", "flow time", "step size", "steps"),
        (
            (
                number,
                plan["moves"],
                plan["engine"] + (" (approximate)" if plan["approximate"] else ""),
                plan["time"],
                *(("flow", "") if plan["steps"] is None else (plan["step_size"], plan["steps"])),
            )
            for number, plan in enumerate(summary["stages"], start=1)
        ),
    )
    attention = summary["attention"]
    heaviest = [lag for lag in np.argsort(attention)[::-1][:6] if attention[lag] >= 0.01 * attention.max()]
    rows = [(f"weight on lag {lag}", f"{attention[lag]:.5f}") for lag in sorted(heaviest)]
    rows += [
        (name.replace("half_time", "time to half weight"), terminal.with_error(summary[name], error))
        for name, error in summary["stderr"].items()
        if np.isfinite(summary[name])
    ]
    yield terminal.table(("result", "value"), rows)
    cut = f", with {summary['dropped']:.1e} of the weight cut to fit its window" if summary["dropped"] else ""
    yield f"Evaluated by {summary['engine']}{cut}."
    yield f"Outcome: {summary['outcome']}; {_OUTCOMES[summary['outcome']].format(summary['learnt'])}."
