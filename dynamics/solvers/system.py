"""The dynamical system that an engine defines on θ = (p_0, ..., p_J, a)."""

from typing import Literal

import numpy as np

from dynamics._support import checks
from dynamics._support.arrays import Floats
from dynamics.data.problem import Problem
from dynamics.engines.base import Engine, Estimate
from dynamics.engines.selection import make_engine

Moves = Literal["p", "a", "both"]
_LARGEST = 1e9


class Diverged(ValueError):
    """Training left the finite numbers, or went uphill."""


def require_bounded(*values: float) -> None:
    """Refuse to go on from values that no sound run reaches."""
    if not all(abs(value) < _LARGEST for value in values):
        raise Diverged(f"Training diverged: a parameter passed {_LARGEST:.0e}; use a smaller step size, or the flow.")


class System:
    """θ' = -∇L(θ) in the coordinates that move. Calling it with (t, θ) gives θ', as ODE solvers expect.

    Args:
        fresh: whether each step of gradient descent draws new samples. The ODE always keeps them fixed.
    """

    def __init__(self, engine: Engine, moves: Moves, seed: int, fresh: bool = False) -> None:
        self.engine, self.moves, self.seed, self.fresh = engine, moves, seed, fresh

    def estimate(self, theta: Floats, step: int = 0) -> Estimate:
        """The loss and gradient at θ."""
        require_bounded(theta[-1])
        return self._evaluate(theta, step)

    def _evaluate(self, theta: Floats, step: int) -> Estimate:
        seed = self.seed + ((step + 1) << 32) if self.fresh else self.seed
        return self.engine.track(theta[:-1], float(theta[-1]), seed)

    def velocity(self, theta: Floats, step: int = 0) -> Floats:
        """-∇L, with 0 in the frozen coordinates."""
        estimate, result = self.estimate(theta, step), np.zeros(len(theta))
        if self.moves != "a":
            np.negative(estimate.grad_p, out=result[:-1])
        if self.moves != "p":
            result[-1] = -estimate.grad_a
        return result

    def __call__(self, time: float, theta: Floats) -> Floats:
        if np.shape(theta) != (self.engine.window + 2,):
            raise ValueError(f"θ has shape {np.shape(theta)}; give p_0..p_{self.engine.window} and then a.")
        return self.velocity(np.asarray(theta, dtype=float))

    def descend(self, theta: Floats, step_size: float, first: int, stop: int) -> Floats:
        """θ after the steps θ ← θ - η∇L numbered first..stop-1."""
        for step in range(first, stop):
            change = step_size * self.velocity(theta, step)
            require_bounded(change.min(), change.max())
            theta = theta + change
        return theta


def system(
    problem: Problem,
    moves: Moves = "p",
    norm: bool = False,
    engine: str = "auto",
    window: int | None = None,
    samples: int | None = None,
    seed: int = 0,
) -> System:
    """The gradient flow's right-hand side f(t, θ), for your own solver or optimiser. θ is p followed by a.

    Stage 1 is the default; stage 2 is `moves="a", norm=True`.
    """
    checks.choice("moves", moves, Moves)
    chosen = make_engine(problem, problem.window(window), norm, engine, samples)
    return System(chosen, moves, checks.integer("seed", seed, 0))
