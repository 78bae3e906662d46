import math

import numpy as np
import pytest

import dynamics

GOOD = dynamics.Problem(dynamics.RegularPrior(3, 0.3), 100)
SPLIT = dynamics.FinitePrior(np.eye(2))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: dynamics.FinitePrior([[0.5, 0.6], [0.5, 0.5]]), "Row 0 of kernel 0 sums to 1.1"),
        (lambda: dynamics.FinitePrior([[0.5, 0.5], [1.5, -0.5]]), "Row 1 .* negative"),
        (lambda: dynamics.FinitePrior([[math.nan, 0.5], [0.5, 0.5]]), "finite"),
        (lambda: dynamics.FinitePrior([[1.0], [0.5, 0.5]]), "rectangular"),
        (lambda: dynamics.FinitePrior(np.full((3, 2), 0.5)), "shape"),
        (lambda: dynamics.RegularPrior(2, 0.6), "lower gamma"),
        (lambda: dynamics.RegularPrior(3, 1.5), "gamma"),
        (lambda: dynamics.DirichletPrior(1), "states"),
        (lambda: dynamics.DirichletPrior(3, order=40), "order"),
        (lambda: dynamics.Problem(SPLIT, 10, start="stationary"), "no unique stationary law"),
        (lambda: dynamics.Problem(SPLIT, math.inf), "no unique stationary law"),
        (lambda: dynamics.Problem(dynamics.DirichletPrior(3, 0.01), math.inf), "raise alpha"),
        (lambda: dynamics.Problem(GOOD.prior, 2.5), "whole number"),
        (lambda: dynamics.Problem(GOOD.prior, 10, eps=0.0), "eps"),
        (lambda: dynamics.Problem(GOOD.prior, 10, query="other"), "uniform, chain"),
        (lambda: dynamics.gradient(GOOD, np.zeros(102), 1.0), "p has shape"),
        (lambda: dynamics.gradient(GOOD, [0, math.nan], 1.0), "finite"),
        (lambda: dynamics.gradient(GOOD, [0, 0], math.inf), "finite"),
        (lambda: dynamics.gradient(GOOD, [0, 0], 1.0, samples=0), "samples"),
        (lambda: dynamics.gradient(GOOD, [0, 0], 1.0, engine="enumerate"), "use transfer"),
        (lambda: dynamics.gradient(GOOD, np.zeros(101), 1.0, engine="transfer"), "use monte-carlo"),
        (lambda: dynamics.gradient(GOOD, [0, 0], 1.0, True, "linear"), "without the norm"),
        (lambda: dynamics.gradient(dynamics.Problem(dynamics.DirichletPrior(2, 0.01)), [0], 1, False, "linear"), "mix"),
        (lambda: dynamics.gradient(dynamics.Problem(GOOD.prior, 10**9), np.zeros(50), 1.0), "No unbiased engine"),
        (
            lambda: dynamics.gradient(dynamics.Problem(dynamics.FinitePrior([[0.5, 0.5], [0, 1]]), math.inf), [0], 1),
            "eps",
        ),
        (lambda: dynamics.predict(GOOD, [0, 0], 1.0, [0, 3]), "from 0 to 2"),
        (lambda: dynamics.solve(dynamics.Problem(GOOD.prior, math.inf)), "give a window"),
        (lambda: dynamics.solve(GOOD, stage2=dynamics.Stage("linear")), "without the norm"),
        (lambda: dynamics.Stage(step_size=1.0, steps=2, time=3.0), "at most two"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()
