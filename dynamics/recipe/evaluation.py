"""The paper's loss and gradient at one point."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dynamics._support.layout import Layout, Params
from dynamics.data.problem import Problem
from dynamics.engines import costs
from dynamics.engines.base import OutOfReach
from dynamics.engines.regression import Regression
from dynamics.engines.results import Estimate
from dynamics.engines.task import Scoring
from dynamics.models.ekbote import Ekbote, checked_params
from dynamics.objective import Objective

LARGEST_CUT = 1e-3
"""The most weight that cutting p to a narrow window may drop."""


def model_of(problem: Problem, norm: bool) -> Ekbote:
    """The reduced model for the problem's order."""
    return Ekbote(problem.states, bool(norm), problem.order)


class Cut(Objective):
    """The model with the norm, reading only the lags up to `window`.

    Attributes:
        dropped: δ, the weight of the lags beyond it, at the p for which it was made.
    """

    def __init__(self, problem: Problem, window: int, dropped: float, **options: Any) -> None:
        super().__init__(problem, model_of(problem, True), **options)
        self.window, self.dropped = window, dropped

    def scoring(self, layout: Layout) -> Scoring:
        return super().scoring(replace(layout, shapes=((), (self.window + 1,))))


def cut_to_fit(problem: Problem, params: Params, calls: int = 1, **options: Any) -> Cut:
    """The objective for a frozen p under the norm, for about `calls` evaluations. `options` go to `Objective`.

    A closed form on the whole p is best if it is cheap. Next is the narrowest window with δ ≤ `LARGEST_CUT`, if a
    closed form or Monte Carlo's tallies can use it. Last is Monte Carlo on the whole p.
    """
    model = model_of(problem, True)
    beyond = np.append(model.attention(params["p"])[:0:-1].cumsum()[::-1], 0.0)
    window = max(int(np.argmax(beyond <= LARGEST_CUT)), model.first_lag)
    whole, cut = (Cut(problem, last, float(beyond[last]), **options) for last in (len(beyond) - 1, window))
    layout, theta = whole.vector(params)
    with suppress(OutOfReach):
        engine = whole.surface(layout, theta, calls).engine
        if whole.engine == "enumerate" or (not engine.stochastic and engine.total < costs.QUICK_STAGE / 6 * calls**0.5):
            return whole
    try:
        engine = cut.surface(layout, theta, calls).engine
    except OutOfReach:
        whole.surface(layout, theta, calls)
        return whole
    return cut if not engine.stochastic or (isinstance(engine, Regression) and engine.tallied) else whole


def gradient(
    problem: Problem,
    p: ArrayLike,
    a: float,
    norm: bool = False,
    engine: str = "auto",
    samples: int | None = None,
    seed: int = 0,
) -> Estimate:
    """The population loss of the paper's model and its gradient at (p, a).

    Args:
        problem: the data.
        p: the positional scalars p_0..p_J. Lags beyond J are masked, and so is a lag whose p is -inf.
        a: the attention scalar.
        norm: whether layer 2 normalises v_n, as in stage 2.
        engine: "auto", or a name in `ENGINES`.
        samples: about how many sequences Monte Carlo draws, or kernels the others do. The default is what
            fits in about two seconds of one core, between 64 and a cap for each engine.
        seed: fixes the draws. The result does not depend on the number of threads.

    Returns:
        An `Estimate`, with `grad_p` of shape (J+1,) and `grad_a`.

    Example:
        >>> import dynamics
        >>> estimate = dynamics.gradient(dynamics.Problem(dynamics.DirichletPrior(2), 8), p=[0.0, 2.0], a=1.0)
        >>> estimate.engine, estimate.norm, estimate.grad_p.shape, estimate.stderr.kl
        ('enumerate', False, (2,), 0.0)
    """
    return Objective(problem, model_of(problem, norm), engine, samples, seed).estimate({"a": a, "p": p})


def evaluate(
    problem: Problem, p: ArrayLike, a: float, samples: int | None = None, seed: int = 0
) -> tuple[Estimate, float]:
    """The paper's model with the norm, as `solve` evaluates its result. The arguments are those of `gradient`.

    Returns:
        The `Estimate`, and the weight δ ≤ 1e-3 that was cut from p to make it quickly.
    """
    params = checked_params(problem, p, a)
    objective = cut_to_fit(problem, params, samples=samples, seed=seed)
    return objective.estimate(params), objective.dropped
