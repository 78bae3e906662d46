"""Gradient descent θ ← θ - η∇L, and its step size."""

import math
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from dynamics._support.arrays import Floats
from dynamics.engines import costs
from dynamics.engines.base import OutOfReach
from dynamics.models.stage import Stage
from dynamics.solvers.field import Field
from dynamics.solvers.flow import HORIZON, Path, gradient_flow
from dynamics.solvers.journal import Journal
from dynamics.solvers.settling import Settling

_RESOLVED, _SMOOTH, _STABLE = 0.005, 0.02, 0.5
"""η × curvature: by default; up to which many steps can be crossed at once; and at most, if only steps are given."""
_SURVEY_TOLERANCE = 3e-3
_LEAP_EVALUATIONS = 1000


class Descent(NamedTuple):
    """A path; its η, unless it is the flow; whether it takes steps one by one; and whether each has new samples."""

    path: Path
    step_size: float | None = None
    plain: bool = False
    fresh: bool = False


def plain_steps(field: Field, x: Floats, step_size: float, steps: float, seed: int | None, journal: Journal) -> Path:
    """It yields every early step, and then steps half a percent apart. With a `seed`, each step has new samples."""

    def stretch(x: Floats, numbers: range) -> list[Floats]:
        for number in numbers:
            x = x + step_size * field.velocity(x, None if seed is None else seed + ((number + 1) << 64))
            field.require_bounded(x)
        return [x]

    step = 0
    yield 0.0, x
    while step < steps:
        stop, before = int(min(step + 1 + step // 200, steps)), field.evaluations
        (x,) = journal.recall(partial(stretch, x, range(step, stop)))
        step, field.evaluations = stop, before + stop - step
        yield step * step_size, x


def _survey(field: Field, x: Floats, time: float | None) -> tuple[float, float]:
    """By a rough flow: how long the stage lasts, and the largest curvature on its way."""
    settling, reached, most = Settling(x), 0.0, field.evaluations + _LEAP_EVALUATIONS
    with suppress(OutOfReach):  # the descent meets that limit itself
        for reached, point in gradient_flow(field, x, HORIZON if time is None else time, _SURVEY_TOLERANCE):
            if settling.settled(reached, point, lambda: math.inf) or field.evaluations > most:
                break
    return reached if time is None else time, max(field.sharpest, 1 / HORIZON)


def _rounded_down(value: float) -> float:
    """To one significant digit."""
    power = math.floor(math.log10(value))
    return float(f"{math.floor(value / 10.0**power)}e{power}")


def gradient_descent(
    field: Field, x: Floats, stage: Stage, tolerance: float, seed: int | None, journal: Journal
) -> Descent:
    """The descent that `stage` asks for, with what it leaves open taken from the curvature along the way.

    The default η is so small that the descent resolves the flow, and `gradient_flow` then crosses its many steps.
    """
    size, steps, time = stage.step_size, stage.steps, stage.duration
    if time == 0:
        return Descent(plain_steps(field, x, 0.0, 0, None, journal), size or 0.0, True)
    if steps is not None and time is not None:
        size = size or time / steps
    elif size is not None and time is not None:
        steps = math.ceil(time / size * (1 - 1e-12))
    if (
        size is not None
        and steps is not None
        and (steps <= _LEAP_EVALUATIONS or steps * field.seconds <= costs.PLAIN_STEPS)
    ):
        return Descent(plain_steps(field, x, size, steps, seed, journal), size, True, seed is not None)
    lasts, curvature = _survey(field, x, time)
    if size is None and steps is not None:
        size = _rounded_down(min(_STABLE / curvature, 2 * lasts / steps or 1.0))
    elif size is None:
        size = _rounded_down(_RESOLVED / curvature) if time is None else time / math.ceil(time * curvature / _RESOLVED)
        steps = None if time is None else round(time / size)
    expected = lasts / size if steps is None else steps
    if size * curvature <= _SMOOTH and expected > _LEAP_EVALUATIONS:
        return Descent(
            gradient_flow(field, x, HORIZON if steps is None else steps * size, tolerance, size), size, False
        )
    if expected > _LEAP_EVALUATIONS and expected * field.seconds > costs.LONGEST_DESCENT:
        raise ValueError(
            f"Gradient descent would need {expected:,.0f} steps here; leave the step size out, or use the flow."
        )
    return Descent(
        plain_steps(field, x, size, math.inf if steps is None else steps, seed, journal), size, True, seed is not None
    )
