"""The optimisers that have names, with a rate and a length taken from a rough flow on the problem at hand."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from dynamics._support.arrays import Floats
from dynamics.engines import costs
from dynamics.models.stage import Stage

MOMENTUM = 0.9
_STABLE = {"sgd": 0.5, "momentum": 10.0}
"""The largest flow time of one step, times the curvature."""
_STRIDE, _LONGEST_STRIDE, _SCATTER, _COASTING = 0.01, 0.1, 0.06, 0.5
"""As shares of the way: Adam's step, by default and at most; how far noise may carry a parameter; and how far one
gradient may, with all that momentum makes of it."""
_DRAG, _NEGLIGIBLE = 100.0, 1e-8
"""Adam's ε may make a tail take so many times the steps of the whole way; or else is this share of any slope."""
_SPARE, _LEAST_SPARE = 3.0, 1.5
"""How much longer than the flow a run lasts: by default, and where that would be slow."""
_FEWEST_STEPS, _STOPS, _ANNEALED = 400, 16, 0.5
_OPTAX_EPS, _TINY = 1e-8, 1e-100


class Survey(NamedTuple):
    """What the flow meets on its way, in stretches along which the leading parameter moves equally far.

    Attributes:
        spans: the time of each stretch, (stretches, 1).
        moves: how far each parameter goes in it, (stretches, parameters).
        noise: the standard deviation of each entry of a batch's gradient there, likewise.
        curvature: the largest on the way.
        worthwhile: the least change in the loss that counts.
    """

    spans: Floats
    moves: Floats
    noise: Floats
    curvature: float
    worthwhile: float

    @property
    def way(self) -> float:
        """The farthest that a parameter goes, or could go unnoticed."""
        return max(abs(self.moves.cumsum(axis=0)).max(), math.sqrt(self.worthwhile / self.curvature))

    @property
    def speeds(self) -> Floats:
        """The largest entry of the gradient in each stretch."""
        return (abs(self.moves) / self.spans).max(axis=1) + _TINY

    @property
    def slope(self) -> float:
        """The least of `speeds` on the plateau, or at the end if there is none."""
        return float(self.speeds[: self.speeds.argmax() or None].min())

    @property
    def eps(self) -> float:
        """Adam's ε: the plateau's slope, if the way has a plateau and no far slower tail; otherwise negligible.

        Below that slope Adam moves every parameter at full speed, however little that gains: in the paper's stage 1,
        lag T, which only the last position sees, then outgrows lag 1. But a slow tail needs just that speed.
        """
        usable = self.speeds.argmax() > 0 and self.slope * self.spans.sum() < _DRAG * self.way
        return self.slope if usable else _NEGLIGIBLE * float(self.speeds.min())

    def quiet(self, noise: Floats) -> float:
        """The largest rate at which noise does no harm, if it adds the variance `noise` × rate in each unit of time.

        Either that adds up to little on the whole way, or the curvature holds it to a loss that does not count.
        """
        gathered = (self.spans * noise).sum(axis=0).max() + _TINY
        return max((_SCATTER * self.way) ** 2 / gathered, 4 * self.worthwhile / (noise.sum(axis=1).max() + _TINY))


def stretches(
    path: Sequence[tuple[float, Floats]], slack: float, variances: Callable[[Floats], Floats]
) -> tuple[Floats, Floats, Floats]:
    """The first fields of a `Survey` of the flow's `path`, up to where the loss has only `slack` left to fall.

    Args:
        variances: from a point to the variance of each entry of a batch's gradient there.
    """
    times, points = (np.array(part) for part in zip(*path, strict=True))
    moves = np.diff(points, axis=0)
    left = np.append(((moves**2).sum(axis=1) / np.diff(times))[::-1].cumsum()[::-1], 0.0)
    arc = np.append(0.0, abs(moves).max(axis=1).cumsum())[: np.argmax(left <= slack) + 1]
    stops = np.unique(np.searchsorted(arc, np.linspace(0, arc[-1], _STOPS)))
    spreads = np.sqrt([variances(points[stop]) for stop in stops])
    if len(stops) == 1:  # the start is at rest
        return np.ones((1, 1)), 0 * spreads, spreads
    return np.diff(times[stops])[:, None], np.diff(points[stops], axis=0), np.sqrt(spreads[1:] * spreads[:-1])


