"""Cost at equal accuracy: seconds × variance over seeds, for this package and for the baseline."""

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
        shape: "spike" is p_1 = log T and the other p = 0, and "random" is standard normal p, both at a = 1. "flat" is
            p = 0 at a = 0.05. "sharp" is p_1 = log T + 7, and "trained" has lag 1 alone, both at a = log T - 3.
        model: "built-in", or the same model as a user would write it: a "window" model or a "predict" function.
        of: the gradient whose variance counts: in "p", "a" or "pa".
        target: the gain to reach, if there is one.
    """

    length: int
    states: int = stock.STATES
    prior: str = "regular"
    shape: str = "spike"
    norm: bool = False
    model: str = "built-in"
    of: str = "p"
    target: int | None = None

    def problem(self) -> "dynamics.Problem":
        if self.prior == "regular":
            return dynamics.Problem(dynamics.RegularPrior(self.states, stock.GAMMA), self.length)
        return dynamics.Problem(dynamics.DirichletPrior(self.states, 0.5), self.length)

    def point(self) -> tuple[Floats, float]:
        log, lag_one = math.log(self.length), np.eye(1, self.length + 1, 1)[0]
        return {
            "spike": (log * lag_one, 1.0),
            "random": (np.random.default_rng(0).normal(size=self.length + 1), 1.0),
            "flat": (0 * lag_one, 0.05),
            "sharp": ((log + 7) * lag_one, log - 3),
            "trained": (np.array([-50.0, 0.0]), log - 3),
        }[self.shape]

    def estimator(self) -> Callable[[int], "dynamics.Estimate"]:
        """From a seed to the estimate with default settings."""
        from induction.benchmarks import own_models

        problem, (p, a) = self.problem(), self.point()
        if self.model == "built-in":
            return lambda seed: dynamics.gradient(problem, p, a, self.norm, seed=seed)
        model = {"window": own_models.window_model, "predict": own_models.predict}[self.model](self.states, self.norm)
        return lambda seed: dynamics.Objective(problem, model, seed=seed).estimate({"p": p, "a": a})


TARGETS = (
    Case(1000, shape="random", target=80),
    Case(255, shape="flat", target=1000),
    Case(127, target=300),
    Case(1000, prior="dirichlet 0.5", target=300),
    Case(2047, target=1000),
    Case(8191, target=10_000),
    Case(4095, shape="trained", norm=True, of="a", target=5000),
    Case(4095, shape="trained", norm=True, model="window", of="a", target=20_000),
)
OWN_MODEL = tuple(
    Case(length, shape=shape, norm=shape == "sharp", model="predict", of="pa")
    for length in (31, 127)
    for shape in ("flat", "spike", "sharp")
)
GENERAL = (
    Case(1000),
    Case(1000, states=32),
    Case(1000, norm=True),
    Case(1000, shape="random", norm=True),
    Case(255, prior="dirichlet 0.5", shape="flat"),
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

    problem, (p, a), of = case.problem(), case.point(), case.of
    seeds *= 4 if case.length < 500 else 1  # short sequences are cheap enough for a sharper variance
    seconds, estimates = timed(case.estimator(), seeds)
    variance = np.var([baseline.flat(each, of) for each in estimates], axis=0, ddof=1).sum()
    reported = np.mean([np.sum(baseline.flat(each.stderr, of) ** 2) for each in estimates])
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
