"""Train over lengths and judge Theorem 4: holds (status 0), violated (1) or vacuous (3)."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from typer import Option

import dynamics
import theory
from dynamics._support import checks
from dynamics._support.progress import Progress
from induction import problems, terminal
from induction.checkpoints import Checkpoints
from induction.store import Record

_STATUS = {"violated": 1, "vacuous": 3}
_MOST_LENGTHS = 1000
_PASSED = ("c", "query", "start", "eps", "method", "window", "engine", "samples", "seed")


@dataclass(frozen=True)
class Settings(problems.ProblemSettings):
    length: Annotated[float, Option(metavar="T", help="The longest length.")] = 2**20
    shortest: Annotated[int, Option(help="No length is shorter than this.")] = 16
    factor: Annotated[
        float | None, Option(help="The ratio of one length to the last.", show_default="2; 4 above order 1")
    ] = None
    window: Annotated[int | None, Option(metavar="J", help="Keep lags 0..J.", show_default="all; k at order k")] = None
    c: Annotated[float, Option(help="The c of log(T+1)/(T+1)^(cγ).")] = 1.0
    method: Annotated[problems.Method, Option(help="Gradient descent or its flow.")] = "flow"
    engine: Annotated[str | None, problems.engine_option("Engine of both stages.")] = None
    samples: Annotated[int | None, Option(help="Kernels or sequences behind each kl.")] = None

    def ratio(self, order: int) -> float:
        """`factor`, or its default at this order."""
        return (2 if order == 1 else 4) if self.factor is None else checks.real("factor", self.factor, above=1)

    def lengths(self, order: int = 1) -> list[int]:
        """The geometric grid that ends at `length`."""
        longest, shortest = checks.integer("length", self.length, 2), checks.integer("shortest", self.shortest, 2)
        count = 1 + math.floor(math.log(longest / shortest, self.ratio(order)) + 1e-9)
        if not 4 <= count <= _MOST_LENGTHS:
            raise ValueError(
                f"That grid has {max(count, 0)} lengths, and the check takes 4 to {_MOST_LENGTHS}; "
                "change --length, --shortest or --factor."
            )
        return sorted({round(longest / self.ratio(order) ** step) for step in range(count)})


def _predicted_law(problem: "dynamics.Problem", check: "theory.BoundCheck") -> dict[str, Any] | None:
    """Where Dirichlet rows predict logarithms: their number, the exponent, and the fitted polynomial in log T."""
    from theory import laws, rare_states

    prior, trained = problem.prior, check.trained
    if not isinstance(prior, dynamics.DirichletPrior) or prior.order > 1:
        return None
    power, logs = rare_states.predicted_law(prior.states, prior.alpha, problem.query)
    if not 0 < logs < len(check.lengths) // 2:
        return None
    values, errors = laws.log_polynomial(check.lengths, trained.kl, trained.stderr, power, logs).coefficients
    return {"exponent": power, "logs": logs, "coefficients": values, "stderr": errors}


def _lag_weights(problem: "dynamics.Problem", check: "theory.BoundCheck") -> dict[str, Any]:
    """Above order 1, the trained weights on lags 1..k at each length, and their margins."""
    from dynamics.recipe.evaluation import model_of
    from theory.margins import MAX_CONTEXTS

    if (order := problem.order) == 1:
        return {"weights": None, "margin": None}
    attention = model_of(problem, True).attention
    weights = [np.pad(attention(params["p"]), (0, order))[1 : order + 1] for params in check.params]
    margins = [theory.margin(row, problem.states) for row in weights] if problem.contexts <= MAX_CONTEXTS else None
    return {"weights": weights, "margin": margins}


def run(settings: Settings, out: Path, progress: Progress) -> Record:
    return measure(settings, progress, Checkpoints(out, "bound", settings))


def measure(settings: Settings, progress: Progress, checkpoints: Checkpoints | None = None) -> Record:
    """The command's record. Without `checkpoints` it writes nothing."""
    settings.lengths(settings.order or 1)  # refuses a bad grid before any heavy import
    problem = settings.make_problem()
    lengths = settings.lengths(problem.order)
    passed = {name: getattr(settings, name) for name in _PASSED}
    check = theory.check_bound(problem.prior, lengths, progress=progress, checkpoints=checkpoints, **passed)
    trained, judgement, gamma = check.trained, check.trained.judgement, check.assumptions.gamma
    constant, constant_error = check.sharp_constant or (math.nan, math.nan)
    summary = {
        "verdict": check.verdict,
        "status": _STATUS.get(check.verdict, 0),
        "explanation": judgement and str(judgement),
        "gamma": gamma,
        "failed_assumptions": check.assumptions.failures,
        "constant": judgement and judgement.constant,
        "largest_c": gamma and theory.largest_c(lengths, trained.kl, gamma, trained.stderr),
        "exponent": check.exponent.value,
        "exponent_interval": {"low": check.exponent.low, "high": check.exponent.high},
        "law": check.law._asdict(),
        "predicted_law": _predicted_law(problem, check),
        "sharp_constant": constant,
        "sharp_constant_stderr": constant_error,
        "length_times_kl": lengths[-1] * trained.kl[-1],
        "controls": {name: series.verdict for name, series in check.controls.items()},
        "last_control_kl": {name: series.kl[-1] for name, series in check.controls.items()},
        "lengths": lengths,
        "kl": trained.kl,
        "kl_stderr": trained.stderr,
        "excess": check.excess,
        "bound": judgement and judgement.bound,
        "a": check.a,
        **_lag_weights(problem, check),
        "outcomes": check.outcomes,
        "learnt": check.learnt,
        "converged": check.outcomes.count("converged"),
    }
    controls = np.array([(series.kl, series.stderr) for series in check.controls.values()])
    arrays = {"control_kl": controls[:, 0], "control_stderr": controls[:, 1], **problems.kernel_arrays(problem.prior)}
    resolved = {**settings.resolved(problem), "eps": settings.eps, "factor": settings.ratio(problem.order)}
    return Record("bound", resolved, summary, arrays, ("bound",))