class Choice(NamedTuple):
    """A named optimiser's settings.

    Attributes:
        eps: Adam's ε, or None if the user set the rate. The rate is then constant, and all else is Optax's default.
        memories: how many times Adam forgets the gradient's size, which may fall by many orders of magnitude.
    """

    rate: float
    steps: int
    eps: float | None = None
    memories: float = 0.0


def _rates(name: str, seen: Survey, eps: float) -> tuple[float, float, float]:
    """The default rate; the largest that is safe without noise; and the rate times the steps that the way takes."""
    if name in _STABLE:
        scale = 1 - MOMENTUM * (name == "momentum")
        stable = min(_STABLE[name] / seen.curvature, _COASTING * scale * seen.way / seen.speeds.max())
        return scale * min(stable, seen.quiet(seen.noise**2)), scale * stable, scale * seen.spans.sum()
    leading = np.take_along_axis(seen.noise, abs(seen.moves).argmax(axis=1, keepdims=True), axis=1)
    needed = (seen.spans * (np.hypot(seen.speeds[:, None], leading) + eps)).sum()
    return min(_STRIDE * seen.way, seen.quiet(seen.noise**2 / (seen.noise + eps))), _LONGEST_STRIDE * seen.way, needed


def _rounded(value: float) -> float:
    return float(f"{value:.2g}")


def choose(name: str, stage: Stage, surveys: Callable[[], list[Survey]], seconds: float) -> Choice:
    """What `stage` leaves open comes from `surveys`: of the whole way, and of most of it. A step takes `seconds`."""
    rate, steps, time = stage.step_size, stage.steps, stage.duration
    if time == 0:
        return Choice(rate or 1.0, 0)
    if time is not None and (rate or steps):
        rate = rate or time / (steps or 1)
        return Choice(rate, steps or math.ceil(time / rate * (1 - 1e-12)))
    whole, most = surveys()
    eps = _OPTAX_EPS if rate else whole.eps
    default, largest, needed = _rates(name, whole, eps)
    memories = 20 + 6 * math.log(whole.speeds.max() / whole.slope)
    if time is not None:
        return Choice(time / (steps := math.ceil(time / default)), steps)
    if steps is not None:
        return Choice(_rounded(np.clip(_SPARE * needed / steps, default, largest)), steps, eps, memories)
    detours = 10 * memories * min(whole.moves.shape[1], 3)  # with several parameters Adam leaves the flow's way
    fewest = _FEWEST_STEPS if name in _STABLE else max(_FEWEST_STEPS, detours)
    default = min(default, _SPARE * needed / _FEWEST_STEPS)
    count = max(fewest, _SPARE * needed / (rate or default))
    if count * seconds > costs.DEFAULT_DESCENT:  # the slow tail is cut short
        default, _, needed = _rates(name, most, eps)
        count = min(count, max(costs.DEFAULT_DESCENT / seconds, _LEAST_SPARE * needed / (rate or default)))
    if count * seconds > costs.LONGEST_DESCENT:
        raise ValueError(
            f"{name} would need {count:,.0f} steps here; give the steps yourself, or use "
            f"{'adam' if name in _STABLE else 'a larger step size'}, a shorter length or the flow."
        )
    return Choice(rate or _rounded(default), round(_rounded(count)), None if rate else eps, memories)


def optimizer(name: str, choice: Choice, noisy: bool) -> Any:
    """The Optax optimiser with this name.

    A default rate falls to 0 over the last half of the steps, unless it would come to rest anyway.
    """
    import optax

    rate, steps, eps, memories = choice
    last = max(1, int(_ANNEALED * steps))
    falling = optax.linear_schedule(rate, 0.0, last, max(steps - last, 0))
    if name in _STABLE:
        return optax.sgd(falling if noisy and eps else rate, MOMENTUM if name == "momentum" else None)
    if eps is None:
        return getattr(optax, name)(rate)
    return getattr(optax, name)(falling, b2=float(np.clip(1 - memories / steps, 0.9, 0.999)), eps=eps)
