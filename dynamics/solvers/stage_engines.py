"""Which engine serves a stage, and the final evaluation."""

from contextlib import suppress

import numpy as np
from numpy.typing import ArrayLike

from dynamics._support import checks
from dynamics._support.arrays import Floats
from dynamics.data.problem import Problem
from dynamics.engines.base import Engine, Estimate, OutOfReach
from dynamics.engines.control import fewest_kernels
from dynamics.engines.monte_carlo import MonteCarlo
from dynamics.engines.selection import make_engine
from dynamics.reduced.inspection import lag_weights
from dynamics.solvers.system import Moves

LARGEST_CUT = 1e-3
"""The most weight that cutting p to a narrow window may drop."""
_LARGEST_LINEAR_A = 0.25
_EVALUATION_SECONDS = 0.02
_TABLE_NODES, _QUICK_TABLE_SECONDS = 25, 4.0
"""About how many evaluations stage 2's table takes, and a total that is not worth shortening."""


def _tallied(engine: Engine) -> bool:
    return isinstance(engine, MonteCarlo) and engine.tallied


def narrowed(problem: Problem, p: Floats, name: str = "auto", samples: int | None = None) -> tuple[Engine, float]:
    """The engine for a frozen p under the norm, and the weight δ that its window drops.

    A closed form on the whole p is best if it is cheap. Next is the narrowest window with δ ≤ `LARGEST_CUT`, if a
    closed form or Monte Carlo's tallies can use it. Last is Monte Carlo on the whole p.
    """
    beyond = np.append(lag_weights(problem, p)[:0:-1].cumsum()[::-1], 0.0)
    window = max(int(np.argmax(beyond <= LARGEST_CUT)), problem.model.first_lag)
    with suppress(OutOfReach):
        whole = make_engine(problem, len(p) - 1, True, name, samples)
        if name != "auto" or (not whole.stochastic and whole.seconds < 0.5):
            return whole, 0.0
    with suppress(OutOfReach):
        cut = make_engine(problem, window, True, name, samples)
        if not cut.stochastic or _tallied(cut):
            return cut, float(beyond[window])
    return make_engine(problem, len(p) - 1, True, name, samples), 0.0


def _lean(engine: Engine, sgd: bool) -> Engine:
    """`engine` with the fewer samples that suit many calls."""
    if not engine.stochastic:
        most = 1024 if engine.problem.infinite else fewest_kernels(engine.problem)
    elif sgd:
        most = 128
    else:
        most = int(np.clip(_EVALUATION_SECONDS * engine.samples / engine.seconds, max(128, engine.fewest), 1024))
    if engine.approximate or engine.samples <= most:
        return engine
    return make_engine(engine.problem, engine.window, engine.norm, engine.name, most)


def _for_table(engine: Engine) -> Engine:
    """Tallies in place of a slow quadrature, if they are quicker: they are drawn once for all the table's nodes."""
    total = _TABLE_NODES * engine.seconds
    if not (engine.exact or engine.stochastic) and total > _QUICK_TABLE_SECONDS:
        with suppress(OutOfReach):
            sampled = _lean(MonteCarlo(engine.problem, engine.window, engine.norm), sgd=False)
            if _tallied(sampled) and sampled.seconds < total:
                return sampled
    return engine


def training_engine(
    problem: Problem, p: Floats, a: float, moves: Moves, name: str | None, samples: int | None, sgd: bool
) -> tuple[Engine, float]:
    """A stage's engine and δ."""
    window, norm = len(p) - 1, moves != "p"
    if name is None and moves == "p" and abs(a) <= _LARGEST_LINEAR_A:
        with suppress(ValueError):  # higher orders, and chains that do not mix, need an unbiased engine
            return make_engine(problem, window, norm, "linear", samples), 0.0
    if moves == "a":
        engine, dropped = narrowed(problem, p, name or "auto", samples)
    else:
        engine, dropped = make_engine(problem, window, norm, name or "auto", samples), 0.0
    if samples is not None:
        return engine, dropped
    engine = _lean(engine, sgd)
    return _for_table(engine) if moves == "a" and name in (None, "auto") else engine, dropped


def evaluate(
    problem: Problem, p: ArrayLike, a: float, samples: int | None = None, seed: int = 0
) -> tuple[Estimate, float]:
    """The model at (p, a) with the norm, as `solve` evaluates it; and the weight δ ≤ 1e-3 cut from p for that."""
    scalars, a = problem.parameters(p, a)
    engine, dropped = narrowed(problem, scalars, samples=samples)
    return engine.estimate(scalars[: engine.window + 1], a, checks.integer("seed", seed, 0)), dropped