def report(record: Record) -> Iterator[object]:
    summary, applies = record.summary, record.summary["bound"] is not None
    kl = summary["kl"]
    columns = {
        "T": summary["lengths"],
        "excess": summary["excess"],
        "kl": map(terminal.with_error, kl, summary["kl_stderr"]),
        **({"C·B(T)": summary["bound"]} if applies else {}),
        "T·kl": kl * summary["lengths"],
        "a": summary["a"],
        **({"margin": summary["margin"]} if summary["margin"] else {}),
        "outcome": summary["outcomes"],
    }
    yield problems.describe(record.settings)
    yield terminal.table(list(columns), zip(*columns.values(), strict=True))
    for length, outcome, learnt in zip(summary["lengths"], summary["outcomes"], summary["learnt"], strict=True):
        if outcome != "converged":
            yield f"At T = {length} training is {outcome}: {learnt}"
    law = theory.Law(**summary["law"])
    yield f"Law: kl ≈ {law}, with {'a' if law.log else 'no'} factor log T"
    yield f"Exponent: {law.exponent:.4f} (95% interval {law.low:.4f} to {law.high:.4f})"
    if predicted := summary["predicted_law"]:
        form = "log T" if predicted["logs"] == 1 else "(log T)²"
        leading = terminal.with_error(predicted["coefficients"][0], predicted["stderr"][0])
        yield f"Predicted for these rows: A·{form}/T^{predicted['exponent']:.4g} to leading order; A fits as {leading}"
    constant = summary["sharp_constant"]
    sharp = terminal.with_error(constant, summary["sharp_constant_stderr"]) if math.isfinite(constant) else "not finite"
    yield f"T·kl at the longest length: {summary['length_times_kl']:.4f}; the sharp constant K is {sharp}"
    if not applies:
        yield "kl of the controls there: " + ", ".join(
            f"{name} {kl:.3g}" for name, kl in summary["last_control_kl"].items()
        )
        yield "Theorem 4 does not cover this prior, so there is no verdict. These assumptions fail:"
        yield from (f"  - {failure}" for failure in summary["failed_assumptions"])
        return
    yield f"c = {record.settings['c']:g}, γ = {summary['gamma']:.4g}, C = {summary['constant']:.4g}"
    yield "Controls: " + ", ".join(f"{name} {verdict}" for name, verdict in summary["controls"].items())
    yield f"Verdict: {summary['explanation']}"
