"""The optimisers that have names, with a rate and a length taken from a rough flow on the problem at hand."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from dynamics._support.arrays import Floats
from dynamics.engines import costs
from dynamics.models.stage import Stage

MOMENTUM = 0.9
_STABLE = {"sgd": 0.5, "momentum": 1.5}
"""The largest flow time of one step, times the curvature."""
_STRIDE, _LONGEST_STRIDE, _SCATTER = 0.01, 0.1, 0.06
"""As shares of the way: Adam's step, by default and at most; and how far noise may carry a parameter."""
_SPARE, _ANNEALED = 3.0, 0.5
_FEWEST_STEPS, _STOPS = 400, 16


class Survey(NamedTuple):
    """What the flow meets on its way.

    Attributes:
        time: how long it takes, and `curvature` the largest that it meets.
        way: the farthest that a parameter goes.
        scatter: the variance by which noise may move a parameter without harm.
        diffusion: the variance by which the batches' noise moves a parameter on the way, for a step size of 1.
        strides: the rate times the steps that Adam needs, and `noisy_strides` what noise alone would make of that.
    """

    time: float
    curvature: float
    way: float
    scatter: float
    diffusion: float
    strides: float
    noisy_strides: float


def survey(
    path: Sequence[tuple[float, Floats]], curvature: float, slack: float, variances: Callable[[Floats], Floats]
) -> Survey:
    """From the flow's `path`, up to where the loss has only `slack` left to fall.

    Args:
        variances: from a point to the variance of each entry of a batch's gradient there.
    """
    times, points = (np.array(part) for part in zip(*path, strict=True))
    moves = np.diff(points, axis=0)
    left = np.append(((moves**2).sum(axis=1) / np.diff(times))[::-1].cumsum()[::-1], 0.0)
    arc = np.append(0.0, abs(moves).max(axis=1, initial=0.0).cumsum())[: np.argmax(left <= slack) + 1]
    stops = np.unique(np.searchsorted(arc, np.linspace(0, arc[-1], _STOPS)))
    spans, spreads = np.diff(times[stops])[:, None], np.sqrt([variances(points[stop]) for stop in stops])
    noise, way = np.sqrt(spreads[1:] * spreads[:-1]), abs(points[stops] - points[0]).max()
    strides = np.hypot(np.diff(points[stops], axis=0), spans * noise).max(axis=1, initial=0.0).sum()
    scatter = max((_SCATTER * way) ** 2, 2 * slack / curvature)
    totals = (spans * noise**2).sum(axis=0).max(), strides, (spans * noise).max(axis=1, initial=0.0).sum()
    return Survey(times[stops[-1]], curvature, max(way, math.sqrt(scatter)), scatter, *totals)


def _rates(name: str, seen: Survey) -> tuple[float, float, float]:
    """The default rate; the largest that is safe without noise; and the rate times the steps that the way takes."""
    if name in _STABLE:
        scale, stable = 1 - MOMENTUM * (name == "momentum"), _STABLE[name] / seen.curvature
        return scale * min(stable, seen.scatter / (seen.diffusion or 1e-300)), scale * stable, scale * seen.time
    quiet = seen.scatter / (seen.noisy_strides or 1e-300)
    return min(_STRIDE * seen.way, quiet), _LONGEST_STRIDE * seen.way, seen.strides


def settings(name: str, stage: Stage, surveys: Callable[[], list[Survey]], seconds: float) -> tuple[float, int]:
    """The rate and the steps. What `stage` leaves open comes from `surveys`: of the whole way, and of most of it.

    Args:
        seconds: a rough cost of one step.
    """
    rate, steps = stage.step_size, stage.steps
    if stage.duration is not None and (rate, steps) != (None, None):
        rate = rate or (stage.duration / steps if steps else 1.0)
        return rate, math.ceil(stage.duration / rate * (1 - 1e-12)) if steps is None else steps
    if stage.duration == 0:
        return 1.0, 0
    default, largest, needed = _rates(name, (both := surveys())[0])
    if steps is not None:
        return float(f"{np.clip(_SPARE * needed / steps, default, largest):.2g}"), steps
    if stage.duration is not None:
        return stage.duration / (steps := math.ceil(stage.duration / default)), steps
    steps = max(_FEWEST_STEPS, _SPARE * needed / (rate or default))
    if steps * seconds > costs.DEFAULT_DESCENT:  # the slow tail is cut short
        default, _, needed = _rates(name, both[1])
        steps = min(steps, max(costs.DEFAULT_DESCENT / seconds, _SPARE * needed / (rate or default)))
    if steps * seconds > costs.LONGEST_DESCENT:
        raise ValueError(
            f"{name} would need {steps:,.0f} steps here; give the steps yourself, or use "
            f"{'adam' if name in _STABLE else 'a larger step size'}, a shorter length or the flow."
        )
    return rate or float(f"{default:.2g}"), math.ceil(float(f"{steps:.2g}"))


def optimizer(name: str, rate: float, steps: int, annealed: bool) -> Any:
    """The Optax optimiser with this name. If `annealed`, its rate falls to 0 over the last half of the steps.

    Adam's ε is negligible and its memory a twentieth of the run, for on a plateau gradients are far below 1e-8 and
    they later change by many orders of magnitude.
    """
    import optax

    last = max(1, int(_ANNEALED * steps))
    schedule = optax.linear_schedule(rate, 0.0, last, max(steps - last, 0)) if annealed else rate
    if name in _STABLE:
        return optax.sgd(schedule, MOMENTUM if name == "momentum" else None)
    return getattr(optax, name)(schedule, b2=float(np.clip(1 - 20 / max(steps, 1), 0.9, 0.999)), eps=1e-20)
