"""Default step sizes and durations, all from the problem. The paper's main text gives none."""

import math
from dataclasses import dataclass

import numpy as np

from dynamics._support import checks
from dynamics._support.arrays import Floats
from dynamics.data import signals
from dynamics.data.problem import Problem
from dynamics.engines.base import MAX_SECONDS, Engine
from dynamics.reduced.lag_means import LagMeans
from dynamics.solvers.stage_engines import training_engine
from dynamics.solvers.system import Moves

_DESCENT_SECONDS = 10.0
_TABLE_STEP_SECONDS = 2e-8
_WIDEST_FLAT = 16
_TAIL = 1e4
"""Stage 1 runs until about 1/`_TAIL` of the weight is off lag 1."""
_ENDLESS = 1e14
"""The flow time after which a higher-order run at T = ∞ counts as stuck."""


@dataclass(frozen=True)
class Stage:
    """The settings of one stage. Whatever is None comes from the problem.

    Attributes:
        engine: an engine's name, or "auto".
        step_size: η.
        steps: the number of steps. 0 skips the stage.
        time: flow time, η × steps. Give at most two of the three.
        samples: kernels or sequences in each evaluation.
    """

    engine: str | None = None
    step_size: float | None = None
    steps: int | None = None
    time: float | None = None
    samples: int | None = None

    def __post_init__(self) -> None:
        if self.step_size is not None:
            checks.real("step_size", self.step_size, above=0)
        if self.steps is not None:
            checks.whole_fields(self, steps=(0, math.inf))
        if self.time is not None and self.time != 0:
            checks.real("time", self.time, above=0)
        if None not in (self.step_size, self.steps, self.time):
            raise ValueError("time is step_size × steps; give at most two of the three.")


@dataclass(frozen=True)
class Plan:
    """A stage as it runs.

    Attributes:
        moves: "p", "a" or "both".
        approximate: whether the engine has a bias, as `linear` does.
        fresh: whether each step draws new samples.
        step_size: η, and `steps` their number; both None for the flow.
        dropped: δ, the weight cut from p to fit the engine's window.
    """

    moves: Moves
    norm: bool
    engine: str
    approximate: bool
    samples: int
    fresh: bool
    time: float
    step_size: float | None
    steps: int | None
    dropped: float


def initial_scalars(problem: Problem, window: int) -> Floats:
    """p = 0; except that above order 1, at finite T and in a wide window, the lags past k+2 share one lag's weight.

    There both the key and the query are averages over all lags, and from a flat p the flow can settle on wrong ones.
    """
    p, near = np.zeros(window + 1), problem.order + 2
    if problem.order > 1 and not problem.infinite and window > max(_WIDEST_FLAT, near):
        p[near + 1 :] = -math.log(window - near)
    return p


def signal(problem: Problem) -> float:
    """The size of the gradients, which sets the clock: g_1, or a typical value at higher orders."""
    if problem.order > 1:
        return 0.05
    mixing = 1 / (min(problem.length, 1e9) + 1)  # so that every kernel has one stationary law
    samples = min(1024, 2 + 2**24 // problem.states**3)
    return max(float(signals.lag_signal_replicates(problem, 1, samples, 0, mixing)[:, 1].mean()), 1e-9)


def _natural_schedule(
    problem: Problem, p: Floats, a: float, moves: Moves, method: str, g: float
) -> tuple[float, float]:
    """A flow time that finishes the stage, and a step size that resolves it."""
    scale = max(g + 1 / (problem.length + 1), 1e-6)  # at finite T, the noise in the counts adds curvature
    length = 1e5 if problem.infinite else problem.length + 1
    plateau = 2 / max(LagMeans(p, problem.length).weights(2)[-1], 1e-9)
    if moves == "p":
        rate = max(abs(a), 1e-3) * g
        return (plateau + _TAIL) / rate, 2.5 / rate
    if moves == "a":
        return max(100, 5 / scale) * length, 0.2 / scale
    if problem.order == 1:
        return (5 * length + 5 * plateau + 500) / scale, 0.5 / scale
    if method == "gd":
        return 1e5, 0.25 / scale
    return _ENDLESS if problem.infinite else max(3e5, 100 * length), 0.25 / scale


def _steps(stage: Stage, moves: Moves, time: float, size: float, affordable: float) -> tuple[float, int]:
    """η and the number of steps, from the stage's settings and the natural `time` and `size`.

    If the natural number is not `affordable`, stage 1 takes larger steps, which is safe because its gradient only
    saturates. Stage 2 could overshoot, so it keeps its step size and stops sooner.
    """
    if stage.steps is not None:
        return stage.step_size or ((stage.time or 0) / max(stage.steps, 1)) or size, stage.steps * (stage.time != 0)
    time = time if stage.time is None else stage.time
    steps = math.ceil(time / (stage.step_size or size) * (1 - 1e-12))
    if stage.step_size is not None or not steps:
        return stage.step_size or size, steps
    if moves == "p":
        steps = int(min(steps, affordable))
    return time / steps, steps if stage.time is not None else int(min(steps, affordable))


def plan(
    problem: Problem, p: Floats, a: float, moves: Moves, stage: Stage, method: str, g: float
) -> tuple[Plan, Engine]:
    """Fill in a stage's defaults, given the `signal` g."""
    sgd = method == "gd" and (moves != "a" or stage.engine == "monte-carlo")
    engine, dropped = training_engine(problem, p, a, moves, stage.engine, stage.samples, sgd)
    fresh = sgd and engine.stochastic
    tabulated = moves == "a" and not fresh
    each = _TABLE_STEP_SECONDS if tabulated else engine.seconds + (0 if engine.approximate else 2e-3)
    affordable = math.inf if tabulated or method == "flow" or moves == "both" else max(_DESCENT_SECONDS / each, 300)
    size, steps = _steps(stage, moves, *_natural_schedule(problem, p, a, moves, method, g), affordable)
    if method == "gd" and steps * each > MAX_SECONDS / 4:
        raise ValueError(f"Gradient descent would need {steps:,} steps here; use the flow, or fewer, larger steps.")
    discrete: tuple[float | None, int | None] = (size, steps) if method == "gd" else (None, None)
    return Plan(
        moves, engine.norm, engine.name, engine.approximate, engine.samples, fresh, size * steps, *discrete, dropped
    ), engine
