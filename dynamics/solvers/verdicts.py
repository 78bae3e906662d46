"""Questions about the end of a stage: would more training help, and how sure are the trained values?"""

import numpy as np

from dynamics._support.arrays import Floats
from dynamics.data.averaging import summarise
from dynamics.engines import costs
from dynamics.engines.base import Detail
from dynamics.solvers.field import Field
from dynamics.solvers.flow import HORIZON, gradient_flow
from dynamics.solvers.settling import Settling
from dynamics.solvers.validation import Validation

WORTHWHILE = 0.01
"""More training helps if it would lower the loss by this share of kl."""
_TOLERANCE, _NUDGE = 1e-3, 1e-2
_DIRECTIONS = 12


def would_fall(field: Field, x: Floats, by: float, validation: Validation | None = None) -> bool:
    """Whether the flow from x lowers the loss `by` so much, within a budget of evaluations.

    With a `validation` that starts at x, only the fall on its other sequences counts.
    """
    settling = Settling(x, field.surface.engine.problem.length)
    start = field.read(x, Detail.LOSSES).losses[:, 0].mean()
    most = field.evaluations + np.clip(costs.PROBE / field.seconds, 30, 2000)
    for time, point in gradient_flow(field, x, HORIZON, _TOLERANCE):
        settled = settling.settled(time, point, lambda: by / WORTHWHILE)
        if validation:
            validation.take(time, point)
        fallen = validation.real if validation else settling.fallen
        if settled or fallen > 1.2 * by or field.evaluations > most or (validation and validation.exhausted):
            break
    if validation:
        return validation.real > by
    return bool(start - field.read(point, Detail.LOSSES).losses[:, 0].mean() > by)


def on_a_saddle(field: Field, x: Floats, by: float) -> bool:
    """Whether the flow from a point beside x ends lower than x `by` so much."""
    beside = x + _NUDGE * np.random.default_rng(0).normal(size=len(x))
    here, there = (field.read(point, Detail.LOSSES).losses[:, 0].mean() for point in (x, beside))
    return would_fall(field, beside, by + max(there - here, 0.0))


def end_errors(field: Field, x: Floats, time: float, indices: dict[str, int]) -> dict[str, float]:
    """The standard errors of the entries of x at `indices`, after a flow of length `time`.

    An error δ in the gradient moves the end by (1 - e^(-H·time))/H · δ, where H is the Hessian there.
    """
    gradients = field.read(x, Detail.ERRORS).gradients if indices and time else np.zeros((1, 1))
    errors = dict.fromkeys(indices, 0.0)
    for name, index in indices.items() if len(gradients) > 1 else ():
        values, vectors = field.curvatures(x, np.eye(1, len(x), index)[0], _DIRECTIONS)
        rates = np.maximum(abs(values), 1e-9 / time)
        errors[name] = summarise(gradients @ ((vectors[:, index] * -np.expm1(-rates * time) / rates) @ vectors)).stderr
    return errors
