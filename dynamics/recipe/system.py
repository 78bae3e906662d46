"""The paper's dynamical system on θ = (p_0, ..., p_J, a), for the user's own solver."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from dynamics._support import checks
from dynamics._support.arrays import Floats
from dynamics.data.problem import Problem
from dynamics.engines.results import Estimate
from dynamics.models import ekbote
from dynamics.objective import Objective, Surface
from dynamics.recipe.evaluation import model_of

Moves = Literal["p", "a", "both"]
_CALLS = 100


class System:
    """θ' = -∇L(θ), with 0 in the frozen coordinates. Calling it with (t, θ) gives θ', as ODE solvers expect.

    θ has shape (J+2,): p and then a. The engine is chosen at the first θ, and its samples stay fixed.
    """

    def __init__(self, objective: Objective, moves: Moves, window: int) -> None:
        self.objective, self.keys, self.window = objective, None if moves == "both" else [moves], window
        self._surface: Surface | None = None

    def _at(self, theta: ArrayLike) -> tuple[Surface, Floats]:
        given = np.asarray(theta)
        if given.shape != (self.window + 2,):
            raise ValueError(f"θ has shape {given.shape}; give p_0..p_{self.window} and then a.")
        layout, vector = self.objective.vector({"a": given[-1], "p": given[:-1]})
        if self._surface is None:
            self._surface = self.objective.surface(layout, vector, _CALLS, layout.indices(self.keys))
        return self._surface, vector

    def estimate(self, theta: ArrayLike) -> Estimate:
        """The loss and gradient at θ."""
        surface, vector = self._at(theta)
        return surface.estimate(vector)

    def __call__(self, time: float, theta: ArrayLike) -> Floats:
        surface, vector = self._at(theta)
        moving, velocity = surface.layout.indices(self.keys), np.zeros(len(vector))
        velocity[moving] = -surface.gradient(vector)[moving]
        return np.roll(velocity, -1)


def system(
    problem: Problem,
    moves: Moves = "p",
    norm: bool = False,
    engine: str = "auto",
    window: int | None = None,
    samples: int | None = None,
    seed: int = 0,
) -> System:
    """The right-hand side f(t, θ) of the paper's gradient flow. Stage 1 is the default.

    Args:
        problem: the data.
        moves: "p", "a" or "both". Stage 2 is `moves="a", norm=True`.
        norm: whether layer 2 normalises v_n.
        engine: "auto", or a name in `ENGINES`.
        window: the largest lag J. The default is T.
        samples: kernels or sequences in each evaluation.
        seed: fixes them.

    Returns:
        A `System`, on θ = (p_0, ..., p_J, a).
    """
    checks.choice("moves", moves, Moves)
    objective = Objective(problem, model_of(problem, norm), engine, samples, seed)
    return System(objective, moves, ekbote.checked_window(problem, window))
