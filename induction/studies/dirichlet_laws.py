"""The law of kl on Dirichlet rows over S and α, with all the weight on lag 1, by `transfer` up to T = 10⁹."""

import itertools
import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import optimize

import dynamics
import theory
from dynamics._support.progress import Progress
from induction import store
from induction.store import Record
from theory import floor, laws, rare_states

FIGURES = ("dirichlet_map", "dirichlet_logs")
SHIPPED = store.SHIPPED / "dirichlet-laws"
STATES, ALPHAS, QUERIES = (2, 3, 4, 5), (0.2, 0.25, 1 / 3, 0.5, 1.0, 2.0), ("uniform", "chain")
LENGTHS = tuple(10**power for power in range(3, 10))
KERNELS = {2: 8192, 3: 4096, 4: 4096, 5: 2048}
"""At each length, where rare kernels matter. Elsewhere there are `FEW_KERNELS`."""
FEW_KERNELS = 256
FLOORS = {(2, 1.0): 2048, (2, 0.5): 2048, (3, 0.25): 1024}
"""The S and α at which the Bayes floor is measured too, with the number of kernels."""
EPS_POWER = 0.75
"""At S = 2 and α = 1, the model is also measured with ε = T^-0.75."""
_LAG_ONE, _TUNING_LENGTH = (-100.0, 0.0), 10**5


def model_kl(offset: float, problem: "dynamics.Problem") -> float:
    """kl with all the weight on lag 1, at a = log T + `offset`."""
    return dynamics.gradient(problem, _LAG_ONE, math.log(problem.length) + offset, True, "transfer").kl


def _best_offset(prior: "dynamics.DirichletPrior", query: str, seed: int) -> float:
    """The best a - log T at one middling length."""
    problem = dynamics.Problem(prior, _TUNING_LENGTH, query)

    def kl(offset: float) -> float:
        return rare_states.rare_state_mean(problem, partial(model_kl, offset), FEW_KERNELS // 2, seed).value

    return optimize.minimize_scalar(kl, bounds=(-2, 4), options={"xatol": 0.3}).x


def measure(
    problems: list["dynamics.Problem"], value: Callable[["dynamics.Problem"], float], kernels: int, seed: int
) -> dict[str, Any]:
    """The mean of `value` on each problem, from independent kernels."""
    means = [rare_states.rare_state_mean(each, value, kernels, seed + int(each.length)) for each in problems]
    return {"kernels": kernels, "kl": [mean.value for mean in means], "stderr": [mean.stderr for mean in means]}


def with_fits(series: dict[str, Any], power: float) -> dict[str, Any]:
    """`series` with the law that its losses choose, and with polynomials in log T at the predicted `power`."""
    losses = LENGTHS, series["kl"], series["stderr"]
    fits = [laws.log_polynomial(*losses, power, logs) for logs in range(3)]
    leading = [{"value": fit.coefficients.value[0], "stderr": fit.coefficients.stderr[0]} for fit in fits]
    misfits = [fit.misfit for fit in fits]
    return series | {"law": theory.law(*losses)._asdict(), "leading": leading, "misfits": misfits}


def cell(states: int, alpha: float, query: str, seed: int) -> dict[str, Any]:
    """Everything that is measured for one prior and query."""
    prior, (power, logs) = dynamics.DirichletPrior(states, alpha), rare_states.predicted_law(states, alpha, query)
    seed = int(np.random.SeedSequence([seed, states, round(1000 * alpha), QUERIES.index(query)]).generate_state(1)[0])
    offset, problems = _best_offset(prior, query, seed), [dynamics.Problem(prior, each, query) for each in LENGTHS]
    kernels = KERNELS[states] if query == "uniform" and rare_states.tail_exponent(states, alpha) < 2 else FEW_KERNELS
    series = {"model": measure(problems, partial(model_kl, offset), kernels, seed)}
    if query == "uniform" and (states, alpha) in FLOORS:
        series["floor"] = measure(problems, partial(floor.smoothed_counts_kl, alpha), FLOORS[states, alpha], seed)
    if (states, alpha, query) == (2, 1.0, "uniform"):
        problems = [dynamics.Problem(prior, each, eps=each**-EPS_POWER) for each in LENGTHS]
        series["larger_eps"] = measure(problems, partial(model_kl, offset), kernels, seed)
    facts = {"states": states, "alpha": alpha, "query": query, "offset": offset, "power": power, "logs": logs}
    return facts | {name: with_fits(values, power) for name, values in series.items()}


def compute(seed: int, progress: Progress) -> Record:
    grid, cells = list(itertools.product(STATES, ALPHAS, QUERIES)), []
    for index, point in enumerate(grid):
        progress("Dirichlet rows", index / len(grid))
        cells.append(cell(*point, seed))
    settings = {"lengths": LENGTHS, "eps_power": EPS_POWER, "seed": seed}
    return Record("dirichlet-laws", settings, {"cells": cells}, {}, FIGURES)
