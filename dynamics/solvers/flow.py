"""The gradient flow θ' = -∇L."""

import math
from collections.abc import Iterator

import numpy as np

from dynamics._support.arrays import Floats
from dynamics.solvers.field import Diverged, Field

Path = Iterator[tuple[float, Floats]]
"""(time, x) along a path, from time 0."""

HORIZON = 1e14
"""The longest time that a stage runs for, unless it is told to."""
_LARGEST_IMPLICIT = 2050
_STIFF_DIRECTIONS = 10
_SPACING = 0.1


def _jacobian(field: Field, x: Floats) -> Floats:
    """∂x'/∂x in its stiffest directions, which is all that an implicit step needs."""
    values, vectors = field.curvatures(x, np.random.default_rng(0).normal(size=len(x)), _STIFF_DIRECTIONS)
    return -(vectors.T * values) @ vectors


def gradient_flow(field: Field, x: Floats, time: float, tolerance: float, step_size: float = 0.0) -> Path:
    """The flow up to `time`, with a local error of about `tolerance` in every coordinate.

    With a `step_size` η, it is instead the path of gradient descent, at whole numbers of steps. That is the flow of
    the velocity half a step behind, to a relative error of (η × curvature)², however many steps it spans.
    """
    from scipy import integrate

    def velocity(_: float, point: Floats) -> Floats:
        return field.gauged(point - step_size / 2 * field.velocity(point) if step_size else point)

    yield 0.0, x
    if time == 0:
        return
    first = field.velocity(x)
    if (speed := abs(first).max()) * time < 1e-3 * tolerance:
        yield from [(time, x + time * first)] if time < HORIZON else []
        return
    curvature = abs(field.curvatures(x, first / speed, 1)[0][0])
    options = {
        "rtol": tolerance,
        "atol": tolerance,
        "first_step": min(time, math.sqrt(tolerance) / max(speed, curvature)),
    }
    if len(x) <= _LARGEST_IMPLICIT:
        solver = integrate.LSODA(velocity, 0.0, x, time, jac=lambda _, point: _jacobian(field, point), **options)
    else:
        solver = integrate.LSODA(velocity, 0.0, x, time, lband=0, uband=0, **options)
    last = 0.0
    while solver.status == "running":
        before, message = solver.y, solver.step()
        if solver.status == "failed":
            raise Diverged(
                f"The flow stopped at time {solver.t:.3g} ({message}); use a shorter time or a looser tolerance."
            )
        pieces = min(int(abs(solver.y - before).max() / _SPACING), 8) if len(x) <= _LARGEST_IMPLICIT else 1
        moments = np.linspace(solver.t_old, solver.t, max(pieces, 1) + 1)[1:]
        between = solver.dense_output() if len(moments) > 1 or step_size else None
        for moment in np.floor(moments / step_size * (1 + 1e-14)) * step_size if step_size else moments:
            if moment > last:
                last = float(moment)
                yield last, between(moment) if between and moment != solver.t else solver.y.copy()
