"""Print the engines side by side at one point, with z-scores against the most precise."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from typer import Option

import dynamics
from dynamics._support.progress import Progress
from dynamics.models.ekbote import checked_params, checked_window
from induction import problems, terminal
from induction.store import Record

_SCALARS = ("loss", "excess", "kl", "grad_a")
_PRINTED_LAGS = 8


@dataclass(frozen=True)
class Settings(problems.ProblemSettings):
    length: problems.Length = 8
    p: Annotated[
        str | None, Option(metavar="P0,P1,...", help="p, padded with 0 to --window.", show_default="0,2,0")
    ] = None
    a: Annotated[float, Option(help="The attention scalar.")] = 0.5
    norm: Annotated[bool, Option(help="Normalise layer 1's output, as in stage 2.")] = False
    engine: Annotated[str | None, problems.engine_option("Only this engine.", show_default="all that can")] = None
    samples: Annotated[int | None, Option(help="Sequences for Monte Carlo, kernels for the others.")] = None


def _values(quantities: Any) -> dict[str, Any]:
    return {name: getattr(quantities, name) for name in (*_SCALARS, "grad_p")}


def _z_scores(estimate: dict[str, Any], reference: dict[str, Any]) -> dict[str, Any]:
    """Differences in standard errors; NaN where both sides are exact."""
    errors = {name: np.hypot(error, reference["stderr"][name]) for name, error in estimate["stderr"].items()}
    return {
        name: (estimate[name] - reference[name]) / np.where(error > 0, error, np.nan) for name, error in errors.items()
    }


def run(settings: Settings, out: Path, progress: Progress) -> Record:
    problem = settings.make_problem()
    p = [0.0, 2.0, 0.0] if settings.p is None else problems.parse_scalars(settings.p)
    lags = min(len(p), problem.length + 1) if settings.window is None else checked_window(problem, settings.window) + 1
    if settings.p is not None and len(p) > lags:
        raise ValueError(f"--p has {len(p)} entries, but there are only {lags} lags; drop some, or widen the window.")
    scalars = checked_params(problem, np.pad(p, (0, int(lags)))[: int(lags)], settings.a)["p"]
    results, refusals = {}, {}
    names = list(dynamics.ENGINES) if settings.engine is None else [settings.engine]
    for index, name in enumerate(names):
        progress("engines", index / len(names))
        began, seed = time.perf_counter(), len(names) * settings.seed + index  # independent, as z-scores need
        try:
            estimate = dynamics.gradient(problem, scalars, settings.a, settings.norm, name, settings.samples, seed)
        except ValueError as refusal:
            refusals[name] = str(refusal)
        else:
            facts = {name: getattr(estimate, name) for name in ("engine", "samples", "approximate", "norm")}
            values = {**_values(estimate), "stderr": _values(estimate.stderr), **facts}
            results[estimate.engine] = {**values, "seconds": time.perf_counter() - began}
    if not results:
        raise ValueError("\n".join(dict.fromkeys(refusals.values())))
    reference = min(results, key=lambda name: (results[name]["approximate"], results[name]["stderr"]["kl"]))
    for name in results.keys() - {reference}:
        results[name]["z"] = _z_scores(results[name], results[reference])
    summary = {"reference": reference, "engines": results, "refused": refusals}
    used = {**settings.resolved(problem), "window": len(scalars) - 1}
    return Record("gradient", used, summary, {"p": scalars, **problems.kernel_arrays(problem.prior)})


def report(record: Record) -> Iterator[object]:
    engines = record.summary["engines"]
    lags = min(len(record.arrays["p"]), _PRINTED_LAGS)

    def column(values: dict[str, Any]) -> list[float]:
        return [*(values[name] for name in _SCALARS), *values["grad_p"][:lags]]

    header, columns = [""], [[*_SCALARS, *(f"grad_p[{lag}]" for lag in range(lags))]]
    for name, result in engines.items():
        header.append(name + (" (approximate)" if result["approximate"] else ""))
        columns.append(list(map(terminal.with_error, column(result), column(result["stderr"]))))
        if "z" in result and not result["approximate"]:
            header.append("z")
            columns.append(["" if np.isnan(z) else f"{z:+.1f}" for z in column(result["z"])])
    yield problems.describe(record.settings) + f", a = {record.settings['a']:g}"
    yield terminal.table(header, zip(*columns, strict=True))
    if "z" in header:
        yield f"z is the difference from {record.summary['reference']} in standard errors."
    yield from record.summary["refused"].values()
