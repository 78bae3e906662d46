"""Each feature through the Python API, at a usual size and at ten times that size."""

import multiprocessing
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import dynamics
from dynamics import Objective, Problem, RegularPrior, Stage
from induction import stock
from induction.benchmarks.command_line import megabytes


class Job(NamedTuple):
    """What is done, which size grows, its usual value, and the work at a size."""

    name: str
    grows: str
    size: int
    work: Callable[[int], object]


def _point(length: int) -> dict[str, Any]:
    return {"p": np.eye(1, length + 1, 1)[0], "a": 1.0}


def _own_model(samples: int) -> object:
    from induction.benchmarks import own_models

    return Objective(stock.problem(127), own_models.predict(stock.STATES, False), samples=samples).estimate(_point(127))


def _hessian(length: int) -> object:
    return Objective(stock.problem(length), dynamics.models.Ekbote(stock.STATES), samples=256).hessian(_point(length))


def _seeds(count: int) -> object:
    objective = Objective(stock.problem(64), dynamics.models.Ekbote(stock.STATES), samples=256)
    return dynamics.descend_many(objective, _point(64), Stage(step_size=10.0, steps=500, batch=16), seeds=count)


def _order(order: int) -> Callable[[int], object]:
    prior = RegularPrior(2, stock.GAMMA, order=order)
    return lambda length: dynamics.solve(Problem(prior, length), window=order)


JOBS = (
    Job("a user's predict, T = 127", "samples", 2**14, _own_model),
    Job("Hessian on 256 sequences", "T", 25, _hessian),
    Job("500 steps of SGD, T = 64", "seeds", 32, _seeds),
    Job("solve", "T", 50_000, lambda length: dynamics.solve(stock.problem(length), "flow")),
    Job("solve, order 2", "T", 500, _order(2)),
    Job("solve, order 3", "T", 500, _order(3)),
)


def _sizes(index: int) -> list[tuple[float, float]]:
    """The seconds and the peak resident MB so far: cold, warm, and at ten times the size."""
    import resource

    job, results = JOBS[index], []
    for factor in (1, 1, 10):
        began = time.perf_counter()
        job.work(factor * job.size)
        results.append((time.perf_counter() - began, megabytes(resource.getrusage(resource.RUSAGE_SELF))))
    return results


def measure(job: Job) -> dict[str, Any]:
    """One job in a new process, and the factors by which its time and that process's memory grow."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        (cold, _), (warm, memory), (longer, more) = pool.apply(_sizes, [JOBS.index(job)])
    row = {"work": job.name, "grows": job.grows, "from": job.size, "cold_seconds": cold, "warm_seconds": warm}
    return row | {"time_at_10x": longer / warm, "peak_MB": memory, "memory_at_10x": more / memory}
