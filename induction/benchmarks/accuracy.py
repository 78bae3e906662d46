"""Cost at equal accuracy: seconds × variance over seeds, for `dynamics.gradient` and for the baseline."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

import dynamics
from dynamics._support.arrays import Floats
from induction import stock

_BASELINE_SEQUENCES = 2000


@dataclass(frozen=True)
class Case:
    """One row of the benchmark.

    Attributes:
        shape: "spike" is p_1 = log T and the other p = 0, at a = 1. "random" is standard normal p, at a = 1.
            "trained" has all weight on lag 1 and a = log T - 3, and measures ∂L/∂a by `transfer`.
        target: the gain to reach, if there is one.
    """

    length: int
    states: int = stock.STATES
    prior: str = "regular"
    shape: str = "spike"
    norm: bool = False
    target: int | None = None

    def problem(self) -> "dynamics.Problem":
        if self.prior == "regular":
            return dynamics.Problem(dynamics.RegularPrior(self.states, stock.GAMMA), self.length)
        return dynamics.Problem(dynamics.DirichletPrior(self.states, 0.5), self.length)

    def point(self) -> tuple[Floats, float]:
        if self.shape == "trained":
            return np.array([-50.0, 0.0]), math.log(self.length) - 3
        if self.shape == "random":
            return np.random.default_rng(0).normal(size=self.length + 1), 1.0
        return np.where(np.arange(self.length + 1) == 1, math.log(self.length), 0.0), 1.0


TARGETS = (
    Case(127, target=100),
    Case(2047, target=1000),
    Case(8191, target=10_000),
    Case(4095, shape="trained", norm=True, target=5000),
)
GENERAL = (
    Case(1000, states=2),
    Case(1000),
    Case(1000, states=10),
    Case(1000, states=32),
    Case(1000, norm=True),
    Case(1000, prior="dirichlet 0.5"),
    Case(1000, shape="random"),
    Case(3001),
)


def timed(call: Callable[[int], Any], repeats: int) -> tuple[float, list[Any]]:
    """The median seconds of `call(seed)` over seeds, after one call to warm up, and its results."""
    call(repeats)
    seconds, results = [], []
    for seed in range(repeats):
        began = time.perf_counter()
        results.append(call(seed))
        seconds.append(time.perf_counter() - began)
    return float(np.median(seconds)), results


def measure(case: Case, seeds: int) -> dict[str, Any]:
    """The gain over the baseline and over its tuned form, and how the reported variance compares with the true one."""
    from induction.benchmarks import baseline

    problem, (p, a) = case.problem(), case.point()
    engine, of = ("transfer", "grad_a") if case.shape == "trained" else ("monte-carlo", "grad_p")
    seeds *= 4 if case.length < 500 else 1  # short sequences are cheap enough for a sharper variance
    seconds, estimates = timed(lambda seed: dynamics.gradient(problem, p, a, case.norm, engine, seed=seed), seeds)
    variance = np.var([getattr(each, of) for each in estimates], axis=0, ddof=1).sum()
    reported = np.mean([np.sum(getattr(each.stderr, of) ** 2) for each in estimates])
    samples = estimates[0].samples
    plain = baseline.variance(problem, p, a, case.norm, of, _BASELINE_SEQUENCES)
    batch = min(8192 if case.length < 500 else 2048, 2**26 // (case.length * case.states))
    dense = partial(baseline.gradient, problem, p, a, case.norm, of, batch)
    usual, tuned = (
        timed(partial(dense, tuned=form), 3 if case.length < 4000 else 1)[0] / batch for form in (False, True)
    )
    return {
        **vars(case),
        "throughput": usual * samples / seconds,
        "less_variance": plain / (variance * samples),
        "gain": usual * plain / (seconds * variance),
        "gain_over_tuned": tuned * plain / (seconds * variance),
        "variance_over_reported": variance / reported,
    }
