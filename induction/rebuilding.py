"""From a stored record to the run that it was made of."""

import math
from contextlib import suppress
from dataclasses import fields
from typing import Any, NoReturn

import numpy as np

import dynamics
from dynamics._support.layout import Layout
from dynamics._support.packing import unpack
from dynamics.recipe.evaluation import cut_to_fit, model_of
from dynamics.recipe.solve import ReducedPlan, ReducedRun
from dynamics.solvers import verdicts
from dynamics.solvers.describing import PRIORS
from dynamics.solvers.result import under
from dynamics.solvers.run import Errors, Plan
from induction.store import Record


class _Absent(dynamics.Objective):
    """Stands for an objective that holds the user's code. Its `problem` is None if the prior is such code."""

    def __init__(self, problem: Any) -> None:
        self.problem = problem

    def __repr__(self) -> str:
        return "Objective(not stored)"

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("__"):
            raise AttributeError(name)
        raise ValueError("A stored run holds no code; give its objective, as in load(folder, objective=...).")


def _number(value: Any) -> float:
    """What strict JSON holds as null or a string."""
    return math.nan if value is None else float(value)


def _problem(settings: dict[str, Any], arrays: dict[str, Any]) -> dynamics.Problem | None:
    if (kind := PRIORS.get(settings["prior"])) is None:
        return None
    if kind is dynamics.FinitePrior:
        labels = arrays["prior_labels"].tolist() if "prior_labels" in arrays else None
        prior = kind(arrays["prior_kernels"], arrays.get("prior_weights"), labels=labels)
    else:
        prior = kind(**{field.name: settings[field.name] for field in fields(kind)})
    conventions: dict[str, Any] = {name: settings.get(name) for name in ("query", "start", "eps", "parents")}
    return dynamics.Problem(prior, float(settings["length"]), **conventions)


def _params(arrays: dict[str, Any], like: Any) -> Any:
    params = unpack(arrays, "params")
    if like is None:
        return params
    leaves = list(params.values()) if "params_by_path" in arrays else params
    stored, wanted = Layout.of(leaves), Layout.of(like)
    shapes = [[shape for shape in layout.shapes if shape is not None] for layout in (stored, wanted)]
    if shapes[0] != shapes[1]:
        raise ValueError(f"The stored parameters have the shapes {shapes[0]}; give `like` with those.")
    return wanted.tree(stored.vector(leaves))


def _objective(record: Record, params: Any) -> dynamics.Objective:
    problem, settings = _problem(record.settings, record.arrays), record.settings
    if problem and "p" in record.arrays:
        with suppress(dynamics.OutOfReach):
            seed = settings.get("objective", settings)["seed"]
            return cut_to_fit(problem, params, samples=settings["samples"], seed=seed)
    elif problem and (own := settings["objective"])["norm"] is not None:
        return dynamics.Objective(problem, model_of(problem, own["norm"]), own["engine"], own["samples"], own["seed"])
    return _Absent(problem)


def _finished(
    plan: dict[str, Any], stage: dynamics.History, last: bool, objective: dynamics.Objective, params: Any
) -> bool:
    """Whether the loss fell little in the stage's second half; or, after the last stage, would fall little."""
    fall = np.interp(stage.time[-1] / 2, stage.time, stage.loss) - stage.loss[-1]
    scale = stage.kl[-1] if last else stage.loss[0] - stage.loss[-1]
    if stage.time[-1] > 0 and fall <= verdicts.WORTHWHILE * scale and not plan["fresh"]:
        return True
    if not last or isinstance(objective, _Absent):
        return bool(stage.time[-1] > 0 and fall <= verdicts.WORTHWHILE * scale + 4 * stage.kl_stderr[-1])
    probe = dynamics.Stage(steps=0, moves=None if plan["moves"] == "both" else "a", tabulate=plan["moves"] == "a")
    return dynamics.descend(objective, params, probe).stages[0].finished


def _completed(record: Record, history: dynamics.History, objective: dynamics.Objective, params: Any) -> dict[str, Any]:
    """The summary of a run by release 0.2.0, with what that did not store. It called most runs "finished"."""
    summary, stages = record.summary, []
    for number, plan in enumerate(summary["stages"], start=1):
        last, method = number == len(summary["stages"]), "flow" if plan["steps"] is None else "gd"
        finished = summary["outcome"] != "finished" or _finished(
            plan, history.of_stage(number), last, objective, params
        )
        stages.append(plan | {"finished": finished, "optimizer": method})
    learnt, words = dynamics.models.Ekbote(record.settings["states"], True, record.settings["order"]).mechanism(params)
    outcome = ("converged" if learnt else "stuck") if all(plan["finished"] for plan in stages) else "unfinished"
    first = history.of_stage(1)
    heaviest = np.maximum.accumulate(first.attention.max(axis=1))
    return summary | {
        "stages": stages,
        "stderr": {"a": None, "half_time": None} | summary["stderr"],
        "outcome": outcome if summary["outcome"] == "finished" else summary["outcome"],
        "learnt": words,
        "half_time": np.interp(0.5, heaviest, first.time, right=math.nan),
    }


def _run(record: Record, objective: dynamics.Objective | None, like: Any) -> dynamics.Run:
    arrays, reduced = record.arrays, "p" in record.arrays
    columns = under("history_", arrays)
    history = dynamics.History(columns | {"time_stderr": columns.get("time_stderr", math.nan * columns["time"])})
    params = {"a": np.float64(record.summary["a"]), "p": arrays["p"]} if reduced else _params(arrays, like)
    objective = objective or _objective(record, params)
    summary = record.summary if "learnt" in record.summary else _completed(record, history, objective, params)
    errors = {name: _number(error) for name, error in summary["stderr"].items()}
    values: dict[str, Any] = {name: _number(summary[name]) for name in ("loss", "excess", "kl")}
    values["stderr"] = Errors(**{name: errors.pop(name) for name in list(values)}, others=errors)
    values |= {name: _number(summary[name]) for name in ("dropped", "half_time") if reduced}
    values |= {name: summary[name] for name in ("outcome", "learnt", "engine")}
    return (ReducedRun if reduced else dynamics.Run)(
        params=params,
        method=record.settings["method"],
        stages=tuple((ReducedPlan if reduced else Plan)(**plan) for plan in summary["stages"]),
        history=history,
        objective=objective,
        seed=record.settings["seed"],
        settings=record.settings,
        stored=vars(record),
        **values,
    )


def result(record: Record, objective: dynamics.Objective | None, like: Any) -> "dynamics.Run | dynamics.Ensemble[Any]":
    """The run or the ensemble in `record`. The other arguments are those of `load`."""
    if record.kind != "ensemble":
        return _run(record, objective, like)
    shared, runs = {name: value for name, value in record.arrays.items() if name.startswith("prior_")}, []
    for index, summary in enumerate(record.summary["runs"]):
        arrays, settings = shared | under(f"run{index}_", record.arrays), record.settings | {"seed": summary["seed"]}
        kind = "solve" if "p" in arrays else "descend"
        runs.append(_run(Record(kind, settings, summary, arrays, record.figures, record.versions), objective, like))
    return dynamics.Ensemble(tuple(runs), settings=record.settings, stored=vars(record))
