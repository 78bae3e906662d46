"""The gradient flow θ' = -∇L."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from dynamics._support.arrays import Floats
from dynamics.solvers.field import Diverged, Field

Path = Iterator[tuple[float, Floats]]
"""(time, x) along a path, from time 0."""
Velocity = Callable[[Floats], Floats]

HORIZON = 1e14
"""The longest time that a stage runs for, unless it is told to."""
_LARGEST_IMPLICIT = 2050
_STIFF_DIRECTIONS, _MOST_DIRECTIONS, _PATIENCE = 10, 320, 4
_SPACING, _MOST_PIECES = 0.1, 16
_LONGEST_ARC = 1.5


class _Jacobian:
    """∂x'/∂x in its stiffest directions, which is all that an implicit step needs.

    If it is asked for again and again while time hardly moves, there are more of them, and it takes twice as many.
    """

    def __init__(self, field: Field) -> None:
        self.field, self.directions = field, _STIFF_DIRECTIONS
        self._times: list[float] = []

    def __call__(self, time: float, x: Floats) -> Floats:
        self._times = [*self._times[-_PATIENCE:], time]
        if len(self._times) > _PATIENCE and time < 1.3 * self._times[0]:
            self.directions, self._times = min(2 * self.directions, _MOST_DIRECTIONS), []
        values, vectors = self.field.curvatures(x, np.random.default_rng(0).normal(size=len(x)), self.directions)
        return -(vectors.T * values) @ vectors


def _step(solver: Any) -> tuple[Floats, Callable[[float], Floats]]:
    """Advance a SciPy solver. Returns the moments of that step which are worth reporting, and the state at any."""
    before, message = solver.y, solver.step()
    if solver.status == "failed":
        raise Diverged(f"The flow stopped ({message}); use a shorter time or a looser tolerance.")
    most = _MOST_PIECES if solver.n <= _LARGEST_IMPLICIT else 2
    pieces = max(min(int(abs(solver.y - before).max() / _SPACING), most), 1)
    return np.linspace(solver.t_old, solver.t, pieces + 1)[1:], solver.dense_output()


def _by_arc(velocity: Velocity, x: Floats, time: float, unit: float, tolerance: float) -> Path:
    """The flow by the arc length of (x, log(1 + time/unit)), until it turns stiff.

    A plateau, a sudden drop and a slow tail are then all nearly straight, and take few steps.
    """
    from scipy import integrate, optimize

    def tangent(_: float, state: Floats) -> Floats:
        direction = np.append(unit * math.exp(state[-1]) * velocity(state[:-1]), 1.0)
        return direction / np.linalg.norm(direction)

    # An error in log time counts in full, however long the time.
    relative, end = np.append(np.full(len(x), tolerance), 1e-13), math.log1p(time / unit)
    steps = {"first_step": min(end, math.sqrt(tolerance)), "max_step": _LONGEST_ARC * len(x) ** 0.25}
    solver = integrate.LSODA(
        tangent, 0.0, np.append(x, 0.0), math.inf, rtol=relative, atol=tolerance, lband=0, uband=0, **steps
    )
    while not solver.njev:
        moments, between = _step(solver)
        for moment in moments:
            if (state := between(moment))[-1] >= end:
                arc = optimize.brentq(lambda arc, between=between: between(arc)[-1] - end, solver.t_old, moment)
                yield time, between(arc)[:-1]
                return
            yield unit * math.expm1(state[-1]), state[:-1]


def _by_time(velocity: Velocity, field: Field, start: float, x: Floats, time: float, tolerance: float) -> Path:
    """The flow from the time `start`, by a method that is implicit where that pays."""
    from scipy import integrate

    small = len(x) <= _LARGEST_IMPLICIT
    options = {"jac": _Jacobian(field)} if small else {"lband": 0, "uband": 0}
    first = min(time - start, 0.1 / max(field.sharpest, 1 / start))
    solver = integrate.LSODA(
        lambda _, point: velocity(point), start, x, time, first_step=first, rtol=tolerance, atol=tolerance, **options
    )
    while solver.status == "running":
        moments, between = _step(solver)
        yield from ((float(moment), between(moment)) for moment in moments)


def _flow(velocity: Velocity, field: Field, x: Floats, time: float, tolerance: float) -> Path:
    first, reached = field.velocity(x), 0.0
    if (speed := abs(first).max()) * time < 1e-3 * tolerance:
        yield from [(time, x + time * first)] if time < HORIZON else []
        return
    unit = 1 / max(speed, abs(field.curvatures(x, first / speed, 1)[0][0]))
    for reached, x in _by_arc(velocity, x, time, min(unit, time), tolerance):  # noqa: B020
        yield reached, x
    if reached < time:
        yield from _by_time(velocity, field, reached, x, time, tolerance)


def gradient_flow(field: Field, x: Floats, time: float, tolerance: float, step_size: float = 0.0) -> Path:
    """The flow up to `time`, with a local error of about `tolerance` in every coordinate.

    With a `step_size` η, it is instead the path of gradient descent, at whole numbers of steps. That is the flow of
    the velocity half a step behind, to a relative error of (η × curvature)², however many steps it spans.
    """

    def velocity(point: Floats) -> Floats:
        return field.gauged(point - step_size / 2 * field.velocity(point) if step_size else point)

    yield 0.0, x
    last, then, before = 0.0, 0.0, x
    for now, point in _flow(velocity, field, x, time, tolerance) if time else ():
        moment = math.floor(now / step_size * (1 + 1e-14)) * step_size if step_size else now
        if moment > last and now > then:
            last = moment
            yield moment, point + (before - point) * ((now - moment) / (now - then)) if step_size else point
        then, before = now, point
