"""Engines by name, the `auto` choice, and `gradient`."""

from contextlib import suppress
from functools import partial

from numpy.typing import ArrayLike

from dynamics._support import checks
from dynamics.data.problem import Problem
from dynamics.engines.base import Engine, Estimate, OutOfReach
from dynamics.engines.enumeration import Enumeration
from dynamics.engines.linear import Linear
from dynamics.engines.monte_carlo import MonteCarlo
from dynamics.engines.transfer import Transfer

ENGINES: dict[str, type[Engine]] = {engine.name: engine for engine in (Enumeration, Transfer, Linear, MonteCarlo)}

_QUICK_SECONDS = 3.0
_SEQUENCES_PER_KERNEL = 256
"""How many sampled sequences one kernel's closed form is taken to be worth. It varies from 30 to 5,000."""


def _cost(engine: Engine) -> tuple[float, float]:
    """Slow engines rank by their seconds. Among quick ones an exact answer is best, then the least cost of accuracy."""
    accuracy = engine.seconds / engine.samples * (_SEQUENCES_PER_KERNEL if engine.stochastic else 1)
    return max(engine.seconds, _QUICK_SECONDS), engine.seconds - _QUICK_SECONDS if engine.exact else accuracy


def _ranked(problem: Problem, window: int, norm: bool, samples: int | None) -> list[Engine]:
    """The unbiased engines that can serve, cheapest first."""
    able, refusals = [], []
    for kind in ENGINES.values():
        if not kind.approximate:
            try:
                able.append(kind(problem, window, norm, samples))
            except OutOfReach as refusal:
                refusals.append(str(refusal))
    if not able:
        raise OutOfReach("\n".join(["No unbiased engine can serve this problem.", *refusals]))
    return sorted(able, key=_cost)


def make_engine(problem: Problem, window: int, norm: bool, name: str = "auto", samples: int | None = None) -> Engine:
    """The engine `name` for vectors p with lags 0..`window`."""
    if checks.choice("engine", name, ("auto", *ENGINES)) == "auto":
        return _ranked(problem, window, norm, samples)[0]
    if name == Linear.name:
        return Linear(problem, window, norm, samples, partial(make_engine, problem, 0, False, "auto", samples or 256))
    return ENGINES[name](problem, window, norm, samples)


def gradient(
    problem: Problem,
    p: ArrayLike,
    a: float,
    norm: bool = False,
    engine: str = "auto",
    samples: int | None = None,
    seed: int = 0,
) -> Estimate:
    """The population loss and its gradient at (p, a).

    Args:
        p: the positional scalars p_0..p_J. Lags beyond J are masked.
        a: the attention scalar.
        norm: whether layer 2 normalises v_n, as in stage 2.
        engine: "auto", "enumerate", "transfer", "linear" or "monte-carlo".
        samples: about how many sequences Monte Carlo draws, or kernels the others do. The default is what
            fits in about two seconds of one core, between 64 and a cap for each engine.
        seed: fixes the draws. The result does not depend on the number of threads.
    """
    scalars, a = problem.parameters(p, a)
    seed, window = checks.integer("seed", seed, 0), len(scalars) - 1
    if engine != "auto":
        return make_engine(problem, window, norm, engine, samples).estimate(scalars, a, seed)
    *preferred, last = _ranked(problem, window, norm, samples)
    for candidate in preferred:
        with suppress(OutOfReach):  # some limits depend on the point
            return candidate.estimate(scalars, a, seed)
    return last.estimate(scalars, a, seed)
