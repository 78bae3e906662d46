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
_COASTING = 0.5
"""The share of the way that one step, with all that momentum makes of it, may cover."""
_SPARE, _ANNEALED = 3.0, 0.5
_FEWEST_STEPS, _STOPS = 400, 16
_OPTAX_EPS = 1e-8


class Survey(NamedTuple):
    """What the flow meets on its way.

    Attributes:
        time: how long it takes, and `curvature` the largest that it meets.
        way: the farthest that a parameter goes.
        scatter: the variance by which noise may move a parameter without harm.
        diffusion: the variance by which the batches' noise moves a parameter on the way, for a step size of 1.
        speed: the largest entry of the gradient on the way.
        slope: the largest entry of the gradient where that is least: on the plateau, or at the end if there is none.
        strides: the rate times the steps that Adam needs, with no ε.
        noisy_strides: what noise alone would make of that.
    """

    time: float
    curvature: float
    way: float
    scatter: float
    diffusion: float
    speed: float
    slope: float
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
    speeds = (abs(np.diff(points[stops], axis=0)) / spans).max(axis=1, initial=0.0) if len(spans) else np.ones(1)
    slope = speeds[: speeds.argmax() or None].min()
    totals = (
        (spans * noise**2).sum(axis=0).max(),
        speeds.max(),
        slope,
        strides,
        (spans * noise).max(axis=1, initial=0.0).sum(),
    )
    return Survey(times[stops[-1]], curvature, max(way, math.sqrt(scatter)), scatter, *totals)


class Choice(NamedTuple):
    """A named optimiser's settings. `eps`, for Adam, is None if the user set the rate: the rest is then Optax's."""

    rate: float
    steps: int
    eps: float | None = None


def _rates(name: str, seen: Survey, eps: float) -> tuple[float, float, float]:
    """The default rate; the largest that is safe without noise; and the rate times the steps that the way takes."""
    if name in _STABLE:
        scale = 1 - MOMENTUM * (name == "momentum")
        stable = min(_STABLE[name] / seen.curvature, _COASTING * scale * seen.way / seen.speed)
        return scale * min(stable, seen.scatter / (seen.diffusion or 1e-300)), scale * stable, scale * seen.time
    quiet = seen.scatter / (seen.noisy_strides or 1e-300)
    return min(_STRIDE * seen.way, quiet), _LONGEST_STRIDE * seen.way, seen.strides + eps * seen.time


def _rounded(value: float) -> float:
    return float(f"{value:.2g}")


def choose(name: str, stage: Stage, surveys: Callable[[], list[Survey]], seconds: float) -> Choice:
    """What `stage` leaves open comes from `surveys`: of the whole way, and of most of it. A step takes `seconds`.

    Adam's ε is the plateau's slope. With a smaller one it moves every parameter at full speed, however little that
    gains: in the paper's model lag T, which only the last position sees, then outgrows lag 1.
    """
    rate, steps, time = stage.step_size, stage.steps, stage.duration
    if time == 0:
        return Choice(rate or 1.0, 0)
    if time is not None and (rate or steps):
        rate = rate or time / (steps or 1)
        return Choice(rate, steps or math.ceil(time / rate * (1 - 1e-12)))
    whole, most = surveys()
    eps = _OPTAX_EPS if rate else whole.slope
    default, largest, needed = _rates(name, whole, eps)
    if time is not None:
        return Choice(time / (steps := math.ceil(time / default)), steps)
    if steps is not None:
        return Choice(_rounded(np.clip(_SPARE * needed / steps, default, largest)), steps, eps)
    default = min(default, _SPARE * needed / _FEWEST_STEPS or default)
    count = max(_FEWEST_STEPS, _SPARE * needed / (rate or default))
    if count * seconds > costs.DEFAULT_DESCENT:  # the slow tail is cut short
        default, _, needed = _rates(name, most, eps)
        count = min(count, max(costs.DEFAULT_DESCENT / seconds, _SPARE * needed / (rate or default)))
    if count * seconds > costs.LONGEST_DESCENT:
        raise ValueError(
            f"{name} would need {count:,.0f} steps here; give the steps yourself, or use "
            f"{'adam' if name in _STABLE else 'a larger step size'}, a shorter length or the flow."
        )
    return Choice(rate or _rounded(default), round(_rounded(count)), None if rate else eps)


def optimizer(name: str, choice: Choice, noisy: bool) -> Any:
    """The Optax optimiser with this name.

    A default rate falls to 0 over the last half of the steps, unless it would come to rest anyway. A default Adam
    remembers a twentieth of the run, over which gradients change by many orders of magnitude.
    """
    import optax

    rate, steps, eps = choice
    last = max(1, int(_ANNEALED * steps))
    falling = optax.linear_schedule(rate, 0.0, last, max(steps - last, 0))
    if name in _STABLE:
        return optax.sgd(falling if noisy and eps else rate, MOMENTUM if name == "momentum" else None)
    if eps is None:
        return getattr(optax, name)(rate)
    return getattr(optax, name)(falling, b2=float(np.clip(1 - 20 / steps, 0.9, 0.999)), eps=eps)
